dated_data <- function(n = 120) {
  withr::local_seed(1)
  day <- as.Date("2020-01-01") + sample(30, n, TRUE)
  data <- data.frame(day, a = rnorm(n), b = rnorm(n))
  data$y <- data$a + as.numeric(day - min(day)) / 10 + rnorm(n)
  data
}

test_that("folds by time train on all of the past and nothing else, whatever the ties", {
  withr::local_seed(1)
  for (i in 1:100) {
    times <- c(1, 2, round(rexp(sample(3:60, 1))^2 * sample(c(1, 20), 1)))
    groups <- if (i %% 3 == 0) c(-1, -2, sample(30, length(times) - 2, TRUE))
    k <- sample(6, 1)
    folds <- time_folds(times, list(y = times, groups = groups), k)
    starts <- if (is.null(groups)) times else ave(times, groups, FUN = min)
    expect_length(folds, min(k, length(unique(starts)) - 1))
    expect_equal(sort(unlist(folds)), which(starts >= min(times[folds[[1]]])))
    past <- lapply(folds, function(rows) which(times < min(times[rows])))
    expect_equal(attr(folds, "training"), past)
    expect_false(any(unlist(Map(function(out, kept) groups[out] %in% groups[kept], folds, past))))
  }
  expect_equal(lengths(time_folds(60:1, list(y = 1:60), 5)), rep(10, 5))
})

test_that("tuning by time scores each block from the rows before it", {
  d <- dated_data()
  folds <- time_folds(as.double(d$day), d, 3)
  by_loop <- function(learner) {
    mean(unlist(lapply(folds, function(rows) {
      (predict(learner(d[d$day < min(d$day[rows]), ]), d[rows, ]) - d$y[rows])^2
    })))
  }
  tuned <- function(fit, ...) tuning(fit(y ~ a + b, d, ..., folds = cv_time(day, 3)))$estimate
  ols <- by_loop(function(d) lm(y ~ a + b, d))
  expect_equal(c(tuned(fit_stepwise)[3], tuned(fit_subset)[3]), c(ols, ols))
  expect_equal(cross_validate(y ~ a + b, d, folds = cv_time(d$day, 3))$estimate, ols)
  expect_equal(
    tuned(fit_lasso, lambda = c(1, 0.1))[2],
    by_loop(function(d) fit_lasso(y ~ a + b, d, lambda = 0.1))
  )
  expect_equal(tuned(fit_knn, k = 3:4)[1], by_loop(function(d) fit_knn(y ~ a + b, d, k = 3)))
  plain <- fit_lasso(as.matrix(d[2:3]), d$y, lambda = c(1, 0.1), folds = cv_time(d$day, 3))
  expect_equal(tuning(plain)$estimate, tuned(fit_lasso, lambda = c(1, 0.1)))
  expect_output(print(fit_tree(y ~ ., d, folds = cv_time("day", 3))), "3 folds in time")
})

test_that("inner folds are by time, and so are the outer ones of a fit tuned by time", {
  d <- dated_data()
  plan <- cv_time(day, 3)
  own <- function(data) fit_lasso(y ~ a + b, data, folds = plan)
  expected <- cross_validate(own, d, folds = plan)$estimate
  expect_equal(cross_validate(fit_lasso(y ~ a + b, d), folds = plan)$estimate, expected)
  expect_equal(cross_validate(own(d))$estimate, expected)
  expect_equal(cross_validate(slim(own(d)), d)$estimate, expected)
  expect_output(print(cross_validate(own(d), folds = 3)), "3-fold")
})

test_that("times that cannot be ordered are refused", {
  d <- dated_data()
  by_time <- function(..., groups = NULL) {
    fit_lasso(y ~ a + b, d, folds = cv_time(...), groups = groups)
  }
  expect_honest_error(cv_time(), "order")
  expect_honest_error(by_time(format(d$day)), "as.Date")
  expect_honest_error(by_time(replace(d$day, 1, NA)), "missing in 1 row")
  expect_honest_error(by_time(d$day, 40), "41 different times")
  expect_honest_error(cross_validate(by_time(d$day), d[120:1, ]), "other rows")
  expect_honest_error(by_time(1:3), "one value for each")
  expect_honest_error(by_time(rep(1:12, each = 10), groups = rep(1:10, 12)), "leave out `groups`")
})

test_that("rolling and sliding rsets tune on their own rows", {
  skip_if_not_installed("rsample")
  d <- dated_data()
  d <- d[order(d$day), ]
  rsets <- list(
    rsample::rolling_origin(d, 40, 20, skip = 9),
    rsample::sliding_period(d, day, "week", lookback = 1)
  )
  for (rset in rsets) {
    expected <- mean(unlist(lapply(rset$splits, function(split) {
      test <- rsample::assessment(split)
      (predict(lm(y ~ a + b, rsample::analysis(split)), test) - test$y)^2
    })))
    expect_equal(tuning(fit_subset(y ~ a + b, d, folds = rset))$estimate[3], expected)
    lasso <- fit_lasso(y ~ a + b, d, lambda = c(1, 0), folds = rset)
    expect_equal(tuning(lasso)$estimate[2], expected, tolerance = 1e-6)
    expect_equal(cross_validate(y ~ a + b, d, folds = rset)$estimate, expected)
    by_position <- function(data) update(lasso, data = data, folds = cv_time(seq_len(nrow(data))))
    expect_equal(
      cross_validate(lasso)$estimate, cross_validate(by_position, d, folds = rset)$estimate
    )
    expect_output(print(cross_validate(lasso, d[1:60, ])), "5 folds in time")
  }
})

test_that("the importance of a fit that was tuned by time is judged on later rows", {
  withr::local_seed(1)
  data <- data.frame(day = 1:120, a = rnorm(120))
  data$y <- data$a + rnorm(120)
  judge <- out_of_fold_judge(fit_lasso(y ~ a, data, folds = cv_time(day)), 3L)
  expect_equal(judge$scored, 31:120)
})
