skip_if_not_installed("survival")
cases <- cox_cases()

test_that("Cox estimates, their covariance and the likelihood equal coxph's", {
  for_each_width(function() {
    for (case in cases) {
      fit <- solve_cox(case$x, case$response)
      expect_equal(fit$coefficients, unname(coef(case$peer)), tolerance = 1e-9)
      expect_equal(tcrossprod(fit$root), case$peer$var, tolerance = 1e-9)
      expect_equal(fit$centres, unname(apply(case$x, 2, weighted.mean, case$response$weights)))
      expect_true(fit$converged && !fit$separated)
      found <- on_rows(cox_log_likelihoods, case$response, cbind(case$response$offset, case$link))
      expect_equal(found$log_lik, case$peer$loglik)
      expect_equal(c(fit$null_deviance, fit$deviance), 2 * (found$saturated - found$log_lik))
    }
  })
})

test_that("the saturated likelihood is the one that ever steeper links approach", {
  for (case in cases) {
    y <- case$response$y
    steep <- -1000 * (rank(y[, 2], ties.method = "min") + (1 - y[, 3]) / 2)
    expect_equal(cox_deviance(case$response, steep - case$response$offset), 0, tolerance = 1e-6)
  }
})

test_that("residuals equal survival's", {
  for (case in cases) {
    same <- function(ours, type) expect_equal(c(ours), c(unname(residuals(case$peer, type))))
    same(on_rows(cox_martingale_residuals, case$response, case$link), "martingale")
    found <- on_rows(cox_column_residuals, case$response, case$link, case$x)
    same(found$score, "score")
    y <- case$response$y
    events <- order(y[, 4], y[, 2])
    same(found$schoenfeld[events[y[events, 3] == 1], ], "schoenfeld")
  }
})

test_that("baseline hazards equal survfit's", {
  for (case in cases) {
    y <- case$response$y
    times <- if (all(y[, 1] == -Inf)) {
      survival::Surv(y[, 2], y[, 3])
    } else {
      survival::Surv(y[, 1], y[, 2], y[, 3])
    }
    rows <- data.frame(times = times, link = case$link, group = y[, 4])
    fixed <- cox_case(times ~ link + strata(group), rows, case$response$ties, case$response$weights)
    curve <- survival::survfit(fixed$peer, data.frame(link = 0), censor = FALSE, se.fit = FALSE)
    found <- on_rows(cox_baseline, case$response, case$link * coef(fixed$peer))
    expect_equal(found$time, curve$time)
    expect_equal(found$hazard, c(curve$cumhaz))
    expect_equal(tabulate(found$stratum), unname(curve$strata) %||% length(curve$time))
  }
})

test_that("concordance and each row's influence equal survival's", {
  for (case in cases) {
    links <- cbind(case$link, round(case$link))
    found <- harrell_concordance(case$response$y, case$response$weights, links)
    for (k in 1:2) {
      peer <- survival::concordancefit(
        case$peer$y, links[, k], case$response$y[, 4], case$response$weights,
        reverse = TRUE, influence = 1
      )
      expect_equal(found$concordance[k], unname(peer$concordance))
      expect_equal(found$influence[, k], c(peer$dfbeta))
      expect_equal(sum(found$influence[, k]^2), c(peer$var))
      expect_equal(found$pairs, sum(rbind(peer$count)[, 1:3]))
    }
  }
})

test_that("the likelihood and its gradient are exact however far the links spread", {
  withr::local_seed(1)
  for (spread in c(1, 30, 300, 1e4)) {
    response <- random_survival(matrix(rnorm(240), 80))
    y <- response$y
    link <- rnorm(80, 1e3, spread)
    log_lik <- 0
    expected <- numeric(80)
    for (i in which(y[, 3] == 1)) {
      at_risk <- y[, 4] == y[i, 4] & y[, 1] < y[i, 2] & y[, 2] >= y[i, 2]
      tied <- which(at_risk & y[, 2] == y[i, 2] & y[, 3] == 1)
      top <- max(link[at_risk])
      risks <- ifelse(at_risk, exp(link - top), 0)
      risks[tied] <- risks[tied] * match(i, tied) / length(tied)
      total <- sum(response$weights * risks)
      weight <- mean(response$weights[tied])
      log_lik <- log_lik + response$weights[i] * link[i] - weight * (log(total) + top)
      expected <- expected + weight * risks / total
    }
    expect_equal(on_rows(cox_log_likelihoods, response, link)$log_lik, log_lik, tolerance = 1e-11)
    expect_equal(on_rows(cox_martingale_residuals, response, link), y[, 3] - expected)
  }
})

test_that("a column is aliased if it never differs between rows that are compared", {
  withr::local_seed(1)
  x <- matrix(rnorm(300), 100)
  response <- random_survival(x)
  response$y[1, 1:3] <- c(-Inf, 0, 0)
  stratum <- response$y[, 4]
  more <- cbind(7, x[, 1:2], stratum / 3, x[, 1] - x[, 2] + stratum, 1:100 == 1, x[, 3] + 1e8)
  fit <- solve_cox(more, response)
  expect_equal(fit$kept, c(2, 3, 7))
  expect_equal(fit$coefficients, solve_cox(x, response)$coefficients, tolerance = 1e-6)
  response$y[, 3] <- 0
  expect_length(solve_cox(x, response)$kept, 0)
})

test_that("a monotone likelihood is reported as separation", {
  withr::local_seed(1)
  x <- matrix(rnorm(300), 100)
  response <- random_survival(x, late = FALSE)
  never_fails <- response$y[, 3] == 0 & x[, 1] > 0
  fit <- solve_cox(cbind(x, never_fails), response)
  expect_true(fit$separated)
  rest <- solve_cox(x[!never_fails, ], response_rows(response, !never_fails))
  expect_equal(fit$coefficients[1:3], rest$coefficients, tolerance = 1e-6)
  ordered <- solve_cox(x, cox_response(cbind(-Inf, rank(x[, 1]), 1, 1)))
  expect_true(ordered$separated)
  expect_lt(ordered$deviance, ordered$null_deviance / 20)
})

test_that("a large Cox regression does not depend on the threads", {
  withr::local_seed(1)
  x <- matrix(rnorm(3000 * 60), 3000)
  response <- random_survival(x)
  fit <- solve_cox(x, response)
  expect_identical(solve_cox(x, response, 2L), fit)
  link <- drop(x %*% fit$coefficients) + response$offset
  martingale <- on_rows(cox_martingale_residuals, response, link)
  expect_lt(max(abs(crossprod(x, response$weights * martingale))), 1e-7)
})

test_that("rows that make no sense are refused", {
  y <- cbind(c(0, 2), c(1, 2), 1, 1)
  expect_error(cox_baseline(y, c(1, 1), c(0, 0), "efron"), "stop after it starts")
  y[2, 1] <- 0
  expect_error(cox_baseline(y, c(1, 1), 0, "efron"), "differ in shape")
  expect_error(cox_baseline(y, c(1, 1), c(0, 0), "exact"), "tied times")
  expect_error(harrell_concordance(y, c(1, 1), c(0, NA)), "missing")
  expect_true(is.nan(cox_log_likelihoods(y, c(1, 1), c(0, NaN), "efron")$log_lik))
})
