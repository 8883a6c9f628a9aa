test_that("anova() and drop1() are those of lm() and glm()", {
  for_each_peer(function(fit, peer) {
    test <- if (inherits(peer, "glm")) "Chisq" else "F"
    expect_same_table(anova(fit), if (test == "F") anova(peer) else anova(peer, test = test))
    for (test in unique(c("none", "Chisq", test))) {
      expect_same_table(drop1(fit, test = test), drop1(peer, test = test))
    }
    expect_same_table(drop1(fit, ~., k = 3), drop1(peer, labels(terms(peer)), k = 3))
  })
})

test_that("nested fits are compared as lm() and glm() compare them", {
  d <- peer_data()
  sides <- c("x", "poly(x, 2) + g", "x + g", "x + h + flag")
  fits <- function(fit, outcome, ...) {
    lapply(sides, function(side) fit(reformulate(side, outcome), data = d, ...))
  }
  for (test in c("F", "Chisq")) {
    expect_same_table(
      do.call(anova, c(fits(fit_linear, "y"), test = test)),
      do.call(anova, c(fits(lm, "y"), test = test))
    )
  }
  expect_same_table(
    do.call(anova, fits(fit_linear, "count", family = "poisson")),
    do.call(anova, c(fits(glm, "count", family = "poisson"), test = "Chisq"))
  )
})

test_that("several classes and survival times get likelihood-ratio tests", {
  skip_if_not_installed("nnet")
  skip_if_not_installed("survival")
  d <- peer_data()
  peers <- lapply(c(class ~ 1, class ~ x, class ~ x + g), function(formula) {
    nnet::multinom(formula, d, trace = FALSE, reltol = 1e-12)
  })
  table <- anova(fit_linear(class ~ x + g, d))
  expect_equal(table$`Resid. Dev`, vapply(peers, deviance, 0), tolerance = 1e-7)
  expect_equal(table$Df, c(NA, 2, 4))

  formula <- survival::Surv(time, event) ~ x + g
  fit <- fit_linear(formula, d)
  peer <- survival::coxph(formula, d, model = TRUE)
  expect_equal(anova(fit)$Deviance, anova(peer)$Chisq)
  columns <- c("Df", "AIC", "LRT", "Pr(>Chi)")
  expect_same_table(drop1(fit, test = "Chisq")[columns], drop1(peer, test = "Chisq")[columns])
})

test_that("groups and sampling weights get robust tests", {
  d <- peer_data()
  learners <- list(
    function(side) fit_linear(reformulate(side, "y"), d, groups = id),
    function(side) fit_linear(reformulate(side, "event"), d, family = "binomial", weights = z),
    function(side) fit_linear(reformulate(side, "class"), d, groups = id),
    function(side) fit_linear(reformulate(side, quote(Surv(time, event))), d, groups = id)
  )
  for (fit in learners) {
    joint <- function(side, pattern) {
      p <- with(tidy(fit(side)), p.value[grepl(pattern, term)])
      min(length(p) * p, 1)
    }
    robust <- function(table) c(na.omit(table$`Pr(robust)`))
    whole <- fit("x + g")
    expect_equal(robust(anova(whole)), c(joint("x", "^x"), joint("x + g", "^g")))
    expect_equal(robust(drop1(whole, test = "LRT")), c(joint("x + g", "^x"), joint("x + g", "^g")))
    expect_equal(robust(anova(fit("x"), whole)), joint("x + g", "^g"))
    expect_equal(
      robust(anova(fit("x"), fit("poly(x, 2)"))), joint("poly(x, 2)", "2$"), tolerance = 1e-6
    )
    expect_error(anova(fit("h"), whole), "not nested")
    expect_false(any(grepl("F|Chi", names(anova(whole)))))
  }
  classical <- fit_linear(y ~ x, d, groups = id, se = "classical")
  expect_output(print(anova(classical)), "ignore the groups")
})

test_that("filled-in values are not tested", {
  d <- peer_data()
  fit <- fit_linear(y ~ x + gappy, d, na = "impute")
  expect_same_table(anova(fit), anova(lm(y ~ x + gappy, d)))
  sparse <- data.frame(y = 1:4, a = c(1, 3, NA, NA), b = c(NA, 2, 5, 3))
  expect_error(anova(fit_linear(y ~ a + b, sparse, na = "impute")), "Too few rows")
  fit <- fit_linear(count ~ x + gappy, d, family = "poisson", na = "impute")
  peer <- glm(count ~ x + gappy, poisson, na.omit(d))
  expect_same_table(drop1(fit, test = "Chisq"), drop1(peer, test = "Chisq"))
})

test_that("least squares is tested without its rows", {
  d <- peer_data()
  fit <- fit_linear(y ~ x * g + z, d)
  expect_equal(anova(slim(fit)), anova(fit))
  expect_equal(drop1(slim(fit), test = "F"), drop1(fit, test = "F"))
  expect_equal(anova(slim(fit_linear(y ~ x, d)), slim(fit)), anova(fit_linear(y ~ x, d), fit))
  expect_error(anova(slim(fit_linear(class ~ x, d))), "training data")
})

test_that("tests that would be wrong are refused", {
  d <- peer_data()
  fit <- fit_linear(y ~ x, d)
  steps <- fit_stepwise(y ~ x + z, d, criterion = "aic")
  for (test in c(anova, drop1, vcov, function(other) anova(fit, other))) {
    expect_error(test(steps), "refit\\(fit\\)")
    expect_error(test(fit_tree(y ~ x, d)), "no standard errors")
  }
  expect_error(vcov(refit(steps)), "allow for the selection")
  expect_error(anova(fit, suppressMessages(fit_linear(y ~ x + gappy, d))), "same rows")
  expect_error(anova(fit, fit_linear(log(y) ~ x + z, d)), "same outcome")
  expect_error(anova(fit, fit_linear(y ~ x + z, d, weights = w)), "same weights")
  expect_error(anova(fit, fit_linear(y ~ x + z, d, groups = id)), "same kind of errors")
  expect_error(anova(fit, tset = "F"), "Did you mean")
  expect_error(drop1(fit, "z"), "scope")
})
