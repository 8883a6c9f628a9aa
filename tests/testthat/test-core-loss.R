test_that("proportions with weights fit as glm does, and score as their trials would", {
  withr::local_seed(1)
  x <- correlated_matrix(60, 4, 0.5)
  trials <- sample(8, 60, TRUE)
  successes <- rbinom(60, trials, plogis(x[, 1] - x[, 2]))
  problem <- plain_problem(successes / trials, "binomial", 4, as.double(trials))
  fit <- solve_regression(list(x), 1:4, c(problem, links = 1L), TRUE, 1L)
  peer <- glm(cbind(successes, trials - successes) ~ x, binomial, epsilon = 1e-14)
  expect_equal(fit$coefficients, unname(coef(peer)))
  expect_equal(c(fit$deviance, fit$null_deviance), c(peer$deviance, peer$null.deviance))
  expect_equal(tcrossprod(fit$root)[-1, -1], unname(vcov(peer))[-1, -1], tolerance = 1e-6)

  rows <- rep(1:60, trials)
  expanded <- plain_problem(sequence(trials) <= successes[rows], "binomial", 4)
  paths <- Map(list(1:60, rows), list(problem, expanded), f = function(rows, problem) {
    folds <- new_folds(unname(split(seq_along(rows), rows %% 3)))
    penalized_paths(list(x[rows, ]), problem, folds, 1, c(0.1, 0.01), NULL, 1L)[[1]]
  })
  fields <- c("values", "intercepts", "held_out")
  expect_equal(paths[[1]][fields], paths[[2]][fields], tolerance = 1e-5)
})

test_that("a Poisson deviance keeps its digits, for fractions and for enormous counts", {
  withr::local_seed(1)
  x <- matrix(rnorm(200), 100)
  for (size in c(0.3, 1e10)) {
    y <- size * exp(x[, 1]) + sqrt(size) * runif(100)
    response <- c(plain_problem(y, "poisson", 2), links = 1L)
    fit <- solve_regression(list(x), 1:2, response, TRUE, 1L)
    excess <- exp(drop(cbind(1, x) %*% fit$coefficients)) / y - 1
    expect_equal(fit$deviance, 2 * sum(y * (excess - log1p(excess))), tolerance = 1e-5)
  }
})

test_that("a held-out rate is clipped as the metric clips it", {
  x <- cbind(c(rep(0:1, 10), 200))
  problem <- plain_problem(c(rep(c(9, 1), 10), 3), "poisson", 1)
  path <- penalized_paths(list(x), problem, new_folds(list(21L)), 1, 0.01, NULL, 1L)[[1]]
  expect_equal(c(path$held_out), 2 * (3 * log(3 / 1e-15) - 3))
})

test_that("an outcome that does not suit its family is refused", {
  x <- list(c(1, 2, 4))
  regress <- function(...) {
    response <- modifyList(c(plain_problem(c(0, 1, 3), "poisson", 1), links = 1L), list(...))
    solve_regression(x, 1L, response, TRUE, 1L)
  }
  expect_error(regress(family = "gamma"), "Unknown family")
  expect_error(regress(family = "multinomial", links = 2L), "not a known class")
  expect_error(regress(family = "cox", ties = "efron"), "number of columns")
  expect_error(regress(family = "gaussian", y = diag(3)), "number of columns")
  expect_error(regress(weights = 1), "differ in length")
})
