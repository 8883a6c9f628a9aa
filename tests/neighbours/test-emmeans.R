means <- function(model, ...) summary(emmeans::emmeans(model, "g", ...), infer = TRUE)

test_that("means, contrasts and trends are those of lm() and glm()", {
  for_each_peer(function(fit, peer) {
    expect_agree(means, fit, peer)
    expect_agree(function(model) means(model, type = "response", at = list(x = 1)), fit, peer)
    expect_agree(function(model) means(model, vcov. = sandwich::vcovHC), fit, peer)
    expect_agree(function(model) {
      summary(pairs(emmeans::emmeans(model, "g", type = "response")))
    }, fit, peer)
    # Some versions of emtrends() fail on any model with an offset.
    if (is.null(peer$offset)) {
      expect_agree(function(model) summary(emmeans::emtrends(model, "g", "x")), fit, peer)
    }
    expect_agree(function(model) {
      emmeans::test(pairs(emmeans::emmeans(model, "g")), joint = TRUE)
    }, fit, peer, 1e-3)
    named <- function(model) names(suppressMessages(means(model, type = "response")))
    expect_equal(named(fit), named(peer))
  })
})

test_that("transformed outcomes, coerced factors, dates and empty cells are as for lm()", {
  d <- transform(peer_data(), day = as.Date("2020-01-01") + id)
  d <- subset(d, g != "c" | h != "u")
  for (formula in c(sqrt(y) ~ g + day, log(y + 1) ~ g + factor(w > 2), y ~ g * h, scale(y) ~ g)) {
    peer <- do.call("lm", list(formula, quote(d)))
    expect_agree(function(model) means(model, type = "response"), fit_linear(formula, d), peer)
  }
  formula <- y ~ g + h + log(z)
  expect_agree(
    function(model) means(model, weights = "proportional"), fit_linear(formula, d, weights = w),
    lm(formula, d, weights = w)
  )
})

test_that("several classes and survival times agree with nnet and survival", {
  with(class_pair(), for (mode in c("prob", "latent")) {
    expect_agree(function(model) {
      grid <- emmeans::emmeans(model, ~ class | g, mode = mode)
      c(predict(grid), vcov(grid))
    }, fit, peer)
  })
  with(cox_pair(), {
    versus <- function(model, ...) summary(pairs(emmeans::emmeans(model, "g", ...)))
    expect_agree(versus, fit, peer)
    expect_equal(versus(fit, type = "response")$ratio, exp(versus(peer)$estimate))
  })
})

test_that("groups, filled-in values, matrices and slim fits are allowed for", {
  d <- peer_data()
  fit <- fit_linear(y ~ x + g, d, groups = id)
  versus <- summary(emmeans::contrast(emmeans::emmeans(fit, "g"), "trt.vs.ctrl", adjust = "none"))
  expect_equal(versus$p.value, tidy(fit)$p.value[3:4])
  expect_equal(means(slim(fit), data = d), means(fit))
  expect_agree(means, fit_linear(y ~ gappy + g, d, na = "impute"), lm(y ~ gappy + g, d))
  expect_agree(means, fit_linear(d[c("x", "g")], d$y), lm(y ~ x + g, d))
})
