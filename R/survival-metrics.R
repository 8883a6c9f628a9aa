# Judging predictions of times to an event. Concordance needs the links alone. The Brier score and
# the deviance need the model too, so `judge_survival()` puts each row's loss beside its link.

# `dataset` is NULL for the training rows, as a learner's own `fitted()` predicts them.
judge_survival <- function(fit, dataset, link, metric) {
  reference <- reference_of(fit)
  link <- link - reference$centre
  if (!metric_label(metric) %in% c("brier", "deviance")) {
    return(link)
  }
  if (!is_fit(fit)) fail("The metric {.val {metric}} needs a honestfit fit, not predictions alone.")
  rows <- dataset %||% fit_dataset(fit)
  losses <- if (metric == "brier") {
    judged_brier(fit, dataset, rows$y, link)
  } else if (is.null(dataset) || is_training_part(dataset, fit)) {
    deviance_by_row(rows, link)
  } else if (!is.null(fit$data)) {
    deviance_by_row(rows, link, fit$data, reference$link)
  }
  cbind(link, losses %||% NaN, deparse.level = 0L)
}

# What an assessment needs beside the link: each row's losses, and its predicted curve at the event
# times of the outcomes `y`, or else of the fit. A model that is no fit has only its links.
assessed_survival <- function(fit, dataset, link, y = NULL) {
  if (!is_fit(fit)) {
    unknown <- cbind(link, NA, deparse.level = 0L)
    return(list(by_row = list(brier = unknown, deviance = unknown)))
  }
  reference <- reference_of(fit)
  times <- if (is.null(y)) event_times(fit) else sort(unique(y[y[, "status"] == 1, "stop"]))
  times <- times[thin_rows(length(times), max(20L, min(400L, 2e6 %/% NROW(y %||% link))))]
  by_row <- list(
    brier = judge_survival(fit, dataset, link, "brier"),
    deviance = judge_survival(fit, dataset, link, "deviance"),
    curves = judged_curves(fit, dataset, link - reference$centre, times)
  )
  list(by_row = by_row, times = times, horizon = max(reference$grid))
}

is_training_part <- function(dataset, fit) identical(dataset$y, fit$data$y)

# A batch of rows at a time, as their curves take a hundred times the memory of their losses.
judged_brier <- function(fit, dataset, y, link, batch = 10000L) {
  if (is.null(dataset) || nrow(y) <= batch) {
    return(brier_by_row(y, judged_curves(fit, dataset, link, fit$reference$grid), fit$reference))
  }
  unlist(lapply(seq(1L, nrow(y), batch), function(first) {
    rows <- first:min(first + batch - 1L, nrow(y))
    part <- slice_dataset(dataset, rows)
    judged_brier(fit, part, part$y, link[rows], batch)
  }))
}

judged_curves <- function(fit, dataset, link, times) {
  learner <- learner_of(fit$recipe)
  if (learner$linear) {
    y <- dataset$y
    return(baseline_curves(fit$reference$baseline, link, y[, "stratum"], times, y[, "start"]))
  }
  if (is.null(dataset)) {
    return(learner$fitted(fit, times = times))
  }
  learner_curves(fit, dataset$x, row_count(dataset), times)
}

judged_losses <- function(y, estimates, ...) matrix(estimates[, , 2L], nrow(y))

# The weight of the rows at risk just before each of the `times`.
weight_at_risk <- function(y, weights, times) {
  from <- function(column) {
    order <- order(column)
    passed <- findInterval(times, column[order], left.open = TRUE)
    c(rev(cumsum(rev(weights[order]))), 0)[passed + 1L]
  }
  from(y[, "stop"]) - from(y[, "start"])
}

# Kaplan and Meier's estimate for the rows that end in `status`. At a tie, events come first.
product_limit <- function(y, weights, status = 1) {
  times <- sort(unique(y[y[, "status"] == status, "stop"]))
  ending <- function(status) {
    sum_by(weights * (y[, "status"] == status), match(y[, "stop"], times), length(times))
  }
  at_risk <- weight_at_risk(y, weights, times) - (status == 0) * ending(1)
  hazard <- pmin(ending(status) / at_risk, 1)
  list(time = times, survival = cumprod(1 - hazard), hazard = hazard, at_risk = at_risk)
}

step_value <- function(curve, times, before = FALSE) {
  c(1, curve$survival)[findInterval(times, curve$time, left.open = before) + 1L]
}

# The `censoring` curve, and the `grid` of the Brier score: up to 100 times of events, for as long
# as a tenth of the most that ever were at risk still are.
censoring_model <- function(y, weights) {
  censoring <- product_limit(y, weights, 0)
  # A curve of zero would end the weights of all rows that enter later.
  censoring$survival <- cumprod(1 - pmin(censoring$hazard, 0.99))
  times <- sort(unique(y[y[, "status"] == 1, "stop"]))
  if (length(times) == 0L) times <- max(y[, "stop"])
  at_risk <- weight_at_risk(y, weights, times)
  times <- times[seq_len(max(which(at_risk >= 0.1 * max(at_risk))))]
  list(censoring = censoring[c("time", "survival")], grid = times[thin_rows(length(times), 100L)])
}

