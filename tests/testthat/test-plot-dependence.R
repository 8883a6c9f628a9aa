test_that("each mix of numbers, factors and classes is drawn", {
  withr::local_seed(1)
  data <- cbind(iris, day = as.Date("2020-01-01") + 1:150, g = factor(1:10))
  data$span <- data$day - data$day[1L]
  numbers <- fit_forest(Sepal.Length ~ ., data, trees = 5)
  for (terms in list("day", "span", "Species", c("Species", "Petal.Width"), c("g", "day"))) {
    expect_draws(autoplot(partial_dependence(numbers, terms, grid = 3)))
  }
  classes <- fit_forest(Species ~ ., data, trees = 5)
  expect_draws(autoplot(partial_dependence(classes, "Petal.Width", grid = 3)))
  expect_draws(autoplot(partial_dependence(classes, c("Petal.Width", "Sepal.Width"), grid = 3)))
})
