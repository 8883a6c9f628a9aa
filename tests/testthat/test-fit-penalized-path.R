test_that("the default fit is about as good as the best of a much longer grid", {
  withr::local_seed(1)
  cases <- expand.grid(
    design = c("plateau", "twins", "scales"), stringsAsFactors = FALSE,
    family = c("gaussian", "binomial", "poisson", "multinomial")
  )
  for (i in rep(seq_len(nrow(cases)), 2)) {
    case <- draw_hidden_case(cases$design[i], cases$family[i])
    fit <- function(...) do.call(fit_enet, c(case$arguments, list(...)))
    error <- function(...) test_error(..., x = case$x, y = case$y, family = cases$family[i])
    whole <- fit(folds = NULL)
    grid <- tuning(whole)$lambda[2] * 10^-seq(0, 16, by = 0.25)
    long <- suppressWarnings(fit(folds = NULL, lambda = grid))
    best <- min(error(long, lambda = tuning(long)$lambda))
    expect_lt(min(error(whole, lambda = tuning(whole)$lambda)), 1.05 * best, label = case$label)
    expect_lt(error(fit(folds = 5, metric = case$metric)), 1.2 * best, label = case$label)
  }
})

test_that("a plateau in the deviance is not the end of the path", {
  withr::local_seed(2)
  year <- sample(2010:2020, 1000, TRUE)
  data <- data.frame(year, y = (year - 2015) / 3 + ((year - 2015) / 3)^2 + rnorm(1000, sd = 0.3))
  for (learner in list(fit_lasso, fit_ridge, fit_enet)) {
    expect_equal(
      fitted(learner(y ~ year + I(year^2), data)), unname(fitted(lm(y ~ year + I(year^2), data))),
      tolerance = 0.05
    )
  }
})

test_that("a signal hides behind a held-out error that has already risen", {
  withr::local_seed(3)
  x <- cbind(matrix(rnorm(900 * 120, sd = 1e3), 900), rnorm(900))
  y <- 2 * x[, 121] + rnorm(900)
  for (outcome in list(y, y > 0)) {
    table <- tuning(fit_lasso(x, outcome, standardize = FALSE))
    expect_lt(min(table$estimate), 0.9 * min(table$estimate[table$lambda > 5]))
  }
})

test_that("a huge term leaves the others their path, and their held-out losses", {
  withr::local_seed(4)
  for (p in c(2, 700)) {
    x <- matrix(rnorm(200 * p), 200, dimnames = list(NULL, paste0("x", 1:p)))
    y <- 1e8 * x[, 1] + x[, 2] + rnorm(200, sd = 0.3)
    ids <- rep(1:4, 50)
    fit <- fit_lasso(x, y, keep = "x1", folds = ids)
    expect_equal(coef(fit)[["x2"]], 1, tolerance = 0.15)
    lambda <- tuning(fit)$lambda
    errors <- do.call(rbind, lapply(1:4, function(k) {
      part <- fit_lasso(x[ids != k, ], y[ids != k], keep = "x1", lambda = lambda, folds = NULL)
      predict(part, x[ids == k, ], lambda = lambda) - y[ids == k]
    }))
    expect_equal(tuning(fit)$estimate, unname(colMeans(errors^2)), tolerance = 1e-5)
    residuals <- predict(fit, x, lambda = lambda) - y
    expect_equal(tuning(fit)$train, unname(colMeans(residuals^2)), tolerance = 1e-5)
    expect_lt(min(tuning(fit_lasso(x, y, folds = ids))$estimate), 0.2)
  }
  noise <- 1e8 * x[, 1] + rnorm(200)
  expect_lt(min(tuning(fit_ridge(x[, 1:150], noise, keep = "x1"))$estimate[-1]), 1.3)
})

test_that("a metric that is flat at the start of a path does not end it", {
  withr::local_seed(5)
  y <- factor(rep(c("a", "b"), c(80, 20)))
  x <- matrix(rnorm(100 * 500), 100)
  x[y == "b", 1:100] <- x[y == "b", 1:100] + 0.8
  expect_lt(min(tuning(fit_ridge(x, y, metric = "error"))$estimate), 0.05)
})

test_that("a path of separable classes ends once little is left to gain", {
  skip_if_not_installed("ISLR2")
  table <- withr::with_seed(1, tuning(fit_lasso(ISLR2::Khan$xtrain, factor(ISLR2::Khan$ytrain))))
  expect_gt(min(table$lambda), 1e-4 * max(table$lambda))
  expect_lt(min(table$estimate), 0.1 * table$estimate[1])
})

test_that("any training rows are scored as a plain loop scores them", {
  withr::local_seed(6)
  drawn <- replicate(3, sort(sample(90, replace = TRUE)), simplify = FALSE)
  plans <- list(
    new_folds(lapply(drawn, setdiff, x = 1:90), drawn),
    new_folds(list(41:60, 61:80), list(1:40, 11:55)),
    new_folds(as.list(1:50)), new_folds(list(1:30, 31:60, 21:50, 70:90))
  )
  cases <- list(c("gaussian", 6), c("gaussian", 600), c("binomial", 200), c("multinomial", 8))
  for (case in cases) {
    x <- correlated_matrix(90, as.integer(case[2])) * rbinom(90 * as.integer(case[2]), 1, 0.4)
    y <- simulate_outcome(x, case[1])
    weights <- runif(90, 0.5, 2)
    problem <- plain_problem(y, case[1], ncol(x), weights)
    lambda <- c(0.2, 0.05)
    for (folds in plans) {
      checked <- seq_len(min(length(folds), 4))
      expected <- t(vapply(checked, function(k) {
        rows <- fold_training(folds, k, 90)
        out <- folds[[k]]
        fit <- fit_enet(x[rows, ], y[rows], weights = weights[rows], lambda = lambda, folds = NULL)
        colSums(weights[out] * do.call(rbind, lapply(out, function(i) {
          test_error(fit, x[i, , drop = FALSE], y[i], case[1], lambda)
        })))
      }, lambda))
      for (given in list(list(x), Matrix::Matrix(x, sparse = TRUE))) {
        path <- penalized_paths(given, problem, folds, 0.5, lambda, NULL, 1L)[[1]]
        expect_equal(path$held_out[checked, ], unname(expected), tolerance = 1e-4)
      }
    }
  }
})
