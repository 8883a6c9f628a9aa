#' Measure a fit's error on rows that it has not seen
#'
#' Rows that trained the fit are recognised, in any order: the result is then labelled as training
#' error, or says how many they are. Rows that are equal only by chance do not count.
#'
#' @section Metrics:
#' Losses are pooled over rows, and weighted by the rows' weights.
#' * `mse`, `rmse`, `mae`: the mean squared error, its root, and the mean absolute error.
#' * `rsq`: one less the MSE over the variance of the scored outcomes.
#' * `error`: the share of rows whose likeliest class is wrong.
#' * `log_loss`: the mean negative log of the true class's probability, clipped at 1e-15.
#' * `brier`: half the squared distance from the probabilities to the truth, which for two classes
#'   is the squared error of the event's probability.
#' * `auc`: the area under the ROC curve, or Hand and Till's mean over pairs of classes. In
#'   cross-validation it is computed within folds and weighted by their pairs.
#' * `deviance`: the mean deviance of the family.
#' * `concordance`, and for survival times `brier` and `deviance`: see [outcomes].
#'
#' As a `metric` argument, a `function(truth, estimate, weights)` that returns one number is
#' minimised. For classes, `estimate` is a matrix of probabilities with a column for each.
#'
#' @param fit A honestfit fit.
#' @param newdata A data frame or a matrix, with the outcome and any weights, offset and groups in
#'   the columns that the fit read them from. Only a forest may go without: it is then judged out
#'   of bag.
#' @param ... Not used. A misspelt argument is an error.
#' @param y A vector: the outcomes, for a fit made from `x` and `y`.
#' @param weights,offset A numeric vector or a bare column name, in place of the fit's own.
#' @return A data frame `metric`, `estimate`, `std.error`. Its `plot()` has the types
#'   `"predictions"` for numbers, and `"confusion"`, `"roc"` and `"calibration"` for classes;
#'   for survival times, `"calibration"` (at a `time`) and `"curves"`.
#' @examples
#' set.seed(1)
#' parts <- split_data(mtcars, c(train = 0.7, test = 0.3))
#' assess(fit_lasso(mpg ~ ., parts$train), parts$test)
#' @export
assess <- function(fit, newdata = NULL, ..., y = NULL, weights = NULL, offset = NULL) {
  fit <- as_current_fit(fit)
  check_dots(...length(), ...names())
  if (is.null(newdata)) {
    if (is.null(learner_of(fit$recipe)$fitted)) {
      fail(c(
        "{.arg newdata} is needed: the error on the training rows would be optimistic.",
        i = "With no rows to spare, use {.fn cross_validate}."
      ))
    }
    test <- fit_dataset(fit)
    response <- fitted_response(fit, test)
    source <- list(kind = "Out-of-bag")
  } else {
    test <- read_test_rows(fit, newdata, y, rlang::enquo(weights), rlang::enquo(offset))
    response <- widen_classes(predict_dataset(fit, test), levels(test$y))
  }
  use <- which(stats::complete.cases(response))
  if (length(use) == 0L) fail("No row could be predicted, so there is nothing to assess.")
  left_out <- NROW(newdata %||% response) - length(use)
  if (!is.null(newdata)) {
    test <- slice_dataset(test, use)
    response <- slice_rows(response, use)
    use <- seq_along(use)
    source <- describe_overlap(training_overlap(fit, test), length(use))
  }
  family <- family_of(test)
  given <- if (!is.null(newdata)) test
  scored <- scored_rows(slice_dataset(test[names(test) != "x"], use))
  scores <- lapply(stats::setNames(nm = family$reported), function(metric) {
    assessed_score(metric, scored, slice_rows(family$judge(fit, given, response, metric), use))
  })
  new_assessment(
    scores, scored, slice_rows(response, use), source, left_out, outcome_name(fit$recipe$spec),
    family$assessed(fit, given, response, use)
  )
}

assessed_score <- function(metric, scored, response) {
  if (anyNA(response) || metric == "rsq" && weighted_variance(scored$y, scored$weights) == 0) {
    return(list(estimate = NA_real_, std.error = NA_real_))
  }
  score_estimates(metric, scored, as_estimates(response))
}

# New rows whose outcome is known, as a dataset with their row `names`.
read_test_rows <- function(fit, newdata, y = NULL, weights = rlang::quo(NULL),
                           offset = rlang::quo(NULL)) {
  new <- read_new_rows(fit, newdata, offset)
  columns <- table_names(new$table)
  # A test set need not carry the training set's weights or groups.
  own <- fit$recipe$roles
  if (!is_bound(fit$frozen$weights$expr)) own$weights <- fit$frozen$weights %||% own$weights
  own <- Filter(function(role) any(value_names(role$expr) %in% columns), own)
  read <- function(role, arg) role_values(role, new$table, arg, "newdata")
  outcome <- read_new_outcome(fit, new$table, y)
  weights <- check_weights(read(read_role(weights, columns, "weights") %||% own$weights, "weights"))
  test <- list(
    x = new$x, y = outcome$y, offset = new$offset, weights = with_trials(weights, outcome$trials),
    groups = read(own$groups, "groups"), family = fit$recipe$family, rows = seq_len(new$rows),
    names = row_names(new$table)
  )
  use <- which(!lacks_outcome(test$y) & row_weights(test) > 0)
  if (length(use) == 0L) fail("{.arg newdata} has no row with an outcome.")
  if (length(use) < new$rows) slice_dataset(test, use) else test
}

# `source` has the `kind` of rows that these are, and any `note` on them. `own` is the family's.
new_assessment <- function(scores, scored, response, source, left_out, outcome, own) {
  rows <- row_count(scored)
  expand <- family_of(scored)$expand
  if (!is.null(expand)) {
    scored <- expand(scored)
    response <- slice_rows(response, scored$source)
  }
  gather <- function(field) vapply(scores, `[[`, 0, field, USE.NAMES = FALSE)
  new_result(
    list(metric = names(scores), estimate = gather("estimate"), std.error = gather("std.error")),
    "assessment", sprintf("%s error for %s, on %s", source$kind, outcome, count_of(rows, "row")),
    c(source$note, if (left_out > 0L) {
      paste("Not scored, for lack of an outcome or a prediction:", count_of(left_out, "row"))
    }),
    truth = scored$y, response = response, weights = scored$weights, kind = source$kind,
    outcome = outcome, family = scored$family, rows = rows, own = own, unit = scored$unit,
    counts = if (!is.null(expand)) scored$weights
  )
}
