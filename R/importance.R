#' The importance of each term
#'
#' Importance measures association in the fitted model, not cause. A bystander that is correlated
#' with a true cause scores too, and correlated predictors share their credit. None of the types
#' needs the model to be fitted again.
#'
#' @section Types:
#' * `"permutation"`, the default for forests: the rise in each tree's out-of-bag loss when the
#'   term's values are shuffled among its out-of-bag rows, averaged over the trees. The loss is the
#'   squared error or the Brier score, which for pure leaves is the error rate.
#' * `"impurity"`, the default for trees: the decrease in the residual sum of squares, the Gini
#'   impurity or the entropy, summed over the term's splits and averaged over the trees. It favours
#'   predictors with many values, even if they are noise. Weights are scaled to a mean of 1.
#' * `"corrected"`, for forests: impurity with that bias removed. A second forest is grown with a
#'   shuffled copy of every predictor, and each copy's importance is subtracted from its
#'   original's. Noise then scores zero on average. The fit itself is not changed.
#'
#' With `newdata`, any fit has permutation importance: how much worse `metric` becomes on those
#' rows when the term's columns are shuffled. If terms share a column, as `x` and `x:z` do, the
#' result has a row for each column in place of each term.
#'
#' The shuffles come from the fit's seed, so asking twice gives the same answer.
#'
#' @inheritParams assess
#' @param type A string: `"permutation"`, `"impurity"` or `"corrected"`.
#' @param newdata A data frame or a matrix of rows that the fit has not seen, with their outcome.
#' @param times A whole number: how often each term is shuffled in `newdata`.
#' @param metric A string or a function, as in [assess()], for `newdata`. By default, the fit's.
#' @return A data frame `term`, `importance`, `mc.error`, the most important term first.
#'   `mc.error` is the standard error from the finite number of trees or shuffles. More of them
#'   shrink it to zero, so it gives no confidence interval. `plot()` draws the first `top = 20`.
#' @references Nembrini, Koenig and Wright (2018). The revival of the Gini importance?
#'   \doi{10.1093/bioinformatics/bty373}
#' @examples
#' set.seed(1)
#' forest <- fit_forest(mpg ~ ., mtcars)
#' plot(var_importance(forest))
#' var_importance(forest, "corrected")
#'
#' parts <- split_data(iris, c(train = 0.7, test = 0.3))
#' var_importance(fit_tree(Species ~ ., parts$train), newdata = parts$test)
#' @export
var_importance <- function(fit, type = NULL, ..., newdata = NULL, y = NULL, weights = NULL,
                           offset = NULL, times = 10, metric = NULL) {
  fit <- as_current_fit(fit)
  check_dots(...length(), ...names())
  if (is.data.frame(type)) fail("Give the new rows by name, as {.code newdata =}.")
  if (!is.null(newdata)) {
    check_choice(type %||% "permutation", "permutation", "type")
    times <- check_number(times, 1, 1e5, whole = TRUE)
    test <- read_test_rows(fit, newdata, y, rlang::enquo(weights), rlang::enquo(offset))
    return(held_out_importance(fit, test, times, metric))
  }
  unused <- intersect(names(match.call()), c("y", "weights", "offset", "times", "metric"))
  if (length(unused) > 0L) fail("{.arg {unused}} {?is/are} used only with {.arg newdata}.")
  own <- learner_of(fit$recipe)$importance
  if (is.null(own) || (identical(type, "permutation") && is.null(own$permutation))) {
    fail(c(
      "Permutation importance of a {fit$recipe$label} fit needs {.arg newdata}.",
      i = "Hold some rows out with {.fn split_data}."
    ))
  }
  own[[check_choice(type %||% names(own)[1L], names(own), "type")]](fit)
}

# `values` has the `importance` and the `mc.error` of each term. `measure` says what they are.
new_importance <- function(fit, values, kind, measure, notes = NULL,
                           terms = fit$recipe$spec$labels) {
  order <- order(values$importance, decreasing = TRUE)
  outcome <- outcome_name(fit$recipe$spec)
  new_result(
    list(
      term = terms[order], importance = values$importance[order], mc.error = values$mc.error[order]
    ),
    "importance", sprintf("%s importance for %s: the %s", kind, outcome, measure), notes,
    kind = kind, measure = measure, outcome = outcome
  )
}

impurity_measure <- function(fit) {
  names <- c(gini = "Gini impurity", entropy = "entropy")
  impurity <- if (is.null(fit$levels)) "RSS" else names[[fit$recipe$settings$split]]
  paste0("decrease in ", impurity, if (length(fit$model$trees) > 1L) " per tree")
}

