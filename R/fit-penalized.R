#' Lasso, ridge and elastic net
#'
#' Fits a path of penalised regressions and chooses the penalty by cross-validation. Each fold
#' learns its own centres and scales. For a factor or a spline to enter whole, see
#' [fit_group_lasso()].
#'
#' @section The penalty:
#' With `x` standardised (divisor n) and `b` its coefficients, the objective is
#' * `penalty_scale = "glmnet"`:
#'   `RSS / (2n) + lambda * (alpha * sum(abs(b)) + (1 - alpha) / (2 * s_y) * sum(b^2))`,
#'   where `s_y` is the standard deviation of `y - offset` (its root mean square without an
#'   intercept). Other families use half the mean deviance and no `s_y`. `penalty_factor` is
#'   rescaled to mean 1. A lambda from glmnet means the same here.
#' * `penalty_scale = "rss"`: `RSS + lambda * (alpha * sum(abs(b)) + (1 - alpha) * sum(b^2))`, with
#'   the deviance in place of the RSS for other families.
#'
#' A factor of two levels gives one column and a larger one a column for each level, so the fit does
#' not depend on the reference level.
#'
#' @section The relaxed lasso:
#' The lasso shrinks the coefficients that it keeps, and so keeps extra columns to make up for it.
#' With `relax`, each solution is blended with the unpenalised refit of its columns, as
#' `gamma * lasso + (1 - gamma) * refit`, and gamma is tuned beside lambda on the same folds. The
#' model chosen is usually far smaller. `coef()`, `predict()` and `tidy()` then take `gamma` too.
#'
#' A refit does not exist if it would interpolate the rows, or if its likelihood has no maximum, as
#' when its columns separate the classes. From the first lambda at which that is so, on all rows or
#' in any fold, the only candidate is the penalised fit, with a gamma of 1.
#'
#' @section The adaptive lasso:
#' With `adaptive = TRUE`, a column's penalty factor is multiplied by `s_y / abs(b)`, where `b` is
#' its coefficient in a pilot (for several classes, the root of their sum of squares), so strong
#' columns are shrunk less and weak ones more. The pilot is a ridge on the standardised columns,
#' with the penalty `p / (2n) * sum(b^2)` for `p` penalised columns and `n` observations. Each fold
#' fits its own, so the tuning error is not flattered by it.
#'
#' @section The path:
#' The automatic path starts at the null model and falls in 100 steps by a factor of 1e4 (100, with
#' fewer rows than columns). If it must go on, the steps lengthen until there are ten to a factor of
#' 10. It ends when smaller lambdas have nothing to offer:
#' * the training deviance is below 0.001 of the null model's, and negligible beside the held-out
#'   one;
#' * or it has stopped falling, and this is no plateau;
#' * or the held-out error has clearly passed its least. A small problem does not end within its
#'   first 100 lambdas for this reason, and `folds = NULL` gives the whole path of a large one.
#'
#' Columns that are nearly aliased, or on mixed scales, can hide a signal far down the path. Where
#' that is possible, rough fits look there first, and the path goes on if they find a gain.
#'
#' No optimality condition is violated by more than 1e-8 of lambda for a dense Gaussian fit, or 1e-5
#' for others (or by rounding error, if that is larger). If a lambda cannot be solved that well, the
#' path ends before it, with a warning.
#'
#' Leave-one-out tuning of a dense Gaussian ridge uses the leverages, which holds the centres, the
#' scales and the size of the penalty fixed as a row is left out. That serves tuning only:
#' [cross_validate()] refits.
#'
#' @param x A formula; or the predictors, as a matrix, a data frame or a `dgCMatrix`.
#' @param y The outcome, a vector; or, after a formula, the data. Numbers give a regression. A
#'   factor, character or logical vector gives a classifier, and of two levels the second is the
#'   event.
#' @param ... Not used. A misspelt argument is an error.
#' @param data A data frame, for use with a formula. Linear learners also take [chunks()].
#' @param formula A formula, such as `y ~ .`, if not given first.
#' @param lambda `NULL` for an automatic path, one number to skip tuning, or several to tune over.
#' @param alpha Numbers from 0 (ridge) to 1 (lasso). Several are tuned on the same folds.
#' @param relax `TRUE` to tune gamma over 0, 0.25, ..., 1; or the gammas, as numbers from 0 to 1.
#'   `relax = 0` is the plain refit of the selected columns.
#' @param adaptive A flag: whether to learn penalty factors from a ridge pilot.
#' @param lower,upper Limits on the coefficients, on the original scale: one number, one for each
#'   term or each column, or some of them by name. They must allow zero. A factor's limits apply to
#'   each of its columns. They hold in a relaxed fit too, but not in [refit()].
#' @param max_size `NULL`, or a whole number: the path ends before it has more non-zero
#'   coefficients than this, not counting intercepts.
#' @param standardize A flag: whether columns are scaled to variance 1 before they are penalised.
#'   Coefficients are on the original scale either way.
#' @param intercept A flag: whether to fit an intercept.
#' @param penalty_factor Non-negative numbers that multiply the penalty: one for each term or each
#'   column, or some of them by name. `Inf` leaves a column out.
#' @param keep A character vector of terms that are never penalised.
#' @param penalty_scale `"glmnet"` or `"rss"`: what lambda means.
#' @param family `"gaussian"`, `"binomial"` (which accepts 0 and 1), `"multinomial"`, `"poisson"` or
#'   `"cox"`. By default the outcome decides: see [outcomes].
#' @param ties `"efron"` or `"breslow"`: how a Cox model handles tied times.
#' @param weights A numeric vector or a bare column name; a column so named is left out of `.`.
#'   Weights act as in [lm()], and weight the metrics too.
#' @param offset A numeric vector or a bare column name, added to the linear predictor.
#' @param groups A vector or a bare column name that marks rows that belong together. Every fold,
#'   bootstrap and [refit()] keeps a group on one side.
#' @param na What to do about missing predictors: `"omit"` drops those rows, `"impute"` fills in the
#'   training median or mode, and `"fail"` stops. Rows with a missing outcome are always dropped.
#' @param threads A whole number. The default is `getOption("honestfit.threads", 2)`. Results do not
#'   depend on it.
#' @param folds A count, `"loo"`, a vector of fold ids, a plan from [cv_folds()] or [cv_holdout()],
#'   an rsample `rset`, or `NULL` for no resampling.
#' @param metric The name of a metric or a function, as listed in [assess()]. The default is
#'   `"mse"` for numbers, `"deviance"` for counts and linear classifiers, and otherwise `"brier"`.
#' @param rule `"min"` picks the best candidate, and `"1se"` the simplest within one standard error
#'   of it.
#' @return A fit of class `honestfit_penalized`. See [predict.honestfit_fit()],
#'   [coef.honestfit_fit()], [tuning()], [autoplot.honestfit_fit()] and [refit()].
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' fit
#' coef(fit)
#' fit_lasso(mpg ~ ., mtcars, relax = TRUE)
#' fit_lasso(mpg ~ ., mtcars, adaptive = TRUE, lower = c(wt = -2), max_size = 4)
#' fit_ridge(as.matrix(mtcars[-1]), mtcars$mpg, folds = "loo")
#' fit_enet(Species ~ ., iris, alpha = c(0.5, 1), folds = 5)
#' @export
fit_lasso <- function(x, y, ..., data, formula, lambda = NULL, relax = FALSE, adaptive = FALSE,
                      lower = -Inf, upper = Inf, max_size = NULL, standardize = TRUE,
                      intercept = TRUE, penalty_factor = NULL, keep = NULL,
                      penalty_scale = c("glmnet", "rss"), family = NULL, weights = NULL,
                      offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                      threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se"),
                      ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    1, lambda, standardize, intercept, penalty_factor, keep, penalty_scale, lower, upper, relax,
    adaptive, max_size
  )
  fit_learner(
    "penalized", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule,
    label = "lasso"
  )
}

