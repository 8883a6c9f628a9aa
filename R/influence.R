# How a linear fit's estimates depend on its rows: what leverage and variance inflation come from.

# The weights of the last step of iteratively reweighted least squares. A multinomial model has no
# single such weight, and a model that is not linear has none at all; these keep their own weights.
working_weights <- function(fit, dataset = fit_moments(fit)) {
  store_of(dataset)$working_weights(fit, dataset)
}

row_working_weights <- function(fit, dataset) {
  weights <- row_weights(dataset)
  family <- family_of(dataset)
  if (!learner_of(fit$recipe)$linear || family$least_squares || family$by_class) {
    return(weights)
  }
  weights * pmax(family$working(dataset, dataset_scores(fit, dataset))$weights, 1e-15)
}

chosen_coefficients <- function(fit) learner_of(fit$recipe)$coefficients(fit)[[1L]]

# The design's columns that are in the model.
active_columns <- function(fit) {
  if (learner_of(fit$recipe)$full_model) {
    return(setdiff(fit$model$kept, 0L))
  }
  which(rowSums(chosen_coefficients(fit)[-1L, , drop = FALSE] != 0, na.rm = TRUE) > 0)
}

# What a ridge penalty adds to the diagonal of X'WX, by design column.
ridge_diagonal <- function(fit, train) {
  penalty <- learner_of(fit$recipe)$ridge_penalty
  if (is.null(penalty)) numeric(length(train$design$names)) else penalty(fit) * sum(train$weights)
}

# Some columns of a design, less their weighted means if there is an intercept, times the roots of
# the weights.
weighted_columns <- function(design, columns, weights, intercept) {
  check_memory(32 * design$rows * length(columns), "Measuring how the columns overlap")
  x <- dense_columns(design, columns)
  if (intercept) x <- x - rep(colSums(x * weights) / sum(weights), each = nrow(x))
  x * sqrt(weights)
}

multiply <- function(left, right) from_core(multiply_matrices(left, right))

# The factors of a design, which need no outcome.
factor_design <- function(design, weights, intercept, threads, columns = seq_along(design$names)) {
  y <- numeric(design$rows)
  fit_unpenalized(design, y, weights, NULL, "gaussian", intercept, threads, columns)
}

# x times the inverse of x'x + diag(diagonal): each row's pull on each ridge estimate.
ridge_influence <- function(x, diagonal, threads) {
  inverse_root <- function(x, diagonal) {
    stacked <- rbind(x, diag(sqrt(diagonal), ncol(x)))
    design <- list(x = list(stacked), rows = nrow(stacked), names = seq_len(ncol(x)))
    factors <- factor_design(design, NULL, FALSE, threads)
    root <- matrix(0, ncol(x), factors$rank)
    root[factors$kept, ] <- factors$root
    root
  }
  if (ncol(x) <= nrow(x)) {
    root <- inverse_root(x, diagonal)
    return(multiply(multiply(x, root), t(root)))
  }
  # Woodbury's identity inverts a matrix of rows by rows. It needs some penalty on every column.
  scales <- rep(sqrt(pmax(diagonal, 1e-10 * colSums(x^2))), each = nrow(x))
  root <- inverse_root(t(x / scales), rep(1, nrow(x)))
  multiply(root, multiply(t(root), x / scales)) / scales
}

# The diagonal of the hat matrix, with the selected columns taken as given.
leverages <- function(fit, train = fit_training(fit)) {
  weights <- working_weights(fit)
  intercept <- train$spec$intercept
  columns <- active_columns(fit)
  diagonal <- ridge_diagonal(fit, train)[columns]
  if (all(diagonal == 0)) {
    factors <- factor_design(train$design, weights, intercept, train$threads, columns)
    return(pmin(weights * link_variances(factors, train$design, train$threads), 1))
  }
  x <- weighted_columns(train$design, columns, weights, intercept)
  intercept * weights / sum(weights) + rowSums(x * ridge_influence(x, diagonal, train$threads))
}

# Whether least squares on every term is possible, and quick enough to run unasked.
has_small_design <- function(fit) {
  columns <- length(fit$blueprint$names)
  if (fit$blueprint$encoding == "native") {
    columns <- columns + sum(lengths(lapply(fit$blueprint$factors, `[[`, "levels")))
  }
  most_cells <- if (is_sparse(fit$data$table)) max_dense_cells else 1e8
  cells <- as.double(fit$nobs) * columns
  is_quick <- !is.null(fit$scan) || cells <= most_cells && cells * columns <= 1e10
  !is_slim(fit) && columns < fit$nobs && is_quick
}

