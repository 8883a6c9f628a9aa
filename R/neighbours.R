#' Fits in other packages
#'
#' honestfit has methods for these packages' functions, and needs none of them. See
#' `vignette("neighbours")` for examples.
#'
#' | Package | Functions | Takes |
#' |---|---|---|
#' | sandwich | `vcovHC()`, `vcovCL()`, `NeweyWest()` and the like | [fit_linear()] |
#' | lmtest | `coeftest()`, `coefci()`, `waldtest()`, `lrtest()`, `bptest()` | [fit_linear()] |
#' | car | `Anova()`, `linearHypothesis()`, `deltaMethod()`, `vif()` | [fit_linear()] |
#' | emmeans | `emmeans()`, `emtrends()` and what follows them | [fit_linear()] |
#' | gtsummary | `tbl_regression()` | [fit_linear()], [refit()] |
#' | modelsummary | `modelsummary()`, `modelplot()` | [fit_linear()], [refit()] |
#' | marginaleffects | predictions, slopes and comparisons | every fit |
#' | DALEX | `explain()` | every fit |
#' | vip | `vi()`, `vip()`, which give [var_importance()] | every fit |
#' | butcher | `butcher()`, which is [slim()] without `intervals` | every fit |
#'
#' Results are those for the same `lm()`, `glm()`, `nnet::multinom()` or `survival::coxph()`, with
#' the exceptions below.
#'
#' @section Selection:
#' A fit that selects or shrinks its terms has no valid standard errors. Asking for a test is an
#' error that points to [refit()]. Tables and marginaleffects show its estimates alone.
#'
#' @section Groups and sampling weights:
#' Every package gets the fit's robust covariance. `coeftest()` and `coefci()` use each
#' coefficient's own degrees of freedom; emmeans and `linearHypothesis()` use those of the
#' coefficients that they combine. `Anova()` tests as [anova.honestfit_fit()] does, and `lrtest()`
#' is an error. `vcovCL()` clusters on `groups` unless it is given a `cluster`. `vcovHC()` and
#' `bptest()` take the rows as independent. marginaleffects uses the normal distribution unless it
#' is given `df`.
#'
#' @section Filled-in values:
#' Under `na = "impute"`, the packages that test get the model of the complete rows. sandwich needs
#' `na = "omit"`.
#'
#' @section Fits without rows:
#' A fit to [chunks()], or a [slim()] one, gives tables, `coeftest()`, `linearHypothesis()`,
#' `deltaMethod()` and the Wald and F tests of `Anova()`. Give emmeans `data` and marginaleffects
#' `newdata`, and give `waldtest()` and `lrtest()` both fits. sandwich needs the rows.
#'
#' @section Other differences:
#' * `vcovCL()` takes `type = "HC1"` by default only for the class `lm`. Give that `type` to get
#'   the same numbers from least squares.
#' * For several classes and survival times, `vcovHC()` has the types `"HC0"` (its default there)
#'   and `"HC1"`. For several classes, `Anova()` has no Wald tests, and there is no `vif()`.
#' * emmeans uses the normal distribution for several classes.
#' * marginaleffects gives a Cox model's `"risk"` (the default) and `"link"` with standard errors.
#'   `"survival"` needs `times` and `vcov = FALSE`. Its intervals are symmetric on the scale asked
#'   for; for a logistic model's, give `type = "link", transform = plogis`.
#' * DALEX gets the probability of the second class, a matrix for several classes, and a survival
#'   model's risk.
#' @name neighbours
NULL

# A function of another package. These are called only from methods for that package's generics.
neighbour <- function(package, name) getExportedValue(package, name)

default_method <- function(package, generic) {
  utils::getS3method(generic, "default", envir = asNamespace(package))
}

# What a package that tests is given: a fit whose coefficients and rows are the tested ones.
for_testing <- function(fit) {
  fit <- testable_fit(fit)
  if (!is.null(fit$model$complete) && !is.null(fit$data)) {
    rows <- which(!filled_rows(fit$recipe, fit_dataset(fit)))
    fit$data[per_row_fields] <- slice_dataset(fit$data, rows)[per_row_fields]
  }
  tested_fit(fit)
}

# The degrees of freedom of each coefficient that is not aliased.
coefficient_df <- function(fit) {
  rows <- linear_parameters(fit)$row
  linear_errors(fit)$df[rows[!is.na(rows)]]
}

# A user's covariance: a matrix, or a function of the fit. By default, the fit's own.
read_covariance <- function(covariance, fit, ...) {
  names <- names(coef(fit, complete = FALSE))
  if (is.function(covariance)) covariance <- covariance(fit, ...)
  covariance <- as.matrix(covariance %||% vcov(fit))
  if (all(names %in% rownames(covariance))) covariance <- covariance[names, names, drop = FALSE]
  if (!is.numeric(covariance) || any(dim(covariance) != length(names))) {
    fail("The covariance must be a matrix of the fit's {length(names)} coefficient{?s}.")
  }
  covariance
}
