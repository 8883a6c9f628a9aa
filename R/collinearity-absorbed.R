# The VIFs of a model with one factor of many levels, with no column for those levels. With A the
# other columns centred, and W the same less their means within its levels, the factor's VIF is
# det(A'A) / det(W'W). Another term's is its VIF in W, times that ratio for its own columns.

# The main effect with the most levels, if there are enough to be worth it and it interacts with
# none.
absorbable_term <- function(fit) {
  spec <- fit$recipe$spec
  levels <- lengths(lapply(fit$blueprint$factors, `[[`, "levels"))
  levels[unlist(spec$terms[lengths(spec$terms) > 1L])] <- 0L
  if (spec_has_level(spec) && max(levels, 0L) > 40L) match(list(which.max(levels)), spec$terms)
}

absorbed_vifs <- function(fit, weights, term) {
  dataset <- fit_dataset(fit)
  recipe <- fit$recipe
  spec <- recipe$spec
  values <- prepare_values(spec, fit$blueprint, dataset$x, fit$nobs)$values
  codes <- values[[spec$terms[[term]]]]
  others <- seq_along(spec$terms)[-term]
  recipe$spec[c("terms", "labels")] <- list(spec$terms[others], spec$labels[others])
  train <- prepare_training(recipe, dataset, 0, "contrasts")
  centred <- design_matrix(train$design)
  centred <- centred - rep(colSums(centred * weights) / sum(weights), each = nrow(centred))
  means <- rowsum(centred * weights, codes) / as.vector(rowsum(weights, codes))
  within <- centred - means[codes, , drop = FALSE]
  within[, colSums(weights * within^2) <= 1e-14 * colSums(weights * centred^2)] <- 0

  shrinkage <- function(columns) {
    roots <- lapply(list(centred, within), function(x) {
      design <- list(x = list(x[, columns, drop = FALSE]), rows = fit$nobs, names = columns)
      abs(diag(slope_root(factor_design(design, weights, TRUE, train$threads))))
    })
    if (length(roots[[2L]]) < length(roots[[1L]])) Inf else prod(roots[[2L]] / roots[[1L]])^2
  }
  assign <- train$design$assign
  train$design$x <- list(within)
  vifs <- plain_vifs(train, weights)
  vifs$vif <- vifs$vif * vapply(vifs$term, function(own) shrinkage(which(assign == own)), 0)
  vifs$df <- replace(vifs$df, vifs$df == 0L, tabulate(assign)[vifs$term][vifs$df == 0L])
  vifs <- Map(
    c, list(term = others[vifs$term], vif = vifs$vif, df = vifs$df),
    list(term, shrinkage(seq_along(assign)), max(codes) - 1L)
  )
  lapply(vifs, `[`, order(vifs$term))
}