# The names of the columns that are combinations of earlier ones, but not constant.
aliased_columns <- function(fit) {
  if (learner_of(fit$recipe)$full_model) {
    aliased <- which(is.na(fit$model$coefficients[-1L, 1L]))
    return(fit$blueprint$names[setdiff(aliased, fit$constant)])
  }
  if (!has_small_design(fit)) {
    return(character())
  }
  train <- moment_training(fit, encoding = "contrasts")
  kept <- factor_design(train$design, train$weights, has_level(train), train$threads)$kept
  design <- train$design
  design$names[setdiff(seq_along(design$names), c(kept, constant_columns(design)))]
}

#' Leverage and influence of rows
#'
#' These are as for [lm()] and [glm()], for numbers, two classes and counts. `hatvalues()` also
#' takes penalised, stepwise and subset fits, whose selected columns it takes as given.
#'
#' @param model A fit from [fit_linear()].
#' @param type A string: the residuals to standardise, `"deviance"` or `"pearson"`.
#'   By default, those that this version of R takes for a `glm`.
#' @param ... Not used. A misspelt argument is an error.
#' @return A numeric vector with a value for each row used, named by the rows. A row of leverage 1
#'   has no residual to standardise, and gets `NA`.
#' @seealso [assumption_plots]
#' @examples
#' fit <- fit_linear(mpg ~ wt + hp, mtcars)
#' head(sort(cooks.distance(fit), decreasing = TRUE), 3)
#' which(hatvalues(fit) > 0.25)
#' @importFrom stats hatvalues
#' @export
hatvalues.honestfit_fit <- function(model, ...) {
  fit <- as_current_fit(model)
  check_dots(...length(), ...names())
  if (!learner_of(fit$recipe)$linear || is.null(family_of(fit$recipe)$link)) {
    fail("Leverage needs a linear model of numbers, two classes or counts.")
  }
  stats::setNames(leverages(fit), used_row_names(fit_dataset(fit)))
}

# Each row's `leverage`, the `remainder` that it leaves of 1, and its two kinds of residual.
influence_parts <- function(fit) {
  leverage <- hatvalues(fit)
  dataset <- fit_dataset(fit)
  response <- fitted_response(fit, dataset)
  dataset$weights <- read_weighting(list(weights = row_weights(dataset), family = dataset$family,
                                         y = dataset$y))$weights
  list(
    leverage = leverage, remainder = ifelse(leverage < 1 - 1e-10, 1 - leverage, NA_real_),
    deviance = compute_residuals(dataset, response, "deviance"),
    pearson = compute_residuals(dataset, response, "pearson")
  )
}

#' @rdname hatvalues.honestfit_fit
#' @importFrom stats rstandard
#' @export
rstandard.honestfit_linear <- function(model, type = NULL, ...) {
  check_dots(...length(), ...names())
  parts <- influence_parts(model)
  residuals <- parts[[check_choice(type %||% glm_residual_type(), c("deviance", "pearson"))]]
  undefined_as_na(residuals / sqrt(dispersion(model) * parts$remainder))
}

#' @rdname hatvalues.honestfit_fit
#' @importFrom stats rstudent
#' @export
rstudent.honestfit_linear <- function(model, ...) {
  check_dots(...length(), ...names())
  if (!family_of(model$recipe)$least_squares && glm_residual_type() == "pearson") {
    return(rstandard(model, "pearson"))
  }
  parts <- influence_parts(model)
  squares <- parts$deviance^2 + parts$leverage * parts$pearson^2 / parts$remainder
  if (family_of(model$recipe)$least_squares) {
    df <- residual_df(model) - 1
    squares <- squares * (if (df > 0) df else NA) / pmax(model$model$deviance - squares, 0)
  }
  undefined_as_na(sign(parts$deviance) * sqrt(squares))
}

#' @rdname hatvalues.honestfit_fit
#' @importFrom stats cooks.distance
#' @export
cooks.distance.honestfit_linear <- function(model, ...) {
  check_dots(...length(), ...names())
  parts <- influence_parts(model)
  scale <- dispersion(model) * model$model$rank
  undefined_as_na(parts$leverage * (parts$pearson / parts$remainder)^2 / scale)
}

# What stats standardises for a glm, which depends on the version of R.
glm_residual_type <- function() eval(formals(utils::getS3method("rstandard", "glm"))$type)[1L]
