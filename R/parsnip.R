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
#' | `rand_forest()` | [fit_forest()] | `mtry`, `trees`, `min_n` |
#' | `decision_tree()` | [fit_tree()] | `cost_complexity`, `tree_depth`, `min_n` |
#' | `nearest_neighbor()` | [fit_knn()] | `neighbors` |
#'
#' `penalty` is `lambda`, and `mixture` is `alpha`, by default 1. With neither, the learner is
#' [fit_linear()]. Where `penalty`, `cost_complexity` or `neighbors` is otherwise left out, the
#' learner tunes it by its own cross-validation. Factors need no dummy variables. Neighbours are
#' Euclidean and count alike, so `weight_func` and `dist_power` can only be `"rectangular"` and 2.
#'
#' @param x,y A formula and a data frame, or the predictors and the outcome.
#' @param weights A numeric vector, or `NULL`.
#' @param model A string: the name of the parsnip model.
#' @param ... The learner's arguments.
#' @return A honestfit fit. parsnip calls this function; users need not.
#' @examples
#' if (requireNamespace("parsnip", quietly = TRUE)) {
#'   lasso <- parsnip::set_engine(parsnip::linear_reg(penalty = 0.5), "honestfit")
#'   predict(parsnip::fit(lasso, mpg ~ ., mtcars), head(mtcars))
#' }
#' @export
parsnip_engine <- function(x, y, weights = NULL, model, ...) {
  model <- check_choice(if (!missing(model)) model, names(parsnip_models), "model")
  arguments <- engine_arguments(Filter(Negate(is.null), list(...)), parsnip_models[[model]])
  learner <- parsnip_models[[model]]$learner
  if (learner == "fit_enet") {
    if (!any(c("lambda", "alpha") %in% names(arguments))) learner <- "fit_linear"
    if (learner == "fit_enet") arguments$alpha <- arguments$alpha %||% 1
  }
  # dials' ranges start below what a node needs in order to be split.
  if (!is.null(arguments$min_split)) arguments$min_split <- max(arguments$min_split, 2)
  if (!is.null(weights)) arguments$weights <- as.double(weights)
  eval(rlang::call2(learner, quote(x), quote(y), !!!arguments))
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

# For each model: its learner, its modes, the learner's name for each of its arguments, and the one
# value that each of its `fixed` arguments can have.
parsnip_models <- local({
  both <- c("regression", "classification")
  linear <- function(mode) {
    list(learner = "fit_enet", modes = mode, arguments = c(penalty = "lambda", mixture = "alpha"))
  }
  list(
    linear_reg = linear("regression"), logistic_reg = linear("classification"),
    multinom_reg = linear("classification"),
    rand_forest = list(
      learner = "fit_forest", modes = both,
      arguments = c(mtry = "mtry", trees = "trees", min_n = "min_split")
    ),
    decision_tree = list(
      learner = "fit_tree", modes = both,
      arguments = c(cost_complexity = "cost", tree_depth = "max_depth", min_n = "min_split")
    ),
    nearest_neighbor = list(
      learner = "fit_knn", modes = both, arguments = c(neighbors = "k"),
      fixed = list(weight_func = "rectangular", dist_power = 2)
    )
  )
})

register_with_parsnip <- function() {
  setHook(packageEvent("parsnip", "onLoad"), function(...) register_engines())
  if (isNamespaceLoaded("parsnip")) register_engines()
}

register_engines <- function() {
  for (model in names(parsnip_models)) {
    if ("honestfit" %in% parsnip::get_from_env(model)$engine) next
    for (mode in parsnip_models[[model]]$modes) register_engine(model, mode)
    for (name in names(c(parsnip_models[[model]]$arguments, parsnip_models[[model]]$fixed))) {
      parsnip::set_model_arg(model, "honestfit", name, name, list(pkg = "dials", fun = name), FALSE)
    }
  }
}

register_engine <- function(model, mode) {
  parsnip::set_model_engine(model, mode, "honestfit")
  parsnip::set_dependency(model, "honestfit", "honestfit", mode)
  parsnip::set_fit(model, mode, "honestfit", list(
    interface = "formula", protect = c("x", "y", "weights"),
    data = c(formula = "x", data = "y", weights = "weights"),
    func = c(pkg = "honestfit", fun = "parsnip_engine"), defaults = list(model = model)
  ))
  parsnip::set_encoding(model, mode, "honestfit", list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
    allow_sparse_x = FALSE
  ))
  types <- if (mode == "regression") c(numeric = "response") else c(class = "class", prob = "prob")
  for (type in names(types)) {
    parsnip::set_pred(model, mode, "honestfit", type, list(
      pre = NULL, post = if (type == "prob") parsnip_probabilities, func = c(fun = "predict"),
      args = list(object = quote(object$fit), newdata = quote(new_data), type = types[[type]])
    ))
  }
}

parsnip_probabilities <- function(probabilities, object) {
  as.data.frame(widen_classes(probabilities, object$lvl))
}
