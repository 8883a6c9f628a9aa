test_that("predictions average the trees, and out-of-bag ones the trees that left a row out", {
  withr::local_seed(1)
  x <- awkward_predictors(120)
  y <- awkward_outcome(x)
  weights <- runif(120)
  fit <- fit_forest(x, y, trees = 12, weights = weights)
  draws <- sapply(1:12, function(t) tree_bag(fit, t)$draws)
  leaf_means <- function(values, weights) {
    sapply(1:12, function(t) {
      means <- numeric(120)
      walk_tree(fit$model$trees[[t]], x, function(rows, link, left) {
        means[rows] <<- weighted.mean(values[rows], (weights * draws[, t])[rows])
      })
      means
    })
  }
  by_tree <- leaf_means(y, weights)
  votes <- leaf_means(weights, 1)
  predictions <- rowSums(by_tree * votes) / rowSums(votes)
  expect_equal(colSums(draws), rep(120, 12))
  expect_equal(predict(fit, x), predictions)
  out_of_bag <- rowSums(by_tree * votes * (draws == 0)) / rowSums(votes * (draws == 0))
  expect_equal(fitted(fit), replace(out_of_bag, is.nan(out_of_bag), NA))
  error <- weighted.mean((y - out_of_bag)^2, weights, na.rm = TRUE)
  expect_equal(c(tuning(fit)$estimate, assess(fit)$estimate[1L]), c(error, error))
  expect_equal(tuning(fit)$train, weighted.mean((y - predictions)^2, weights))
})

test_that("class probabilities are the leaves' shares", {
  withr::local_seed(1)
  for (split in c("gini", "entropy")) {
    for (data in list(iris, droplevels(iris[51:150, ]))) {
      fit <- fit_forest(Species ~ ., data, trees = 1, min_leaf = 15, split = split)
      draws <- tree_bag(fit, 1L)$draws
      shares <- matrix(0, nrow(data), nlevels(data$Species))
      walk_tree(fit$model$trees[[1L]], data, function(rows, link, left) {
        counts <- tabulate(rep(data$Species[rows], draws[rows]), ncol(shares))
        shares[rows, ] <<- rep(counts / sum(counts), each = length(rows))
      })
      expect_equal(unname(predict(fit, data, "prob")), shares)
    }
  }
})

test_that("the out-of-bag error is as low as ranger's", {
  skip_if_not_installed("ranger")
  skip_if_not_installed("MASS")
  withr::local_seed(1)
  peer <- ranger::ranger(medv ~ ., MASS::Boston, num.threads = 1)
  fit <- fit_forest(medv ~ ., MASS::Boston)
  expect_equal(tuning(fit)$estimate, peer$prediction.error, tolerance = 0.08)
})

test_that("mtry is tuned out of bag, and the winner is the forest that it gives alone", {
  withr::local_seed(1)
  data <- friedman_data(200)
  grow <- function(mtry) withr::with_seed(2, fit_forest(y ~ ., data, trees = 60, mtry = mtry))
  tuned <- grow(c(4, 1, 2))
  expect_equal(tuning(tuned)$estimate, sapply(c(1, 2, 4), function(m) tuning(grow(m))$estimate))
  expect_equal(which(tuning(tuned)$chosen), which.min(tuning(tuned)$estimate))
  expect_identical(tuned$model, grow(glance(tuned)$mtry)$model)
  expect_output(print(grow(4)), "Bagged trees")
})

test_that("samples follow `replace`, `sample_fraction` and `groups`", {
  withr::local_seed(1)
  data <- cbind(friedman_data(100), id = rep(1:20, 5))
  part <- fit_forest(y ~ ., data, trees = 1, replace = FALSE, sample_fraction = 0.3)
  expect_equal(sort(tree_bag(part, 1L)$draws), rep(0:1, c(70, 30)))
  grouped <- fit_forest(y ~ ., data, trees = 5, groups = id)
  for (t in 1:5) expect_equal(tree_bag(grouped, t)$draws, rep(tree_bag(grouped, t)$draws[1:20], 5))
})

