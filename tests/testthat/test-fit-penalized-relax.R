test_that("relax = 0 is the unpenalised fit of the selected columns", {
  withr::local_seed(1)
  for (family in rep(penalty_families(), 2)) {
    case <- draw_penalty_case(family, 200, sample(c(12, 600), 1))
    case$intercept <- TRUE
    fit <- fit_case(fit_lasso, case, relax = 0, folds = NULL, max_size = 8)
    for (lambda in some_lambdas(fit)[-1]) {
      used <- rowSums(case_state(fit, case, lambda = lambda, gamma = 1)$slopes != 0) > 0
      state <- case_state(fit, case, lambda = lambda)
      expect_equal(rowSums(state$slopes != 0) > 0, used)
      pull <- crossprod(case$x, state$residuals) / weighted_sds(case$x, case$weights)
      expect_lt(max(abs(pull[used, ])), 1e-6)
    }
  }
  fit <- fit_lasso(mpg ~ ., mtcars, lambda = 1, relax = 0)
  expect_equal(coef(fit)[coef(fit) != 0], coef(lm(reformulate(selected_terms(fit), "mpg"), mtcars)))
  fit <- fit_lasso(carb ~ ., mtcars, family = "poisson", lambda = 0.3, relax = 0)
  peer <- glm(reformulate(selected_terms(fit), "carb"), poisson, mtcars)
  expect_equal(coef(fit)[coef(fit) != 0], coef(peer), tolerance = 1e-6)
})

test_that("every candidate's errors are those of fitting it to each fold", {
  withr::local_seed(2)
  for (p in c(10, 700)) {
    x <- correlated_matrix(90, p)
    y <- simulate_outcome(x, "gaussian")
    folds <- rep_len(1:3, 90)
    predict_blend <- function(rows, lambda, gamma) {
      lasso <- coef(fit_lasso(x[rows, ], y[rows], lambda = lambda))
      chosen <- cbind(1, x)[rows, lasso != 0, drop = FALSE]
      refit <- replace(lasso, lasso != 0, lm.fit(chosen, y[rows])$coefficients)
      drop(cbind(1, x) %*% (gamma * lasso + (1 - gamma) * refit))
    }
    for (metric in c("mse", "mae")) {
      loss <- function(errors) mean(abs(errors)^if (metric == "mse") 2 else 1)
      table <- tuning(
        fit_lasso(x, y, lambda = c(1, 0.3), relax = c(0.3, 1), folds = folds, metric = metric)
      )
      expect_equal(table$gamma, c(1, 0.3, 1, 0.3))
      for (k in 1:4) {
        blend <- function(rows) predict_blend(rows, table$lambda[k], table$gamma[k])
        by_fold <- sapply(1:3, function(f) blend(folds != f))
        expect_equal(table$estimate[k], loss(y - by_fold[cbind(1:90, folds)]))
        expect_equal(table$train[k], loss(y - blend(1:90)))
      }
    }
  }
})

test_that("relaxed errors agree with a tightly converged glmnet", {
  skip_if_not_installed("glmnet")
  withr::local_seed(3)
  x <- correlated_matrix(200, 8)
  folds <- rep_len(1:4, 200)
  lambda <- c(0.15, 0.08, 0.03)
  for (family in c("gaussian", "binomial")) {
    y <- simulate_outcome(x, family)
    fit <- fit_lasso(x, y, lambda = lambda, relax = TRUE, folds = folds)
    peer <- tight_glmnet(
      glmnet::cv.glmnet, x, y, family = family, lambda = lambda, relax = TRUE, foldid = folds
    )
    theirs <- sapply(rev(peer$relaxed$statlist), `[[`, "cvm")
    expect_equal(tuning(fit)$estimate, as.vector(t(theirs)), tolerance = 1e-4)
  }
})

test_that("a refit that separates or interpolates leaves the penalised fit as the candidate", {
  withr::local_seed(4)
  fit <- expect_silent(fit_lasso(Species ~ ., iris, relax = 0))
  expect_equal(glance(fit)$gamma, 1)
  expect_gt(mean(predict(fit) == iris$Species), 0.9)
  expect_output(print(fit), "not relaxed")

  x <- cbind(correlated_matrix(200, 2), rare = rep(0:1, c(190, 10)))
  y <- runif(200) < plogis(2 * x[, 1]) | x[, "rare"] == 1
  fit <- fit_lasso(x, y, relax = 0, folds = NULL)
  table <- tuning(fit)
  has_rare <- coef(fit, lambda = table$lambda, gamma = 1)["rare", ] != 0
  expect_equal(table$gamma, as.double(has_rare | table$size == 0))

  x <- correlated_matrix(20, 200)
  y <- simulate_outcome(x, "gaussian")
  table <- tuning(fit_enet(x, y, alpha = 0.1, relax = TRUE, folds = NULL))
  expect_lt(max(table$size[table$gamma < 1]), 19)
  expect_gt(max(table$size), 19)
})

test_that("counts of successes give the fits of their expanded rows", {
  rows <- rep(rep(seq_len(nrow(esoph)), 2), c(esoph$ncases, esoph$ncontrols))
  long <- cbind(esoph[rows, 2:3], case = seq_along(rows) <= sum(esoph$ncases))
  learners <- list(
    function(...) fit_lasso(..., relax = 0.5), function(...) fit_lasso(..., adaptive = TRUE),
    function(...) fit_lasso(..., upper = 0.3), fit_group_lasso
  )
  for (learner in learners) {
    counted <- learner(cbind(ncases, ncontrols) ~ alcgp + tobgp, esoph, lambda = 0.02)
    expect_equal(coef(counted), coef(learner(case ~ ., long, lambda = 0.02)), tolerance = 1e-4)
  }
})

