test_that("awkward data frames give a sound result or a honestfit_error", {
  # The later seeds are rare kinds: extreme scales in products and smooths, and empty class tables.
  seeds <- c(1:40, 1362, 2773, 3300, 3656, 7063, 7910)
  expect_equal(unlist(lapply(seeds, sweep_faults)), character())
})
