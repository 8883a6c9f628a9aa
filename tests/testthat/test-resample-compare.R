test_that("cross-validation equals a plain loop, with paired differences", {
  z <- numeric_data()
  ids <- rep(1:5, 8)
  loop <- function(formula) {
    vapply(1:5, function(k) {
      model <- lm(formula, z[ids != k, ])
      c(mean((z$y[ids == k] - predict(model, z[ids == k, ]))^2), mean(residuals(model)^2))
    }, numeric(2))
  }
  small <- loop(y ~ a)
  large <- loop(y ~ a + b)
  result <- compare_fits(y ~ a, own = function(data) lm(y ~ a + b, data), data = z, folds = ids)
  expect_equal(result$model, c("a", "own"))
  expect_equal(result$estimate, c(mean(small[1, ]), mean(large[1, ])))
  expect_equal(result$train, c(mean(small[2, ]), mean(large[2, ])))
  expect_equal(result$std.error[1], sd(small[1, ]) / sqrt(5))
  expect_equal(result$difference, c(mean(small[1, ] - large[1, ]), 0))
  expect_equal(result$difference.se[1], sd(small[1, ] - large[1, ]) / sqrt(5))
  expect_equal(mean(subset(augment(result), model == "a")$.resid^2), result$estimate[1])
})

all_fits <- function(formula, data, ...) {
  list(
    lasso = fit_lasso(formula, data, folds = 3, ...),
    ridge = fit_ridge(formula, data, folds = 3, ...),
    stepwise = fit_stepwise(formula, data, folds = 3, ...),
    knn = fit_knn(formula, data, folds = 3, ...),
    tree = fit_tree(formula, data, folds = 3, ...),
    forest = fit_forest(formula, data, trees = 30, ...)
  )
}

test_that("a held-out row's outcome never reaches its prediction, nor its predictors another's", {
  withr::local_seed(1)
  z <- transform(numeric_data(), b = replace(b, 5:9, NA))
  changed <- transform(z, y = replace(y, 1, 1e4), b = replace(b, 5, 50))
  held_out <- function(data) {
    fits <- c(
      all_fits(y ~ ., data, na = "impute"), list(subset = fit_subset(y ~ ., data, na = "impute"))
    )
    result <- withr::with_seed(2, compare_fits(fits, folds = rep(1:4, 10)))
    subset(augment(result), .fold == 1 & .row != 5)$.fitted
  }
  expect_identical(held_out(changed), held_out(z))
})

test_that("no learner finds signal in 5,000 columns of noise", {
  withr::local_seed(1)
  noise <- data.frame(matrix(rnorm(60 * 5000), 60), y = rnorm(60))
  result <- compare_fits(all_fits(y ~ ., noise), folds = 4, metric = "rsq")
  expect_true(all(result$estimate < result$std.error))
})

test_that("leave-one-out equals refitting, with a lone level, weights and moving knots", {
  d <- transform(numeric_data(), g = c("lone", rep(c("u", "v", "w"), 13)), w = rep(1:2, 20))
  for (formula in c(y ~ poly(a, 2) + g, y ~ splines::ns(a, 3))) {
    refits <- lapply(1:40, function(i) fit_linear(formula, d[-i, ], weights = w))
    errors <- d$y - suppressWarnings(vapply(1:40, function(i) predict(refits[[i]], d[i, ]), 0))
    result <- cross_validate(fit_linear(formula, d, weights = w), folds = "loo")
    expect_equal(augment(result)$.resid, errors)
    expect_equal(result$estimate, weighted.mean(errors^2, d$w))
    expect_equal(result$train, mean(vapply(refits, function(fit) tuning(fit)$train, 0)))
  }
  own <- cross_validate(function(data) lm(y ~ g, data), d, folds = "loo", metric = "rmse")
  expect_equal(own$estimate, sqrt(cross_validate(y ~ g, d, folds = "loo")$estimate))
})

test_that("users' models are scored on the response scale, and others are refused", {
  ids <- rep(1:4, 8)
  counts <- compare_fits(
    fit_linear(carb ~ hp, mtcars, family = "poisson"), function(data) glm(carb ~ hp, poisson, data),
    folds = ids
  )
  expect_equal(counts$estimate[2], counts$estimate[1], tolerance = 1e-6)
  cars <- transform(mtcars, vs = factor(vs, labels = c("no", "yes")))
  closure <- function(data) {
    model <- glm(vs ~ mpg, binomial, data)
    function(newdata) predict(model, newdata, type = "response")
  }
  alone <- cross_validate(closure, cars, folds = ids, outcome = "vs")
  expect_equal(alone$metric, "brier")
  expect_equal(
    alone$estimate, cross_validate(vs ~ mpg, cars, folds = ids)$estimate, tolerance = 1e-6
  )
  expect_honest_error(cross_validate(closure, cars), "outcome")
  expect_honest_error(cross_validate(function(data) 1, cars, outcome = "vs"), "must return")
  expect_honest_error(cross_validate(lm(mpg ~ wt, cars)), "Wrap it")
  expect_equal(cross_validate(vs ~ 1, cars, folds = 4, metric = "auc")$estimate, 0.5)
})

