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

unnest_one <- function(nested, j) do.call(rbind, lapply(nested$.pred, function(own) own[j, ]))

test_that("multi_predict() gives what a fit at each value predicts", {
  skip_if_not_installed("parsnip")
  two <- iris[51:150, ]
  cases <- list(
    list(parsnip::linear_reg, Sepal.Width ~ ., iris, c("numeric", "pred_int")),
    list(parsnip::logistic_reg, Species ~ ., droplevels(two), c("class", "prob")),
    list(parsnip::multinom_reg, Species ~ ., iris, c("class", "prob")),
    list(parsnip::poisson_reg, breaks ~ ., warpbreaks, "numeric"),
    list(parsnip::nearest_neighbor, Sepal.Width ~ ., iris, c("numeric", "pred_int")),
    list(parsnip::nearest_neighbor, Species ~ ., two, c("class", "prob"))
  )
  for (case in cases) {
    is_knn <- identical(case[[1]], parsnip::nearest_neighbor)
    values <- if (is_knn) list(neighbors = c(9, 2, 5)) else list(penalty = c(0.2, 0.01, 0.05))
    mode <- if (case[[4]][1] == "class") "classification" else "regression"
    fit_at <- function(value) {
      spec <- do.call(case[[1]], c(list(mode), stats::setNames(list(value), names(values))))
      withr::with_seed(1, parsnip::fit(engine(spec), case[[2]], case[[3]]))
    }
    new <- case[[3]][c(1, 30, 50), ]
    for (type in case[[4]]) {
      nested <- do.call(parsnip::multi_predict, c(list(fit_at(values[[1]][1]), new, type), values))
      for (j in 1:3) {
        value <- sort(values[[1]])[j]
        own <- unnest_one(nested, j)
        expect_equal(own[[names(values)]], rep(value, 3))
        expect_equal(
          as.list(own[-1]), as.list(predict(fit_at(value), new, type)),
          tolerance = 1e-4, ignore_attr = "level"
        )
      }
    }
    expect_identical(nrow(parsnip::multi_predict(fit_at(values[[1]][1]), new[0, ])), 0L)
  }
  lasso <- parsnip::fit(engine(parsnip::linear_reg(penalty = 1)), mpg ~ ., mtcars)
  expect_honest_error(parsnip::multi_predict(lasso, mtcars, lambda = 1), "lambda")
  expect_honest_error(parsnip::multi_predict(lasso, mtcars, "prob"), "type")
  expect_equal(
    tidy(lasso, penalty = 2), cbind(tidy(fit_lasso(mpg ~ ., mtcars, lambda = 2)), penalty = 2)
  )
  expect_equal(tidy(lasso), tidy(lasso$fit))
})

test_that("a penalty past the end of what can be solved spoils only its own predictions", {
  skip_if_not_installed("parsnip")
  skip_if_not_installed("testthat", "3.2.0")
  fitted <- parsnip::fit(engine(parsnip::multinom_reg(penalty = 1)), Species ~ ., iris)
  expected <- predict(fitted$fit, iris, lambda = 0.1)
  solve <- solve_again
  local_mocked_bindings(solve_again = function(fit, lambdas) solve(fit, lambdas[lambdas > 0.01]))
  nested <- parsnip::multi_predict(fitted, iris, penalty = c(0.1, 1e-9))
  expect_identical(unnest_one(nested, 1)$.pred_class, expected[rep(NA_integer_, 150)])
  expect_identical(unnest_one(nested, 2)$.pred_class, expected)
})

