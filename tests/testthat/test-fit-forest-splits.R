test_that("the sorted search gives every node the split that brute force finds", {
  withr::local_seed(1)
  limit_split_searches(character())
  withr::defer(limit_split_searches(NULL))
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

test_that("each fast search grows the trees of the sorted search, at every width", {
  withr::local_seed(12)
  withr::defer(limit_split_searches(NULL))
  cases <- expand.grid(classes = c(0L, 2L, 3L, 7L, 14L), weighted = c(FALSE, TRUE), entropy = 0:1)
  cases <- cases[cases$classes > 0L | cases$entropy == 0L, ]
  for (i in seq_len(nrow(cases))) {
    n <- sample(c(40, 250, 900), 1L)
    x <- awkward_predictors(n)
    y <- awkward_outcome(x, cases$classes[i])
    settings <- list(
      weights = if (cases$weighted[i]) rlnorm(n, sdlog = 2), min_leaf = sample(c(1, 1, 4), 1L),
      split = c("gini", "entropy")[cases$entropy[i] + 1L], mtry = sample(ncol(x), 1L)
    )
    grow <- function(searches) {
      limit_split_searches(searches)
      withr::local_seed(i)
      rlang::inject(fit_forest(x, y, trees = 3, min_split = 2, !!!settings))$model
    }
    expected <- grow(character())
    for_each_width(function() {
      for (searches in list("count", "mask", "lane", "bucket", NULL)) {
        expect_identical(grow(searches), expected)
      }
    })
  }
})

test_that("the smallest nodes have the split that brute force finds", {
  withr::local_seed(8)
  for (classes in c(0L, 2L, 4L)) {
    x <- awkward_predictors(120)
    y <- awkward_outcome(x, classes)
    expect_lt(split_shortfall(x, y, min_split = 2), 1e-9)
    expect_lt(split_shortfall(x[c("group", "flag", "constant")], y, min_split = 2), 1e-9)
  }
})

test_that("with no predictor, the smallest node is a leaf", {
  data <- data.frame(y = 1:8)
  fit <- fit_forest(y ~ 1, data, trees = 1, replace = FALSE, sample_fraction = 1)
  expect_equal(predict(fit, data), rep(4.5, 8))
})

test_that("a factor whose levels have one mean is still split, which can open the way", {
  x <- expand.grid(a = gl(3, 1), b = gl(3, 1))
  y <- as.numeric(x$a == x$b)
  fit <- fit_forest(x, y, trees = 1, mtry = 2, min_split = 2, replace = FALSE, sample_fraction = 1)
  expect_identical(predict(fit, x), y)
})

test_that("columns with few values have the split that brute force finds, at every width", {
  withr::local_seed(9)
  values <- c(2, 16, 5, 90, 3, 17, 1, 33, 8, 2, 4, 60, 7, 2, 12, 3, 25, 6, 9)
  x <- as.data.frame(vapply(values, function(count) sample(count, 300, TRUE) - 20, numeric(300)))
  for (case in list(c(1, 3, 1), c(2, 4, 4), c(3, 12, 1), c(7, 3, 7), c(13, 5, 1), c(19, 7, 2))) {
    columns <- x[seq_len(case[1L])]
    y <- cut(rank(x[[1L]] + x[[2L]] / 8 + rnorm(300)), case[2L])
    for_each_width(function() {
      expect_lt(split_shortfall(columns, y, min_leaf = case[3L], min_split = 20), 1e-9)
    })
  }
})

test_that("whole numbers are ranked as any others are", {
  withr::local_seed(10)
  whole <- cbind(
    sample(-3:3, 400, TRUE), c(0, sample(-256:255, 399, TRUE)), c(0, sample(0:256, 398, TRUE), 256),
    rpois(400, 0.5) + 1e14, c(rpois(399, 3), 2.5), c(5, rep(0:1, 199), 1e-300)
  )
  y <- rnorm(400)
  links <- function(x) fit_tree(x, y, min_split = 2, min_leaf = 1, cost = 0)$model$trees[[1L]]$links
  expect_identical(links(whole), links(apply(whole, 2L, rank, ties.method = "min") + 0.25))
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

test_that("a tie among classes goes to the first column and the lowest cut", {
  for (copies in c(1, 200, 3000)) {
    x <- rep(1:6, each = copies)
    y <- factor(c("u", "v", "w")[(x + 1) %/% 2])
    for_each_width(function() {
      columns <- cbind(flat = 1, a = x, b = -x, c = x)
      fit <- fit_tree(columns, y, max_depth = 1, min_split = 2, min_leaf = 1, cost = 0)
      expect_equal(tree_rules(fit)$rule[1L], "a <= 2.5")
    })
  }
})

test_that("a forest charges a factor for each level past the eighth", {
  withr::local_seed(11)
  charged_away <- 0
  for (i in 1:60) {
    n <- c(14, 40, 150)[i %% 3 + 1]
    x <- data.frame(g = factor(rep_len(1:11, n)), z = runif(n))
    y <- x$z + rnorm(n, sd = sqrt(n) / 8)
    if (i > 20) y <- factor(y > median(y))
    split <- if (i > 40) "entropy" else "gini"
    fit <- fit_forest(
      x, y,
      trees = 1, mtry = 2, max_depth = 1, replace = FALSE, sample_fraction = 1, split = split
    )
    ones <- rep(1, n)
    best <- vapply(1:2, function(j) best_decrease(x[j], y, ones, ones, 1, split), 0)
    winner <- which.max(best - c(3 * node_impurity(y, ones, split) / n, 0))
    expect_equal(fit$model$impurity$importance, replace(c(0, 0), winner, best[winner]))
    charged_away <- charged_away + (winner != which.max(best))
  }
  expect_gt(charged_away, 5)
})

test_that("the forest is the same at every vector width and thread count", {
  withr::local_seed(5)
  x <- cbind(awkward_predictors(900), matrix(rnorm(900 * 9), 900), many = gl(30, 30))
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
