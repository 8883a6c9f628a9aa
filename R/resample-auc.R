# The area under the ROC curve. Pooled over folds it would compare the scores of different models,
# so it is computed within each fold and weighted by the fold's pairs of rows of different classes.

score_auc <- function(scored, estimates) {
  candidates <- seq_len(ncol(estimates))
  classes <- as.integer(scored$y)
  area_of <- function(j, rows) {
    hand_till(
      classes[rows], matrix(estimates[rows, j, ], length(rows)), scored$weights[rows],
      if (isTRUE(scored$is_counted)) scored$copies[rows] else rep(1, length(rows))
    )
  }
  if (scored$folds <= 1) {
    return(score_test_auc(lapply(candidates, area_of, seq_along(classes)), scored))
  }
  parts <- split.default(seq_along(classes), scored$unit)
  pairs <- vapply(parts, function(rows) {
    totals <- sum_by(scored$weights[rows], classes[rows], nlevels(scored$y))
    if (sum(totals > 0) < 2L) 0 else (sum(totals)^2 - sum(totals^2)) / 2
  }, 0)
  if (!any(pairs > 0)) {
    fail(c(
      "AUC is computed within folds, and no fold holds two classes.",
      i = "Use larger folds (not leave-one-out), or another {.arg metric}."
    ))
  }
  parts <- parts[pairs > 0]
  pairs <- pairs[pairs > 0]
  by_fold <- outer(
    seq_along(parts), candidates, Vectorize(function(i, j) area_of(j, parts[[i]])$area)
  )
  new_scores(colSums(by_fold * pairs) / sum(pairs), by_fold, pairs, scored$folds)
}

# On one test set the error is DeLong's: each unit scores the area plus its influence on it. The
# `size` is how many pairs there are that share no row.
score_test_auc <- function(areas, scored) {
  estimate <- vapply(areas, `[[`, 0, "area")
  units <- max(scored$unit)
  scale <- units * sqrt(1 - 1 / sum(unit_copies(scored) %||% units))
  by_unit <- vapply(areas, function(one) {
    one$area + sum_by(one$influence, scored$unit, units) * scale
  }, numeric(units))
  c(new_scores(estimate, matrix(by_unit, units), rep(1, units), 0), size = areas[[1L]]$size)
}

# The mean, over ordered pairs of the classes present, of the chance that a row of the first has a
# higher probability of the first than a row of the second (Hand and Till, 2001).
hand_till <- function(classes, probabilities, weights, copies) {
  members <- split.default(seq_along(classes), classes)
  influence <- numeric(length(classes))
  sizes <- sum_by(copies, classes, max(classes))
  if (length(members) < 2L) {
    return(list(area = NA_real_, influence = influence))
  }
  pairs <- which(diag(length(members)) == 0, arr.ind = TRUE)
  if (ncol(probabilities) == 2L) pairs <- pairs[1L, , drop = FALSE]
  mean_influence <- function(deviations, rows) {
    size <- sizes[classes[rows[1L]]]
    deviations * weights[rows] / sum(weights[rows]) * sqrt(size / max(size - 1, 1))
  }
  area <- 0
  for (i in seq_len(nrow(pairs))) {
    score <- probabilities[, classes[members[[pairs[i, 1L]]][1L]]]
    sorted <- function(rows) rows[order(score[rows], method = "radix")]
    first <- sorted(members[[pairs[i, 1L]]])
    second <- sorted(members[[pairs[i, 2L]]])
    above <- share_below(score[first], score[second], weights[second])
    below <- 1 - share_below(score[second], score[first], weights[first])
    one <- stats::weighted.mean(above, weights[first])
    area <- area + one
    influence[first] <- influence[first] + mean_influence(above - one, first)
    influence[second] <- influence[second] + mean_influence(below - one, second)
  }
  list(area = area / nrow(pairs), influence = influence / nrow(pairs), size = min(sizes[sizes > 0]))
}

# For each of `at`, the weighted share of `values` below it, with ties counting half. Both are
# sorted, which makes the search a merge.
share_below <- function(at, values, weights) {
  total <- c(0, cumsum(weights)) / sum(weights)
  below <- total[findInterval(at, values, left.open = TRUE) + 1L]
  (below + total[findInterval(at, values) + 1L]) / 2
}
