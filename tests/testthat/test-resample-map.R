test_that("results are identical in sequence, on threads and on two workers", {
  z <- numeric_data()
  degree <- 2
  noisy <- function(data) lm(y ~ poly(a, degree), data[sample(nrow(data), 25), ])
  run <- function(threads) {
    withr::local_options(honestfit.threads = threads)
    withr::local_seed(1)
    fits <- list(
      lasso = fit_lasso(y ~ ., z), forest = fit_forest(y ~ ., z, trees = 50), noisy = noisy
    )
    list(
      compare_fits(fits, folds = 4), selection_frequency(fits$lasso, 7), runif(1),
      bias_variance(fits, fits$lasso, sigma = 1, times = 5), error_rates(fits$lasso, 5)
    )
  }
  expected <- run(1)
  expect_identical(run(2), expected)
  local_workers()
  expect_identical(run(2), expected)
})

test_that("a killed worker gives a clear error and leaves R usable", {
  local_workers()
  z <- numeric_data()
  main <- Sys.getpid()
  deadly <- function(data) if (Sys.getpid() != main) tools::pskill(Sys.getpid(), tools::SIGKILL)
  expect_honest_error(
    suppressWarnings(cross_validate(deadly, z, outcome = "y")), "worker process stopped"
  )
  expect_true(is.finite(suppressWarnings(cross_validate(y ~ a, z))$estimate))
})

test_that("fits work in forked children, after threads have run in the parent", {
  skip_on_os("windows")
  withr::local_seed(1)
  x <- correlated_matrix(3000, 100)
  y <- simulate_outcome(x, "gaussian")
  fit <- function(i) {
    set.seed(1)
    list(coef(fit_lasso(x, y, threads = 2)), fitted(fit_forest(x, y, trees = 8, threads = 2)))
  }
  expected <- fit()
  expect_identical(parallel::mclapply(1:2, fit, mc.cores = 2), list(expected, expected))
})

test_that("a time limit cancels our futures, and none of the user's", {
  local_workers()
  skip_if_not_installed("future", "1.49.0")
  own <- future::future({
    Sys.sleep(2)
    42
  })
  withr::defer(setTimeLimit())
  expect_error({
    setTimeLimit(elapsed = 1, transient = TRUE)
    cross_validate(function(data) Sys.sleep(600), numeric_data(), outcome = "y")
  })
  setTimeLimit()
  expect_equal(future::value(own), 42)
  expect_true(is.finite(suppressWarnings(cross_validate(y ~ a, numeric_data()))$estimate))
})
