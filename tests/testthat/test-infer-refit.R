test_that("polyhedral results equal values that were checked by quadrature", {
  skip_if_not_installed("MASS")
  x <- scale(as.matrix(MASS::Boston[c(1:11, 13)])) * sqrt(506 / 505)
  fit <- fit_lasso(x, MASS::Boston$medv, lambda = 0.75, standardize = FALSE)
  table <- tidy(refit(fit, "polyhedral", sigma = 5))
  expect_equal(table$term, c("crim", "chas", "rm", "ptratio", "lstat"))
  expected <- cbind(
    c(-0.536698580456, 0.859661948926, 3.17705158409, -1.83598724221, -3.84992014164),
    c(0.958930973012, 0.0581275642244, 7.93492084805e-11, 1.56297101896e-12, 2.18974549876e-34),
    c(-0.94529735, -0.036576577, 2.5508356, -2.471763, -5.5101495),
    c(2.8529639, 1.2929266, 3.7418461, -1.3510342, -3.2596416)
  )
  found <- as.matrix(table[c("estimate", "p.value", "conf.low", "conf.high")])
  expect_lt(max(abs(found / expected - 1)), 1e-6)
})

test_that("the truncated normal agrees with quadrature, and is finite far into the tail", {
  mass <- function(from, to) integrate(dnorm, from, to, rel.tol = 1e-12)$value
  below <- mass(-Inf, -1.5) + mass(1, 2)
  expect_equal(
    truncated_normal_test(2, c(-Inf, -1), c(-3.5, Inf), 0.9)[1],
    2 * mass(2, Inf) / (below + mass(2, Inf))
  )
  expect_equal(truncated_normal_test(1, -Inf, Inf, 0.95), c(2 * pnorm(-1), qnorm(c(0.025, 0.975))))
  far <- truncated_normal_test(100.01, -0.01, Inf, 0.95)
  expect_equal(far[1], 2 * exp(-(100.01^2 - 100^2) / 2) * 100 / 100.01, tolerance = 1e-6)
  expect_true(all(is.finite(c(far, truncated_normal_test(100, 0, 1e-9, 0.95)))))
})

cars <- transform(mtcars, cyl = factor(cyl), w = rep(1:2, 16))

test_that("naive tables equal those of lm() and glm(), with factors whole", {
  fit <- fit_lasso(mpg ~ cyl + log(wt) + qsec, cars, weights = w, lambda = 0.1)
  expected <- coef(summary(lm(mpg ~ cyl + log(wt) + qsec, cars, weights = w)))[-1, ]
  result <- refit(fit, "naive")
  expect_equal(as.matrix(tidy(result)[2:5]), expected, ignore_attr = TRUE)
  expect_equal(tidy(result, joint = TRUE)$p.value, min(1, 2 * expected[1:2, 4]))
  expect_equal(tidy(result)$p.adjusted, unname(p.adjust(expected[, 4])))
  expect_output(print(result), "NOT VALID")
  counts <- refit(fit_lasso(carb ~ hp + qsec, cars, family = "poisson", lambda = 0.01), "naive")
  expected <- coef(summary(glm(carb ~ hp + qsec, poisson, cars, epsilon = 1e-13)))[-1, ]
  expect_equal(as.matrix(tidy(counts)[2:5]), expected, ignore_attr = TRUE, tolerance = 1e-6)
})

test_that("held-out rows give the estimates of lm(), with the robust errors of fit_linear()", {
  z <- transform(numeric_data(), id = rep(1:20, each = 2))
  test <- z[21:40, ]
  expected <- coef(lm(y ~ a + b, test))[-1]
  for (groups in list(NULL, "id")) {
    fit <- fit_lasso(y ~ a + b, z[1:20, ], lambda = 0.01, groups = !!groups)
    robust <- tidy(fit_linear(y ~ a + b, test, groups = !!groups, se = "robust"))
    result <- refit(fit, newdata = test)
    expect_equal(coef(result), expected)
    expect_equal(tidy(result)$std.error, robust$std.error[-1])
  }
  by_matrix <- fit_lasso(as.matrix(z[1:20, 1:2]), z$y[1:20], lambda = 0.01)
  expect_equal(coef(refit(by_matrix, newdata = test)), expected)
  expect_honest_error(refit(fit, newdata = z[1:20, ]), "very rows")
})

test_that("training rows are refused as new ones, and rows that are equal by chance are not", {
  withr::local_seed(1)
  z <- numeric_data()
  fit <- fit_lasso(y ~ ., z[1:25, ], lambda = 0.1)
  expect_honest_error(refit(fit, newdata = z[sample(25), ]), "25 of the very rows")
  expect_honest_error(refit(fit, newdata = z), "25 of the very rows")
  d <- data.frame(a = gl(2, 1, 400), b = factor(sample(3, 400, TRUE)), y = runif(400) < 0.4)
  fit <- fit_lasso(y ~ ., d[1:200, ], lambda = 1e-3)
  expect_equal(nobs(refit(fit, newdata = d[201:400, ])), 200)
})

test_that("a multinomial model of two classes is refitted as a logistic one", {
  z <- transform(numeric_data(), y = y + 4 * sin(1:40) > 0)
  tables <- lapply(c("binomial", "multinomial"), function(family) {
    tidy(refit(fit_lasso(y ~ a, z[1:15, ], family = family, lambda = 1e-3), newdata = z[16:40, ]))
  })
  expect_equal(tables[[2]][-1], tables[[1]], tolerance = 1e-6)
})

