#' @importFrom generics refit
#' @export
generics::refit

#' P-values and intervals that survive selection
#'
#' Refitting selected terms on the rows that selected them gives p-values that are too small and
#' intervals that are too narrow. `refit()` accounts for the selection. It works on lasso,
#' elastic-net, stepwise and subset fits. Its randomness comes from the seed stored in the fit, so
#' calling it again gives the same table.
#'
#' @section Methods:
#' * `"randomize"`, the default for Gaussian fits, splits the outcome into two independent noisy
#'   copies. It runs the whole recipe again on one and estimates on the other, using every row
#'   twice. Each row has its own noise variance.
#' * `"split"`, the default for other families and for grouped rows, runs the recipe again on half
#'   of the rows (or groups) and estimates on the rest, with robust (HC3 or clustered) errors.
#' * `"holdout"`, chosen by giving `newdata`, keeps the fit's own terms and estimates on the new
#'   rows, with robust errors.
#' * `"conditional"` keeps the fit's own terms and conditions on each having been selected, tuning
#'   included. It needs a Gaussian fit with over twice as many rows as columns.
#' * `"polyhedral"` keeps the fit's own terms and conditions on the selected set and its signs. It
#'   needs a Gaussian lasso whose one `lambda` was fixed in advance, and constant noise variance.
#' * `"naive"` ignores the selection. It is there to show the problem.
#'
#' `"conditional"` estimates coefficients of the model with every term. The others estimate those of
#' the best-fitting model on the selected terms. `"randomize"` and `"split"` select afresh, so their
#' terms can differ from the fit's.
#'
#' A factor is kept whole, in treatment contrasts, and also gets one joint test (Bonferroni's over
#' its columns). A selection too large to estimate is cut in the order in which its terms entered. A
#' coefficient that cannot be tested, such as that of a level with one row, gets `NA` and a reason.
#'
#' @param object A honestfit fit.
#' @param method A string, as listed below, or `NULL` for the default.
#' @param newdata A data frame of rows that played no part in the fit.
#' @param level A number between 0 and 1: the confidence level.
#' @param adjust A string: the adjustment for multiplicity, one of [stats::p.adjust.methods].
#' @param sigma A positive number: the noise's standard deviation at weight 1, if it is known and
#'   constant. For Gaussian fits only.
#' @param ... Not used. A misspelt argument is an error.
#' @param y,weights,offset As in [assess()], for `newdata`.
#' @return A `honestfit_refit`. `tidy()` gives `term`, `estimate`, `std.error`, `statistic`,
#'   `p.value`, `p.adjusted`, `conf.low` and `conf.high`, and `tidy(x, joint = TRUE)` the joint
#'   tests. `coef()`, `confint()`, `selected_terms()`, `glance()` and `plot()` work too.
#' @references Rasines and Young (2023) \doi{10.1093/biomet/asac070}; Lee, Sun, Sun and Taylor
#'   (2016) \doi{10.1214/15-AOS1371}.
#' @seealso [error_rates()], and `vignette("refitting")`.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' result <- refit(fit)
#' result
#' plot(result)
#' @export
refit.honestfit_fit <- function(object, method = NULL, newdata = NULL, level = 0.95,
                                adjust = "holm", sigma = NULL, ..., y = NULL, weights = NULL,
                                offset = NULL) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  request <- inference_request(object, level, adjust, sigma)
  method <- check_refit_method(method, object, !is.null(newdata))
  if (method == "holdout") {
    request$test <- read_test_rows(object, newdata, y, rlang::enquo(weights), rlang::enquo(offset))
    check_new_rows(request$test, object)
  }
  dataset <- fit_dataset(object)
  result <- run_inference(method, object, dataset, request)
  result$naive <- if (method != "naive") run_inference("naive", object, dataset, request)$table
  labels <- object$recipe$spec$labels
  result[c("level", "adjust", "family", "outcome")] <- list(
    request$level, request$adjust, object$recipe$family, outcome_name(object$recipe$spec)
  )
  result$own <- labels[selected_positions(object)[[1L]]]
  result$quoted <- quoted_labels(object$recipe$spec, result$terms)
  result$terms <- labels[result$terms]
  result$basis <- NULL
  structure(result, class = "honestfit_refit")
}

