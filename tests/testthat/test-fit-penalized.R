test_that("Gaussian paths are optimal with duplicates, high correlation and many columns", {
  withr::local_seed(1)
  for_each_width(function() {
    for (shape in list(c(80, 9, 0.5), c(70, 60, 0.99), c(25, 1200, 0.5))) {
      x <- correlated_matrix(shape[1], shape[2], shape[3])
      x[, 2] <- x[, 1]
      y <- simulate_outcome(x, "gaussian")
      for (alpha in c(1, 0.4, 0.02, 0)) {
        # The last lambdas are so small that one last bit of each coefficient is up to 1e-8 of them.
        fit <- fit_enet(x, y, alpha = alpha, folds = NULL)
        expect_lt(worst_violation(fit, x, y, alpha, rounding = 4 * .Machine$double.eps), 1e-8)
      }
    }
  })
})

test_that("every family is optimal under random settings, dense and sparse", {
  withr::local_seed(2)
  for_each_width(function() {
    for (family in rep(c("gaussian", "binomial", "poisson", "multinomial"), 3)) {
      n <- sample(c(40, 150), 1)
      p <- sample(c(1, 8, 40, 300), 1)
      x <- correlated_matrix(n, p, sample(c(0, 0.95), 1)) * rbinom(n * p, 1, 0.4) *
        rep(runif(p, 0.5, 3), each = n)
      y <- simulate_outcome(x, family)
      settings <- list(
        alpha = sample(c(1, 0.5, 0), 1), family = family, weights = runif(n, 0.5, 2),
        standardize = runif(1) < 0.7, intercept = runif(1) < 0.7
      )
      if (family != "multinomial") settings$offset <- rnorm(n, sd = 0.2)
      factors <- runif(p, 0.5, 2) * c(p == 1 || n < 100, rep(1, p - 1))
      for (given in list(x, Matrix::Matrix(x, sparse = TRUE))) {
        fit <- do.call(
          fit_enet, c(list(given, y, penalty_factor = factors, folds = NULL), settings)
        )
        expect_lt(do.call(worst_violation, c(list(fit, x, y, factors = factors), settings)), 1e-5)
      }
    }
  })
})

test_that("tall fits, which take rough products, are optimal with nearly aliased columns", {
  withr::local_seed(3)
  for (gap in c(1, 1e-4)) {
    x <- correlated_matrix(3000, 50, 0.8)
    x[, 2] <- x[, 1] + gap * rnorm(3000)
    x[, 3] <- x[, 4] + x[, 5]
    for (family in c("binomial", "poisson", "multinomial")) {
      y <- simulate_outcome(x, family)
      fit <- fit_lasso(x, y, family = family, lambda = 0.5^(1:20), folds = NULL)
      expect_equal(nrow(tuning(fit)), 20)
      expect_lt(worst_violation(fit, x, y, family = family), 1e-5)
    }
  }
})

test_that("rough products stay within the tolerance of large unstandardised columns", {
  withr::local_seed(3)
  x <- 1e6 * correlated_matrix(3000, 60)
  y <- simulate_outcome(x, "binomial")
  fit <- fit_lasso(x, y, standardize = FALSE, lambda = 2e5 * 0.8^(0:40), folds = NULL)
  expect_lt(worst_violation(fit, x, y, family = "binomial", standardize = FALSE), 1e-5)
})

test_that("large sparse active sets are optimal in every family, whatever the scale", {
  withr::local_seed(3)
  for_each_width(function() {
    for (family in c("gaussian", "binomial", "poisson", "multinomial")) {
      x <- Matrix::rsparsematrix(400, 500, 0.02) * 10^sample(c(-60, 0, 60), 1)
      y <- simulate_outcome(x, family)
      if (family == "gaussian") y <- y * 10^sample(c(-60, 60), 1)
      settings <- list(
        alpha = sample(c(1, 0.5), 1), family = family, weights = runif(400, 0.5, 2),
        intercept = family != "gaussian"
      )
      factors <- runif(500, 0.5, 2)
      fit <- do.call(fit_enet, c(list(x, y, penalty_factor = factors, folds = NULL), settings))
      expect_gt(max(tuning(fit)$size), 100)
      expect_lt(do.call(worst_violation, c(list(fit, x, y, factors = factors), settings)), 1e-5)
    }
  })
})

