#' Fits as tidy data frames
#'
#' @param x A honestfit fit.
#' @param newdata A data frame or a matrix. By default, the training data.
#' @param ... For `tidy()` of a linear fit, a candidate as in [coef.honestfit_fit()].
#' @param conf.int,conf.level As in broom. A fit that selects or shrinks has no valid intervals of
#'   its own, so `conf.low` and `conf.high` are `NA`: see [refit()].
#' @param exponentiate `TRUE` or `FALSE`: whether to give coefficients as odds, rate or hazard
#'   ratios.
#' @param interval,level As in [predict.honestfit_fit()].
#' @param threshold For two classes, a number: `.fitted` is the second where its probability is
#'   above this.
#' @return
#' * `tidy()`: a row for each non-zero coefficient (`term`, `estimate`, and `class` if the model
#'   is multinomial), with tests for [fit_linear()] only. Trees and forests give importances.
#' * `glance()`: one row with the chosen settings, the `metric`, its `train` and tuning
#'   (`estimate`, `std.error`) values, and `nobs`.
#' * `augment()`: the data with `.fitted`, a `.prob_` column for each class, and `.resid` where the
#'   outcome is known. An `interval` adds `.lower` and `.upper`.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' tidy(fit)
#' glance(fit)
#' head(augment(fit))
#' @export
tidy.honestfit_fit <- function(x, ..., conf.int = FALSE, # nolint: object_name_linter.
                               conf.level = 0.95, # nolint: object_name_linter.
                               exponentiate = FALSE) {
  x <- as_current_fit(x)
  learner <- learner_of(x$recipe)
  check_dots(...length(), ...names(), learner$selectors)
  check_number(conf.level, 0, 1, open = TRUE)
  if (check_flag(exponentiate) && !learner$linear) {
    fail("A {x$recipe$label} fit has no coefficients to {.arg exponentiate}.")
  }
  table <- if (learner$linear) coefficient_tables(x, ...) else learner$summarise(x)$table
  if (exponentiate) table$estimate <- exp(table$estimate)
  if (check_flag(conf.int)) table[c("conf.low", "conf.high")] <- list(rep(NA_real_, nrow(table)))
  table
}

coefficient_tables <- function(fit, ...) {
  candidates <- learner_of(fit$recipe)$coefficients(fit, ...)
  tables <- lapply(candidates, coefficient_table, fit)
  if (length(tables) == 1L) {
    return(tables[[1L]])
  }
  candidate <- rep(names(candidates), vapply(tables, nrow, 0L))
  cbind(candidate = candidate, do.call(rbind, unname(tables)))
}

coefficient_table <- function(coefficients, fit) {
  is_intercept <- row(coefficients) == 1L & !family_of(fit$recipe)$free_level
  shown <- which(coefficients != 0 | is_intercept, arr.ind = TRUE)
  new_frame(c(
    if (ncol(coefficients) > 1L) list(class = fit$levels[shown[, 2L]]),
    list(term = c("(Intercept)", fit$blueprint$names)[shown[, 1L]], estimate = coefficients[shown])
  ))
}

#' @rdname tidy.honestfit_fit
#' @export
glance.honestfit_fit <- function(x, ...) {
  x <- as_current_fit(x)
  check_dots(...length(), ...names())
  row <- as.list(tuning(x)[match(TRUE, x$tuning$chosen), setdiff(names(x$tuning), "chosen")])
  own <- learner_of(x$recipe)$glance
  new_frame(c(
    row, list(metric = metric_label(x$recipe$metric)), if (!is.null(own)) own(x), nobs = x$nobs
  ))
}

#' @rdname tidy.honestfit_fit
#' @export
augment.honestfit_fit <- function(x, newdata = NULL, ..., interval = "none", level = 0.95,
                                  threshold = NULL) {
  x <- as_current_fit(x)
  check_dots(...length(), ...names())
  spec <- x$recipe$spec
  family <- family_of(x$recipe)
  if (is.null(newdata)) {
    rows <- training_rows(x)
    table <- x$data$table
  } else {
    new <- read_new_rows(x, newdata)
    table <- new$table
    rows <- list(family = family$name)
    rows$response <- as_response(predict_scores(x, new$x, new$rows, new$offset)[[1L]], x)
    is_known <- value_names(spec$outcome) %in% c(table_names(table), names(spec$scope$objects))
    if (all(is_known) && !is_bound(x$frozen$outcome$expr) && !is.null(family$residuals)) {
      rows$y <- read_new_outcome(x, table)$y
    }
  }
  added <- prediction_columns(rows$response, x, threshold)
  added <- c(added, interval_columns(x, newdata, rows$response, interval, level))
  if (!is.null(rows$y) && !family$by_class) {
    added$.resid <- compute_residuals(rows, rows$response, "response")
  }
  frame <- as_frame(table)
  frame[names(added)] <- added
  if (is.null(newdata)) own_copy(frame) else frame
}

# `fit` needs only its family, and what the family's default type of prediction reads.
prediction_columns <- function(response, fit, threshold = NULL) {
  threshold <- check_threshold(threshold, fit$recipe)
  if (is.null(fit$levels)) {
    return(list(.fitted = family_of(fit$recipe)$types[[1L]](response, fit)))
  }
  probabilities <- lapply(seq_along(fit$levels), function(j) unname(response[, j]))
  names(probabilities) <- paste0(".prob_", fit$levels)
  c(list(.fitted = decided_class(response, fit, threshold)), probabilities)
}

# As `read_whole_outcome()` gives it.
read_new_outcome <- function(fit, table, y = NULL) {
  spec <- fit$recipe$spec
  name <- outcome_name(spec)
  if (is.null(y) && "y" %in% fit$recipe$given && !name %in% table_names(table)) {
    fail("The model was fitted on {.arg x} and {.arg y}, so give the new outcomes as {.arg y}.")
  }
  role <- fit$frozen$outcome %||% list(expr = spec$outcome, scope = spec$scope)
  y <- y %||% evaluate_role(role, table, "newdata")
  read <- read_whole_outcome(y, spec, table, fit$frozen$strata, spec$outcome_units, "newdata")
  read$y <- family_of(fit$recipe)$align(read$y, fit, name)
  read
}
