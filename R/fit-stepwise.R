#' Stepwise selection
#'
#' Adds or drops one term at a time, for a Gaussian, logistic or Poisson outcome. A factor moves as
#' a whole, and an interaction is in the model only with its main effects.
#'
#' With `criterion = "aic"` or `"bic"`, each step is the one that lowers the criterion most, and the
#' search stops when none does, as in [stats::step()].
#'
#' With `"cv"`, the steps run through every size, and again in each fold, and the size with the best
#' held-out score wins. Terms of different sizes are compared by AIC along the way. Going both ways,
#' a step back is taken whenever it reaches a better model than any seen of its size. A fold that
#' has no model of some size is scored with its next smaller one.
#'
#' @section After selection:
#' The usual p-values are too small for terms that were chosen on the same rows, so `summary()`
#' shows none. [refit()] gives valid ones.
#'
#' @section Plots:
#' `plot(fit)` shows the criterion against size, `type = "criteria"` shows all criteria side by
#' side, and `type = "path"` shows the terms at each size. See also [assumption_plots].
#'
#' @inheritParams fit_lasso
#' @param direction A string: `"forward"`, `"backward"` or `"both"`. Backward steps need more rows
#'   than columns.
#' @param criterion A string: how the size is chosen. `"cv"` uses `folds`, `metric` and `rule`,
#'   which `"aic"` and `"bic"` do not. `"cv"` with `folds = NULL` searches every size and takes the
#'   best by BIC.
#' @param keep A character vector: terms that are in every model. An interaction keeps its main
#'   effects.
#' @param max_size A whole number: the most coefficients, without the intercept, so that a factor
#'   of 15 levels counts 14. By default there is no limit, unless the \eqn{p} columns could fit the
#'   \eqn{n} rows exactly; then it is \eqn{n / \max(2, \log p)} beyond those kept.
#' @param family `"gaussian"`, `"binomial"` (which accepts 0 and 1), `"poisson"` or `"cox"`. By
#'   default the outcome decides: see [outcomes].
#' @param start A string: whether steps in both directions start from the `"empty"` model, which has
#'   only the kept terms, or from the `"full"` one.
#' @return A fit. [tuning()] has a row for each size: its `terms`, `rss` and `adj.r.squared` (or
#'   `deviance`), `aic` and `bic`. [coef()], [predict()] and [selected_terms()] take any `size` in
#'   it.
#' @seealso [fit_subset()] for an exact search, [fit_lasso()] for many columns.
#' @examples
#' set.seed(1)
#' fit <- fit_stepwise(mpg ~ ., mtcars)
#' summary(fit)
#' plot(fit, type = "path")
#' coef(fit, size = 1:3)
#'
#' fit_stepwise(mpg ~ ., mtcars, direction = "backward", criterion = "aic", keep = "hp")
#' @export
fit_stepwise <- function(x, y, ..., data, formula, direction = c("forward", "backward", "both"),
                         criterion = c("cv", "aic", "bic"), keep = NULL, max_size = NULL,
                         start = c("empty", "full"), family = NULL, weights = NULL, offset = NULL,
                         groups = NULL, na = c("omit", "impute", "fail"), threads = NULL,
                         folds = 10, metric = NULL, rule = c("min", "1se"),
                         ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- search_settings(criterion, keep, max_size)
  settings$direction <- check_choice(direction, c("forward", "backward", "both"))
  if (settings$direction == "both") {
    settings$start <- check_choice(start, c("empty", "full"))
  } else if (!missing(start)) {
    fail("{.arg start} applies only to {.code direction = \"both\"}.")
  }
  fit_learner(
    "stepwise", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule
  )
}

stepwise_method <- function(settings) {
  paste(c(settings$direction, settings$start), collapse = "_from_")
}

train_stepwise <- function(train, settings) {
  method <- stepwise_method(settings)
  if (method %in% c("backward", "both_from_full") && is_wide(train)) {
    fail(c(
      "Backward steps cannot start: the full model's {length(train$design$names)} columns would fit
       the {data_rows(train)} rows exactly.",
      i = "Use {.code direction = \"forward\"}, or {.fn fit_lasso}."
    ))
  }
  train_search(train, settings, method)
}

stepwise_title <- function(fit) {
  switch(fit$recipe$settings$direction,
    forward = "Forward stepwise selection",
    backward = "Backward stepwise selection",
    both = "Two-way stepwise selection"
  )
}

learner_stepwise <- function() {
  search_learner(train_stepwise, stepwise_method, stepwise_title, function(family) !family$by_class)
}
