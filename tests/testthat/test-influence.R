test_that("leverages, standardised residuals and Cook's distances equal those of stats", {
  for (family in c("gaussian", "poisson")) {
    formula <- hp ~ wt + factor(cyl) + I(2 * wt)
    table <- residual_table(fit_linear(formula, mtcars, family = family, weights = carb), TRUE)
    peer <- glm(hp ~ wt + factor(cyl), family, mtcars, carb, control = list(epsilon = 1e-14))
    expect_equal(table$leverage, unname(hatvalues(peer)), tolerance = 1e-6)
    expect_equal(table$standardized, unname(rstandard(peer, type = "pearson")), tolerance = 1e-6)
    expect_equal(table$cook, unname(cooks.distance(peer)), tolerance = 1e-6)
  }
})

test_that("ridge influence equals its formula, on tall and wide designs", {
  withr::local_seed(1)
  for (p in c(5, 30)) {
    x <- unname(correlated_matrix(12, p))
    diagonal <- c(0, runif(p - 1))
    expected <- x %*% solve(crossprod(x) + diag(diagonal))
    expect_equal(ridge_influence(x, diagonal, 1L), expected, tolerance = 1e-6)
  }
})
