# The worst shortfall of a node's split from the best by brute force, relative to its impurity.
split_shortfall <- function(x, y, weights = NULL, min_leaf = 1, split = "gini") {
  fit <- fit_forest(
    x, y,
    trees = 1, mtry = ncol(x), min_split = 12, min_leaf = min_leaf, split = split, weights = weights
  )
  draws <- tree_bag(fit, 1L)$draws
  weights <- draws * (weights %||% 1)
  worst <- 0
  walk_tree(fit$model$trees[[1L]], x, rows = which(draws > 0), function(rows, link, left) {
    if (sum(draws[rows]) < 12 || length(unique(y[rows])) == 1L) {
      worst <<- max(worst, !is.null(left))
      return()
    }
    part <- lapply(x, `[`, rows)
    best <- best_decrease(part, y[rows], weights[rows], draws[rows], min_leaf, split)
    if (is.null(left) || min(sum(draws[rows][left]), sum(draws[rows][!left])) < min_leaf) {
      worst <<- max(worst, !is.null(left) || !is.na(best))
      return()
    }
    found <- split_decrease(left, y[rows], weights[rows], split)
    worst <<- max(worst, (best - found) / node_impurity(y[rows], weights[rows], split))
  })
  worst
}

test_that("every node has the split that brute force finds", {
  withr::local_seed(1)
  cases <- expand.grid(classes = c(0L, 2L, 5L), weighted = c(FALSE, TRUE), min_leaf = c(1, 5))
  for (i in seq_len(nrow(cases))) {
    x <- awkward_predictors(500)
    # Sorting the levels is exact only when any side may be a leaf.
    y <- awkward_outcome(x, cases$classes[i])
    if (cases$min_leaf[i] > 1) x$group <- NULL
    weights <- if (cases$weighted[i]) rlnorm(500, sdlog = 2)
    expect_lt(split_shortfall(x, y, weights, cases$min_leaf[i]), 1e-9)
  }
})

test_that("entropy splits are those of brute force", {
  withr::local_seed(2)
  x <- awkward_predictors(450)
  expect_lt(split_shortfall(x, awkward_outcome(x, 2L), split = "entropy"), 1e-9)
  expect_lt(split_shortfall(x, awkward_outcome(x, 4L), runif(450), split = "entropy"), 1e-9)
})

test_that("splits are exact whatever the outcome's scale, offset and outliers", {
  withr::local_seed(3)
  x <- awkward_predictors(450)
  y <- awkward_outcome(x)
  for (outcome in list(y * 1e90, y * 1e-90, y + 1e9, replace(y, 1:3, 1e12))) {
    expect_lt(split_shortfall(x, outcome), 1e-9)
  }
})

test_that("bounds never hide the best cut of a large node", {
  withr::local_seed(4)
  for (i in 1:24) {
    x <- data.frame(a = rnorm(700), b = rexp(700) * rbinom(700, 1, 0.6))
    y <- if (i %% 2 == 0) rt(700, 1 + i %% 3) else factor(sample(2 + i %% 5, 700, TRUE))
    weights <- if (i > 12) rlnorm(700) else rep(1, 700)
    fit <- fit_tree(x, y, max_depth = 1, min_leaf = 1, cost = 0, weights = weights)
    best <- best_decrease(x, y, weights / mean(weights), rep(1, 700), 1)
    expect_equal(sum(var_importance(fit)$importance), best)
  }
})

test_that("a tie goes to the first column and the lowest cut, in small nodes and in large", {
  for (copies in c(1, 200)) {
    x <- seq_len(6 * copies)
    y <- rep(c(0, 1, 0), each = 2 * copies)
    fit <- fit_tree(cbind(a = x, b = -x), y, max_depth = 1, min_split = 2, min_leaf = 1, cost = 0)
    expect_equal(tree_rules(fit)$rule[1L], paste("a <=", 2 * copies + 0.5))
  }
})

test_that("the forest is the same at every vector width and thread count", {
  withr::local_seed(5)
  x <- cbind(awkward_predictors(900), matrix(rnorm(900 * 9), 900))
  for (classes in c(0L, 2L, 6L)) {
    y <- awkward_outcome(x, classes)
    for (weights in list(NULL, runif(900))) {
      grow <- function(threads) {
        withr::local_seed(1)
        fit <- fit_forest(x, y, trees = 8, mtry = c(3, 7, 19), weights = weights, threads = threads)
        list(fit$model, fit$tuning, var_importance(fit), predict(fit, x, "response"))
      }
      expected <- grow(1)
      for_each_width(function() expect_identical(grow(2), expected))
    }
  }
})

test_that("more than 65,535 distinct values are told apart", {
  withr::local_seed(6)
  x <- data.frame(a = sample(70000), b = runif(70000))
  y <- as.numeric(x$a > 66000) + 3 * (x$a == 69990)
  expect_identical(predict(fit_tree(x, y, min_split = 2, min_leaf = 1, cost = 0), x), y)
  fit <- fit_forest(x, y, trees = 1, mtry = 2, min_split = 2)
  in_bag <- tree_bag(fit, 1L)$draws > 0
  expect_identical(predict(fit, x)[in_bag], y[in_bag])
})

test_that("factors with many levels are split into the right sets", {
  withr::local_seed(7)
  for (levels in c(51, 52, 64, 300)) {
    g <- factor(rep(seq_len(levels), 4))
    class <- factor(sample(rep_len(c("u", "v", "w"), levels))[g])
    fit <- fit_tree(data.frame(g), class, cost = 0)
    expect_identical(predict(fit, data.frame(g)), class)
    expect_equal(nrow(tree_rules(fit)), 3)
  }
})
