# What parsnip is told about the engine, when both packages are loaded.

# For each model:
#   learner, family   the function that fits it, and the family that the outcome cannot tell
#   types             by mode, its types of prediction
#   arguments         the learner's name for each of its arguments
#   fixed             the one value that each other argument can have
#   sparse            whether it takes sparse data
#   submodel          the argument that `multi_predict()` varies
parsnip_models <- local({
  numbers <- c("numeric", "pred_int")
  classes <- c("class", "prob")
  times <- c("time", "survival", "linear_pred")
  linear <- function(types, family = NULL) {
    list(
      learner = "fit_enet", family = family, types = types, submodel = "penalty", sparse = TRUE,
      arguments = c(penalty = "lambda", mixture = "alpha")
    )
  }
  of_trees <- list(
    regression = c(numbers, "quantile"), classification = classes, `censored regression` = times
  )
  list(
    linear_reg = linear(list(regression = c(numbers, "conf_int"))),
    logistic_reg = linear(list(classification = c(classes, "conf_int"))),
    multinom_reg = linear(list(classification = classes)),
    poisson_reg = linear(list(regression = c(numbers, "conf_int")), "poisson"),
    proportional_hazards = linear(list(`censored regression` = times)),
    rand_forest = list(
      learner = "fit_forest", types = c(of_trees, `quantile regression` = "quantile"),
      arguments = c(mtry = "mtry", trees = "trees", min_n = "min_split")
    ),
    decision_tree = list(
      learner = "fit_tree", types = of_trees,
      arguments = c(cost_complexity = "cost", tree_depth = "max_depth", min_n = "min_split")
    ),
    nearest_neighbor = list(
      learner = "fit_knn", types = list(regression = numbers, classification = classes),
      arguments = c(neighbors = "k"), submodel = "neighbors",
      fixed = list(weight_func = "rectangular", dist_power = 2)
    )
  )
})

register_with_parsnip <- function() {
  setHook(packageEvent("parsnip", "onLoad"), function(...) register_engines())
  if (isNamespaceLoaded("parsnip")) register_engines()
}

register_engines <- function() {
  register_parsnip_methods()
  for (name in intersect(names(parsnip_models), parsnip::get_from_env("models"))) {
    if ("honestfit" %in% parsnip::get_from_env(name)$engine) next
    model <- parsnip_models[[name]]
    modes <- intersect(names(model$types), parsnip::get_from_env(paste0(name, "_modes")))
    for (mode in modes) register_engine(name, mode)
    for (argument in names(c(model$arguments, model$fixed))) {
      parsnip::set_model_arg(
        name, "honestfit", argument, argument, list(pkg = "dials", fun = argument),
        has_submodel = identical(argument, model$submodel)
      )
    }
  }
}

# parsnip gives a fit the class of the engine's, after an underscore.
register_parsnip_methods <- function() {
  register <- function(generic, learner, method) {
    registerS3method(generic, paste0("_honestfit_", learner), method, asNamespace("parsnip"))
  }
  register("multi_predict", "penalized", multi_predict_penalties)
  register("multi_predict", "knn", multi_predict_neighbors)
  register("tidy", "penalized", tidy_penalty)
  types <- c(
    "numeric", "class", "classprob", "confint", "predint", "time", "survival", "linear_pred"
  )
  for (generic in intersect(paste0("predict_", types), ls(asNamespace("parsnip")))) {
    for (learner in c("penalized", "linear")) register(generic, learner, predict_sparse_columns)
  }
}

register_engine <- function(model, mode) {
  types <- parsnip_models[[model]]$types[[mode]]
  # Older versions of parsnip have no shape for quantiles.
  if (!"matrix_to_quantile_pred" %in% getNamespaceExports("parsnip")) {
    types <- setdiff(types, "quantile")
  }
  parsnip::set_model_engine(model, mode, "honestfit")
  parsnip::set_dependency(model, "honestfit", "honestfit", mode)
  parsnip::set_fit(model, mode, "honestfit", list(
    interface = "formula", protect = c("x", "y", "weights"),
    data = c(formula = "x", data = "y", weights = "weights"),
    func = c(pkg = "honestfit", fun = "parsnip_engine"), defaults = list(model = model)
  ))
  parsnip::set_encoding(model, mode, "honestfit", list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
    allow_sparse_x = isTRUE(parsnip_models[[model]]$sparse)
  ))
  for (type in types) {
    parsnip::set_pred(model, mode, "honestfit", type, list(
      pre = NULL, post = NULL, func = c(pkg = "honestfit", fun = "parsnip_predict"),
      args = c(
        list(object = quote(object), new_data = quote(new_data), type = type),
        type_arguments[[type]]
      )
    ))
  }
}

# Where parsnip holds each type's own arguments while it predicts.
type_arguments <- list(
  conf_int = list(level = quote(level), std_error = quote(std_error)),
  pred_int = list(level = quote(level), std_error = quote(std_error)),
  survival = list(eval_time = quote(eval_time), interval = quote(interval)),
  linear_pred = list(increasing = quote(list(...)$increasing))
)
