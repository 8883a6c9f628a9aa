# Both arguments are evaluated on the same seed.
expect_same_fit <- function(updated, direct) {
  read <- function(fit) {
    fit <- withr::with_seed(1, suppressMessages(fit))
    list(fitted(fit), tuning(fit), fit$recipe$spec$labels, fit$recipe$family)
  }
  testthat::expect_equal(read(updated), read(direct))
}

test_that("every learner updates to the fit of the whole call", {
  x <- as.matrix(mtcars[c("wt", "hp", "qsec")])
  for (learner in quick_learners) {
    fit <- learner(mpg ~ wt + hp, mtcars, weights = carb)
    expect_same_fit(update(fit), learner(mpg ~ wt + hp, mtcars, weights = carb))
    expect_same_fit(
      update(fit, log(.) ~ . - hp + qsec, weights = NULL), learner(log(mpg) ~ wt + qsec, mtcars)
    )
    expect_same_fit(
      update(slim(fit), data = mtcars[1:25, ]),
      learner(mpg ~ wt + hp, mtcars[1:25, ], weights = carb)
    )
    plain <- learner(x, mtcars$mpg)
    expect_same_fit(update(plain, y = mtcars$disp), learner(x, mtcars$disp))
    expect_same_fit(update(plain, x = x[, 1:2]), learner(x[, 1:2], mtcars$mpg))
    expect_same_fit(update(plain, . ~ . - hp), learner(mpg ~ wt + qsec, mtcars))
  }
})

test_that("settings by term follow their terms", {
  fit <- fit_enet(
    mpg ~ wt + hp + qsec, mtcars, alpha = 0.3, penalty_factor = c(1, 2, 3), upper = 0, keep = "hp"
  )
  expect_same_fit(
    update(fit, . ~ . - hp + drat, rule = "1se"),
    fit_enet(
      mpg ~ wt + qsec + drat, mtcars,
      alpha = 0.3, penalty_factor = c(qsec = 3), upper = 0, rule = "1se"
    )
  )
  sets <- list(size = c("wt", "disp"))
  fit <- fit_group_lasso(mpg ~ hp + wt + disp, mtcars, sets = sets)
  expect_same_fit(
    update(fit, . ~ . - hp + qsec), fit_group_lasso(mpg ~ wt + disp + qsec, mtcars, sets = sets)
  )
  fit <- fit_forest(mpg ~ ., mtcars, trees = 5)
  expect_same_fit(
    update(fit, replace = FALSE), fit_forest(mpg ~ ., mtcars, trees = 5, replace = FALSE)
  )
  fit <- fit_stepwise(mpg ~ ., mtcars, direction = "both")
  expect_same_fit(
    update(fit, direction = "backward"), fit_stepwise(mpg ~ ., mtcars, direction = "backward")
  )
})

test_that("nothing is read again from where the fit was made", {
  rows <- mtcars
  knots <- c(100, 200)
  fit <- fit_linear(mpg ~ splines::ns(hp, knots = knots) + offset(wt * knots[1] / 100), rows)
  rows <- rows[1:5, ]
  knots <- 150
  expect_equal(coef(update(fit)), coef(fit))
  expect_equal(fitted(update(slim(fit), data = mtcars)), fitted(fit))
  expect_equal(
    fitted(update(fit, . ~ . + qsec)),
    unname(fitted(lm(mpg ~ splines::ns(hp, knots = c(100, 200)) + qsec + offset(wt), mtcars)))
  )
  expect_equal(coef(eval(update(fit, "~ . + am", evaluate = FALSE))), coef(update(fit, ~ . + am)))
})

test_that("the old outcome and weights do not enter the dot", {
  fit <- fit_linear(mpg ~ ., mtcars[c("mpg", "wt", "hp", "carb")], weights = carb)
  expect_named(coef(update(fit, hp ~ .)), c("(Intercept)", "wt"))
  expect_named(coef(update(fit, weights = NULL)), c("(Intercept)", "wt", "hp"))
  expect_named(coef(update(fit, ~ .^2)), c("(Intercept)", "wt", "hp", "wt:hp"))
})

test_that("a family that was asked for stays, and another follows the outcome", {
  fit <- fit_lasso(carb ~ wt + hp, mtcars, family = "poisson")
  expect_same_fit(update(fit, gear ~ .), fit_lasso(gear ~ wt + hp, mtcars, family = "poisson"))
  fit <- fit_lasso(mpg ~ qsec + hp, mtcars)
  expect_same_fit(update(fit, factor(am) ~ .), fit_lasso(factor(am) ~ qsec + hp, mtcars))
  expect_same_fit(
    update(fit_linear(Surv(mpg, am) ~ wt + strata(vs), mtcars, ties = "breslow"), ~ . + qsec),
    fit_linear(Surv(mpg, am) ~ wt + qsec + strata(vs), mtcars, ties = "breslow")
  )
})

test_that("folds and vectors are kept for the same rows, and asked for with others", {
  for (folds in list(rep(1:4, 8), cv_time(qsec, 3), cv_folds(3, strata = mtcars$cyl))) {
    fit <- fit_lasso(mpg ~ wt + hp, mtcars, folds = folds, weights = 1:32)
    expect_same_fit(
      update(fit, ~ . + z, data = transform(mtcars, z = drat)),
      fit_lasso(mpg ~ wt + hp + z, transform(mtcars, z = drat), folds = folds, weights = 1:32)
    )
  }
  expect_honest_error(update(fit, data = mtcars[32:1, ]), "`weights` and `folds` again")
  expect_honest_error(update(slim(fit)), "give `data`")
  expect_honest_error(update(fit, mtcars), "Name the data")
  expect_honest_error(update(fit, lamda = 1), "Did you mean `lambda`")
})

test_that("chunks are data like any other, and a fit to them reads them again", {
  rows <- mtcars
  parts <- chunks(1:2, function(i) rows[seq(i, 32, 2), ])
  fit <- update(fit_linear(mpg ~ wt, mtcars), data = parts)
  expect_equal(coef(update(fit, ~ . + hp)), coef(lm(mpg ~ wt + hp, mtcars)))
})

test_that("fits of earlier formats update", {
  for (file in c("format-1.rds", "format-2.rds")) {
    saved <- readRDS(test_path("fixtures", file))
    fits <- Filter(is_fit, lapply(saved, function(entry) if (is.list(entry)) entry$fit))
    expect_gt(length(fits), 5)
    for (fit in Filter(function(fit) !is.null(fit$data), fits)) {
      fit <- as_current_fit(fit)
      updated <- quietly(update(fit))
      again <- quietly(run_recipe(fit$recipe, fit_dataset(fit), updated$seed))
      expect_equal(quietly(predict(updated)), quietly(predict(again)))
    }
  }
})

test_that("the print says how 0 and 1, and an ordered outcome, were read", {
  withr::local_options(width = 200)
  expect_output(print(slim(fit_tree(am ~ wt, mtcars))), "read as numbers.*factor")
  expect_output(print(fit_linear(am ~ wt, mtcars, family = "binomial")), "read as two classes")
  expect_output(print(fit_knn(ordered(cyl) ~ wt, mtcars)), "no order")
  for (formula in c(factor(am) ~ wt, mpg ~ wt, cbind(am, vs + 1) ~ wt)) {
    expect_false(any(grepl("The outcome", capture.output(fit_linear(formula, mtcars)))))
  }
})