test_that("sparse columns give the dense path when they are repeated or strongly correlated", {
  withr::local_seed(3)
  x <- as.matrix(Matrix::rsparsematrix(280, 150, 0.04))
  y <- simulate_outcome(x, "gaussian")
  for (given in list(cbind(x, -2 * x), cbind(x, x * rnorm(length(x), 1, 0.03)))) {
    dense <- fit_lasso(given, y, folds = NULL)
    lambda <- tuning(dense)$lambda[1:60]
    sparse <- fit_lasso(Matrix::Matrix(given, sparse = TRUE), y, lambda = lambda, folds = NULL)
    expect_lt(worst_violation(sparse, given, y), 1e-5)
    expect_equal(
      coef(sparse, lambda = lambda[60]), coef(dense, lambda = lambda[60]), tolerance = 1e-4
    )
  }
})

test_that("thousands of unpenalised dummies are fitted as their groups' means", {
  withr::local_seed(3)
  group <- rep(1:4100, 3)
  x <- cbind(Matrix::sparseMatrix(seq_along(group), group, x = 1), rnorm(12300))
  y <- rnorm(12300)
  fit <- fit_lasso(x, y, lambda = 1e4, penalty_factor = c(rep(0, 4100), 1), intercept = FALSE)
  expect_equal(unname(predict(fit, x)), ave(y, group), tolerance = 1e-9)
})

test_that("tall sparse least squares cross-validates as dense does, with rare and filled columns", {
  withr::local_seed(3)
  x <- as.matrix(Matrix::rsparsematrix(300, 40, 0.01, rand.x = rcauchy))
  x <- cbind(x, 1e6 + rnorm(300), c(0, rep(1, 299)), c(1e7, rnorm(299)), 5)
  y <- 1e4 + x[, 41] + rowSums(sign(x[, 1:9])) + rnorm(300)
  weights <- runif(300)
  for (folds in list(rep(1:5, 60), cv_folds(3, 2))) {
    fits <- lapply(list(x, Matrix::Matrix(x, sparse = TRUE)), function(given) {
      withr::with_seed(1, fit_lasso(given, y, weights = weights, folds = folds))
    })
    expect_equal(tuning(fits[[2]]), tuning(fits[[1]]), tolerance = 1e-7)
    expect_equal(coef(fits[[2]]), coef(fits[[1]]), tolerance = 1e-7)
  }
})

test_that("a large path that ends once it overfits chooses what the whole path chooses", {
  withr::local_seed(3)
  x <- Matrix::rsparsematrix(2000, 4000, 0.01)
  y <- simulate_outcome(x, "gaussian") + rnorm(2000, sd = 2)
  ids <- rep(1:2, 1000)
  short <- tuning(fit_lasso(x, y, folds = ids))
  whole <- tuning(fit_lasso(x, y, folds = ids, lambda = short$lambda[1] * 0.01^(0:99 / 99)))
  expect_lt(nrow(short), 100)
  expect_equal(which(short$chosen), which(whole$chosen))
  expect_equal(short$estimate, whole$estimate[seq_len(nrow(short))], tolerance = 1e-4)
})

test_that("coefficients and cross-validation curves equal glmnet's", {
  skip_if_not_installed("glmnet")
  withr::local_seed(4)
  x <- correlated_matrix(150, 12) + 1
  ids <- sample(rep(1:5, 30))
  weights <- runif(150, 0.5, 2)
  factors <- c(0, runif(11, 0.5, 2))
  lambda <- 0.3 * 0.6^(0:9)
  for (family in c("gaussian", "binomial", "poisson")) {
    y <- simulate_outcome(x, family)
    for (case in list(c(1, 1, 1), c(0.5, 1, 1), c(0, 1, 1), c(0.5, 0, 1), c(0.5, 1, 0))) {
      shared <- list(
        family = family, lambda = lambda, weights = weights, offset = rnorm(150, sd = 0.2),
        alpha = case[1], standardize = case[2] == 1, intercept = case[3] == 1
      )
      ours <- do.call(fit_enet, c(list(x, y, folds = ids, penalty_factor = factors), shared))
      peer <- do.call(
        tight_glmnet,
        c(list(glmnet::cv.glmnet, x, y, foldid = ids, penalty.factor = factors), shared)
      )
      tolerance <- if (family == "gaussian") 1e-7 else 1e-5
      expected <- as.matrix(coef(peer$glmnet.fit))
      expect_equal(coef(ours, lambda = lambda), expected, tolerance = tolerance, ignore_attr = TRUE)
      expect_equal(tuning(ours)$estimate, peer$cvm, tolerance = tolerance, ignore_attr = TRUE)
      expect_equal(
        tuning(ours)$std.error, peer$cvsd, tolerance = 10 * tolerance, ignore_attr = TRUE
      )
      expect_equal(coef(ours, lambda = "1se"), coef(ours, lambda = peer$lambda.1se))
    }
  }
})