test_that("intervals and quantiles have parsnip's shapes", {
  skip_if_not_installed("parsnip", "1.4.0")
  cars <- transform(mtcars, am = factor(am))
  both <- function(spec, peer, formula, type) {
    lapply(list(engine(spec), parsnip::set_engine(spec, peer)), function(spec) {
      as.list(predict(parsnip::fit(spec, formula, cars), cars, type, level = 0.8))
    })
  }
  for (type in c("conf_int", "pred_int")) {
    found <- both(parsnip::linear_reg(), "lm", mpg ~ wt, type)
    expect_equal(found[[1]], found[[2]])
  }
  logistic <- parsnip::fit(engine(parsnip::logistic_reg()), am ~ wt, cars)
  ends <- predict(logistic, cars, "conf_int")
  expect_named(ends, paste0(".pred_", c("lower", "upper"), "_", c(0, 0, 1, 1)))
  expect_equal(ends$.pred_upper_1, predict(logistic$fit, cars, interval = "confidence")[, "upr"])
  expect_equal(ends$.pred_lower_0, 1 - ends$.pred_upper_1)
  expect_honest_error(predict(logistic, cars, "conf_int", std_error = TRUE), "std_error")

  levels <- c(0.1, 0.5, 0.9)
  spec <- engine(parsnip::rand_forest(trees = 30))
  forest <- parsnip::fit(
    parsnip::set_mode(spec, "quantile regression", quantile_levels = levels), mpg ~ ., cars
  )
  found <- predict(forest, cars)$.pred_quantile
  expect_equal(as.matrix(found), unname(predict(forest$fit, cars, "quantile", probs = levels)))
  forest <- parsnip::fit(parsnip::set_mode(spec, "regression"), mpg ~ ., cars)
  expect_identical(
    dim(as.matrix(predict(forest, cars, "quantile", quantile_levels = 0.5)[[1]])), c(32L, 1L)
  )
  expect_equal(
    predict(forest, cars, "pred_int")$.pred_lower,
    predict(forest$fit, cars, interval = "prediction")[, "lwr"]
  )
})

test_that("sparse input stays sparse", {
  skip_if_not_installed("parsnip", "1.3.0")
  withr::local_seed(1)
  x <- Matrix::rsparsematrix(200, 30, 0.1, dimnames = list(NULL, paste0("x", 1:30)))
  y <- x[, 1] + rnorm(200, sd = 0.1)
  spec <- engine(parsnip::linear_reg(penalty = 0.01))
  direct <- fit_lasso(x, y, lambda = c(0.01, 0.1))
  frame <- sparsevctrs::coerce_to_sparse_tibble(x)
  frame$y <- y
  labelled <- frame
  labelled$g <- gl(2, 100)
  for (fitted in list(parsnip::fit_xy(spec, x, y), parsnip::fit(spec, y ~ . - g, labelled))) {
    expect_s4_class(fitted$fit$data$table, "dgCMatrix")
    for (new in list(x, labelled, as.data.frame(as.matrix(x)))) {
      expect_equal(predict(fitted, new)$.pred, predict(direct, x, lambda = 0.01), tolerance = 1e-4)
      nested <- parsnip::multi_predict(fitted, new, penalty = 0.1)
      expect_equal(unnest_one(nested, 1)$.pred, predict(direct, x, lambda = 0.1), tolerance = 1e-4)
    }
  }
  dense <- data.frame(as.matrix(x), y, g = labelled$g)
  for (formula in c(y ~ ., y ~ x1 * x2)) {
    expect_equal(
      predict(parsnip::fit(spec, formula, labelled), labelled)$.pred,
      predict(fit_lasso(formula, dense, lambda = 0.01), dense)
    )
  }
})

test_that("var_importance() takes a parsnip fit or a workflow", {
  skip_if_not_installed("workflows")
  spec <- engine(parsnip::rand_forest("regression", trees = 20, mtry = 1))
  train <- mtcars[1:22, ]
  seeded <- function(expr) withr::with_seed(1, expr)
  direct <- seeded(fit_forest(mpg ~ log(hp) + wt, train, trees = 20, mtry = 1))
  wrapped <- list(
    seeded(parsnip::fit(spec, mpg ~ log(hp) + wt, train)),
    seeded(parsnip::fit(workflows::workflow(mpg ~ log(hp) + wt, spec), train))
  )
  for (fitted in wrapped) {
    for (new in list(NULL, mtcars[23:32, ])) {
      found <- var_importance(fitted, newdata = new)
      expected <- var_importance(direct, newdata = new)
      expect_equal(found$importance, expected$importance)
      expect_identical(attr(found, "title"), attr(expected, "title"))
    }
  }
  expect_honest_error(var_importance(workflows::workflow(mpg ~ wt, spec)), "not been fitted")
  other <- parsnip::fit(parsnip::linear_reg(), mpg ~ wt, train)
  expect_honest_error(var_importance(other), "engine")
})
