# The sandwich on chunks, in one more pass. The result is as `row_sandwich()` gives it.

# Each group's moments give CR2 exactly. They are gathered if they have at most this many numbers.
max_group_moments <- 2e7

chunk_sandwich <- function(solved, train, directions, covariance) {
  scan <- train$scan
  groups <- scan$group_count
  most <- max(min(max_group_moments / (solved$rank + 1)^2, 1e4), 5 * solved$rank)
  method <- if (is.null(groups)) {
    sandwich_by_row
  } else if (groups <= most) {
    sandwich_by_moments
  } else {
    sandwich_by_scores
  }
  overlap_cells <- solved$rank^2 * ncol(directions)
  shared <- list(
    reader = scan$reader, solved = solved, directions = directions, covariance = covariance,
    train = train[c("spec", "blueprint", "family", "weighting", "threads")],
    weight_scale = weight_scale(scan),
    share = if (overlap_cells < min(2e10 / scan$data_rows, 1e6)) "part_with_overlaps" else "part"
  )
  method(shared, scan, function(task, take, ...) {
    pass_over(
      scan$chunks, "Reading chunks for robust errors", task, shared, take,
      each = list(mark = scan$marks), ...
    )
  })
}

# A chunk's own rows, as a training set like `shared$train`; or NULL if none is usable.
chunk_training <- function(table, chunk, shared) {
  dataset <- read_chunk_rows(shared$reader, table, chunk)
  rows <- row_count(dataset)
  if (rows == 0L) {
    return(NULL)
  }
  train <- shared$train
  train$threads <- min(train$threads, the$max_threads)
  c(train, dataset[intersect(c("y", "offset", "groups"), names(dataset))], list(
    design = chunk_design(dataset, shared$reader, train$spec, train$blueprint),
    weights = row_weights(dataset) * shared$weight_scale
  ))
}

# The design of a dataset from `read_chunk_rows()` under another blueprint than the basis.
chunk_design <- function(dataset, reader, spec, blueprint) {
  values <- dataset$x
  for (j in factor_positions(reader$basis$factors)) {
    values[[j]] <- new_factor(values[[j]], reader$basis$factors[[j]]$levels)
  }
  encode(spec, blueprint, code_factors(values, blueprint$factors), row_count(dataset))
}

# HC2 is a sum over rows. So is all that its degrees of freedom need, but where the overlaps would
# take long, their lower bound stands in.
sandwich_by_row <- function(shared, scan, pass) {
  add <- function(a, b) if (is.list(a)) Map(add, a, b) else a + b
  sums <- NULL
  pass(sum_row_sandwich, function(found, chunk) {
    sums <<- if (is.null(sums)) found else add(sums, found)
  })
  sums$df <- from_core(summed_degrees_of_freedom(sums$forms, sums$overlaps, scan$data_rows))
  without_shared_noise(sums)
}

sum_row_sandwich <- function(table, chunk, shared) {
  train <- chunk_training(table, chunk, shared)
  if (!is.null(train)) {
    found <- row_sandwich(shared$solved, train, shared$directions, shared$covariance, shared$share)
    found[c("variance", "forms", "overlaps", "lonely", "covariance")]
  }
}

without_shared_noise <- function(sums) {
  count <- length(sums$variance)
  c(sums, list(shared_bias = rep(1, count), shared_df = rep(Inf, count)))
}

# Stand-ins for each group's whitened rows give what the rows would.
sandwich_by_moments <- function(shared, scan, pass) {
  solved <- shared$solved
  size <- solved$rank + 1
  check_memory(40 * size * min(scan$group_count * size, 2 * scan$data_rows), "Clustered errors")
  keys <- numeric()
  groups <- vector("list", scan$group_count)
  pass(summarise_groups, most = 1L, function(found, chunk) {
    keys <<- union(keys, found$keys)
    at <- match(found$keys, keys)
    groups[at] <<- from_core(merge_summaries(groups[at], found$summaries))
  })
  parts <- lapply(groups, stand_in_rows)
  sizes <- vapply(parts, nrow, 0L)
  x <- do.call(rbind, parts)
  scales <- rep(sqrt(vapply(groups, `[[`, 0, "weight") / sizes), sizes)
  rows <- c(scaled_rows(list(x = list(x)), seq_len(size - 1), numeric(size - 1), scales), list(
    residuals = x[, size] * scales, shifts = scales, unit = rep(seq_along(sizes), sizes),
    copies = rep(1, length(sizes)), observations = scan$data_rows, share = "whole"
  ))
  from_core(sandwich_variances(
    rows, solved$root, shared$directions, shared$covariance, shared$train$threads
  ))
}

summarise_groups <- function(table, chunk, shared) {
  train <- chunk_training(table, chunk, shared)
  if (is.null(train)) {
    return(NULL)
  }
  whitened <- whiten_rows(shared$solved, train)
  keys <- unique(train$groups)
  list(keys = keys, summaries = summarise_parts(
    list(centred_columns(shared$solved, train), whitened$residuals / whitened$scales),
    whitened$scales^2, rows_by_id(match(train$groups, keys)), train$threads
  ))
}

# With thousands of groups, each has little leverage unless a coefficient rests on few of them. So
# a group's leverage is taken along each contrast alone: it is its share of the model's variance.
sandwich_by_scores <- function(shared, scan, pass) {
  count <- ncol(shared$directions)
  check_memory(40 * scan$group_count * count, "Clustered errors")
  keys <- numeric()
  scores <- matrix(0, scan$group_count, count)
  squares <- matrix(0, scan$group_count, count)
  pass(score_groups, most = 1L, function(found, chunk) {
    keys <<- union(keys, found$keys)
    at <- match(found$keys, keys)
    scores[at, ] <<- scores[at, , drop = FALSE] + found$scores
    squares[at, ] <<- squares[at, , drop = FALSE] + found$squares
  })
  df <- lonely <- numeric(count)
  for (k in seq_len(count)) {
    own <- squares[, k]
    shares <- own / max(sum(own), 1e-300)
    is_lonely <- shares >= 0.9
    inflation <- replace(1 / (1 - shares), is_lonely, 0)
    scores[, k] <- scores[, k] * sqrt(inflation)
    df[k] <- max(sum(shares[!is_lonely])^2 / sum(shares^2 * inflation), 1, na.rm = TRUE)
    lonely[k] <- sum(own[is_lonely])
  }
  without_shared_noise(list(
    variance = colSums(scores^2), df = df, lonely = lonely,
    covariance = if (shared$covariance) from_core(cross_columns(list(scores), scores))
  ))
}

score_groups <- function(table, chunk, shared) {
  train <- chunk_training(table, chunk, shared)
  if (is.null(train)) {
    return(NULL)
  }
  solved <- shared$solved
  whitened <- whiten_rows(solved, train)
  weights <- multiply(centred_columns(solved, train), multiply(solved$root, shared$directions))
  weights <- weights * whitened$scales
  keys <- unique(train$groups)
  by_group <- function(x) unname(rowsum(x, match(train$groups, keys), reorder = FALSE))
  list(keys = keys, scores = by_group(weights * whitened$residuals), squares = by_group(weights^2))
}
