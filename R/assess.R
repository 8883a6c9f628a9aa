#' Measure a fit's error on rows that it has not seen
#'
#' Gives each metric with its interval, from a test set, from a forest's out-of-bag rows, or from
#' the out-of-fold predictions of [cross_validate()] or [compare_fits()]. Rows that trained the fit
#' are recognised, in any order: the result is then labelled as training error, or says how many
#' they are. Rows that are equal only by chance do not count.
#'
#' @section Metrics:
#' Losses are pooled over rows, and weighted by the rows' weights.
#' * `mse`, `rmse`, `mae`: the mean squared error, its root, and the mean absolute error.
#' * `rsq`: one less the MSE over the variance of the scored outcomes.
#' * `error`: the share of rows whose predicted class is wrong.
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
#' These others are reported here, but are no `metric` to tune by.
#' * `calibration_slope`: that of the outcome's own regression (linear, logistic, Poisson or Cox) on
#'   the predictions, on the scale of its link. It should be 1; below 1, the predictions are too
#'   extreme. Several classes share one slope on their log probabilities. A prediction of exactly 0
#'   or 1 is moved in by 0.001, or to the most extreme of the others.
#' * `calibration_intercept`: that regression's intercept with the slope held at 1. It should be 0;
#'   above 0, the predictions are too low. Survival times and several classes have none.
#' * `sensitivity`, `specificity`, `ppv`, `npv`: for two classes, of which the second is the event.
#'
#' @section Intervals:
#' Errors are robust, and take each group as one unit; the AUC's is DeLong's. Shares of rows have
#' Wilson's interval. Other bounded metrics have theirs on the log or logit scale, so none leaves
#' its range. Whole-number weights of classes, counts or survival times count a test set's
#' observations, and the scale of any other weights changes nothing.
#'
#' @section Out-of-fold predictions:
#' A metric's estimate and standard error are those that [compare_fits()] gives for it. Its interval
#' rests on the variation between rows, or between folds if that is larger. As the folds train each
#' other, it is up to 41% wider where their models disagree. It is for the fit to all the rows, and
#' is too narrow for an unstable fit's sensitivity and specificity, and where there is no signal.
#' Repeats are averaged, and do not count as more rows.
#'
#' Each fold has its own model, whose level moves against the held-out outcomes. So the AUC, the
#' concordance and the ROC curve are computed within folds, and leave-one-out has none; and the
#' calibration slope is measured from each fold's training mean. The calibration intercept is near 0
#' by construction, unless the folds are by time or by group.
#'
#' @section Plots:
#' `plot()` has these types, with a colour or a panel for each model of a comparison.
#' * Numbers and counts: `"predictions"` and `"calibration"`.
#' * Classes: `"confusion"`, `"roc"` and `"calibration"`.
#' * Two classes also: `"threshold"`, the four rates against the threshold; and `"decision"`, the
#'   net benefit of acting above each threshold, beside treating all and treating none. Both take
#'   the `thresholds` to draw.
#' * Survival times: `"calibration"` (at a `time`) and `"curves"`.
#'
#' A calibration plot has a smooth curve with a pointwise band, and the means of `bins` groups of
#' equal size.
#'
#' @param fit A honestfit fit, or a result of [cross_validate()] or [compare_fits()].
#' @param newdata A data frame, a matrix or [chunks()], with the outcome and any weights, offset and
#'   groups in the columns that the fit read them from. Of fits, only a forest may go without: it is
#'   then judged out of bag.
#' @param ... Not used. A misspelt argument is an error.
#' @param y A vector: the outcomes, for a fit made from `x` and `y`.
#' @param weights,offset A numeric vector or a bare column name, in place of the fit's own.
#' @param level A number between 0 and 1: the confidence level of intervals and bands.
#' @param threshold For two classes, numbers from 0 to 1. The event is predicted where its
#'   probability is above the threshold, by default 0.5. Choose one from out-of-fold predictions,
#'   and report it on a test set.
#' @return A data frame `metric`, `estimate`, `std.error`, `conf.low`, `conf.high`. Out-of-fold
#'   predictions add the column `model`, and several thresholds the column `threshold`.
#' @examples
#' set.seed(1)
#' parts <- split_data(mtcars, c(train = 0.7, test = 0.3))
#' assess(fit_lasso(mpg ~ ., parts$train), parts$test)
#'
#' folded <- cross_validate(factor(case) ~ spontaneous + induced + parity, infert)
#' assess(folded, threshold = c(0.3, 0.5))
#' plot(assess(folded), "decision")
#' @export
assess <- function(fit, newdata = NULL, ..., y = NULL, weights = NULL, offset = NULL,
                   level = 0.95, threshold = NULL) {
  check_dots(...length(), ...names())
  level <- check_number(level, 0, 1, open = TRUE)
  roles <- rlang::enquos(weights = weights, offset = offset)
  if (!inherits(fit, "honestfit_comparison")) {
    fit <- as_current_fit(fit)
    threshold <- check_threshold(threshold, fit$recipe, several = TRUE)
    return(new_assessment(fit_evidence(fit, newdata, y, roles), level, threshold))
  }
  given <- lengths(list(newdata = newdata, y = y)) > 0L
  given <- c(given, !vapply(roles, rlang::quo_is_null, NA))
  if (any(given)) {
    fail(c(
      "{.arg {names(given)[given]}} cannot go with a comparison, which holds its own predictions.",
      i = "To judge other rows, give a fit."
    ))
  }
  evidence <- fold_evidence(fit)
  new_assessment(evidence, level, check_threshold(threshold, evidence$scored, several = TRUE))
}

