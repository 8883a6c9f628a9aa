# Times to an event. The outcome has the columns `start` (-Inf if there is none), `stop`, `status`
# and `stratum` (a key of its label). The response is the log relative hazard.
#
# A learner that is not linear gives that from `predict()` and `fitted()`, or with `times` a matrix
# of survival probabilities. A linear one's curves come from the baseline in the fit's `reference`.

family_cox <- function(ties) {
  name <- if (ties == "efron") "cox" else paste0("cox_", ties)
  new_family(
    name,
    alias = "cox", averages = FALSE, recognises = is_survival, read = read_survival,
    claims = function(y, asked) identical(ncol(y), 4L) && (asked %||% "efron") == ties,
    rewrite = rewrite_survival_formula, stratify = function(y, columns) {
      y[, "stratum"] <- stratum_keys(columns)
      y
    },
    settle = settle_survival, align = align_survival, strata = function(y) y[, "status"],
    telling = function(y) list(y[, "stop"], y[, "status"]), size = function(y) sum(y[, "status"]),
    model = "Cox regression", link = NULL, ties = ties, free_level = TRUE, free_variance = FALSE,
    core = function(y, settings) list(family = "cox", y = coded_strata(y), ties = ties),
    mean = identity, variance = NULL,
    log_lik = function(deviance, y, weights) {
      cox_log_likelihoods(coded_strata(y), weights, numeric(nrow(y)), ties)$saturated - deviance / 2
    },
    separation = "order the events", effect = "log hazard", ratio = "hazard ratio",
    estimator = estimate_hazards, errors = hazard_errors, working = hazard_working,
    scores = function(train, link, x) column_residuals(train, link, x)$score,
    sandwich = c(rows = "Lin and Wei's", groups = "Lin and Wei's"),
    task = function(levels) "time to an event", measure = "log relative hazard",
    reference = survival_reference, trees = hazard_target(),
    types = list(
      risk = function(response, fit) exp(response - reference_of(fit)$centre),
      link = function(response, fit) response
    ),
    makers = list(risk = predict_risk, survival = predict_survival, time = predict_median),
    residuals = NULL, residuals_of = survival_residuals, judge = judge_survival,
    fold_scorer = survival_fold_scorer, deviance = judged_losses, brier = judged_losses,
    metrics = c("concordance", "brier", "deviance"),
    reported = c("concordance", "brier", "deviance", "calibration_slope"),
    metric = function(linear) if (linear) "deviance" else "concordance",
    from_deviance = c(deviance = 1), draw = draw_survival,
    shown = function(y) list(.time = y[, "stop"], .status = y[, "status"]),
    plots = list(curves = plot_survival_curves, residuals = plot_martingale_residuals),
    linear_plots = list(schoenfeld = plot_schoenfeld_residuals),
    assessed = assessed_survival, observed = NULL, calibrate = calibrate_hazard,
    assessment_plots = list(calibration = plot_survival_calibration, curves = plot_risk_groups)
  )
}

# The core takes strata as codes from 1.
coded_strata <- function(y) {
  y[, 4L] <- match(y[, 4L], unique(y[, 4L]))
  y
}

survival_columns <- list(c("time", "status"), c("start", "stop", "status"))

# A `Surv` object, or a matrix with the names of its columns.
is_survival <- function(y) {
  inherits(y, "Surv") || is.matrix(y) && list(colnames(y)) %in% survival_columns
}

read_survival <- function(y, name) {
  type <- attr(y, "type") %||% "right"
  if (type %in% c("mright", "mcounting")) fail_competing(name)
  if (!type %in% c("right", "counting")) fail_censoring(type)
  strata <- attr(y, "strata")
  y <- matrix(as.double(unclass(y)), nrow(y))
  times <- y[, -ncol(y), drop = FALSE]
  if (any(is.infinite(times))) fail("The outcome {.field {name}} has an infinite time.")
  if (any(times < 0, na.rm = TRUE)) {
    fail("Times cannot be negative, but {.field {name}} has {min(times, na.rm = TRUE)}.")
  }
  times[] <- merge_close_times(times)
  start <- if (ncol(times) == 2L) times[, 1L] else rep(-Inf, nrow(y))
  check_intervals(start, times[, ncol(times)])
  list(y = cbind(
    start = start, stop = times[, ncol(times)], status = read_status(y[, ncol(y)], NULL, name),
    stratum = if (is.null(strata)) rep(1, nrow(y)) else stratum_keys(list(strata))
  ))
}

# Times that differ by rounding alone are tied, as in the survival package.
merge_close_times <- function(times) {
  values <- sort(unique(as.vector(times)))
  firsts <- values[c(TRUE, diff(values) > sqrt(.Machine$double.eps) * mean(values))]
  if (length(firsts) >= length(values)) times else firsts[findInterval(times, firsts)]
}

check_intervals <- function(start, stop) {
  row <- which(stop <= start)
  if (length(row) > 0L) {
    fail("A row must stop after it starts, but row {row[1L]} runs from {start[row[1L]]} to
          {stop[row[1L]]}.")
  }
}

# `codes` are those of a censored row and of an event, if training has settled them.
read_status <- function(status, codes, name = "status") {
  if (is.factor(status) || is.character(status)) fail_competing(name)
  codes <- codes %||% status_codes(status)
  if (!all(status %in% c(codes, NA))) fail_competing(name, sort(unique(status)))
  as.double(status == codes[2L])
}

status_codes <- function(status) if (2 %in% status && !0 %in% status) c(1, 2) else c(0, 1)

fail_competing <- function(name, values = NULL) {
  fail(c(
    "The status must have two codes, 0 and 1 or 1 and 2: there are no competing risks here.",
    x = if (length(values) > 0L) "It has the values {name_some(values)}.",
    i = "Say which event is meant, as in {.code Surv(time, status == 2)}."
  ))
}

fail_censoring <- function(type) {
  fail("Only right censoring is supported, not {sub('2$', '', type)} censoring.")
}

settle_survival <- function(y, name, weights = NULL) {
  y <- align_survival(y, NULL, name)
  if (!any(y[, "status"] == 1)) fail("The outcome {.field {name}} has no events in the rows used.")
  y
}

align_survival <- function(y, fit, name) {
  if (!identical(ncol(y), 4L)) {
    fail(
      "The outcome {.field {name}} must be {.code Surv(time, status)} for the {.val cox} family."
    )
  }
  y
}

stratum_keys <- function(columns) {
  keys <- row_keys(lapply(columns, as.character), length(columns[[1L]]))
  replace(keys, !do.call(stats::complete.cases, unname(columns)), NA)
}

# Exponential times under the response, censored at about the observed rate.
draw_survival <- function(response, sd, y) {
  times <- stats::rexp(nrow(y), exp(response - mean(response)))
  ends <- stats::rexp(nrow(y)) / (1 / mean(y[, "status"]) - 1)
  cbind(start = -Inf, stop = pmin(times, ends), status = times <= ends, stratum = y[, "stratum"])
}