test_that("a formula takes the classes of the fit beside it, and learners can be spliced", {
  learners <- list(fit_linear(am ~ hp, mtcars, family = "binomial"), am ~ hp)
  expect_equal(compare_fits(!!!learners, folds = 4)$difference, c(0, 0))
})

test_that("a learner that fails is named, and the others are kept", {
  fussy <- function(data) if (nrow(data) < 40) stop("too {few}") else lm(y ~ a, data)
  expect_warning(
    result <- compare_fits(fussy, y ~ a, data = numeric_data()), "fussy.*fold 1.*too \\{few\\}"
  )
  expect_equal(is.na(result$estimate), c(TRUE, FALSE))
  expect_s3_class(autoplot(result), "ggplot")
})

test_that("learners are compared on shared rows, and only with the same outcome and groups", {
  z <- transform(numeric_data(), b = replace(b, 1:4, NA), id = rep(1:10, 4))
  result <- compare_fits(y ~ a, y ~ a + b, data = z, folds = "loo")
  expect_equal(result$estimate[1], cross_validate(y ~ a, z[-(1:4), ], folds = "loo")$estimate)
  expect_honest_error(compare_fits(y ~ a, abs(y) ~ a, data = z), "different outcomes")
  grouped <- fit_lasso(y ~ a + c, z, groups = id)
  expect_honest_error(compare_fits(grouped, fit_linear(y ~ a, z)), "different groups")
  rows <- augment(compare_fits(grouped, y ~ a, folds = 5))
  expect_true(all(tapply(rows$.fold, z$id[rows$.row], function(fold) length(unique(fold))) == 1))
  expect_honest_error(compare_fits(grouped, fold = 3), "folds")
})

test_that("a class of one row is still scored", {
  d <- transform(numeric_data(), y = c("lone", rep(c("u", "v", "v"), 13)))
  result <- suppressWarnings(compare_fits(fit_lasso(y ~ ., d), fit_knn(y ~ ., d), folds = 4))
  expect_equal(subset(augment(result), .row == 1)$.prob_lone, c(0, 0))
})

test_that("bias and variance match the closed forms of least squares and ridge", {
  withr::local_seed(1)
  x <- data.frame(a = rnorm(30), b = rnorm(30))
  truth <- function(data) 2 * data$a - data$b + data$a^2
  ridge <- fit_ridge(
    y ~ ., cbind(x, y = rnorm(30)), lambda = 20, penalty_scale = "rss", standardize = FALSE
  )
  result <- bias_variance(list(y ~ a + b, ridge), truth, x, sigma = 2, times = 400)
  centred <- scale(x, scale = FALSE)
  for (i in 1:2) {
    hat <- 1 / 30 + centred %*% solve(crossprod(centred) + diag(c(0, 20)[i], 2), t(centred))
    expect_lt(
      abs(result$bias2[i] - mean((hat %*% truth(x) - truth(x))^2)), 4 * result$bias2.se[i] + 0.003
    )
    expect_lt(abs(result$variance[i] - 4 * sum(hat^2) / 30), 4 * result$variance.se[i])
  }
  expect_equal(result$mse, result$bias2 + result$variance + 4)
})

test_that("a cubic truth shows underfitting, the right model and overfitting", {
  withr::local_seed(1)
  result <- bias_variance(
    c(poly_formulas(y ~ x, c(1, 3, 8)), own = function(data) lm(y ~ poly(x, 3), data)),
    function(data) data$x^3, function() data.frame(x = runif(40, -2, 2)),
    sigma = 1, times = 30
  )
  expect_equal(which.min(result$mse[1:3]), 2)
  expect_gt(result$bias2[1], result$variance[1])
  expect_gt(result$variance[3], result$bias2[3])
  expect_equal(result$mse[4], result$mse[2])
  for (type in c("parts", "curves")) expect_silent(ggplot2::ggplot_build(autoplot(result, type)))
})

test_that("a strong term is always selected, and noise is not", {
  withr::local_seed(1)
  z <- numeric_data()
  frequency <- selection_frequency(fit_lasso(y ~ ., z, lambda = 0.6), times = 20)
  expect_equal(frequency$term[c(1, 3)], c("a", "c"))
  expect_equal(frequency$frequency[1], 1)
  expect_lt(frequency$frequency[3], 0.5)
  own <- function(data) fit_lasso(y ~ ., data, lambda = 0.6)
  expect_equal(selection_frequency(own, 5, z)$frequency[1], 1)
})
