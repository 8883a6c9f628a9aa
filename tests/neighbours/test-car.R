test_that("Anova() is that of lm() and glm()", {
  for_each_peer(except = c("aliased", "aliased_counts"), function(fit, peer) {
    for (type in 2:3) {
      expect_same_table(car::Anova(fit, type = type), car::Anova(peer, type = type))
    }
    if (inherits(peer, "glm")) {
      expect_agree(function(model) car::Anova(model, test.statistic = "Wald"), fit, peer)
    } else {
      expect_agree(function(model) car::Anova(model, vcov. = sandwich::vcovHC), fit, peer)
      expect_agree(function(model) car::Anova(model, white.adjust = "hc1"), fit, peer)
    }
  })
  with(class_pair(), expect_same_table(car::Anova(fit), car::Anova(peer)))
  with(cox_pair(), {
    expect_same_table(car::Anova(fit), car::Anova(peer))
    expect_agree(function(model) car::Anova(model, test.statistic = "Wald"), fit, peer)
  })
})

test_that("Wald tests need no rows", {
  fit <- fit_linear(event ~ x * g, peer_data(), family = "binomial")
  wald <- function(model) car::Anova(model, test.statistic = "Wald")
  expect_equal(wald(slim(fit)), wald(fit))
  d <- peer_data()
  chunked <- fit_linear(y ~ x * g, chunks(list(1:50, 51:120), function(rows) d[rows, ]))
  expect_same_table(car::Anova(chunked), car::Anova(lm(y ~ x * g, d)))
})

test_that("Anova() allows for aliased columns", {
  d <- subset(peer_data(), g != "c" | h != "u")
  expect_agree(car::Anova, fit_linear(y ~ g * h + x + twice, d), lm(y ~ g * h + x + twice, d))
  expect_error(car::Anova(fit_linear(y ~ g * h, d), type = 3), "aliased")
})

test_that("hypotheses, the delta method and inflation are those of lm() and glm()", {
  for_each_peer(except = "curves", function(fit, peer) {
    hypothesis <- function(model, ...) {
      car::linearHypothesis(model, "x = 0.2", singular.ok = TRUE, ...)
    }
    expect_same_table(hypothesis(fit), hypothesis(peer), 1e-4)
    expect_agree(function(model) hypothesis(model, vcov. = sandwich::vcovHC), fit, peer)
    if (!anyNA(coef(peer))) {
      expect_agree(function(model) car::deltaMethod(model, "exp(x) / 2"), fit, peer)
      expect_agree(function(model) suppressWarnings(car::vif(model)), fit, peer)
    }
  })
  with(cox_pair(), {
    expect_agree(function(model) car::linearHypothesis(model, "gb = gc")[2, -1], fit, peer)
    expect_agree(function(model) suppressWarnings(car::vif(model)), fit, peer)
  })
  with(class_pair(), {
    k <- c(0, 1, 0, 0, 0, -1, 0, 0)
    expected <- sum(k * t(coef(peer)))^2 / sum(k * vcov(peer) %*% k)
    expect_equal(car::linearHypothesis(fit, "mid:x = high:x")$Chisq[2], expected, tolerance = 1e-4)
  })
})

test_that("car gives a fit with groups robust tests", {
  d <- peer_data()
  fit <- fit_linear(y ~ x + g, d, groups = id)
  p <- tidy(fit)$p.value
  expect_equal(car::Anova(fit, type = 3)$`Pr(robust)`, c(p[1:2], min(2 * p[3:4], 1), NA))
  expect_equal(car::linearHypothesis(fit, "gb = 0")$`Pr(>F)`[2], p[3])
  expect_equal(car::deltaMethod(fit, "x")$SE, tidy(fit)$std.error[2])
  expect_equal(car::vif(fit), car::vif(lm(y ~ x + g, d)))
})
