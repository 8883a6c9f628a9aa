#' Use honestfit from parsnip
#'
#' Once honestfit and parsnip are both loaded, `set_engine("honestfit")` works for these models.
#' Other arguments of `set_engine()` go to the learner. The formula of `fit()`, or of a workflow's
#' `add_model(formula = )`, reaches the learner as it was written. A workflow's `add_formula()`
#' computes its terms first, and refuses offsets and interactions with factors.
#'
#' | Model | Learner | Arguments |
#' |---|---|---|
#' | `linear_reg()`, `logistic_reg()`, `multinom_reg()` | [fit_enet()] | `penalty`, `mixture` |
#' | `poisson_reg()`, `proportional_hazards()` | [fit_enet()] | `penalty`, `mixture` |
#' | `rand_forest()` | [fit_forest()] | `mtry`, `trees`, `min_n` |
#' | `decision_tree()` | [fit_tree()] | `cost_complexity`, `tree_depth`, `min_n` |
#' | `nearest_neighbor()` | [fit_knn()] | `neighbors` |
#'
#' `penalty` is `lambda`, and `mixture` is `alpha`, by default 1. With neither, the learner is
#' [fit_linear()]. Where `penalty`, `cost_complexity` or `neighbors` is otherwise left out, the
#' learner tunes it by its own cross-validation. Factors need no dummy variables. Neighbours are
#' Euclidean and count alike, so `weight_func` and `dist_power` can only be `"rectangular"` and 2.
#' [var_importance()] takes a parsnip fit or a workflow as it is.
#'
#' @section Predictions:
#' * `"pred_int"`, for every regression, is the interval of [predict.honestfit_fit()]. `"conf_int"`
#'   is for linear, logistic and Poisson regression with no penalty. Neither has `std_error`. With
#'   case weights, a least-squares `"pred_int"` needs the new rows' weights: give them to
#'   `predict()` of the engine's own fit.
#' * `"quantile"` is for regression trees and forests, and a forest's `"quantile regression"` mode.
#' * Trees, forests and `proportional_hazards()` have the mode `"censored regression"`, for which
#'   parsnip needs the prodlim package. Its types are `"survival"`, `"linear_pred"` and `"time"`. As
#'   in the censored package, `"linear_pred"` rises with the time unless `increasing = FALSE`, and
#'   `"time"` is the mean survival time up to the end of follow-up, which every row has.
#'
#' @section Tuning:
#' `multi_predict()` takes several values of `penalty` or `neighbors`, so `tune_grid()` solves one
#' path, or makes one search, for each resample. Every penalty is solved exactly, not interpolated.
#' One that is too small to solve, as when the classes are separated, is predicted as `NA`, with a
#' warning. `tidy()` takes a `penalty` too.
#'
#' As with glmnet, tune needs `penalty` in the grid whenever another argument of `linear_reg()`,
#' `logistic_reg()`, `multinom_reg()` or `proportional_hazards()` is. One value of it is enough. Or
#' leave both to the learner, as in `set_engine("honestfit", alpha = c(0.5, 1))`.
#'
#' @section Sparse data:
#' For the penalised models, a `dgCMatrix` or a sparse tibble stays sparse if every predictor is
#' numeric and the formula, if there is one, only lists columns.
#'
#' @param x,y A formula and a data frame, or the predictors and the outcome.
#' @param weights A numeric vector, or `NULL`.
#' @param model A string: the name of the parsnip model.
#' @param ... The learner's arguments, or for `parsnip_predict()` those of the type.
#' @return A honestfit fit, or a data frame of predictions. parsnip calls these functions; users
#'   need not.
#' @examples
#' if (requireNamespace("parsnip", quietly = TRUE)) {
#'   lasso <- parsnip::set_engine(parsnip::linear_reg(penalty = 0.5), "honestfit")
#'   fitted <- parsnip::fit(lasso, mpg ~ ., mtcars)
#'   predict(fitted, head(mtcars), type = "pred_int", level = 0.9)
#'   tidy(fitted, penalty = 1)
#' }
#' @export
parsnip_engine <- function(x, y, weights = NULL, model, ...) {
  model <- check_choice(if (!missing(model)) model, names(parsnip_models), "model")
  model <- parsnip_models[[model]]
  arguments <- engine_arguments(Filter(Negate(is.null), list(...)), model)
  learner <- model$learner
  if (learner == "fit_enet") {
    if (!any(c("lambda", "alpha") %in% names(arguments))) learner <- "fit_linear"
    if (learner == "fit_enet") arguments$alpha <- arguments$alpha %||% 1
  }
  arguments$family <- arguments$family %||% model$family
  # dials' ranges start below what a node needs in order to be split.
  if (!is.null(arguments$min_split)) arguments$min_split <- max(arguments$min_split, 2)
  if (!is.null(weights)) arguments$weights <- as.double(weights)
  sparse <- if (learner == "fit_enet") sparse_input(x, y, arguments)
  eval(rlang::call2(learner, quote(x), quote(y), !!!arguments), sparse %||% list())
}

# From parsnip's names to the learner's. parsnip is not told of the latter, since it would then drop
# them from `set_engine()`.
engine_arguments <- function(arguments, model) {
  for (name in intersect(names(model$fixed), names(arguments))) {
    if (!isTRUE(arguments[[name]] == model$fixed[[name]])) {
      fail_argument(arguments[[name]], name, paste(deparse(model$fixed[[name]]), "in this engine"))
    }
    arguments[[name]] <- NULL
  }
  at <- match(names(arguments), names(model$arguments))
  names(arguments)[!is.na(at)] <- model$arguments[at[!is.na(at)]]
  twice <- names(arguments)[duplicated(names(arguments))]
  if (length(twice) > 0L) {
    fail("{.arg {twice[1L]}} is given twice: to {.fn set_engine}, and to the model as
          {.arg {names(model$arguments)[model$arguments == twice[1L]]}}.")
  }
  arguments
}

# A parsnip fit or a workflow as the honestfit `fit` in it. A workflow's preprocessor makes the
# predictors `newdata` and the outcome `y` from the user's new rows.
unwrap_fit <- function(object, newdata, y) {
  if (!inherits(object, c("model_fit", "workflow"))) {
    return(list(fit = object, newdata = newdata, y = y))
  }
  fit <- in_context(parsnip::extract_fit_engine(object), "`fit` has not been fitted.")
  if (!is_fit(fit)) fail("{.arg fit} must have been fitted with the engine {.val honestfit}.")
  name <- parsnip_outcome_name(object)
  if (inherits(object, "workflow") && !is.null(newdata)) {
    blueprint <- hardhat::extract_mold(object)$blueprint
    forged <- in_context(
      hardhat::forge(newdata, blueprint, outcomes = is.null(y)),
      "The workflow cannot prepare `newdata`."
    )
    newdata <- c(forged$predictors, forged$outcomes)
    newdata <- new_frame(newdata)
  }
  # Without a formula of the user's, the learner was given the outcome under another name.
  spec <- fit$recipe$spec
  if (length(name) == 1L && (!name %in% value_names(spec$outcome) || "y" %in% fit$recipe$given)) {
    if (is.data.frame(newdata)) y <- y %||% newdata[[name]]
    fit$recipe$spec[c("outcome", "outcome_name")] <- list(call("(", spec$outcome), name)
  }
  list(fit = fit, newdata = newdata, y = y)
}

parsnip_outcome_name <- function(object) {
  if (inherits(object, "workflow")) {
    names(hardhat::extract_mold(object)$outcomes)
  } else {
    object$preproc$y_var
  }
}
