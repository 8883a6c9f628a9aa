intervals <- function(fit, ..., level = 0.9) {
  predict(fit, ..., interval = "prediction", level = level)
}
margins <- function(ends) ends[, "upr"] - ends[, "fit"]
covered <- function(ends, y) mean(y >= ends[, "lwr"] & y <= ends[, "upr"])

interval_data <- function(n = 59, seed = 1) {
  withr::local_seed(seed)
  d <- data.frame(a = rnorm(n), b = rnorm(n), c = rnorm(n), o = rnorm(n), w = rexp(n) + 0.1)
  cbind(d, y = 2 * d$a - d$b + rt(n, 4))
}

# The errors of `learn(training rows)` on each fold, by brute force.
fold_errors <- function(d, ids, learn, ...) {
  unsplit(lapply(split(seq_along(ids), ids), function(rows) {
    d$y[rows] - predict(learn(d[-rows, ]), d[rows, ], ...)
  }), ids)
}

test_that("a margin is the order statistic of the errors of models fitted on each fold", {
  d <- interval_data()
  ids <- rep_len(1:4, 59)
  plain <- y ~ a + b + c
  shifted <- y ~ a + b + c + offset(o)
  cases <- list(
    function(d, ...) fit_lasso(shifted, d, lambda = 0.2, ...),
    function(d, ...) fit_lasso(plain, d, lambda = 0, ...),
    function(d, ...) fit_ridge(plain, d, lambda = 0.5, upper = 1, ...),
    function(d, ...) fit_lasso(plain, d, lambda = 0.3, relax = 0.4, ...),
    function(d, ...) fit_group_lasso(y ~ cbind(a, c) + b, d, lambda = 0.2, ...),
    function(d, ...) fit_knn(plain, d, k = 4, ...),
    function(d, ...) fit_tree(plain, d, cost = 0.02, ...)
  )
  for (learn in cases) {
    fit <- learn(d, folds = ids)
    ends <- intervals(fit, d[1:2, ])
    expect_equal(ends[, "fit"], predict(fit, d[1:2, ]))
    expect_equal(margins(ends), rep(sort(abs(fold_errors(d, ids, learn)))[54], 2), tolerance = 1e-5)
    expect_equal(ends[, "fit"] - ends[, "lwr"], margins(ends))
  }
  for (search in list(fit_stepwise, fit_subset)) {
    ends <- intervals(search(shifted, d, criterion = "bic", folds = ids), d[1, ], size = 1:2)
    for (size in 1:2) {
      errors <- fold_errors(d, ids, function(d) search(shifted, d, folds = 2), size = size)
      expect_equal(margins(ends[[size]]), sort(abs(errors))[54], ignore_attr = TRUE)
    }
  }
})

test_that("each candidate has its own errors", {
  d <- interval_data()
  ids <- rep_len(1:4, 59)
  fit <- fit_lasso(y ~ a + b + c, d, relax = TRUE, folds = ids)
  alone <- function(lambda, gamma) {
    intervals(fit_lasso(y ~ a + b + c, d, lambda = lambda, relax = gamma, folds = ids), d)
  }
  expect_equal(
    intervals(fit, d, lambda = c(0.1, 1), gamma = 1), list(`0.1` = alone(0.1, 1), `1` = alone(1, 1))
  )
  expect_equal(
    intervals(fit, d, lambda = 0.5, gamma = 0:1), list(`0` = alone(0.5, 0), `1` = alone(0.5, 1))
  )
  expect_equal(
    intervals(fit_knn(y ~ a + b, d, folds = ids), d, k = 2),
    intervals(fit_knn(y ~ a + b, d, k = 2, folds = ids), d)
  )
  expect_honest_error(intervals(fit_lasso(y ~ a + b, d, folds = NULL), d), "No lambda")
})

