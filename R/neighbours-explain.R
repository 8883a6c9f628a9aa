# Methods for the packages that take any learner: marginaleffects (with insight), DALEX, vip and
# butcher.
# nolint start: object_name_linter.

# marginaleffects takes only the classes that it knows, and those in this option.
register_with_marginaleffects <- function() {
  classes <- union(getOption("marginaleffects_model_classes"), "honestfit_fit")
  options(marginaleffects_model_classes = classes)
}

has_tests <- function(fit) learner_of(as_current_fit(fit)$recipe)$full_model

#' @exportS3Method insight::get_data
get_data.honestfit_fit <- function(x, ...) training_table(as_current_fit(x))

#' @exportS3Method insight::find_formula
find_formula.honestfit_fit <- function(x, ...) {
  structure(list(conditional = formula(terms(x))), class = c("insight_formula", "list"))
}

#' @exportS3Method marginaleffects::get_coef
get_coef.honestfit_fit <- function(model, ...) {
  if (has_tests(model)) coef(for_testing(model), complete = FALSE)
}

#' @exportS3Method marginaleffects::set_coef
set_coef.honestfit_fit <- function(model, coefs, ...) {
  fit <- for_testing(model)
  links <- seq_len(link_count(fit)) + family_of(fit$recipe)$by_class
  fit$model$coefficients[sort(fit$model$kept) + 1L, links] <- coefs
  if (!is.null(fit$reference)) {
    train <- fit_training(model)
    fit$reference <- family_of(train)$reference(train, training_link(fit, train))
  }
  fit$is_moved <- TRUE
  fit
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.honestfit_fit <- function(model, vcov = NULL, ...) {
  is_default <- is.null(vcov) || isTRUE(vcov)
  if (isFALSE(vcov) || is_default && !has_tests(model)) {
    return(NULL)
  }
  fit <- for_testing(model)
  read_covariance(if (!is_default) {
    default_method("marginaleffects", "get_vcov")(sandwich_fit(model), vcov = vcov, ...)
  }, fit)
}

#' @exportS3Method marginaleffects::get_predict
get_predict.honestfit_fit <- function(model, newdata = NULL, type = NULL, mfx = NULL,
                                      newparams = NULL, ndraws = NULL, se.fit = NULL, ...) {
  fit <- if (has_tests(model)) for_testing(model) else model
  if (is.null(type) || type == "response") type <- expected_type(fit)
  if (isTRUE(fit$is_moved) && !type %in% c(names(family_of(fit$recipe)$types), "link")) {
    fail(c(
      "The errors of {.val {type}} would leave out those of the baseline hazard.",
      i = "Give {.code vcov = FALSE}."
    ))
  }
  own <- list(...)[intersect(...names(), c(learner_of(fit$recipe)$selectors, "times", "probs"))]
  newdata <- as.data.frame(newdata %||% training_table(model))
  estimate <- do.call(predict, c(list(fit, newdata, type), own))
  if (!is.numeric(estimate)) fail("marginaleffects needs numbers: use {.code type = \"prob\"}.")
  groups <- colnames(estimate)
  new_frame(c(
    list(rowid = rep_len(newdata[["rowid"]] %||% seq_len(nrow(newdata)), length(estimate))),
    if (!is.null(groups)) list(group = factor(groups, groups)[col(estimate)]),
    list(estimate = as.vector(estimate))
  ))
}

# The type of prediction that is a mean, a probability or a risk.
expected_type <- function(fit) {
  types <- names(family_of(fit$recipe)$types)
  if ("response" %in% types) "response" else types[1L]
}

#' @exportS3Method DALEX::yhat
yhat.honestfit_fit <- function(X.model, newdata, ...) {
  target <- attr(X.model, "predict_function_target_column")
  if (is.null(target)) {
    return(predict(X.model, newdata, expected_type(X.model)))
  }
  predict(X.model, newdata, "prob")[, target]
}

#' @exportS3Method DALEX::model_info
model_info.honestfit_fit <- function(model, is_multiclass = FALSE, ...) {
  type <- if (is_multiclass) "multiclass" else "classification"
  structure(class = "model_info", list(
    package = "honestfit", ver = format(utils::packageVersion("honestfit")),
    type = if (family_of(model$recipe)$classes) type else "regression"
  ))
}

#' @exportS3Method vip::vi_model
vi_model.honestfit_fit <- function(object, type = NULL, ...) {
  found <- var_importance(object, type, ...)
  scores <- list(Variable = found$term, Importance = found$importance)
  structure(
    new_frame(scores, c("vi", "tbl_df", "tbl")), type = tolower(attr(found, "kind"))
  )
}

#' @exportS3Method butcher::axe_data
axe_data.honestfit_fit <- function(x, verbose = FALSE, ...) slim(x, intervals = FALSE)
# nolint end