test_that("a multinomial path equals glmnet's", {
  skip_if_not_installed("glmnet")
  withr::local_seed(5)
  x <- correlated_matrix(150, 8)
  y <- simulate_outcome(x, "multinomial")
  ids <- sample(rep(1:5, 30))
  lambda <- c(0.1, 0.05, 0.02)
  ours <- fit_lasso(x, y, lambda = lambda, folds = ids)
  peer <- tight_glmnet(
    glmnet::cv.glmnet, x, y, family = "multinomial", lambda = lambda, foldid = ids
  )
  expected <- as.matrix(do.call(cbind, coef(peer, s = 0.02)))
  expect_equal(coef(ours, lambda = 0.02), expected, tolerance = 1e-5, ignore_attr = TRUE)
  expect_equal(tuning(ours)$estimate, peer$cvm, tolerance = 1e-5, ignore_attr = TRUE)
})

test_that("tuning equals refitting each fold, whatever the engine, metric or outlier", {
  withr::local_seed(6)
  for (p in c(6, 400)) {
    x <- correlated_matrix(60, p)
    y <- simulate_outcome(x, "gaussian")
    x[1, 3] <- 1e7
    x[, 4] <- c(1, numeric(59))
    ids <- rep(1:4, 15)
    lambda <- c(0.5, 0.1)
    errors <- do.call(rbind, lapply(1:4, function(k) {
      part <- fit_enet(x[ids != k, ], y[ids != k], lambda = lambda, folds = NULL)
      predict(part, x[ids == k, ], lambda = lambda) - y[ids == k]
    }))
    tuned <- function(metric) tuning(fit_enet(x, y, lambda = lambda, folds = ids, metric = metric))
    expect_equal(tuned("mse")$estimate, unname(colMeans(errors^2)), tolerance = 1e-7)
    expect_equal(tuned("mae")$estimate, unname(colMeans(abs(errors))), tolerance = 1e-7)
    worst <- function(truth, estimate, weights) max(abs(truth - estimate))
    expect_equal(tuned(worst)$estimate, unname(apply(abs(errors), 2, max)), tolerance = 1e-7)
  }
})

test_that("ridge equals its closed form, and its leave-one-out equals refitting", {
  withr::local_seed(7)
  for (p in c(1, 3, 33, 66, 200)) {
    x <- correlated_matrix(70, p)
    y <- simulate_outcome(x, "gaussian")
    ridge <- function(...) fit_ridge(..., penalty_scale = "rss", standardize = FALSE)
    centred <- scale(x, scale = FALSE)
    expected <- solve(crossprod(centred) + diag(p), crossprod(centred, y))[, 1]
    expect_equal(coef(ridge(x, y, lambda = 1))[-1], expected, tolerance = 1e-10)
    left_out <- vapply(1:70, function(i) {
      predict(ridge(x[-i, , drop = FALSE], y[-i], lambda = 2), x[i, , drop = FALSE])
    }, 0)
    tuned <- ridge(x, y, lambda = c(2, 1), folds = "loo")
    expect_equal(tuning(tuned)$estimate[1], mean((y - left_out)^2), tolerance = 1e-10)
  }
})

test_that("lambda = 0 is least squares or maximum likelihood", {
  z <- numeric_data()
  withr::local_seed(8)
  expect_equal(coef(fit_ridge(y ~ ., z), lambda = 0), coef(lm(y ~ ., z)), tolerance = 1e-10)
  z$near <- z$a + 1e-6 * rnorm(40)
  expect_equal(coef(fit_lasso(y ~ ., z, lambda = 0)), coef(lm(y ~ ., z)), tolerance = 1e-6)
  expect_equal(
    coef(fit_lasso(y ~ ., z, lambda = 1:0), lambda = 0), coef(lm(y ~ ., z)), tolerance = 1e-6
  )
  for (family in c("binomial", "poisson")) {
    expected <- coef(glm(am ~ hp + qsec, family, mtcars, epsilon = 1e-13))
    expect_equal(coef(fit_lasso(am ~ hp + qsec, mtcars, family = family, lambda = 0)), expected)
  }
})

test_that("shifting or rescaling a column rescales the fit", {
  z <- numeric_data()
  moved <- transform(z, a = a + 1e9, b = b * 1e-8)
  for (outcome in list(z$y, z$y > 0)) {
    fit <- function(data) fit_enet(data[1:3], outcome, folds = rep(1:5, 8))
    expect_equal(coef(fit(moved))[-1], coef(fit(z))[-1] * c(1, 1e8, 1), tolerance = 1e-5)
  }
})

test_that("an automatic path starts at the null model and ends past the best lambda", {
  skip_if_not_installed("ISLR2")
  hitters <- na.omit(ISLR2::Hitters)
  for (seed in 1:20) {
    table <- withr::with_seed(seed, tuning(fit_ridge(Salary ~ ., hitters)))
    expect_lt(which(table$chosen), nrow(table))
    expect_equal(table$size[1], 0)
  }
})

