test_that("partial dependence is the weighted mean of predictions with the predictor set", {
  withr::local_seed(1)
  data <- cbind(friedman_data(80), g = sample(c("u", "v"), 80, TRUE), w = runif(80))
  fit <- fit_forest(y ~ ., data, trees = 20, weights = w)
  result <- partial_dependence(fit, c("g", "a"), grid = 4)
  expect_named(result, c("g", "a", "estimate"))
  expect_equal(range(result$a), range(data$a))
  by_hand <- mapply(function(level, value) {
    weighted.mean(predict(fit, transform(data, g = level, a = value)), data$w)
  }, result$g, result$a, USE.NAMES = FALSE)
  expect_equal(result$estimate, by_hand)
})

test_that("every term that reads the predictor follows it", {
  fit <- fit_linear(mpg ~ poly(wt, 2) + wt:hp, mtcars)
  peer <- lm(mpg ~ poly(wt, 2) + wt:hp, mtcars)
  expect_equal(
    partial_dependence(fit, "poly(wt, 2)", grid = list(wt = 2:3))$estimate,
    vapply(2:3, function(value) mean(predict(peer, transform(mtcars, wt = value))), 0)
  )
})

test_that("classes give the event's probability, or one for each class", {
  withr::local_seed(1)
  x <- as.matrix(iris[1:4])
  result <- partial_dependence(fit_forest(x, iris$Species, trees = 20), "Petal.Width", grid = 5)
  expect_equal(as.vector(tapply(result$estimate, result$Petal.Width, sum)), rep(1, 5))
  two <- slim(fit_tree(x, iris$Petal.Width > 1, cost = 0))
  ends <- partial_dependence(two, "Petal.Width", newdata = x, grid = 2, max_rows = 10)
  expect_equal(ends$estimate, c(0, 1))
})

test_that("bad terms and grids are refused", {
  fit <- fit_tree(Sepal.Length ~ ., iris, cost = 0)
  expect_honest_error(partial_dependence(fit, "Petal.Widht"), "Petal.Width")
  expect_honest_error(partial_dependence(fit, names(iris)[2:4]), "one or two")
  expect_honest_error(partial_dependence(fit, "Species", grid = list(Species = "rose")), "rose")
  expect_honest_error(partial_dependence(fit, "Species", grid = list(Species = 1)), "categorical")
  expect_honest_error(partial_dependence(fit, "Species", grid = list(a = 1)), "grid")
})
