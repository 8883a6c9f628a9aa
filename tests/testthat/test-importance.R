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
  fit <- fit_forest(y ~ ., data, trees = 300, mtry = "sqrt")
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
  expect_honest_error(var_importance(tree, "corrected"), "impurity")
  expect_honest_error(var_importance(tree, times = 3), "only with")
  expect_honest_error(var_importance(tree, "permutation", by_class = TRUE), "class")
  expect_honest_error(
    var_importance(tree, "permutation", sets = list(a = "wt", b = "wt")), "overlap"
  )
  lone <- fit_knn(Species ~ ., iris[1:51, ], k = 1)
  expect_honest_error(var_importance(lone), "only one class")
  expect_honest_error(var_importance(slim(fit_forest(mpg ~ ., mtcars, trees = 2))), "slim")
})

test_that("errors and classes' importances come from the rows' paired losses", {
  withr::local_seed(1)
  data <- iris[sample(150), ]
  fit <- fit_forest(Species ~ ., data, trees = 1)
  out <- tree_bag(fit, 1L)$circle
  petals <- c("Petal.Length", "Petal.Width")
  shuffled <- replace(data[out, ], petals, data[c(out[-1L], out[1L]), petals])
  rises <- (predict(fit, shuffled) != data$Species[out]) - (
    predict(fit, data[out, ]) != data$Species[out]
  )
  found <- var_importance(fit, sets = list(petal = petals))
  expect_setequal(found$term, c("petal", "Sepal.Length", "Sepal.Width"))
  expect_equal(by_term(found, "petal"), mean(rises))
  expect_equal(by_term(found, "petal", "std.error"), sqrt(2) * t.test(rises)$stderr)
  expect_equal(found$p.adjusted, p.adjust(found$p.value, "holm"))
  expect_identical(var_importance(fit, sets = c(NA, NA, "petal", "petal")), found)
  by_class <- var_importance(fit, sets = list(petal = petals), by_class = TRUE)
  expect_equal(
    by_class$importance[by_class$term == "petal"], as.vector(tapply(rises, data$Species[out], mean))
  )
  expect_draws(autoplot(by_class))
})

test_that("any fit has importance from out-of-fold rows, where memorised noise scores nothing", {
  withr::local_seed(1)
  data <- data.frame(a = rnorm(600), noise = rnorm(600))
  data$y <- 2 * data$a + rnorm(600)
  linear <- var_importance(fit_linear(y ~ ., data))
  expect_match(attr(linear, "title"), "out-of-fold mse")
  expect_equal(by_term(linear, "a"), 8 * var(data$a), tolerance = 0.1)
  for (fit in list(fit_knn(y ~ ., data, k = 1), fit_tree(y ~ ., data, cost = 0))) {
    found <- var_importance(fit, "permutation")
    expect_identical(by_term(found, c("a", "noise"), "p.value") < 0.01, c(TRUE, FALSE))
  }
  classes <- var_importance(fit_lasso(Species ~ ., iris, lambda = 0.05), by_class = TRUE, times = 2)
  expect_identical(as.vector(table(classes$class)), rep(4L, 3L))
})

test_that("groups are the units of the standard error", {
  withr::local_seed(1)
  data <- cbind(friedman_data(100), id = 1:100)[rep(1:100, 9), ]
  error <- function(...) {
    fit <- fit_linear(y ~ c, data, ...)
    var_importance(fit, newdata = data, times = 50)$std.error
  }
  expect_equal(error(groups = id) / error(), 3, tolerance = 0.1)
})

test_that("a bystander scores by permutation, and not conditionally", {
  withr::local_seed(1)
  data <- data.frame(signal = rnorm(500), other = rnorm(500))
  data$bystander <- 0.9 * data$signal + sqrt(0.19) * rnorm(500)
  data$level <- cut(data$signal + rnorm(500, sd = 0.4), 4L)
  data$y <- 2 * data$signal + data$other + rnorm(500)
  fit <- fit_forest(y ~ ., data, trees = 100, mtry = 1)
  is_found <- function(found) by_term(found, names(data)[1:4], "p.value") < 0.01
  expect_identical(is_found(var_importance(fit)), rep(TRUE, 4L))
  state <- .Random.seed
  conditional <- var_importance(fit, "conditional")
  expect_identical(.Random.seed, state)
  expect_identical(is_found(conditional), c(TRUE, TRUE, FALSE, FALSE))
  expect_output(print(conditional), "this model's error")
  expect_draws(autoplot(conditional))
})

test_that("a linear term's conditional importance is twice its variance given the others", {
  withr::local_seed(1)
  data <- data.frame(a = runif(2000, -2, 2))
  data$b <- data$a^2 + rnorm(2000, sd = 0.5)
  data$copy <- data$a
  data$y <- data$a + 3 * data$b + rnorm(2000, sd = 0.1)
  found <- var_importance(fit_ridge(y ~ ., data, lambda = 0.001), "conditional")
  expect_equal(by_term(found, "b"), 2 * 9 * 0.25, tolerance = 0.15)
  expect_lt(max(abs(by_term(found, c("a", "copy")))), 0.001)
})
