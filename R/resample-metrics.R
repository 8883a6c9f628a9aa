# A metric is a name or a user's function. Estimates of several candidates are scored at once: a
# matrix of rows by candidates for numbers, or an array of rows by candidates by classes.

# A metric has a `loss(y, estimates, family)` for each row and candidate, whose mean it is, unless
# `rescale(pooled, by_unit, scored)` then moves that to another scale. One that is no mean over rows
# has `score(scored, estimates)` instead. `sign` is -1 where more is better.
#
# For its interval, it lies in a `range`. If it is a share of rows, `among(y, estimates)` says of
# which. One that `decides` reads only the likeliest class, and so depends on the threshold.
new_metric <- function(loss = NULL, rescale = NULL, score = NULL, sign = 1,
                       range = if (is.null(loss)) c(-Inf, Inf) else c(0, Inf), among = NULL,
                       decides = FALSE) {
  list(
    loss = loss, rescale = rescale, score = score, sign = sign, range = range, among = among,
    decides = decides
  )
}

metric_table <- function() {
  squares <- function(y, estimates, family) (estimates - y)^2
  calibration <- function(slope) {
    new_metric(score = function(scored, estimates) score_calibration(scored, estimates, slope))
  }
  list(
    mse = new_metric(squares), rmse = new_metric(squares, as_root),
    mae = new_metric(function(y, estimates, family) abs(estimates - y)),
    rsq = new_metric(squares, as_share_explained, sign = -1, range = c(-Inf, 1)),
    deviance = new_metric(function(y, estimates, family) family$deviance(y, estimates)),
    error = new_metric(class_errors, range = c(0, 1), among = function(...) TRUE, decides = TRUE),
    log_loss = new_metric(log_losses),
    brier = new_metric(function(y, estimates, family) family$brier(y, estimates), range = c(0, 1)),
    auc = new_metric(score = score_auc, sign = -1, range = c(0, 1)),
    concordance = new_metric(score = score_concordance, sign = -1, range = c(0, 1)),
    calibration_intercept = calibration(FALSE), calibration_slope = calibration(TRUE),
    sensitivity = rate_metric("truth", TRUE, "There is no sensitivity without an event."),
    specificity = rate_metric("truth", FALSE, "There is no specificity if all rows are events."),
    ppv = rate_metric("decision", TRUE, "There is no ppv where no event is predicted."),
    npv = rate_metric("decision", FALSE, "There is no npv where only events are predicted.")
  )
}

metric_of <- function(metric) {
  if (!is.function(metric)) {
    return(the$metrics[[metric]])
  }
  new_metric(score = function(scored, estimates) score_custom(metric, scored, estimates))
}

check_metric <- function(metric, family, linear) {
  if (is.function(metric)) {
    return(detach_function(metric))
  }
  check_choice(metric %||% family$metric(linear), family$metrics, "metric")
}

metric_label <- function(metric) if (is.function(metric)) "custom" else metric

# Multiplies a metric into a loss, of which less is better.
metric_sign <- function(metric) metric_of(metric)$sign

# The rows to score, in the order of `unlist(folds)`. Without folds, all rows are one test set.
scored_rows <- function(dataset, folds = NULL) {
  rows <- if (is.null(folds)) seq_len(row_count(dataset)) else unlist(folds)
  scored <- list(
    y = slice_rows(dataset$y, rows), weights = row_weights(dataset)[rows], family = dataset$family
  )
  scored$folds <- length(folds) / (attr(folds, "repeats") %||% 1L)
  scored$unit <- if (length(folds) > 1L) {
    rep(seq_along(folds), lengths(folds))
  } else {
    row_units(list(y = rows, groups = dataset$groups[rows]))
  }
  scored
}

# One candidate's predictions, a vector or a matrix of probabilities, as estimates.
as_estimates <- function(prediction) {
  dim(prediction) <- c(NROW(prediction), 1L, if (is.matrix(prediction)) ncol(prediction))
  prediction
}

# `links` has a column for each candidate and response, the responses varying fastest.
links_as_estimates <- function(links, family, responses = 1L) {
  if (!family$classes) {
    return(family$mean(links))
  }
  shape <- c(nrow(links), ncol(links) / responses)
  by_class <- aperm(array(links, c(shape[1L], responses, shape[2L])), c(1L, 3L, 2L))
  probabilities <- family$mean(matrix(by_class, ncol = responses))
  array(probabilities, c(shape, ncol(probabilities)))
}

# How a linear learner's candidates are scored: the resamples whose held-out rows it is `asked` to
# predict, and `score(links, responses)` for those links, stacked and with their offsets. Without
# `folds`, the links are those of the training rows.
link_scorer <- function(train, folds) {
  list(asked = folds, score = function(links, responses = 1L) {
    estimates <- links_as_estimates(links, family_of(train), responses)
    if (is.null(folds)) {
      return(list(estimate = training_scores(train, estimates)))
    }
    score_estimates(train$metric, scored_rows(train, folds), estimates)
  })
}

