# Plots of survival fits and of their assessments.

survival_axis <- function() ggplot2::scale_y_continuous(limits = c(0, 1))

plot_survival_curves <- function(fit, newdata = NULL) {
  is_typical <- is.null(newdata)
  if (is_typical) {
    risk <- quietly(predict(fit))
    places <- c(Low = 0.1, Median = 0.5, High = 0.9)
    rows <- order(risk, na.last = NA)[ceiling(places * sum(!is.na(risk)))]
    labels <- paste0(names(places), " risk: row ", row_labels(fit, rows))
  } else {
    rows <- seq_len(min(NROW(newdata), 20L))
    labels <- shorten(as.character(row_names(as_table(newdata, "newdata"))[rows]), 20L)
  }
  times <- unique(c(0, event_times(fit)))
  times <- times[thin_rows(length(times), 500L)]
  curves <- predict(fit, newdata, "survival", times = times)[rows, , drop = FALSE]
  data <- data.frame(
    time = times[col(curves)], survival = as.vector(curves),
    row = factor(make.unique(labels), make.unique(labels))[row(curves)]
  )
  new_plot(
    data[!is.na(data$survival), ], ggplot2::aes(.data$time, .data$survival, colour = .data$row)
  ) +
    ggplot2::geom_step(linewidth = 0.8) +
    discrete_colours(length(rows), if (!is_typical) "Row") +
    survival_axis() +
    diagnostic_labels(
      fit, "Predicted survival",
      if (is_typical) "Rows at the 10th, 50th and 90th percentiles of risk" else "One curve a row",
      "Time", "Chance of no event yet", if (NROW(newdata) > 20L) "The first 20 rows are shown."
    )
}

plot_martingale_residuals <- function(fit) {
  dataset <- fit_dataset(fit)
  link <- diagnostic_response(fit, dataset) - reference_of(fit)$centre
  table <- data.frame(row = dataset$rows, residual = martingale_residuals(dataset, link))
  known <- !is.na(link)
  residual_scatter(fit, table, link, table$residual, abs(table$residual)) +
    zero_line() +
    smooth_layer(smooth_curve(link[known], table$residual[known])) +
    diagnostic_labels(
      fit, "Martingale residuals", "A curve suggests a missing term or transformation",
      "Log relative hazard", "Events less their expected number"
    )
}

