# What needs none of the other packages. tools/neighbours runs the packages themselves.

test_that("scores and bread make the sandwich of the textbook", {
  for_each_peer(function(fit, peer) {
    x <- model.matrix(peer)[, !is.na(coef(peer))]
    scores <- x * residuals(peer, "working") * (peer$weights %||% 1)
    expect_equal(estfun.honestfit_fit(fit), scores, tolerance = 1e-4, ignore_attr = TRUE)
    expect_equal(bread.honestfit_fit(fit), nobs(fit) * summary(peer)$cov.unscaled, tolerance = 1e-4)
  })
})

test_that("a fit of some of its terms keeps its rows", {
  d <- peer_data()
  fit <- suppressMessages(fit_linear(y ~ x * g + gappy, d, weights = d$w))
  peer <- lm(y ~ x + g, na.omit(d), weights = w)
  expect_equal(coef(changed_fit(fit, . ~ . - gappy - x:g)), coef(peer))
  expect_equal(labels(terms(changed_fit(fit, "gappy"))), c("x", "g", "x:g"))
})

test_that("DALEX is given probabilities, and vip the importances", {
  d <- peer_data()
  fit <- fit_tree(h ~ x + g, d, cost = 0)
  chances <- predict(fit, d, "prob")
  expect_equal(yhat.honestfit_fit(fit, d), unname(chances[, "v"]))
  expect_equal(model_info.honestfit_fit(fit)$type, "classification")
  scores <- vi_model.honestfit_fit(fit)
  expect_equal(unname(c(scores)), unname(c(var_importance(fit))[c("term", "importance")]))
  expect_named(scores, c("Variable", "Importance"))
})

test_that("a refit keeps the outline of its table, and no rows", {
  d <- peer_data()
  attr(d$g, "label") <- "Clinic"
  outline <- refit(fit_stepwise(y ~ x + z + g, d, criterion = "aic"), terms = c("x", "g"))$outline
  expect_equal(outline$matrix, model.matrix(~ x + g, d[0, ]), ignore_attr = "dimnames")
  expect_equal(dim(outline$frame), c(0, 2))
  expect_equal(attr(outline$frame$g, "label"), "Clinic")
})
