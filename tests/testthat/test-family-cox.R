skip_if_not_installed("survival")
lung <- stats::na.omit(survival::lung[-1])
veteran <- survival::veteran

peer_cox <- function(formula, data, ..., weights = NULL) {
  environment(formula) <- list2env(list(weights = weights), parent = asNamespace("survival"))
  control <- survival::coxph.control(eps = 1e-11, toler.chol = 1e-13)
  survival::coxph(formula, data, weights, ..., control = control, model = TRUE)
}

cases <- list(
  list(Surv(time, status) ~ age + factor(sex) * ph.karno, lung),
  list(Surv(time, status) ~ karno + offset(age / 100) + strata(celltype, trt), veteran),
  list(Surv(start, stop, event) ~ age + transplant + surgery, survival::heart),
  list(Surv(tstart, tstop, status) ~ treat + age + strata(hos.cat), survival::cgd)
)

test_that("estimates, errors, residuals and concordance equal those of coxph()", {
  for (case in cases) {
    for (ties in c("efron", "breslow")) {
      data <- case[[2]]
      weights <- if (ties == "breslow") rep_len(1:3, nrow(data))
      ours <- fit_linear(case[[1]], data, weights = weights, ties = ties)
      peer <- peer_cox(case[[1]], data, ties = ties, weights = weights)
      expect_equal(coef(ours), coef(peer))
      expect_equal(vcov(ours), vcov(peer))
      expect_equal(c(logLik(ours), BIC(ours)), c(logLik(peer), BIC(peer)))
      expect_equal(residuals(ours), unname(residuals(peer)))
      # Whole weights would count observations, and the peer reads them as sampling weights.
      found <- assess(ours, data, weights = if (!is.null(weights)) weights / 7)[1, ]
      expect_equal(
        c(found$estimate, found$std.error), unname(peer$concordance[6:7]), tolerance = 1e-6
      )
    }
  }
  expect_equal(residuals(fit_linear(cases[[1]][[1]], lung), "deviance"),
    unname(residuals(peer_cox(cases[[1]][[1]], lung), "deviance"))
  )
})

test_that("clustered errors equal those of coxph()", {
  formula <- Surv(time, status) ~ trt + risk
  ours <- fit_linear(formula, survival::diabetic, groups = id)
  peer <- peer_cox(update(formula, ~ . + cluster(id)), survival::diabetic)
  expect_equal(vcov(ours), vcov(peer))
})

test_that("curves and medians equal those of survfit(), in strata too", {
  formulas <- c(Surv(time, status) ~ karno + celltype, Surv(time, status) ~ karno + strata(trt))
  for (formula in formulas) {
    ours <- slim(fit_linear(formula, veteran))
    peer <- peer_cox(formula, veteran)
    for (row in c(1, 100)) {
      curve <- survival::survfit(peer, veteran[row, ])
      times <- c(0, 1, 30.5, 200, 2000)
      expect_equal(
        as.vector(predict(ours, veteran[row, ], "survival", times = times)),
        summary(curve, times, extend = TRUE)$surv
      )
      expect_equal(predict(ours, veteran[row, ], "time"), as.vector(quantile(curve, 0.5)$quantile))
    }
    expect_equal(sd(log(predict(ours, veteran)) - predict(ours, veteran, "link")), 0)
    expect_equal(mean(log(predict(ours, veteran))), 0)
  }
  expect_honest_error(predict(ours, data.frame(karno = 1, trt = 3), "time"), "stratum")
})

test_that("the Brier score and the deviance of new rows follow their definitions", {
  formula <- Surv(time, status) ~ age + sex + ph.ecog
  train <- lung[1:110, ]
  test <- lung[-(1:110), ]
  fit <- fit_linear(formula, train)
  found <- assess(fit, test)$estimate
  # Events leave the risk set just before the censorings that they tie with.
  censoring <- survival::survfit(
    survival::Surv(time - 0.01 * (status == 2), status == 1) ~ 1, train
  )
  uncensored <- stats::stepfun(censoring$time, c(1, censoring$surv))
  grid <- fit$reference$grid
  by_time <- vapply(grid, function(t) {
    s <- predict(fit, test, "survival", times = t)[, 1]
    died <- test$time <= t & test$status == 2
    mean(
      died * s^2 / uncensored(pmin(test$time, t) - 0.1) + (test$time > t) * (1 - s)^2 / uncensored(
        t
      )
    )
  }, 0)
  expect_equal(found[2], sum(by_time * c(diff(grid), 0)) / max(grid))
  deviance <- function(d) {
    tied <- table(d$time[d$status == 2])
    d$link <- predict(fit, d, "link")
    2 * (-sum(lfactorial(tied)) - peer_cox(Surv(time, status) ~ offset(link), d)$loglik)
  }
  expect_equal(found[3], (deviance(lung) - deviance(train)) / nrow(test))
  expect_equal(is.na(assess(slim(fit), test)$estimate), c(FALSE, FALSE, TRUE, FALSE))
})

