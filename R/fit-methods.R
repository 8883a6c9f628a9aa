#' Coefficients and selected terms
#'
#' @param object,fit A honestfit fit. `coef()` needs a linear one.
#' @param ... Another candidate than the chosen one: `lambda` (numbers, `"min"` or `"1se"`) for
#'   penalised fits, `gamma` too for relaxed ones, or `size` for steps and subsets. A `lambda` off
#'   the path is solved exactly.
#' @return `coef()`: a named vector on the predictors' original scale, with `"(Intercept)"` first
#'   (but for Cox models) and zeros included; a matrix for several candidates. A multinomial fit
#'   gives a matrix of terms by classes, or a list of them. [fit_linear()] gives only what it
#'   estimates: see [coef.honestfit_linear()].
#'
#'   `selected_terms()`: a character vector that can go back into a formula or, for a fit made from
#'   `x` and `y`, pick columns of `x`. Several candidates give a list of them.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' coef(fit)
#' coef(fit, lambda = c(1, 0.1))
#' selected_terms(fit, lambda = "1se")
#' @export
coef.honestfit_fit <- function(object, ...) {
  object <- as_current_fit(object)
  learner <- learner_of(object$recipe)
  check_dots(...length(), ...names(), learner$selectors)
  if (!learner$linear) {
    fail(c("A {object$recipe$label} fit has no coefficients.", i = "See {.fn var_importance}."))
  }
  names <- c("(Intercept)", object$blueprint$names)
  candidates <- learner$coefficients(object, ...)
  if (family_of(object$recipe)$free_level) {
    names <- names[-1L]
    candidates <- lapply(candidates, function(own) own[-1L, , drop = FALSE])
  }
  if (family_of(object$recipe)$by_class) {
    candidates <- lapply(candidates, `dimnames<-`, list(names, object$levels))
    return(if (length(candidates) == 1L) candidates[[1L]] else candidates)
  }
  if (length(candidates) == 1L) {
    return(stats::setNames(as.vector(candidates[[1L]]), names))
  }
  matrix(
    unlist(candidates, use.names = FALSE), length(names), dimnames = list(names, names(candidates))
  )
}

#' @rdname coef.honestfit_fit
#' @export
selected_terms <- function(fit, ...) UseMethod("selected_terms")

#' @export
selected_terms.default <- function(fit, ...) fail_argument(fit, "fit", "a honestfit fit")

#' @export
selected_terms.honestfit_fit <- function(fit, ...) {
  fit <- as_current_fit(fit)
  check_dots(...length(), ...names(), learner_of(fit$recipe)$selectors)
  terms <- lapply(selected_positions(fit, ...), quoted_labels, spec = fit$recipe$spec)
  if (length(terms) == 1L) terms[[1L]] else terms
}

# For each candidate asked for, the positions of its terms.
selected_positions <- function(fit, ...) {
  learner <- learner_of(fit$recipe)
  if (!is.null(learner$selected)) {
    selected <- learner$selected(fit, ...)
    return(if (is.list(selected)) selected else list(selected))
  }
  lapply(learner$coefficients(fit, ...), function(coefficients) {
    unique(fit$blueprint$assign[rowSums(coefficients[-1L, , drop = FALSE] != 0, na.rm = TRUE) > 0])
  })
}

#' Fitted values and residuals
#'
#' Both have one value for each row of the training data, with `NA` where a row was dropped for a
#' missing value. A row of weight zero takes no part in the fit, and is predicted as a new row is.
#' A forest's are out of bag: each row is predicted by the trees that did not see it.
#'
#' @param object A honestfit fit.
#' @param type A string. For `fitted()`, as in [predict.honestfit_fit()]. For `residuals()`,
#'   `"response"` (the outcome less its expected value; for two classes the outcome is 0 or 1),
#'   `"pearson"` or `"deviance"`. Only the last two are scaled by the weights. For survival times,
#'   `"response"` gives martingale residuals.
#' @param ... Not used. A misspelt argument is an error.
#' @return A vector, or a matrix with a column for each of several classes.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' head(fitted(fit))
#' head(residuals(fit))
#' @export
fitted.honestfit_fit <- function(object, type = NULL, ...) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  type <- check_prediction_type(type, object, NULL)
  if (type == "link" && learner_of(object$recipe)$linear) {
    link <- training_rows(object, dataset_scores, dataset_scores)$response
    return(shape_prediction(link, object, type))
  }
  shape_response(training_rows(object)$response, object, type)
}

# On the rows used, in the form that `as_response()` gives.
fitted_response <- function(fit, dataset = fit_dataset(fit)) {
  own <- learner_of(fit$recipe)$fitted
  force(dataset)
  if (is.null(own)) predict_dataset(fit, dataset) else as_response(own(fit), fit)
}

