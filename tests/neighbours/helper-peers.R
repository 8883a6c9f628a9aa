source("../testthat/helper-peers.R", local = TRUE)
source("../testthat/helper-learners.R", local = TRUE)

# marginaleffects uses this operator without importing it, and base R has it only from 4.4 on.
if (getRversion() < "4.4") assign("%||%", rlang::`%||%`, globalenv())

# A fit beside its peer, for the two families that stats lacks.
class_pair <- function(d = peer_data()) {
  list(
    fit = fit_linear(class ~ x + g, d),
    peer = nnet::multinom(
      class ~ x + g, d, trace = FALSE, reltol = 1e-14, Hess = TRUE, model = TRUE
    )
  )
}

cox_pair <- function(d = peer_data()) {
  formula <- survival::Surv(time, event) ~ x + g
  list(fit = fit_linear(formula, d), peer = survival::coxph(formula, d, model = TRUE, x = TRUE))
}

# `read` gives the same numbers for both.
expect_agree <- function(read, fit, peer, tolerance = 1e-4) {
  numbers <- function(model) {
    value <- suppressMessages(read(model))
    if (is.list(value)) unlist(Filter(is.numeric, as.list(value)), use.names = FALSE) else c(value)
  }
  expect_equal(numbers(fit), numbers(peer), tolerance = tolerance, ignore_attr = TRUE)
}
