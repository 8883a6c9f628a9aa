test_that("terms, frames, matrices and weights are those of lm() and glm()", {
  for_each_peer(function(fit, peer) {
    for (part in c("term.labels", "order", "intercept", "response", "variables", "factors")) {
      expect_equal(attr(terms(fit), part), attr(terms(peer), part))
    }
    expect_equal(model.frame(fit), model.frame(peer), ignore_attr = TRUE)
    expect_equal(dimnames(model.frame(fit)), dimnames(model.frame(peer)))
    expect_equal(model.matrix(fit), model.matrix(peer))
    expect_equal(weights(fit), unname(weights(peer)))
    expect_equal(weights(fit, "working"), unname(weights(peer, "working")), tolerance = 1e-4)
    expect_equal(na.action(fit), na.action(peer))
    expect_equal(family(fit)[c("family", "link")], family(peer)[c("family", "link")])
  })
})

test_that("terms carry the training constants to new rows, and need no rows", {
  d <- peer_data()
  degree <- 2
  fit <- fit_linear(y ~ poly(x, degree) * g + I(z - mean(z)), d)
  expected <- model.matrix(fit)[1:4, ]
  expect_equal(model.matrix(fit, d[1:4, ]), expected, ignore_attr = TRUE)
  expect_equal(model.matrix(terms(slim(fit)), d[1:4, ]), expected, ignore_attr = TRUE)
  expect_equal(labels(terms(fit_forest(d[c("x", "g")], d$y, trees = 5))), c("x", "g"))
  expect_equal(labels(terms(fit_linear(y ~ 1, d))), character())
  expect_error(model.matrix(fit_tree(y ~ x, d)), "no model matrix")
})

test_that("a model frame keeps labels and drops unused levels", {
  d <- subset(peer_data(), g != "a")
  attr(d$x, "label") <- "Dose"
  frame <- model.frame(suppressMessages(fit_linear(y ~ x + g + gappy, d)))
  expect_equal(attr(frame$x, "label"), "Dose")
  expect_equal(levels(frame$g), c("b", "c"))
})

test_that("coef() and vcov() agree in shape", {
  for_each_peer(function(fit, peer) {
    for (complete in c(TRUE, FALSE)) {
      expect_equal(coef(fit, complete), coef(peer, complete), tolerance = 1e-6)
      expect_equal(vcov(fit, complete), vcov(peer, complete), tolerance = 1e-4)
    }
  })
  for (formula in c(class ~ x + g, class ~ 0 + x)) {
    fit <- fit_linear(formula, peer_data())
    expect_equal(names(coef(fit)), rownames(vcov(fit)))
    expect_equal(coef(fit), with(tidy(fit), setNames(estimate, paste0(class, ":", term))))
  }
})

test_that("leverage and influence are those of lm() and glm()", {
  for_each_peer(function(fit, peer) {
    for (measure in c(hatvalues, rstandard, rstudent, cooks.distance)) {
      expect_equal(measure(fit), measure(peer), tolerance = 1e-4)
    }
  })
  expect_error(hatvalues(fit_linear(class ~ x, peer_data())), "Leverage needs")
})
