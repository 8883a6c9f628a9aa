test_that("scores summed by node equal those of a metric that sees every row", {
  withr::local_seed(1)
  x <- awkward_predictors(400)
  weights <- runif(400)
  log_loss <- function(truth, estimate, weights) {
    weighted.mean(-log(pmax(estimate[cbind(seq_along(truth), truth)], 1e-15)), weights)
  }
  for (classes in c(2L, 4L)) {
    y <- awkward_outcome(x, classes)
    tune <- function(metric) {
      withr::local_seed(2)
      tuning(fit_tree(x, y, weights = weights, folds = cv_folds(4, repeats = 2), metric = metric))
    }
    expect_equal(tune("log_loss"), tune(log_loss))
  }
})

test_that("squared errors summed by node equal those by row, even beside an outlier", {
  withr::local_seed(3)
  x <- awkward_predictors(400)
  y <- awkward_outcome(x)
  weights <- runif(400)
  mse <- function(truth, estimate, weights) weighted.mean((truth - estimate)^2, weights)
  for (outcome in list(y, y + 1e9, replace(y, 1L, 1e12))) {
    tune <- function(metric) {
      withr::local_seed(4)
      tuning(fit_tree(x, outcome, min_leaf = 1, weights = weights, folds = 4, metric = metric))
    }
    by_node <- tune("mse")
    by_row <- tune(mse)
    expect_equal(log(by_node$train), log(by_row$train))
    expect_equal(by_node[c("estimate", "std.error")], by_row[c("estimate", "std.error")])
  }
})

test_that("any resamples are scored as a loop of fits on their training rows is", {
  withr::local_seed(5)
  data <- friedman_data(240)
  weights <- runif(240)
  grow <- function(rows, cost) {
    fit_tree(data[rows, 1:4], data$y[rows], weights = weights[rows], min_leaf = 8, cost = cost)
  }
  fit <- grow(1:240, c(0.1, 0.02, 0))
  for (folds in uneven_resamples(240)) {
    expect_tuning_of_loop(fit, folds, data, weights, function(rows, row) grow(rows, row$cost))
  }
})
