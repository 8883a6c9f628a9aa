# Tests and intervals for the mean of a standard normal that is known to lie in some intervals.
# Everything is in logs, so that it stays finite far into the tails.

# The log of the normal mass on each [lower, upper], reflected so that the upper tail measures it.
log_normal_mass <- function(lower, upper) {
  reflect <- upper < -lower
  near <- ifelse(reflect, -upper, lower)
  far <- ifelse(reflect, -lower, upper)
  tail <- stats::pnorm(near, lower.tail = FALSE, log.p = TRUE)
  # A sliver's two tails differ by less than rounding, and its mass is its width times the density.
  ifelse(
    (far - near) * pmax(abs(near), 1) < 1e-6,
    log(far - near) + stats::dnorm((near + far) / 2, log = TRUE),
    tail + log(-expm1(stats::pnorm(far, lower.tail = FALSE, log.p = TRUE) - tail))
  )
}

log_sum <- function(logs) max(logs) + log(sum(exp(logs - max(logs))))

# `lower` and `upper` bound the pieces, in standard errors from the observed `statistic`, which lies
# in one of them. Returns the two-sided p-value, and the interval's ends in the same units.
truncated_normal_test <- function(statistic, lower, upper, level) {
  # A statistic exactly on an edge would have no mass to one side.
  edge <- 1e-6
  holds <- which.min(pmax(lower, -upper))
  lower[holds] <- min(lower[holds], -edge)
  upper[holds] <- max(upper[holds], edge)
  starts <- c(lower[lower < 0], pmax(lower, 0)[upper > 0])
  ends <- c(pmin(upper, 0)[lower < 0], upper[upper > 0])
  is_below <- seq_along(starts) <= sum(lower < 0)
  # The log odds of a smaller statistic, if the mean is `shift` from the one observed.
  log_odds <- function(shift) {
    masses <- log_normal_mass(starts - shift, ends - shift)
    log_sum(masses[is_below]) - log_sum(masses[!is_below])
  }
  end_at <- function(goal) {
    bracket <- c(-4, 4)
    while (log_odds(bracket[1L]) < goal) bracket <- c(4 * bracket[1L], bracket[1L])
    while (log_odds(bracket[2L]) > goal) bracket <- c(bracket[2L], 4 * abs(bracket[2L]))
    stats::uniroot(function(shift) log_odds(shift) - goal, bracket, tol = 1e-10)$root
  }
  goal <- stats::qlogis((1 - level) / 2, lower.tail = FALSE)
  c(2 * stats::plogis(-abs(log_odds(-statistic))), end_at(goal), end_at(-goal))
}

# `pieces` has, for each coefficient, a matrix of lower and upper bounds, or NULL if it has no test.
truncated_tests <- function(tests, pieces, level) {
  for (j in which(is.na(tests$reason))) {
    result <- truncated_normal_test(tests$statistic[j], pieces[[j]][, 1L], pieces[[j]][, 2L], level)
    tests$p.value[j] <- result[1L]
    tests$conf.low[j] <- tests$estimate[j] + result[2L] * tests$std.error[j]
    tests$conf.high[j] <- tests$estimate[j] + result[3L] * tests$std.error[j]
  }
  tests
}
