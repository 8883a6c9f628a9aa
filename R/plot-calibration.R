# Calibration plots: the means of groups of rows, and a smooth curve with its band.

# Groups of about equal size by `values`, numbered from 1. Tied rows share a group.
equal_bins <- function(values, bins) {
  cuts <- unique(stats::quantile(values, seq_len(bins - 1L) / bins, names = FALSE))
  bin <- findInterval(values, cuts, left.open = TRUE) + 1L
  cumsum(tabulate(bin) > 0L)[bin]
}

bin_means <- function(predicted, observed, weights, bin) {
  total <- function(values) sum_by(weights * values, bin, max(bin))
  data.frame(predicted = total(predicted) / total(1), observed = total(observed) / total(1))
}

# The effective number of some of a part's rows.
effective_part <- function(part, rows) {
  unit <- part$source_unit[rows]
  size <- effective_rows(part$weights[rows], unit, unit_copies(part)[seq_len(max(unit))])
  min(size, sum(part$observations[rows]) / part$times)
}

# With Wilson's interval on each bin's effective number of rows.
calibration_bins <- function(probability, is_class, part, bins, level) {
  bin <- equal_bins(probability, bins)
  means <- bin_means(probability, is_class, part$weights, bin)
  sizes <- vapply(split.default(seq_along(bin), bin), effective_part, 0, part = part)
  means[c("lower", "upper")] <- matrix(wilson_interval(means$observed, sizes, level), ncol = 2L)
  means
}

# The smooth of whether an event happened, on the `probability` that it was given.
smooth_event <- function(probability, is_event, part, level) {
  size <- min(sum(is_event), sum(!is_event)) / part$times
  part[c("y", "family")] <- list(as_event(is_event), "binomial")
  link <- family_of(part)$link_of(cbind(1 - probability, probability))
  if (size > 0) smooth_calibration(part, link, size, level)
}

# `points` and `smooth` have the column `curve`, which gives their colour. Curves with bands have a
# panel each.
draw_calibration <- function(points, smooth, range = c(-Inf, Inf), has_bands = TRUE) {
  limits <- range(points$predicted, points$observed, smooth$predicted, finite = TRUE)
  limits <- range(limits, pmin(pmax(limits + c(-0.1, 0.1) * diff(limits), range[1L]), range[2L]))
  ends <- ggplot2::aes(ymin = .data$lower, ymax = .data$upper)
  band <- ggplot2::aes(ymin = .data$lower, ymax = .data$upper, fill = .data$curve)
  panels <- c(
    if (nlevels(points$model) > 1L) "model", if (has_bands && nlevels(points$curve) > 1L) "curve"
  )
  panels <- if (length(panels) > 0L) {
    spaced_facets(by = panels, ncol = if (length(panels) > 1L) nlevels(points$curve))
  }
  new_plot(points, ggplot2::aes(.data$predicted, .data$observed, colour = .data$curve)) +
    diagonal() +
    (if (has_bands && !is.null(smooth)) {
      ggplot2::geom_ribbon(band, smooth, colour = NA, alpha = 0.18, show.legend = FALSE)
    }) +
    (if (!is.null(smooth)) ggplot2::geom_line(data = smooth, linewidth = 0.8)) +
    (if (has_bands && !is.null(points$lower)) {
      ggplot2::geom_linerange(ends, alpha = 0.4, na.rm = TRUE, show.legend = FALSE)
    }) +
    ggplot2::geom_point() +
    panels +
    ggplot2::coord_equal(xlim = limits, ylim = limits)
}

calibration_caption <- function(assessment, has_bands = TRUE) {
  paste0(
    "Points are groups of equal size",
    if (has_bands) paste(". Intervals are", percent(attr(assessment, "level")), "and pointwise")
  )
}

plot_calibration <- function(assessment, bins = 10) {
  bins <- check_number(bins, 2, 1000, whole = TRUE)
  level <- attr(assessment, "level")
  points <- class_curves(assessment, function(...) calibration_bins(..., bins, level))
  smooth <- class_curves(assessment, function(...) smooth_event(..., level))
  has_bands <- nlevels(points$class) <= 6L
  draw_calibration(with_curve(points, "class"), with_curve(smooth, "class"), c(0, 1), has_bands) +
    class_colours(points) +
    assessment_labels(
      assessment, "Calibration",
      x = "Predicted probability", y = "Observed share",
      caption = calibration_caption(assessment, has_bands)
    )
}

with_curve <- function(data, column = NULL) {
  if (!is.null(data)) data$curve <- if (is.null(column)) "one" else data[[column]]
  data
}

one_colour <- function() list(discrete_colours(1L), ggplot2::theme(legend.position = "none"))

plot_mean_calibration <- function(assessment, bins = 10) {
  bins <- check_number(bins, 2, 1000, whole = TRUE)
  points <- by_model(assessment, function(part) {
    bin_means(part$response, part$y, part$weights, equal_bins(part$response, bins))
  })
  smooth <- by_model(assessment, function(part) {
    link <- family_of(part)$link_of(part$response)
    smooth_calibration(part, link, attr(assessment, "rows"), attr(assessment, "level"))
  })
  draw_calibration(with_curve(points), with_curve(smooth)) +
    one_colour() +
    assessment_labels(
      assessment, "Calibration",
      x = "Predicted", y = "Observed mean", caption = calibration_caption(assessment)
    )
}
