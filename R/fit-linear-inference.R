#' Tests, intervals and likelihood of a linear model
#'
#' Least squares uses the t distribution. The other families use Wald's normal approximation, as
#' `summary()` and [stats::confint.default()] do for a `glm`. [stats::AIC()] and [stats::BIC()] work
#' through `logLik()`. Robust errors, which `se` in [fit_linear()] governs, use t with each
#' coefficient's own degrees of freedom. Under `na = "impute"`, `tidy()`, `confint()` and `vcov()`
#' are those of the complete rows.
#'
#' @param x,object A fit from [fit_linear()].
#' @param conf.int `TRUE` or `FALSE`: whether to give intervals.
#' @param conf.level,level A number between 0 and 1: the coverage of the intervals.
#' @param exponentiate `TRUE` or `FALSE`: whether to give estimates and intervals as odds ratios or
#'   rate ratios.
#' @param parm The names or positions of coefficients. By default, all of them.
#' @param complete `TRUE` or `FALSE`: whether to include aliased coefficients, as `NA`.
#' @param ... Not used. A misspelt argument is an error.
#' @return `tidy()`: a data frame of `term`, `estimate`, `std.error`, `statistic`, `p.value`,
#'   `conf.low` and `conf.high`, with `NA` for aliased columns and `class` first in a multinomial
#'   model. The others return what they do for an `lm` or a `glm`. For several classes, `coef()`,
#'   `vcov()` and `confint()` have the names `class:term`, for each class after the first.
#' @examples
#' fit <- fit_linear(mpg ~ wt + hp, mtcars)
#' tidy(fit)
#' confint(fit, "wt", level = 0.9)
#' BIC(fit)
#' @export
tidy.honestfit_linear <- function(x, conf.int = TRUE, # nolint: object_name_linter.
                                  conf.level = 0.95, # nolint: object_name_linter.
                                  exponentiate = FALSE, ...) {
  x <- as_current_fit(x)
  check_dots(...length(), ...names())
  table <- coefficient_tests(x, check_number(conf.level, 0, 1, open = TRUE))
  shape_tests(table, conf.int, exponentiate)
}

# What broom's two arguments ask of a table of tests.
shape_tests <- function(table, conf.int, exponentiate) { # nolint: object_name_linter.
  table <- as.list(table)
  scaled <- c("estimate", "conf.low", "conf.high")
  if (check_flag(exponentiate)) table[scaled] <- lapply(table[scaled], exp)
  new_frame(if (check_flag(conf.int)) table else table[!names(table) %in% scaled[-1L]])
}

# The coefficients that the model has, aliased ones included: their `term`, `class`, `estimate`,
# `column` of the design (0 for the intercept), and `row` of the covariance's root.
linear_parameters <- function(fit) {
  model <- fit$model
  columns <- c(if (fit$recipe$spec$intercept) 0L, seq_along(fit$blueprint$names))
  links <- link_count(fit)
  link <- rep(seq_len(links), each = length(columns))
  is_multinomial <- family_of(fit$recipe)$by_class
  list(
    class = if (is_multinomial) fit$levels[link + 1L],
    term = rep(c("(Intercept)", fit$blueprint$names)[columns + 1L], links),
    estimate = as.vector(model$coefficients[columns + 1L, seq_len(links) + is_multinomial]),
    column = rep(columns, links), row = match(columns, model$kept) + (link - 1L) * model$rank
  )
}

parameter_names <- function(parameters) {
  if (is.null(parameters$class)) {
    parameters$term
  } else {
    sprintf("%s:%s", parameters$class, parameters$term)
  }
}

residual_df <- function(fit) (fit$nobs - fit$model$rank) * link_count(fit)

dispersion <- function(fit) {
  if (!family_of(fit$recipe)$least_squares) {
    return(1)
  }
  if (residual_df(fit) > 0L) fit$model$deviance / residual_df(fit) else NA_real_
}

# The degrees of freedom of a coefficient's t statistic. Infinitely many make it normal.
test_df <- function(fit) {
  if (family_of(fit$recipe)$least_squares) max(residual_df(fit), 1L) else Inf
}

coefficient_tests <- function(fit, level) {
  fit <- tested_fit(fit)
  parameters <- linear_parameters(fit)
  errors <- linear_errors(fit)
  tests <- parameters[c(if (!is.null(parameters$class)) "class", "term", "estimate")]
  tests$std.error <- undefined_as_na(sqrt(errors$variance))[parameters$row]
  tests <- t_tests(c(tests, list(df = errors$df[parameters$row])), level)
  tests[c("statistic", "p.value")] <- lapply(tests[c("statistic", "p.value")], undefined_as_na)
  tests[names(tests) != "df"]
}