test_that("tuning by any metric gives the scores of a plain loop", {
  folds <- rep_len(1:3, nrow(veteran))
  formula <- Surv(time, status) ~ karno + age + strata(trt)
  for (metric in c("deviance", "brier", "concordance")) {
    by_loop <- function(fit) cross_validate(fit, folds = folds, metric = metric)$estimate
    tuned <- function(fit, ...) tuning(fit(formula, veteran, ..., folds = folds, metric = metric))
    expect_equal(
      tuned(fit_lasso, lambda = c(0.1, 0.01))$estimate[2],
      by_loop(fit_lasso(formula, veteran, lambda = 0.01)), tolerance = 1e-5
    )
    expect_equal(
      tuned(fit_stepwise)$estimate[3], by_loop(fit_linear(formula, veteran)), tolerance = 1e-6
    )
  }
})

test_that("every way of giving the outcome gives one fit", {
  x <- as.matrix(lung[c("age", "sex")])
  expected <- coef(fit_lasso(Surv(time, status) ~ age + sex, lung, lambda = 0.01))
  d <- data.frame(x, y = survival::Surv(lung$time, lung$status))
  fits <- list(
    fit_lasso(x, d$y, lambda = 0.01), fit_lasso(y ~ ., d, lambda = 0.01, family = "cox"),
    fit_lasso(Matrix::Matrix(x, sparse = TRUE), d$y, lambda = 0.01),
    fit_lasso(x, cbind(time = lung$time, status = lung$status - 1), lambda = 0.01),
    fit_lasso(survival::Surv(time / 365.25, event = status == 2) ~ age + sex, lung, lambda = 0.01)
  )
  for (fit in fits) expect_equal(coef(fit), expected, tolerance = 1e-5)
  fit <- fit_linear(Surv(time, status) ~ age, lung)
  censored <- lung[lung$status == 1, ]
  expect_equal(unique(attr(assess(fit, censored), "scored")$y[, "status"]), 0)
})

test_that("a fold with no event, a time of zero, missing values and zero weights just work", {
  withr::local_seed(1)
  d <- transform(veteran[1:40, ], status = 1:40 <= 3, time = replace(time, 1:2, c(0, NA)))
  for (learner in list(fit_lasso, fit_ridge, fit_stepwise)) {
    fit <- quietly(learner(Surv(time, status) ~ karno + age, d, weights = rep(c(1, 1, 1, 0), 10)))
    expect_equal(is.na(fitted(fit)), 1:40 == 2)
    expect_true(is.finite(quietly(cross_validate(fit, metric = "brier"))$estimate))
  }
  d <- data.frame(time = 1:100, status = rep(0:1, c(90, 10)), x = rnorm(100))
  held_out <- augment(quietly(cross_validate(Surv(time, status) ~ x, d, metric = "deviance")))
  expect_equal(as.vector(tapply(held_out$.status, held_out$.fold, sum)), rep(1, 10))
})

test_that("bad survival input names its cause", {
  run <- function(formula, data = veteran, ...) fit_lasso(formula, data, lambda = 0.1, ...)
  expect_honest_error(run(Surv(time, 0 * status) ~ age), "no events")
  expect_honest_error(run(Surv(time - 5, status) ~ age), "negative")
  expect_honest_error(run(Surv(diagtime, time, status) ~ age), "stop after it starts")
  expect_honest_error(run(Surv(time, time + 1, type = "interval2") ~ age), "interval censoring")
  expect_honest_error(run(Surv(time, status) ~ age, survival::pbc), "competing risks")
  expect_honest_error(run(Surv(time, celltype) ~ age), "competing risks")
  with_column <- function(y) run(y ~ age, cbind(veteran, y = y))
  expect_honest_error(with_column(with(veteran, survival::Surv(time, celltype))), "competing")
  expect_honest_error(
    with_column(with(veteran, survival::Surv(time, status, type = "left"))), "left"
  )
  expect_honest_error(run(Surv(time, status) ~ age + cluster(trt)), "groups")
  expect_honest_error(run(Surv(time, status) ~ age * strata(trt)), "term of its own")
  expect_honest_error(run(Surv(time, status) ~ age + log(time)), "part of it")
  expect_honest_error(run(time ~ age, family = "cox"), "Surv")
  expect_honest_error(run(Surv(time, status) ~ age, family = "gaussian"), "several columns")
  expect_honest_error(run(time ~ age, ties = "breslow"), "survival times")
  for (learner in list(fit_knn, fit_subset)) {
    expect_honest_error(learner(Surv(time, status) ~ age, veteran), "does not support")
  }
})

test_that("a refit gives hazard ratios, and every plot builds", {
  withr::local_seed(1)
  lasso <- fit_lasso(Surv(time, status) ~ ., veteran)
  table <- tidy(refit(lasso, terms = TRUE), exponentiate = TRUE)
  expect_equal(table$estimate, unname(exp(coef(peer_cox(Surv(time, status) ~ ., veteran)))))
  expect_output(print(refit(lasso)), "Hazard ratio")
  for (type in c("tuning", "path", "curves", "residuals", "schoenfeld", "terms")) {
    expect_silent(ggplot2::ggplot_build(autoplot(lasso, type)))
  }
  for (type in c("calibration", "curves")) {
    expect_silent(ggplot2::ggplot_build(autoplot(assess(lasso, veteran), type)))
  }
  points <- autoplot(assess(lasso, veteran), "calibration", time = 100, bins = 2)$data
  observed <- survival::survfit(
    survival::Surv(time, status) ~ 1, veteran[rank(predict(lasso)) <= 68.5, ]
  )
  expect_equal(points$observed[1], 1 - summary(observed, 100)$surv)
})
