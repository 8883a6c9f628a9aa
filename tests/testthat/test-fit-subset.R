# The size and RSS of every subset that has the kept terms and the parents of its interactions.
all_subsets <- function(problem) {
  d <- problem$data
  terms <- problem$terms
  x <- model.matrix(reformulate(terms), d)
  is_in <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), length(terms))))
  allowed <- apply(is_in, 1, function(use) {
    all(c(problem$keep, unlist(strsplit(terms[use], ":"))) %in% terms[use])
  })
  fits <- apply(is_in[allowed, ], 1, function(use) {
    fit <- lm.wfit(x[, c(TRUE, use)[attr(x, "assign") + 1], drop = FALSE], d$y, d$w)
    c(size = fit$rank - 1, rss = sum(d$w * fit$residuals^2))
  })
  as.data.frame(t(fits))
}

test_that("best subsets, and the best by AIC and BIC, equal enumeration", {
  for (seed in 1:24) {
    problem <- search_problem(seed)
    d <- problem$data
    every <- all_subsets(problem)
    formula <- model_formula(problem$terms)
    table <- tuning(fit_subset(formula, d, weights = w, keep = problem$keep, folds = NULL))
    expect_equal(setNames(table$rss, table$size), c(tapply(every$rss, every$size, min)))
    for (criterion in c("aic", "bic")) {
      fit <- fit_subset(formula, d, weights = w, keep = problem$keep, criterion = criterion)
      penalty <- c(aic = 2, bic = log(60))[[criterion]]
      peer <- lm(model_formula(selected_terms(fit)), d, weights = w)
      expect_equal(deviance(peer), every$rss[which.min(60 * log(every$rss) + penalty * every$size)])
      expect_equal(fitted(fit), unname(fitted(peer)))
      expect_equal(c(AIC(fit), BIC(fit)), c(AIC(peer), BIC(peer)))
      expect_equal(glance(fit)$adj.r.squared, summary(peer)$adj.r.squared)
    }
  }
})

test_that("the bounds lose no subset that leaps finds", {
  skip_if_not_installed("leaps")
  withr::local_seed(1)
  for (rho in c(0, 0.5, 0.95, -0.7)) {
    x <- correlated_matrix(60, 21, rho)
    y <- drop(x[, 1:4] %*% rnorm(4)) + rnorm(60)
    expected <- summary(leaps::regsubsets(x, y, nvmax = 21))$rss
    for_each_width(function() {
      expect_equal(tuning(fit_subset(x, y, folds = NULL))$rss[-1], expected)
      expect_equal(tuning(fit_subset(x, y, folds = NULL, max_size = 5))$rss[-1], expected[1:5])
    })
  }
})

test_that("a search long enough to split into tasks is exact, on any number of threads", {
  withr::local_seed(1)
  x <- correlated_matrix(70, 42, 0.9)
  y <- rnorm(70)
  fits <- lapply(1:2, function(threads) fit_subset(x, y, folds = NULL, threads = threads))
  expect_identical(fits[[1]]$model, fits[[2]]$model)
  expect_equal(BIC(fit_subset(x, y, criterion = "bic")), BIC(fits[[1]]))
  expect_honest_error(fit_subset(x, y, folds = NULL, max_work = 4e7), "too large")
})

test_that("with more columns than rows, small subsets are exact and large ones are refused", {
  withr::local_seed(1)
  x <- correlated_matrix(12, 20)
  y <- rnorm(12)
  best <- min(combn(20, 3, function(j) sum(lm.fit(cbind(1, x[, j]), y)$residuals^2)))
  expect_equal(tuning(fit_subset(x, y, max_size = 3))$rss[4], best)
  expect_honest_error(fit_subset(correlated_matrix(50, 500), rnorm(50)), "fit_stepwise")
})

test_that("a search stops at its limit, and unproven sizes are marked", {
  withr::local_seed(1)
  x <- correlated_matrix(200, 70, 0.8)
  y <- 3 * x[, 1] + rnorm(200)
  expect_honest_error(fit_subset(x, y, max_work = 1e6), "max_work")
  fit <- fit_subset(x[, 1:60], y, criterion = "bic")
  expect_identical(tuning(fit)$proven, tuning(fit)$chosen)
  expect_warning(coef(fit, size = 20), class = "honestfit_unproven")
  expect_no_warning(coef(fit))
})

