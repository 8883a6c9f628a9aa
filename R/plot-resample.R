# Plots of comparisons, of bias and variance, and of selection frequencies.

#' @export
autoplot.honestfit_comparison <- function(object, type = NULL, ...) {
  draw_type(list(error = plot_comparison, difference = plot_differences), object, type, ...)
}

# Names along a horizontal axis are slanted once they would collide.
model_axis <- function(labels) {
  crowded <- max(nchar(levels(labels)), 0L) * nlevels(labels) > 65L
  ggplot2::scale_x_discrete(name = NULL, guide = ggplot2::guide_axis(angle = if (crowded) 35))
}

# A closer fit to the training rows is the one measure of complexity that every learner has.
plot_comparison <- function(result) {
  table <- as.data.frame(result)[!is.na(result$estimate), ]
  table <- table[order(-metric_sign(result$metric[1L]) * signif(table$train, 10L)), ]
  curves <- data.frame(
    model = as_labels(table$model), value = c(table$estimate, table$train),
    error = c(table$std.error, rep(NA, nrow(table))),
    curve = factor(
      rep(c("Validation", "Training"), each = nrow(table)), c("Validation", "Training")
    )
  )
  curves <- curves[is.finite(curves$value), ]
  # One wild model would flatten the rest.
  wild <- all(curves$value > 0) && max(curves$value) > 20 * min(table$estimate)
  curves$low <- pmax(curves$value - curves$error, if (wild) curves$value / 10 else -Inf)
  new_plot(
    curves, ggplot2::aes(.data$model, .data$value, colour = .data$curve, group = .data$curve)
  ) +
    (if (nrow(table) > 1L) ggplot2::geom_line(linewidth = 0.7)) +
    ggplot2::geom_linerange(
      ggplot2::aes(ymin = .data$low, ymax = .data$value + .data$error),
      curves[is.finite(curves$error), ],
      show.legend = FALSE
    ) +
    ggplot2::geom_point(size = 2.2) +
    ggplot2::geom_point(
      data = curves[which(table$difference == 0)[1L], ], size = 5, shape = 1, show.legend = FALSE
    ) +
    (if (wild) ggplot2::scale_y_log10()) +
    model_axis(curves$model) +
    discrete_colours(2L) +
    ggplot2::labs(
      y = result$metric[1L], title = wrap_text(attr(result, "title"), 70L),
      subtitle = "Loosest to closest fit. Bars are one standard error; the best is ringed"
    )
}