test_that("repeated rows of a group do not flatter the out-of-bag error", {
  withr::local_seed(1)
  data <- data.frame(id = 1:60, a = rnorm(60), b = rnorm(60), y = rnorm(60))[rep(1:60, 6), ]
  expect_gt(assess(fit_forest(y ~ a + b, data, trees = 50))$estimate[4L], 0.8)
  expect_lt(assess(fit_forest(y ~ a + b, data, trees = 50, groups = id))$estimate[4L], 0.1)
})

test_that("a noise factor with many levels does not leak into the out-of-bag error", {
  withr::local_seed(1)
  noise <- function(n) data.frame(g = factor(sample(rep_len(1:150, n))), a = rnorm(n), y = rnorm(n))
  fit <- fit_forest(y ~ ., noise(600), trees = 100)
  out_of_bag <- assess(fit)$estimate[4L]
  expect_lt(out_of_bag, 0)
  expect_lt(abs(out_of_bag - assess(fit, noise(3000))$estimate[4L]), 0.12)
})

test_that("nearby seeds share no bootstrap", {
  bags <- function(seed) {
    fit <- withr::with_seed(seed, fit_forest(y ~ ., numeric_data(), trees = 20))
    lapply(1:20, function(t) tree_bag(fit, t)$draws)
  }
  expect_equal(anyDuplicated(c(bags(1), bags(2))), 0)
})

test_that("a tied vote goes to the first class", {
  data <- data.frame(a = 1, y = c("no", "yes"))[rep(1:2, 5), ]
  fit <- fit_forest(y ~ a, data, trees = 3, replace = FALSE, sample_fraction = 1)
  expect_equal(as.character(predict(fit, data)), rep("no", 10))
  expect_true(all(is.na(fitted(fit))))
  expect_output(print(fit), "Never out of bag")
})

test_that("heavy rows are still out of bag", {
  withr::local_seed(1)
  data <- data.frame(a = rnorm(40), y = factor(rep(c("no", "yes"), c(38, 2))))
  weighted <- fit_forest(y ~ a, data, trees = 50, min_leaf = 4, weights = rep(c(1, 19), c(38, 2)))
  expect_false(anyNA(fitted(weighted)))
  expect_gt(assess(weighted)$estimate[1L], 0.2)
})

# The last class is rare, and overlaps the others.
rare_class_data <- function(n, classes) {
  y <- factor(sample(classes, n, TRUE, c(rep(8, classes - 1L), 1)))
  data.frame(a = rnorm(n, as.integer(y)), b = rnorm(n), c = rnorm(n), y = y)
}

test_that("a class's recall rises with its weight, given by class or by row", {
  withr::local_seed(2)
  for (classes in 2:3) {
    data <- rare_class_data(800, classes)
    test <- rare_class_data(3000, classes)
    recall <- function(fit) mean(predict(fit, test[test$y == classes, ]) == classes)
    recalls <- sapply(c(1, 8, 1000), function(weight) {
      by_class <- c(rep(1, classes - 1L), weight)
      c(
        recall(fit_forest(y ~ ., data, trees = 150, class_weights = by_class)),
        recall(fit_forest(y ~ ., data, trees = 150, weights = by_class[data$y]))
      )
    })
    expect_gt(min(diff(t(recalls))), 0.15)
  }
})

