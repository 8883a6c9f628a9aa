#' Variance inflation factors
#'
#' How many times larger the variance of a term's estimate is than it would be if the term were
#' uncorrelated with the others. Values above 5 or 10 are commonly read as trouble.
#'
#' A term of several columns, such as a factor, gets the generalised VIF of Fox and Monette (1992);
#' `vif^(1 / df)` is comparable between terms, and is what the plot draws. Logistic and Poisson
#' models weight the rows as their last iteration does.
#'
#' A fit that selects terms gets the VIFs of the selected columns alone. A ridge penalty gives the
#' ridge VIFs of Marquardt (1970), which can fall below 1. Both describe the design with the
#' selection and the penalty held fixed, so they are no basis for tests. Trees, forests and nearest
#' neighbours get the VIFs of a linear model on their terms.
#'
#' @param fit A honestfit fit.
#' @return A data frame with a row for each term in the model: `term`, `vif` and `df`. A term that
#'   is constant, or takes part in an exact linear dependence, has a `vif` of `Inf`. If the fit is
#'   penalised or selects terms, `vif.full` is the VIF in the unpenalised model of every term, or
#'   `NA` where that model is too large. `plot()` sets the two side by side.
#' @references Fox, J. and Monette, G. (1992). Generalized collinearity diagnostics. *Journal of
#'   the American Statistical Association* 87, 178-183.
#'
#'   Marquardt, D. W. (1970). Generalized inverses, ridge regression, biased linear estimation, and
#'   nonlinear estimation. *Technometrics* 12, 591-612.
#' @examples
#' collinearity(fit_linear(mpg ~ disp + hp + wt + factor(cyl), mtcars))
#'
#' set.seed(1)
#' plot(collinearity(fit_ridge(mpg ~ ., mtcars)))
#' @export
collinearity <- function(fit) {
  fit <- on_complete_rows(as_current_fit(fit))
  labels <- fit$recipe$spec$labels
  title <- "Variance inflation factors"
  if (learner_of(fit$recipe)$full_model || !learner_of(fit$recipe)$linear) {
    vifs <- if (has_own_factors(fit)) own_vifs(fit) else full_vifs(fit, working_weights(fit))
    columns <- list(term = labels[vifs$term], vif = vifs$vif, df = vifs$df)
    return(new_result(columns, "collinearity", title, vif_notes(vifs)))
  }
  weights <- working_weights(fit)
  vifs <- damped_vifs(fit, weights)
  full <- if (has_small_design(fit)) full_vifs(fit, weights)
  columns <- list(
    term = labels[vifs$term], vif = vifs$vif, df = vifs$df,
    vif.full = as.double(full$vif)[vifs$term]
  )
  notes <- c(vif_notes(vifs), "vif.full is the VIF in the unpenalised model of every term.")
  new_result(
    columns, "collinearity", title, notes,
    model = learner_of(fit$recipe)$title(fit),
    full = list(term = labels[full$term], vif = full$vif, df = full$df)
  )
}

vif_notes <- function(vifs) {
  c(
    if (any(vifs$df > 1L)) "Terms of several columns have generalised VIFs: compare vif^(1 / df).",
    if (any(is.infinite(vifs$vif))) "Inf marks a term that is constant or a combination of others."
  )
}

# A linear fit already holds all that is needed, if it has one linear predictor and every column has
# a finite estimate.
has_own_factors <- function(fit) {
  learner_of(fit$recipe)$full_model && !family_of(fit$recipe)$by_class &&
    !anyNA(fit$model$coefficients) && !fit$model$separated
}

own_vifs <- function(fit) {
  root <- slope_root(fit$model)
  x <- from_core(invert_triangle(root, recipe_threads(fit$recipe)))
  term_vifs(x, root, fit$blueprint$assign)
}

# The root is triangular with the intercept first, so the rest of it belongs to centred columns.
slope_root <- function(factors) factors$root[factors$kept > 0L, factors$kept > 0L, drop = FALSE]

