# Lee, Sun, Sun and Taylor's test for a lasso at a fixed lambda. As one least-squares coefficient
# moves with the rest of y held fixed, the residuals from the selected columns stay the same, so no
# other column enters. The selection changes only when a lasso coefficient reaches zero.

polyhedral_obstacle <- function(fit) {
  spec <- fit$recipe$spec
  levels <- vapply(fit$blueprint$factors, function(factor) length(factor$levels), 0L)
  is_one_column <- if (spec$intercept) {
    setdiff(seq_along(levels), unlist(spec$terms[lengths(spec$terms) > 1L]))
  }
  if (is.null(learner_of(fit$recipe)$fixed_lasso(fit))) {
    "it needs a plain lasso whose one lambda was fixed in advance, not tuned"
  } else if (any(levels > 2L) || !all(which(levels == 2L) %in% is_one_column)) {
    "it cannot keep a factor of several columns whole"
  }
}

infer_polyhedral <- function(fit, dataset, request) {
  train <- read_weighting(prepare_training(fit$recipe, dataset, 0))
  lasso <- chosen_coefficients(fit)[-1L, 1L]
  active <- which(lasso != 0)
  is_free <- learner_of(fit$recipe)$fixed_lasso(fit)[active]
  train$design <- select_columns(train$design, active)
  regression <- regress(train)
  terms <- unique(train$design$assign)
  margins <- intersect(term_hierarchy(train$spec)$below(terms), candidate_terms(fit$recipe))
  if (length(margins) > 0L) {
    refuse_method("polyhedral", "the lasso kept an interaction without its main effects")
  }
  if (!all(is.na(regression$tests$reason))) {
    refuse_method("polyhedral", "the selected columns are aliased")
  }
  request$sigma <- sqrt(estimate_noise(fit, dataset, request$sigma)$pooled)
  tests <- t_tests(with_errors(regression, train, request, sandwich = FALSE), request$level)
  covariance <- crossprod(contrast_directions(regression$solved, regression$contrasts))
  pieces <- lapply(seq_along(active), function(j) {
    speeds <- covariance[, j] / covariance[j, j] * tests$std.error[j]
    reaches_zero <- (-lasso[active] / speeds)[!is_free]
    cbind(max(reaches_zero[reaches_zero < 0], -Inf), min(reaches_zero[reaches_zero > 0], Inf))
  })
  tests <- truncated_tests(tests, pieces, request$level)
  inference(tests, list(train = train, terms = terms), regression, FALSE)
}
