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
  check_fit(fit)
  weights <- working_weights(fit)
  labels <- fit$recipe$spec$labels
  title <- "Variance inflation factors"
  if (fit$recipe$learner == "linear" || !isTRUE(learner_of(fit$recipe)$linear)) {
    vifs <- plain_vifs(fit_training(fit, encoding = "contrasts"), weights)
    columns <- list(term = labels[vifs$term], vif = vifs$vif, df = vifs$df)
    return(new_result(columns, "collinearity", title, vif_notes(vifs)))
  }
  vifs <- damped_vifs(fit, weights)
  full <- if (has_small_design(fit)) plain_vifs(fit_training(fit, encoding = "contrasts"), weights)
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

damped_vifs <- function(fit, weights) {
  train <- fit_training(fit)
  columns <- active_columns(fit)
  diagonal <- ridge_diagonal(fit, train)[columns]
  if (any(diagonal > 0)) {
    x <- weighted_columns(train$design, columns, weights, train$spec$intercept)
    root <- t(ridge_influence(x, diagonal, train$threads))
    return(term_vifs(x, root, train$design$assign[columns]))
  }
  aliased <- which(is.na(chosen_coefficients(fit)[-1L, 1L]))
  if (length(aliased) > 0L) {
    # A column for each level would make every factor look aliased.
    terms <- train$design$assign[c(columns, aliased)]
    train <- fit_training(fit, encoding = "contrasts")
    columns <- which(train$design$assign %in% terms)
  }
  plain_vifs(train, weights, columns)
}

plain_vifs <- function(train, weights, columns = seq_along(train$design$names)) {
  intercept <- train$spec$intercept
  x <- weighted_columns(train$design, columns, weights, intercept)
  check_flaws(column_flaws(list(x), nrow(x)), colnames(x))
  factors <- factor_design(train$design, weights, intercept, train$threads, columns)
  kept <- match(factors$kept[factors$kept > 0L], columns)
  root <- matrix(0, length(columns), factors$rank)
  root[kept, ] <- factors$root[factors$kept > 0L, ]
  assign <- train$design$assign[columns]
  vifs <- term_vifs(x, root, assign)
  constant <- which(columns %in% constant_columns(train$design))
  vifs$vif[vifs$term %in% assign[dependent_columns(x, root, kept, constant)]] <- Inf
  vifs
}

# The aliased columns, and those that any of them is a combination of.
dependent_columns <- function(x, root, kept, constant) {
  aliased <- setdiff(seq_len(ncol(x)), kept)
  combinations <- setdiff(aliased, constant)
  if (length(combinations) == 0L) {
    return(aliased)
  }
  lengths <- sqrt(colSums(x^2))
  loadings <- multiply(root, multiply(t(multiply(x, root)), x[, combinations, drop = FALSE]))
  shares <- abs(loadings) * lengths / rep(lengths[combinations], each = ncol(x))
  c(aliased, which(rowSums(shares > 1e-6) > 0))
}

# The generalised VIF is det(V) det(G), for a term's blocks of the covariance V = root root' and of
# G = x'x. Both are taken in a basis of the term's span, since a column for each level has one
# column too many.
term_vifs <- function(x, root, assign) {
  members <- split.default(seq_along(assign), assign)
  parts <- vapply(members, function(columns) {
    if (length(columns) == 1L) {
      return(c(sum(x[, columns]^2) * sum(root[columns, ]^2), 1))
    }
    decomposed <- qr(x[, columns, drop = FALSE])
    span <- qr.R(decomposed)[seq_len(decomposed$rank), , drop = FALSE]
    spread <- t(span %*% root[columns[decomposed$pivot], , drop = FALSE])
    c(prod(diag(qr.R(qr(spread, LAPACK = TRUE)))^2), decomposed$rank)
  }, numeric(2L))
  list(term = as.integer(names(members)), vif = unname(parts[1L, ]), df = as.integer(parts[2L, ]))
}
