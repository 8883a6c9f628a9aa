# Terms that matter together. Collinear terms hide each other, so the branches of a tree of the
# terms are tested too. The tree never sees the outcome.

# Within a branch, the two halves have a mean absolute correlation above 1 less this.
branch_height <- 0.7

# The `branches` among the terms of some `columns`, each a vector of terms, and their `count`.
# Kept terms were not chosen, and an interaction is judged beside its margins, so neither joins a
# branch.
grow_branches <- function(study, columns) {
  train <- study$whole
  assign <- train$design$assign
  terms <- setdiff(assign[columns], c(study$kept, interactions_of(study)))
  columns <- setdiff(columns[assign[columns] %in% terms], constant_columns(train$design))
  terms <- unique(assign[columns])
  if (length(terms) < 2L) {
    return(list(branches = list(), count = 0L))
  }
  likeness <- abs(column_correlations(train, columns))
  if (length(columns) > length(terms)) {
    owner <- match(assign[columns], terms)
    likeness <- largest_by(t(largest_by(likeness, owner)), owner)
  }
  distances <- structure(1 - likeness[lower.tri(likeness)], Size = length(terms), class = "dist")
  tree <- stats::hclust(distances, "average")
  branches <- vector("list", sum(tree$height < branch_height))
  members <- function(node) if (node < 0L) terms[-node] else branches[[node]]
  for (k in seq_along(branches)) {
    branches[[k]] <- c(members(tree$merge[k, 1L]), members(tree$merge[k, 2L]))
  }
  # In the design's order, their contrasts start with zeros that cost nothing.
  branches <- branches[order(vapply(branches, min, 0L))]
  list(branches = branches, count = length(branches))
}

interactions_of <- function(study) {
  spec <- study$whole$spec
  sizes <- lengths(spec$terms)
  is_main <- seq_along(spec$variables) %in% unlist(spec$terms[sizes == 1L])
  has_main <- vapply(spec$terms[sizes > 1L], function(term) any(is_main[term]), NA)
  unique(study$whole$design$assign)[sizes > 1L][has_main]
}

column_correlations <- function(train, columns) {
  shares <- train$weights / sum(train$weights)
  rows <- scaled_rows(train$design, columns, numeric(length(columns)), sqrt(shares))
  rows$centres <- from_core(scaled_column_means(rows))
  covariance <- from_core(scaled_cross_product(rows, train$threads))
  scales <- 1 / sqrt(pmax(diag(covariance), 1e-300))
  covariance * scales * rep(scales, each = length(scales))
}

# For each `owner`, counted from 1 in order, the largest of its rows.
largest_by <- function(x, owner) {
  largest <- x[!duplicated(owner), , drop = FALSE]
  for (i in which(duplicated(owner))) largest[owner[i], ] <- pmax(largest[owner[i], ], x[i, ])
  largest
}

# A branch is tested by the first principal component of its standardised columns, once the other
# columns are regressed out. The covariance of their coefficients is the inverse of theirs, so the
# component's coefficient is the combination of those with the least variance. Returns its weights
# on the `layout`'s kept columns, a column a branch; zeros where a branch cuts an aliased set.
branch_loadings <- function(branches, assign, layout, aliased, spread) {
  loadings <- matrix(0, layout$rank, length(branches))
  if (length(branches) == 0L) {
    return(loadings)
  }
  covariance <- multiply(layout$root, t(layout$root))
  owner <- c(0L, assign)[layout$kept + 1L]
  for (k in seq_along(branches)) {
    is_cut <- vapply(aliased, function(set) length(unique(assign[set] %in% branches[[k]])) > 1L, NA)
    at <- which(owner %in% branches[[k]])
    if (any(is_cut) || length(at) == 0L) next
    scales <- spread[layout$kept[at]]
    axes <- eigen(covariance[at, at] * tcrossprod(scales), symmetric = TRUE)$vectors
    loadings[at, k] <- axes[, length(at)] * scales
  }
  loadings
}

# Adds a test for each of the `branches` and each linear predictor. `loadings` has a row for each of
# the `columns`.
add_branches <- function(regression, loadings, columns, branches) {
  solved <- regression$solved
  links <- nrow(solved$root) %/% max(solved$rank, 1L)
  regression$tests$branch <- integer(length(regression$tests$term))
  if (length(branches) == 0L || links == 0L) {
    return(regression)
  }
  own <- loadings[match(solved$kept, columns), , drop = FALSE]
  own[is.na(own)] <- 0
  own[, colSums(own != 0) < colSums(loadings != 0)] <- 0
  coefficients <- solved$coefficients[solved$kept + 1L, , drop = FALSE]
  estimates <- crossprod(own, coefficients[, seq_len(links) + ncol(coefficients) - links])
  added <- slice_tests(regression$tests, rep(NA_integer_, length(estimates)))
  added[c("estimate", "branch")] <- list(as.vector(estimates), rep(branches, links))
  regression$tests <- bind_tests(list(regression$tests, added))
  regression$contrasts <- cbind(regression$contrasts, kronecker(diag(links), own))
  regression
}

# The smallest branches that are significant after adjustment, and hold no `significant` term.
significant_branches <- function(tree, tests, significant, request) {
  found <- bonferroni_tests(tests, tests$branch)
  found <- slice_tests(found, !is.na(found$p.value))
  found$p.adjusted <- stats::p.adjust(found$p.value, request$adjust, tree$count)
  found <- slice_tests(found, found$p.adjusted < 1 - request$level)
  branches <- tree$branches[found$id]
  is_shown <- vapply(branches, function(terms) {
    within <- vapply(branches, function(other) all(other %in% terms), NA)
    sum(within) == 1L && !any(terms %in% significant)
  }, NA)
  shown <- which(is_shown)[order(found$p.value[is_shown])]
  list(
    terms = lapply(branches[shown], sort), p.value = found$p.value[shown],
    p.adjusted = found$p.adjusted[shown]
  )
}