test_that("weights are precisions in least squares, and shares of the population elsewhere", {
  d <- interval_data()
  ids <- rep_len(1:4, 59)
  learn <- function(d, ...) fit_lasso(y ~ a + b, d, lambda = 0.1, weights = w, ...)
  multiple <- sort(abs(fold_errors(d, ids, learn)) * sqrt(d$w))[54]
  expect_equal(margins(intervals(learn(d, folds = ids), d)), multiple / sqrt(d$w))
  by_vector <- fit_lasso(y ~ a + b, d, lambda = 0.1, weights = 1:59)
  expect_honest_error(intervals(by_vector, d), "weights")
  expect_equal(intervals(by_vector), intervals(by_vector, d, weights = 1:59))

  # Nine tenths of the population are quiet, and half of the sample.
  withr::local_seed(1)
  survey <- data.frame(a = rnorm(2000), w = c(9, 1), y = rnorm(2000, sd = c(1, 20)))
  fit <- fit_tree(y ~ a, survey, weights = w, cost = 1)
  margin <- margins(intervals(fit, survey[1, ], level = 0.8))[[1]]
  expect_equal(sum(c(0.9, 0.1) * (2 * pnorm(margin / c(1, 20)) - 1)), 0.8, tolerance = 0.04)
  expect_honest_error(intervals(fit, survey, weights = w), "least-squares")
})

test_that("every learner covers new rows, the same way each time and when slimmed", {
  d <- interval_data(800)
  new <- interval_data(3000, 2)
  new$a[1] <- NA
  for_each_learner(function(learn) {
    fit <- learn(y ~ a + b + c, d)
    withr::local_seed(1)
    state <- .Random.seed
    ends <- intervals(fit, new)
    thin <- unserialize(serialize(slim(fit), NULL))
    expect_identical(.Random.seed, state)
    expect_identical(intervals(slim(thin), new), ends)
    expect_equal(intervals(fit, new[2:3, ]), ends[2:3, ])
    expect_identical(is.na(ends[1, "upr"]), c(upr = is.na(predict(fit, new[1, ]))))
    expect_identical(dim(intervals(fit, new[0, ])), c(0L, 3L))
    # Ten trees are far better than the three or four that leave a row out.
    expect_lt(abs(covered(ends[-1, ], new$y[-1]) - 0.9), 0.05)
  })
})

test_that("with groups, an interval is for a row of a new group", {
  draw <- function(groups) {
    g <- rep(seq_len(groups), each = 8)
    x <- matrix(rnorm(groups * 15), groups)[g, ]
    data.frame(x, g, y = x[, 1] + rnorm(groups)[g] + rnorm(length(g), sd = 0.1))
  }
  withr::local_seed(1)
  sets <- lapply(rep(40, 8), draw)
  new <- draw(300)
  for_each_learner(names = c("linear", "ridge", "knn", "tree", "forest"), function(learn) {
    fits <- lapply(sets, function(d) learn(y ~ ., d, groups = g))
    coverage <- vapply(fits, function(fit) covered(intervals(fit, new), new$y), 0)
    expect_lt(abs(mean(coverage) - 0.91), 0.05)
  })
  expect_lt(covered(intervals(fit_linear(y ~ . - g, sets[[1]]), new), new$y), 0.85)

  few <- sets[[1]][1:64, ]
  expect_honest_error(intervals(fit_knn(y ~ X1, few, groups = g), few, level = 0.95), "few groups")
  linear <- fit_linear(y ~ X1, few, groups = g)
  expect_honest_error(intervals(slim(linear, intervals = FALSE), few), "slim")
  widths <- vapply(c(0.5, 0.9, 0.99), function(level) {
    margins(intervals(slim(linear), data.frame(X1 = c(0, 10)), level = level))
  }, numeric(2))
  expect_true(all(diff(widths) > 0, diff(t(widths)) > 0))
})

test_that("a forest's intervals are wider where the noise is", {
  withr::local_seed(1)
  d <- data.frame(a = runif(3000), b = runif(3000), c = runif(3000))
  d$y <- 1e9 + 4 * d$a + rnorm(3000, sd = ifelse(d$b > 0.5, 3, 0.5))
  new <- d[-(1:1000), ]
  ends <- intervals(fit_forest(y ~ ., d[1:1000, ], trees = 100), new)
  is_noisy <- new$b > 0.5
  expect_gt(mean(margins(ends)[is_noisy]) / mean(margins(ends)[!is_noisy]), 4)
  for (part in list(is_noisy, !is_noisy)) {
    expect_lt(abs(covered(ends[part, ], new$y[part]) - 0.9), 0.08)
  }
})

