# The wording of prints and errors. Accept a change with `testthat::snapshot_accept()`.

test_that("fits print as they did", {
  withr::local_seed(1)
  folds <- rep_len(1:4, 32)
  expect_snapshot({
    fit_linear(mpg ~ wt + factor(cyl), mtcars)
    summary(fit_lasso(mpg ~ ., mtcars, lambda = c(2, 1, 0.5), folds = folds))
    fit_stepwise(factor(am) ~ mpg + hp + drat, mtcars, criterion = "bic", max_size = 1)
    fit_knn(mpg ~ wt + hp, mtcars, k = 3:5, folds = folds)
    fit_tree(Species ~ ., iris, cost = 0.1)
    fit_linear(cbind(ncases, ncontrols) ~ as.integer(agegp), esoph)
  })
})

test_that("results print as they did", {
  fit <- fit_lasso(mpg ~ ., mtcars, lambda = 1)
  expect_snapshot({
    assess(fit, mtcars[1:10, ])
    compare_fits(lasso = fit, weight = mpg ~ wt, folds = rep_len(1:4, 32))
    collinearity(fit)
  })
})

test_that("errors name their cause and the way out", {
  fit <- fit_linear(mpg ~ wt + rank(hp), mtcars)
  says <- function(expr) cat(conditionMessage(tryCatch(expr, honestfit_error = identity)))
  expect_snapshot({
    says(fit_lasso(mpg ~ ., mtcars, nfolds = 5))
    says(fit_lasso(mpg ~ ., mtcars, nlambda = 5))
    says(fit_lasso("mpg ~ .", mtcars))
    says(fit_lasso(mpg ~ wt + log(mpg), mtcars))
    says(fit_lasso(log(mtcars$mpg) ~ ., mtcars))
    says(fit_lasso(mpg ~ ., cbind(X = 1:32, mtcars)))
    says(fit_lasso(mpg ~ ., transform(mtcars, wt = paste(wt, "t"))))
    says(fit_lasso(Surv(qsec, gear) ~ wt, mtcars))
    says(fit_subset(Species ~ ., iris))
    says(predict(fit, mtcars[1:2, ]))
    says(predict(fit, mtcars["hp"]))
    says(refit(fit_ridge(mpg ~ ., mtcars, lambda = 1)))
  })
})