#' @rdname fit_lasso
#' @export
fit_ridge <- function(x, y, ..., data, formula, lambda = NULL, lower = -Inf, upper = Inf,
                      standardize = TRUE, intercept = TRUE, penalty_factor = NULL, keep = NULL,
                      penalty_scale = c("glmnet", "rss"), family = NULL, weights = NULL,
                      offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                      threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se"),
                      ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    0, lambda, standardize, intercept, penalty_factor, keep, penalty_scale, lower, upper
  )
  fit_learner(
    "penalized", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule,
    label = "ridge"
  )
}

#' @rdname fit_lasso
#' @export
fit_enet <- function(x, y, ..., data, formula, alpha = 0.5, lambda = NULL, relax = FALSE,
                     adaptive = FALSE, lower = -Inf, upper = Inf, max_size = NULL,
                     standardize = TRUE, intercept = TRUE, penalty_factor = NULL, keep = NULL,
                     penalty_scale = c("glmnet", "rss"), family = NULL, weights = NULL,
                     offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                     threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se"),
                     ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    alpha, lambda, standardize, intercept, penalty_factor, keep, penalty_scale, lower, upper, relax,
    adaptive, max_size
  )
  fit_learner(
    "penalized", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule,
    label = "enet"
  )
}

penalized_settings <- function(alpha, lambda, standardize, intercept, penalty_factor, keep,
                               penalty_scale, lower = -Inf, upper = Inf, relax = FALSE,
                               adaptive = FALSE, max_size = NULL) {
  list(
    alpha = decreasing(check_number(alpha, 0, 1, several = TRUE)),
    lambda = decreasing(check_number(lambda, 0, several = TRUE, null = TRUE)),
    standardize = check_flag(standardize), intercept = check_flag(intercept),
    penalty_factor = check_penalty_factor(penalty_factor), keep = keep,
    penalty_scale = check_choice(penalty_scale, c("glmnet", "rss")),
    lower = check_limit(lower, -1, "lower"), upper = check_limit(upper, 1, "upper"),
    relax = check_relax(relax), adaptive = check_flag(adaptive),
    max_size = check_number(max_size, 0, whole = TRUE, null = TRUE)
  )
}

decreasing <- function(x) {
  if (is.unsorted(-as.double(x), strictly = TRUE)) sort(unique(x), TRUE) else x
}

# The name of the core's `PenaltyKind`, and its numbers. Each penalty gives NULL unless the settings
# call for it.
core_penalty <- function(train, settings, factors) {
  penalty <- set_penalty(train, settings, factors) %||% limited_penalty(train, settings, factors)
  c(penalty %||% list(name = "elastic_net"), pilot_setting(train, settings, factors))
}

settle_penalized <- function(settings, recipe, dataset) {
  spec <- recipe$spec
  settings <- settle_sets(settings, spec)
  if (is.null(settings$penalty_factor) && !has_limits(settings)) {
    return(settings)
  }
  layout <- prepare_training(recipe, dataset, 0)$blueprint
  if (!is.null(settings$penalty_factor)) {
    settings$penalty_factor <- settle_by_term(
      settings$penalty_factor, 1, spec, layout, "penalty_factor"
    )
  }
  settle_limits(settings, spec, layout)
}