# The `response`, `y` and `weights` of every row of the training data, or NA for a dropped row. The
# two functions predict the rows that were used, and those of weight zero.
training_rows <- function(fit, predict_used = fitted_response, predict_unused = predict_dataset) {
  used <- fit_dataset(fit)
  all <- list(response = predict_used(fit, used), y = used$y, weights = used$weights)
  if (fit$nobs < nrow(used$table)) {
    all <- lapply(all, slice_rows, match(seq_len(nrow(used$table)), used$rows))
    unused <- if (!is.null(used$weights)) weightless_rows(fit)
    if (length(unused$rows) > 0L) {
      is_unused <- seq_len(row_count(all)) %in% unused$rows
      all$response[is_unused] <- predict_unused(fit, unused)
      all$y[is_unused] <- if (is.factor(all$y)) {
        factor(unused$y, fit$levels)
      } else {
        family_of(used)$align(unused$y, fit, outcome_name(fit$recipe$spec))
      }
      all$weights[unused$rows] <- 0
    }
  }
  c(all, family = used$family)
}

# A weight of zero may be there to excuse an infinite predictor, and such a row has no prediction.
# Nor has any, if a term is bound to the training rows.
weightless_rows <- function(fit) {
  dataset <- read_all_rows(fit$recipe, fit$data$table, fit$data$given)
  dataset <- slice_dataset(dataset, which(dataset$weights == 0 & !lacks_outcome(dataset$y)))
  rows <- row_count(dataset)
  if (rows == 0L || any(vapply(fit$blueprint$calls, is_bound, NA))) {
    return(NULL)
  }
  values <- dataset$x
  if (!is_matrix(values)) {
    values <- as_variables(raw_variables(fit$recipe$spec, fit$blueprint$calls, values, rows))
  }
  infinite <- which(has_infinite(variable_flaws(values, rows)))
  slice_dataset(dataset, which(!incomplete_rows(values, infinite, rows, is.infinite)))
}

#' @rdname fitted.honestfit_fit
#' @export
residuals.honestfit_fit <- function(object, type = c("response", "pearson", "deviance"), ...) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  type <- check_choice(type, c("response", "pearson", "deviance"))
  rows <- training_rows(object)
  compute_residuals(rows, rows$response, type)
}

compute_residuals <- function(dataset, response, type) {
  family_of(dataset)$residuals_of(dataset, response, type)
}

row_residuals <- function(dataset, response, type) {
  family <- family_of(dataset)
  raw <- family$residuals(dataset$y, response)
  if (type == "response") {
    return(raw)
  }
  if (type == "deviance") {
    deviance <- pmax(family$deviance(dataset$y, as_estimates(response))[, 1L], 0)
    return((if (is.matrix(raw)) 1 else sign(raw)) * sqrt(row_weights(dataset) * deviance))
  }
  raw * sqrt(row_weights(dataset) / pmax(family$variance(response), 1e-300))
}

#' @export
confint.honestfit_fit <- function(object, ...) {
  object <- as_current_fit(object)
  fail(c(
    "A {object$recipe$label} fit has no valid intervals of its own.",
    i = if (learner_of(object$recipe)$selects(object)) "{.code confint(refit(fit))} gives some."
  ))
}

#' @export
nobs.honestfit_fit <- function(object, ...) {
  object <- as_current_fit(object)
  object$nobs
}

#' @export
formula.honestfit_fit <- function(x, ...) {
  x <- as_current_fit(x)
  spec <- x$recipe$spec
  stats::as.formula(spec$formula %||% call("~", spec$outcome, quote(.)), formula_env(spec))
}

formula_env <- function(spec) {
  env <- scope_env(spec$formula_scope %||% spec$scope)
  parent.env(env) <- globalenv()
  env
}

#' Drop the training data from a fit
#'
#' The slim fit is smaller to save, and still prints and predicts. What reruns the recipe or reads
#' the training rows, such as [fitted()], [cross_validate()] without `data`, or a `lambda` off the
#' path, needs the whole fit.
#'
#' It holds only the values that prediction needs, and no row names. That is not anonymous: every
#' fit has the labels of its factors' levels and the constants of its terms, such as knots. Nearest
#' neighbours keep their encoded training rows and outcomes, which are the model. Trees and forests
#' keep thresholds between training values, and a leaf of one row holds that row's outcome.
#'
#' @param fit A honestfit fit.
#' @param intervals `TRUE` or `FALSE`: whether a fit of numbers keeps what its prediction intervals
#'   need. That is the sizes of a few hundred held-out errors, and for a forest a small forest of
#'   them. Finding them takes about as long as a tuned fit.
#' @return The fit, without its data.
#' @examples
#' set.seed(1)
#' predict(slim(fit_lasso(mpg ~ ., mtcars)), head(mtcars))
#' @export
slim <- function(fit, intervals = TRUE) {
  fit <- as_current_fit(fit)
  fit$reading <- describe_reading(fit)
  fit$calibration <- slim_calibration(fit, check_flag(intervals))
  fit["data"] <- list(NULL)
  fit$scan <- NULL
  fit$na.action <- attr(fit, "cluster") <- NULL
  fit$recipe$spec$formula_scope <- NULL
  if (!is.null(fit$reference)) fit$reference$link <- NULL
  fit$model <- learner_of(fit$recipe)$slim(fit$model)
  fit
}