# Scaled as by Grambsch and Therneau, so that their mean at a time is the coefficient at that time.
plot_schoenfeld_residuals <- function(fit, terms = NULL) {
  train <- fit_training(fit)
  coefficients <- chosen_coefficients(fit)
  active <- active_columns(fit)
  shown <- if (is.null(terms)) {
    utils::head(active, 12L)
  } else {
    active[train$design$assign[active] %in% match_terms(terms, train$spec, "terms")]
  }
  if (length(shown) == 0L) fail("The model has no such coefficient to check over time.")
  events <- which(train$y[, "status"] == 1)
  weights <- train$weights[events]
  link <- linear_predictor(coefficients, train$design, train$offset)
  raw <- column_residuals(train, link, dense_columns(train$design, active))$schoenfeld
  scaled <- scale_residuals(raw[events, , drop = FALSE], weights)
  time <- train$y[events, "stop"]
  panels <- lapply(shown, function(column) {
    estimate <- coefficients[column + 1L]
    y <- scaled[, match(column, active)] + estimate
    list(
      points = data.frame(x = time, y = y)[thin_rows(length(y), 2000L), ],
      curve = smooth_curve(time, y, weights), level = data.frame(y = estimate)
    )
  })
  layer <- function(part) bind_panels(lapply(panels, `[[`, part), train$design$names[shown])
  new_plot(layer("points"), ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_point(colour = "grey55", size = 1, alpha = point_alpha(length(events))) +
    ggplot2::geom_hline(ggplot2::aes(yintercept = .data$y), layer("level"), linetype = "dashed") +
    smooth_layer(layer("curve")) +
    ggplot2::facet_wrap("panel", scales = "free_y") +
    diagnostic_labels(
      fit, "Schoenfeld residuals",
      "Where the smooth leaves the dashed estimate, the hazards are not proportional", "Time",
      "Coefficient at that time", if (is.null(terms) && length(shown) < length(active)) {
        sprintf("%d of %d coefficients. Name others in `terms`.", length(shown), length(active))
      }
    )
}

# Times the inverse of their own covariance, which estimates that of the columns in a risk set. A
# penalised fit may have too many columns for that, and each is then scaled alone.
scale_residuals <- function(raw, weights) {
  spread <- sqrt(colSums(raw^2 * weights) / sum(weights))
  raw <- raw / rep(pmax(spread, 1e-300), each = nrow(raw))
  if (2L * ncol(raw) < nrow(raw)) {
    axes <- eigen(crossprod(raw * sqrt(weights / sum(weights))), symmetric = TRUE)
    inverse <- ifelse(axes$values > 1e-8, 1 / axes$values, 0)
    raw <- raw %*% axes$vectors %*% (inverse * t(axes$vectors))
  }
  raw / rep(pmax(spread, 1e-300), each = nrow(raw))
}

# What the plots of an assessment need: each row's predicted curve.
assessed_survival <- function(fit, dataset, link, rows) {
  reference <- reference_of(fit)
  times <- event_times(fit)
  times <- times[thin_rows(length(times), max(20L, min(400L, 2e6 %/% length(link))))]
  y <- (dataset %||% fit_dataset(fit))$y
  curves <- judged_curves(fit, dataset, link - reference$centre, times)[rows, , drop = FALSE]
  list(
    times = times, curves = curves, horizon = max(reference$grid), is_late = any(y[, "start"] > 0)
  )
}

# The assessed rows in groups of equal size by their predicted survival at `time`.
risk_groups <- function(assessment, time, groups) {
  own <- attr(assessment, "own")
  if (own$is_late) fail("This plot needs rows that are all at risk from time zero.")
  predicted <- cbind(1, own$curves)[, findInterval(time, own$times) + 1L]
  group <- ceiling(groups * rank(-predicted) / length(predicted))
  lapply(unname(split(seq_along(group), group)), function(rows) {
    weights <- attr(assessment, "weights")[rows]
    y <- attr(assessment, "truth")[rows, , drop = FALSE]
    shares <- weights / sum(weights)
    list(
      observed = product_limit(y, shares * effective_rows(shares, attr(assessment, "unit")[rows])),
      predicted = list(time = own$times, survival = colSums(slice_rows(own$curves, rows) * shares)),
      last = max(y[, "stop"])
    )
  })
}

middle_time <- function(assessment) {
  own <- attr(assessment, "own")
  signif(stats::median(own$times[own$times <= own$horizon] %||% 0), 2L)
}

plot_survival_calibration <- function(assessment, time = NULL, bins = 5) {
  time <- check_number(time, 0, null = TRUE) %||% middle_time(assessment)
  groups <- risk_groups(assessment, time, check_number(bins, 2, 100, whole = TRUE))
  points <- do.call(rbind, lapply(groups, function(group) {
    curve <- group$observed
    survival <- step_value(curve, time)
    # Greenwood's variance, on the scale of log(-log(survival)).
    terms <- (curve$hazard / (1 - curve$hazard) / curve$at_risk)[curve$time <= time]
    stretch <- exp(stats::qnorm(0.975) * sqrt(sum(terms)) / -log(survival))
    data.frame(
      predicted = 1 - step_value(group$predicted, time), observed = 1 - survival,
      lower = 1 - survival^(1 / stretch), upper = 1 - survival^stretch
    )[group$last >= time || survival == 0, ]
  }))
  if (nrow(points) == 0L) fail("No row was followed as far as {.arg time} = {time}.")
  new_plot(points, ggplot2::aes(.data$predicted, .data$observed)) +
    diagonal() +
    ggplot2::geom_linerange(
      ggplot2::aes(ymin = .data$lower, ymax = .data$upper),
      colour = colour_of("blue"), alpha = 0.4, na.rm = TRUE
    ) +
    ggplot2::geom_point(colour = colour_of("blue"), size = 2) +
    ggplot2::coord_equal(xlim = c(0, 1), ylim = c(0, 1)) +
    assessment_labels(
      assessment, paste("Calibration at time", format_number(time)),
      x = "Predicted chance of an event", y = "Observed (Kaplan-Meier)",
      caption = "Groups of equal size. Bars are 95% intervals"
    )
}

plot_risk_groups <- function(assessment, bins = 3) {
  groups <- risk_groups(assessment, middle_time(assessment), check_number(bins, 1, 8, whole = TRUE))
  steps <- do.call(rbind, Map(function(group, k) {
    do.call(rbind, lapply(c("observed", "predicted"), function(kind) {
      time <- unique(c(0, group[[kind]]$time[group[[kind]]$time <= group$last], group$last))
      data.frame(time, survival = step_value(group[[kind]], time), kind, group = as.character(k))
    }))
  }, groups, seq_along(groups)))
  mapping <- ggplot2::aes(.data$time, .data$survival, colour = .data$group, linetype = .data$kind)
  new_plot(steps, mapping) +
    ggplot2::geom_step(linewidth = 0.7) +
    discrete_colours(length(groups), "Risk group, lowest first") +
    survival_axis() +
    assessment_labels(
      assessment, "Observed and predicted survival",
      x = "Time", y = "Chance of no event yet", linetype = NULL
    )
}