# Returns `estimate` and `std.error` by candidate. The units behind the error (folds, or the rows
# or groups of one test set) come too: `by_unit`, a matrix of their scores, and `unit_weights`.
score_estimates <- function(metric, scored, estimates) {
  own <- metric_of(metric)
  expand <- family_of(scored)$expand
  if (!is.null(expand)) {
    scored <- expand(scored)
    estimates <- estimates[scored$source, , , drop = FALSE]
  }
  if (!is.null(own$score)) {
    return(own$score(scored, estimates))
  }
  losses <- own$loss(scored$y, estimates, family_of(scored)) * scored$weights
  # Units are numbered as they appear, so if the last is the count of rows, each row is its own.
  if (!identical(scored$unit[nrow(losses)], nrow(losses))) {
    losses <- rowsum(losses, scored$unit, reorder = FALSE)
  }
  pool_losses(metric, scored, losses)
}

# The losses of classes are matrices of rows by candidates. `y` is a factor, or its codes.
class_errors <- function(y, estimates, ...) {
  classes <- max.col(matrix(estimates, ncol = dim(estimates)[3L]), "first")
  matrix(as.double(classes != as.integer(y)), length(y))
}

log_losses <- function(y, estimates, ...) -log(pmax(true_probabilities(y, estimates), 1e-15))

brier_losses <- function(y, estimates, ...) {
  (rowSums(estimates^2, dims = 2L) - 2 * true_probabilities(y, estimates) + 1) / 2
}

true_probabilities <- function(y, estimates) {
  cells <- prod(dim(estimates)[1:2])
  matrix(estimates[seq_len(cells) + (as.integer(y) - 1) * cells], length(y))
}

# `sums` holds the weighted sum of the losses, by unit and candidate.
pool_losses <- function(metric, scored, sums) {
  weights <- sum_by(scored$weights, scored$unit, nrow(sums))
  means <- list(pooled = colSums(sums) / sum(weights), by_unit = sums / weights)
  rescale <- metric_of(metric)$rescale
  if (!is.null(rescale)) means <- rescale(means$pooled, means$by_unit, scored)
  new_scores(means$pooled, means$by_unit, weights, scored$folds)
}

# Units move to the root's scale along its tangent, which is the delta method.
as_root <- function(pooled, by_unit, scored) {
  root <- rep(sqrt(pooled), each = nrow(by_unit))
  list(pooled = sqrt(pooled), by_unit = root / 2 + by_unit / pmax(2 * root, 1e-300))
}

as_share_explained <- function(pooled, by_unit, scored) {
  variance <- weighted_variance(scored$y, scored$weights)
  if (variance == 0) fail("{.val rsq} is not defined, because the scored outcomes are all equal.")
  # The variance is estimated too. Candidates share it, so tuning leaves its error out.
  if (isTRUE(scored$is_reported)) {
    total <- function(values) sum_by(scored$weights * values, scored$unit, nrow(by_unit))
    squares <- total((scored$y - stats::weighted.mean(scored$y, scored$weights))^2) / total(1)
    by_unit <- by_unit - outer(squares / variance - 1, pooled)
  }
  list(pooled = 1 - pooled / variance, by_unit = 1 - by_unit / variance)
}

weighted_variance <- function(y, weights) {
  if (all(y == y[1L])) 0 else sum(weights * (y - sum(weights * y) / sum(weights))^2) / sum(weights)
}

new_scores <- function(estimate, by_unit, unit_weights, folds) {
  list(
    estimate = unname(estimate), std.error = unit_error(by_unit, unit_weights, folds),
    by_unit = by_unit, unit_weights = unit_weights
  )
}

# With folds, cv.glmnet's formula, not divided by the repeats. On one test set, the sandwich.
unit_error <- function(by_unit, weights, folds) {
  units <- length(weights)
  if (units < 2L) {
    return(rep(NA_real_, ncol(by_unit)))
  }
  shares <- weights / sum(weights)
  squares <- (by_unit - rep(colSums(by_unit * shares), each = units))^2
  variance <- if (folds > 1) {
    colSums(squares * shares) / (min(folds, units) - 1)
  } else {
    colSums(squares * shares^2) * units / (units - 1)
  }
  unname(undefined_as_na(sqrt(variance)))
}

# A user's metric is computed on all rows together. Its error comes from the folds, or from ten
# parts of a single test set.
score_custom <- function(metric, scored, estimates) {
  unit <- if (scored$folds > 1) scored$unit else (scored$unit - 1L) %% 10L + 1L
  parts <- c(list(seq_along(unit)), split.default(seq_along(unit), unit))
  values <- vapply(seq_len(ncol(estimates)), function(j) {
    estimate <- candidate_estimate(estimates, j, levels(scored$y))
    vapply(parts, function(rows) {
      truth <- slice_rows(scored$y, rows)
      call_metric(metric, truth, slice_rows(estimate, rows), scored$weights[rows])
    }, 0)
  }, numeric(length(parts)))
  weights <- sum_by(scored$weights, unit, max(unit))
  new_scores(values[1L, ], values[-1L, , drop = FALSE], weights, scored$folds)
}

candidate_estimate <- function(estimates, j, levels) {
  if (is.null(levels)) {
    estimates[, j]
  } else {
    matrix(estimates[, j, ], nrow(estimates), dimnames = list(NULL, levels))
  }
}

call_metric <- function(metric, truth, estimate, weights) {
  value <- in_context(
    metric(truth, estimate, weights),
    "`metric` failed. It must be a `function(truth, estimate, weights)`."
  )
  if (!is.numeric(value) || length(value) != 1L) {
    fail("{.arg metric} must return one number, not {describe_value(value)}.")
  }
  undefined_as_na(value)
}

undefined_as_na <- function(x) replace(x, is.nan(x), NA)
