test_that("awkward data frames give a sound result or a honestfit_error", {
  # The later seeds are rare kinds: extreme scales in products and smooths, and empty class tables.
  seeds <- c(1:40, 1362, 2773, 3300, 3656, 4209, 7063, 7910, 8353, 8520)
  expect_equal(unlist(lapply(seeds, sweep_faults)), character())
})

test_that("separation is named where it leaves no information at all", {
  data <- withr::with_seed(1900, random_frame())
  expect_warning(suppressMessages(fit_linear(y ~ ., data)), class = "honestfit_separation")
})
