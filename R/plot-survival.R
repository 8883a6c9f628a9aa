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

# As `by_model()`, for the models that predict curves.
by_survival_model <- function(assessment, make) {
  if (any(attr(assessment, "scored")$y[, "start"] > 0)) {
    fail("This plot needs rows that are all at risk from time zero.")
  }
  by_model(assessment, function(part) if (!is.null(part$own$times)) make(part))
}

survival_at <- function(part, time) {
  passed <- findInterval(time, part$own$times)
  if (passed == 0L) rep(1, row_count(part)) else part$own$by_row$curves[, passed]
}

# The assessed rows in groups of equal size by their predicted survival at `time`.
risk_groups <- function(part, time, groups) {
  predicted <- survival_at(part, time)
  group <- ceiling(groups * rank(-predicted) / length(predicted))
  lapply(unname(split(seq_along(group), group)), function(rows) {
    y <- part$y[rows, , drop = FALSE]
    shares <- part$weights[rows] / sum(part$weights[rows])
    curves <- slice_rows(part$own$by_row$curves, rows)
    list(
      observed = product_limit(y, shares * effective_part(part, rows)),
      predicted = list(time = part$own$times, survival = colSums(curves * shares)),
      last = max(y[, "stop"])
    )
  })
}

middle_time <- function(assessment) {
  own <- Find(function(model) !is.null(model$own$times), attr(assessment, "models"))$own
  if (is.null(own)) fail("This plot needs the curves of a honestfit fit, not predictions alone.")
  signif(stats::median(own$times[own$times <= max(own$horizon, own$times[1L])]), 2L)
}

survival_bins <- function(part, time, bins, level) {
  bind_frames(lapply(risk_groups(part, time, bins), function(group) {
    curve <- group$observed
    survival <- step_value(curve, time)
    # Greenwood's variance, on the scale of log(-log(survival)).
    terms <- (curve$hazard / (1 - curve$hazard) / curve$at_risk)[curve$time <= time]
    stretch <- exp(t_quantile(level, Inf) * sqrt(sum(terms)) / -log(survival))
    data.frame(
      predicted = 1 - step_value(group$predicted, time), observed = 1 - survival,
      lower = 1 - survival^(1 / stretch), upper = 1 - survival^stretch
    )[group$last >= time || survival == 0, ]
  }))
}

# Rows whose fate at `time` is known stand in for those that were censored before it.
smooth_survival <- function(part, time, level) {
  y <- part$y
  is_event <- y[, "stop"] <= time & y[, "status"] == 1
  is_known <- is_event | y[, "stop"] > time
  censoring <- product_limit(y, part$weights, 0)
  chance <- ifelse(is_event, step_value(censoring, y[, "stop"], TRUE), step_value(censoring, time))
  part$weights <- part$weights * pmax(is_known / pmax(chance, 0.05), 1e-12)
  if (any(is_known & !is_event)) smooth_event(1 - survival_at(part, time), is_event, part, level)
}

plot_survival_calibration <- function(assessment, time = NULL, bins = 5) {
  middle <- middle_time(assessment)
  time <- check_number(time, 0, null = TRUE) %||% middle
  bins <- check_number(bins, 2, 100, whole = TRUE)
  level <- attr(assessment, "level")
  points <- by_survival_model(assessment, function(part) survival_bins(part, time, bins, level))
  if (NROW(points) == 0L) fail("No row was followed as far as {.arg time} = {time}.")
  smooth <- by_survival_model(assessment, function(part) smooth_survival(part, time, level))
  draw_calibration(with_curve(points), with_curve(smooth), c(0, 1)) +
    one_colour() +
    assessment_labels(
      assessment, paste("Calibration at time", format_number(time)),
      x = "Predicted chance of an event", y = "Observed, allowing for censoring",
      caption = calibration_caption(assessment)
    )
}

plot_risk_groups <- function(assessment, bins = 3) {
  bins <- check_number(bins, 1, 8, whole = TRUE)
  middle <- middle_time(assessment)
  steps <- by_survival_model(assessment, function(part) {
    groups <- risk_groups(part, middle, bins)
    bind_frames(Map(function(group, k) {
      bind_frames(lapply(c("observed", "predicted"), function(kind) {
        time <- unique(c(0, group[[kind]]$time[group[[kind]]$time <= group$last], group$last))
        time <- time[thin_rows(length(time), 2000L)]
        data.frame(time, survival = step_value(group[[kind]], time), kind, group = as.character(k))
      }))
    }, groups, seq_along(groups)))
  })
  mapping <- ggplot2::aes(.data$time, .data$survival, colour = .data$group, linetype = .data$kind)
  new_plot(steps, mapping) +
    ggplot2::geom_step(linewidth = 0.7) +
    discrete_colours(bins, "Risk group, lowest first") +
    survival_axis() +
    model_panels(steps) +
    assessment_labels(
      assessment, "Observed and predicted survival",
      x = "Time", y = "Chance of no event yet", linetype = NULL
    )
}
