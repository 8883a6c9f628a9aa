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