inference_request <- function(fit, level, adjust, sigma) {
  if (!is.null(sigma) && fit$recipe$family != "gaussian") {
    fail("{.arg sigma} is for Gaussian fits, and this one is {fit$recipe$family}.")
  }
  list(
    level = check_number(level, 0, 1, open = TRUE),
    adjust = check_choice(adjust, stats::p.adjust.methods),
    sigma = check_number(sigma, 0, open = TRUE, null = TRUE)
  )
}

refit_methods <- c("randomize", "split", "holdout", "conditional", "polyhedral", "naive")

check_refit_method <- function(method, fit, has_newdata) {
  check_selects(fit)
  default <- if (has_newdata) "holdout" else applicable(c("randomize", "split"), fit)[1L]
  method <- check_choice(method %||% default, refit_methods, "method")
  if (has_newdata != (method == "holdout")) {
    fail("{.arg newdata} goes with {.code method = \"holdout\"}, and with no other method.")
  }
  obstacle <- method_obstacle(method, fit)
  if (!is.null(obstacle)) {
    fail(c(
      "{.code method = \"{method}\"} does not apply: {obstacle}.",
      i = "Use {.or {.val {applicable(c('randomize', 'conditional', 'split'), fit)}}} instead."
    ))
  }
  method
}

applicable <- function(methods, fit) {
  Filter(function(method) is.null(method_obstacle(method, fit)), methods)
}

check_selects <- function(fit) {
  if (learner_of(fit$recipe)$full_model) {
    fail(c("{.fn fit_linear} selects nothing.", i = "Use {.fn summary} for its tests."))
  }
  if (!learner_of(fit$recipe)$selects(fit)) {
    fail(c(
      "A {fit$recipe$label} fit selects no terms to test.",
      i = "Use {.fn refit} on {.fn fit_lasso}, {.fn fit_stepwise} or {.fn fit_subset}, or
           {.fn var_importance} to see what this fit relies on."
    ))
  }
}

# Why a method does not apply to a fit, or NULL.
method_obstacle <- function(method, fit) {
  if (!method %in% c("randomize", "conditional", "polyhedral")) {
    return(NULL)
  }
  if (fit$recipe$family != "gaussian") {
    return(paste("it needs a Gaussian fit, and this one is", fit$recipe$family))
  }
  if (anyDuplicated(fit$data$groups) > 0L) {
    return("it needs independent rows, and these are grouped")
  }
  switch(method,
    conditional = conditional_obstacle(fit),
    polyhedral = polyhedral_obstacle(fit)
  )
}

check_new_rows <- function(test, fit) {
  if (identical(test$y, fit$data$y) && identical(test$x, fit_dataset(fit)$x)) {
    fail(c(
      "{.arg newdata} holds the very rows that selected the terms.",
      i = "Leave it out, and {.fn refit} will account for the selection."
    ))
  }
}

# Each method returns `tests`, the `terms` tested, the `cut` ones, the `rows` used and a `basis`
# from which `error_rates()` finds what was estimated. The fit's data is `dataset`.
run_inference <- function(method, fit, dataset, request) {
  infer <- switch(method,
    randomize = infer_randomized,
    split = infer_split,
    holdout = infer_held_out,
    conditional = infer_conditional,
    polyhedral = infer_polyhedral,
    naive = infer_naive
  )
  result <- infer(fit, dataset, request)
  tests <- result$tests
  result$tests <- NULL
  tests$p.adjusted <- stats::p.adjust(tests$p.value, request$adjust)
  columns <- c(
    "term", "estimate", "std.error", "statistic", "p.value", "p.adjusted", "conf.low", "conf.high"
  )
  c(result, list(
    method = method, table = new_frame(tests[c(if (!is.null(tests$class)) "class", columns)]),
    joint = joint_tests(tests, fit$recipe$spec$labels),
    withheld = stats::setNames(tests$reason, tests$term)[!is.na(tests$reason)]
  ))
}

# Bonferroni's test for each term of several coefficients. A Wald test fails with rare levels.
joint_tests <- function(tests, labels) {
  wide <- unique(tests$assign[duplicated(tests$assign)])
  p_values <- lapply(wide, function(term) stats::na.omit(tests$p.value[tests$assign == term]))
  new_frame(list(
    term = labels[wide], df = lengths(p_values),
    p.value = vapply(
      p_values, function(p) if (length(p) > 0L) min(length(p) * p, 1) else NA_real_, 0
    )
  ))
}
