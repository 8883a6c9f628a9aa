# The largest violation of the optimality conditions along a path, relative to lambda, computed
# from the objective's definition alone.
worst_violation <- function(fit, x, y, alpha = 1, family = "gaussian", weights = rep(1, nrow(x)),
                            offset = 0, factors = rep(1, ncol(x)), standardize = TRUE,
                            intercept = TRUE) {
  x <- as.matrix(x)
  w <- weights / sum(weights)
  means <- colSums(w * x)
  sds <- sqrt(colSums(w * sweep(x, 2, means)^2))
  varying <- apply(x, 2, function(column) any(column != column[1]))
  scales <- if (standardize) sds else rep(1, ncol(x))
  z <- sweep(sweep(x, 2, means * intercept), 2, scales, "/")[, varying, drop = FALSE]
  factors <- (factors / mean(factors))[varying]
  s_y <- 1
  if (family == "gaussian") s_y <- sqrt(sum(w * (y - offset - intercept * sum(w * (y - offset)))^2))
  truth <- if (is.factor(y)) outer(y, levels(y), "==") else y
  if (family == "binomial") truth <- truth[, 2]
  max(vapply(tuning(fit)$lambda, function(lambda) {
    b <- as.matrix(coef(fit, lambda = lambda))
    link <- cbind(1, x) %*% b + offset
    odds <- exp(link - apply(link, 1, max))
    residual <- truth - switch(family,
      gaussian = link,
      binomial = plogis(link),
      poisson = exp(link),
      multinomial = odds / rowSums(odds)
    )
    beta <- (b[-1, , drop = FALSE] * scales)[varying, , drop = FALSE]
    pull <- crossprod(z, w * residual) - lambda * (1 - alpha) / s_y * factors * beta
    lasso <- lambda * alpha * factors
    violations <- ifelse(beta == 0, pmax(abs(pull) - lasso, 0), abs(pull - lasso * sign(beta)))
    max(violations, intercept * abs(colSums(w * residual))) / lambda
  }, 0))
}

simulate_outcome <- function(x, family) {
  signal <- function() {
    link <- as.vector(
      x[, sample(ncol(x), min(5, ncol(x))), drop = FALSE] %*% rnorm(min(5, ncol(x)))
    )
    (link - mean(link)) / sd(link)
  }
  n <- nrow(x)
  switch(family,
    gaussian = 2 * signal() + rnorm(n),
    binomial = factor(rbinom(n, 1, plogis(2 * signal()))),
    poisson = rpois(n, exp(1 + signal() / 2)),
    multinomial = factor(max.col(2 * replicate(3, signal()) - log(rexp(3 * n))))
  )
}

# glmnet at a tight tolerance. From version 5 its settings go in `control`.
tight_glmnet <- function(fit, ...) {
  tight <- list(thresh = 1e-20, maxit = 1e8)
  if ("control" %in% names(formals(glmnet::glmnet))) tight <- list(control = tight)
  do.call(fit, c(list(...), tight))
}
