test_that("steps by AIC and BIC pick what step() picks", {
  outcomes <- c(gaussian = "y", binomial = "event", poisson = "count")
  ways <- list(
    list(direction = "forward"), list(direction = "backward"), list(direction = "both"),
    list(direction = "both", start = "full")
  )
  for (seed in 1:48) {
    problem <- search_problem(seed, 90)
    d <- problem$data
    family <- names(outcomes)[seed %/% 16 %% 3 + 1]
    way <- ways[[seed %/% 4 %% 4 + 1]]
    criterion <- if (seed %% 5 < 3) "aic" else "bic"
    full <- model_formula(problem$terms, outcomes[[family]])
    empty <- model_formula(problem$keep, outcomes[[family]])
    first <- if (way$direction == "backward" || !is.null(way$start)) full else empty
    peer <- step(
      glm(first, family, d, weights = w), list(lower = empty, upper = full),
      direction = way$direction, k = c(aic = 2, bic = log(90))[[criterion]], trace = 0
    )
    fit <- do.call(fit_stepwise, c(way, list(
      formula = full, data = d, family = family, weights = d$w, criterion = criterion,
      keep = problem$keep
    )))
    expect_equal(fitted(fit, "response"), unname(fitted(peer)), tolerance = 1e-6)
    expect_equal(BIC(fit), BIC(peer))
  }
})

test_that("each step of a whole path is the best single move", {
  withr::local_seed(1)
  x <- correlated_matrix(150, 8, 0.7)
  link <- x[, 2] - x[, 3] / 2
  outcomes <- list(
    gaussian = link + rnorm(150), binomial = rbinom(150, 1, plogis(link)),
    poisson = rpois(150, exp(link))
  )
  for (family in names(outcomes)) {
    y <- outcomes[[family]]
    deviance_of <- function(j) glm.fit(cbind(1, x[, j]), y, family = get(family)())$deviance
    added <- integer()
    left <- 1:8
    expected <- matrix(0, 8, 2)
    for (size in 1:8) {
      out <- setdiff(1:8, added)
      added <- c(added, out[which.min(vapply(out, function(j) deviance_of(c(added, j)), 0))])
      expected[size, 1] <- deviance_of(added)
      expected[9 - size, 2] <- deviance_of(left)
      left <- left[-which.min(vapply(seq_along(left), function(k) deviance_of(left[-k]), 0))]
    }
    for_each_width(function() {
      path <- function(direction) {
        fit_stepwise(x, y, family = family, direction = direction, folds = NULL)$model$deviance[-1]
      }
      expect_equal(cbind(path("forward"), path("backward")), expected)
    })
  }
})

test_that("logistic steps equal step()'s with strong terms and a factor of many levels", {
  withr::local_seed(1)
  d <- data.frame(correlated_matrix(600, 9, 0.5), g = factor(sample(12, 600, TRUE)))
  d$y <- rbinom(600, 1, plogis(2 * d[[1]] - 2 * d[[4]] + d[[7]] / 3 + as.integer(d$g) %% 2))
  full <- glm(y ~ ., binomial, d)
  for (direction in c("backward", "forward")) {
    start <- if (direction == "backward") full else glm(y ~ 1, binomial, d)
    expected <- step(start, formula(terms(full)), direction = direction, trace = 0)
    fit <- fit_stepwise(y ~ ., d, family = "binomial", direction = direction, criterion = "aic")
    expect_setequal(selected_terms(fit), labels(terms(expected)))
    expect_equal(AIC(fit), AIC(expected))
  }
})

test_that("going both ways undoes an early step that later terms make useless", {
  withr::local_seed(1)
  d <- data.frame(a = rnorm(100), b = rnorm(100), c = rnorm(100))
  d$proxy <- d$a + d$b + rnorm(100, sd = 0.5)
  d$y <- d$a + d$b + rnorm(100, sd = 0.1)
  pair <- function(...) selected_terms(fit_stepwise(y ~ ., d, ...), size = 2)
  expect_true("proxy" %in% pair())
  expect_identical(pair(direction = "both"), c("a", "b"))
})

test_that("the rows are fixed before the search, and the data given is the data used", {
  z <- numeric_data()
  z$c[1:5] <- NA
  expect_message(fit <- fit_stepwise(y ~ ., z, criterion = "bic"), "Dropped 5")
  expect_equal(BIC(fit), BIC(lm(y ~ a + b, z[-(1:5), ])))
  formula <- y ~ .
  inside <- function(z) selected_terms(fit_stepwise(formula, z, criterion = "bic"))
  expect_identical(inside(transform(numeric_data(), y = 9 * c + sin(1:40))), "c")
})

test_that("with more columns than rows, forward steps stop early and backward ones say why not", {
  withr::local_seed(1)
  x <- correlated_matrix(40, 300)
  y <- 3 * x[, 7] + rnorm(40)
  fit <- fit_stepwise(x, y, criterion = "aic")
  expect_identical(glance(fit)$size, 7L)
  expect_output(print(fit), "max_size")
  expect_lte(glance(fit_stepwise(x, y))$size, 3)
  expect_honest_error(fit_stepwise(x, y, direction = "backward"), "cannot start")
})

test_that("separation warns for the chosen model only", {
  z <- numeric_data()
  z$high <- z$a > 0
  expect_warning(fit_stepwise(high ~ b + a, z, criterion = "bic"), class = "honestfit_separation")
  withr::local_seed(1)
  expect_no_warning(fit <- fit_stepwise(factor(vs) ~ . - qsec, mtcars, rule = "1se"))
  expect_true(any(fit$model$separated))
})

test_that("settings are checked", {
  z <- numeric_data()
  expect_honest_error(fit_stepwise(y ~ ., z, direction = "sideways"), "direction")
  expect_honest_error(fit_stepwise(y ~ ., z, start = "full"), "both")
  expect_honest_error(fit_stepwise(y ~ ., z, keep = "aa"), "not a term")
  expect_honest_error(fit_stepwise(y ~ ., z, keep = c("a", "b"), max_size = 1), "max_size")
  expect_honest_error(fit_stepwise(Species ~ ., iris), "multinomial")
})
