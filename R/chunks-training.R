# From a scan to what a learner is given. Each cell becomes a few equally weighted rows that have
# its weight, means and centred products, so least squares on them is least squares on the data.
# The training set also has
#   counts     by row, how many rows of data it stands in for
#   origin     what was taken from each column (`x`), from the outcome (`y`) and from the `offset`
#   total_weight   of the data, as the rows of a likelihood have their working weights
#   scan, data_rows, group_count, weighting   as the scan has them

scan_training <- function(recipe, scan, seed, encoding) {
  blueprint <- scan_blueprint(recipe$spec, scan, encoding)
  centre <- if (recipe$spec$intercept) scan_origin(scan)
  train <- stand_ins(scan, recipe$spec, blueprint, centre)
  cell <- rep(scan$active, stand_in_sizes(scan))
  held_out <- intersect(scan$active, seq_len(scan$deal$folds))
  c(train, list(
    blueprint = blueprint, store = "chunks", scan = scan, data_rows = scan$data_rows,
    group_count = scan$group_count, weighting = scan$weighting,
    total_weight = scan_total(scan, "weight") * weight_scale(scan),
    folds = function() {
      if (is.null(recipe$plan)) {
        return(NULL)
      }
      if (length(scan$active) < 2L || length(held_out) == 0L) fail_few_cells(scan)
      new_folds(lapply(held_out, function(k) which(cell == k)))
    }
  ))
}

fail_few_cells <- function(scan) {
  fail(c(
    "All the rows that train fell into one fold, so none can be held out.",
    i = "Use more folds, or more {if (is.null(scan$group_count)) 'rows' else 'groups'}."
  ))
}

# The blueprint that the rows of the active cells would give.
scan_blueprint <- function(spec, scan, encoding) {
  basis <- scan$reader$basis
  blueprint <- basis[intersect(c("kinds", "calls", "factors", "suffixes"), names(basis))]
  blueprint$encoding <- encoding
  for (j in factor_positions(basis$factors)) {
    type <- scan$reader$factors[[j]]
    each <- match_labels(basis$factors[[j]]$levels, levels(type))
    attributes(each) <- attributes(type)
    weights <- rowSums(scan$level_weights[[j]][, scan$active, drop = FALSE])
    contrasts <- if (encoding == "contrasts") spec$contrasts
    blueprint$factors[[j]] <- learn_factor(each, weights, contrasts)
  }
  c(blueprint, lay_out(spec, blueprint))
}

# By term of `spec`: the basis's `columns` that it is made from, and the `weights` that give its own
# columns from them, or NULL if they are the same. A level that the blueprint lacks is its average.
term_maps <- function(scan, spec, blueprint) {
  basis <- scan$reader$basis
  columns <- split.default(seq_along(basis$assign), basis$assign)
  columns <- unname(columns[as.character(match(spec$terms, scan$reader$recipe$spec$terms))])
  maps <- lapply(columns, function(own) list(columns = own))
  for (k in seq_along(blueprint$special)) {
    term <- spec$terms[[blueprint$special[k]]]
    if (all(lengths(basis$factors[term]) == 0L)) next
    codings <- Map(function(j, full) {
      levels <- basis$factors[[j]]$levels
      if (is.null(levels)) {
        return(diag(max(length(basis$suffixes[[j]]), 1L)))
      }
      own <- blueprint$factors[[j]]
      as.matrix(encode_variable(match(levels, own$levels, length(own$levels) + 1L), own, full))
    }, term, blueprint$full[[k]])
    maps[[blueprint$special[k]]]$weights <- Reduce(kronecker, rev(codings))
  }
  maps
}

# The blocks of a design, from a matrix with the basis's columns.
map_columns <- function(x, maps) {
  lapply(maps, function(map) {
    own <- x[, map$columns, drop = FALSE]
    if (is.null(map$weights)) own else multiply(own, map$weights)
  })
}

# The mean of each summarised column that lies far from zero, and 0 for the others. Rows near the
# former could not be written down to all their digits. A spread that is mere rounding must go on
# looking like it, and so keeps its mean.
scan_origin <- function(scan) {
  cells <- scan$cells[scan$active]
  shares <- vapply(cells, `[[`, 0, "weight")
  total <- sum(shares)
  means <- do.call(cbind, lapply(cells, function(cell) cell$origin + cell$offset))
  mean <- means[, 1L] + as.vector((means - means[, 1L]) %*% (shares / total))
  within <- Reduce(`+`, lapply(cells, function(cell) colSums(cell$root^2)))
  spread <- sqrt(as.vector(within + (means - mean)^2 %*% shares) / total)
  replace(mean, abs(mean) < 100 * spread | abs(mean) > 1e13 * spread, 0)
}

# The stand-ins of the active cells, less the `centre` of each summarised column.
stand_ins <- function(scan, spec, blueprint, centre = NULL) {
  sizes <- stand_in_sizes(scan)
  cells <- scan$cells[scan$active]
  check_memory(24 * sum(sizes) * length(cells[[1L]]$origin), "The moments of these columns")
  weights <- stand_in_weights(scan)
  x <- do.call(rbind, lapply(cells, stand_in_rows, centre %||% 0))
  maps <- term_maps(scan, spec, blueprint)
  has_offset <- ncol(x) > length(scan$reader$basis$names) + 1L
  train <- list(
    design = list(
      x = map_columns(x, maps), rows = nrow(x), names = blueprint$names, assign = blueprint$assign
    ),
    y = x[, ncol(x)], offset = if (has_offset) x[, ncol(x) - 1L], weights = weights,
    counts = rep(scan$tallies[scan$active, "rows"] / sizes, sizes)
  )
  if (any(centre != 0)) {
    train$origin <- list(
      x = as.double(unlist(map_columns(rbind(centre), maps))),
      y = centre[ncol(x)], offset = if (has_offset) centre[ncol(x) - 1L] else 0
    )
  }
  train
}

stand_in_sizes <- function(scan) {
  vapply(scan$cells[scan$active], function(cell) nrow(cell$root) + 1L, 0L)
}

stand_in_weights <- function(scan) {
  sizes <- stand_in_sizes(scan)
  rep(vapply(scan$cells[scan$active], `[[`, 0, "weight") / sizes, sizes) * weight_scale(scan)
}

# Sampling weights are scaled to sum to Kish's effective number of rows.
weight_scale <- function(scan) {
  if (scan$weighting == "sampling") scan_total(scan, "weight") / scan_total(scan, "squares") else 1
}

# A reflection that takes the first axis to the diagonal turns a row of zeros over the root into
# rows that sum to zero, and keeps their products.
stand_in_rows <- function(summary, centre = 0) {
  root <- summary$root
  size <- nrow(root) + 1L
  sums <- colSums(root)
  rows <- rbind(sums / sqrt(size), root - rep(sums / (size - sqrt(size)), each = size - 1L))
  means <- (summary$origin - centre) + summary$offset
  rows * sqrt(size / summary$weight) + rep(means, each = size)
}
