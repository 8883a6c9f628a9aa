# Prediction intervals, from the errors on rows that a model did not see. A row's interval is its
# prediction, plus or minus a multiple of its scale. interval-calibration.R finds the multiple.

# A matrix of `fit`, `lwr` and `upr` for each candidate asked for. `weights` is a quosure, and
# `beyond(calibration, level)` gives the multiple at a level that the errors are too few for.
prediction_intervals <- function(fit, new, type, level, weights, ..., beyond = fail_few_errors) {
  check_prediction_interval(fit, type)
  calibrations <- if (...length() == 0L) saved_calibrations(fit)
  precision <- new_precision(fit, new, weights)
  scores <- predict_scores(fit, new$x, new$rows, new$offset, ...)
  Map(function(scores, calibration) {
    response <- as_response(scores, fit)
    scale <- family_of(fit$recipe)$spread(response) / sqrt(precision)
    if (!is.null(calibration$noise) && new$rows > 0L) {
      scale <- scale * quietly(learner_of(fit$recipe)$noise$predict(fit, calibration$noise, new))
    }
    interval_ends(response, error_multiple(calibration, level, beyond) * scale, fit)
  }, scores, (calibrations %||% calibrate_errors(fit, ...))[seq_along(scores)])
}

interval_ends <- function(response, margin, fit) {
  least <- family_of(fit$recipe)$least
  cbind(fit = response, lwr = pmax(response - margin, least), upr = response + margin)
}

check_prediction_interval <- function(fit, type) {
  family <- family_of(fit$recipe)
  if (is.null(family$spread)) {
    fail("Prediction intervals are for a numeric outcome, not {family$task(fit$levels)}.")
  }
  if (!is.null(type) && !identical(type, "response")) {
    fail("A prediction interval is for the outcome, so {.arg type} must be {.val response}.")
  }
}

interval_maker <- function(fit, kind) {
  learner_of(fit$recipe)$intervals[[kind]] %||% fail(c(
    "A {fit$recipe$label} fit has no valid confidence intervals, as its predictions are biased.",
    i = if (!is.null(family_of(fit$recipe)$spread)) "It has {.code interval = \"prediction\"}."
  ))
}

# In least squares a weight is a precision, as in `lm()`. Elsewhere it says how much a row counts.
weighs_precision <- function(fit) {
  learner_of(fit$recipe)$linear && family_of(fit$recipe)$least_squares
}

new_precision <- function(fit, new, weights) {
  if (weighs_precision(fit)) {
    return(new_weights(fit, new, weights))
  }
  if (!rlang::quo_is_null(weights)) {
    fail("{.arg weights} scale the intervals of a least-squares model only, which this is not.")
  }
  1
}

new_weights <- function(fit, new, weights) {
  table <- new$table
  role <- read_role(weights, table_names(table), "weights") %||% fit$recipe$roles$weights
  if (new$is_training) role <- role %||% fit$data$given$weights
  if (is.null(role) && "weights" %in% fit$recipe$given) {
    fail("The model was fitted with weights, so a prediction interval needs {.arg weights} too.")
  }
  if (new$rows == 0L) 1 else check_weights(role_values(role, table, "weights", "newdata")) %||% 1
}

# The columns that `augment()` adds. Its `fitted` values may be out of bag, or NA for a dropped row.
interval_columns <- function(fit, newdata, fitted, interval, level) {
  if (check_choice(interval, interval_kinds) == "none") {
    return(NULL)
  }
  ends <- stats::predict(fit, newdata, interval = interval, level = level)
  shift <- if (is.matrix(fitted)) 0 else fitted - ends[, "fit"]
  least <- family_of(fit$recipe)$least
  list(.lower = unname(pmax(ends[, "lwr"] + shift, least)), .upper = unname(ends[, "upr"] + shift))
}

interval_kinds <- c("none", "confidence", "prediction")
