# A calibration sums up one candidate's held-out errors, each divided by its row's scale:
#   errors   some of their sizes, ascending, and the share of new rows that each `covers`
#   size     how many independent errors they are worth, and `unit` what was held out
#   rms      their root mean square
#   noise    the model behind the learner's own scale, if it has one
# It is made when it is asked for, from the fit's seed, so fitting pays nothing for it.

# A calibration for each candidate asked for.
calibrate_errors <- function(fit, ...) store_of(fit$scan)$calibrate(fit, ...)

calibrate_on_rows <- function(fit, ...) {
  train <- fit_training(fit)
  held_out <- held_out_responses(fit, train, ...)
  lapply(seq_len(ncol(held_out$responses)), function(j) {
    known <- is.finite(held_out$responses[, j])
    calibrate_candidate(fit, train, held_out$rows[known], held_out$responses[known, j])
  })
}

# The `responses` by candidate, and their `rows`, which may repeat. The folds are of the fit's own
# kind, but are drawn afresh: those that chose a candidate flatter it.
held_out_responses <- function(fit, train, ...) {
  learner <- learner_of(fit$recipe)
  if (!is.null(learner$out_of_bag)) {
    return(list(rows = seq_len(fit$nobs), responses = cbind(fit$model$out_of_bag)))
  }
  plan <- fit$recipe$plan %||% new_plan("folds", k = 10L, repeats = 1L)
  folds <- with_stream(fit$seed, streams$intervals, draw_folds(plan, fit_dataset(fit)))
  rows <- unlist(folds)
  responses <- learner$held_out(fit, train, folds, ...)
  list(rows = rows, responses = matrix(responses, length(rows)))
}

calibrate_candidate <- function(fit, train, rows, response) {
  if (length(unique(row_units(train)[rows])) < 2L) {
    fail("A prediction interval needs the errors of at least two held-out {unit_name(train)}.")
  }
  errors <- abs(train$y[rows] - response) / family_of(train)$spread(response)
  weights <- train$weights[rows]
  if (weighs_precision(fit)) {
    errors <- errors * sqrt(weights)
    weights[] <- 1
  }
  learn <- learner_of(fit$recipe)$noise$learn
  noise <- if (!is.null(learn)) learn(fit, train, rows, errors)
  summary <- tabulate_errors(errors / (noise$scale %||% 1), weights, row_units(train)[rows])
  c(summary, list(unit = unit_name(train), noise = noise$model))
}

# The k-th of n independent errors is above a new one with chance k / (n + 1).
tabulate_errors <- function(errors, weights, units) {
  sorted <- order(errors)
  errors <- errors[sorted]
  shares <- weights[sorted] / max(weights)
  shares <- shares / sum(shares)
  below <- cumsum(shares)
  size <- effective_size(below - shares / 2, shares, units[sorted])
  kept <- kept_errors(length(errors))
  list(
    errors = errors[kept], covers = below[kept] * size / (size + 1), size = size,
    rms = sqrt(sum(shares * errors^2))
  )
}

# Errors within a unit are alike, so their mean rank varies as that of fewer independent ones would.
effective_size <- function(ranks, shares, units) {
  most <- 1 / sum(shares^2)
  by_unit <- rowsum(cbind(shares, shares * (ranks - 0.5)), units, reorder = FALSE)
  size <- most * sum((shares * (ranks - 0.5))^2) / max(sum(by_unit[, 2L]^2), 1e-300)
  min(max(size, 1 / sum(by_unit[, 1L]^2)), most)
}

# The places of a few hundred of `count` sorted errors: all the largest, and then every 1% further.
kept_errors <- function(count) {
  from_top <- unique(c(floor(1.01^seq(0, log(count) / log(1.01))), count))
  rev(count + 1 - from_top)
}

error_multiple <- function(calibration, level, beyond) {
  if (level > max(calibration$covers) + 1e-12) {
    return(beyond(calibration, level))
  }
  stats::approx(
    c(0, calibration$covers), c(0, calibration$errors), level, rule = 2L, ties = "ordered"
  )$y
}

fail_few_errors <- function(calibration, level) {
  fail(c(
    "There are too few {calibration$unit} for a prediction interval at {.arg level} = {level}.",
    i = "That takes {ceiling(level / (1 - level) - 1e-9)} independent held-out errors, and these
         are worth {floor(calibration$size + 1e-9)}.",
    i = "The highest {.arg level} is {floor(1000 * max(calibration$covers) + 1e-9) / 1000}."
  ))
}

# What `slim()` keeps: the chosen candidate's calibration, FALSE in place of one that is not
# `wanted` or cannot be made, or NULL if the fit needs none.
slim_calibration <- function(fit, wanted) {
  if (is.null(family_of(fit$recipe)$spread) || !learner_of(fit$recipe)$calibrates(fit)) {
    return(NULL)
  }
  if (!wanted) {
    return(FALSE)
  }
  fit$calibration %||%
    tryCatch(quietly(calibrate_errors(fit))[[1L]], honestfit_error = function(error) FALSE)
}

saved_calibrations <- function(fit) {
  saved <- fit$calibration
  if (is.null(saved)) {
    return(NULL)
  }
  if (isFALSE(saved)) {
    fail(c(
      "A prediction interval needs held-out errors, and {.fn slim} kept none for this fit.",
      i = "Use the fit as it was before {.fn slim}."
    ))
  }
  parts <- c(errors = "numeric", covers = "numeric", size = "numeric", rms = "numeric")
  is_whole <- has_parts(saved, parts) && isTRUE(all(
    length(saved$errors) == length(saved$covers), length(saved$covers) > 0L, saved$errors >= 0,
    !is.unsorted(saved$covers), is.null(saved$noise) == is.null(learner_of(fit$recipe)$noise)
  ))
  if (!is_whole) fail_damaged()
  list(saved)
}
