test_that("leaves and each tree's predictions are those of a plain walk", {
  withr::local_seed(1)
  x <- awkward_predictors(120)
  for (classes in c(0L, 2L, 4L)) {
    y <- awkward_outcome(x, classes)
    fit <- fit_forest(x, y, trees = 3, weights = if (classes == 2L) runif(120))
    leaves <- predict(fit, x, "leaves")
    each <- predict(fit, x, "trees")
    for (t in 1:3) {
      reached <- integer(120)
      walk_tree(fit$model$trees[[t]], x, function(rows, link, left) {
        if (is.null(left)) reached[rows] <<- max(reached) + 1L
      })
      expect_identical(match(leaves[, t], leaves[, t]), match(reached, reached))
      expected <- predict(one_tree(fit, t), x, if (classes <= 2L) "response")
      expect_equal(each[, t], as.vector(expected))
    }
  }
  expect_identical(dim(predict(fit, x[0, ], "leaves")), c(0L, 3L))
  new <- transform(x[1:2, ], group = c("a", "new"))
  expect_identical(is.na(quietly(predict(fit, new, "leaves"))[, 1L]), c(FALSE, TRUE))
})

test_that("quantiles are those of the outcomes that share a row's leaves", {
  withr::local_seed(2)
  data <- friedman_data(150)
  data$y <- round(data$y, 1L)
  new <- friedman_data(70)
  probs <- c(0, 0.9, 0.137, 0.5, 1)
  for (weights in list(rep(1, 150), rexp(150))) {
    fit <- fit_forest(y ~ ., data, trees = 7, weights = weights)
    own <- predict(fit, data, "leaves")
    expected <- t(apply(predict(fit, new, "leaves"), 1L, function(leaves) {
      shared <- t(own) == leaves
      shares <- weights * colSums(shared / rowSums(shared))
      order <- intersect(order(data$y), which(shares > 0))
      reached <- cumsum(shares[order]) / sum(shares) + 1e-13
      vapply(probs, function(prob) data$y[order][which(reached >= prob)[1L]], 0)
    }))
    colnames(expected) <- c("0%", "90%", "13.7%", "50%", "100%")
    expect_identical(predict(fit, new, "quantile", probs = probs), expected)
  }
  expect_honest_error(predict(fit, new, "quantile", probs = 2), "probs")
  expect_honest_error(predict(slim(fit), new, "quantile"), "slim")
  expect_honest_error(predict(fit, new, probs = 0.5), "probs")
})

test_that("balanced sampling draws equally from each class", {
  withr::local_seed(3)
  data <- iris[c(1:50, 51:80, 101:110), ]
  for (replace in c(TRUE, FALSE)) {
    fit <- fit_forest(
      Species ~ ., data, trees = 20, sample_fraction = "balanced", replace = replace
    )
    draws <- vapply(1:20, function(t) tree_bag(fit, t)$draws, integer(90))
    expect_true(all(rowsum(draws, data$Species) == if (replace) 10L else 6L))
    expect_identical(max(draws) > 1L, replace)
  }
  balanced <- function(...) fit_forest(..., data, trees = 2, sample_fraction = "balanced")
  pairs <- tree_bag(balanced(Species ~ ., groups = rep(1:45, each = 2L)), 1L)$draws
  expect_equal(as.vector(rowsum(pairs, data$Species)), rep(10, 3))
  expect_honest_error(balanced(Species ~ ., groups = rep(1:9, 10)), "one class")
  expect_honest_error(balanced(Sepal.Width ~ .), "for classes")
})

test_that("pilots raise mtry for a few signals among noise, and otherwise leave the root", {
  withr::local_seed(4)
  x <- matrix(runif(400 * 30), 400)
  sparse <- fit_forest(x, 5 * x[, 1L] + rnorm(400, sd = 0.3), trees = 100)
  expect_output(print(sparse), "mtry = 20 .of 5, 10, 20")
  on_noise <- replicate(5L, glance(fit_forest(x, rnorm(400), trees = 150))$mtry)
  expect_gte(sum(on_noise == 5L), 3L)
  expect_null(fit_forest(x, rnorm(400), trees = 100, mtry = "sqrt")$model$pilots)
  expect_identical(pilot_mtry(10000), c(100L, 400L, 800L))
})

test_that("pilots take larger nodes for a noisy outcome, unless the size is given", {
  withr::local_seed(6)
  data <- data.frame(a = runif(1600), b = runif(1600))
  data$y <- runif(1600) < data$a
  expect_output(print(fit_forest(y ~ ., data, trees = 80)), "min_split = 60 .of 2, 60")
  expect_true(all(fit_forest(y ~ ., data, trees = 80, min_split = 2)$model$pilots$min_split == 2L))
})

test_that("the tuned forest is the one that its mtry would give without pilots", {
  data <- withr::with_seed(5, friedman_data(200))
  tuned <- withr::with_seed(1, fit_forest(y ~ ., data, trees = 60, min_split = 6))
  fixed <- withr::with_seed(1, fit_forest(y ~ ., data, trees = 60, mtry = glance(tuned)$mtry))
  expect_s3_class(tuned$model$pilots, "data.frame")
  expect_identical(fitted(tuned), fitted(fixed))
})
