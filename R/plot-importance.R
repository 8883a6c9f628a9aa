# The plot of importances. `mc.error` is not drawn, since it would be read as an interval.

#' @export
autoplot.honestfit_importance <- function(object, type = NULL, ...) {
  draw_type(list(importance = plot_importance), object, type, ...)
}

plot_importance <- function(importance, top = 20) {
  top <- check_number(top, 1, whole = TRUE)
  count <- nrow(importance)
  if (count == 0L) fail("The model has no terms, so there is no importance to draw.")
  shown <- utils::head(as.data.frame(importance), top)
  shown$term <- as_labels(shown$term, reverse = TRUE)
  measure <- attr(importance, "measure")
  new_plot(shown, ggplot2::aes(.data$importance, .data$term)) +
    ggplot2::geom_col(fill = colour_of("blue"), width = 0.7) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey30") +
    ggplot2::theme(panel.grid.major.y = ggplot2::element_blank()) +
    ggplot2::labs(
      x = paste0(toupper(substr(measure, 1L, 1L)), substring(measure, 2L)), y = NULL,
      title = paste(
        attr(importance, "kind"), "importance for", shorten(attr(importance, "outcome"), 45L)
      ),
      subtitle = if (count > top) sprintf("The first %d of %d terms", top, count),
      caption = attr(importance, "notes")
    )
}

plot_fit_importance <- function(fit, top = 20) plot_importance(var_importance(fit), top)
