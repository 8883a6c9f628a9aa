cox_path <- function(x, response, alpha = 1, folds = list(), lambdas = numeric(),
                     factors = rep(1, ncol(x)), standardize = TRUE) {
  problem <- c(response, list(
    responses = 1L, penalty_factor = factors, standardize = standardize, intercept = FALSE,
    rss_scale = FALSE
  ))
  blocks <- if (isS4(x)) x else list(x)
  path <- penalized_paths(blocks, problem, folds, alpha, lambdas, NULL, 1L)[[1]]
  slopes <- sapply(seq_along(path$lambda), function(k) solution_at(path, k, ncol(x)))
  c(path, list(slopes = slopes[-1, , drop = FALSE]))
}

# The largest violation of the optimality conditions, relative to lambda.
cox_violation <- function(path, x, response, alpha, factors = rep(1, ncol(x)), standardize = TRUE) {
  x <- as.matrix(x)
  w <- response$weights / sum(response$weights)
  x <- sweep(x, 2, colSums(w * x))
  scales <- if (standardize) sqrt(colSums(w * x^2)) else rep(1, ncol(x))
  max(vapply(seq_along(path$lambda), function(k) {
    link <- drop(x %*% path$slopes[, k]) + response$offset
    beta <- path$slopes[, k] * scales
    penalty <- path$lambda[k] * factors
    pull <- crossprod(x, w * on_rows(cox_martingale_residuals, response, link)) / scales -
      penalty * (1 - alpha) * beta
    lasso <- penalty * alpha
    violations <- ifelse(beta == 0, abs(pull) - lasso, abs(pull - lasso * sign(beta)))
    max(violations[scales > 0]) / path$lambda[k]
  }, 0))
}

# Folds, a bootstrap sample, and a resample that leaves some rows out altogether.
mixed_resamples <- function(n) {
  drawn <- sort(sample(n, n, TRUE))
  list(
    new_folds(unname(split(seq_len(n), rep_len(1:3, n)))),
    new_folds(list(setdiff(seq_len(n), drawn), n - 9:0), list(drawn, seq_len(n - 20)))
  )
}

test_that("Cox paths meet the optimality conditions", {
  withr::local_seed(1)
  shapes <- list(c(150, 8), c(60, 300), c(1300, 120), c(400, 300))
  for (k in seq_along(shapes)) {
    for (alpha in c(1, 0.5, 0)) {
      x <- correlated_matrix(shapes[[k]][1], shapes[[k]][2], 0.5)
      if (k == 4) x <- Matrix::Matrix(x * rbinom(length(x), 1, 0.05), sparse = TRUE)
      response <- random_survival(x, sample(c("efron", "breslow"), 1), late = alpha != 0.5)
      if (k < 4) x[, 2] <- 10 * x[, 2] + 1e5
      factors <- c(if (alpha == 0.5) 0 else 2, rep(1, ncol(x) - 1))
      standardize <- k > 1 || alpha < 1
      path <- cox_path(x, response, alpha, factors = factors, standardize = standardize)
      expect_true(is.na(path$unsolved))
      expect_gt(length(path$lambda), 20)
      expect_true(all(path$intercepts == 0))
      expect_lt(cox_violation(path, x, response, alpha, factors, standardize), 1e-5)
      deviances <- cox_deviance(response, as.matrix(x %*% path$slopes))
      expect_equal(path$deviance * sum(response$weights), deviances, tolerance = 1e-6)
    }
  }
})

test_that("every method that takes a Cox loss is optimal on it, at every width", {
  withr::local_seed(1)
  for (method in c("newton", "lockstep", "subspace")) {
    for_each_width(function() {
      x <- correlated_matrix(70, sample(c(6, 90), 1), 0.5)
      response <- c(random_survival(x), list(route = c("rows", method)))
      alpha <- if (method == "subspace") 0 else 0.7
      path <- cox_path(x, response, alpha)
      expect_equal(path$route, response$route)
      expect_true(is.na(path$unsolved))
      expect_lt(cox_violation(path, x, response, alpha), 1e-5)
    })
  }
})

test_that("Cox paths with Breslow's ties equal a tightly converged glmnet", {
  skip_if_not_installed("glmnet")
  skip_if_not_installed("survival")
  withr::local_seed(1)
  x <- correlated_matrix(200, 12, 0.5)
  response <- random_survival(x, "breslow", late = FALSE)
  response$y[, 4] <- 1
  rule <- if ("cox.ties" %in% names(formals(glmnet::glmnet))) list(cox.ties = "breslow")
  for (alpha in c(1, 0.3)) {
    path <- cox_path(x, response, alpha)
    peer <- do.call(tight_glmnet, c(rule, list(
      glmnet::glmnet, x, survival::Surv(response$y[, 2], response$y[, 3]),
      family = "cox", alpha = alpha, weights = response$weights, offset = response$offset,
      lambda = path$lambda
    )))
    expect_equal(path$slopes, unname(as.matrix(peer$beta)), tolerance = 1e-5)
    expect_equal(path$deviance * sum(response$weights), deviance(peer), tolerance = 1e-6)
  }
})

