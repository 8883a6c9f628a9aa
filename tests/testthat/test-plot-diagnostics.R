test_that("each family has the plots that apply to it, and they draw", {
  cars <- transform(mtcars, cyl = factor(cyl))
  fits <- list(
    fit_linear(mpg ~ wt * cyl + poly(hp, 2), cars),
    fit_linear(carb ~ wt, cars, family = "poisson"),
    fit_linear(vs ~ wt, cars, family = "binomial"),
    fit_linear(Species ~ Sepal.Width, iris)
  )
  all <- c("residuals", "qq", "scale", "leverage", "terms")
  types <- list(all, all, all[-(2:3)], all[1])
  for (i in seq_along(fits)) {
    expect_named(diagnostic_plots(fits[[i]]), types[[i]])
    for (type in types[[i]]) expect_draws(autoplot(fits[[i]], type))
  }
  expect_honest_error(autoplot(fits[[3]], "qq"), "type")
})

test_that("partial residuals equal those of lm and glm", {
  for (family in c("gaussian", "poisson")) {
    fit <- fit_linear(hp ~ wt + poly(disp, 2), mtcars, family = family)
    expected <- residuals(glm(hp ~ wt + poly(disp, 2), family, mtcars), "partial")
    points <- autoplot(fit, "terms")$data
    expect_equal(points$y, as.vector(expected), tolerance = 1e-6)
    expect_equal(points$x, c(mtcars$wt, mtcars$disp))
  }
  expect_identical(levels(autoplot(fit, "terms", terms = "disp")$data$panel), "disp")
  expect_honest_error(autoplot(fit, "terms", terms = "wtt"), "wt")
})

test_that("the smooth follows a curve, and copes with ties", {
  x <- seq(-1, 1, length.out = 200)
  curve <- smooth_curve(x, x^2, span = 0.1)
  expect_lt(max(abs(curve$y - curve$x^2)), 0.01)
  expect_equal(smooth_curve(rep(0:1, c(99, 1)), rep(c(3, 5), c(99, 1)))$y, c(3, 5))
})

test_that("the smooth is lm() with tricube weights at each point, or one line with no span", {
  withr::local_seed(1)
  d <- data.frame(x = round(rexp(300), 2), w = runif(300))
  d$y <- sin(d$x) + rnorm(300)
  curve <- smooth_curve(d$x, d$y, d$w)
  expected <- vapply(curve$x, function(at) {
    distance <- abs(d$x - at)
    d$local <- d$w * pmax(1 - (distance / (1.05 * sort(distance)[200]))^3, 0)^3
    predict(lm(y ~ x, d, weights = local), data.frame(x = at))
  }, 0)
  expect_equal(curve$y, expected)
  line <- smooth_curve(d$x, d$y, d$w, span = Inf)
  expect_equal(line$y, unname(predict(lm(y ~ x, d, weights = w), line)))
})

test_that("quantile residuals of Poisson counts are normal, and finite for an outlier", {
  withr::local_seed(1)
  mean <- rep(c(0.3, 4, 50), 1000)
  expect_gt(ks.test(count_quantile_residuals(rpois(3000, mean), mean, 1), pnorm)$p.value, 0.01)
  expect_true(is.finite(count_quantile_residuals(5000, 2, 1)))
})

test_that("a row of leverage 1 is named, and an exact fit says that it has no residuals", {
  cars <- transform(mtcars, alone = carb == 8)
  picture <- autoplot(fit_linear(mpg ~ wt + alone, cars), "leverage")
  expect_match(picture$labels$caption, "Maserati Bora")
  expect_honest_error(autoplot(fit_linear(mpg ~ wt, cars[1:2, ]), "qq"), "exactly")
})
