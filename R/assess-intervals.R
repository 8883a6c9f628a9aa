# Confidence intervals for metrics.

# The estimate, its standard error and the two limits.
estimate_with_interval <- function(metric, scored, estimates, level) {
  own <- metric_of(metric)
  scores <- reported_scores(metric, scored, estimates, with_rows = TRUE)
  estimate <- scores$estimate
  if (is.na(estimate)) {
    return(rep(NA_real_, 4L))
  }
  if (scored$folds > 1) {
    by_row <- scores$by_row
    # No comparison prints this metric, so its error need not be the folds' alone.
    if (!metric_label(metric) %in% c(family_of(scored)$metrics, "custom")) {
      scores$std.error <- max(scores$std.error, by_row$std.error)
    }
    spread <- unit_spread(by_row, scored)
    spread$variance <- spread$variance * (1 + scored$noise)
    spread <- add_fold_spread(spread, scores)
  } else {
    by_row <- scores
    spread <- unit_spread(scores, scored)
    scores$std.error <- sqrt(spread$variance)
  }
  limits <- if (is.na(spread$variance)) {
    c(NA_real_, NA_real_)
  } else if (is.null(own$among)) {
    spread$size <- min(by_row$size / scored$times, spread$units)
    scaled_interval(estimate, spread, own$range, level)
  } else {
    share_interval(estimate, spread, scored, own$among(scored$y, estimates), level)
  }
  c(estimate, scores$std.error, limits)
}

# As `score_estimates()`, for `reported_rows()`. The scores `by_row` take all folds as one test set,
# in which a row's repeats are one unit. Stratified folds hide part of that error.
reported_scores <- function(metric, scored, estimates, with_rows = FALSE) {
  scores <- score_estimates(metric, scored, estimates)
  if (scored$folds > 1 && (with_rows || scored$is_stratified)) {
    scored[c("unit", "folds")] <- list(scored$source_unit, 0)
    scores$by_row <- score_estimates(metric, scored, estimates)
    if (scored$is_stratified) {
      scores$std.error <- pmax(scores$std.error, scores$by_row$std.error, na.rm = TRUE)
    }
  }
  scores
}

# How many independent units each unit of a test set stands for.
unit_copies <- function(scored) {
  if (isTRUE(scored$is_counted)) replace(numeric(max(scored$unit)), scored$unit, scored$copies)
}

# The sandwich `variance` of a test set's score, from so many `units`. Its `df` are those of the
# chi-squared that varies as much as that variance does, so a few large terms widen the interval.
unit_spread <- function(scores, scored) {
  shares <- scores$unit_weights / sum(scores$unit_weights)
  copies <- unit_copies(scored) %||% 1
  units <- if (identical(copies, 1)) length(shares) else sum(copies)
  terms <- shares * (scores$by_unit[, 1L] - sum(shares * scores$by_unit[, 1L])) / copies
  largest <- max(abs(terms))
  if (units < 2 || !is.finite(largest)) {
    return(list(variance = NA_real_, df = NA_real_, units = units))
  }
  squares <- (terms / max(largest, 1e-300))^2
  total <- sum(copies * squares)
  df <- 2 * total^2 / max(sum(copies * squares^2) - total^2 / units, 0)
  list(
    variance = largest^2 * total * units / (units - 1), df = min(df, units - 1, na.rm = TRUE),
    units = units, fold_df = Inf
  )
}

# Folds that differ by more than their rows explain add the excess, with Satterthwaite's degrees of
# freedom. It comes from unstable models, or from drift.
add_fold_spread <- function(spread, scores) {
  excess <- scores$std.error^2 - spread$variance
  if (!isTRUE(excess > 0)) {
    return(spread)
  }
  share <- excess / scores$std.error^2
  spread$variance <- scores$std.error^2
  spread$fold_df <- (length(scores$unit_weights) - 1) / share^2
  spread$df <- 1 / (1 / spread$fold_df + (1 - share)^2 / spread$df)
  spread
}

t_quantile <- function(level, df) stats::qt((1 + level) / 2, pmax(df, 1))

# Symmetric on the scale that stretches the `range` over the whole line: a logit or a log.
scaled_interval <- function(estimate, spread, range, level) {
  reach <- c(-1, 1) * t_quantile(level, spread$df) * sqrt(spread$variance)
  room <- abs(range - estimate)
  if (all(is.finite(range)) && any(room == 0)) {
    # No unit fell short, which is as sure as `size` successes in a row.
    doubt <- 1 - ((1 - level) / 2)^(1 / spread$size)
    return(sort(estimate + c(0, doubt) * (sum(range) - 2 * estimate)))
  }
  if (any(estimate <= range[1L], estimate >= range[2L], all(is.infinite(range)))) {
    return(pmin(pmax(estimate + reach, min(range[1L], estimate)), max(range[2L], estimate)))
  }
  if (is.infinite(range[2L])) {
    return(range[1L] + room[1L] * exp(reach / room[1L]))
  }
  if (is.infinite(range[1L])) {
    return(range[2L] - room[2L] * exp(-reach / room[2L]))
  }
  range[1L] + diff(range) * stats::plogis(log(room[1L] / room[2L]) + reach * sum(1 / room))
}

# Kish's effective number of rows, where a group counts as one row of its whole weight.
effective_rows <- function(weights, unit, copies = NULL) {
  totals <- sum_by(weights / max(weights), unit, max(unit))
  sum(totals)^2 / sum(totals^2 / (copies %||% 1))
}

# Wilson's interval on the effective number of the rows `among` which the share is taken, as Korn
# and Graubard adapt it to weights and groups. For independent rows that is their count.
share_interval <- function(share, spread, scored, among, level) {
  weights <- scored$weights / max(scored$weights) * among
  size <- sum(weights)^2 / sum(weights^2 / scored$observations) / scored$times
  units <- min(effective_rows(weights, scored$source_unit, unit_copies(scored)), size)
  if (share <= 0 || share >= 1) {
    return(wilson_interval(share, units, level))
  }
  count <- max(sum(scored$observations) / scored$times, 2)
  design_effect <- spread$variance * (count - 1) / count / (share * (1 - share) / size)
  few <- t_quantile(level, size - 1) / t_quantile(level, min(units - 1, spread$fold_df))
  wilson_interval(share, size / max(design_effect, 1) * few^2, level)
}

wilson_interval <- function(share, size, level) {
  pull <- stats::qnorm((1 + level) / 2)^2 / size
  margin <- sqrt(pull * pmax(share * (1 - share), 0) + pull^2 / 4)
  limits <- (share + pull / 2 + c(-margin, margin)) / (1 + pull)
  ifelse(c(share <= 0, share >= 1), round(share), limits)
}

# An estimate that is no mean over rows, from each row's `influence` on it.
influence_scores <- function(estimate, influence, scored) {
  units <- max(scored$unit)
  by_unit <- estimate + units * sum_by(influence, scored$unit, units)
  new_scores(estimate, matrix(by_unit), rep(1, units), scored$folds)
}