test_that("a noise factor of 15 levels does not hide the best BIC", {
  z <- transform(numeric_data(), f = factor(rep_len(1:15, 40)))
  fit <- fit_subset(y ~ ., z, criterion = "bic")
  expect_identical(selected_terms(fit), c("a", "b"))
  expect_equal(BIC(fit), BIC(lm(y ~ a + b, z)))
  expect_identical(tuning(fit)$size, c(0:3, 14:17))
})

test_that("with a duplicated column, the terms reported are the terms fitted", {
  z <- transform(numeric_data(), twin = a)
  fit <- fit_subset(y ~ a + twin + b + c, z, folds = NULL)
  for (size in 1:3) {
    peer <- lm(model_formula(selected_terms(fit, size = size)), z)
    expect_equal(coef(fit, size = size)[names(coef(peer))], coef(peer))
    expect_false(anyNA(coef(peer)))
  }
  expect_identical(summary(fit)$aliased, "twin")
})

test_that("ill-conditioned columns and exact fits get the right subsets", {
  withr::local_seed(1)
  x <- outer(seq(1, 3, length.out = 50), 1:7, `^`)
  y <- sin(3 * x[, 1]) + rnorm(50, sd = 0.01)
  best <- vapply(1:7, function(size) {
    min(combn(7, size, function(j) sum(lm.fit(cbind(1, x[, j]), y)$residuals^2)))
  }, 0)
  expect_equal(log(tuning(fit_subset(x, y, folds = NULL))$rss[-1]), log(best), tolerance = 1e-7)
  x <- correlated_matrix(50, 30)
  exact <- fit_subset(x, x[, 3] - 2 * x[, 20], criterion = "aic")
  expect_identical(selected_terms(exact), c("x3", "x20"))
})

test_that("other families are refused", {
  expect_honest_error(fit_subset(factor(am) ~ wt, mtcars), "gaussian")
})

test_that("no subset beats a proven one, with nearly aliased columns and extreme weights", {
  # Pivoting, with the heaviest rows first, keeps Householder's method accurate under any weights.
  rss <- function(x, y, w) {
    rows <- order(-w)
    decomposed <- qr((cbind(1, x) * sqrt(w))[rows, , drop = FALSE], LAPACK = TRUE)
    sum(qr.qty(decomposed, (y * sqrt(w))[rows])[-seq_len(ncol(x) + 1)]^2)
  }
  is_independent <- function(x, w) {
    all(vapply(seq_len(ncol(x)), function(j) {
      rss(x[, -j, drop = FALSE], x[, j], w) > 2e-14 * rss(x[, 0], x[, j], w)
    }, NA))
  }
  withr::local_seed(1)
  for (trial in 1:60) {
    x <- matrix(rnorm(14 * 6), 14)
    x[, 2] <- x[, 1] + 10^-runif(1, 4, 8) * rnorm(14)
    if (trial %% 3 == 0) x[, 5] <- x[, 3] + x[, 4] + 10^-runif(1, 4, 16) * rnorm(14)
    x <- x[, sample(6)]
    w <- 10^runif(14, -8, 8)
    y <- drop(x %*% (rnorm(6) * rbinom(6, 1, 0.5))) + rnorm(14)
    subsets <- unlist(lapply(1:6, combn, x = 6, simplify = FALSE), recursive = FALSE)
    subsets <- Filter(function(s) is_independent(x[, s, drop = FALSE], w), subsets)
    every <- vapply(subsets, function(s) rss(x[, s, drop = FALSE], y, w), 0)
    best <- tapply(every, lengths(subsets), min)
    fit <- fit_subset(x, y, weights = w, folds = NULL)
    found <- tuning(fit)[-1, ]
    expect_lt(max(found$rss[match(names(best), found$size)] / best), 1 + 1e-5)
    refitted <- vapply(found$size, function(size) {
      rss(x[, coef(fit, size = size)[-1] != 0, drop = FALSE], y, w)
    }, 0)
    expect_equal(found$rss / refitted, rep(1, nrow(found)), tolerance = 1e-5)
    chosen <- fit_subset(x, y, weights = w, criterion = "bic")
    expect_lt(BIC(chosen), min(tuning(fit)$bic) + 1e-4)
  }
})
