#' Tests of whole terms, and of nested linear models
#'
#' `anova()` of one fit adds its terms in turn, and of several compares each with the one before.
#' `drop1()` leaves out each term that no interaction contains. The tables are those of [lm()] for
#' least squares, and of [glm()] for the other families, which get likelihood-ratio tests.
#'
#' Those tests are wrong for a fit with robust errors, as one with `groups` or sampling weights has.
#' Its p-values are Bonferroni's over the robust tests of the coefficients concerned, as in
#' [summary()]; for one coefficient that is its own test. A robust Wald test would reject too often
#' with few groups. Under `na = "impute"`, the tests are those of the complete rows.
#'
#' A fit that selects or shrinks its terms has no such tests: see [refit()].
#'
#' @param object A fit from [fit_linear()].
#' @param ... For `anova()`, more fits of the same outcome on the same rows.
#' @param test A string: `"F"` (least squares only), `"Chisq"` or its synonym `"LRT"`, or `"none"`.
#'   By default, `anova()` gives the family's usual test.
#' @param scope A formula or a character vector: the terms to drop.
#' @param k A number: the penalty on each coefficient in the `AIC` column.
#' @return A data frame of class `anova`.
#' @examples
#' fit <- fit_linear(mpg ~ wt + factor(cyl), mtcars)
#' anova(fit)
#' anova(fit_linear(mpg ~ wt, mtcars), fit)
#' drop1(fit, test = "F")
#'
#' anova(fit_linear(weight ~ Time + Diet, ChickWeight, groups = Chick))
#' @importFrom stats anova
#' @export
anova.honestfit_fit <- function(object, ..., test = NULL) {
  others <- list(...)
  is_named <- nzchar(rlang::names2(others)) & !vapply(others, is_fit, NA)
  check_dots(sum(is_named), names(others)[is_named])
  fits <- lapply(c(list(object), unname(others)), testable_fit)
  test <- check_test(test, fits[[1L]])
  if (length(fits) == 1L) sequential_anova(fits[[1L]], test) else nested_anova(fits, test)
}

check_test <- function(test, fit) {
  tests <- c(if (family_of(fit$recipe)$least_squares) "F", "Chisq", "LRT", "none")
  sub("LRT", "Chisq", check_choice(test %||% tests[1L], tests, "test"), fixed = TRUE)
}

sequential_anova <- function(fit, test) {
  assign <- fit$blueprint$assign
  labels <- formula_labels(fit$recipe$spec)
  found <- sequential_tests(fit, lapply(seq_along(labels), function(term) which(assign == term)))
  tested <- tested_fit(fit)
  df <- residual_df(tested)
  deviance <- tested$model$deviance
  p_value <- p_column(found, fit, test)
  if (!family_of(fit$recipe)$least_squares) {
    left <- function(steps, last) last + rev(cumsum(rev(c(steps, 0))))
    return(new_anova(c(
      list(
        Df = c(NA, found$df), Deviance = c(NA, found$change), `Resid. Df` = left(found$df, df),
        `Resid. Dev` = left(found$change, deviance)
      ),
      lapply(p_value, function(p) c(NA, p))
    ), c("NULL", labels), fit, note = "Terms added sequentially (first to last)"))
  }
  columns <- list(Df = c(found$df, df), `Sum Sq` = c(found$change, deviance))
  columns$`Mean Sq` <- columns$`Sum Sq` / columns$Df
  columns <- c(columns, lapply(c(f_column(found, fit, test), p_value), c, NA))
  shown <- c(found$df > 0, TRUE)
  new_anova(lapply(columns, `[`, shown), c(labels, "Residuals")[shown], fit)
}

nested_anova <- function(fits, test) {
  tested <- lapply(fits, tested_fit)
  check_comparable(tested)
  df <- vapply(tested, residual_df, 0)
  deviance <- vapply(tested, function(fit) fit$model$deviance, 0)
  steps <- list(df = -diff(df), change = -diff(deviance))
  found <- list(df = abs(steps$df), change = steps$change * sign(steps$df))
  found$change[found$change < 0] <- NA
  largest <- fits[[which.min(df)]]
  if (is_robust(largest) && test != "none") {
    found$p.value <- vapply(seq_along(steps$df), function(k) {
      pair <- fits[k + if (steps$df[k] > 0) 0:1 else 1:0]
      if (steps$df[k] == 0) NA_real_ else robust_nested_test(pair[[1L]], pair[[2L]])
    }, 0)
  }
  columns <- c(
    list(df, deviance),
    lapply(c(steps, f_column(found, largest, test, "F"), p_column(found, largest, test)), append,
           x = NA)
  )
  names(columns)[1:4] <- if (family_of(largest$recipe)$least_squares) {
    c("Res.Df", "RSS", "Df", "Sum of Sq")
  } else {
    c("Resid. Df", "Resid. Dev", "Df", "Deviance")
  }
  formulas <- vapply(fits, function(fit) deparse1(formula(fit)), "")
  new_anova(
    columns, seq_along(fits), largest, about = sprintf("Model %d: %s", seq_along(fits), formulas)
  )
}