test_that("a refit keeps to the limits", {
  fit <- fit_lasso(mpg ~ wt + hp, mtcars, lambda = 1, relax = 0, lower = c(wt = -3.5))
  expect_identical(coef(fit)[["wt"]], -3.5)
  expect_equal(coef(fit)[-2], coef(lm(mpg + 3.5 * wt ~ hp, mtcars)))
})

test_that("gamma picks a candidate, and a slim fit keeps them all", {
  withr::local_seed(5)
  fit <- fit_lasso(mpg ~ ., mtcars, relax = TRUE, folds = 4)
  ends <- coef(fit, gamma = c(1, 0))
  expect_equal(coef(slim(fit), gamma = 0.4), drop(ends %*% c(0.4, 0.6)))
  expect_equal(coef(fit), coef(fit, lambda = glance(fit)$lambda, gamma = glance(fit)$gamma))
  expect_equal(mean(residuals(fit)^2), glance(fit)$train)
  expect_equal(
    coef(fit, lambda = 0.777, gamma = 0),
    coef(fit_lasso(mpg ~ ., mtcars, lambda = 0.777, relax = 0))
  )
  expect_s3_class(ggplot2::ggplot_build(autoplot(fit))$plot, "ggplot")
  expect_error(coef(fit_lasso(mpg ~ ., mtcars, lambda = 1), gamma = 0), "made with")
  expect_error(fit_lasso(mpg ~ ., mtcars, relax = 2), "from 0 to 1")
})

test_that("adaptive factors come from the ridge pilot of each training set", {
  withr::local_seed(6)
  for (p in c(8, 600)) {
    x <- correlated_matrix(90, p) * rep(runif(p, 1, 5), each = 90)
    y <- 100 * simulate_outcome(x, "gaussian")
    folds <- rep_len(1:3, 90)
    by_hand <- function(rows, lambda) {
      z <- scale(x[rows, ], scale = weighted_sds(x[rows, ], rep(1, sum(rows))))
      pilot <- solve(crossprod(z) / sum(rows) + diag(p / 90, p), crossprod(z, y[rows]) / sum(rows))
      factors <- weighted_sds(y[rows], rep(1, sum(rows))) / abs(as.vector(pilot))
      fit_lasso(x[rows, ], y[rows], lambda = lambda * mean(factors), penalty_factor = factors)
    }
    fit <- fit_lasso(x, y, adaptive = TRUE, folds = folds)
    lambda <- glance(fit)$lambda
    expect_equal(coef(fit), coef(by_hand(folds > 0, lambda)), tolerance = 1e-6)
    by_fold <- sapply(1:3, function(f) predict(by_hand(folds != f, lambda), x))
    expect_equal(glance(fit)$estimate, mean((y - by_fold[cbind(1:90, folds)])^2), tolerance = 1e-6)
  }
})

test_that("an adaptive path of any family is optimal for its pilot's factors", {
  withr::local_seed(7)
  for (family in rep(penalty_families(), 2)) {
    p <- sample(c(6, 150), 1)
    case <- draw_penalty_case(family, 80, p)
    fit <- fit_case(fit_lasso, case, adaptive = TRUE, folds = 3)
    scale <- fit$model$path$outcome_scale
    sds <- weighted_sds(case$x, case$weights)
    pilot <- case_state(fit_case(fit_ridge, case, lambda = scale * p / 80), case)$slopes * sds
    expect_equal(1 / fit$model$factors, unname(sqrt(rowSums(pilot^2))) / scale, tolerance = 1e-4)
    for (lambda in some_lambdas(fit, 3)) {
      state <- case_state(fit, case, lambda = lambda)
      pull <- crossprod(case$x, state$residuals) / sds
      held <- lambda * fit$model$factors
      unmet <- ifelse(state$slopes == 0, abs(pull) - held, abs(pull - held * sign(state$slopes)))
      expect_lt(max(unmet) / lambda, 3 * promised_violation(case))
    }
  }
})

test_that("on noise, neither the pilot nor the refit flatters the tuning error", {
  withr::local_seed(8)
  errors <- replicate(25, {
    x <- correlated_matrix(60, 150, 0)
    y <- rnorm(60)
    error <- function(...) glance(fit_lasso(x, y, folds = rep_len(1:5, 60), ...))$estimate / var(y)
    c(error(adaptive = TRUE), error(relax = TRUE)) - error()
  })
  expect_gt(min(rowMeans(errors)), -0.03)
})

test_that("only the polyhedral method refuses a fit that is not a plain lasso", {
  withr::local_seed(9)
  for (extra in list(list(relax = 0), list(adaptive = TRUE), list(lower = -1))) {
    fit <- do.call(fit_lasso, c(list(mpg ~ ., mtcars, lambda = 0.3), extra))
    expect_error(refit(fit, method = "polyhedral"), "does not apply")
    expect_setequal(setdiff(tidy(refit(fit))$term, "(Intercept)"), selected_terms(fit))
  }
})
