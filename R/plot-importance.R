# The plot of importances. `mc.error` is not drawn, since it would be read as an interval.

#' @export
autoplot.honestfit_importance <- function(object, type = NULL, ...) {
  draw_type(list(importance = plot_importance), object, type, ...)
}

plot_importance <- function(importance, top = 20, level = 0.95) {
  top <- check_number(top, 1, whole = TRUE)
  level <- check_number(level, 0, 1, open = TRUE)
  if (nrow(importance) == 0L) fail("The model has no terms, so there is no importance to draw.")
  kinds <- Filter(Negate(is.null), list(attr(importance, "permutation"), importance))
  names(kinds) <- vapply(kinds, attr, "", "kind")
  shown <- do.call(rbind, Map(cbind, lapply(kinds, as.data.frame), kind = names(kinds)))
  shown <- shown[shown$term %in% importance$term, ]
  terms <- unique(shown$term[order(shown$importance, decreasing = TRUE)])
  shown <- shown[shown$term %in% utils::head(terms, top), ]
  shown$term <- as_labels(terms, reverse = TRUE)[match(shown$term, terms)]
  shown$kind <- factor(shown$kind, rev(names(kinds)))
  is_tested <- !is.null(shown$std.error)
  measure <- attr(importance, "measure")
  subtitle <- c(
    if (length(terms) > top) sprintf("The first %d of %d terms", top, length(terms)),
    if (is_tested) sprintf("Lines are %g%% intervals, each on its own", 100 * level)
  )
  picture <- new_plot(shown, ggplot2::aes(.data$importance, .data$term)) +
    importance_layers(shown, is_tested, stats::qnorm((1 + level) / 2)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey30") +
    ggplot2::labs(
      x = capitalise(measure), y = NULL,
      title = paste(
        attr(importance, "kind"), "importance for", shorten(attr(importance, "outcome"), 45L)
      ),
      subtitle = if (length(subtitle) > 0L) paste(subtitle, collapse = ". "),
      caption = importance_caption(importance, length(kinds))
    )
  if (is.null(shown$class)) picture else picture + ggplot2::facet_wrap(ggplot2::vars(.data$class))
}

importance_layers <- function(shown, is_tested, reach) {
  if (!is_tested) {
    return(list(
      ggplot2::geom_col(fill = colour_of("blue"), width = 0.7),
      ggplot2::theme(panel.grid.major.y = ggplot2::element_blank())
    ))
  }
  dodge <- ggplot2::position_dodge(0.6)
  colours <- if (nlevels(shown$kind) > 1L) c("blue", "orange") else "blue"
  list(
    ggplot2::geom_linerange(
      ggplot2::aes(
        xmin = .data$importance - reach * .data$std.error,
        xmax = .data$importance + reach * .data$std.error, colour = .data$kind
      ),
      position = dodge, linewidth = 0.7, na.rm = TRUE, orientation = "y"
    ),
    ggplot2::geom_point(
      ggplot2::aes(colour = .data$kind), position = dodge, size = 2, na.rm = TRUE
    ),
    ggplot2::scale_colour_manual(
      name = NULL, values = unname(palette[colours]),
      guide = if (nlevels(shown$kind) > 1L) ggplot2::guide_legend(reverse = TRUE) else "none"
    )
  )
}

# The notes on p-values belong to the table.
importance_caption <- function(importance, kinds) {
  notes <- c(
    grep("p-value|p[.]adjusted", attr(importance, "notes"), value = TRUE, invert = TRUE),
    if (kinds > 1L) "A term that scores only by permutation may just be tracking the others."
  )
  if (length(notes) > 0L) paste(strwrap(notes, 100L), collapse = "\n")
}

plot_fit_importance <- function(fit, top = 20) plot_importance(var_importance(fit), top)
