expect_same_table <- function(fit, peer, tolerance = 1e-9) {
  table <- tidy(fit)
  table <- table[!is.na(table$estimate), ]
  expected <- coef(summary(peer))
  testthat::expect_identical(table$term, rownames(expected))
  testthat::expect_equal(unname(as.matrix(table[2:5])), unname(expected), tolerance = tolerance)
  testthat::expect_equal(c(AIC(fit), BIC(fit)), c(AIC(peer), BIC(peer)), tolerance = tolerance)
  testthat::expect_equal(vcov(fit), vcov(peer), tolerance = tolerance)
  testthat::expect_equal(c(deviance(fit), df.residual(fit)), c(deviance(peer), df.residual(peer)))
}

test_that("least squares equals lm, by QR and by the normal equations", {
  formulas <- list(y ~ a * g + poly(b, 3), y ~ 0 + g + a, y ~ a + I(2 * a) + b, y ~ 1)
  for_each_width(function() {
    for (n in c(41, 4500)) {
      d <- mixed_data(n)
      for (formula in formulas) {
        fit <- fit_linear(formula, d, weights = w)
        peer <- lm(formula, d, weights = w)
        expect_same_table(fit, peer)
        expect_equal(confint(fit, level = 0.9), confint(peer, level = 0.9))
        figures <- c("r.squared", "adj.r.squared", "sigma")
        expect_equal(as.list(glance(fit)[figures]), summary(peer)[figures])
      }
    }
  })
})

test_that("the overall test equals the F test and the likelihood ratio test", {
  d <- mixed_data(50)
  expected <- anova(lm(y ~ 1, d), lm(y ~ a + g, d))
  expect_equal(glance(fit_linear(y ~ a + g, d))$p.value, expected$`Pr(>F)`[2])
  expected <- anova(glm(count ~ 1, poisson, d), glm(count ~ a, poisson, d), test = "LRT")
  expect_equal(glance(fit_linear(count ~ a, d, family = "poisson"))$statistic, expected$Deviance[2])
})

test_that("logistic and Poisson regression equal glm", {
  control <- list(epsilon = 1e-14)
  for_each_width(function() {
    for (n in c(80, 1500)) {
      d <- mixed_data(n)
      cases <- list(
        binomial = event ~ a * g + b, binomial = event ~ 0 + a + offset(exposure),
        poisson = count ~ a + I(-a) + g + offset(log(exposure)), poisson = count ~ 0 + b
      )
      for (i in seq_along(cases)) {
        fit <- fit_linear(cases[[i]], d, family = names(cases)[i], weights = w)
        peer <- glm(cases[[i]], names(cases)[i], d, weights = w)
        if (peer$rank == length(coef(peer))) peer <- update(peer, control = control)
        expect_same_table(fit, peer, 1e-4)
        expect_equal(glance(fit)$null.deviance, peer$null.deviance)
        expect_equal(fitted(fit, "response"), unname(fitted(peer)), tolerance = 1e-7)
      }
    }
  })
})

test_that("multinomial regression equals nnet", {
  skip_if_not_installed("nnet")
  d <- mixed_data(200)
  d$class <- cut(d$y, c(-Inf, -0.5, 0.3, 1, Inf), c("p", "q", "r", "s"))
  fit <- fit_linear(class ~ a + g, d, weights = w)
  peer <- nnet::multinom(class ~ a + g, d, weights = w, trace = FALSE, reltol = 1e-14, Hess = TRUE)
  expect_equal(unname(coef(fit)), c(t(coef(peer))), tolerance = 1e-5)
  expect_equal(vcov(fit), vcov(peer), tolerance = 1e-4)
  expect_equal(AIC(fit), AIC(peer))
  expect_identical(unique(tidy(fit)$class), c("q", "r", "s"))
})

test_that("ill-conditioned designs lose no more digits than lm does", {
  # Longley's data on its original scale, and NIST's certified first two coefficients.
  d <- round(longley * rep(c(10, 1000, 10, 10, 1000, 1, 1000), each = 16))
  certified <- c(-3482258.63459582, 15.0618722713733 / 10)
  expect_equal(unname(coef(fit_linear(Employed ~ ., d))[1:2]), certified, tolerance = 1e-11)
  # Whole numbers, so that y is exact and every coefficient is 1.
  for (copies in c(1, 100)) {
    d <- data.frame(x = rep(0:20, copies))
    d$y <- rowSums(outer(d$x, 0:10, `^`))
    formula <- y ~ poly(x, 10, raw = TRUE)
    error <- function(fit) max(abs(coef(fit) - 1))
    expect_lt(error(fit_linear(formula, d)), 10 * error(lm(formula, d)))
  }
})

test_that("shifting and rescaling columns changes nothing else", {
  d <- mixed_data(700)
  d$a <- round(d$a * 1024) / 1024
  moved <- transform(d, a = a + 1e9, b = b * 1e-8)
  for (family in c("gaussian", "poisson")) {
    before <- tidy(fit_linear(count ~ a + b, d, family = family))
    after <- tidy(fit_linear(count ~ a + b, moved, family = family))
    expect_equal(after$statistic[-1], before$statistic[-1])
  }
})