test_that("the conditional method's shortcut selects what whole fits select", {
  withr::local_seed(5)
  for (noise in c(3, 0.01)) {
    x <- correlated_matrix(60, 8, 0.8)
    x[, 3] <- x[, 1] + x[, 2] + rnorm(60, sd = 0.1)
    outcomes <- x[, 1] + x[, 2] + matrix(rnorm(60 * 48, sd = noise), 60)
    ids <- rep(1:5, 12)
    terms <- rep(1:8, 6)
    for (rule in c("min", "1se")) {
      lasso <- function(i) fit_lasso(x, outcomes[, i], folds = ids, rule = rule)
      whole <- vapply(1:48, function(i) terms[i] %in% selected_positions(lasso(i))[[1]], NA)
      fit <- lasso(1)
      expect_equal(select_penalized(fit_training(fit), fit$recipe$settings, outcomes, terms), whole)
      expect_setequal(whole, c(TRUE, FALSE))
    }
  }
})

test_that("the conditional method equals the polyhedral one where selection is a threshold", {
  z <- transform(numeric_data(), y = y + 2 * c)
  fit <- fit_lasso(y ~ c, z, lambda = 0.3)
  conditional <- tidy(refit(fit, "conditional", sigma = 3))
  threshold <- 0.3 / sqrt(mean((z$c - mean(z$c))^2)) / conditional$std.error
  expect_equal(
    conditional$p.value, pnorm(-abs(conditional$statistic)) / pnorm(-threshold), tolerance = 0.01
  )
})

test_that("every method gives the same table again, with p-values that agree with its intervals", {
  withr::local_seed(1)
  z <- transform(numeric_data(), g = gl(3, 1, 40), w = rep(1:2, 20))
  for (learner in c(fit_lasso, fit_enet, fit_stepwise, fit_subset)) {
    fit <- learner(y ~ poly(a, 2) + b + c + g, z, weights = w, folds = 4)
    for (method in c("adjusted", "randomize", "split", "conditional")) {
      state <- .Random.seed
      result <- refit(fit, method, level = 0.8)
      expect_identical(.Random.seed, state)
      table <- tidy(result)
      expect_equal(table$p.value < 0.2, table$conf.low > 0 | table$conf.high < 0)
      expect_true("poly(a, 2)" %in% selected_terms(result))
    }
    expect_identical(refit(fit), refit(fit))
  }
  expect_silent(ggplot2::ggplot_build(autoplot(result)))
})

test_that("empty, oversized and inestimable selections say what they are", {
  withr::local_seed(1)
  z <- numeric_data()
  empty <- refit(fit_lasso(y ~ ., z, lambda = 100))
  expect_equal(dim(tidy(empty)), c(0, 8))
  expect_output(print(empty), "No term was selected")
  expect_silent(ggplot2::ggplot_build(autoplot(empty)))
  x <- correlated_matrix(20, 100)
  large <- refit(fit_enet(x, rnorm(20), lambda = 0.001), "randomize")
  expect_equal(nrow(tidy(large)), 14)
  expect_output(print(large), "were cut")
  z$g <- c(rep(c("a", "b"), 19), "b", "lone")
  expect_named(refit(fit_lasso(y ~ ., z, keep = "g"))$withheld, "glone")
  new <- transform(z[z$g != "a", ], a = a + 0.1, y = y + 0.1)
  no_reference <- refit(fit_lasso(y ~ a + g, z, keep = "g"), newdata = new)
  expect_equal(is.na(coef(no_reference)), c(a = FALSE, gb = TRUE, glone = TRUE))
})

test_that("a method that does not apply is refused, with one that does", {
  z <- transform(numeric_data(), id = rep(1:10, 4))
  expect_honest_error(refit(fit_lasso(y ~ ., z), "polyhedral"), "tuned(.|\n)*adjusted")
  expect_honest_error(refit(fit_lasso(mpg ~ ., cars, lambda = 1), "polyhedral"), "factor")
  expect_honest_error(refit(fit_lasso(y > 0 ~ ., z), "randomize"), "adjusted")
  expect_honest_error(refit(fit_forest(y ~ ., z, trees = 5)), "fit_lasso")
  expect_honest_error(refit(fit_lasso(y ~ ., z[1:8, ]), "conditional"), "twice")
  expect_equal(refit(fit_lasso(y ~ ., z, groups = id))$method, "adjusted")
})

test_that("the valid methods hold their level, and the naive one does not", {
  withr::local_seed(1)
  x <- correlated_matrix(100, 20)
  fit <- fit_lasso(x, drop(x[, c(1, 5, 9)] %*% c(0.4, -0.4, 0.4)) + rnorm(100), folds = 5)
  null <- error_rates(fit, 250)
  expect_gt(null$type_1[1], 0.25)
  expect_true(all(null$type_1[2:3] < 0.06 + 2 * null$type_1.se[2:3]))
  expect_true(all(null$familywise[-1] < 0.06 + 2 * null$familywise.se[-1]))
  expect_lt(null$fdr[null$method == "adjusted"], 0.08)
  expect_gt(error_rates(fit, 150, "fit", "randomize")$coverage, 0.935)
  logistic <- fit_lasso(x[, 1:5], x[, 1] + rlogis(100) > 0, folds = 3)
  expect_gt(error_rates(logistic, 60, "fit", "split")$coverage, 0.9)
  expect_silent(ggplot2::ggplot_build(autoplot(null)))
})
