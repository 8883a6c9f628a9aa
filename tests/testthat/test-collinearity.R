cars <- transform(mtcars, cyl = factor(cyl), gear = factor(gear))

test_that("VIFs equal those of car", {
  skip_if_not_installed("car")
  control <- list(epsilon = 1e-14)
  peers <- list(
    gaussian = lm(mpg ~ disp + poly(hp, 2, raw = TRUE) + cyl * wt, cars, weights = carb),
    binomial = glm(vs ~ wt + drat + hp, binomial, cars, weights = carb, control = control),
    poisson = glm(hp ~ wt + cyl + gear, poisson, cars, weights = carb, control = control)
  )
  for (family in names(peers)) {
    expected <- as.matrix(suppressMessages(car::vif(peers[[family]])))
    fit <- fit_linear(formula(peers[[family]]), cars, family = family, weights = carb)
    vifs <- collinearity(fit)
    expect_identical(vifs$term, rownames(expected))
    expect_equal(vifs$vif, unname(expected[, 1]), tolerance = 1e-6)
    if (ncol(expected) > 1) expect_equal(vifs$df, unname(expected[, "Df"]))
  }
})

test_that("every term of an exact dependence gets Inf, and the others keep their VIF", {
  z <- transform(numeric_data(), d = c, c = a + b, k = 1)
  vifs <- collinearity(fit_linear(y ~ ., z))
  expect_equal(vifs$vif, c(Inf, Inf, Inf, 1 / (1 - summary(lm(d ~ a + b, z))$r.squared), Inf))
  expect_draws(autoplot(vifs))
})

test_that("one term has a VIF of 1, and no term has no row", {
  expect_equal(collinearity(fit_linear(mpg ~ cyl, cars))$vif, 1)
  expect_identical(nrow(collinearity(fit_linear(mpg ~ 1, cars))), 0L)
  expect_honest_error(collinearity(lm(mpg ~ wt, cars)), "honestfit fit")
})

test_that("ridge VIFs equal Marquardt's formula, and fall below the full model's", {
  fit <- fit_ridge(mpg ~ ., mtcars, lambda = 8, penalty_scale = "rss")
  correlations <- cor(mtcars[-1])
  damped <- solve(correlations + diag(8 / 32, 10))
  vifs <- collinearity(fit)
  expect_equal(vifs$vif, unname(diag(damped %*% correlations %*% damped)))
  expect_equal(vifs$vif.full, unname(diag(solve(correlations))))
  expect_equal(sum(leverages(fit)), 1 + sum(diag(correlations %*% damped)))
  expect_draws(autoplot(vifs))
})

test_that("a ridge fit's factors tend to their unpenalised VIFs", {
  formula <- mpg ~ wt + cyl + gear
  for (lambda in c(1e-9, 0)) {
    vifs <- collinearity(fit_ridge(formula, cars, lambda = lambda))
    expect_equal(vifs$vif, collinearity(fit_linear(formula, cars))$vif, tolerance = 1e-5)
    expect_identical(vifs$df, c(1L, 2L, 2L))
  }
})

test_that("a selection's VIFs are those of its terms, and other learners get a linear model's", {
  fits <- list(fit_lasso(mpg ~ ., mtcars, lambda = 1), fit_subset(mpg ~ ., mtcars, folds = NULL))
  for (fit in fits) {
    expected <- collinearity(fit_linear(reformulate(selected_terms(fit), "mpg"), mtcars))
    expect_equal(collinearity(fit)[c("term", "vif")], expected[c("term", "vif")])
  }
  expect_equal(
    collinearity(fit_knn(mpg ~ ., cars, k = 3))$vif, collinearity(fit_linear(mpg ~ ., cars))$vif
  )
})

test_that("with more columns than rows every term is aliased, and no square of columns is made", {
  withr::local_seed(1)
  vifs <- collinearity(fit_linear(matrix(rnorm(10 * 50000), 10), rnorm(10)))
  expect_identical(vifs$vif, rep(Inf, 50000))
})

test_that("a factor of many levels gives the same VIFs without a column for each", {
  withr::local_seed(1)
  d <- data.frame(g = gl(50, 6), h = sample(gl(3, 100)), a = rnorm(300), w = runif(300))
  d <- transform(
    d, b = a + rnorm(300) + as.integer(g) / 20, by_level = sin(as.integer(g)), y = 1:300
  )
  for (formula in c(y ~ a + g + b * h, y ~ g, y ~ g + a + by_level, y ~ a + I(2 * a) + b + g)) {
    fit <- fit_ridge(formula, d, weights = w, lambda = 1)
    expect_equal(full_vifs(fit, d$w), plain_vifs(fit_training(fit, encoding = "contrasts"), d$w))
  }
})
