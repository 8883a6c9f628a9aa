# New values for some inputs that keep their ties to the other inputs and lose all else. The inputs
# are predicted from the others, and rows with near predictions exchange their residuals. Every new
# value is one that the data has, so it suits any type of column and any call in a formula.

# Returns `spoil(at)`, as `measure_importance()` takes it.
conditional_swaps <- function(dataset, times, seed, threads) {
  rows <- row_count(dataset)
  space <- input_space(dataset$x, rows)
  space$threads <- threads
  space$settings <- list(
    trees = if (rows < 1000L) 100L else 50L, split = "gini", min_split = 10L,
    min_leaf = max(5L, as.integer(sqrt(rows) / 3)),
    max_depth = .Machine$integer.max, replace = TRUE, sample_fraction = 1
  )
  seed <- derive_seed(seed, streams$importance)
  space$bagging <- forest_bagging(c(dataset[c("y", "groups")], seed = seed), space$settings)
  function(at) {
    own <- which(space$input %in% at)
    predictions <- lapply(own, predict_column, space, own)
    cells <- similar_cells(do.call(cbind, predictions), max(6L, min(16L, rows %/% 20L)))
    donors <- with_stream(seed, at[1L], lapply(seq_len(times), function(i) cell_donors(cells)))
    columns <- input_columns(dataset$x, at)
    takers <- lapply(at, function(input) {
      place <- which(space$input[own] == input)
      if (length(place) > 1L) {
        return(identity)
      }
      residual_taker(space$x[[own[place]]], predictions[[place]])
    })
    function(draw) {
      Map(function(column, take) slice_column(column, take(donors[[draw]])), columns, takers)
    }
  }
}

# The inputs as single columns `x`, numbers or factors, with the `input` of each; and for least
# squares the matrix `z` of their standardised features, with the column that is each one's `owner`.
input_space <- function(x, rows) {
  if (is_sparse(x)) x <- as_dense(x, "Conditional importance")
  variables <- if (is.matrix(x)) input_columns(x, seq_len(ncol(x))) else as_variables(x)
  columns <- lapply(variables, function(variable) {
    if (is.matrix(variable)) input_columns(variable, seq_len(ncol(variable))) else list(variable)
  })
  x <- unname(unlist(columns, recursive = FALSE))
  widths <- pmin(pmax(vapply(x, nlevels, 0L), 1L), most_features)
  check_memory(24 * rows * sum(widths), "Conditional importance")
  features <- lapply(x, column_features)
  list(
    x = x, input = rep(seq_along(columns), lengths(columns)), z = do.call(cbind, features),
    owner = rep(seq_along(x), vapply(features, ncol, 0L))
  )
}

# How many levels of a factor get a feature, and how many features or columns predict another.
most_features <- 50L

# A factor's commonest levels, or a number and whether it is missing. Constants become zeros.
column_features <- function(column) {
  features <- if (is.factor(column)) {
    codes <- level_codes(column)
    outer(codes, seq_len(max(codes)), `==`)
  } else {
    column <- column / max(abs(column), .Machine$double.xmin, na.rm = TRUE)
    centred <- column - mean(column, na.rm = TRUE)
    cbind(replace(centred, is.na(centred), 0), if (anyNA(column)) is.na(column))
  }
  features <- features - rep(colMeans(features), each = nrow(features))
  spread <- sqrt(colMeans(features^2))
  features * rep(ifelse(spread > 1e-14, 1 / spread, 0), each = nrow(features))
}

# From the commonest level on. Missing values are a level, and the rarest levels share a code.
level_codes <- function(column) {
  codes <- match(column, unique(column))
  pmin(rank(-tabulate(codes), ties.method = "first")[codes], most_features)
}

# A matrix of the expected features of column `j`, given the columns that are not `hidden`.
predict_column <- function(j, space, hidden) {
  target <- space$z[, space$owner == j, drop = FALSE]
  features <- space$z[, !space$owner %in% hidden, drop = FALSE]
  if (ncol(features) == 0L) {
    return(0 * target)
  }
  linear <- forward_least_squares(features, target)
  # On wide data the forests see the columns that are most correlated with this one.
  others <- space$owner[!space$owner %in% hidden][order(linear$correlations, decreasing = TRUE)]
  grow <- column_forest(space, utils::head(unique(others), most_features))
  candidates <- if (is.factor(space$x[[j]])) {
    list(expected_features(level_codes(space$x[[j]]), target, grow))
  } else {
    both <- if (linear$size > 0L) linear$fitted + apply(target - linear$fitted, 2L, grow)
    list(apply(target, 2L, grow), both)
  }
  candidates <- c(list(linear$fitted), Filter(Negate(is.null), candidates))
  errors <- vapply(candidates, function(fitted) sum((target - fitted)^2), 0)
  candidates[[which.min(errors)]]
}