# Evidence is predictions of rows whose outcomes are known:
#   scored    the rows, as `reported_rows()` gives them
#   models    for each, its `response`, and what the family has `assessed` beside it. Those of a
#             comparison have names, and their `noise_share()` as `noise`.
#   metrics   by name, any that are wanted beside the family's
#   kind, outcome, rows, how, notes   what the result says of them
fit_evidence <- function(fit, newdata, y, roles) {
  found <- if (is.null(newdata)) {
    predict_out_of_bag(fit)
  } else if (is_chunks(newdata)) {
    predict_test_chunks(fit, newdata, y, roles)
  } else {
    test <- read_test_rows(fit, newdata, y, roles$weights, roles$offset)
    c(keep_predicted(fit, test), offered = NROW(newdata))
  }
  response <- found$response
  use <- which(stats::complete.cases(response))
  if (length(use) == 0L) fail("No row could be predicted, so there is nothing to assess.")
  left_out <- found$offered - length(use)
  source <- found$source %||% describe_overlap(found$overlap, length(use))
  test <- found$test
  assessed <- family_of(test)$assessed(fit, if (!is.null(newdata)) test, response)
  test <- slice_dataset(test[c("y", "weights", "groups", "family")], use)
  scored <- reported_rows(test)
  # The copies of a training row are out of bag together, so they are one unit.
  is_counted <- !is.null(newdata) && !is_grouped(test) && any(scored$copies > 1)
  scored$is_counted <- is_counted
  list(
    scored = scored, models = list(slice_model(list(response = response, own = assessed), use)),
    kind = source$kind, outcome = outcome_name(fit$recipe$spec), rows = length(use),
    notes = c(source$note, if (is_counted) describe_weighting("frequency"), if (left_out > 0L) {
      paste("Not scored, for lack of an outcome or a prediction:", count_of(left_out, "row"))
    })
  )
}

# The next two give a `test` dataset, its `response`, and either its `source` or its `overlap` with
# the training rows. `offered` counts rows that had no outcome or no prediction too.
predict_out_of_bag <- function(fit) {
  if (is.null(learner_of(fit$recipe)$fitted)) {
    fail(c(
      "{.arg newdata} is needed: the error on the training rows would be optimistic.",
      i = "With no rows to spare, use {.code assess(cross_validate(fit))}."
    ))
  }
  test <- fit_dataset(fit)
  list(
    test = test, response = fitted_response(fit, test), offered = row_count(test),
    source = list(kind = "Out-of-bag")
  )
}

keep_predicted <- function(fit, test) {
  response <- widen_classes(predict_dataset(fit, test), levels(test$y))
  use <- which(stats::complete.cases(response))
  if (length(use) < row_count(test)) test <- slice_dataset(test, use)
  overlap <- if (length(use) > 0L) training_overlap(fit, test)
  list(test = test, response = slice_rows(response, use), overlap = overlap)
}

slice_model <- function(model, rows) {
  model$response <- slice_rows(model$response, rows)
  if (!is.null(model$own)) model$own$by_row <- lapply(model$own$by_row, slice_rows, rows)
  model
}

# As `scored_rows()`, with
#   source_unit   the row or the group that each comes from, whichever fold holds it
#   copies, observations   how many like rows, and how many trials, each stands for
#   times         how often a row is scored, on average
reported_rows <- function(dataset, folds = NULL) {
  scored <- c(scored_rows(dataset, folds), is_reported = TRUE, is_stratified = is_stratified(folds))
  rows <- unlist(folds) %||% seq_len(row_count(dataset))
  scored$source_unit <- if (is.null(folds)) {
    scored$unit
  } else {
    row_units(list(groups = row_units(dataset)[rows]))
  }
  own <- scored[c("y", "family")]
  own$weights <- row_copies(scored)
  is_frequency <- read_weighting(own)$weighting == "frequency"
  scored$copies <- if (is_frequency) own$weights else rep(1, length(rows))
  scored$observations <- scored$copies * family_of(scored)$trials(scored$y)
  scored$times <- length(rows) / sum(tabulate(rows) > 0L)
  scored
}

