test_that("awkward data frames give a sound result or a honestfit_error", {
  expect_equal(unlist(lapply(1:40, sweep_faults)), character())
})
