# The plots of stepwise and best-subset fits.

search_plots <- function(fit) {
  list(tuning = plot_search_tuning, criteria = plot_criteria, path = plot_search_path)
}

size_axis <- function() ggplot2::scale_x_continuous(breaks = whole_breaks)

size_label <- "Size (coefficients without the intercept)"

plot_search_tuning <- function(fit) {
  if (!is_tuned(fit)) {
    return(draw_criteria(fit, if (fit$model$chosen_by == "aic") "aic" else "bic"))
  }
  plot_tuning(fit, "size", size_label) + size_axis()
}

plot_criteria <- function(fit) {
  columns <- c(if (is_tuned(fit)) "estimate", "aic", "bic", "adj.r.squared")
  draw_criteria(fit, intersect(columns, names(fit$tuning)))
}

draw_criteria <- function(fit, columns) {
  table <- fit$tuning
  labels <- c(
    estimate = paste("Validation", metric_label(fit$recipe$metric)), aic = "AIC", bic = "BIC",
    adj.r.squared = "Adjusted R-squared"
  )
  signs <- c(estimate = metric_sign(fit$recipe$metric), aic = 1, bic = 1, adj.r.squared = -1)
  curves <- bind_panels(lapply(columns, function(column) {
    best <- seq_len(nrow(table)) %in% which.min(signs[[column]] * table[[column]])
    data.frame(size = table$size, value = table[[column]], best = best)
  }), labels[columns])
  curves <- curves[is.finite(curves$value), ]
  chosen <- table$size[table$chosen]
  across <- if (length(columns) == 4L) 2L else 1L
  new_plot(curves, ggplot2::aes(.data$size, .data$value)) +
    ggplot2::geom_vline(xintercept = chosen, colour = "grey30", linetype = "dashed") +
    (if (nrow(table) > 1L) ggplot2::geom_line(colour = colour_of("blue"), linewidth = 0.8)) +
    ggplot2::geom_point(colour = colour_of("blue")) +
    ggplot2::geom_point(data = curves[curves$best, ], colour = colour_of("vermilion"), size = 3) +
    (if (length(columns) > 1L) ggplot2::facet_wrap(~panel, ncol = across, scales = "free_y")) +
    size_axis() +
    ggplot2::labs(
      title = fit_heading(fit), x = size_label, y = if (length(columns) == 1L) labels[[columns]],
      subtitle = "The large point is the best value, and the line is at the chosen size",
      caption = unproven_note(fit)
    )
}

# Terms are ordered by how many of the models have them.
plot_search_path <- function(fit, top = 40L) {
  top <- check_number(top, 1, whole = TRUE)
  table <- fit$tuning
  members <- fit$model$terms
  counts <- tabulate(as.integer(unlist(members)), length(fit$recipe$spec$terms))
  used <- order(counts, decreasing = TRUE)[seq_len(sum(counts > 0L))]
  if (length(used) == 0L) fail("No model of the search has a term, so there is nothing to plot.")
  shown <- utils::head(used, top)
  tiles <- data.frame(
    size = rep(table$size, lengths(members)),
    term = as_labels(fit$recipe$spec$labels[shown], reverse = TRUE)[match(unlist(members), shown)],
    model = factor(rep(table$chosen, lengths(members)), c(FALSE, TRUE), c("Other sizes", "Chosen"))
  )
  notes <- c(
    if (length(used) > top) sprintf("The %d most used of %d terms.", top, length(used)),
    unproven_note(fit)
  )
  new_plot(tiles[!is.na(tiles$term), ], ggplot2::aes(.data$size, .data$term, fill = .data$model)) +
    ggplot2::geom_tile(width = 0.9, height = 0.85) +
    ggplot2::scale_fill_manual(
      name = NULL, values = c(`Other sizes` = colour_of("blue"), Chosen = colour_of("vermilion"))
    ) +
    size_axis() +
    ggplot2::labs(
      title = fit_heading(fit), subtitle = "The terms in the model of each size",
      x = size_label, y = NULL, caption = if (length(notes) > 0L) paste(notes, collapse = "\n")
    )
}
