test_that("the error curve is the out-of-bag error of the first trees", {
  grow <- function(trees) withr::with_seed(1, fit_forest(Species ~ ., iris, trees = trees))
  picture <- autoplot(grow(12))
  expect_draws(picture)
  curve <- picture$data
  for (trees in c(5, 12)) {
    expect_equal(curve$estimate[curve$trees == trees], tuning(grow(trees))$estimate)
  }
})

test_that("tuning and importance are drawn", {
  withr::local_seed(1)
  fit <- fit_forest(mpg ~ ., mtcars, trees = 30, mtry = c(1, 5))
  expect_draws(autoplot(fit, "tuning"))
  picture <- autoplot(fit, "importance", top = 3)
  expect_draws(picture)
  expect_equal(picture$data$importance, var_importance(fit)$importance[1:3])
})