test_that("a fold with a constant outcome, or without a class, still fits", {
  z <- numeric_data()
  withr::local_seed(9)
  outcomes <- list(
    gaussian = c(5, numeric(39)), poisson = c(5, numeric(39)), binomial = seq_len(40) == 1,
    binomial = seq_len(40) <= 3, multinomial = c("rare", rep(c("a", "b", "a"), 13))
  )
  for (i in seq_along(outcomes)) {
    expect_silent(fit <- fit_lasso(z[1:3], outcomes[[i]], family = names(outcomes)[i]))
    expect_true(all(is.finite(tuning(fit)$estimate)))
  }
  expect_honest_error(fit_lasso(z[1:3], numeric(40), family = "poisson"), "zero")
})

test_that("separated classes and huge counts are solved", {
  x <- as.matrix(numeric_data()[1:3])
  separated <- factor(x[, 1] > 0)
  fit <- fit_lasso(x, separated, lambda = 10^-(1:7), folds = NULL)
  expect_lt(worst_violation(fit, x, separated, family = "binomial"), 1e-5)
  counts <- round(exp(25 + 2 * x[, 1] + x[, 2]^2))
  fit <- fit_lasso(x, counts, family = "poisson", folds = NULL)
  expect_lt(worst_violation(fit, x, counts, family = "poisson"), 1e-5)
})

test_that("`keep` and `penalty_factor` act on whole terms", {
  withr::local_seed(10)
  cars <- transform(mtcars, cyl = factor(cyl))
  fit <- fit_lasso(mpg ~ ., cars, keep = "cyl", lambda = 100)
  expect_equal(selected_terms(fit), "cyl")
  expect_equal(fitted(fit), unname(fitted(lm(mpg ~ cyl, cars))))
  expect_false("wt" %in% selected_terms(fit_lasso(mpg ~ ., cars, penalty_factor = c(wt = Inf))))
  expect_honest_error(fit_lasso(mpg ~ ., cars, keep = "cly"), "cyl")
  expect_honest_error(fit_lasso(mpg ~ ., cars, penalty_factor = 1:3), "3 values")
})

test_that("several alphas are tuned on the same folds", {
  z <- numeric_data()
  both <- tuning(withr::with_seed(1, fit_enet(y ~ ., z, alpha = c(0.2, 1))))
  lasso <- tuning(withr::with_seed(1, fit_lasso(y ~ ., z)))
  expect_equal(both$estimate[both$alpha == 1], lasso$estimate)
  expect_equal(both$estimate[both$chosen], min(both$estimate))
})

test_that("sparse fits and a large leave-one-out ridge do not depend on the number of threads", {
  withr::local_seed(1)
  y <- rnorm(5000)
  wide <- Matrix::rsparsematrix(500, 2000, 0.01)
  tall <- Matrix::rsparsematrix(5000, 200, 0.1)
  square <- correlated_matrix(800, 750)
  tables <- lapply(1:2, function(threads) {
    lapply(FUN = tuning, list(
      fit_lasso(wide, y[1:500], folds = rep(1:2, 250), threads = threads),
      fit_lasso(tall, y, folds = rep(1:2, 2500), threads = threads),
      fit_ridge(square, y[1:800], folds = "loo", threads = threads)
    ))
  })
  expect_identical(tables[[1]], tables[[2]])
})

test_that("results do not depend on the number of threads", {
  withr::local_seed(11)
  cases <- list(list(3000, 150, "gaussian"), list(60, 3000, "gaussian"), list(800, 60, "binomial"))
  for (case in cases) {
    x <- correlated_matrix(case[[1]], case[[2]])
    y <- simulate_outcome(x, case[[3]])
    fits <- lapply(1:2, function(threads) withr::with_seed(1, fit_lasso(x, y, threads = threads)))
    expect_identical(fits[[1]][c("model", "tuning")], fits[[2]][c("model", "tuning")])
  }
})

test_that("another lambda is solved, and a slim fit says when it cannot be", {
  z <- numeric_data()
  fit <- withr::with_seed(1, fit_lasso(y ~ ., z))
  expect_equal(coef(fit, lambda = 0.123), coef(fit_lasso(y ~ ., z, lambda = 0.123)))
  expect_equal(colnames(predict(fit, z, lambda = c("min", "1se"))), c("min", "1se"))
  expect_equal(predict(slim(fit), z), fitted(fit))
  expect_honest_error(coef(slim(fit), lambda = 0.123), "slim")
  expect_honest_error(coef(fit_lasso(y ~ ., z, folds = NULL)), "No lambda was chosen")
})
