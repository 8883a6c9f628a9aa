#' The rows that a fit was trained on
#'
#' @param formula,object A honestfit fit.
#' @param ... Not used. A misspelt argument is an error.
#' @return `model.frame()`: a data frame of the rows used, with the outcome, each variable of the
#'   formula, and any `(weights)` and `(offset)`, as for [lm()]. With up to 2,000 variables it has
#'   the attribute `terms`.
#'
#'   `weights()`: the weight of each row used, or `NULL` if the fit has none.
#' @examples
#' fit <- fit_linear(log(mpg) ~ poly(hp, 2) + factor(cyl), mtcars, weights = carb)
#' head(model.frame(fit))
#' weights(fit)
#' @importFrom stats model.frame
#' @export
model.frame.honestfit_fit <- function(formula, ...) {
  fit <- as_current_fit(formula)
  check_dots(...length(), ...names())
  dataset <- fit_dataset(fit)
  spec <- fit$recipe$spec
  table <- dataset$table
  on_rows_used <- function(values) slice_rows(values, dataset$rows)
  offsets <- lapply(spec$offsets, function(expr) on_rows_used(evaluate_on(expr, table, spec$scope)))
  names(offsets) <- vapply(spec$offsets, function(expr) deparse1(call("offset", expr)), "")
  offset <- role_values(fit$recipe$roles$offset %||% dataset$given$offset, table, "offset")
  y <- on_rows_used(dataset$given$y %||% evaluate_on(spec$outcome, table, spec$scope))
  columns <- c(
    stats::setNames(list(plain_column(y)), outcome_name(spec)), training_variables(fit, dataset),
    offsets, list(`(weights)` = dataset$weights, `(offset)` = on_rows_used(offset))
  )
  frame <- own_copy(columns[lengths(columns) > 0L])
  attributes(frame) <- list(
    names = names(frame), class = "data.frame", terms = frame_terms(fit, names(offsets)),
    row.names = if (is.data.frame(table)) row_names(table)[dataset$rows] else dataset$rows
  )
  frame
}

training_variables <- function(fit, dataset) {
  spec <- fit$recipe$spec
  x <- dataset$x
  if (!is.null(fit$blueprint$fills)) x <- impute(x, fit$blueprint$fills)
  if (is_matrix(x)) {
    return(stats::setNames(c(as_frame(x)), spec$variables))
  }
  raw_variables(spec, spec$calls, x, fit$nobs)
}

# R's own terms take memory for every variable in every term.
frame_terms <- function(fit, offsets) {
  spec <- fit$recipe$spec
  if (length(spec$variables) <= 2000L) {
    labels <- c(formula_labels(spec), offsets)
    outcome <- spec$formula[[2L]] %||% spec$outcome
    if (length(labels) == 0L) labels <- "1"
    env <- environment(formula(fit))
    stats::terms(stats::reformulate(labels, outcome, spec_has_level(spec), env))
  }
}

#' @rdname model.frame.honestfit_fit
#' @importFrom stats weights
#' @export
weights.honestfit_fit <- function(object, ...) {
  check_dots(...length(), ...names())
  own_copy(fit_dataset(as_current_fit(object))$weights)
}
