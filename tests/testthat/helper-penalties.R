# A random problem of one family: its `x`, its `y`, and the `arguments` of a fit to them.
draw_penalty_case <- function(family, n, p) {
  x <- correlated_matrix(n, p, sample(c(0, 0.8), 1)) * rbinom(n * p, 1, 0.7) *
    rep(10^runif(p, -1, 1), each = n)
  y <- if (family == "cox") {
    survival::Surv(round(rexp(n, exp(simulate_outcome(x, "gaussian") / 3)), 1) + 1, runif(n) < 0.8)
  } else {
    simulate_outcome(x, family)
  }
  list(
    x = x, y = y, family = family, weights = runif(n, 0.5, 2), is_sparse = runif(1) < 0.35,
    offset = if (family != "multinomial" && runif(1) < 0.5) rnorm(n, sd = 0.2),
    intercept = family == "cox" || runif(1) < 0.8
  )
}

penalty_families <- function() {
  c("gaussian", "binomial", "poisson", "multinomial", if (rlang::is_installed("survival")) "cox")
}

fit_case <- function(learner, case, ...) {
  learner(
    if (case$is_sparse) Matrix::Matrix(case$x, sparse = TRUE) else case$x, case$y,
    family = case$family, weights = case$weights, offset = case$offset,
    intercept = case$intercept, ...
  )
}

promised_violation <- function(case) {
  if (case$family == "gaussian" && !case$is_sparse) 1e-8 else 1e-5
}

# The `slopes` of a fit to a case, and the `residuals` whose products with a column are its pull:
# minus the gradient of half the mean deviance.
case_state <- function(fit, case, ...) {
  b <- as.matrix(coef(fit, ...))
  is_slope <- rownames(b) != "(Intercept)"
  slopes <- b[is_slope, , drop = FALSE]
  link <- case$x %*% slopes + rep(colSums(b[!is_slope, , drop = FALSE]), each = nrow(case$x)) +
    (case$offset %||% 0)
  y <- case$y
  odds <- exp(link - apply(link, 1, max))
  residuals <- switch(case$family,
    gaussian = y - link,
    binomial = (y == levels(y)[2]) - plogis(link),
    poisson = y - exp(link),
    multinomial = outer(y, levels(y), "==") - odds / rowSums(odds),
    cox = cbind(residuals(survival::coxph(y ~ offset(link[, 1]), weights = case$weights)))
  )
  list(slopes = slopes, residuals = residuals * case$weights / sum(case$weights))
}

# Some lambdas from all along a fit's path.
some_lambdas <- function(fit, count = 6) {
  lambda <- unique(tuning(fit)$lambda)
  lambda[unique(round(seq(1, length(lambda), length.out = count)))]
}

weighted_sds <- function(x, weights) {
  sqrt(diag(cov.wt(as.matrix(x), weights, method = "ML")$cov))
}
