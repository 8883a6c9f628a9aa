# Predictions of a survival fit: relative risks, curves and median times.

# What a fit keeps of its training outcomes, given their `link`:
#   centre     the mean link, which risks are relative to
#   baseline   the cumulative `hazard` at that centre, by `stratum` and `time` of an event
#   strata     the keys of the strata
#   censoring, grid   what `brier_by_row()` needs
#   link       the links less the centre, which `slim()` drops
survival_reference <- function(train, link) {
  known <- !is.na(link)
  centre <- if (any(known)) stats::weighted.mean(link[known], train$weights[known]) else 0
  link <- replace(link - centre, !known, 0)
  c(
    list(centre = centre, baseline = baseline_hazard(train, link), link = link),
    list(strata = unique(train$y[, "stratum"])), censoring_model(train$y, train$weights)
  )
}

baseline_hazard <- function(train, link) {
  baseline <- cox_baseline(coded_strata(train$y), train$weights, link, family_of(train)$ties)
  baseline$stratum <- unique(train$y[, "stratum"])[baseline$stratum]
  baseline
}

# The chance of surviving each of the `times`, from the rows' `start`, at links less the centre.
baseline_curves <- function(baseline, link, strata, times, start = -Inf) {
  check_memory(32 * length(link) * length(times), "These survival curves")
  start <- rep_len(start, length(link))
  keys <- unique(strata[!is.na(strata)])
  by_stratum <- matrix(0, length(keys), length(times))
  before <- numeric(length(link))
  for (i in seq_along(keys)) {
    own <- baseline$stratum == keys[i]
    hazard_at <- function(at) c(0, baseline$hazard[own])[findInterval(at, baseline$time[own]) + 1L]
    rows <- which(strata == keys[i])
    by_stratum[i, ] <- hazard_at(times)
    before[rows] <- hazard_at(start[rows])
  }
  hazard <- by_stratum[match(strata, keys), , drop = FALSE]
  if (any(before != 0, na.rm = TRUE)) hazard <- pmax(hazard - before, 0)
  # An infinite risk times no hazard would not be a number.
  exp(hazard * -pmin(exp(link), 1e300))
}

# Each of the `makers` below is given the `new` rows of `read_new_rows()` and a candidate's
# selectors, and returns a list with a prediction for each candidate.
predict_risk <- function(fit, new, ...) {
  links <- predict_scores(fit, new$x, new$rows, new$offset, ...)
  Map(function(link, own) exp(link - own$centre), links, candidate_references(fit, ...))
}

predict_survival <- function(fit, new, ..., times = NULL) {
  times <- check_number(times, 0, several = TRUE, null = TRUE) %||% event_times(fit)
  curves <- if (learner_of(fit$recipe)$linear) {
    for_each_baseline(fit, new, baseline_curves, ..., with = list(times))
  } else {
    list(learner_curves(fit, new$x, new$rows, times))
  }
  lapply(curves, `dimnames<-`, list(NULL, format_number(times, 7L)))
}

# The first time at which a curve is at or below one half, or NA if it never is.
predict_median <- function(fit, new, ...) {
  if (learner_of(fit$recipe)$linear) {
    return(for_each_baseline(fit, new, baseline_medians, ...))
  }
  times <- event_times(fit)
  list(in_batches(new$rows, times, function(rows) {
    curves <- learner_curves(fit, slice_rows(new$x, rows), length(rows), times)
    times[rowSums(curves > 0.5 + 1e-12) + 1L]
  }))
}

# The area under a curve, up to the last time in training.
predict_mean_time <- function(fit, new, ...) {
  times <- event_times(fit)
  steps <- diff(c(times, max(times, fit$reference$censoring$time)))
  areas <- function(curves) {
    in_batches(new$rows, times, function(rows) times[1L] + curves(rows) %*% steps)
  }
  if (!learner_of(fit$recipe)$linear) {
    return(list(areas(function(rows) {
      learner_curves(fit, slice_rows(new$x, rows), length(rows), times)
    })))
  }
  for_each_baseline(fit, new, function(baseline, link, strata) {
    areas(function(rows) baseline_curves(baseline, link[rows], strata[rows], times))
  }, ...)
}

# A number for each of `count` rows, from `compute(rows)` on as many as keep their curves small.
in_batches <- function(count, times, compute) {
  batches <- split(seq_len(count), seq_len(count) %/% max(1L, 4e6 %/% length(times)))
  as.double(unlist(lapply(batches, compute)))
}

baseline_medians <- function(baseline, link, strata) {
  medians <- rep(NA_real_, length(link))
  for (key in unique(baseline$stratum)) {
    own <- baseline$stratum == key
    rows <- which(strata == key)
    passed <- findInterval(log(2) * exp(-link[rows]), baseline$hazard[own], left.open = TRUE)
    medians[rows] <- baseline$time[own][passed + 1L]
  }
  medians
}

for_each_baseline <- function(fit, new, predict, ..., with = list()) {
  strata <- new_strata(fit, new)
  Map(function(link, own) {
    do.call(predict, c(list(own$baseline, link - own$centre, strata), with))
  }, predict_scores(fit, new$x, new$rows, new$offset, ...), candidate_references(fit, ...))
}

event_times <- function(fit) {
  y <- if (is.null(fit$reference)) fit_dataset(fit)$y
  sort(unique(fit$reference$baseline$time %||% y[y[, "status"] == 1, "stop"]))
}

learner_curves <- function(fit, x, rows, times) {
  if (rows == 0L) {
    matrix(0, 0L, length(times))
  } else {
    predict_scores(fit, x, rows, NULL, times = times)[[1L]]
  }
}

new_strata <- function(fit, new) {
  known <- fit$reference$strata %||% unique(fit_dataset(fit)$y[, "stratum"])
  if (length(fit$frozen$strata) == 0L) {
    if (length(known) > 1L) fail("Curves by stratum need {.code strata()} in a formula.")
    return(rep(known, new$rows))
  }
  columns <- lapply(fit$frozen$strata, evaluate_role, new$table, "newdata")
  keys <- stratum_keys(columns)
  unknown <- which(!keys %in% c(known, NA))
  if (length(unknown) > 0L) {
    fail("The stratum {.val {vapply(slice_rows(columns, unknown[1L]), as.character, '')}} was not
          seen in training, so it has no baseline.")
  }
  keys
}
