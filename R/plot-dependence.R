# The plot of partial dependence.

#' @export
autoplot.honestfit_dependence <- function(object, type = NULL, ...) {
  draw_type(list(dependence = plot_dependence), object, type, ...)
}

plot_dependence <- function(dependence) {
  names <- attr(dependence, "predictors")
  axes <- lapply(as.data.frame(dependence)[seq_along(names)], as_axis)
  # A number goes across, and a factor beside it becomes the colour.
  order <- order(vapply(axes, is.factor, NA))
  data <- new_frame(stats::setNames(axes[order], c("x", "z")[seq_along(axes)]))
  data$estimate <- dependence$estimate
  if (ncol(dependence) > length(axes) + 1L) data$class <- as_labels(as.character(dependence$class))
  labels <- shorten(names[order])
  measure <- attr(dependence, "measure")
  picture <- if (length(axes) == 1L) {
    data$z <- data$class
    plot_profiles(data, c(labels, "Class"), measure, attr(dependence, "deciles"))
  } else {
    draw <- if (is.factor(data$z) && nlevels(data$z) <= 8L) plot_profiles else plot_surface
    draw(data, labels, measure) + if (!is.null(data$class)) ggplot2::facet_wrap("class")
  }
  picture + ggplot2::labs(
    title = paste("Partial dependence of", shorten(attr(dependence, "outcome"), 45L))
  )
}

as_axis <- function(values) {
  if (is_discrete(values)) {
    return(as_labels(as.character(values)))
  }
  if (inherits(values, "difftime")) as.double(values) else values
}

# Lines along a number, or points by level. `z`, if there is one, is the colour.
plot_profiles <- function(data, labels, measure, deciles = NULL) {
  coloured <- !is.null(data$z)
  if (!coloured) data$z <- ""
  picture <- new_plot(data, ggplot2::aes(colour = .data$z)) +
    discrete_colours(length(unique(data$z)), labels[2L]) +
    if (!coloured) ggplot2::guides(colour = "none")
  if (is.factor(data$x)) {
    return(
      picture + ggplot2::geom_point(ggplot2::aes(.data$estimate, .data$x), size = 2.5) +
        ggplot2::scale_y_discrete(limits = rev, guide = ggplot2::guide_axis(check.overlap = TRUE)) +
        ggplot2::labs(x = measure, y = labels[1L])
    )
  }
  along <- ggplot2::aes(.data$x, .data$estimate)
  picture +
    (if (length(unique(data$x)) > 1L) ggplot2::geom_line(along, linewidth = 0.8)) +
    (if (length(unique(data$x)) <= 10L) ggplot2::geom_point(along)) +
    (if (!is.null(deciles)) {
      ggplot2::geom_rug(ggplot2::aes(.data$x), data.frame(x = as_axis(deciles)), colour = "grey30")
    }) +
    ggplot2::labs(
      x = labels[1L], y = measure, caption = if (!is.null(deciles)) "Ticks mark the data's deciles"
    )
}

# Each point colours the part of the grid's range that is nearest to it.
plot_surface <- function(data, labels, measure) {
  data[c("xmin", "xmax")] <- cell_edges(data$x)
  data[c("ymin", "ymax")] <- cell_edges(data$z)
  cells <- ggplot2::aes(
    xmin = .data$xmin, xmax = .data$xmax, ymin = .data$ymin, ymax = .data$ymax,
    fill = .data$estimate, colour = .data$estimate
  )
  new_plot(data, ggplot2::aes(.data$x, .data$z)) +
    ggplot2::geom_blank() +
    # The outline closes the seams that antialiasing leaves between cells.
    ggplot2::geom_rect(cells, linewidth = 0.2) +
    ggplot2::scale_fill_viridis_c(wrap_text(measure, 16L), aesthetics = c("fill", "colour")) +
    ggplot2::guides(
      x = ggplot2::guide_axis(angle = if (is.factor(data$x)) 45 else 0, check.overlap = TRUE),
      y = ggplot2::guide_axis(check.overlap = TRUE)
    ) +
    ggplot2::theme(
      panel.grid = ggplot2::element_blank(), legend.position = "right",
      panel.spacing = ggplot2::unit(1, "lines")
    ) +
    ggplot2::labs(x = labels[1L], y = labels[2L])
}

cell_edges <- function(values) {
  if (is.factor(values)) {
    return(list(as.integer(values) - 0.5, as.integer(values) + 0.5))
  }
  points <- sort(unique(as.double(values)))
  halves <- if (length(points) > 1L) c(0, diff(points) / 2, 0) else c(0.5, 0.5)
  at <- match(as.double(values), points)
  list(values - halves[at], values + halves[at + 1L])
}
