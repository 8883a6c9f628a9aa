# The pass that summarises chunks. Rows are dealt into cells, which become the folds. A scan is to
# chunks what a dataset is to a table:
#   chunks, marks, reader   what it read, each chunk's mark, and how (see `finish_survey()`)
#   deal       how rows got their cells: a `seed` and the cells' `shares`, or each chunk's `ids`.
#              The first `folds` cells are held out in turn.
#   cells      for each, NULL or a summary of the basis, any offset and the outcome, in that order
#   level_weights   by variable: NULL, or each level's weight in each cell
#   tallies    a row for each cell, of the sums that `tally_rows()` makes
#   weighting, data_rows, dropped, group_count   as a training set or a fit has them
#   is_zero_one   whether a numeric outcome has just those two values
#   active     the cells in use, where nested cross-validation has held one out

# One scan for each of the `studies`, which are scans that lack their sums, on the rows that all of
# them can use. They share their `chunks` and their `deal`.
scan_chunks <- function(studies, label = "Reading chunks") {
  first <- studies[[1L]]
  totals <- vector("list", length(studies))
  shared <- list(
    studies = lapply(studies, function(study) study[intersect(c("reader", "at"), names(study))]),
    deal = first$deal[c("seed", "shares")]
  )
  take <- function(found, chunk) totals <<- Map(add_sums, totals, found, list(chunk))
  pass_over(first$chunks, label, summarise_chunk, shared, take, each = known_of(studies))
  Map(finish_scan, studies, totals)
}

# By chunk: the `marks` that the scans know it by, and any `ids` of its rows' folds.
known_of <- function(scans) {
  first <- scans[[1L]]
  marks <- lapply(seq_along(first$marks), function(k) lapply(scans, function(scan) scan$marks[[k]]))
  c(list(marks = marks, mark = first$marks), first$deal[names(first$deal) == "ids"])
}

summarise_chunk <- function(table, chunk, shared) {
  datasets <- read_shared_rows(lapply(shared$studies, `[[`, "reader"), table, chunk)
  cells <- deal_rows(datasets[[1L]], chunk, shared$deal)
  Map(function(dataset, study) {
    found <- dataset[c("losses", "mark")]
    if (row_count(dataset) == 0L) {
      return(found)
    }
    c(found, summarise_dataset(dataset, study, cells, length(shared$deal$shares)))
  }, datasets, shared$studies)
}

# Each reader's dataset, cut to the rows that all can use.
read_shared_rows <- function(readers, table, chunk) {
  datasets <- lapply(seq_along(readers), function(k) {
    read_chunk_rows(readers[[k]], table, replace(chunk, "mark", list(chunk$marks[[k]])))
  })
  names(datasets) <- names(readers)
  if (length(datasets) == 1L) {
    return(datasets)
  }
  rows <- Reduce(intersect, lapply(datasets, `[[`, "rows"))
  lapply(datasets, function(dataset) {
    if (length(rows) == row_count(dataset)) {
      return(dataset)
    }
    c(slice_dataset(dataset, match(rows, dataset$rows)), dataset[c("losses", "mark")])
  })
}

# The cell of each usable row.
deal_rows <- function(dataset, chunk, deal) {
  if (length(deal$shares) == 1L) {
    return(rep(1L, length(dataset$rows)))
  }
  if (!is.null(chunk$ids)) {
    return(chunk$ids[dataset$rows])
  }
  places <- if (is.null(dataset$groups)) {
    hash_uniformly(dataset$rows, derive_seed(deal$seed, chunk$index))
  } else {
    hash_uniformly(dataset$groups, deal$seed)
  }
  findInterval(places, cumsum(deal$shares)[-length(deal$shares)]) + 1L
}

