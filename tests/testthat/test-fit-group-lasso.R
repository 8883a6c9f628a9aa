# The largest violation of optimality at one lambda, over lambda, with each set made orthonormal by
# its singular vectors.
set_violation <- function(fit, case, sets, factors, lambda) {
  state <- case_state(fit, case, lambda = lambda)
  root <- sqrt(case$weights / sum(case$weights))
  max(mapply(split(seq_along(sets), sets), factors, FUN = function(own, factor) {
    x <- case$x[, own, drop = FALSE]
    x <- root * sweep(x, 2, colSums(root^2 * x) * case$intercept)
    parts <- svd(scale(x, FALSE, sqrt(colSums(x^2)) + 1e-300))
    basis <- parts$u[, parts$d > 1e-7, drop = FALSE]
    z <- crossprod(basis, x %*% state$slopes[own, , drop = FALSE])
    pull <- crossprod(basis, state$residuals / root)
    held <- lambda * factor * sqrt(ncol(basis))
    if (all(z == 0)) norm(pull, "F") - held else norm(pull - held * z / norm(z, "F"), "F")
  })) / lambda
}

test_that("paths of every family are optimal, with collinear sets and p far above n", {
  withr::local_seed(1)
  for (family in rep(penalty_families(), 4)) {
    p <- sample(c(8, 40, 900), 1)
    case <- draw_penalty_case(family, sample(c(40, 150), 1), p)
    sets <- sample(ceiling(p / 3), p, TRUE)
    sets[1:4] <- 1
    case$x[, 3] <- case$x[, 1] - 2 * case$x[, 2]
    case$x[, 4] <- case$x[, 1] + rnorm(nrow(case$x), sd = 0.02 * sd(case$x[, 1]))
    factors <- runif(length(unique(sets)), 0.5, 2)
    if (nrow(case$x) > 100 && runif(1) < 0.5) factors[2] <- 0
    fit <- fit_case(
      fit_group_lasso, case, sets = sets, penalty_factor = factors[factor(sets)], folds = 3
    )
    expect_lt(fit$model$path$violation, promised_violation(case))
    for (lambda in some_lambdas(fit, 4)) {
      expect_lt(set_violation(fit, case, sets, factors, lambda), 3 * promised_violation(case))
      is_used <- case_state(fit, case, lambda = lambda)$slopes != 0
      expect_true(all(is_used == ave(is_used[, 1], sets, FUN = any)))
    }
  }
})

test_that("sets that are nearly copies of each other are solved", {
  withr::local_seed(6)
  for (gap in rep(10^-(7:10), 5)) {
    data <- data.frame(a = runif(12), b = runif(12), g = gl(2, 1, 12), y = rnorm(12))
    data <- transform(data, twin = a + gap * rnorm(12), h = g)
    fit <- expect_silent(fit_group_lasso(y ~ .^2, data, folds = 3))
    expect_lt(fit$model$path$violation, 1e-8)
  }
})

test_that("for several classes it agrees with a tightly converged glmnet", {
  withr::local_seed(2)
  x <- correlated_matrix(150, 12, 0.6) * rep(1:12, each = 150)
  lambda <- c(0.1, 0.03, 0.01)
  skip_if_not_installed("glmnet")
  y <- simulate_outcome(x, "multinomial")
  peer <- tight_glmnet(
    glmnet::glmnet, x, y, family = "multinomial", lambda = lambda, type.multinomial = "grouped"
  )
  expect_equal(
    unname(predict(fit_group_lasso(x, y, lambda = 0.03), x, type = "prob")),
    unname(predict(peer, x, type = "response")[, , 2]),
    tolerance = 1e-4
  )
})

test_that("sets of one column give the lasso, and the same tuning errors", {
  withr::local_seed(3)
  for (p in c(20, 600)) {
    x <- correlated_matrix(60, p, 0.9)
    y <- simulate_outcome(x, "gaussian")
    lasso <- fit_lasso(x, y, folds = rep_len(1:3, 60), lambda = 2^(0:-9))
    group <- fit_group_lasso(x, y, folds = rep_len(1:3, 60), lambda = 2^(0:-9))
    expect_equal(tuning(group), tuning(lasso), tolerance = 1e-6)
  }
})

