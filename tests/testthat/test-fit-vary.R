test_that("changing inputs gives what predict() gives on the changed rows", {
  d <- transform(mtcars, cyl = as.character(cyl), gear = factor(gear))
  formula <- mpg ~ qsec + poly(hp, 2) + cyl * wt + I(wt * drat) + gear + offset(log(disp))
  fits <- list(
    fit_linear(formula, d), fit_lasso(formula, d, lambda = 0.5),
    fit_ridge(gear ~ wt * hp + cyl, d, lambda = 1), fit_knn(mpg ~ wt + cyl + hp, d, k = 3)
  )
  rows <- c(3, 3, 20, 7)
  for (fit in fits) {
    dataset <- fit_dataset(fit)
    inputs <- fit$recipe$spec$inputs
    for (names in c(as.list(inputs), list(c("wt", "cyl")))) {
      changed <- d[rows, ]
      changed[names] <- d[c(1, 15, 18, 31), names]
      for (link in list(NULL, dataset_scores(fit, dataset))) {
        respond <- vary_inputs(fit, dataset, match(names, inputs), link = link)
        expect_equal(respond(as.list(changed[names]), rows), predict(fit, changed, "response"))
      }
    }
  }
})

test_that("a linear fit on a matrix has the importances of one on a data frame", {
  d <- numeric_data()
  x <- as.matrix(d[1:3])
  importance <- function(...) withr::with_seed(1, var_importance(fit_lasso(..., lambda = 0.1)))
  expected <- importance(y ~ ., d)$importance
  expect_equal(importance(x, d$y)$importance, expected)
  x <- Matrix::Matrix(x, sparse = TRUE)
  expect_equal(importance(x, d$y)$importance, expected, tolerance = 1e-4)
})
