# Methods for car.
# nolint start: object_name_linter.

#' @exportS3Method car::Anova
Anova.honestfit_fit <- function(mod, type = "II", test.statistic = NULL, vcov. = NULL,
                                white.adjust = FALSE, singular.ok = NULL, ...) {
  fit <- testable_fit(mod)
  check_dots(...length(), ...names())
  type <- check_choice(as.character(type), c("II", "III", "2", "3"), "type")
  type <- if (type %in% c("II", "2")) "II" else "III"
  family <- family_of(fit$recipe)
  tests <- c(if (family$least_squares) "F" else "LR", "Wald", "Chisq")
  test <- check_choice(test.statistic %||% tests[1L], tests, "test.statistic")
  vcov. <- vcov. %||% white_covariance(fit, white.adjust)
  tested <- for_testing(fit)
  if (!(singular.ok %||% (type == "II")) && anyNA(coef(tested))) {
    fail("Some coefficients are aliased. Give {.code singular.ok = TRUE} to test the others.")
  }
  if (is.null(vcov.) && test == tests[1L]) {
    return(partial_anova(fit, type))
  }
  if (family$by_class) fail("car has no Wald tests of the terms of a multinomial model.")
  default_method("car", "Anova")(
    structure(tested, class = c("honestfit_rowless", class(tested))), type = type,
    test.statistic = if (test == "F") "F" else "Chisq", vcov. = read_covariance(vcov., tested),
    singular.ok = TRUE
  )
}

# car wants the model matrix only to learn which term each column belongs to.
#' @export
model.matrix.honestfit_rowless <- function(object, ...) outline_of(object)$matrix

white_covariance <- function(fit, white.adjust) {
  if (!isFALSE(white.adjust)) {
    neighbour("sandwich", "vcovHC")(fit, if (isTRUE(white.adjust)) "HC3" else toupper(white.adjust))
  }
}

# Type II tests each term without the interactions that contain it, and type III with them.
partial_anova <- function(fit, type) {
  spec <- fit$recipe$spec
  least_squares <- family_of(fit$recipe)$least_squares
  columns_of <- function(terms) which(fit$blueprint$assign %in% terms)
  above <- if (type == "II") term_hierarchy(spec)$above else function(term) NULL
  terms <- seq_along(spec$terms)
  labels <- formula_labels(spec)
  found <- column_tests(fit, lapply(terms, columns_of), lapply(lapply(terms, above), columns_of))
  tested <- tested_fit(fit)
  if (type == "III" && least_squares && spec$intercept) {
    own <- list(
      df = 1, change = extra_squares(tested$model, 0L, coefficient_root(fit)),
      p.value = coefficient_tests(fit, 0.95)$p.value[1L]
    )
    found <- Map(c, own[names(found)], found)
    labels <- c("(Intercept)", labels)
  }
  found$change[found$df == 0] <- NA
  if (least_squares) {
    squares <- c(found$change, tested$model$deviance)
    columns <- c(
      list(`Sum Sq` = squares, Df = c(found$df, residual_df(tested))),
      lapply(c(f_column(found, fit, "F"), p_column(found, fit, "F")), c, NA)
    )
    labels <- c(labels, "Residuals")
  } else {
    columns <- c(
      list(`LR Chisq` = found$change, Df = found$df), p_column(found, fit, "Chisq", "Pr(>Chisq)")
    )
    if (is_robust(fit)) names(columns)[1L] <- "Deviance"
  }
  title <- if (least_squares) "Anova Table" else "Analysis of Deviance Table"
  new_anova(columns, labels, fit, sprintf("%s (Type %s tests)", title, type))
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.honestfit_fit <- function(model, hypothesis.matrix, rhs = NULL, test = NULL,
                                           vcov. = NULL, white.adjust = FALSE, ...) {
  vcov. <- vcov. %||% white_covariance(model, white.adjust)
  fit <- for_testing(model)
  least_squares <- family_of(fit$recipe)$least_squares
  test <- test %||% if (least_squares || is.null(vcov.) && is_robust(fit)) "F" else "Chisq"
  run <- function(...) {
    default_method("car", "linearHypothesis")(fit, hypothesis.matrix, rhs, test, ...)
  }
  if (!is.null(vcov.)) {
    run(vcov. = read_covariance(vcov., fit), ...)
  } else if (is_robust(fit)) {
    robust_hypothesis(run, fit, ...)
  } else if (least_squares) {
    with_squares(run(...), fit)
  } else {
    run(...)
  }
}

# The degrees of freedom are the least of the hypotheses', each as in `combined_df()`.
robust_hypothesis <- function(run, fit, ..., error.df = NULL) {
  variances <- diag(vcov(fit, complete = FALSE))
  total <- function(parts) {
    diag(attr(run(vcov. = diag(parts, length(parts)), singular.ok = TRUE), "vcov"))
  }
  df <- error.df %||% min(total(variances) / total(variances / coefficient_df(fit)))
  table <- run(error.df = df, ...)
  attr(table, "heading") <- c(attr(table, "heading"), fit$model$errors)
  table
}

with_squares <- function(table, fit) {
  value <- attr(table, "value")
  squares <- dispersion(fit) * sum(value * solve(attr(table, "vcov"), value))
  columns <- c(
    table[1L], list(RSS = fit$model$deviance + c(squares, 0)), table[2L],
    list(`Sum of Sq` = c(NA, squares)), table[3:4]
  )
  attributes(columns) <- replace(attributes(table), "names", list(names(columns)))
  columns
}

#' @exportS3Method car::deltaMethod
deltaMethod.honestfit_fit <- function(object, g., vcov. = NULL, parameterNames = NULL, ...,
                                      envir = parent.frame()) {
  fit <- for_testing(object)
  estimates <- coef(fit)
  if (!is.null(parameterNames)) names(estimates) <- parameterNames
  default_method("car", "deltaMethod")(
    estimates[!is.na(estimates)], g., read_covariance(vcov., fit), ..., envir = envir
  )
}

# Inflation is a property of the design, so it comes from the model's own covariance.
#' @exportS3Method car::vif
vif.honestfit_fit <- function(mod, ...) {
  fit <- as_current_fit(mod)
  if (!learner_of(fit$recipe)$full_model || family_of(fit$recipe)$by_class) {
    fail("car's {.fn vif} does not suit this fit. Use {.fn collinearity}.")
  }
  fit <- with_linear_errors(fit)
  fit$model[c("robust", "complete")] <- NULL
  default_method("car", "vif")(fit, ...)
}
# nolint end
