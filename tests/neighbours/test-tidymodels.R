# The parsnip engine beside censored, poissonreg, recipes, tune and yardstick.
withr::local_envvar(TZ = "UTC")
suppressMessages({
  library(parsnip)
  library(censored)
  library(poissonreg)
})

ours <- function(spec, ...) set_engine(spec, "honestfit", ...)

lung_data <- function() {
  lung <- na.omit(survival::lung[c("time", "status", "age", "sex", "ph.ecog", "wt.loss")])
  lung$outcome <- survival::Surv(lung$time, lung$status)
  lung[-(1:2)]
}

tuned_means <- function(flow, folds, grid, ...) {
  tuned <- tune::tune_grid(flow, folds, grid = grid, ...)
  testthat::expect_identical(nrow(tune::collect_notes(tuned)), 0L)
  as.data.frame(tune::collect_metrics(tuned))
}

# The same grid with no submodels: one fit for each value.
means_one_by_one <- function(flow, folds, grid, ...) {
  do.call(rbind, lapply(seq_len(nrow(grid)), function(i) {
    fixed <- tune::finalize_workflow(flow, grid[i, , drop = FALSE])
    as.data.frame(tune::collect_metrics(tune::fit_resamples(fixed, folds, ...)))
  }))
}

test_that("a Cox model predicts what censored's survival engine does", {
  lung <- lung_data()
  formula <- outcome ~ age + ph.ecog + wt.loss + strata(sex)
  for (formula in c(outcome ~ ., formula)) {
    fitted <- fit(ours(proportional_hazards()), formula, lung)
    peer <- fit(proportional_hazards(), formula, lung)
    new <- lung[c(1, 5, 9, 40), ]
    expect_equal(predict(fitted, new), predict(peer, new), tolerance = 1e-5)
    expect_equal(
      predict(fitted, new, "survival", eval_time = c(300, 0, 100, 5000)),
      predict(peer, new, "survival", eval_time = c(300, 0, 100, 5000)),
      tolerance = 1e-5
    )
    for (increasing in c(TRUE, FALSE)) {
      links <- lapply(list(fitted, peer), predict, new, "linear_pred", increasing = increasing)
      expect_named(links[[1]], ".pred_linear_pred")
      expect_equal(diff(links[[1]][[1]]), diff(links[[2]][[1]]), tolerance = 1e-5)
    }
  }
})

test_that("survival models are tuned by yardstick's metrics", {
  withr::local_seed(1)
  lung <- lung_data()
  folds <- rsample::vfold_cv(lung, 3)
  metrics <- yardstick::metric_set(
    yardstick::brier_survival_integrated, yardstick::roc_auc_survival,
    yardstick::concordance_survival, yardstick::royston_survival
  )
  times <- c(200, 400)
  cox <- workflows::workflow(outcome ~ ., ours(proportional_hazards(penalty = tune())))
  grid <- data.frame(penalty = c(0.001, 0.05))
  found <- tuned_means(cox, folds, grid, metrics = metrics, eval_time = times)
  alone <- means_one_by_one(cox, folds, grid, metrics = metrics, eval_time = times)
  expect_equal(sort(found$mean), sort(alone$mean), tolerance = 1e-4)

  specs <- list(
    rand_forest(trees = 100, min_n = tune()), decision_tree(cost_complexity = 0.02, min_n = tune())
  )
  grid <- data.frame(min_n = c(20, 40))
  for (spec in specs) {
    flow <- workflows::workflow(outcome ~ ., set_mode(ours(spec), "censored regression"))
    found <- tuned_means(flow, folds, grid, metrics = metrics, eval_time = times)
    expect_true(all(found$mean[found$.metric == "concordance_survival"] > 0.52))
    expect_true(all(found$mean[found$.metric == "brier_survival_integrated"] < 0.15))
  }
})

test_that("a forest's time is the area under its curve", {
  lung <- lung_data()
  forest <- fit(ours(rand_forest("censored regression", trees = 50)), outcome ~ ., lung)
  days <- seq_len(max(lung$outcome[, "time"])) - 1
  curves <- predict(forest, lung[1:3, ], "survival", eval_time = days)$.pred
  expect_equal(
    predict(forest, lung[1:3, ])$.pred_time,
    vapply(curves, function(own) sum(own$.pred_survival), 0)
  )
})

test_that("poisson_reg() agrees with poissonreg's engines", {
  fitted <- fit(ours(poisson_reg()), breaks ~ ., warpbreaks)
  peer <- fit(poisson_reg(), breaks ~ ., warpbreaks)
  expect_equal(predict(fitted, warpbreaks), predict(peer, warpbreaks), tolerance = 1e-6)
  link <- predict(peer$fit, warpbreaks, se.fit = TRUE)
  expect_equal(
    predict(fitted, warpbreaks, "conf_int")$.pred_upper,
    unname(exp(link$fit + qnorm(0.975) * link$se.fit)),
    tolerance = 1e-4
  )
  lasso <- poisson_reg(penalty = 0.5, mixture = 1)
  peer <- fit(set_engine(lasso, "glmnet", path_values = c(1, 0.5)), stations ~ ., quakes)
  expect_equal(
    predict(fit(ours(lasso), stations ~ ., quakes), quakes), predict(peer, quakes),
    tolerance = 1e-3
  )
})

test_that("submodels give the scores of separate fits, whatever else is tuned", {
  withr::local_seed(1)
  folds <- rsample::vfold_cv(iris, 3)
  net <- multinom_reg(penalty = tune(), mixture = tune())
  cases <- list(
    list(net, expand.grid(penalty = c(0.01, 0.1), mixture = 0:1)),
    list(net, data.frame(penalty = 0.1, mixture = 0:1)),
    list(nearest_neighbor("classification", neighbors = tune("k")), data.frame(k = c(1, 15)))
  )
  for (case in cases) {
    flow <- workflows::workflow(Species ~ ., ours(case[[1]]))
    expect_equal(
      sort(tuned_means(flow, folds, case[[2]])$mean),
      sort(means_one_by_one(flow, folds, case[[2]])$mean),
      tolerance = 1e-4
    )
  }
})

test_that("a recipe's sparse columns stay sparse, and may stand beside a factor", {
  withr::local_seed(1)
  d <- data.frame(id = factor(sample(60, 600, TRUE)), g = gl(3, 200), a = rnorm(600))
  d$y <- d$a + as.integer(d$id) %% 2 + as.integer(d$g) + rnorm(600)
  folds <- rsample::vfold_cv(d, 3)
  grid <- data.frame(penalty = c(0.01, 0.1))
  for (columns in list(c("id", "g"), "id")) {
    flows <- lapply(c("yes", "no"), function(sparse) {
      recipe <- recipes::step_dummy(recipes::recipe(y ~ ., d), !!columns, sparse = sparse)
      workflows::workflow(recipe, ours(linear_reg(penalty = tune())))
    })
    means <- lapply(flows, tuned_means, folds, grid)
    expect_equal(means[[1]], means[[2]], tolerance = 1e-4)
    fits <- lapply(lapply(flows, tune::finalize_workflow, list(penalty = 0.01)), fit, d)
    table <- extract_fit_engine(fits[[1]])$data$table
    expect_identical(inherits(table, "dgCMatrix"), length(columns) == 2)
    expect_equal(predict(fits[[1]], d), predict(fits[[2]], d), tolerance = 1e-4)
    importance <- var_importance(fits[[1]], newdata = transform(d, a = a + 0.01), times = 1)
    expect_identical(importance$term[1], "a")
    expect_named(tidy(fits[[1]], penalty = 0.1), c("term", "estimate", "penalty"))
  }
})
