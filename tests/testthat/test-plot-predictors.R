test_that("each predictor gets a panel, whatever its type", {
  d <- transform(mixed_data(40), day = as.Date("2020-01-01") + 1:40, flag = a > 0)
  d$a[1] <- NA
  picture <- plot_predictors(y ~ log(b) + g + day + flag + poly(a, 2), d)
  expect_identical(levels(picture$data$panel), c("log(b)", "g", "day", "flag", "a"))
  expect_identical(as.vector(table(picture$data$panel)), c(40L, 40L, 40L, 40L, 39L))
  expect_draws(picture)
  expect_match(plot_predictors(y ~ ., d, max_panels = 2)$labels$caption, "first 2 of 9")
})

test_that("a grouping draws each group's least-squares line, and is left out of the dot", {
  picture <- plot_predictors(Sepal.Length ~ ., iris[c(1, 3, 5)], by = Species)
  expect_identical(levels(picture$data$panel), "Petal.Length")
  lines <- picture$layers[[2]]$data
  peer <- lm(Sepal.Length ~ Petal.Length * Species, iris)
  expected <- predict(peer, data.frame(Petal.Length = lines$x, Species = lines$group))
  expect_equal(lines$y, unname(expected))
  expect_draws(picture)
})

test_that("classes are drawn as shares", {
  curves <- plot_predictors(factor(am) ~ factor(cyl), mtcars)$layers[[3]]$data
  expect_equal(curves$y, as.vector(tapply(mtcars$am, mtcars$cyl, mean)))
  expect_draws(plot_predictors(Species ~ ., iris))
  expect_honest_error(plot_predictors(Species ~ ., iris, by = Sepal.Width), "two classes")
  expect_honest_error(plot_predictors(mpg ~ 1, mtcars), "no predictor")
})