test_that("class weights multiply the probabilities, wherever those are used", {
  withr::local_seed(3)
  for (classes in 2:3) {
    data <- rare_class_data(200, classes)
    weights <- runif(200)
    grow <- function(...) {
      withr::local_seed(1)
      fit_forest(data[1:3], data$y, trees = 40, weights = weights, metric = "error", ...)
    }
    tuned <- grow(class_weights = "balanced", mtry = 1:2)
    plain <- grow(mtry = tuned$model$mtry)
    tilt <- function(shares) prop.table(sweep(shares, 2L, rowsum(weights, data$y)[, 1L], `/`), 1L)
    expect_equal(predict(tuned, data, "prob"), tilt(predict(plain, data, "prob")))
    expect_identical(predict(slim(tuned), data, "prob"), predict(tuned, data, "prob"))
    expect_equal(fitted(tuned, "prob"), tilt(fitted(plain, "prob")))
    chosen <- tuning(tuned)[tuning(tuned)$chosen, ]
    expect_equal(chosen$estimate, weighted.mean(fitted(tuned) != data$y, weights))
    expect_equal(chosen$train, weighted.mean(predict(tuned, data) != data$y, weights))
    expect_equal(utils::tail(out_of_bag_curve(tuned)$estimate, 1L), chosen$estimate)
    expect_equal(var_importance(tuned), var_importance(plain))
  }
})

test_that("sampling weights undo sampling by the outcome", {
  withr::local_seed(4)
  draw <- function(n) data.frame(a = rnorm(n), b = rnorm(n), y = rnorm(n))
  population <- draw(4000)
  chance <- ifelse(population$y > 1, 1, 0.2)
  kept <- runif(4000) < chance
  sample <- cbind(population, w = 1 / chance)[kept, ]
  new <- draw(1000)
  numbers <- fit_forest(y ~ a + b, sample, trees = 100, weights = w)
  expect_lt(abs(mean(predict(numbers, new))), 0.2)
  classes <- fit_forest(factor(y > 1) ~ a + b, sample, trees = 100, weights = w)
  # Half of the sample is above 1, and 16% of the population.
  expect_lt(abs(mean(predict(classes, new, "prob")[, 2L]) - 0.16), 0.12)
})

test_that("forests saved in format 1 with weights or class weights predict as they did", {
  for (entry in readRDS(test_path("fixtures", "format-1-weighted-forests.rds"))) {
    expect_identical(predict(entry$fit, entry$newdata, "response"), entry$predictions)
  }
})

test_that("damaged votes and class weights are refused", {
  withr::local_seed(5)
  fit <- fit_forest(Species ~ ., iris, trees = 2, weights = runif(150), class_weights = 1:3)
  votes <- fit$model$trees[[1L]][[4L]]
  for (damaged in list(votes[1:2], -votes, votes * NA, votes * 1e12, "votes")) {
    broken <- fit
    broken$model$trees[[1L]][[4L]] <- damaged
    expect_honest_error(predict(broken, iris), "damaged")
  }
  fit$model$class_weights <- c(1, 2)
  expect_honest_error(predict(fit, iris), "damaged")
})

test_that("levels, missing values and both interfaces follow the rules for data", {
  withr::local_seed(1)
  fit <- fit_forest(y ~ g, factor_data(), trees = 30)
  expect_equal(predict(fit, data.frame(g = "c")), 20, tolerance = 0.01)
  expect_warning(unseen <- predict(fit, data.frame(g = "zz")), "zz")
  expect_equal(unseen, 10, tolerance = 0.01)
  expect_false(anyNA(predict(fit, data.frame(g = c("a", NA)))))

  z <- numeric_data()
  by_formula <- withr::with_seed(1, fit_forest(y ~ ., z, trees = 20))
  by_matrix <- withr::with_seed(1, fit_forest(as.matrix(z[1:3]), z$y, trees = 20))
  expect_identical(predict(by_matrix, z[3:1]), predict(by_formula, z))
  for (formula in c(y ~ 1, y ~ I(0 * a))) {
    flat <- fit_forest(formula, z, trees = 200)
    expect_equal(predict(flat, z[1:2, ]), rep(mean(z$y), 2), tolerance = 0.5)
    expect_length(selected_terms(flat), 0)
  }
})

test_that("a saved or slim forest predicts the same", {
  withr::local_seed(1)
  fit <- fit_forest(Species ~ ., iris, trees = 20)
  file <- withr::local_tempfile()
  saveRDS(fit, file)
  expect_identical(predict(readRDS(file), iris, "prob"), predict(fit, iris, "prob"))
  expect_identical(predict(slim(fit), iris, "prob"), predict(fit, iris, "prob"))
  expect_equal(tidy(slim(fit))$term, var_importance(fit, "impurity")$term)
})