test_that("each fold makes its own basis, and the coding of a set does not matter", {
  withr::local_seed(4)
  data <- data.frame(g = factor(sample(5, 120, TRUE)), u = runif(120, 1, 3), v = rnorm(120))
  data$y <- as.integer(data$g) / 2 + data$u^2 + rnorm(120)
  folds <- rep_len(1:3, 120)
  fit <- fit_group_lasso(y ~ g + poly(u, 3) + v, data, folds = folds)
  x <- model.matrix(~ g + u + I(u^2) + I(u^3) + v, data, list(g = "contr.helmert"))
  sets <- rep(c("g", "u", NA), c(4, 3, 1))
  x <- x[, -1]
  lambda <- glance(fit)$lambda
  expect_equal(predict(fit_group_lasso(x, data$y, sets = sets, lambda = lambda)), predict(fit))
  by_fold <- sapply(1:3, function(f) {
    predict(fit_group_lasso(x[folds != f, ], data$y[folds != f], sets = sets, lambda = lambda), x)
  })
  expect_equal(glance(fit)$estimate, mean((data$y - by_fold[cbind(1:120, folds)])^2))
})

test_that("a set stays whole when one of its coefficients is exactly zero", {
  withr::local_options(honestfit.penalized_route = "rows")
  x <- unname(as.matrix(expand.grid(rep(list(c(-1, 1)), 4))))
  y <- 3 * x[, 1] + x[, 3]
  fit <- fit_group_lasso(x, y, sets = c(1, 1, 2, 2), lambda = 2^(2:-30 / 4), folds = NULL)
  expect_equal(unname(coef(fit, lambda = 0.5)), c(0, 3, 0, 1, 0) - c(0, 1, 0, 1, 0) * sqrt(0.5))
})

test_that("sets are read as lists or as labels, and a kept term leaves its set", {
  fit <- function(...) fit_group_lasso(mpg ~ wt + hp + disp + qsec, mtcars, lambda = 0.3, ...)
  listed <- fit(sets = list(engine = c("hp", "disp")))
  expect_equal(coef(fit(sets = c(NA, "a", "a", NA))), coef(listed))
  expect_equal(coef(fit(sets = list(2:3))), coef(listed))
  expect_equal(coef(fit(sets = c(hp = 1, disp = 1))), coef(listed))
  expect_output(print(listed), "Selected 1 of 1 set: engine")
  expect_equal(coef(fit(sets = list(2:3), keep = "hp")), coef(fit(keep = "hp")))
  without <- fit(sets = list(engine = 2:3), penalty_factor = c(engine = Inf))
  expect_equal(selected_terms(without), c("wt", "qsec"))
  expect_error(fit(sets = list(a = c("wt", "hp"), b = "hp")), "overlap: hp is in")
  expect_error(fit(sets = list("weight")), "not a term")
  expect_error(fit(sets = list(9)), "`sets` must be")
  expect_error(fit(sets = c("hp", "disp")), "2 labels")
  expect_error(fit(sets = list(2:3), penalty_factor = c(hp = 2)), "same throughout a set")
})

test_that("a factor that enters whole is not reported as collinear with itself", {
  fit <- fit_group_lasso(Sepal.Length ~ ., iris, lambda = 0.001)
  expect_equal(collinearity(fit)$vif, collinearity(fit_linear(Sepal.Length ~ ., iris))$vif)
})

test_that("a group lasso is relaxed, plotted, slimmed and refitted", {
  withr::local_seed(5)
  fit <- fit_group_lasso(Sepal.Length ~ ., iris, lambda = 0.01, relax = 0)
  peer <- lm(reformulate(selected_terms(fit), "Sepal.Length"), iris)
  expect_equal(predict(slim(fit), iris), unname(fitted(peer)))
  fit <- fit_group_lasso(mpg ~ ., mtcars, sets = list(engine = c("cyl", "disp", "hp")), folds = 4)
  curves <- ggplot2::ggplot_build(autoplot(fit, "path"))$plot$data
  expect_true("engine" %in% curves$term)
  at <- curves$term == "engine" & curves$lambda == glance(fit)$lambda
  part <- as.matrix(mtcars[2:4]) %*% coef(fit)[2:4]
  expect_equal(curves$value[at], weighted_sds(part, rep(1, 32)))
  expect_setequal(setdiff(tidy(refit(fit))$term, "(Intercept)"), selected_terms(fit))
  fixed <- fit_group_lasso(mpg ~ ., mtcars, lambda = 1)
  whole <- fit_group_lasso(Species ~ ., iris, folds = NULL)
  expect_setequal(levels(autoplot(whole, "path")$data$term), names(iris)[1:4])
  expect_error(refit(fixed, method = "polyhedral"), "does not apply")
})
