#' Lasso, ridge and elastic net
#'
#' Fits a path of penalised regressions and chooses the penalty by cross-validation. Each fold
#' learns its own centres and scales.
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
#' @section The path:
#' The automatic path starts at the null model and falls in 100 steps by a factor of 1e4 (100, with
#' fewer rows than columns), and from there in ten steps to a factor of 10. It ends when smaller
#' lambdas have nothing to offer:
#' * the training deviance is below 0.001 of the null model's, and negligible beside the held-out
#'   one;
#' * or it has stopped falling, and a trial far down the path shows that this is no plateau;
#' * or the held-out error has passed its least, and rough fits of some folds further down find
#'   nothing 2% lower. Small problems keep their first 100 lambdas whatever the held-out error
#'   does, and `folds = NULL` gives the whole path of a large one.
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
#' @param data A data frame, for use with a formula.
#' @param formula A formula, such as `y ~ .`, if not given first.
#' @param lambda `NULL` for an automatic path, one number to skip tuning, or several to tune over.
#' @param alpha Numbers from 0 (ridge) to 1 (lasso). Several are tuned on the same folds.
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
#' fit_ridge(as.matrix(mtcars[-1]), mtcars$mpg, folds = "loo")
#' fit_enet(Species ~ ., iris, alpha = c(0.5, 1), folds = 5)
#' @export
fit_lasso <- function(x, y, ..., data, formula, lambda = NULL, standardize = TRUE,
                      intercept = TRUE, penalty_factor = NULL, keep = NULL,
                      penalty_scale = c("glmnet", "rss"), family = NULL, weights = NULL,
                      offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                      threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se"),
                      ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    1, lambda, standardize, intercept, penalty_factor, keep, penalty_scale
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
fit_ridge <- function(x, y, ..., data, formula, lambda = NULL, standardize = TRUE,
                      intercept = TRUE, penalty_factor = NULL, keep = NULL,
                      penalty_scale = c("glmnet", "rss"), family = NULL, weights = NULL,
                      offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                      threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se"),
                      ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    0, lambda, standardize, intercept, penalty_factor, keep, penalty_scale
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
fit_enet <- function(x, y, ..., data, formula, alpha = 0.5, lambda = NULL, standardize = TRUE,
                     intercept = TRUE, penalty_factor = NULL, keep = NULL,
                     penalty_scale = c("glmnet", "rss"), family = NULL, weights = NULL,
                     offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                     threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se"),
                     ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    alpha, lambda, standardize, intercept, penalty_factor, keep, penalty_scale
  )
  fit_learner(
    "penalized", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule,
    label = "enet"
  )
}

penalized_settings <- function(alpha, lambda, standardize, intercept, penalty_factor, keep,
                               penalty_scale) {
  list(
    alpha = decreasing(check_number(alpha, 0, 1, several = TRUE)),
    lambda = decreasing(check_number(lambda, 0, several = TRUE, null = TRUE)),
    standardize = check_flag(standardize), intercept = check_flag(intercept),
    penalty_factor = check_penalty_factor(penalty_factor), keep = keep,
    penalty_scale = check_choice(penalty_scale, c("glmnet", "rss"))
  )
}

decreasing <- function(x) {
  if (is.unsorted(-as.double(x), strictly = TRUE)) sort(unique(x), TRUE) else x
}

train_penalized <- function(train, settings) {
  folds <- if (length(settings$lambda) != 1L || length(settings$alpha) > 1L) train$folds()
  paths <- solve_paths(train, settings, settings$alpha, settings$lambda, folds)
  counts <- vapply(paths, function(path) length(path$lambda), 0L)
  gather <- function(field) unlist(lapply(paths, `[[`, field))
  scores <- list(estimate = gather("estimate"), std.error = gather("std.error"))
  alpha_of <- rep(seq_along(paths), counts)

  best <- 1L
  rules <- if (sum(counts) == 1L) c(min = 1L, `1se` = 1L)
  if (!is.null(folds)) {
    best <- alpha_of[choose_candidate(scores, train$metric, "min")]
    rules <- vapply(c(min = "min", `1se` = "1se"), function(rule) {
      choose_candidate(paths[[best]], train$metric, rule)
    }, 0L)
  } else if (length(paths) > 1L) {
    fail("Several values of {.arg alpha} need {.arg folds} to choose among them.")
  }
  candidates <- list(
    lambda = gather("lambda"), alpha = settings$alpha[alpha_of],
    size = unlist(lapply(paths, path_sizes))
  )
  chosen <- which(alpha_of == best)[rules[train$rule]]
  list(
    model = list(path = paths[[best]][path_fields], alpha = settings$alpha[best], rules = rules),
    tuning = new_tuning(candidates, gather("train"), scores, chosen),
    resampling = if (!is.null(folds)) describe_folds(folds, row_count(train))
  )
}

penalized_coefficients <- function(fit, lambda = NULL) {
  path <- fit$model$path
  lambda <- resolve_lambda(fit, lambda)
  columns <- length(fit$blueprint$names)
  missing <- decreasing(lambda[!lambda %in% path$lambda])
  if (length(missing) > 0L) {
    others <- solve_paths(fit_training(fit), fit$recipe$settings, fit$model$alpha, missing)[[1L]]
    if (length(others$lambda) < length(missing)) {
      fail("{.arg lambda} = {missing[length(others$lambda) + 1L]} cannot be solved exactly.")
    }
  }
  check_memory(8 * columns * nrow(path$intercepts) * length(lambda), "These coefficients")
  lapply(lambda, function(value) {
    source <- if (value %in% path$lambda) path else others
    solution_at(source, match(value, source$lambda), columns)
  })
}

# Numbers, named for the columns of a result.
resolve_lambda <- function(fit, lambda) {
  lambda <- lambda %||% fit$recipe$rule
  if (!is.character(lambda) || length(lambda) == 0L) {
    lambda <- check_number(lambda, 0, several = TRUE)
    return(stats::setNames(lambda, format_number(lambda, 6L)))
  }
  for (rule in lambda) check_choice(rule, c("min", "1se"), "lambda")
  if (is.null(fit$model$rules)) {
    fail(c(
      "No lambda was chosen, because the path was fitted with {.code folds = NULL}.",
      i = "Give numbers, such as {.code lambda = tuning(fit)$lambda} for the whole path."
    ))
  }
  stats::setNames(fit$model$path$lambda[fit$model$rules[lambda]], lambda)
}

describe_penalized <- function(fit) {
  model <- fit$model
  count <- length(model$path$lambda)
  if (is.null(model$rules)) {
    return(sprintf("A path of %d lambdas, none chosen", count))
  }
  how <- c(
    min = "the best of %d", `1se` = "the largest of %d within one standard error of the best"
  )
  c(
    paste0(
      "lambda = ", format_number(resolve_lambda(fit, NULL)),
      if (count > 1L) paste0(", ", sprintf(how[[fit$recipe$rule]], count)),
      if (fit$recipe$label == "enet") paste0("; alpha = ", format_number(model$alpha))
    ),
    if (model$alpha > 0) describe_selection(fit)
  )
}

summarise_penalized <- function(fit) {
  if (is.null(fit$model$rules)) {
    return(list(table = fit$tuning[c("lambda", "size", "train")]))
  }
  list(
    table = tidy(fit), aliased = if (!is.null(fit$data)) aliased_columns(fit),
    notes = paste0(
      "The coefficients are shrunk, and have no p-values",
      if (fit$model$alpha > 0) ": refit() gives valid ones",
      "."
    )
  )
}

# By column, the d in (X'WX / sum(w) + diag(d))^-1 that the chosen penalty amounts to.
penalized_ridge_penalty <- function(fit) {
  train <- fit_training(fit)
  settings <- fit$recipe$settings
  unit <- if (settings$penalty_scale == "rss") sum(train$weights) else fit$model$path$outcome_scale
  ridge <- unname(resolve_lambda(fit, NULL)) * (1 - fit$model$alpha) / max(unit, 1e-300)
  factors <- penalty_factors(settings, train$spec, train$design)
  factors[is.infinite(factors)] <- 0
  ridge * factors * if (settings$standardize) design_variances(train$design, train$weights) else 1
}

unpenalized_in_fixed_lasso <- function(fit) {
  settings <- fit$recipe$settings
  if (identical(settings$alpha, 1) && length(settings$lambda) == 1L) {
    penalty_factors(settings, fit$recipe$spec, fit$blueprint) == 0 | settings$lambda == 0
  }
}

# Whether each of `terms` is chosen for its column of `outcomes`, in one call to the core; or NULL
# where the tuning needs more than the folds' squared errors.
select_penalized <- function(train, settings, outcomes, terms) {
  folds <- if (length(settings$lambda) != 1L) train$folds()
  is_plain <- length(settings$alpha) == 1L && length(folds) != 1L && !0 %in% settings$lambda &&
    metric_label(train$metric) %in% c("mse", "deviance") && !is_sparse(train$design$x)
  if (!is_plain) {
    return(NULL)
  }
  columns <- lapply(terms, function(term) which(train$design$assign == term) - 1L)
  paths <- from_core(penalized_paths_by_outcome(
    train$design$x, penalized_problem(train, settings), outcomes, as.list(folds),
    settings$alpha, as.double(settings$lambda), train$threads
  ))
  scored <- scored_rows(train, folds)
  mapply(paths, columns, FUN = function(path, own) {
    k <- 1L
    if (!is.null(folds)) {
      k <- choose_candidate(pool_losses("mse", scored, path$held_out), "mse", train$rule)
    }
    any(own %in% path$variables[path_entries(path, k)])
  })
}

# The chosen terms, in the order in which they entered the path.
penalized_entry_order <- function(fit) {
  path <- fit$model$path
  if (length(path$lambda) == 1L) {
    train <- fit_training(fit)
    steps <- path$lambda * 1.25^(40:0)
    path <- solve_paths(train, fit$recipe$settings, fit$model$alpha, unique(steps))[[1L]]
  }
  entered <- fit$blueprint$assign[path$variables %/% nrow(path$intercepts) + 1L]
  chosen <- selected_positions(fit)[[1L]]
  union(intersect(entered, chosen), chosen)
}

learner_penalized <- function() {
  new_learner(
    encoding = "onehot", sparse = TRUE, selectors = "lambda",
    train = train_penalized, coefficients = penalized_coefficients,
    title = function(fit) {
      c(lasso = "Lasso", ridge = "Ridge", enet = "Elastic net")[[fit$recipe$label]]
    },
    describe = describe_penalized, summarise = summarise_penalized,
    ridge_penalty = penalized_ridge_penalty, entry_order = penalized_entry_order,
    select_many = select_penalized,
    settle = settle_penalty_factors, selects = function(fit) fit$model$alpha > 0,
    fixed_lasso = unpenalized_in_fixed_lasso, parts = c(path = "list", alpha = "numeric"),
    is_whole = function(fit) is_whole_path(fit$model$path, fit),
    plots = function(fit) {
      c(
        if (is_tuned(fit) && length(fit$model$path$lambda) > 1L) list(tuning = plot_lambda_tuning),
        if (length(fit$model$path$lambda) > 1L) list(path = plot_path),
        if (length(fit$recipe$settings$alpha) > 1L) list(alpha = plot_alpha_tuning),
        if (!is.null(fit$model$rules)) diagnostic_plots(fit)
      )
    }
  )
}