test_that("a damaged forest gives an error or a prediction, and never a crash", {
  withr::local_seed(1)
  x <- cbind(awkward_predictors(150), many = factor(sample(rep_len(1:70, 150))))
  fit <- fit_forest(x, awkward_outcome(x, 3L), trees = 1, min_leaf = 4, mtry = 12)
  outcomes <- replicate(60, {
    broken <- fit
    part <- sample(3L, 1L)
    values <- fit$model$trees[[1L]][[part]]
    bad <- if (part == 1L) c(NA, 0L, 1L, 1000000L, -1000000L) else c(NaN, -1, 1e300, 1e6)
    broken$model$trees[[1L]][[part]][sample(length(values), 3L)] <- sample(bad, 1L)
    tryCatch(
      paste(length(predict(broken, x)), nrow(var_importance(broken))),
      honestfit_error = function(error) "refused"
    )
  })
  expect_setequal(outcomes, c("refused", "150 13"))

  looping <- fit
  looping$model$trees[[1L]][[1L]][3:4] <- 0L
  expect_honest_error(predict(looping, x), "damaged")
  fit$model$trees[[1L]] <- "tree"
  expect_honest_error(predict(fit, x), "damaged")
})

test_that("bad settings are refused by name", {
  z <- numeric_data()
  expect_honest_error(fit_forest(y ~ ., z, mtry = 4), "only 3")
  expect_honest_error(fit_forest(y ~ ., z, trees = 0), "trees")
  expect_honest_error(fit_forest(y ~ ., z, trees = 2e9), "GB")
  expect_honest_error(fit_forest(y ~ ., z, ntree = 5), "trees")
  expect_honest_error(fit_forest(y ~ ., z, sample_fraction = 0), "sample_fraction")
  expect_honest_error(fit_forest(y ~ ., z, split = "entropy"), "for classes")
  expect_honest_error(fit_forest(y ~ ., z, class_weights = 1:2), "for classes")
  expect_honest_error(fit_forest(Species ~ ., iris, class_weights = 1:2), "3 classes")
  expect_honest_error(fit_forest(Species ~ ., iris, class_weights = c(setosa = 1)), "virginica")
  expect_honest_error(
    fit_forest(y ~ ., z, mtry = 1:2, replace = FALSE, sample_fraction = 1), "out of bag"
  )
})

test_that("blocks of trees join into the very same forest", {
  withr::local_seed(1)
  fit <- fit_forest(Species ~ ., iris, trees = 7)
  train <- fit_training(fit)
  settings <- settle_growth(fit$recipe$settings, train)
  job <- list(
    problem = tree_problem(train, settings), settings = settings, mtry = 2L, threads = 1L,
    bagging = forest_bagging(train, settings), ends = c(0, 3, 7)
  )
  expect_identical(c(grow_block(1L, job)$trees, grow_block(2L, job)$trees), fit$model$trees)
})

test_that("a large forest is the same on two workers", {
  data <- withr::with_seed(1, friedman_data(30000))
  grow <- function() withr::with_seed(1, fit_forest(y ~ ., data, trees = 280, max_depth = 1))
  local_workers()
  on_workers <- grow()
  future::plan(future::sequential)
  expect_identical(on_workers[c("model", "tuning")], grow()[c("model", "tuning")])
})

test_that("class weights in the order of the levels survive a fold that lacks a class", {
  withr::local_seed(1)
  validate <- function(class_weights) {
    withr::local_seed(1)
    fit <- fit_forest(Species ~ ., iris[c(1, 51:150), ], trees = 10, class_weights = class_weights)
    cross_validate(fit, folds = 3)$estimate
  }
  expect_equal(validate(c(9, 1, 3)), validate(c(virginica = 3, setosa = 9, versicolor = 1)))
})
