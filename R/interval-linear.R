#' Predict from a linear model, with intervals
#'
#' A confidence interval covers a row's expected outcome, and assumes that the model is right. For
#' logistic and Poisson models it is made on the link's scale and transformed.
#'
#' A prediction interval covers a new outcome. For least squares on independent rows it is that of
#' [stats::lm()], which takes the errors to be normal. With `groups`, and for counts, it is
#' calibrated on the errors of ten folds, as [predict.honestfit_fit()] describes, and widens with a
#' row's leverage. At a `level` that those errors are too few for, they too are taken to be normal.
#'
#' The arguments and the result are those of [predict.honestfit_fit()], and `interval` may be
#' `"confidence"` too.
#'
#' @examples
#' fit <- fit_linear(mpg ~ wt, mtcars)
#' predict(fit, data.frame(wt = 2:4), interval = "prediction")
#' @name predict.honestfit_linear
NULL

mean_intervals <- function(fit, new, type, level, weights) {
  family <- family_of(fit$recipe)
  if (family$by_class || family$free_level) {
    fail("A {family$alias} model has no {.arg interval} for predictions.")
  }
  type <- check_choice(type %||% "response", c("response", "link"), "type")
  ends <- link_interval(fit, new, 0, level)
  if (type == "response") ends[] <- shape_prediction(as.vector(ends), fit, type)
  list(ends)
}

# The model's own variance is too small for a new group, and Poisson's for most real counts.
has_calibrated_intervals <- function(fit) {
  fit$model$grouped || !family_of(fit$recipe)$least_squares
}

regression_intervals <- function(fit, new, type, level, weights) {
  is_normal <- family_of(fit$recipe)$least_squares
  # For least squares the link is the response.
  if (is_normal && identical(type, "link")) type <- NULL
  # A slim fit from a version that kept no errors has only the model's variance.
  is_bare <- all(lengths(fit[c("data", "scan", "calibration")]) == 0L)
  if (!is_normal || has_calibrated_intervals(fit) && !is_bare) {
    return(prediction_intervals(fit, new, type, level, weights, beyond = normal_multiple))
  }
  check_prediction_interval(fit, type)
  list(link_interval(fit, new, 1 / new_weights(fit, new, weights), level))
}

# `noise` is the variance of a new outcome about its mean, over the dispersion.
link_interval <- function(fit, new, noise, level) {
  link <- margin <- numeric()
  if (new$rows > 0L) {
    design <- new_design(fit, new$x, new$rows)
    link <- linear_predictor(fit$model$coefficients, design, new$offset)
    errors <- link_errors(fit, design)
    margin <- stats::qt((1 - level) / 2, errors$df, lower.tail = FALSE) *
      sqrt(errors$variance + dispersion(fit) * noise)
    margin[is.na(link)] <- NA
  }
  cbind(fit = link, lwr = link - margin, upr = link + margin)
}
