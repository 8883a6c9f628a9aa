# The definition, for one k and an outcome of one or more columns.
brute_force <- function(x, y, new, k, w = rep(1, nrow(x)), standardize = TRUE) {
  y <- as.matrix(y)
  varies <- apply(x, 2, function(column) any(column != column[1]))
  scales <- if (standardize) sqrt(diag(cov.wt(x, w / sum(w), method = "ML")$cov)) else 1
  predictions <- apply(new, 1, function(row) {
    distances <- colSums(((t(x) - row) / scales)[varies, , drop = FALSE]^2)
    last <- sort(distances)[k]
    tied <- abs(distances - last) <= 1e-11 * last
    closer <- distances < last & !tied
    shares <- w * (closer + tied * (k - sum(closer)) / sum(tied))
    colSums(y * shares) / sum(shares)
  })
  unname(if (ncol(y) > 1) t(predictions) else predictions)
}

test_that("predictions equal brute force, with ties, weights and outliers", {
  withr::local_seed(1)
  draws <- list(
    function(n, p) matrix(rnorm(n * p), n),
    function(n, p) matrix(sample(4, n * p, TRUE) / 10, n),
    function(n, p) matrix(rcauchy(n * p), n),
    function(n, p) matrix(1e3 * rbinom(n, 1, 0.5) + 1e-3 * rnorm(n * p), n)
  )
  for (draw in draws) {
    for (p in c(1, 3, 18)) {
      n <- sample(c(20, 330, 700), 1)
      x <- draw(n, p)
      new <- rbind(draw(70, p), x[1, ])
      y <- rnorm(n)
      w <- runif(n)
      k <- sample(c(1, 7, n %/% 3), 1)
      standardize <- runif(1) < 0.7
      expected <- brute_force(x, y, new, k, w, standardize)
      fit <- fit_knn(x, y, k = k, weights = w, standardize = standardize)
      for_each_width(function() expect_equal(predict(fit, new), expected))
      expect_equal(predict(fit, new[1:2, , drop = FALSE]), expected[1:2])
    }
  }
})

test_that("class shares equal brute force, and do not depend on the reference level", {
  fit <- fit_knn(Species ~ ., iris, k = 9)
  x <- as.matrix(iris[1:4])
  expected <- brute_force(x, diag(3)[iris$Species, ], x, 4)
  expect_equal(unname(predict(fit, iris, type = "prob", k = 4)), expected)
  d <- mixed_data(50)
  releveled <- transform(d, g = relevel(g, "c"))
  expect_equal(fitted(fit_knn(y ~ a + g, d, k = 5)), fitted(fit_knn(y ~ a + g, releveled, k = 5)))
})

test_that("each fold learns its own scaling, under leave-one-out too", {
  withr::local_seed(1)
  x <- cbind(round(rnorm(90), 1), rexp(90)^3 > 1, c(1e3, rnorm(89)) %/% 2, 1:90 == 2)
  y <- x[, 1] + rnorm(90)
  w <- runif(90)
  k <- c(1, 4, 15)
  for (ids in list(rep_len(1:3, 90), 1:90)) {
    errors <- vapply(k, function(one) {
      predictions <- unsplit(lapply(split(1:90, ids), function(out) {
        brute_force(x[-out, ], y[-out], x[out, , drop = FALSE], one, w[-out])
      }), ids)
      weighted.mean((y - predictions)^2, w)
    }, 0)
    table <- tuning(fit_knn(x, y, k = k, weights = w, folds = ids))
    expect_equal(table$estimate, errors)
    expect_equal(table$train[2], weighted.mean((y - brute_force(x, y, x, 4, w))^2, w))
  }
})

test_that("identical rows share the weight, and a row is left out by its index", {
  d <- data.frame(x = rep(0:1, c(1100, 2)), y = c(1:1100, 0, 10))
  expect_equal(predict(fit_knn(y ~ x, d, k = 3), data.frame(x = 0:1)), c(550.5, 560.5 / 3))
  left_out <- learner_knn()$diagnostic_fitted(fit_knn(y ~ x, d, k = 1))
  expect_equal(left_out[c(1, 1101, 1102)], c(mean(2:1100), 10, 0))
})