check_comparable <- function(fits) {
  first <- fits[[1L]]
  for (fit in fits[-1L]) {
    if (fit$nobs != first$nobs) {
      fail(c(
        "The fits must use the same rows, but one has {first$nobs} and another {fit$nobs}.",
        i = "Drop the rows with missing values before fitting."
      ))
    }
    same <- function(read) isTRUE(all.equal(read(fit), read(first), check.attributes = FALSE))
    has_rows <- !is.null(fit$data$y) && !is.null(first$data$y)
    outcome <- function(fit) if (has_rows) fit$data$y else outcome_name(fit$recipe$spec)
    differs <- !c(
      family = same(function(fit) fit$recipe$family), outcome = same(outcome),
      weights = !has_rows || same(function(fit) fit$data$weights),
      `kind of errors` = same(is_robust)
    )
    if (any(differs)) fail("The fits must have the same {names(which(differs))[1L]}.")
  }
}

#' @rdname anova.honestfit_fit
#' @importFrom stats drop1
#' @export
drop1.honestfit_fit <- function(object, scope, test = "none", k = 2, ...) {
  fit <- testable_fit(object)
  check_dots(...length(), ...names())
  test <- check_test(test, fit)
  k <- check_number(k, 0)
  terms <- read_scope(if (!missing(scope)) scope, fit)
  found <- column_tests(fit, lapply(terms, function(term) which(fit$blueprint$assign == term)))
  tested <- tested_fit(fit)
  change <- c(0, found$change)
  deviance <- tested$model$deviance + change
  penalty <- k * (tested$model$rank * link_count(fit) - c(0, found$df))
  if (family_of(fit$recipe)$least_squares) {
    fits <- tested$nobs * log(deviance / tested$nobs)
    columns <- list(`Sum of Sq` = c(NA, found$change), RSS = deviance, AIC = fits + penalty)
    statistic <- f_column(found, fit, test)
    if (test == "Chisq") found$change <- (fits[-1L] - fits[1L]) * dispersion(tested)
  } else {
    columns <- list(Deviance = deviance, AIC = change - 2 * tested$model$log_lik + penalty)
    statistic <- if (test != "none" && !is_robust(fit)) list(LRT = found$change)
  }
  tests <- lapply(c(statistic, p_column(found, fit, test)), append, x = NA)
  new_anova(
    c(list(Df = c(NA, found$df)), columns, tests),
    c("<none>", formula_labels(fit$recipe$spec, terms)), fit, "Single term deletions"
  )
}

read_scope <- function(scope, fit) {
  spec <- fit$recipe$spec
  if (is.null(scope)) {
    above <- term_hierarchy(spec)$above
    return(Filter(function(term) length(above(term)) == 0L, seq_along(spec$terms)))
  }
  if (inherits(scope, "formula")) {
    wanted <- terms(stats::update(terms(fit), scope))
    at <- match(term_keys(wanted), term_keys(terms(fit)))
    scope <- ifelse(is.na(at), labels(wanted), spec$labels[at])
  }
  if (!is.character(scope)) fail_argument(scope, "scope", "a formula or a character vector")
  unique(match_terms(scope, spec, "scope"))
}

# The same for `a:b` and `b:a`.
term_keys <- function(terms) {
  factors <- attr(terms, "factors")
  vapply(labels(terms), function(term) toString(sort(rownames(factors)[factors[, term] > 0L])), "")
}

# The next two give a list of one column, or NULL. `found` is as `column_tests()` gives it.
f_column <- function(found, fit, test, name = "F value") {
  if (test == "F" && !is_robust(fit)) {
    ratio <- found$change / found$df / dispersion(tested_fit(fit))
    stats::setNames(list(replace(undefined_as_na(ratio), found$df == 0, NA)), name)
  }
}

p_column <- function(found, fit, test, chi_name = "Pr(>Chi)") {
  if (test == "none") {
    return(NULL)
  }
  if (is_robust(fit)) {
    return(list(`Pr(robust)` = found$p.value))
  }
  tested <- tested_fit(fit)
  df <- replace(found$df, found$df == 0, NA)
  ratio <- undefined_as_na(found$change / df / dispersion(tested))
  p_value <- stats::pf(ratio, df, if (test == "F") test_df(tested) else Inf, lower.tail = FALSE)
  stats::setNames(list(p_value), if (test == "F") "Pr(>F)" else chi_name)
}

new_anova <- function(columns, rows, fit, title = NULL, note = NULL,
                      about = paste("Response:", outcome_name(fit$recipe$spec))) {
  measure <- if (family_of(fit$recipe)$least_squares) "Variance" else "Deviance"
  heading <- c(
    paste0(title %||% sprintf("Analysis of %s Table", measure), "\n"), about, note,
    if (fit$model$grouped || is_robust(fit)) fit$model$errors,
    if ("Pr(robust)" %in% names(columns)) "Each p-value is Bonferroni's over its coefficients.",
    describe_complete_rows(fit)
  )
  structure(new_frame(lapply(columns, undefined_as_na), "anova"), row.names = rows,
            heading = heading)
}
