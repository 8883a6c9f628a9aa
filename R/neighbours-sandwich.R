# Methods for sandwich and lmtest.
# nolint start: object_name_linter.

# sandwich pairs these with `model.matrix()` and `hatvalues()`, which cover every row.
sandwich_fit <- function(fit) {
  fit <- testable_fit(fit)
  if (!is.null(tested_fit(fit)$model[["rows"]])) {
    fail(c(
      "Some of this fit's values were filled in, so its rows give no valid sandwich.",
      i = "Fit it with {.code na = \"omit\"}, or with {.code se = \"robust\"}."
    ))
  }
  fit
}

#' @exportS3Method sandwich::estfun
estfun.honestfit_fit <- function(x, ...) {
  fit <- sandwich_fit(x)
  train <- tested_training(fit)
  kept <- sort(fit$model$kept)
  x <- cbind(if (0L %in% kept) rep(1, fit$nobs), dense_columns(train$design, setdiff(kept, 0L)))
  link <- linear_predictor(fit$model$coefficients, train$design, train$offset)
  scores <- train$weights * family_of(train)$scores(train, link, x)
  dimnames(scores) <- list(used_row_names(fit$data), names(coef(fit, complete = FALSE)))
  scores
}

#' @exportS3Method sandwich::bread
bread.honestfit_fit <- function(x, ...) {
  fit <- sandwich_fit(x)
  rows <- linear_parameters(fit)$row
  bread <- fit$nobs * tcrossprod(coefficient_root(fit)[rows[!is.na(rows)], , drop = FALSE])
  dimnames(bread) <- rep(list(names(coef(fit, complete = FALSE))), 2L)
  bread
}

# The default method takes a row's scores to be one residual times its columns.
#' @exportS3Method sandwich::vcovHC
vcovHC.honestfit_fit <- function(x, type = NULL, ...) {
  fit <- sandwich_fit(x)
  if (!is.null(family_of(fit$recipe)$link)) {
    return(default_method("sandwich", "vcovHC")(fit, type = type %||% "HC3", ...))
  }
  check_dots(...length(), ...names())
  type <- check_choice(type %||% "HC0", c("HC0", "HC1"), "type")
  neighbour("sandwich", "sandwich")(fit, adjust = type == "HC1")
}

# A covariance of the user's own has the model's degrees of freedom.
lmtest_df <- function(fit, covariance) {
  if (is.null(covariance) && is_robust(fit)) {
    linear_errors(fit)$df[linear_parameters(fit)$row]
  } else {
    test_df(fit)
  }
}

#' @exportS3Method lmtest::coeftest
coeftest.honestfit_fit <- function(x, vcov. = NULL, df = NULL, ...) {
  fit <- for_testing(x)
  default_method("lmtest", "coeftest")(fit, vcov., df %||% lmtest_df(fit, vcov.), ...)
}

#' @exportS3Method lmtest::coefci
coefci.honestfit_fit <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  fit <- for_testing(x)
  if (is.null(vcov.) && is.null(df)) {
    return(confint(fit, parm, level))
  }
  default_method("lmtest", "coefci")(fit, parm, level, vcov., df %||% test_df(fit), ...)
}

#' @exportS3Method lmtest::waldtest
waldtest.honestfit_fit <- function(object, ..., vcov = NULL, test = NULL, name = NULL) {
  fits <- compared_fits(object, list(...))
  test <- test %||% if (is.null(family_of(object$recipe)$link)) "Chisq" else "F"
  covariance <- if (!is.matrix(vcov)) function(fit) read_covariance(vcov, fit) else vcov
  table <- do.call(
    default_method("lmtest", "waldtest"), c(fits, list(vcov = covariance, test = test, name = name))
  )
  if (is.null(vcov) && is_robust(fits[[1L]])) robust_wald_table(table, fits) else table
}

# An F test gets the fewest degrees of freedom among the coefficients that it tests.
robust_wald_table <- function(table, fits) {
  attr(table, "heading") <- c(attr(table, "heading"), fits[[1L]]$model$errors)
  for (k in if ("F" %in% names(table)) seq_along(fits)[-1L]) {
    pair <- fits[k - if (table$Df[k] > 0) 1:0 else 0:1]
    is_tested <- !names(coef(pair[[2L]], complete = FALSE)) %in% names(coef(pair[[1L]]))
    df <- min(coefficient_df(pair[[2L]])[is_tested])
    table$`Pr(>F)`[k] <- stats::pf(table$F[k], abs(table$Df[k]), df, lower.tail = FALSE)
  }
  table
}

#' @exportS3Method lmtest::lrtest
lrtest.honestfit_fit <- function(object, ..., name = NULL) {
  fits <- compared_fits(object, list(...))
  if (is_robust(fits[[1L]])) {
    fail(c(
      "A likelihood-ratio test would ignore this fit's robust errors.",
      i = "{fits[[1L]]$model$errors} {.fn anova} allows for that."
    ))
  }
  do.call(default_method("lmtest", "lrtest"), c(fits, list(name = name)))
}
# nolint end

# lmtest takes each model as a fit, or as a change to the one before: a formula, or terms to drop.
compared_fits <- function(first, others) {
  fits <- list(testable_fit(first))
  spec <- fits[[1L]]$recipe$spec
  if (length(others) == 0L) others <- list(seq_along(spec$terms))
  for (other in others) {
    is_change <- is.numeric(other) || is.character(other) || inherits(other, "formula")
    fit <- if (is_change) changed_fit(fits[[length(fits)]], other) else other
    fits <- c(fits, list(testable_fit(fit)))
  }
  fits <- lapply(fits, for_testing)
  check_comparable(fits)
  fits
}

changed_fit <- function(fit, change) {
  spec <- fit$recipe$spec
  if (!inherits(change, "formula")) {
    if (is.numeric(change)) change <- spec$labels[change]
    return(with_terms(fit, setdiff(seq_along(spec$terms), read_scope(change, fit))))
  }
  old <- terms(fit)
  new <- terms(stats::update(old, change))
  kept <- match(term_keys(new), term_keys(old))
  rest <- function(terms) list(terms[[2L]], attr(terms, "intercept"), length(attr(terms, "offset")))
  if (!anyNA(kept) && identical(rest(new), rest(old))) {
    with_terms(fit, sort(kept))
  } else {
    stats::update(fit, change)
  }
}

# The fit of some of its own terms, on the same rows.
with_terms <- function(fit, terms) {
  dataset <- fit_dataset(fit)
  spec <- fit$recipe$spec
  spec[c("terms", "labels")] <- list(spec$terms[terms], spec$labels[terms])
  if (is_matrix(dataset$x)) {
    dataset$table <- as_frame(dataset$table)
    spec[c("from_matrix", "unnamed")] <- NULL
    dataset$x <- slice_rows(read_inputs(spec, dataset$table), dataset$rows)
  }
  spec$formula <- as.call(as.list(formula(spec_terms(spec))))
  with_linear_errors(run_recipe(replace(fit$recipe, "spec", list(spec)), dataset, fit$seed))
}
