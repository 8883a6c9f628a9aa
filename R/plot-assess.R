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

# Stacks the data frames that `make(part)` gives, with the column `model`. A part is the scored rows
# with one model's `response` and `own`.
by_model <- function(assessment, make) {
  models <- attr(assessment, "models")
  if (!is.null(names(models))) models <- models[names(models) %in% assessment$model]
  frames <- lapply(models, function(model) make(c(attr(assessment, "scored"), model)))
  bind_labelled(frames, "model", names(models) %||% "Model")
}

# One data frame with a factor `column` that labels each of the `frames`; or NULL, if all are.
bind_labelled <- function(frames, column, labels) {
  if (all(lengths(frames) == 0L)) {
    return(NULL)
  }
  stacked <- bind_frames(frames)
  stacked[[column]] <- rep(as_labels(labels), vapply(frames, NROW, 0L))
  stacked
}

model_panels <- function(data) if (nlevels(data$model) > 1L) spaced_facets(by = "model")

diagonal <- function() ggplot2::geom_abline(linetype = "dashed", colour = "grey50")

plot_predictions <- function(assessment) {
  # Of repeats, the first stands for the rest.
  count <- attr(assessment, "rows")
  rows <- thin_rows(count)
  data <- by_model(assessment, function(part) {
    data.frame(predicted = part$response[rows], observed = part$y[rows])
  })
  limits <- range(data$predicted, data$observed)
  new_plot(data, ggplot2::aes(.data$predicted, .data$observed)) +
    diagonal() +
    ggplot2::geom_point(colour = colour_of("blue"), alpha = point_alpha(length(rows))) +
    ggplot2::coord_cartesian(xlim = limits, ylim = limits) +
    model_panels(data) +
    assessment_labels(
      assessment, "Observed against predicted",
      x = "Predicted", y = "Observed",
      caption = if (length(rows) < count) paste(count_of(length(rows), "row"), "are drawn")
    )
}

# A row for each pair of classes: its `count` of observations, averaged over any repeats, and its
# weighted `share` of the true class.
confusion_table <- function(part, threshold) {
  classes <- as_labels(levels(part$y))
  size <- length(classes)
  if (!is.null(threshold)) part$response <- family_of(part)$decide(part$response, threshold)
  cell <- as.integer(part$y) + size * (max.col(part$response, "first") - 1L)
  weights <- matrix(sum_by(part$weights, cell, size^2), size)
  data.frame(
    truth = rep(classes, size), predicted = rep(classes, each = size),
    count = round(sum_by(part$observations, cell, size^2) / part$times),
    share = as.vector(weights / pmax(rowSums(weights), 1e-300))
  )
}

plot_confusion <- function(assessment, threshold = NULL) {
  threshold <- check_threshold(threshold, attributes(assessment)) %||% attr(assessment, "threshold")
  if (length(threshold) > 1L) {
    fail("A confusion matrix has one threshold. Give it as {.code plot(x, threshold = )}.")
  }
  table <- by_model(assessment, function(part) confusion_table(part, threshold))
  size <- nlevels(table$truth)
  counts <- if (size <= 30L) table[table$count > 0L | size <= 6L, ] else table[0L, ]
  slanted <- sum(nchar(levels(table$truth))) * min(nlevels(table$model), 3L) > 50L
  new_plot(table, ggplot2::aes(.data$predicted, .data$truth)) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$share), colour = "white") +
    ggplot2::geom_text(
      ggplot2::aes(label = format_number(.data$count, 9L), colour = .data$share > 0.6), counts,
      size = max(2, min(4, 45 / size))
    ) +
    ggplot2::scale_colour_manual(values = c(`FALSE` = "black", `TRUE` = "white"), guide = "none") +
    ggplot2::scale_fill_gradient(
      name = "Share of the\ntrue class", low = "grey96", high = colour_of("blue"), limits = c(0, 1),
      breaks = c(0, 0.5, 1)
    ) +
    ggplot2::scale_x_discrete(guide = ggplot2::guide_axis(angle = if (slanted) 45 else 0)) +
    ggplot2::scale_y_discrete(limits = rev) +
    ggplot2::theme(panel.grid = ggplot2::element_blank(), legend.position = "right") +
    model_panels(table) +
    assessment_labels(
      assessment, "Confusion matrix",
      x = "Predicted class", y = "True class",
      caption = if (!is.null(threshold)) paste("At a threshold of", format_number(threshold))
    )
}

