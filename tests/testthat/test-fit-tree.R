test_that("the pruning path and the pruned trees are rpart's", {
  skip_if_not_installed("rpart")
  withr::local_seed(1)
  data <- cbind(friedman_data(300), g = factor(sample(letters[1:6], 300, TRUE)))
  data$y <- data$y + 3 * data$g %in% c("b", "e")
  peer <- rpart::rpart(y ~ ., data, control = rpart::rpart.control(40, 1, cp = 0, xval = 0))
  path <- tuning(fit_tree(y ~ ., data, min_split = 40, min_leaf = 1, folds = NULL))
  expect_equal(path$leaves, unname(peer$cptable[, "nsplit"]) + 1)
  expect_equal(path$train / path$train[1L], unname(peer$cptable[, "rel error"]))
  for (cost in path$cost[c(1, 3, 7)]) {
    fit <- fit_tree(y ~ ., data, min_split = 40, min_leaf = 1, cost = cost)
    expect_equal(predict(fit, data), unname(predict(rpart::prune(peer, cost), data)))
  }
})

test_that("a pruned tree has the least cost complexity of all subtrees", {
  withr::local_seed(1)
  x <- awkward_predictors(200)
  y <- awkward_outcome(x, 3L)
  impurity <- function(rows) node_impurity(y[rows], rep(1, length(rows)), "entropy")
  whole <- fit_tree(x, y, split = "entropy", cost = 0)$model$trees[[1L]]
  least <- function(cost, rows = 1:200, link = 0L) {
    as_leaf <- impurity(rows) / impurity(1:200) + cost
    if (link < 0L) {
      return(as_leaf)
    }
    fields <- whole$links[3L * link + 2:4]
    left <- goes_left(whole, link + 1L, x[[fields[1L] %% 2^30 + 1L]][rows])
    min(as_leaf, least(cost, rows[left], fields[2L]) + least(cost, rows[!left], fields[3L]))
  }
  for (cost in c(0.005, 0.015, 0.02, 0.03, 0.5)) {
    fit <- fit_tree(x, y, split = "entropy", cost = cost)
    remaining <- 1 - sum(var_importance(fit)$importance) / impurity(1:200)
    expect_equal(remaining + cost * tuning(fit)$leaves, least(cost))
  }
})

test_that("the tuning error is that of refitting on each fold, even one that lacks a class", {
  withr::local_seed(1)
  data <- iris[c(1:100, 101:103), ]
  ids <- c(rep_len(1:4, 100), 1, 1, 1)
  costs <- c(0.6, 0.02, 0)
  fit <- fit_tree(Species ~ ., data, cost = costs, folds = ids)
  by_hand <- vapply(costs, function(cost) {
    sum(vapply(1:4, function(fold) {
      part <- fit_tree(Species ~ ., data[ids != fold, ], cost = cost)
      assess(part, data[ids == fold, ])$estimate[3L] * mean(ids == fold)
    }, 0))
  }, 0)
  expect_equal(tuning(fit)$estimate, by_hand)
})

test_that("cross-validation prunes noise away and keeps signal", {
  withr::local_seed(1)
  data <- data.frame(a = runif(400), b = runif(400), c = runif(400), noise = rnorm(400))
  expect_equal(glance(fit_tree(noise ~ ., data, rule = "1se"))$leaves, 1)
  fit <- fit_tree(I(4 * (b > 0.5) + 2 * (a > 0.5) + noise / 4) ~ a + b + c, data, rule = "1se")
  expect_equal(selected_terms(fit), c("b", "a"))
  expect_equal(tidy(fit)$entry, c(1, 2, NA))
  expect_equal(tree_rules(fit)$.fitted, c(0, 2, 4, 6), tolerance = 0.05)
})

test_that("whole weights act as repeated rows", {
  withr::local_seed(1)
  data <- friedman_data(80)
  weights <- sample(3, 80, TRUE)
  grow <- function(...) fit_tree(y ~ ., ..., min_split = 2, min_leaf = 1, cost = 0.02)
  repeated <- grow(data[rep(1:80, weights), ])
  expect_equal(predict(grow(data, weights = weights), data), predict(repeated, data))
})

test_that("rules name levels and dates, and print as an outline", {
  fit <- fit_tree(y ~ g, factor_data(), cost = 0.01)
  expect_setequal(sub(".* & ", "", tree_rules(fit)$rule), c("g = a", "g = b", "g = c"))
  expect_output(print(fit), "| g = b: ", fixed = TRUE)
  days <- data.frame(day = as.Date("2020-01-01") + 0:19, y = rep(0:1, each = 10))
  expect_equal(tree_rules(fit_tree(y ~ day, days, cost = 0))$rule[1L], "day <= 2020-01-10")
  expect_equal(tree_rules(fit_tree(y ~ day, days, max_depth = 0))$rule, "all rows")
})

test_that("a damaged tree and bad settings are refused", {
  fit <- fit_tree(mpg ~ ., mtcars, cost = 0)
  fit$model$trees[[1L]]$links[3L] <- 0L
  expect_honest_error(print(fit), "damaged")
  expect_honest_error(fit_tree(mpg ~ ., mtcars, cost = -1), "cost")
  expect_honest_error(fit_tree(mpg ~ ., mtcars, cost = 0:1, folds = NULL), "folds")
  expect_honest_error(tree_rules(fit_forest(mpg ~ ., mtcars, trees = 1)), "fit_tree")
})
