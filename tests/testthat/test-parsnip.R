engine <- function(spec, ...) parsnip::set_engine(spec, "honestfit", ...)

test_that("each engine predicts what its learner predicts", {
  skip_if_not_installed("parsnip")
  two <- droplevels(iris[51:150, ])
  cases <- list(
    list(parsnip::linear_reg(), Sepal.Width ~ ., iris, fit_linear),
    list(parsnip::logistic_reg(penalty = 0.1), Species ~ ., two, function(...) {
      fit_lasso(..., lambda = 0.1)
    }),
    list(parsnip::multinom_reg(penalty = 0.1, mixture = 0), Species ~ ., iris, function(...) {
      fit_ridge(..., lambda = 0.1)
    }),
    list(
      parsnip::rand_forest("classification", mtry = 3, trees = 20), Species ~ ., iris,
      function(...) fit_forest(..., mtry = 3, trees = 20)
    ),
    list(
      parsnip::decision_tree("regression", cost_complexity = 0.05), Sepal.Width ~ ., iris,
      function(...) fit_tree(..., cost = 0.05)
    ),
    list(
      parsnip::nearest_neighbor("classification", neighbors = 4), Species ~ ., iris,
      function(...) fit_knn(..., k = 4)
    )
  )
  for (case in cases) {
    wrapped <- withr::with_seed(1, parsnip::fit(engine(case[[1]]), case[[2]], case[[3]]))
    direct <- withr::with_seed(1, case[[4]](case[[2]], case[[3]]))
    expect_equal(predict(wrapped, case[[3]])[[1]], predict(direct, case[[3]]))
    if (wrapped$spec$mode == "regression") next
    expect_equal(
      as.matrix(predict(wrapped, case[[3]], "prob")), predict(direct, case[[3]], "prob"),
      ignore_attr = TRUE
    )
  }
})

test_that("case weights and engine arguments reach the learner", {
  skip_if_not_installed("parsnip")
  weights <- rep(1:2, 16)
  wrapped <- parsnip::fit(
    engine(parsnip::linear_reg(penalty = 1), keep = "qsec"), mpg ~ ., mtcars,
    case_weights = parsnip::importance_weights(weights)
  )
  expect_equal(
    coef(wrapped$fit),
    coef(fit_lasso(mpg ~ ., mtcars, lambda = 1, keep = "qsec", weights = weights))
  )
})

test_that("tune_grid() finds the errors that the learners' own tuning finds", {
  withr::local_envvar(TZ = "UTC")
  skip_if_not_installed("tune")
  withr::local_seed(1)
  folds <- rsample::vfold_cv(mtcars, 4)
  tuned_mae <- function(spec, grid) {
    tuned <- tune::tune_grid(
      engine(spec), mpg ~ ., folds, grid = grid, metrics = yardstick::metric_set(yardstick::mae)
    )
    tune::collect_metrics(tuned)$mean
  }
  expect_equal(
    tuned_mae(parsnip::linear_reg(penalty = tune::tune()), data.frame(penalty = c(0.1, 1))),
    rev(
      tuning(fit_lasso(mpg ~ ., mtcars, lambda = c(0.1, 1), folds = folds, metric = "mae"))$estimate
    )
  )
  forest <- parsnip::rand_forest(
    "regression", mtry = tune::tune(), min_n = tune::tune(), trees = 20
  )
  expect_true(all(suppressMessages(tuned_mae(forest, 3)) < sd(mtcars$mpg)))
})

test_that("a formula gives the direct call's model, through fit() and through a workflow", {
  skip_if_not_installed("workflows")
  d <- transform(mtcars, cyl = factor(cyl))
  formulas <- c(mpg ~ wt * hp, mpg ~ wt + offset(qsec), mpg ~ wt - 1, mpg ~ poly(hp, 2) + wt * cyl)
  for (formula in formulas) {
    for (penalty in list(NULL, 0.1)) {
      spec <- engine(parsnip::linear_reg(penalty = !!penalty))
      direct <- if (is.null(penalty)) fit_linear(formula, d) else fit_lasso(
        formula, d, lambda = 0.1
      )
      flow <- workflows::add_variables(workflows::workflow(), mpg, c(wt, hp, qsec, cyl))
      flow <- workflows::add_model(flow, spec, formula = formula)
      for (fitted in list(parsnip::fit(spec, formula, d), parsnip::fit(flow, d))) {
        expect_equal(coef(parsnip::extract_fit_engine(fitted)), coef(direct))
        expect_equal(predict(fitted, d[3:4, ])$.pred, predict(direct, d[3:4, ]))
      }
    }
  }
  flow <- parsnip::fit(workflows::workflow(mpg ~ wt * hp + cyl, engine(parsnip::linear_reg())), d)
  expect_equal(predict(flow, d)$.pred, unname(fitted(lm(mpg ~ wt * hp + cyl, d))))
  by_xy <- parsnip::fit_xy(engine(parsnip::linear_reg()), d[c("wt", "cyl")], d$mpg)
  expect_equal(coef(by_xy$fit), coef(lm(mpg ~ wt + cyl, d)))
})

test_that("no argument is ignored", {
  skip_if_not_installed("parsnip")
  run <- function(spec, ...) parsnip::fit(engine(spec, ...), mpg ~ ., mtcars)$fit
  expect_equal(
    coef(run(parsnip::linear_reg(), lambda = 0.5)), coef(fit_lasso(mpg ~ ., mtcars, lambda = 0.5))
  )
  expect_honest_error(run(parsnip::linear_reg(penalty = 1), lambda = 0.5), "twice")
  neighbors <- function(...) run(parsnip::nearest_neighbor("regression", neighbors = 3, ...))
  expect_honest_error(neighbors(weight_func = "triangular"), "weight_func")
  expect_honest_error(neighbors(dist_power = 1), "dist_power")
  expect_equal(glance(neighbors(weight_func = "rectangular", dist_power = 2))$k, 3)
})
