#' Read the result of a refit
#'
#' The result prints and knits as a table with reference levels, and a sentence on what each column
#' guarantees. The plot sets the naive intervals beside the valid ones.
#'
#' @param x,object A result of [refit()].
#' @param joint `TRUE` or `FALSE`: whether to give one test for each term of several coefficients.
#' @param together `TRUE` or `FALSE`: whether to give the clusters of collinear terms that are
#'   significant together, although none of them is alone. Only `"adjusted"` looks for them.
#' @param exponentiate `TRUE` or `FALSE`: whether to give estimates and intervals as ratios. By
#'   default `print()` and `plot()` do so wherever the family has them, and `tidy()` does not.
#' @param conf.int `TRUE` or `FALSE`: whether to give the intervals.
#' @param conf.level,level A number, which must be the `level` that was given to [refit()].
#' @param parm The names or positions of coefficients. By default, all of them.
#' @param type A string: `"intervals"`, the only plot.
#' @param ... For `plot()`: `exponentiate`; `top`, the most coefficients to draw; and `per`,
#'   `"unit"` to draw each on its own scale or `"sd"` for a standard deviation of its column. The
#'   default is `"unit"`, unless some intervals would then be too short to see.
#' @return `tidy()` gives a data frame of `term`, `estimate`, `std.error`, `statistic`, `p.value`,
#'   `p.adjusted`, `conf.low` and `conf.high`, with `class` first in a multinomial model. With
#'   `joint` it has `term`, `df`, `p.value` and `p.adjusted`. With `together` it has `terms` (a list
#'   of character vectors), the cluster's own `p.value`, and `p.adjusted` over all the clusters.
#'   `coef()`, `confint()`, `selected_terms()`, `nobs()` and `glance()` work too.
#' @examples
#' set.seed(1)
#' result <- refit(fit_lasso(mpg ~ ., mtcars))
#' tidy(result)
#' tidy(result, together = TRUE)
#' plot(result, per = "sd")
#' @export
tidy.honestfit_refit <- function(x, joint = FALSE, together = FALSE, exponentiate = FALSE,
                                 conf.int = TRUE, # nolint: object_name_linter.
                                 conf.level = x$level, ...) { # nolint: object_name_linter.
  check_dots(...length(), ...names())
  check_refit_level(check_number(conf.level, 0, 1, open = TRUE), x)
  if (check_flag(joint) && check_flag(together)) {
    fail("{.arg joint} and {.arg together} give different tables. Ask for one at a time.")
  }
  if (check_flag(together) && x$method != "adjusted") {
    fail("Only {.code method = \"adjusted\"} tests terms together, and this is {.val {x$method}}.")
  }
  if (joint || together) {
    return(if (joint) x$joint else x$together)
  }
  shape_tests(x$table, conf.int, exponentiate)
}

check_refit_level <- function(level, x) {
  if (!isTRUE(all.equal(level, x$level))) {
    fail("The intervals are at level {x$level}. For another, give {.arg level} to {.fn refit}.")
  }
}

#' @export
glance.honestfit_refit <- function(x, ...) {
  new_frame(list(
    method = x$method, terms = length(x$terms), level = x$level, adjust = x$adjust, nobs = x$rows
  ))
}

#' @export
coef.honestfit_refit <- function(object, ...) {
  check_dots(...length(), ...names())
  stats::setNames(object$table$estimate, parameter_names(object$table))
}

#' @rdname tidy.honestfit_refit
#' @export
confint.honestfit_refit <- function(object, parm = NULL, level = object$level, ...) {
  check_dots(...length(), ...names())
  check_refit_level(level, object)
  interval_matrix(object$table, parm, level)
}

#' @export
selected_terms.honestfit_refit <- function(fit, ...) { # nolint: object_name_linter.
  check_dots(...length(), ...names())
  fit$quoted
}

#' @export
nobs.honestfit_refit <- function(object, ...) object$rows

#' @export
summary.honestfit_refit <- function(object, ...) object