# Stacks `curve(probability, is_class, part)` by model, for the event of two classes, or for each of
# more classes against the rest.
class_curves <- function(assessment, curve) {
  by_model(assessment, function(part) {
    truth <- part$y
    classes <- if (nlevels(truth) == 2L) 2L else which(tabulate(truth, nlevels(truth)) > 0L)
    curves <- lapply(classes, function(k) curve(part$response[, k], unclass(truth) == k, part))
    bind_labelled(curves, "class", levels(truth)[classes])
  })
}

class_colours <- function(curves) {
  count <- nlevels(curves$class)
  list(
    discrete_colours(count, if (count == 1L) "Event" else "Class against the rest"),
    ggplot2::theme(legend.position = if (count > 30L) "none" else "right")
  )
}

# A point for each distinct probability, so that tied rows make one sloping step.
roc_curve <- function(probability, is_class, weights) {
  order <- order(probability, decreasing = TRUE)
  is_last <- !duplicated(probability[order], fromLast = TRUE)
  rate <- function(counts) c(0, cumsum((weights * counts)[order])[is_last]) / sum(weights * counts)
  curve <- new_frame(list(false_positive = rate(!is_class), true_positive = rate(is_class)))
  if (nrow(curve) > 5000L) curve[thin_rows(nrow(curve)), ] else curve
}

# The folds' curves are averaged upwards, weighted by their pairs, so the area is the AUC.
mean_roc_curve <- function(probability, is_class, part) {
  if (part$folds <= 1) {
    return(roc_curve(probability, is_class, part$weights))
  }
  folds <- split.default(seq_along(is_class), part$unit)
  weights <- part$weights / max(part$weights)
  total <- function(counts) sum_by(weights * counts, part$unit, length(folds))
  pairs <- total(is_class) * total(!is_class)
  if (!any(pairs > 0)) {
    return(NULL)
  }
  grid <- (seq_len(500L) - 0.5) / 500
  heights <- vapply(folds[pairs > 0], function(rows) {
    curve <- roc_curve(probability[rows], is_class[rows], weights[rows])
    stats::approx(curve$false_positive, curve$true_positive, grid, ties = "ordered", rule = 2L)$y
  }, grid)
  heights <- heights %*% pairs[pairs > 0] / sum(pairs)
  data.frame(false_positive = c(0, grid, 1), true_positive = c(0, heights, 1))
}

plot_roc <- function(assessment) {
  scored <- attr(assessment, "scored")
  curves <- if (length(unique(scored$y)) > 1L) class_curves(assessment, mean_roc_curve)
  if (is.null(curves)) {
    fail(paste0("A ROC curve needs two classes", if (scored$folds > 1) " in one fold", "."))
  }
  areas <- assessment[assessment$metric == "auc", ]
  areas <- paste0(
    if (nrow(areas) > 1L) paste0(shorten(areas$model), " "), format_number(areas$estimate, 3L),
    collapse = ", "
  )
  # Models of two classes share a panel.
  is_shared <- nlevels(curves$class) == 1L && nlevels(curves$model) > 1L
  colour <- if (is_shared) "model" else "class"
  mapping <- ggplot2::aes(.data$false_positive, .data$true_positive, colour = .data[[colour]])
  new_plot(curves, mapping) +
    diagonal() +
    ggplot2::geom_path(linewidth = 0.8) +
    (if (is_shared) model_colours(curves) else c(class_colours(curves), model_panels(curves))) +
    ggplot2::coord_equal(xlim = c(0, 1), ylim = c(0, 1)) +
    assessment_labels(
      assessment, "ROC curve",
      x = "False positive rate", y = "True positive rate",
      caption = if (nzchar(areas)) wrap_text(paste("AUC", areas), 70L)
    )
}

model_colours <- function(data) {
  list(discrete_colours(nlevels(data$model)), ggplot2::theme(legend.position = "right"))
}