test_that("k runs from 1 to 50, and further while the best is at the end", {
  withr::local_seed(1)
  x <- matrix(runif(3000))
  expect_identical(tuning(fit_knn(x, sin(30 * x[, 1])))$k, 1:50)
  table <- tuning(fit_knn(x, x[, 1] + rnorm(3000)))
  expect_gt(table$k[table$chosen], 50)
  expect_lt(table$k[table$chosen], max(table$k))
  expect_identical(max(tuning(fit_knn(mpg ~ wt, mtcars, folds = 4))$k), 24L)
  pick <- function(rule) glance(fit_knn(mpg ~ wt, mtcars, folds = "loo", rule = rule))$k
  expect_gt(pick("1se"), pick("min"))
})

test_that("constant, shifted, missing and far-off values are handled", {
  z <- transform(numeric_data(), a = round(a * 64) / 64, flat = 1)
  fit <- fit_knn(y ~ ., z, k = 3)
  moved <- transform(z, a = a + 1e9, b = b * 1e-80)
  expect_equal(fitted(fit_knn(y ~ ., moved, k = 3)), fitted(fit))
  expect_equal(predict(fit_knn(y ~ flat, z, k = 3), z[1, ]), mean(z$y))
  new <- transform(z[1:3, ], flat = c(NA, 5, 1), a = c(a[1], NA, 1e300))
  expect_equal(predict(slim(fit), new), c(fitted(fit)[1], NA, mean(z$y)))
})

test_that("threads do not change the result", {
  withr::local_seed(1)
  x <- correlated_matrix(2000, 6)
  fits <- lapply(1:2, function(threads) {
    withr::with_seed(1, fit_knn(x, x[, 1] + sin(1:2000) > 0, threads = threads))
  })
  expect_identical(tuning(fits[[1]]), tuning(fits[[2]]))
})

test_that("bad settings and damaged fits are refused", {
  z <- numeric_data()
  expect_honest_error(fit_knn(y ~ ., z, k = 41), "40 training rows")
  expect_honest_error(fit_knn(y ~ ., z, k = 0), "at least 1")
  expect_honest_error(fit_knn(y ~ ., z, folds = NULL), "one number")
  fit <- fit_knn(Species ~ ., iris, k = 3)
  for (damage in list(list(y = rep(7, 150)), list(x = list(1:3)), list(x = list(rep(NaN, 150))))) {
    broken <- fit
    broken$model[names(damage)] <- damage
    expect_honest_error(predict(broken, iris))
  }
})

test_that("it prints, summarises and plots", {
  withr::local_seed(1)
  fit <- fit_knn(mpg ~ wt + factor(cyl), mtcars)
  expect_output(print(summary(fit)), "tuned from 1 to")
  for (type in c("tuning", "residuals", "qq", "scale", "terms")) expect_draws(autoplot(fit, type))
})

test_that("any resamples are scored as a loop of fits on their training rows is", {
  withr::local_seed(5)
  data <- friedman_data(90)
  weights <- runif(90)
  train <- function(rows, k) fit_knn(data[rows, 1:4], data$y[rows], weights = weights[rows], k = k)
  fit <- train(1:90, c(1, 4, 15))
  for (folds in uneven_resamples(90)) {
    expect_tuning_of_loop(fit, folds, data, weights, function(rows, row) train(rows, row$k))
  }
})

test_that("the default range of k ends at the smallest training set", {
  withr::local_seed(6)
  fit <- fit_knn(y ~ ., friedman_data(60))
  folds <- new_folds(list(21:30, 31:40), list(1:20, 1:30))
  expect_equal(tune_k(fit$model, fit_training(fit), folds, NULL)$k, 1:20)
})
