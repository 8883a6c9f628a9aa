test_that("with missing values, every node has the split that brute force finds", {
  withr::local_seed(1)
  cases <- expand.grid(classes = c(0L, 2L, 4L), weighted = c(FALSE, TRUE), min_leaf = c(1, 5))
  for (i in seq_len(nrow(cases))) {
    x <- awkward_predictors(400)
    y <- awkward_outcome(x, cases$classes[i])
    x <- with_gaps(cbind(x, pair = gl(2, 1, 400)), y)
    if (cases$min_leaf[i] > 1) x$group <- NULL
    weights <- if (cases$weighted[i]) rlnorm(400)
    expect_lt(split_shortfall(x, y, weights, cases$min_leaf[i]), 1e-9)
  }
})

test_that("with missing values, the fast searches grow the trees of the sorted search", {
  withr::local_seed(2)
  withr::defer(limit_split_searches(NULL))
  for (classes in c(0L, 5L)) {
    x <- awkward_predictors(900)
    y <- awkward_outcome(x, classes)
    x <- with_gaps(x, y)
    grow <- function(searches) {
      limit_split_searches(searches)
      withr::with_seed(1, fit_forest(x, y, trees = 3, mtry = 9))$model
    }
    expected <- grow(character())
    for_each_width(function() expect_identical(grow(NULL), expected))
  }
})

test_that("rows with gaps reach the leaves that a plain walk finds, alone or in a crowd", {
  withr::local_seed(3)
  x <- awkward_predictors(600)
  y <- awkward_outcome(x)
  x <- with_gaps(cbind(x, many = gl(60, 10)), y)
  fit <- fit_forest(x, y, trees = 1, mtry = 6)
  tree <- fit$model$trees[[1L]]
  expected <- numeric(600)
  walk_tree(tree, x, function(rows, link, left) {
    if (is.null(left)) expected[rows] <<- tree[[3L]][-link]
  })
  expect_identical(predict(fit, x), expected)
  expect_identical(vapply(1:20, function(i) predict(fit, x[i, ]), 0), expected[1:20])
})

test_that("where training saw no gap, a missing value follows the heavier side", {
  data <- data.frame(x = 1:40, g = gl(4, 10), y = rep(0:1, c(10, 30)))
  for (term in c("x", "g")) {
    grow <- function(...) fit_tree(reformulate(term, "y"), data, cost = 0, ...)
    new <- data.frame(x = NA, g = NA)
    expect_equal(predict(grow(), new), 1)
    expect_equal(predict(grow(weights = rep(c(9, 1), c(10, 30))), new), 0)
    expect_identical(predict(grow(na = "omit"), new), NA_real_)
  }
})

test_that("a tree can split on missingness itself, and its rules say where gaps go", {
  data <- data.frame(x = c(1:40, rep(NA, 20)), y = rep(c(0, 1, 9), each = 20))
  rules <- function(data) tree_rules(fit_tree(y ~ x, data, cost = 0))$rule
  expect_identical(
    rules(data), c("x is missing", "x is not missing & x <= 20.5", "x is not missing & x > 20.5")
  )
  expect_equal(predict(fit_tree(y ~ x, data, cost = 0), data.frame(x = c(-1e300, NA))), c(0, 9))
  data$y[41:60] <- 1
  expect_identical(rules(data), c("x <= 20.5", "(x > 20.5 or missing)"))
  data$x <- factor(c(rep(c("a", "b"), each = 10), rep(c("c", NA), each = 20)))
  expect_identical(rules(data), c("x in {a, b}", "(x = c or missing)"))
})

test_that("no row is dropped and no prediction is NA", {
  withr::local_seed(4)
  genotypes <- matrix(rbinom(100 * 400, 2, 0.3), 100)
  y <- genotypes[, 1L] + rnorm(100)
  genotypes[runif(length(genotypes)) < 0.005] <- NA
  fit <- expect_silent(fit_forest(genotypes, y, trees = 50))
  expect_identical(nobs(fit), 100L)
  expect_false(anyNA(predict(fit, genotypes)))

  data <- transform(airquality, empty = NA_real_, rare = factor(c("a", "b", rep(NA, 151))))
  fit <- fit_forest(Temp ~ . + log(Ozone), data, trees = 50)
  expect_output(print(fit), "153 rows.*Constant, so not used: empty")
  expect_false(anyNA(predict(fit, data)))
  expect_true(is.finite(cross_validate(fit, folds = 3)$estimate))
  expect_error(fit_lasso(Temp ~ ., airquality, na = "keep"), class = "honestfit_error")
})

test_that("informative gaps are used", {
  withr::local_seed(5)
  data <- friedman_data(500)
  data$c[data$y > quantile(data$y, 0.7)] <- NA
  error <- function(na) assess(fit_forest(y ~ c + noise, data, trees = 100, na = na))$estimate[1L]
  expect_lt(error("keep"), 0.5 * var(data$y))
  expect_lt(error("keep"), error("impute"))
})