impurity_importance <- function(fit) {
  new_importance(
    fit, fit$model$impurity, "Impurity", impurity_measure(fit),
    "Impurity favours predictors with many values."
  )
}

out_of_bag_importance <- function(fit) {
  train <- fit_training(fit)
  if (all(is.na(fit$model$out_of_bag))) {
    fail("No row is out of bag. Give {.arg newdata}, or use {.code type = \"impurity\"}.")
  }
  settings <- fit$recipe$settings
  values <- from_core(forest_permutation(
    fit$model$trees, tree_problem(train, settings), forest_bagging(train, settings),
    train$design$assign, length(train$spec$terms), train$threads
  ))
  loss <- if (is.null(fit$levels)) "mse" else "Brier score"
  new_importance(fit, values, "Permutation", paste("rise in a tree's out-of-bag", loss))
}

corrected_importance <- function(fit) {
  train <- fit_training(fit)
  settings <- settle_growth(fit$recipe$settings, train)
  problem <- tree_problem(train, settings)
  assign <- train$design$assign
  check_memory(12 * problem$rows * length(assign), "The shuffled copies of the predictors")
  shuffle <- with_stream(fit$seed, streams$importance, sample.int(problem$rows))
  problem$x <- c(problem$x, slice_rows(problem$x, shuffle))
  problem$levels <- rep(problem$levels, 2L)
  train$seed <- derive_seed(fit$seed, streams$importance)
  bagging <- forest_bagging(train, settings)
  grown <- grow_forest(problem, settings, bagging, fit$model$mtry, train$threads)
  signs <- rep(c(1, -1), each = length(assign))
  values <- impurity_by_term(grown, train, problem, rep(assign, 2L), signs)
  new_importance(
    fit, values, "Corrected", paste0(impurity_measure(fit), ", less that of a shuffled copy")
  )
}

held_out_importance <- function(fit, test, times, metric) {
  spec <- fit$recipe$spec
  linear <- learner_of(fit$recipe)$linear
  metric <- check_metric(metric %||% fit$recipe$metric, family_of(fit$recipe), linear)
  reads <- term_inputs(spec)
  groups <- stats::setNames(reads, spec$labels)
  used <- unlist(groups[selected_positions(fit)[[1L]]], use.names = FALSE)
  if (anyDuplicated(unlist(groups, use.names = FALSE))) {
    groups <- stats::setNames(as.list(seq_along(spec$inputs)), spec$inputs)
  }
  rows <- which(stats::complete.cases(predict_dataset(fit, test)))
  if (length(rows) < 2L) fail("{.arg newdata} needs at least two rows that can be predicted.")
  test <- slice_dataset(test, rows)
  loss <- loss_of_response(fit, test, metric)
  scores <- quietly(dataset_scores(fit, test))
  base <- loss(as_response(scores, fit), test$x)
  check_memory(4 * times * length(rows), "These shuffles")
  shuffles <- with_stream(
    fit$seed, streams$importance, lapply(seq_len(times), function(i) sample.int(length(rows)))
  )
  importance <- mc_error <- numeric(length(groups))
  progress <- start_progress("Shuffling", length(groups))
  is_used <- seq_along(spec$inputs) %in% used
  for (i in which(vapply(groups, function(at) any(is_used[at]), NA))) {
    columns <- input_columns(test$x, groups[[i]])
    rises <- quietly({
      respond <- vary_inputs(fit, test, groups[[i]], reads, scores)
      vapply(shuffles, function(shuffle) {
        shuffled <- slice_rows(columns, shuffle)
        loss(respond(shuffled), replace_inputs(test$x, groups[[i]], shuffled)) - base
      }, 0)
    })
    importance[i] <- mean(rises)
    mc_error[i] <- stats::sd(rises) / sqrt(times)
    progress(i)
  }
  change <- if (metric_sign(metric) > 0) "rise" else "fall"
  source <- describe_overlap(training_overlap(fit, test), length(rows))
  measure <- paste(change, "in", tolower(source$kind), metric_label(metric))
  values <- list(importance = importance, mc.error = mc_error)
  new_importance(fit, values, "Permutation", measure, source$note, names(groups))
}

# A function from predictions of the `test` rows to their loss. Their predictors `x` are read only
# if the family needs them.
loss_of_response <- function(fit, test, metric) {
  scored <- scored_rows(test)
  # The loss alone is wanted, and the rows' own scores serve only its standard error.
  scored$unit[] <- 1L
  function(response, x) {
    response <- widen_classes(response, levels(test$y))
    judged <- family_of(test)$judge(fit, replace(test, "x", list(x)), response, metric)
    estimates <- as_estimates(judged)
    metric_sign(metric) * score_estimates(metric, scored, estimates)$estimate
  }
}
