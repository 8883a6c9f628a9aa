test_that("the confusion matrix counts true against predicted classes", {
  withr::local_seed(1)
  fit <- fit_forest(Species ~ Sepal.Width, iris, trees = 30)
  picture <- autoplot(assess(fit))
  expect_draws(picture)
  expect_equal(picture$data$count, as.vector(table(iris$Species, fitted(fit))))
  expect_draws(autoplot(assess(fit), "roc"))
})

test_that("the area under the drawn ROC curve is the AUC, with ties and weights", {
  withr::local_seed(1)
  fit <- fit_tree(factor(am) ~ qsec + disp, mtcars, cost = 0)
  result <- assess(fit, mtcars, weights = wt)
  curve <- autoplot(result, "roc")$data
  heights <- (curve$true_positive[-1L] + curve$true_positive[-nrow(curve)]) / 2
  expect_equal(sum(diff(curve$false_positive) * heights), result$estimate[result$metric == "auc"])
  expect_honest_error(autoplot(assess(fit, mtcars[mtcars$am == 1, ]), "roc"), "two classes")
})

test_that("calibration bins have Wilson's intervals", {
  curve <- calibration_curve(rep(c(0.2, 1), each = 10), 1:20 %in% c(1:3, 11:19), rep(2, 20), 5)
  expect_equal(curve$observed, c(0.3, 0.9))
  wilson <- suppressWarnings(prop.test(3, 10, correct = FALSE))$conf.int
  expect_equal(c(curve$lower[1L], curve$upper[1L]), as.vector(wilson))
  result <- assess(fit_tree(Species ~ ., iris, cost = 0), iris)
  expect_draws(autoplot(result, "calibration", bins = 5))
})

test_that("numbers are drawn against their predictions", {
  fit <- fit_tree(mpg ~ ., mtcars, cost = 0)
  picture <- autoplot(assess(fit, mtcars))
  expect_draws(picture)
  expect_equal(picture$data$predicted, predict(fit, mtcars))
})

test_that("copies of a row in one group do not narrow a calibration interval", {
  curve <- function(copies) {
    rows <- rep(1:10, copies)
    calibration_curve(rep(0.3, 10)[rows], (1:10 < 5)[rows], rep(1, 10 * copies), 2, rows)
  }
  expect_equal(curve(5), curve(1))
})
