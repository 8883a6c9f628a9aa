test_that("limited paths of every family are optimal and within their limits", {
  withr::local_seed(1)
  held <- 0
  for (family in rep(penalty_families(), 3)) {
    p <- sample(c(4, 25, 200), 1)
    case <- draw_penalty_case(family, sample(c(40, 120), 1), p)
    alpha <- sample(c(1, 1, 0.4, if (p < 200) 0), 1)
    sds <- weighted_sds(case$x, case$weights)
    lower <- unname(sample(c(0, -0.05, -Inf), p, TRUE) / sds)
    upper <- unname(sample(c(0, 0.1, 0.1, Inf), p, TRUE) / sds)
    fit <- fit_case(fit_enet, case, alpha = alpha, lower = lower, upper = upper, folds = 3)
    for (lambda in some_lambdas(fit)) {
      state <- case_state(fit, case, lambda = lambda)
      b <- state$slopes
      pull <- crossprod(case$x, state$residuals) / sds -
        lambda * (1 - alpha) / fit$model$path$outcome_scale * b * sds
      rise <- (pull - lambda * alpha * ifelse(b < 0, -1, 1))[b < upper]
      fall <- (-pull - lambda * alpha * ifelse(b > 0, -1, 1))[b > lower]
      expect_true(all(b >= lower & b <= upper))
      expect_lt(max(rise, fall, 0) / lambda, 3 * promised_violation(case))
      held <- held + sum(b != 0 & (b == lower | b == upper))
    }
  }
  expect_gt(held, 100)
})

test_that("limits agree with a tightly converged glmnet", {
  skip_if_not_installed("glmnet")
  withr::local_seed(2)
  x <- correlated_matrix(150, 12, 0.6) * rep(1:12, each = 150)
  for (family in c("gaussian", "binomial", "poisson")) {
    y <- simulate_outcome(x, family)
    lambda <- c(0.2, 0.05, 0.005)
    fit <- fit_lasso(x, y, family = family, lambda = lambda, lower = -0.02, upper = 0.03)
    peer <- tight_glmnet(
      glmnet::glmnet, x, y, family = family, lambda = lambda, lower.limits = -0.02,
      upper.limits = 0.03
    )
    theirs <- unname(as.matrix(coef(peer)))
    expect_equal(unname(coef(fit, lambda = lambda)), theirs, tolerance = 1e-4)
  }
})

test_that("limits are read by term or by column, and hold with no penalty", {
  fit <- fit_lasso(mpg ~ wt + hp, mtcars, lambda = 0, lower = c(wt = -2))
  expect_identical(coef(fit)[["wt"]], -2)
  expect_equal(coef(fit)[-2], coef(lm(mpg + 2 * wt ~ hp, mtcars)))
  expect_output(print(fit), "Limits on 1 column; held at one: wt")

  by_term <- fit_ridge(Petal.Length ~ Species, iris, lambda = 0.01, upper = c(Species = 0.5))
  expect_equal(max(coef(by_term)[-1]), 0.5)
  by_column <- fit_ridge(Petal.Length ~ Species, iris, lambda = 0.01, lower = c(Speciessetosa = 0))
  expect_identical(coef(by_column)[["Speciessetosa"]], 0)
})

test_that("limits that exclude zero or mean nothing are refused", {
  expect_error(fit_lasso(mpg ~ ., mtcars, lower = 1), "must be at most 0")
  expect_error(fit_lasso(mpg ~ ., mtcars, upper = c(wt = -1)), "must be at least 0")
  expect_error(fit_lasso(mpg ~ ., mtcars, lower = c(weight = 0)), "not a term")
  expect_error(fit_lasso(mpg ~ ., mtcars, lower = c(0, 0)), "2 values")
  expect_error(fit_lasso(mpg ~ ., mtcars, lower = NA), "one number")
  expect_error(fit_lasso(Species ~ ., iris, lower = 0, relax = TRUE), "a limit and no")
})

test_that("max_size ends the path just before it is passed", {
  withr::local_seed(3)
  for (family in penalty_families()) {
    case <- draw_penalty_case(family, 80, sample(c(30, 300), 1))
    whole <- tuning(fit_case(fit_lasso, case, folds = NULL))
    short <- tuning(fit_case(fit_lasso, case, folds = 3, max_size = 4))
    expect_equal(short$lambda, whole$lambda[seq_len(match(TRUE, whole$size > 4) - 1)])
  }
  fit <- fit_lasso(mpg ~ ., mtcars, max_size = 2)
  expect_gt(length(selected_terms(fit, lambda = 0.01)), 2)
  expect_error(fit_lasso(mpg ~ ., mtcars, lambda = 0.01, max_size = 2), "more coefficients")
})