plot_differences <- function(result) {
  table <- as.data.frame(result)[!is.na(result$estimate), ]
  table <- table[order(abs(table$difference)), ]
  table$model <- as_labels(table$model, reverse = TRUE)
  table$reach <- 2 * replace(table$difference.se, is.na(table$difference.se), 0)
  new_plot(table, ggplot2::aes(.data$difference, .data$model)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey50") +
    ggplot2::geom_pointrange(
      ggplot2::aes(xmin = .data$difference - .data$reach, xmax = .data$difference + .data$reach),
      colour = colour_of("blue")
    ) +
    ggplot2::labs(
      x = paste("Difference in", result$metric[1L], "from the best learner"), y = NULL,
      title = wrap_text(attr(result, "title"), 70L),
      subtitle = "Bars are two paired standard errors"
    )
}

#' @export
autoplot.honestfit_bias_variance <- function(object, type = NULL, ...) {
  draw_type(list(parts = plot_error_parts, curves = plot_fitted_curves), object, type, ...)
}

plot_error_parts <- function(result) {
  table <- as.data.frame(result)[!is.na(result$mse), ]
  names <- c("Expected error", "Squared bias", "Variance", "Noise", "Training error")
  parts <- data.frame(
    model = as_labels(table$model), part = factor(rep(names, each = nrow(table)), names),
    value = unlist(table[c("mse", "bias2", "variance", "noise", "train")], use.names = FALSE)
  )
  top <- min(max(parts$value), 8 * min(table$mse))
  colours <- unname(palette[c("black", "vermilion", "blue", "grey", "green")])
  new_plot(parts, ggplot2::aes(.data$model, .data$value, colour = .data$part, group = .data$part)) +
    (if (nrow(table) > 1L) ggplot2::geom_line(ggplot2::aes(linetype = .data$part))) +
    ggplot2::geom_point(size = 2) +
    ggplot2::scale_colour_manual(name = NULL, values = colours) +
    ggplot2::scale_linetype_manual(
      name = NULL, values = c("solid", "solid", "solid", "dotted", "dashed")
    ) +
    ggplot2::coord_cartesian(ylim = c(0, top)) +
    model_axis(parts$model) +
    ggplot2::labs(
      y = "Mean squared error", title = "Expected error = squared bias + variance + noise",
      subtitle = attr(result, "title"),
      caption = if (top < max(parts$value)) {
        sprintf(
          "The axis is cut: the largest expected error is %s.", format_number(max(table$mse), 3L)
        )
      }
    )
}

plot_fitted_curves <- function(result) {
  grid <- attr(result, "grid")
  curves <- attr(result, "curves")[result$model]
  curves <- curves[lengths(curves) > 0L]
  if (length(curves) == 0L) fail("Curves can be drawn only where {.arg x} has one numeric column.")
  at <- grid$frame[[1L]]
  models <- as_labels(names(curves))
  fits <- do.call(rbind, Map(function(values, i) {
    data.frame(
      x = at, value = as.vector(values), replicate = as.vector(col(values)), model = models[i]
    )
  }, curves, seq_along(curves)))
  names <- c("Average fit", "Truth")
  summaries <- data.frame(
    x = at, value = c(unlist(lapply(curves, rowMeans)), rep(grid$mean, length(curves))),
    model = rep(models, each = length(at)),
    line = factor(rep(names, each = length(at) * length(curves)), names)
  )
  margin <- 0.15 * diff(range(grid$mean)) + 2 * sqrt(max(result$noise, na.rm = TRUE))
  new_plot(summaries, ggplot2::aes(.data$x, .data$value)) +
    ggplot2::geom_line(
      ggplot2::aes(group = .data$replicate), fits,
      colour = colour_of("sky"), alpha = 0.4, linewidth = 0.3
    ) +
    ggplot2::geom_line(ggplot2::aes(colour = .data$line, linetype = .data$line), linewidth = 0.8) +
    ggplot2::facet_wrap("model") +
    ggplot2::coord_cartesian(ylim = range(grid$mean) + c(-margin, margin)) +
    ggplot2::scale_colour_manual(name = NULL, values = unname(palette[c("vermilion", "black")])) +
    ggplot2::scale_linetype_manual(name = NULL, values = c("solid", "dashed")) +
    ggplot2::labs(
      x = shorten(names(grid$frame), 60L), y = "Prediction",
      title = sprintf("Fits to %d simulated training sets", ncol(curves[[1L]])),
      subtitle = "Bias is the average's distance from the truth; variance is the spread around it"
    )
}

#' @export
autoplot.honestfit_selection_frequency <- function(object, type = NULL, ...) {
  draw_type(list(frequency = plot_selection_frequency), object, type, ...)
}

plot_selection_frequency <- function(result, top = 25) {
  table <- utils::head(as.data.frame(result), check_number(top, 1, whole = TRUE))
  table$term <- as_labels(table$term, reverse = TRUE)
  new_plot(table, ggplot2::aes(.data$frequency, .data$term)) +
    ggplot2::geom_col(fill = colour_of("blue"), width = 0.7) +
    ggplot2::coord_cartesian(xlim = c(0, 1)) +
    ggplot2::labs(
      x = "Frequency", y = NULL, title = attr(result, "title"),
      caption = if (nrow(result) > top) sprintf("The top %d of %d terms.", top, nrow(result))
    )
}