test_that("a forest covers where its predictors take few values", {
  withr::local_seed(1)
  draw <- function(n) data.frame(a = sample(4, n, TRUE), y = rnorm(n))
  new <- draw(2000)
  coverage <- replicate(10, covered(intervals(fit_forest(y ~ a, draw(100)), new), new$y))
  expect_equal(mean(coverage), 0.9, tolerance = 0.03)
})

test_that("overdispersed counts are covered, and never below zero", {
  withr::local_seed(1)
  d <- data.frame(a = rnorm(3000), t = runif(3000, 1, 3))
  d$y <- rnbinom(3000, mu = d$t * exp(1 + d$a), size = 3)
  new <- d[-(1:1000), ]
  for (learn in list(fit_linear, fit_lasso, fit_stepwise)) {
    ends <- intervals(learn(y ~ a + offset(log(t)), d[1:1000, ], family = "poisson"), new)
    expect_equal(covered(ends, new$y), 0.9, tolerance = 0.03)
    expect_identical(min(ends), 0)
  }
})

test_that("folds that train on the past give the errors of forecasts", {
  d <- interval_data(79)
  walk <- transform(d, t = 1:79, y = 1:79)
  width <- function(folds) margins(intervals(fit_knn(y ~ t, walk, k = 2, folds = folds), walk[1, ]))
  expect_gt(width(cv_time(t, 3)), 5 * width(10))

  skip_if_not_installed("rsample")
  folds <- rsample::rolling_origin(d, initial = 20, assess = 1)
  errors <- vapply(21:79, function(i) {
    d$y[i] - predict(fit_knn(y ~ a + b, d[seq_len(i - 1), ], k = 3), d[i, ])
  }, 0)
  ends <- intervals(fit_knn(y ~ a + b, d, k = 3, folds = folds), d[1, ])
  expect_equal(margins(ends), sort(abs(errors))[54], ignore_attr = TRUE)
})

test_that("augment() puts the interval around its fitted values", {
  fit <- withr::with_seed(1, suppressMessages(fit_forest(Ozone ~ ., airquality, trees = 50)))
  rows <- augment(fit, interval = "prediction", level = 0.8)
  expect_equal(rows$.upper - rows$.fitted, margins(intervals(fit, level = 0.8)) + 0 * fitted(fit))
  linear <- fit_linear(mpg ~ wt, mtcars)
  expect_equal(
    as.matrix(augment(linear, mtcars, interval = "confidence")[c(".fitted", ".lower", ".upper")]),
    predict(lm(mpg ~ wt, mtcars), mtcars, interval = "confidence"),
    ignore_attr = TRUE
  )
})

test_that("fits saved by earlier versions have intervals", {
  saved <- do.call(c, lapply(test_path("fixtures", sprintf("format-%d.rds", 1:2)), readRDS))
  for (entry in Filter(function(entry) entry$fit$recipe$family == "gaussian", saved)) {
    ends <- intervals(entry$fit, entry$newdata, level = 0.8)
    expect_equal(ends[, "fit"], entry$predictions)
    expect_true(all(margins(ends) > 0, na.rm = TRUE))
  }
})

test_that("an interval that cannot be given says why", {
  fit <- fit_lasso(mpg ~ ., mtcars, lambda = 1)
  expect_honest_error(intervals(fit, level = 0.99), "highest `level` is 0.969")
  expect_honest_error(intervals(fit, level = 1), "level")
  expect_honest_error(intervals(fit, type = "link"), "response")
  expect_honest_error(intervals(fit, lamda = 1), "lambda")
  expect_honest_error(predict(fit, interval = "confidence"), "biased")
  expect_honest_error(intervals(fit_knn(Species ~ ., iris, k = 1)), "numeric outcome")
  expect_honest_error(intervals(slim(fit), mtcars, lambda = 1), "slim")
  expect_honest_error(intervals(slim(fit, intervals = FALSE), mtcars), "slim")
  whole <- fit_forest(mpg ~ ., mtcars, trees = 2, replace = FALSE, sample_fraction = 1)
  expect_honest_error(intervals(whole), "held-out rows")
  thin <- slim(fit)
  thin$calibration$errors <- 1
  expect_honest_error(intervals(thin, mtcars), "damaged")
})