test_that("a Cox path's held-out deviance is that of all the rows less the training rows'", {
  withr::local_seed(1)
  dense <- correlated_matrix(90, 10, 0.5) * rbinom(900, 1, 0.5)
  response <- random_survival(dense)
  lambdas <- c(0.2, 0.05, 0.01)
  for (folds in mixed_resamples(90)) {
    expected <- t(vapply(seq_along(folds), function(k) {
      training <- fold_training(folds, k, 90)
      own <- cox_path(dense[training, ], response_rows(response, training), lambdas = lambdas)
      on <- function(rows) cox_deviance(response_rows(response, rows), dense[rows, ] %*% own$slopes)
      on(c(training, folds[[k]])) - on(training)
    }, lambdas))
    for (x in list(dense, Matrix::Matrix(dense, sparse = TRUE))) {
      expect_equal(cox_path(x, response, 1, folds, lambdas)$held_out, expected, tolerance = 1e-5)
    }
  }
})

test_that("training rows with no event give the null model", {
  withr::local_seed(1)
  x <- correlated_matrix(40, 5, 0.5)
  response <- cox_response(cbind(-Inf, 1:40, 1:40 <= 3, 1))
  path <- cox_path(x, response, 1, new_folds(list(1:10, 11:40)), c(0.05, 0.01))
  expect_equal(path$held_out[1, ], rep(cox_deviance(response, numeric(40)), 2))
})

search_columns <- function(x, response, method, penalty = 0, folds = list(),
                           assign = seq_len(ncol(x))) {
  options <- list(
    variables = as.list(unique(assign)), assign = assign, keep = integer(),
    intercept = response$family != "cox", method = method, penalty = penalty, max_size = ncol(x),
    max_work = 1e9
  )
  search_terms(list(x), response, options, folds, 1L)
}

test_that("each Cox step takes the move that fitting every move would", {
  withr::local_seed(1)
  for (n in c(50, 200, 1500)) {
    x <- correlated_matrix(n, 8, 0.5) + 100
    response <- random_survival(x - 100)
    deviance_of <- function(columns) solve_cox(x[, columns, drop = FALSE], response)$deviance
    for (method in c("forward", "backward")) {
      path <- search_columns(x, response, method)$path
      expect_equal(path$size, 0:8)
      expect_equal(path$deviance, vapply(path$terms, deviance_of, 0))
      expect_equal(path$coefficients[, 9], c(0, solve_cox(x, response)$coefficients))
      for (k in 1:8) {
        if (method == "forward") {
          moves <- lapply(setdiff(1:8, path$terms[[k]]), c, path$terms[[k]])
        } else {
          moves <- lapply(path$terms[[k + 1]], setdiff, x = path$terms[[k + 1]])
        }
        expect_equal(path$deviance[k + (method == "forward")], min(vapply(moves, deviance_of, 0)))
      }
    }
  }
})

test_that("Cox steps by AIC equal step() on coxph, and pass over what strata absorb", {
  skip_if_not_installed("survival")
  full <- survival::coxph(
    survival::Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior,
    survival::veteran,
    x = TRUE
  )
  peer <- step(full, trace = 0)
  response <- cox_response(cbind(-Inf, unclass(full$y), 1))
  path <- search_columns(full$x, response, "backward", 2, assign = attr(full$x, "assign"))$path
  slopes <- path$coefficients[-1, 1]
  expect_equal(slopes[slopes != 0], unname(coef(peer)), tolerance = 1e-6)

  response$y[, 4] <- survival::veteran$trt
  for (method in c("forward", "backward")) {
    path <- search_columns(full$x, response, method)$path
    expect_false(1 %in% unlist(path$terms))
    expect_equal(min(path$deviance), solve_cox(full$x, response)$deviance)
  }
})

test_that("searches on any resamples equal a plain loop", {
  withr::local_seed(1)
  x <- correlated_matrix(80, 5, 0.5)
  times <- random_survival(x)
  responses <- lapply(c("gaussian", "binomial", "poisson"), function(family) {
    y <- simulate_outcome(x, family)
    modifyList(times, list(family = family, y = cbind(as.double(y) - is.factor(y))))
  })
  for (response in c(responses, list(times))) {
    methods <- c("forward", "backward", if (response$family == "gaussian") "exhaustive")
    for (folds in mixed_resamples(80)) {
      for (method in methods) {
        found <- search_columns(x, response, method, folds = folds)
        links <- lapply(seq_along(folds), function(k) {
          rows <- fold_training(folds, k, 80)
          own <- search_columns(x[rows, ], response_rows(response, rows), method)
          links <- cbind(1, x) %*% own$path$coefficients
          if (response$family == "cox") {
            on <- function(rows) cox_deviance(response_rows(response, rows), links[rows, ])
            expect_equal(found$held_out_deviance[k, ], on(c(rows, folds[[k]])) - on(rows))
          }
          (links + response$offset)[folds[[k]], ]
        })
        expect_equal(found$held_out, do.call(rbind, links), ignore_attr = TRUE)
      }
    }
  }
})
