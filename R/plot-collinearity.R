#' @rdname autoplot.honestfit_fit
#' @export
autoplot.honestfit_collinearity <- function(object, type = NULL, ...) {
  draw_type(list(vif = plot_vifs), object, type, ...)
}

plot_vifs <- function(vifs, top = 30L) {
  top <- check_number(top, 1, whole = TRUE)
  points <- vif_points(vifs)
  if (nrow(points) == 0L) fail("The model has no terms, so there are no VIFs to plot.")
  terms <- unique(points$term[order(points$vif, decreasing = TRUE)])
  shown <- utils::head(terms, top)
  points <- points[points$term %in% shown, ]
  points$label <- as_labels(shown, reverse = TRUE)[match(points$term, shown)]
  # A log axis has no place for Inf, so it goes just past the largest value.
  points$aliased <- is.infinite(points$vif)
  points$x <- pmin(points$vif, 2 * max(10, points$vif[!points$aliased]))
  # A heavy penalty can damp a VIF to zero, which has no logarithm.
  points$x <- pmax(points$x, min(points$x[points$x > 0], 1))
  is_paired <- nlevels(points$model) > 1L
  links <- ggplot2::geom_line(ggplot2::aes(group = .data$label), colour = "grey70")
  new_plot(points, ggplot2::aes(.data$x, .data$label)) +
    ggplot2::geom_vline(xintercept = c(1, 5, 10), colour = "grey50", linetype = c(1L, 3L, 2L)) +
    (if (anyDuplicated(points$term)) links) +
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$model, shape = .data$aliased),
      size = 2.5, show.legend = is_paired
    ) +
    ggplot2::scale_shape_manual(values = c(`FALSE` = 16L, `TRUE` = 4L), guide = "none") +
    ggplot2::scale_x_log10() +
    discrete_colours(2L) +
    ggplot2::labs(
      title = attr(vifs, "title"), subtitle = "The lines are at 1, 5 and 10", y = NULL,
      x = if (any(points$df > 1L)) "VIF^(1 / df), log scale" else "VIF, log scale",
      caption = vif_caption(points, is_paired && !all(shown %in% vifs$term), length(terms))
    )
}

# The fit's VIFs per degree of freedom, followed by the full model's.
vif_points <- function(vifs) {
  full <- attr(vifs, "full")
  models <- c(attr(vifs, "model") %||% "Fit", "Every term, unpenalised")
  model <- rep(models, c(nrow(vifs), length(full$term)))
  df <- c(vifs$df, full$df)
  data.frame(
    term = c(vifs$term, full$term), vif = c(vifs$vif, full$vif)^(1 / pmax(df, 1L)), df = df,
    model = factor(model, unique(model))
  )
}

vif_caption <- function(points, has_dropped, count) {
  shown <- length(unique(points$term))
  notes <- c(
    if (any(points$aliased)) "A cross marks an infinite VIF: the term is aliased.",
    if (has_dropped) "A term with one point is not in the fit.",
    if (shown < count) sprintf("The largest %d of %d terms are shown.", shown, count)
  )
  if (length(notes) > 0L) wrap_text(paste(notes, collapse = " "))
}
