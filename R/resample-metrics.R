# A metric is a name or a user's function. Estimates of several candidates are scored at once: a
# matrix of rows by candidates for numbers, or an array of rows by candidates by classes.

metric_names <- function(family) {
  if (is_classification(family)) {
    return(c("error", "log_loss", "brier", "auc", "deviance"))
  }
  c("mse", "rmse", "mae", "rsq", "deviance")
}

default_metric <- function(family, linear) {
  if (family == "gaussian") "mse" else if (linear || family == "poisson") "deviance" else "brier"
}

check_metric <- function(metric, family, linear) {
  if (is.function(metric)) {
    return(detach_function(metric))
  }
  check_choice(metric %||% default_metric(family, linear), metric_names(family), "metric")
}

metric_label <- function(metric) if (is.function(metric)) "custom" else metric

# Multiplies a metric into a loss, of which less is better.
metric_sign <- function(metric) if (metric_label(metric) %in% c("rsq", "auc")) -1 else 1

# The rows to score, in the order of `unlist(folds)`. Without folds, all rows are one test set.
scored_rows <- function(dataset, folds = NULL) {
  rows <- if (is.null(folds)) seq_along(dataset$y) else unlist(folds)
  scored <- list(y = dataset$y[rows], weights = row_weights(dataset)[rows], family = dataset$family)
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
  if (!is_classification(family)) {
    return(inverse_link(links, family))
  }
  shape <- c(nrow(links), ncol(links) / responses)
  by_class <- aperm(array(links, c(shape[1L], responses, shape[2L])), c(1L, 3L, 2L))
  probabilities <- inverse_link(matrix(by_class, ncol = responses), family)
  array(probabilities, c(shape, ncol(probabilities)))
}

# Returns `estimate` and `std.error` by candidate. The units behind the error (folds, or the rows
# or groups of one test set) come too: `by_unit`, a matrix of their scores, and `unit_weights`.
score_estimates <- function(metric, scored, estimates) {
  if (is.function(metric)) {
    return(score_custom(metric, scored, estimates))
  }
  if (metric == "auc") {
    return(score_auc(scored, estimates))
  }
  losses <- row_losses(metric, scored$y, estimates, scored$family) * scored$weights
  # Units are numbered as they appear, so if the last is the count of rows, each row is its own.
  if (!identical(scored$unit[nrow(losses)], nrow(losses))) {
    losses <- rowsum(losses, scored$unit, reorder = FALSE)
  }
  pool_losses(metric, scored, losses)
}

row_losses <- function(metric, y, estimates, family) {
  if (is.factor(y)) {
    return(class_losses(metric, as.integer(y), estimates))
  }
  if (metric == "deviance" && family == "poisson") {
    rates <- pmin(pmax(estimates, 1e-15), 1e150)
    return(2 * (y * (log(pmax(y, 1e-300)) - log(rates)) - y + rates))
  }
  if (metric == "mae") abs(estimates - y) else (estimates - y)^2
}

class_losses <- function(metric, y, estimates) {
  cells <- prod(dim(estimates)[1:2])
  dim(estimates) <- c(cells, dim(estimates)[3L])
  truth <- rep_len(y, cells)
  right <- estimates[seq_len(cells) + (truth - 1) * cells]
  losses <- switch(metric,
    error = as.double(max.col(estimates, "first") != truth),
    brier = (rowSums(estimates^2) - 2 * right + 1) / 2,
    log_loss = -log(pmax(right, 1e-15)),
    deviance = -2 * log(pmax(right, 1e-15))
  )
  matrix(losses, length(y))
}

# `sums` holds the weighted sum of the losses, by unit and candidate.
pool_losses <- function(metric, scored, sums) {
  weights <- sum_by(scored$weights, scored$unit, nrow(sums))
  pooled <- colSums(sums) / sum(weights)
  by_unit <- sums / weights
  if (metric == "rmse") {
    # Units move to the metric's scale along its tangent, which is the delta method.
    root <- rep(sqrt(pooled), each = nrow(sums))
    by_unit <- root / 2 + by_unit / pmax(2 * root, 1e-300)
    pooled <- sqrt(pooled)
  } else if (metric == "rsq") {
    variance <- weighted_variance(scored$y, scored$weights)
    if (variance == 0) fail("{.val rsq} is not defined, because the scored outcomes are all equal.")
    by_unit <- 1 - by_unit / variance
    pooled <- 1 - pooled / variance
  }
  new_scores(pooled, by_unit, weights, scored$folds)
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
      call_metric(metric, scored$y[rows], slice_rows(estimate, rows), scored$weights[rows])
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