# Graf's score, averaged over time from zero to the end of the grid. A row counts from its start,
# and by the inverse of its chance of being uncensored that long.
brier_by_row <- function(y, curves, reference) {
  grid <- reference$grid
  spans <- if (length(grid) == 1L) 1 else c(diff(grid), 0) / grid[length(grid)]
  start <- y[, "start"]
  stop <- y[, "stop"]
  at_start <- step_value(reference$censoring, start)
  is_late <- any(start >= grid[1L], at_start < 1)
  uncensored <- step_value(reference$censoring, grid)
  ended <- y[, "status"] / pmax(step_value(reference$censoring, stop, TRUE) / at_start, 0.05)
  losses <- 0
  for (j in seq_along(grid)) {
    alive <- if (is_late) {
      (start < grid[j]) / pmax(uncensored[j] / at_start, 0.05)
    } else {
      1 / max(uncensored[j], 0.05)
    }
    is_alive <- stop > grid[j]
    losses <- losses + (is_alive - curves[, j])^2 * (ended + is_alive * (alive - ended)) * spans[j]
  }
  unname(losses)
}

# The deviance of the rows with the `known` ones, less that of those alone. That is no sum over
# rows: each gets its Poisson deviance, and what is left is shared by weight.
deviance_by_row <- function(dataset, link, known = NULL, known_link = NULL) {
  use <- which(!is.na(link))
  if (length(use) == 0L) {
    return(link)
  }
  ties <- family_of(dataset)$ties
  weights <- row_weights(dataset)[use]
  y <- coded_strata(rbind(dataset$y[use, , drop = FALSE], known$y))
  all_weights <- c(weights, if (!is.null(known)) row_weights(known))
  links <- c(link[use], known_link)
  deviance <- function(rows) {
    found <- cox_log_likelihoods(y[rows, , drop = FALSE], all_weights[rows], links[rows], ties)
    2 * (found$saturated - found$log_lik)
  }
  own <- seq_along(use)
  total <- deviance(TRUE) - if (is.null(known)) 0 else deviance(-own)
  parts <- poisson_deviance(
    y[own, "status"], cox_martingale_residuals(y, all_weights, links, ties)[own]
  )
  replace(link, use, parts + (total - sum(weights * parts)) / sum(weights))
}

poisson_deviance <- function(status, martingale) {
  pmax(-2 * (martingale + status * log(pmax(status - martingale, 1e-300))), 0)
}

# Harrell's. Pooled over folds it would compare the links of different models, so it is computed
# within each fold and weighted by the fold's pairs.
score_concordance <- function(scored, estimates) {
  links <- matrix(estimates, nrow(estimates))[, seq_len(ncol(estimates)), drop = FALSE]
  concordance <- function(rows) {
    y <- coded_strata(scored$y[rows, , drop = FALSE])
    harrell_concordance(y, scored$weights[rows], links[rows, , drop = FALSE])
  }
  if (scored$folds <= 1) {
    found <- concordance(TRUE)
    areas <- lapply(seq_len(ncol(links)), function(j) {
      list(
        area = undefined_as_na(found$concordance[j]), influence = found$influence[, j],
        size = min(sum(scored$y[, "status"]), nrow(links) / 2)
      )
    })
    return(score_test_auc(areas, scored))
  }
  found <- lapply(split.default(seq_along(scored$unit), scored$unit), concordance)
  pairs <- vapply(found, `[[`, 0, "pairs")
  if (!any(pairs > 0)) {
    fail(c(
      "Concordance is computed within folds, and no fold holds two rows that can be compared.",
      i = "Use larger folds (not leave-one-out), or another {.arg metric}."
    ))
  }
  by_fold <- do.call(rbind, lapply(found[pairs > 0], `[[`, "concordance"))
  pairs <- pairs[pairs > 0]
  new_scores(colSums(by_fold * pairs) / sum(pairs), by_fold, pairs, scored$folds)
}

# As `link_scorer()`. The losses of held-out rows need the links of the training rows too, so the
# core is asked for those of every row.
survival_fold_scorer <- function(train, folds) {
  if (!metric_label(train$metric) %in% c("brier", "deviance")) {
    return(link_scorer(train, folds))
  }
  rows <- seq_len(row_count(train))
  pairs <- if (is.null(folds)) {
    list(list(held_out = rows, training = rows))
  } else {
    lapply(seq_along(folds), function(k) {
      list(held_out = folds[[k]], training = fold_training(folds, k, length(rows)))
    })
  }
  list(
    asked = new_folds(rep(list(rows), length(pairs)), lapply(pairs, `[[`, "training")),
    score = function(links, responses = 1L) {
      losses <- do.call(rbind, Map(function(pair, k) {
        fold_losses(train, pair, links[(k - 1L) * length(rows) + rows, , drop = FALSE])
      }, pairs, seq_along(pairs)))
      score_estimates(train$metric, scored_rows(train, folds), array(losses, c(dim(losses), 2L)))
    }
  )
}

# The loss of a resample's held-out rows, for each column of every row's `links`.
fold_losses <- function(train, pair, links) {
  rows <- train[c("y", "weights", "family")]
  known <- slice_dataset(rows, pair$training)
  test <- slice_dataset(rows, pair$held_out)
  censoring <- if (train$metric == "brier") censoring_model(known$y, known$weights)
  matrix(ncol = ncol(links), apply(links, 2L, function(link) {
    link <- link - mean(link)
    own <- link[pair$held_out]
    if (train$metric == "deviance") {
      is_apart <- !identical(pair$held_out, pair$training)
      return(deviance_by_row(test, own, if (is_apart) known, if (is_apart) link[pair$training]))
    }
    baseline <- baseline_hazard(known, link[pair$training])
    curves <- baseline_curves(baseline, own, test$y[, "stratum"], censoring$grid, test$y[, "start"])
    brier_by_row(test$y, curves, censoring)
  }))
}