full_vifs <- function(fit, weights) {
  term <- if (!is.null(fit$data)) absorbable_term(fit)
  if (is.null(term)) {
    return(plain_vifs(moment_training(fit, encoding = "contrasts"), weights))
  }
  absorbed_vifs(fit, weights, term)
}

damped_vifs <- function(fit, weights) {
  train <- moment_training(fit)
  columns <- active_columns(fit)
  diagonal <- ridge_diagonal(fit, train)[columns]
  if (any(diagonal > 0)) {
    x <- weighted_columns(train$design, columns, weights, has_level(train))
    root <- t(ridge_influence(x, diagonal, train$threads))
    return(term_vifs(x, root, train$design$assign[columns]))
  }
  aliased <- which(is.na(chosen_coefficients(fit)[-1L, 1L]))
  terms <- train$design$assign[c(columns, aliased)]
  are_whole <- anyDuplicated(terms) > 0L && sum(train$design$assign %in% terms) == length(terms)
  if (length(aliased) > 0L || are_whole) {
    # A column for each level would make every factor look aliased.
    train <- moment_training(fit, encoding = "contrasts")
    columns <- which(train$design$assign %in% terms)
  }
  plain_vifs(train, weights, columns)
}

# Columns are held as their coordinates in an orthonormal basis, which has no more rows than the
# design has rank.
plain_vifs <- function(train, weights, columns = seq_along(train$design$names)) {
  design <- train$design
  intercept <- has_level(train)
  if (!is_sparse(design$x)) {
    check_flaws(column_flaws(design$x, design$rows)[columns], design$names[columns])
  }
  factors <- factor_design(design, weights, intercept, train$threads, columns)
  kept <- match(factors$kept[factors$kept > 0L], columns)
  aliased <- setdiff(seq_along(columns), kept)
  combinations <- aliased[!columns[aliased] %in% constant_columns(design)]
  own <- slope_root(factors)
  root <- matrix(0, length(columns), length(kept))
  root[kept, ] <- own
  x <- t(root)
  x[, kept] <- from_core(invert_triangle(own, train$threads))
  if (length(combinations) > 0L) {
    centred <- function(at) weighted_columns(design, columns[at], weights, intercept)
    x[, combinations] <- multiply(t(multiply(centred(kept), own)), centred(combinations))
    aliased <- c(aliased, kept[is_combined(x, own, kept, combinations)])
  }
  assign <- design$assign[columns]
  vifs <- term_vifs(x, root, assign)
  vifs$vif[vifs$term %in% assign[aliased]] <- Inf
  vifs
}

# For each kept column, whether it is a part of any of the `combinations`.
is_combined <- function(x, root, kept, combinations) {
  lengths <- sqrt(colSums(x^2))
  parts <- abs(multiply(root, x[, combinations, drop = FALSE])) * lengths[kept]
  rowSums(parts > 1e-6 * rep(lengths[combinations], each = length(kept))) > 0
}

# The generalised VIF is det(V) det(G), for a term's blocks of the covariance V = root root' and of
# G = x'x. Both are taken in a basis of the term's span, since a column for each level has one
# column too many.
term_vifs <- function(x, root, assign) {
  is_first <- !duplicated(assign)
  vifs <- list(
    term = assign[is_first], vif = unname(colSums(x^2) * rowSums(root^2))[is_first],
    df = rep(1L, sum(is_first))
  )
  for (at in which(vifs$term %in% assign[!is_first])) {
    columns <- which(assign == vifs$term[at])
    decomposed <- qr(x[, columns, drop = FALSE])
    vifs$df[at] <- decomposed$rank
    if (decomposed$rank == 0L) next
    span <- qr.R(decomposed)[seq_len(decomposed$rank), , drop = FALSE]
    spread <- t(multiply(span, root[columns[decomposed$pivot], , drop = FALSE]))
    vifs$vif[at] <- prod(diag(qr(spread, LAPACK = TRUE)$qr)^2)
  }
  vifs
}