test_that("intervals for predictions equal those of lm and glm", {
  d <- mixed_data(60)
  new <- mixed_data(5, 2)
  new$a[2] <- NA
  for (interval in c("confidence", "prediction")) {
    peer <- predict(lm(y ~ a * g, d, weights = w), new, interval = interval, weights = new$w)
    ours <- predict(fit_linear(y ~ a * g, d, weights = w), new, interval = interval)
    expect_equal(ours, `rownames<-`(peer, NULL))
  }
  fit <- fit_linear(event ~ a + b, d, family = "binomial")
  peer <- predict(glm(event ~ a + b, binomial, d), new, se.fit = TRUE)
  expect_equal(
    predict(fit, new, interval = "confidence", level = 0.8)[, "upr"],
    unname(plogis(peer$fit + qnorm(0.9) * peer$se.fit)),
    tolerance = 1e-4
  )
  expect_identical(dim(predict(fit, new[0, ], interval = "confidence")), c(0L, 3L))
  expect_honest_error(predict(fit, new, interval = "prediction"), "numeric outcome")
  weighted <- fit_linear(y ~ a, d, weights = 1:60)
  expect_honest_error(predict(weighted, new, interval = "prediction"), "weights")
})

test_that("constant and aliased columns are named, and do not stop the fit", {
  z <- transform(numeric_data(), c = a + b, k = 0.1)
  fit <- fit_linear(y ~ ., z)
  expect_equal(coef(fit), coef(lm(y ~ ., z)))
  expect_identical(summary(fit)[c("aliased", "constant")], list(aliased = "c", constant = "k"))
  expect_identical(selected_terms(fit), c("a", "b"))
  expect_equal(predict(fit_linear(y ~ k, z), z), rep(mean(z$y), 40))
  withr::local_seed(1)
  wide <- fit_linear(matrix(rnorm(2000), 10), 1:10)
  expect_equal(fitted(wide), 1:10)
  expect_output(print(summary(wide)), "Aliased")
})

test_that("separation gives a warning that names the cause, and overlap does not", {
  d <- mixed_data(60)
  d$high <- d$a > 0
  expect_warning(fit_linear(high ~ a, d), "separate.*involves a", class = "honestfit_separation")
  d$event[d$g == "c"] <- 0
  expect_warning(fit_linear(factor(event) ~ a + g, d), "involves gc\\.")
  d$count[d$g == "b"] <- 0
  expect_warning(fit_linear(count ~ g, d, family = "poisson"), "zero counts")
  expect_warning(fit_linear(Species ~ ., iris), class = "honestfit_separation")
  expect_no_warning(fit_linear(Species ~ ., iris[51:150, ]))
})

test_that("the leverage shortcut equals refitting without each row", {
  d <- mixed_data(20)
  d$alone <- as.numeric(1:20 == 7)
  formula <- y ~ a + alone + offset(b)
  expected <- vapply(1:20, function(i) {
    suppressWarnings(predict(lm(formula, d[-i, ], weights = w), d[i, ]))
  }, 0)
  shortcut <- learner_linear()$leave_one_out(fit_linear(formula, d, weights = w))
  expect_equal(shortcut, replace(expected, 7, NA))
})

test_that("threads do not change the result", {
  withr::local_seed(1)
  x <- correlated_matrix(9000, 50)
  y <- x[, 1] + rnorm(9000) > 0
  expect_identical(fit_linear(x, y, threads = 1)$model, fit_linear(x, y, threads = 2)$model)
})

test_that("a slim fit keeps its tests and intervals, and a damaged one is refused", {
  z <- numeric_data()
  fit <- fit_linear(y ~ ., z)
  expect_identical(summary(slim(fit))$table, tidy(fit))
  expect_identical(
    predict(slim(fit), z, interval = "prediction"), predict(fit, interval = "prediction")
  )
  fit$model$kept[2] <- 99L
  expect_honest_error(predict(fit, z, interval = "confidence"), "damaged")
})

test_that("rows of weight zero have the fitted values and residuals of lm and glm", {
  d <- transform(mtcars, w = replace(carb, c(2, 7, 12), 0))
  d$wt[5] <- NA
  formulas <- list(gaussian = mpg ~ wt, binomial = vs ~ wt, poisson = hp ~ wt + offset(log(disp)))
  for (family in names(formulas)) {
    peer <- glm(formulas[[family]], family, d, w, na.action = na.exclude)
    fit <- suppressMessages(fit_linear(formulas[[family]], d, family = family, weights = w))
    expect_equal(fitted(fit, "response"), unname(fitted(peer)), tolerance = 1e-6)
    expect_equal(fitted(fit, "link"), unname(predict(peer)), tolerance = 1e-6)
    for (type in c("response", "pearson", "deviance")) {
      expect_equal(residuals(fit, type), unname(residuals(peer, type)), tolerance = 1e-6)
    }
    expect_equal(augment(fit)$.resid, residuals(fit))
  }
})

test_that("a row of weight zero gets NA if it is infinite, and a class like any new row", {
  d <- data.frame(x = 0:9, y = sin(0:9), w = c(0, 0, rep(1, 8)))
  fit <- fit_linear(y ~ log(x), d, weights = w)
  expect_equal(fitted(fit), c(NA, predict(fit, d[-1, ])))
  weights <- rep(0:1, 75)
  for (fit in list(
    fit_knn(Species ~ ., iris, k = 5, weights = weights),
    fit_linear(as.matrix(iris[2]), iris$Species, weights = weights)
  )) {
    expect_equal(fitted(fit, "prob"), predict(fit, type = "prob"))
    expect_identical(augment(fit)$.fitted, predict(fit))
  }
})

test_that("tall and square designs give the same maximum on one thread and on two", {
  withr::local_seed(1)
  for (shape in list(c(20000, 110), c(1500, 200))) {
    x <- matrix(rnorm(prod(shape)), shape[1])
    y <- rpois(shape[1], exp(x[, 1] / 2))
    fit <- fit_linear(x, y, family = "poisson", threads = 2)
    expect_identical(fit$model, fit_linear(x, y, family = "poisson", threads = 1)$model)
    expect_lt(max(abs(crossprod(cbind(1, x), y - exp(cbind(1, x) %*% coef(fit))))), 1e-6)
  }
})
