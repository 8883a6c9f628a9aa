# Trees and forests for times to an event.

# Trees are grown on the martingale residuals of the model with no predictors, which are the scores
# of the log-rank test, and a leaf holds a log relative hazard.
hazard_target <- function() {
  new_tree_target(
    check = check_plain_survival, outcome = null_residuals, is_learnt = TRUE,
    # One time to an event says little, so nodes grow with the data.
    min_split = function(rows) as.integer(max(15, 2 * sqrt(rows))),
    loss = function(outputs, problem) {
      events <- problem$y + problem$expected
      poisson_deviance(events, events - problem$expected * exp(outputs[, 1L]))
    },
    loss_name = "Poisson deviance", calibrate = calibrate_hazards, score = score_hazards,
    impurity = function(settings) "squared martingale residuals", title = "Survival tree",
    columns = function(response, fit) {
      c(prediction_columns(response, fit), list(.median = median_times(response, fit)))
    },
    label = function(response, fit) {
      medians <- median_times(response, fit)
      paste0(
        "risk ", format_number(prediction_columns(response, fit)$.fitted, 3L),
        ifelse(is.na(medians), "", paste(", median", format_number(medians, 3L)))
      )
    }
  )
}

check_plain_survival <- function(y) {
  lacking <- c(
    if (any(is.finite(y[, "start"]))) "start-stop rows",
    if (any(y[, "stratum"] != y[1L, "stratum"])) "strata"
  )
  if (length(lacking) > 0L) {
    fail(c(
      "Trees and forests take right-censored times, {.code Surv(time, status)}, but not {lacking}.",
      i = "Use {.fn fit_linear} or {.fn fit_lasso}.",
      i = if ("strata" %in% lacking) "Or give the strata as a predictor."
    ))
  }
}

null_residuals <- function(rows, settings) {
  weights <- relative_weights(rows$weights) %||% rep(1, row_count(rows))
  link <- numeric(row_count(rows))
  residuals <- cox_martingale_residuals(coded_strata(rows$y), weights, link, "breslow")
  list(y = residuals, classes = 0L, expected = pmax(unname(rows$y[, "status"]) - residuals, 0))
}

# Means over small leaves are drawn to zero, and means over noise are not drawn enough.
calibrate_hazards <- function(rows, response) {
  slope <- hazard_slope(rows, response)
  list(slope = slope, periods = hazard_periods(rows, slope * response))
}

# That of a Cox regression on the links, within bounds that keep their order.
hazard_slope <- function(rows, response) {
  y <- coded_strata(rows$y)
  ties <- family_of(rows)$ties
  powers <- seq(-3, 3, by = 0.75)
  fits <- cox_log_likelihoods(y, rows$weights, outer(response, 2^powers), ties)$log_lik
  if (!isTRUE(diff(range(fits)) > 1e-8 * max(abs(fits)))) {
    return(1)
  }
  fine <- stats::spline(powers, fits, 241L)
  2^fine$x[which.max(fine$y)]
}

# Differences in risk often fade with time. So for curves, time is cut into up to three periods with
# equal numbers of events, and each has its own `slope` and cumulative baseline `hazard` by `time`.
hazard_periods <- function(rows, link) {
  y <- rows$y
  times <- y[y[, "status"] == 1, "stop"]
  count <- max(1L, min(3L, length(times) %/% 20L))
  ends <- unique(stats::quantile(times, seq_len(count) / count, names = FALSE, type = 1L))
  Map(function(start, end) {
    at_risk <- y[, "stop"] > start
    own <- slice_dataset(rows, which(at_risk))
    own$y[own$y[, "stop"] > end, "status"] <- 0
    slope <- hazard_slope(own, link[at_risk])
    c(baseline_hazard(own, slope * link[at_risk])[c("time", "hazard")], slope = slope)
  }, c(-Inf, ends[-length(ends)]), ends)
}

period_curves <- function(periods, link, times) {
  check_memory(32 * length(link) * length(times), "These survival curves")
  exp(-Reduce(`+`, lapply(periods, function(period) {
    outer(exp(period$slope * link), c(0, period$hazard)[findInterval(times, period$time) + 1L])
  })))
}

score_hazards <- function(rows, response) {
  if (identical(rows$metric, "brier")) {
    censoring <- censoring_model(rows$y, rows$weights)
    curves <- period_curves(hazard_periods(rows, response), response, censoring$grid)
    response <- cbind(response, brier_by_row(rows$y, curves, censoring))
  } else if (identical(rows$metric, "deviance")) {
    response <- cbind(response, deviance_by_row(rows, response))
  }
  score_response(rows, response)
}

median_times <- function(link, fit) {
  reference <- reference_of(fit)
  baseline_medians(reference$baseline, link - reference$centre, rep(reference$strata, length(link)))
}

# A tree's or a forest's `response`, or with `times` the survival curves that it stands for.
at_times <- function(response, fit, times) {
  if (is.null(times)) {
    return(response)
  }
  if (!is.null(fit$model$periods)) {
    return(period_curves(fit$model$periods, response, times))
  }
  reference <- reference_of(fit)
  strata <- rep(reference$strata, length(response))
  baseline_curves(reference$baseline, response - reference$centre, strata, times)
}