# New rows whose outcome is known, as a dataset with their row `names`. A part may have none.
read_test_rows <- function(fit, newdata, y = NULL, weights = rlang::quo(NULL),
                           offset = rlang::quo(NULL), is_part = FALSE) {
  new <- read_new_rows(fit, newdata, offset)
  columns <- table_names(new$table)
  # A test set need not carry the training set's weights or groups.
  own <- fit$recipe$roles
  if (!is_bound(fit$frozen$weights$expr)) own$weights <- fit$frozen$weights %||% own$weights
  own <- Filter(function(role) any(value_names(role$expr) %in% columns), own)
  read <- function(role, arg) role_values(role, new$table, arg, "newdata")
  outcome <- read_new_outcome(fit, new$table, y)
  weights <- read(read_role(weights, columns, "weights") %||% own$weights, "weights")
  weights <- check_weights(weights, is_part)
  test <- list(
    x = new$x, y = outcome$y, offset = new$offset, weights = with_trials(weights, outcome$trials),
    groups = read(own$groups, "groups"), family = fit$recipe$family, rows = seq_len(new$rows),
    names = row_names(new$table)
  )
  use <- which(!lacks_outcome(test$y) & row_weights(test) > 0)
  if (length(use) == 0L && !is_part) fail("{.arg newdata} has no row with an outcome.")
  if (length(use) < new$rows) slice_dataset(test, use) else test
}

new_assessment <- function(evidence, level, threshold) {
  evidence <- expand_evidence(evidence)
  scored <- evidence$scored
  family <- family_of(scored)
  metrics <- as.list(stats::setNames(nm = family$reported))
  metrics[names(evidence$metrics)] <- evidence$metrics
  tables <- lapply(evidence$models, assess_model, scored, metrics, level, threshold)
  table <- do.call(Map, c(c, unname(tables)))
  model <- rep(names(tables), each = length(tables[[1L]]$metric))
  columns <- c(
    if (length(model) > 0L) list(model = model),
    table[setdiff(names(table), c("reason", if (length(threshold) < 2L) "threshold"))]
  )
  new_result(
    columns, "assessment",
    paste0(
      evidence$kind, " error for ", evidence$outcome, ", on ", count_of(evidence$rows, "row"),
      if (!is.null(evidence$how)) paste(", by", evidence$how)
    ),
    c(
      sprintf("Intervals are %s.", percent(level)),
      if (!is.null(family$decide)) describe_threshold(threshold, scored, evidence$kind),
      unique(table$reason[!is.na(table$reason)]), evidence$notes
    ),
    scored = scored, models = evidence$models, kind = evidence$kind, outcome = evidence$outcome,
    family = scored$family, rows = evidence$rows, level = level, threshold = threshold
  )
}

percent <- function(share) paste0(format_number(100 * share), "%")

# As the rows of another family, if this one is scored so.
expand_evidence <- function(evidence) {
  expand <- family_of(evidence$scored)$expand
  if (is.null(expand)) {
    return(evidence)
  }
  before <- evidence$scored
  scored <- expand(before)
  for (field in intersect(c("source_unit", "copies", "observations", "baseline"), names(before))) {
    scored[[field]] <- slice_rows(before[[field]], scored$source)
  }
  scored$observations <- scored$observations * scored$weights / before$weights[scored$source]
  evidence$scored <- scored
  evidence$models <- lapply(evidence$models, slice_model, scored$source)
  evidence
}

# Columns with a row for each metric, and for each threshold of a metric that depends on it.
assess_model <- function(model, scored, metrics, level, threshold) {
  scored$noise <- model$noise %||% 0
  decides <- vapply(metrics, function(metric) metric_of(metric)$decides, NA)
  rows <- function(metrics, response, at) {
    estimates <- as_estimates(response)
    Map(function(metric, name) {
      own <- model$own$by_row[[name]]
      c(
        list(metric = name, threshold = at),
        assess_metric(metric, scored, if (is.null(own)) estimates else as_estimates(own), level)
      )
    }, metrics, names(metrics))
  }
  found <- rows(metrics[!decides], model$response, NA_real_)
  for (at in threshold %||% NA_real_) {
    decided <- if (is.na(at)) model$response else family_of(scored)$decide(model$response, at)
    found <- c(found, rows(metrics[decides], decided, at))
  }
  if (length(threshold) < 2L) found <- found[names(metrics)]
  do.call(Map, c(c, unname(found)))
}

# A metric that these rows cannot give is NA, with the `reason`.
assess_metric <- function(metric, scored, estimates, level) {
  row <- function(values, reason = NA_character_) {
    values <- stats::setNames(as.list(values), c("estimate", "std.error", "conf.low", "conf.high"))
    c(values, reason = reason)
  }
  if (anyNA(estimates)) {
    return(row(rep(NA_real_, 4L)))
  }
  tryCatch(
    row(undefined_as_na(estimate_with_interval(metric, scored, estimates, level))),
    honestfit_error = function(error) row(rep(NA_real_, 4L), cli::ansi_strip(error$message[[1L]]))
  )
}
