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
