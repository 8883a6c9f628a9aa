# Least squares or maximum likelihood on some `columns` of a design, with no checks and no warnings.
#
# `coefficients` has a row for the intercept and for every column of the design: 0 for a column
# left out, NA for one that is aliased or constant. A multinomial model has a column for each
# class, and the first is zeros. `kept` are the columns with an estimate (0 is the intercept).
# `tcrossprod(root)` times the dispersion is the covariance of their estimates, class after class,
# once `centres` is taken from the columns.
fit_unpenalized <- function(design, y, weights, offset, family, intercept = TRUE, threads = 1L,
                            columns = seq_along(design$names)) {
  family <- the$families[[family]]
  response <- core_response(y, weights, offset, family)
  check_regression_memory(NROW(y), length(columns), response$links, family)
  solved <- from_core(if (is_sparse(design$x)) {
    x <- list(dense_columns(design, columns))
    solve_regression(x, seq_along(columns), response, intercept, threads)
  } else {
    solve_regression(design$x, columns, response, intercept, threads)
  })
  solved$kept <- c(0L, columns)[solved$kept + 1L]
  solved$rank <- length(solved$kept)
  # Only where every row is predicted with certainty is there no information left to invert.
  if (anyNA(solved$root)) solved$separated <- TRUE
  coefficients <- matrix(0, 1L + length(design$names), response$links)
  coefficients[columns + 1L, ] <- NA
  coefficients[solved$kept + 1L, ] <- solved$coefficients
  if (family$by_class) coefficients <- cbind(0 * coefficients[, 1L], coefficients)
  solved$coefficients <- coefficients
  solved
}

# As `design_matrix()`, but a sparse design may give as many cells as memory allows.
dense_columns <- function(design, columns = seq_along(design$names)) {
  if (!is_sparse(design$x)) {
    x <- if (length(design$x) == 1L) design$x[[1L]]
    return(if (is.matrix(x)) x[, columns, drop = FALSE] else design_matrix(design, columns))
  }
  check_memory(8 * design$rows * length(columns), "Making these sparse columns dense")
  as.matrix(design$x[, columns, drop = FALSE])
}

core_response <- function(y, weights, offset, family) {
  c(family$core(y), list(
    links = if (family$by_class) nlevels(y) - 1L else 1L,
    weights = weights %||% rep(1, NROW(y)), offset = offset %||% numeric(NROW(y))
  ))
}

check_regression_memory <- function(rows, columns, links, family) {
  parameters <- min(rows, columns + 1) * links
  copied <- if (!family$least_squares || rows <= columns) as.double(rows) * columns else 0
  cells <- 3 * parameters^2 + copied + 5 * rows * links
  check_memory(8 * cells, "This regression")
}

# The variance of each row's linear predictor over the dispersion, for a model with one of them.
link_variances <- function(solved, design, threads) {
  blocks <- design$x
  kept <- solved$kept
  if (is_sparse(blocks)) {
    blocks <- list(design_matrix(design, kept[kept > 0L]))
    kept <- cumsum(kept > 0L)
  }
  from_core(quadratic_forms(blocks, design$rows, kept, solved$centres, solved$root, threads))
}

# The variance counts as a parameter.
parameter_count <- function(coefficients, family) coefficients + family$least_squares

information_criteria <- function(log_lik, coefficients, family, rows) {
  parameters <- parameter_count(coefficients, family)
  list(aic = 2 * parameters - 2 * log_lik, bic = log(rows) * parameters - 2 * log_lik)
}

adjusted_r_squared <- function(rss, total, rows, rank, intercept) {
  ifelse(rows > rank & total > 0, 1 - rss / total * (rows - intercept) / (rows - rank), NA_real_)
}

warn_unless_maximum <- function(solved, train) {
  if (solved$separated) {
    cause <- family_of(train)$separation
    caution(c(
      paste("The predictors", cause, "perfectly, so some coefficients have no finite estimate."),
      i = "The separation involves {.field {name_some(separating_columns(solved, train))}}.",
      i = "Their tests and intervals mean nothing. {.fn fit_ridge} and {.fn fit_lasso} stay finite."
    ), "honestfit_separation")
  } else if (!solved$converged) {
    caution("The likelihood was still rising when the solver stopped.", "honestfit_convergence")
  }
}

# The likelihood is flat along a separating direction, so the variance of the linear predictor
# along the columns that take part in it is enormous.
separating_columns <- function(solved, train) {
  variances <- apply(matrix(rowSums(solved$root^2), solved$rank), 1L, max)
  is_slope <- solved$kept > 0L
  columns <- solved$kept[is_slope]
  spread <- variances[is_slope] * design_variances(train$design, rep(1, row_count(train)))[columns]
  spread[is.na(spread)] <- Inf
  if (any(is_slope)) train$design$names[columns][spread >= 1e-4 * max(spread)] else "(Intercept)"
}