summarise_dataset <- function(dataset, study, cells, count) {
  reader <- study$reader
  family <- family_of(dataset)
  rows <- row_count(dataset)
  threads <- recipe_threads(reader$recipe)
  design <- encode(reader$recipe$spec, reader$basis, dataset$x, rows)
  products <- which(lengths(reader$recipe$spec$terms) > 1L)
  if (length(products) > 0L) {
    check_flaws(column_flaws(design$x[products], rows), design$names[design$assign %in% products])
  }
  weights <- row_weights(dataset)
  parts <- split.default(seq_len(rows), new_factor(cells, as.character(seq_len(count))))
  regression <- if (family$least_squares) {
    list(columns = c(if (!is.null(dataset$offset)) list(dataset$offset), list(dataset$y)))
  } else {
    working_regression(dataset, design, study$at, reader$recipe)
  }
  list(
    cells = summarise_parts(
      c(design$x, regression$columns), regression$weights %||% weights, parts, threads
    ),
    level_weights = Map(function(codes, factor) {
      size <- length(factor$levels)
      if (size > 0L) matrix(sum_by(weights, codes + (cells - 1L) * size, size * count), size)
    }, dataset$x, reader$basis$factors),
    tallies = tally_rows(dataset, cells, count), likelihood = regression$likelihood,
    weighting = weighting_of(dataset$weights, family), groups = unique(dataset$groups),
    outcomes = if (family$least_squares) telling_values(dataset$y)
  )
}

summarise_parts <- function(blocks, weights, parts, threads) {
  summaries <- vector("list", length(parts))
  used <- lengths(parts) > 0L
  summaries[used] <- from_core(summarise_rows(blocks, weights, parts[used], threads))
  summaries
}

tally_rows <- function(dataset, cells, count) {
  rows <- as.double(tabulate(cells, count))
  weights <- dataset$weights
  if (is.null(weights)) {
    return(cbind(rows, weight = rows, squares = rows, log_weights = 0))
  }
  sums <- list(weight = weights, squares = weights^2, log_weights = log(weights))
  cbind(rows, do.call(cbind, lapply(sums, sum_by, cells, count)))
}

# Adds what one chunk gave. Chunks are added in their order, so rounding is the same on any plan.
add_sums <- function(total, found, chunk) {
  total$losses <- add_losses(total$losses, found$losses)
  total$marks[[as.character(chunk$index)]] <- found$mark
  if (is.null(found$cells)) {
    return(total)
  }
  if (is.null(total$cells)) {
    return(c(total, found[setdiff(names(found), c("losses", "mark"))]))
  }
  total$cells <- from_core(merge_summaries(total$cells, found$cells))
  total$level_weights <- Map(function(all, own) {
    if (!is.null(own)) all + own
  }, total$level_weights, found$level_weights)
  total$tallies <- total$tallies + found$tallies
  total$likelihood <- add_likelihoods(total$likelihood, found$likelihood)
  total$outcomes <- utils::head(union(total$outcomes, found$outcomes), 3L)
  total$weighting <- union(total$weighting, found$weighting)
  if (!is.null(found$groups)) total$groups <- add_keys(total$groups, found$groups)
  total
}

# Repeats are dropped whenever the keys have doubled.
add_keys <- function(keys, more) {
  known <- attr(keys, "known") %||% 0L
  keys <- c(keys, more)
  if (length(keys) > 2L * known) {
    keys <- unique(keys)
    known <- length(keys)
  }
  `attr<-`(keys, "known", known)
}

finish_scan <- function(scan, total) {
  scan$marks <- as.list(numeric(length(scan$chunks$sources)))
  scan$marks[as.integer(names(total$marks))] <- total$marks
  read <- sum(vapply(scan$marks, `[`, 0, 1L))
  check_chunk_losses(total$losses, read, scan$reader$recipe)
  if (is.null(total$cells)) fail("The learners have no usable row in common.")
  kept <- c("cells", "level_weights", "tallies", "losses", "likelihood")
  scan[kept] <- lapply(kept, function(field) total[[field]])
  scan$is_zero_one <- setequal(total$outcomes, 0:1)
  scan$weighting <- intersect(c("sampling", "precision", "frequency", "none"), total$weighting)[1L]
  scan <- with_cells(scan, which(lengths(total$cells) > 0L))
  scan$dropped <- as_count(read - scan$data_rows)
  groups <- length(unique(total$groups))
  scan$group_count <- if (groups > 0L && groups < scan$data_rows) groups
  scan
}

with_cells <- function(scan, cells) {
  scan$active <- cells
  scan$data_rows <- as_count(scan_total(scan, "rows"))
  scan
}

scan_total <- function(scan, tally) sum(scan$tallies[scan$active, tally])

as_count <- function(count) if (count <= .Machine$integer.max) as.integer(count) else count

keep_scan <- function(scan, train) {
  list(
    levels = scan$reader$levels, ordered = is.ordered(scan$reader$outcome), nobs = scan$data_rows,
    size = scan$data_rows, dropped = scan$dropped, data = NULL, scan = scan
  )
}