# Adds the feature that explains most of the columns of `target`, for as long as that is more than
# the best of as many features of noise would.
forward_least_squares <- function(features, target) {
  rows <- nrow(target)
  residuals <- target
  products <- crossprod(features, target)
  correlations <- rowSums(products^2)
  norms <- colSums(features^2)
  chance <- stats::qchisq(0.3 / ncol(features), ncol(target), lower.tail = FALSE) / length(target)
  basis <- matrix(0, rows, 0L)
  while (ncol(basis) < min(most_features, rows / 5)) {
    gains <- ifelse(norms > 1e-8 * rows, rowSums(products^2) / norms, 0)
    best <- which.max(gains)
    if (gains[best] <= max(chance * sum(residuals^2), 1e-12 * rows)) break
    direction <- features[, best] - basis %*% crossprod(basis, features[, best])
    direction <- direction / sqrt(sum(direction^2))
    along <- crossprod(features, direction)
    step <- crossprod(direction, residuals)
    basis <- cbind(basis, direction)
    residuals <- residuals - direction %*% step
    products <- products - along %*% step
    norms <- norms - as.vector(along)^2
  }
  list(fitted = target - residuals, size = ncol(basis), correlations = correlations)
}

# A `function(y, classes)` that gives a forest's out-of-bag predictions of `y` from these `columns`.
column_forest <- function(space, columns) {
  x <- space$x[columns]
  levels <- vapply(x, nlevels, 0L)
  design <- list(x = lapply(x, as.double), rows = nrow(space$z), levels = levels, ordered = FALSE)
  mtry <- max(given_mtry("sqrt", length(x)), ceiling(length(x) / 3))
  function(y, classes = 0L) {
    problem <- c(tree_predictors(design, classes), list(y = y, weights = NULL, expected = NULL))
    trees <- grow_forest(problem, space$settings, space$bagging, mtry, space$threads)$trees
    tally <- from_core(forest_out_of_bag(trees, problem, space$bagging, 0L, space$threads))
    tally$sums / pmax(tally$votes, 1)
  }
}

# From a forest of the levels' `codes`, the expected value of each of their `features`.
expected_features <- function(codes, features, grow) {
  count <- max(codes)
  if (count > 1L) grow(codes - 1, count) %*% features[match(seq_len(count), codes), , drop = FALSE]
}

# A cell for each row of `points`. A cell of more than `most` rows is cut at its mean along its
# widest coordinate, which never parts equal points, and tends to fall between clusters.
similar_cells <- function(points, most) {
  points <- round(points, 8L)
  cells <- rep(1L, nrow(points))
  repeat {
    sizes <- tabulate(cells)
    offsets <- points - (rowsum(points, cells) / sizes)[cells, , drop = FALSE]
    widest <- max.col(rowsum(offsets^2, cells), "first")
    is_above <- offsets[cbind(seq_along(cells), widest[cells])] > 1e-10 & sizes[cells] > most
    halves <- 2L * cells - is_above
    cells <- match(halves, unique(halves))
    if (max(cells) == length(sizes)) {
      return(cells)
    }
  }
}

# Each cell's rows in a random circle. A row's donor is the next.
cell_donors <- function(cells) {
  circle <- order(cells, stats::runif(length(cells)))
  ends <- cumsum(tabulate(cells))
  following <- replace(seq_along(circle) + 1L, ends, c(0L, ends[-length(ends)]) + 1L)
  replace(circle, circle, circle[following])
}

# A function from the rows' donors to the rows whose values they take: for a number, the value that
# is nearest to a row's own prediction plus its donor's residual. A missing value passes as it is.
residual_taker <- function(column, predictions) {
  if (is.factor(column)) {
    return(identity)
  }
  values <- column_features(column)[, 1L]
  expected <- predictions[, 1L]
  sorted <- order(column, na.last = NA)
  middles <- cummax((values[sorted][-1L] + values[sorted][-length(sorted)]) / 2)
  function(donors) {
    nearest <- sorted[findInterval(expected + (values - expected)[donors], middles) + 1L]
    ifelse(is.na(column[donors]), donors, nearest)
  }
}
