test_that("a bar shows for the outermost job only, and closes even after an error", {
  withr::local_options(
    honestfit.progress = TRUE, cli.progress_show_after = 0, cli.progress_handlers_only = "logger"
  )
  fit <- fit_lasso(y ~ ., numeric_data(), lambda = 0.1)
  nested <- function(data) {
    selection_frequency(fit, 2)
    fit_linear(y ~ a, data)
  }
  log <- capture.output(invisible(cross_validate(nested, numeric_data(), 3, outcome = "y")))
  expect_equal(sum(grepl("created", log)), 1)
  expect_match(log, "/3 ")
  capture.output(
    expect_honest_error(cross_validate(function(data) stop(), mtcars, outcome = "mpg"))
  )
  expect_false(the$has_bar)
  expect_equal(cli::cli_progress_num(), 0)
})

test_that("the core's progress opens a bar that its call closes", {
  withr::local_options(honestfit.progress = TRUE, cli.progress_handlers_only = "logger")
  log <- capture.output(invisible(from_core(report_core_progress(0.4))))
  expect_true(any(grepl("40/100", log)))
  expect_equal(cli::cli_progress_num(), 0)
})
