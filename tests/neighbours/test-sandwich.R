test_that("sandwiches are those of lm() and glm()", {
  d <- peer_data()
  for_each_peer(function(fit, peer) {
    for (type in c("const", "HC0", "HC1", "HC2", "HC3", "HC4")) {
      expect_equal(sandwich::vcovHC(fit, type), sandwich::vcovHC(peer, type), tolerance = 1e-4)
    }
    expect_agree(sandwich::vcovHC, fit, peer)
    expect_agree(sandwich::NeweyWest, fit, peer)
    expect_agree(sandwich::vcovHAC, fit, peer)
    for (cluster in list(d$id, ~id, ~ id + h)) {
      expect_agree(function(model) sandwich::vcovCL(model, cluster, "HC1"), fit, peer)
    }
    expect_agree(function(model) suppressWarnings(sandwich::vcovCL(model, ~id, "HC3")), fit, peer)
  })
})

test_that("Cox and multinomial sandwiches are right", {
  d <- peer_data()
  with(cox_pair(), {
    expect_agree(function(model) sandwich::vcovCL(model, d$id), fit, peer)
    expect_equal(sandwich::vcovHC(fit), sandwich::sandwich(peer), tolerance = 1e-6)
  })
  with(class_pair(), {
    residuals <- residuals(peer)[, -1]
    scores <- cbind(residuals[, 1] * model.matrix(fit), residuals[, 2] * model.matrix(fit))
    expected <- vcov(peer) %*% crossprod(scores) %*% vcov(peer)
    expect_equal(sandwich::vcovHC(fit), expected, tolerance = 1e-4)
    expect_error(sandwich::vcovHC(fit, "HC3"), "HC0")
  })
})

test_that("sandwiches respect groups, sampling weights and filled-in values", {
  d <- peer_data()
  expect_equal(
    sandwich::vcovCL(fit_linear(y ~ x, d, groups = id), type = "HC1"),
    sandwich::vcovCL(lm(y ~ x, d), d$id)
  )
  fit <- fit_linear(count ~ x, d, family = "poisson", weights = 1000 * z)
  expect_agree(sandwich::vcovHC, fit, glm(count ~ x, poisson, d, weights = z))
  filled <- fit_linear(y ~ gappy, d, na = "impute")
  expect_error(lmtest::coeftest(filled, sandwich::vcovHC), "filled in")
  expect_agree(lmtest::coeftest, filled, lm(y ~ gappy, d))
})

test_that("lmtest's tests are those of lm() and glm()", {
  for_each_peer(function(fit, peer) {
    expect_equal(lmtest::coeftest(fit)[, ], lmtest::coeftest(peer)[, ], tolerance = 1e-4)
    expect_agree(function(model) lmtest::coeftest(model, sandwich::vcovHC, type = "HC1"), fit, peer)
    expect_agree(function(model) lmtest::coefci(model, level = 0.9), fit, peer)
    expect_agree(function(model) lmtest::coefci(model, "x", vcov. = sandwich::vcovHC), fit, peer)
    if (!inherits(peer, "glm")) expect_agree(lmtest::bptest, fit, peer)
  })
  with(cox_pair(), expect_agree(lmtest::coeftest, fit, peer))
  with(class_pair(), {
    expected <- c(t(summary(peer, Wald.ratios = TRUE)$Wald.ratios))
    expect_equal(unname(lmtest::coeftest(fit)[, "z value"]), expected, tolerance = 1e-4)
  })
})

test_that("nested models are compared as for lm() and glm(), on the same rows", {
  d <- peer_data()
  for (case in list(c("y", "gaussian"), c("event", "binomial"), c("count", "poisson"))) {
    sides <- list(c("x", "g", "gappy"), c("x", "g"), "x", "1")
    peers <- lapply(sides, function(side) {
      formula <- reformulate(side, case[1])
      if (case[1] == "y") lm(formula, na.omit(d)) else glm(formula, case[2], na.omit(d))
    })
    fit <- suppressMessages(fit_linear(formula(peers[[1]]), d, family = case[2]))
    small <- fit_linear(formula(peers[[3]]), na.omit(d), family = case[2])
    for (test in c(lmtest::waldtest, lmtest::lrtest)) {
      expect_same_table(test(fit, "gappy", . ~ . - g), test(peers[[1]], peers[[2]], peers[[3]]))
      expect_same_table(test(fit), test(peers[[1]], peers[[4]]))
      expect_same_table(test(small, fit), test(peers[[3]], peers[[1]]))
    }
    expect_same_table(
      lmtest::waldtest(fit, 3, vcov = sandwich::vcovHC),
      lmtest::waldtest(peers[[1]], peers[[2]], vcov = sandwich::vcovHC)
    )
  }
  x <- unname(as.matrix(d[c("x", "z")]))
  expected <- drop1(lm(y ~ x + z, d), test = "F")$F[2]
  expect_equal(lmtest::waldtest(fit_linear(x, d$y), 1)$F[2], expected)
  with(cox_pair(), expect_equal(lmtest::lrtest(fit)$Chisq[2], 2 * diff(peer$loglik)))
  with(cox_pair(), expect_equal(lmtest::waldtest(fit)$Chisq[2], peer$wald.test, tolerance = 1e-6))
  with(class_pair(), expect_equal(lmtest::lrtest(fit, "g")$Chisq[2], anova(fit)$Deviance[3]))
})

test_that("lmtest gives a fit with groups its own tests", {
  fit <- fit_linear(y ~ x + g, peer_data(), groups = id)
  expect_equal(unname(lmtest::coeftest(fit)[, 4]), tidy(fit)$p.value)
  expect_equal(lmtest::coefci(fit), confint(fit))
  expect_equal(lmtest::waldtest(fit, "x")$`Pr(>F)`[2], tidy(fit)$p.value[2])
  expect_error(lmtest::lrtest(fit), "robust errors")
})

test_that("no package gets tests from a fit that selected its terms", {
  d <- peer_data()
  tests <- c(
    sandwich::vcovHC, sandwich::vcovCL, sandwich::NeweyWest, lmtest::coeftest, lmtest::coefci,
    lmtest::waldtest, lmtest::lrtest, car::Anova, gtsummary::tbl_regression,
    function(fit) lmtest::lrtest(fit_linear(y ~ 1, d), fit),
    function(fit) car::linearHypothesis(fit, "x = 0"), function(fit) car::deltaMethod(fit, "2 * x"),
    function(fit) emmeans::emmeans(fit, "g"),
    function(fit) marginaleffects::avg_slopes(fit, vcov = "HC3"),
    function(fit) modelsummary::modelsummary(fit, "data.frame", vcov = "HC3")
  )
  selectors <- c("lasso", "relaxed", "group_lasso", "stepwise", "subset")
  for_each_learner(names = selectors, function(fit) {
    model <- fit(y ~ x + z + g, d)
    for (test in tests) expect_error(suppressWarnings(test(model)), "refit")
  })
  result <- refit(fit_stepwise(y ~ x + z, d, criterion = "aic"))
  expect_error(lmtest::coeftest(result), "allow for the selection")
})
