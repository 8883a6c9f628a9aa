classifiers <- setdiff(names(quick_learners), c("stepwise", "subset"))

quietly <- function(read) function(...) suppressWarnings(read(...))

effects <- function(model, ...) {
  found <- as.data.frame(marginaleffects::avg_comparisons(model, ...))
  found[names(found) %in% c("estimate", "std.error")]
}

test_that("marginal effects are those of the peer", {
  for_each_peer(except = c("aliased", "aliased_counts"), function(fit, peer) {
    expect_agree(quietly(effects), fit, peer, 1e-3)
    robust <- function(model) effects(model, variables = "x", vcov = "HC3")
    expect_agree(quietly(robust), fit, peer, 1e-3)
    expect_agree(quietly(function(model) {
      as.data.frame(marginaleffects::avg_predictions(model, by = "g", type = "response"))
    }), fit, peer, 1e-3)
  })
  with(class_pair(), expect_agree(effects, fit, peer, 1e-3))
  with(cox_pair(), {
    ratios <- function(model) effects(model, type = "risk", comparison = "lnratio")
    expect_agree(quietly(ratios), fit, peer, 1e-3)
    expect_error(quietly(effects)(fit, type = "survival", times = 1), "baseline hazard")
    found <- quietly(effects)(fit, variables = "x", type = "survival", times = 1, vcov = FALSE)
    expect_lt(found$estimate, 0)
  })
  fit <- fit_linear(y ~ x + z, peer_data(), groups = id)
  expect_equal(effects(fit)$std.error, tidy(fit)$std.error[-1], tolerance = 1e-4)
})

test_that("every learner has marginal effects, and only a linear fit has errors", {
  d <- peer_data()
  for_each_learner(function(fit) {
    for (model in list(fit(y ~ x + g, d), fit(d[c("x", "g")], d$y))) {
      found <- marginaleffects::avg_comparisons(model, variables = "x")
      changes <- predict(model, transform(d, x = x + 1)) - predict(model, d)
      expect_equal(found$estimate, mean(changes))
      expect_equal("p.value" %in% names(found), inherits(model, "honestfit_linear"))
    }
  })
  for_each_learner(names = classifiers, function(fit) {
    model <- fit(class ~ x + g, d)
    found <- marginaleffects::avg_predictions(model)
    expect_equal(setNames(found$estimate, found$group), colMeans(predict(model, d, "prob")))
    model <- fit(h ~ x + g, d)
    found <- marginaleffects::avg_predictions(model)
    expect_equal(found$estimate, mean(predict(model, d, "prob")[, "v"]))
  })
})

test_that("DALEX knows each fit's task, and gets probabilities from a classifier", {
  d <- transform(peer_data(), event = factor(event, labels = c("no", "yes")))
  explain <- function(...) DALEX::explain(..., verbose = FALSE)
  for_each_learner(names = classifiers, function(fit) {
    model <- fit(event ~ x + g, d)
    explainer <- explain(model, d[c("x", "g")], d$event == "yes")
    expect_equal(explainer$model_info$type, "classification")
    expect_equal(explainer$y_hat, unname(predict(model, d, "prob")[, "yes"]))
    expect_equal(explainer$residuals, (d$event == "yes") - explainer$y_hat)
    other <- explain(model, d, d$event == "no", predict_function_target_column = "no")
    expect_equal(other$residuals, -explainer$residuals)

    model <- fit(class ~ x + g, d)
    explainer <- explain(model, d[c("x", "g")], d$class)
    expect_equal(explainer$model_info$type, "multiclass")
    expect_equal(explainer$y_hat, predict(model, d, "prob"))
    expect_gt(DALEX::model_performance(explainer)$measures$accuracy, 1 / 3)
  })
  for_each_learner(function(fit) {
    model <- fit(log(y) ~ x + log(z), d)
    explainer <- explain(model, d[c("x", "z")], log(d$y))
    errors <- log(d$y) - predict(model)
    expect_equal(DALEX::model_performance(explainer)$measures$mse, mean(errors^2))
    parts <- DALEX::predict_parts(explainer, d[1, ])
    expect_equal(parts$cumulative[nrow(parts)], predict(model)[1])
    expect_true(all(c("x", "z") %in% DALEX::model_parts(explainer, B = 1)$variable))
  })
  expect_equal(explain(cox_pair()$fit, d)$y_hat, predict(cox_pair()$fit))
})

test_that("butcher drops the rows, and keeps the predictions", {
  d <- peer_data()
  for_each_learner(function(fit) {
    model <- fit(y ~ x + g, d)
    small <- butcher::butcher(model)
    expect_equal(predict(small, d), predict(model, d))
    expect_lt(length(serialize(small, NULL)), length(serialize(model, NULL)))
    expect_error(fitted(small), "training data")
  })
})

test_that("vip shows var_importance()", {
  skip_if_not_installed("vip")
  for_each_learner(function(fit) {
    model <- fit(y ~ x + g, peer_data())
    expected <- withr::with_seed(1, var_importance(model))
    found <- withr::with_seed(1, vip::vi(model))
    expect_equal(found$Variable, expected$term)
    expect_equal(found$Importance, expected$importance)
    expect_s3_class(vip::vip(model), "ggplot")
  })
})
