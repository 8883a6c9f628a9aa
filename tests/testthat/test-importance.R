by_term <- function(importance, terms, column = "importance") {
  importance[[column]][match(terms, importance$term)]
}

test_that("permutation importance equals plain re-prediction", {
  withr::local_seed(1)
  x <- awkward_predictors(150)[c("smooth", "zeros", "huge", "group", "constant")]
  x$many <- factor(sample(rep_len(1:60, 150)))
  x$pair <- matrix(rnorm(300), 150)
  weights <- runif(150)
  for (classes in c(0L, 2L, 4L)) {
    y <- awkward_outcome(x, classes)
    fit <- fit_forest(x, y, trees = 3, min_leaf = 2, weights = weights)
    rises <- sapply(1:3, function(t) {
      bag <- tree_bag(fit, t)
      out <- bag$circle
      donors <- c(out[-1L], out[1L])
      loss <- function(rows) {
        errors <- if (classes == 0L) {
          (predict(one_tree(fit, t), rows) - y[out])^2
        } else {
          rowSums((predict(one_tree(fit, t), rows, "prob") - outer(y[out], levels(y), `==`))^2) / 2
        }
        weighted.mean(errors, weights[out])
      }
      expect_equal(sort(out), which(bag$draws == 0))
      shuffled <- lapply(names(x), function(term) replace(x[out, ], term, x[donors, ][term]))
      sapply(shuffled, loss) - loss(x[out, ])
    })
    importance <- var_importance(fit)
    expect_equal(by_term(importance, names(x)), unname(rowMeans(rises)))
    expect_equal(by_term(importance, names(x), "mc.error"), unname(apply(rises, 1, sd)) / sqrt(3))
  }
})

test_that("impurity importance sums the decreases of a term's splits", {
  withr::local_seed(1)
  x <- awkward_predictors(100)
  for (classes in c(0L, 2L, 3L)) {
    y <- awkward_outcome(x, classes)
    fit <- fit_forest(x, y, trees = 2)
    sums <- numeric(ncol(x))
    for (t in 1:2) {
      tree <- fit$model$trees[[t]]
      draws <- tree_bag(fit, t)$draws
      walk_tree(tree, x, rows = which(draws > 0), function(rows, link, left) {
        if (!is.null(left)) {
          j <- tree[[1L]][3L * link + 2L] %% 2^30 + 1L
          sums[j] <<- sums[j] + split_decrease(left, y[rows], draws[rows])
        }
      })
    }
    expect_equal(by_term(var_importance(fit, "impurity"), names(x)), sums / 2)
  }
})

test_that("importances agree with ranger's", {
  skip_if_not_installed("ranger")
  withr::local_seed(1)
  data <- friedman_data(300)
  fit <- fit_forest(y ~ ., data, trees = 300)
  for (type in c("permutation", "impurity")) {
    peer <- ranger::ranger(y ~ ., data, 300, importance = type, num.threads = 1)$variable.importance
    expect_equal(by_term(var_importance(fit, type), names(peer)), unname(peer), tolerance = 0.08)
  }
})

test_that("only plain impurity ranks continuous noise above a binary signal", {
  withr::local_seed(1)
  data <- data.frame(signal = rbinom(400, 1, 0.5), noise = rnorm(400), other = rnorm(400))
  data$y <- 0.8 * data$signal + rnorm(400)
  fit <- fit_forest(y ~ ., data, trees = 200)
  expect_equal(var_importance(fit, "impurity")$term[3L], "signal")
  expect_equal(var_importance(fit)$term[1L], "signal")
  state <- .Random.seed
  expect_equal(var_importance(fit, "corrected")$term[1L], "signal")
  expect_identical(.Random.seed, state)
})

test_that("on new data a linear term's importance is twice its variance", {
  withr::local_seed(1)
  data <- data.frame(a = rnorm(3000), b = rnorm(3000))
  data$y <- 3 * data$a - data$b + rnorm(3000, sd = 0.1)
  importance <- var_importance(fit_linear(y ~ a + I(2 * b), data), newdata = data)
  expect_equal(importance$term, c("a", "I(2 * b)"))
  expect_equal(importance$importance, c(18 * var(data$a), 2 * var(data$b)), tolerance = 0.03)
  shared <- var_importance(fit_linear(y ~ a * b, data), newdata = data, times = 1)
  expect_equal(shared$term, c("a", "b"))
})

test_that("new data may be a matrix, and a metric of which more is better falls", {
  x <- as.matrix(iris[1:4])
  fit <- fit_tree(x, iris$Species, cost = 0.1)
  importance <- var_importance(fit, newdata = x, y = iris$Species, metric = "auc", times = 3)
  expect_setequal(importance$term[importance$importance > 0], selected_terms(fit))
})

test_that("an importance that a fit lacks is refused with a way forward", {
  tree <- fit_tree(mpg ~ ., mtcars, cost = 0)
  expect_honest_error(var_importance(tree, "permutation"), "newdata")
  expect_honest_error(var_importance(tree, "corrected"), "impurity")
  expect_honest_error(var_importance(tree, times = 3), "only with")
  expect_honest_error(var_importance(fit_linear(mpg ~ wt, mtcars)), "newdata")
  expect_honest_error(var_importance(slim(fit_forest(mpg ~ ., mtcars, trees = 2))), "slim")
})
