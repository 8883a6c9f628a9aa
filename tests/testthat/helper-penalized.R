# The largest violation of the optimality conditions along a path, relative to lambda, computed
# from the objective's definition alone.
worst_violation <- function(fit, x, y, alpha = 1, family = "gaussian", weights = rep(1, nrow(x)),
                            offset = 0, factors = rep(1, ncol(x)), standardize = TRUE,
                            intercept = TRUE, rounding = 0) {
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
    (max(violations, intercept * abs(colSums(w * residual))) - rounding * sum(abs(beta))) / lambda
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

# What the core is given for a default fit.
plain_problem <- function(y, family, columns, weights = rep(1, length(y))) {
  list(
    family = family, y = as.double(y) - is.factor(y), weights = weights, offset = 0 * weights,
    responses = if (family == "multinomial") nlevels(y) else 1L, penalty_factor = rep(1, columns),
    standardize = TRUE, intercept = TRUE, rss_scale = FALSE
  )
}

# Half of the signal enters the path at once, and half only far down it. Gives the `arguments` of a
# fit with random settings, a `metric` for it, and test rows.
draw_hidden_case <- function(design, family) {
  n <- 2600
  u <- rnorm(n)
  v <- if (design == "plateau") (u^2 - 1) / sqrt(2) else rnorm(n)
  gap <- 10^-runif(1, 2.5, 4.5)
  noise <- sample(c(0, 5, 40), 1)
  x <- cbind(matrix(rnorm(n * noise) * rbinom(n * noise, 1, 0.3), n), switch(design,
    plateau = cbind(1 / gap + u, (1 / gap + u)^2),
    twins = cbind(u, u + gap * v),
    scales = cbind(u / gap, v)
  ))
  link <- u + v
  y <- switch(family,
    gaussian = link + rnorm(n, sd = sample(c(0.01, 0.5), 1)),
    binomial = factor(rbinom(n, 1, plogis(1.5 * link))),
    poisson = rpois(n, exp(1 + link / 4)),
    multinomial = factor(max.col(1.5 * cbind(0, u, v) - log(rexp(3 * n))))
  )
  dimnames(x) <- NULL
  is_sparse <- runif(1) < 0.4
  if (is_sparse) x <- Matrix::Matrix(x, sparse = TRUE)
  alpha <- sample(c(1, 0.5, 0), 1)
  list(
    arguments = list(
      x[1:600, ], y[1:600], family = family, alpha = alpha, standardize = design != "scales"
    ),
    metric = sample(list(NULL, if (is.factor(y)) "brier" else "mae"), 1)[[1]],
    x = x[-(1:600), ], y = y[-(1:600)],
    label = paste(design, family, "gap", signif(gap, 2), "alpha", alpha, "noise", noise, is_sparse)
  )
}

# The mean deviance on these rows, at the chosen lambda or at each that is given.
test_error <- function(fit, x, y, family, lambda = NULL) {
  if (family == "multinomial") {
    return(vapply(lambda %||% list(NULL), function(value) {
      probabilities <- predict(fit, x, type = "prob", lambda = value)
      -2 * mean(log(pmax(probabilities[cbind(seq_along(y), as.integer(y))], 1e-15)))
    }, 0))
  }
  links <- as.matrix(predict(fit, x, type = "link", lambda = lambda))
  colMeans(switch(family,
    gaussian = (y - links)^2,
    poisson = 2 * (y * (log(pmax(y, 1e-300)) - links) - y + exp(links)),
    binomial = -2 * log(pmax(plogis(links * (2 * as.integer(y) - 3)), 1e-15))
  ))
}
