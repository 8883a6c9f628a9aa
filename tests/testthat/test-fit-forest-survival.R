hazard_data <- function(n) {
  data <- data.frame(a = rnorm(n), b = runif(n), noise = rnorm(n), g = gl(3, 2, n))
  data$link <- data$a + 1.2 * (data$b > 0.5)
  times <- ceiling(50 * rexp(n, exp(data$link))) / 50
  ends <- rexp(n, 0.5)
  cbind(data, time = pmin(times, ends), status = times <= ends)
}

hazard_formula <- Surv(time, status) ~ a + b + noise + g

test_that("a survival tree splits the null martingale residuals, and its leaves hold rates", {
  skip_if_not_installed("survival")
  withr::local_seed(1)
  data <- hazard_data(200)
  weights <- runif(200, 0.5, 1.5)
  weights <- weights / mean(weights)
  null <- survival::coxph(survival::Surv(time, status) ~ 1, data, weights, ties = "breslow")
  data$residual <- residuals(null)
  fit <- fit_tree(hazard_formula, data, cost = 0.02, weights = weights)
  plain <- fit_tree(residual ~ a + b + noise + g, data, cost = 0.02, weights = weights)
  expect_identical(tree_rules(fit)$rule, tree_rules(plain)$rule)
  leaf <- predict(fit, data, "leaves")[, 1L]
  total <- function(values) 1 + ave(weights * values, leaf, FUN = sum)
  expect_equal(
    predict(fit, data, "link"), log(total(data$status) / total(data$status - data$residual))
  )
  expect_equal(tree_rules(fit)$.fitted[leaf], predict(fit, data))
  expect_equal(tree_rules(fit)$.median[leaf], predict(fit, data, "time"))
  expect_output(print(fit), "Survival tree.*risk .*median")
})

test_that("a survival tree's tuning error is that of refitting on each fold", {
  withr::local_seed(2)
  data <- hazard_data(240)
  ids <- rep_len(1:3, 240)
  costs <- c(0.2, 0.02, 0.005)
  for (metric in c("concordance", "brier", "deviance")) {
    by_loop <- vapply(costs, function(cost) {
      cross_validate(
        fit_tree(hazard_formula, data, cost = cost), folds = ids, metric = metric
      )$estimate
    }, 0)
    fit <- fit_tree(hazard_formula, data, cost = costs, folds = ids, metric = metric)
    expect_equal(tuning(fit)$estimate, by_loop)
  }
})

test_that("a survival forest's concordance, slope and curves are survival's on out-of-bag links", {
  skip_if_not_installed("survival")
  withr::local_seed(3)
  data <- hazard_data(400)
  fit <- fit_forest(hazard_formula, data, trees = 100)
  data$own <- fitted(fit, "link")
  outcome <- survival::Surv(data$time, data$status)
  found <- survival::concordance(outcome ~ data$own, reverse = TRUE)
  expect_equal(glance(fit)$estimate, found$concordance)
  expect_equal(assess(fit)$estimate[1L], found$concordance)
  expect_equal(unname(coef(survival::coxph(outcome ~ own, data))), 1, tolerance = 0.02)
  new <- hazard_data(300)
  new$own <- predict(fit, new, "link")
  ends <- c(0, quantile(data$time[data$status], 1:3 / 3, type = 1L))
  times <- c(0.05, 0.3, 2)
  hazards <- lapply(1:3, function(k) {
    part <- transform(data[data$time > ends[k], ], status = status & time <= ends[k + 1L])
    peer <- survival::coxph(survival::Surv(time, status) ~ own, part, model = TRUE)
    t(summary(survival::survfit(peer, new[1:3, ]), times = times, extend = TRUE)$cumhaz)
  })
  curves <- predict(slim(fit), new[1:3, ], "survival", times = times)
  expect_equal(curves, exp(-Reduce(`+`, hazards)), ignore_attr = TRUE, tolerance = 0.01)
  expect_gt(cor(new$own, new$link), 0.85)
  expect_equal(rowMeans(predict(fit, new, "trees")), new$own)
  for (metric in c("brier", "deviance")) {
    tuned <- fit_forest(hazard_formula, data, trees = 30, mtry = c(1, 4), metric = metric)
    scores <- assess(tuned)
    expect_equal(min(tuning(tuned)$estimate), scores$estimate[scores$metric == metric])
  }
})

test_that("a survival forest can be read, resampled and drawn", {
  withr::local_seed(4)
  data <- hazard_data(300)
  data$noise[1:30] <- NA
  fit <- fit_forest(hazard_formula, data, trees = 60)
  for (type in c("permutation", "conditional", "impurity", "corrected")) {
    expect_identical(var_importance(fit, type)$term[1L], "a")
  }
  expect_identical(var_importance(fit, "conditional", metric = "brier", times = 2)$term[1L], "a")
  expect_gt(diff(partial_dependence(fit, "b", grid = list(b = c(0.2, 0.8)))$estimate), 0.5)
  expect_gt(cross_validate(fit, folds = 2)$estimate, 0.65)
  new <- transform(data[1:2, ], g = c("1", "new"))
  expect_equal(dim(quietly(predict(fit, new, "survival", times = 1:3))), 2:3)
  tree <- fit_tree(hazard_formula, data, folds = 3)
  for (own in list(fit, tree)) {
    for (type in names(learner_of(own$recipe)$plots(own))) expect_draws(autoplot(own, type))
  }
})

test_that("trees refuse start-stop rows and strata", {
  withr::local_seed(5)
  data <- hazard_data(50)
  for (learner in list(fit_tree, fit_forest)) {
    expect_honest_error(learner(Surv(time / 2, time, status) ~ a, data), "start-stop rows")
    expect_honest_error(learner(Surv(time, status) ~ a + strata(g), data), "strata")
  }
  expect_honest_error(
    predict(fit_forest(hazard_formula, data, trees = 2), type = "quantile"), "numeric"
  )
})
