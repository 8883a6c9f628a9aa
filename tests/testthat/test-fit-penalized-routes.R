routes <- list(
  c("moments", "active_set"), c("moments", "lanczos"), c("rows", "lanczos"), c("rows", "newton"),
  c("rows", "lockstep"), c("rows", "subspace")
)

for (route in routes) {
  test_that(paste(route[2], "on", route[1], "is optimal wherever it applies"), {
    withr::local_seed(1)
    withr::local_options(honestfit.penalized_route = route)
    is_least_squares <- route[1] == "moments" || route[2] == "lanczos"
    is_ridge <- route[2] %in% c("lanczos", "subspace")
    families <- if (!is_least_squares) c("binomial", "poisson", "multinomial")
    for_each_width(function() {
      for (family in rep_len(c("gaussian", families), 4)) {
        n <- sample(c(50, 120), 1)
        p <- sample(c(3, 30, 150), 1)
        x <- correlated_matrix(n, p, sample(c(0, 0.8), 1)) * rbinom(n * p, 1, 0.5) *
          rep(runif(p, 0.5, 3), each = n)
        y <- simulate_outcome(x, family)
        settings <- list(
          alpha = if (is_ridge) 0 else sample(c(1, 0.3, 0), 1), family = family,
          weights = runif(n, 0.5, 2), standardize = runif(1) < 0.7, intercept = runif(1) < 0.7
        )
        factors <- runif(p, 0.5, 2) * c(route[2] == "lanczos" || runif(1) < 0.5, rep(1, p - 1))
        is_sparse <- runif(1) < 0.4
        given <- if (is_sparse) Matrix::Matrix(x, sparse = TRUE) else x
        fit <- do.call(fit_enet, c(list(given, y, penalty_factor = factors, folds = 3), settings))
        promised <- if (family == "gaussian" && !is_sparse) 1e-8 else 1e-5
        expect_equal(fit$model$path$route, route)
        expect_lt(fit$model$path$violation, promised)
        violation <- do.call(worst_violation, c(list(fit, x, y, factors = factors), settings))
        expect_lt(violation, promised)
      }
    })
  })
}

test_that("lockstep hands correlated columns back to Newton's method", {
  withr::local_seed(2)
  x <- as.matrix(Matrix::rsparsematrix(900, 400, 0.03))
  y <- simulate_outcome(x, "poisson")
  # Lockstep has the path by the time that the twins enter.
  x <- cbind(x, x[, 301:400] * rnorm(900 * 100, 1, 0.1))
  factors <- rep(c(1, 30), c(300, 200))
  fit <- fit_lasso(
    Matrix::Matrix(x, sparse = TRUE), y,
    family = "poisson", lambda = 0.8^(10:50), penalty_factor = factors, folds = NULL
  )
  expect_equal(fit$model$path$route, c("rows", "newton", "lockstep"))
  expect_lt(worst_violation(fit, x, y, family = "poisson", factors = factors), 1e-5)
})

test_that("lockstep does not run away along the level that classes leave free", {
  withr::local_seed(3)
  withr::local_options(honestfit.penalized_route = "lockstep")
  x <- correlated_matrix(2000, 20)
  y <- simulate_outcome(x, "multinomial")
  expect_silent(fit <- fit_enet(x, y, alpha = 0.1, folds = NULL))
  expect_lt(worst_violation(fit, x, y, 0.1, "multinomial"), 1e-5)
})

test_that("a penalty is found by its name", {
  problem <- plain_problem(mtcars$mpg, "gaussian", 1)
  problem$penalty <- list(name = "other", limit = 1)
  expect_error(penalized_paths(list(mtcars$wt), problem, list(), 1, 1, NULL, 1L), "Unknown penalty")
})
