# Plots of an assessment.

#' @export
autoplot.honestfit_assessment <- function(object, type = NULL, ...) {
  draw_type(family_of(attributes(object))$assessment_plots, object, type, ...)
}

assessment_labels <- function(assessment, what, ...) {
  rows <- count_of(attr(assessment, "rows"), "row")
  ggplot2::labs(
    title = paste(what, "for", shorten(attr(assessment, "outcome"), 45L)),
    subtitle = paste(attr(assessment, "kind"), "predictions of", rows), ...
  )
}

diagonal <- function() ggplot2::geom_abline(linetype = "dashed", colour = "grey50")

plot_predictions <- function(assessment) {
  truth <- attr(assessment, "truth")
  rows <- thin_rows(length(truth))
  data <- data.frame(predicted = attr(assessment, "response")[rows], observed = truth[rows])
  new_plot(data, ggplot2::aes(.data$predicted, .data$observed)) +
    diagonal() +
    ggplot2::geom_point(colour = colour_of("blue"), alpha = point_alpha(nrow(data))) +
    ggplot2::coord_cartesian(xlim = range(data), ylim = range(data)) +
    assessment_labels(
      assessment, "Observed against predicted",
      x = "Predicted", y = "Observed",
      caption = if (length(rows) < length(truth)) paste(count_of(length(rows), "row"), "are drawn")
    )
}

# A row for each pair of classes: its `count` of rows, and its weighted `share` of the true class.
confusion_table <- function(assessment) {
  truth <- attr(assessment, "truth")
  classes <- as_labels(levels(truth))
  size <- length(classes)
  cell <- as.integer(truth) + size * (max.col(attr(assessment, "response"), "first") - 1L)
  weights <- matrix(sum_by(attr(assessment, "weights"), cell, size^2), size)
  counts <- attr(assessment, "counts") %||% rep(1, length(cell))
  data.frame(
    truth = rep(classes, size), predicted = rep(classes, each = size),
    count = round(sum_by(counts, cell, size^2)),
    share = as.vector(weights / pmax(rowSums(weights), 1e-300))
  )
}

plot_confusion <- function(assessment) {
  table <- confusion_table(assessment)
  size <- nlevels(table$truth)
  counts <- if (size <= 30L) table[table$count > 0L | size <= 6L, ] else table[0L, ]
  slanted <- sum(nchar(levels(table$truth))) > 50L
  new_plot(table, ggplot2::aes(.data$predicted, .data$truth)) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$share), colour = "white") +
    ggplot2::geom_text(
      ggplot2::aes(label = .data$count), counts,
      colour = ifelse(counts$share > 0.6, "white", "black"), size = max(2, min(4, 45 / size))
    ) +
    ggplot2::scale_fill_gradient(
      name = "Share of the\ntrue class", low = "grey96", high = colour_of("blue"), limits = c(0, 1),
      breaks = c(0, 0.5, 1)
    ) +
    ggplot2::scale_x_discrete(guide = ggplot2::guide_axis(angle = if (slanted) 45 else 0)) +
    ggplot2::scale_y_discrete(limits = rev) +
    ggplot2::theme(panel.grid = ggplot2::element_blank(), legend.position = "right") +
    assessment_labels(assessment, "Confusion matrix", x = "Predicted class", y = "True class")
}

# Stacks `curve(probability, is_class, weights)` for the event of two classes, or for each of more
# classes against the rest.
class_curves <- function(assessment, curve) {
  truth <- attr(assessment, "truth")
  classes <- if (nlevels(truth) == 2L) 2L else which(tabulate(truth, nlevels(truth)) > 0L)
  curves <- lapply(classes, function(k) {
    curve(attr(assessment, "response")[, k], as.integer(truth) == k, attr(assessment, "weights"))
  })
  stacked <- do.call(rbind, curves)
  stacked$class <- rep(as_labels(levels(truth)[classes]), vapply(curves, nrow, 0L))
  stacked
}

plot_class_curves <- function(curves, mapping) {
  count <- nlevels(curves$class)
  new_plot(curves, mapping) +
    diagonal() +
    discrete_colours(count, if (count == 1L) "Event" else "Class against the rest") +
    ggplot2::coord_equal(xlim = c(0, 1), ylim = c(0, 1)) +
    ggplot2::theme(legend.position = if (count > 30L) "none" else "right")
}

# A point for each distinct probability, so that tied rows make one sloping step.
roc_curve <- function(probability, is_class, weights) {
  order <- order(probability, decreasing = TRUE)
  is_last <- !duplicated(probability[order], fromLast = TRUE)
  rate <- function(counts) c(0, cumsum((weights * counts)[order])[is_last]) / sum(weights * counts)
  curve <- data.frame(false_positive = rate(!is_class), true_positive = rate(is_class))
  curve[thin_rows(nrow(curve)), ]
}

plot_roc <- function(assessment) {
  if (length(unique(attr(assessment, "truth"))) < 2L) {
    fail("A ROC curve needs rows of at least two classes.")
  }
  mapping <- ggplot2::aes(.data$false_positive, .data$true_positive, colour = .data$class)
  area <- assessment$estimate[assessment$metric == "auc"]
  plot_class_curves(class_curves(assessment, roc_curve), mapping) +
    ggplot2::geom_path(linewidth = 0.8) +
    assessment_labels(
      assessment, "ROC curve",
      x = "False positive rate", y = "True positive rate",
      caption = if (length(area) == 1L) paste("AUC", format_number(area, 3L))
    )
}

# Kish's effective number of rows, where a group counts as one row of its whole weight.
effective_rows <- function(weights, unit) sum(weights)^2 / sum(rowsum(weights, unit)^2)

# Bins of equal width, with Wilson's 95% interval on each bin's effective number of rows.
calibration_curve <- function(probability, is_class, weights, bins, unit = seq_along(weights)) {
  bin <- pmin(floor(probability * bins), bins - 1)
  weights <- weights / max(weights)
  sums <- rowsum(weights * cbind(1, probability, is_class), bin)
  observed <- sums[, 3L] / sums[, 1L]
  pull <- stats::qnorm(0.975)^2 / mapply(effective_rows, split(weights, bin), split(unit, bin))
  margin <- sqrt(pull * observed * (1 - observed) + pull^2 / 4)
  data.frame(
    predicted = sums[, 2L] / sums[, 1L], observed = observed,
    lower = (observed + pull / 2 - margin) / (1 + pull),
    upper = (observed + pull / 2 + margin) / (1 + pull), row.names = NULL
  )
}

plot_calibration <- function(assessment, bins = 10) {
  bins <- check_number(bins, 2, 1000, whole = TRUE)
  curves <- class_curves(assessment, function(...) {
    calibration_curve(..., bins = bins, unit = attr(assessment, "unit"))
  })
  has_bars <- nlevels(curves$class) <= 4L
  bars <- ggplot2::aes(ymin = .data$lower, ymax = .data$upper)
  plot_class_curves(curves, ggplot2::aes(.data$predicted, .data$observed, colour = .data$class)) +
    (if (has_bars) ggplot2::geom_linerange(bars, alpha = 0.4)) +
    (if (anyDuplicated(curves$class)) ggplot2::geom_line()) +
    ggplot2::geom_point() +
    assessment_labels(
      assessment, "Calibration",
      x = "Predicted probability", y = "Observed share",
      caption = if (has_bars) "Bars are 95% intervals"
    )
}
