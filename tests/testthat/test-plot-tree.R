test_that("a tree is drawn whole, cut off at a depth, or as its root alone", {
  withr::local_seed(1)
  fit <- fit_tree(Species ~ ., iris)
  expect_equal(sum(autoplot(fit)$data$is_end), glance(fit)$leaves)
  expect_equal(sum(autoplot(fit, depth = 1)$data$is_end), 2)
  expect_draws(autoplot(fit))
  expect_draws(autoplot(fit, "tuning"))
  expect_draws(autoplot(fit_tree(mpg ~ ., mtcars, cost = 1)))
})
