# Binomial counts: `cbind(successes, failures)`, or proportions whose weights are the trials. The
# outcome has the columns `share` and `trials`, and the rows' weights include the trials. Everything
# else is as for two classes.

family_shares <- function() {
  two <- family_binomial()
  shares <- function(y) unname(y[, 1L])
  own <- list(
    name = "binomial_counts", alias = "binomial", averages = FALSE, trees = NULL,
    recognises = function(y) is.numeric(y) && identical(ncol(y), 2L), read = read_counts,
    claims = function(y, ...) {
      if (is.matrix(y)) ncol(y) == 2L else is.double(y) && any(y > 0 & y < 1)
    },
    settle = settle_shares, align = align_shares, levels = function(y) c("failure", "success"),
    strata = function(y) NULL,
    first_link = function(y) stats::qlogis((y[, 1L] * y[, 2L] + 0.5) / (y[, 2L] + 1)),
    core = function(y, settings) list(family = "binomial", y = shares(y)),
    task = function(levels) "successes among trials",
    log_lik = function(deviance, y, weights) saturated_counts(y, weights) - deviance / 2,
    least_deviance = function(y, weights) {
      stats::weighted.mean(share_deviance(shares(y), shares(y)), weights)
    },
    residuals = function(y, response) shares(y) - unname(response[, 2L]),
    deviance = function(y, estimates) {
      share_deviance(shares(y), matrix(estimates[, , 2L], nrow(y))) -
        share_deviance(shares(y), shares(y))
    },
    expand = expand_trials, shown = function(y) list(.truth = shares(y), .trials = y[, 2L]),
    estimator = function(train, columns) solve_finite(train, columns, cbind(shares(train$y))),
    trials = function(y) y[, 2L], observed = function(y) cbind(1 - shares(y), shares(y)),
    on_means = function(train, response) {
      replace(train, "y", list(cbind(response[, 2L], train$y[, 2L])))
    },
    draw = function(response, sd, y) {
      trials <- pmax(round(y[, 2L]), 1)
      cbind(stats::rbinom(nrow(y), trials, response[, 2L]) / trials, y[, 2L])
    },
    plots = list(residuals = plot_residuals)
  )
  do.call(new_family, replace(two, names(own), own))
}

read_counts <- function(y, name) {
  odd <- y[which(y < 0 | abs(y - round(y)) > 1e-7 * pmax(abs(y), 1) | is.infinite(y))]
  if (length(odd) > 0L) {
    fail(c(
      "The two columns of {.field {name}} must count successes and failures, but one has
       {odd[1L]}.",
      i = "There are no models of several outcomes at once."
    ))
  }
  trials <- as.double(y[, 1L]) + y[, 2L]
  list(y = cbind(share = y[, 1L] / pmax(trials, 1), trials), weights = unname(trials))
}

settle_shares <- function(y, name, weights = NULL) {
  if (!is.matrix(y)) {
    if (is.null(weights)) {
      fail(c(
        "The outcome {.field {name}} has the value {y[y > 0 & y < 1][1L]}, so it cannot be
         {.val binomial} without {.arg weights}.",
        i = "Give the trials behind each proportion as {.arg weights}; or use a factor, or 0 and 1."
      ))
    }
    y <- cbind(share = align_shares(y, NULL, name)[, 1L], trials = weights)
  }
  if (all(y[, 1L] == 0) || all(y[, 1L] == 1)) {
    fail("The outcome {.field {name}} has only {if (y[1L] == 1) 'successes' else 'failures'}.")
  }
  y
}

align_shares <- function(y, fit, name) {
  if (is.matrix(y)) {
    return(y)
  }
  if (is.factor(y) || any(y < 0 | y > 1, na.rm = TRUE)) {
    fail("The outcome {.field {name}} must be proportions from 0 to 1, or two columns of counts.")
  }
  cbind(share = y, trials = 1)
}

# That of one trial, as its successes and failures would have it as rows of their own.
share_deviance <- function(share, chance) {
  -2 * (share * log(pmax(chance, 1e-15)) + (1 - share) * log(pmax(1 - chance, 1e-15)))
}

saturated_counts <- function(y, weights) {
  trials <- y[, 2L]
  ways <- -log(trials + 1) - lbeta(trials * (1 - y[, 1L]) + 1, trials * y[, 1L] + 1)
  sum(weights * (ways / trials - share_deviance(y[, 1L], y[, 1L]) / 2))
}

# Each scored row as one of failures and one of successes, which stay in one unit.
expand_trials <- function(scored) {
  share <- rbind(1 - scored$y[, 1L], scored$y[, 1L])
  at <- which(share > 0)
  rows <- col(share)[at]
  scored[c("y", "weights", "unit", "family", "source")] <- list(
    new_factor(row(share)[at], c("failure", "success")), scored$weights[rows] * share[at],
    scored$unit[rows], "binomial", rows
  )
  scored
}