#' @rdname tidy.honestfit_linear
#' @export
confint.honestfit_linear <- function(object, parm = NULL, level = 0.95, ...) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  interval_matrix(coefficient_tests(object, check_number(level, 0, 1, open = TRUE)), parm, level)
}

interval_matrix <- function(table, parm, level) {
  names <- parameter_names(table)
  ends <- format(100 * c(1 - level, 1 + level) / 2, trim = TRUE, scientific = FALSE, digits = 3L)
  intervals <- cbind(table$conf.low, table$conf.high)
  dimnames(intervals) <- list(names, paste(ends, "%"))
  rows <- match(parm %||% names, if (is.numeric(parm)) seq_along(names) else names)
  if (anyNA(rows)) fail("{.arg parm} has {.val {parm[is.na(rows)][1L]}}, which is no coefficient.")
  intervals[rows, , drop = FALSE]
}

#' @rdname tidy.honestfit_linear
#' @export
coef.honestfit_linear <- function(object, complete = TRUE, ...) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  parameters <- linear_parameters(object)
  shown <- check_flag(complete) | !is.na(parameters$estimate)
  stats::setNames(parameters$estimate, parameter_names(parameters))[shown]
}

#' @rdname tidy.honestfit_linear
#' @importFrom stats vcov
#' @export
vcov.honestfit_linear <- function(object, complete = TRUE, ...) {
  object <- tested_fit(as_current_fit(object))
  parameters <- linear_parameters(object)
  covariance <- linear_errors(object, TRUE)$covariance[parameters$row, parameters$row, drop = FALSE]
  dimnames(covariance) <- rep(list(parameter_names(parameters)), 2L)
  shown <- check_flag(complete) | !is.na(parameters$row)
  covariance[shown, shown, drop = FALSE]
}

#' @export
vcov.honestfit_fit <- function(object, ...) testable_fit(object)

#' @export
vcov.honestfit_refit <- vcov.honestfit_fit

#' @rdname tidy.honestfit_linear
#' @importFrom stats family
#' @export
family.honestfit_linear <- function(object, ...) {
  family <- family_of(as_current_fit(object)$recipe)
  if (is.null(family$link)) fail("stats has no family for {family$model}.")
  getExportedValue("stats", family$alias)()
}

#' @rdname tidy.honestfit_linear
#' @importFrom stats logLik
#' @export
logLik.honestfit_linear <- function(object, ...) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  new_log_lik(object$model$log_lik, object$model$rank * link_count(object), object)
}

new_log_lik <- function(value, coefficients, fit) {
  df <- parameter_count(coefficients, family_of(fit$recipe))
  structure(value, df = df, nobs = fit$size %||% fit$nobs, class = "logLik")
}

#' @rdname tidy.honestfit_linear
#' @importFrom stats deviance
#' @export
deviance.honestfit_linear <- function(object, ...) {
  object <- as_current_fit(object)
  object$model$deviance
}

#' @rdname tidy.honestfit_linear
#' @importFrom stats df.residual
#' @export
df.residual.honestfit_linear <- function(object, ...) {
  object <- as_current_fit(object)
  residual_df(object)
}

#' @rdname tidy.honestfit_linear
#' @importFrom stats sigma
#' @export
sigma.honestfit_linear <- function(object, ...) {
  object <- as_current_fit(object)
  sqrt(dispersion(object))
}

glance_linear <- function(fit, test = null_model_test(fit)[c("statistic", "p.value")]) {
  model <- fit$model
  df <- slope_count(fit)
  family <- family_of(fit$recipe)
  own <- if (family$least_squares) {
    explained <- max(model$null_deviance - model$deviance, 0)
    list(
      r.squared = if (df > 0L) explained / model$null_deviance else 0,
      adj.r.squared = adjusted_r_squared(
        model$deviance, model$null_deviance, fit$nobs, model$rank, fit$recipe$spec$intercept
      ),
      sigma = sqrt(dispersion(fit))
    )
  } else {
    list(null.deviance = model$null_deviance)
  }
  criteria <- information_criteria(
    model$log_lik, model$rank * link_count(fit), family, fit$size %||% fit$nobs
  )
  c(lapply(own, undefined_as_na), test, list(
    df = df, logLik = model$log_lik, AIC = criteria$aic, BIC = criteria$bic,
    deviance = model$deviance, df.residual = residual_df(fit)
  ))
}
