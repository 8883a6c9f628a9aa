# Plots of a single tree.

plot_tree <- function(fit, depth = NULL) {
  depth <- check_number(depth, 0, whole = TRUE, null = TRUE) %||% depth_that_fits(fit, 12L)
  nodes <- tree_nodes(fit, depth)
  layout <- lay_out_tree(nodes)
  layout$label <- paste0(
    nodes$label, " (n = ", nodes$rows, ")", ifelse(layout$is_end & !nodes$is_leaf, " ...", "")
  )
  layout$fill <- if (is.null(fit$levels)) {
    nodes$response
  } else {
    new_factor(max.col(nodes$response, "first"), fit$levels)
  }
  ends <- layout[layout$is_end, ]
  edges <- layout[-1L, ]
  # Widths are in characters, on a plot about seven inches wide.
  size <- max(1.8, min(3.2, 12 / max(layout$x, 1), 34 / nrow(ends)))
  room <- 290 / size
  box <- max(nchar(ends$label)) + 3
  edges$condition <- branch_labels(nodes, (room - box) / max(layout$x, 1) - 1)[-1L]
  margins <- ggplot2::expansion(mult = c(0.01, box / max(room - box, box)), add = 0.02)
  new_plot(layout, ggplot2::aes(.data$x, .data$y)) +
    tree_branches(edges, size) +
    ggplot2::geom_label(
      ggplot2::aes(label = .data$label, fill = .data$fill), ends,
      hjust = 0, size = size, alpha = 0.35, show.legend = FALSE
    ) +
    tree_fill(fit) +
    ggplot2::scale_x_continuous(expand = margins) +
    ggplot2::scale_y_reverse(expand = ggplot2::expansion(add = c(0.5, 0.8))) +
    ggplot2::coord_cartesian(clip = "off") +
    ggplot2::theme(axis.text = ggplot2::element_blank(), panel.grid = ggplot2::element_blank()) +
    ggplot2::labs(
      x = NULL, y = NULL, title = fit_heading(fit),
      subtitle = "Read from the left. Each box gives the prediction and its training rows",
      caption = if (any(layout$is_end & !nodes$is_leaf)) "... marks further splits: raise `depth`"
    )
}

# The tree lies on its side, which leaves room for names. Ends take a line each, and a split sits
# half way between its children.
lay_out_tree <- function(nodes) {
  is_end <- !seq_along(nodes$depth) %in% nodes$parent
  y <- cumsum(is_end) * is_end
  for (i in rev(seq_along(y)[-1L])) y[nodes$parent[i]] <- y[nodes$parent[i]] + y[i] / 2
  data.frame(x = nodes$depth, y = y, from = y[nodes$parent], is_end = is_end)
}

tree_branches <- function(edges, size) {
  list(
    ggplot2::geom_segment(
      ggplot2::aes(x = .data$x - 1, xend = .data$x - 1, yend = .data$from), edges,
      colour = "grey60"
    ),
    ggplot2::geom_segment(
      ggplot2::aes(xend = .data$x - 1, yend = .data$y), edges,
      colour = "grey60"
    ),
    ggplot2::geom_text(
      ggplot2::aes(x = .data$x - 0.97, y = .data$y - 0.08, label = .data$condition), edges,
      hjust = 0, vjust = 0, size = size, lineheight = 0.85
    )
  )
}

tree_fill <- function(fit) {
  if (!is.null(fit$levels)) {
    return(discrete_colours(length(fit$levels)))
  }
  ggplot2::scale_fill_gradient(low = "white", high = colour_of("blue"))
}

# On one line if there is room, and otherwise the name above the test.
branch_labels <- function(nodes, width) {
  width <- max(floor(width), 12)
  test <- nodes$test
  long <- nchar(test) > width & endsWith(test, "}")
  test[long] <- paste0(substr(test[long], 1L, width - 4L), "...}")
  long <- nchar(test) > width & startsWith(test, "=")
  if (any(long)) test[long] <- shorten(test[long], width)
  two_lines <- paste0(shorten(nodes$name, width), "\n", test)
  ifelse(nchar(nodes$condition) <= width, nodes$condition, two_lines)
}

plot_tree_tuning <- function(fit) {
  if (max(fit$tuning$leaves) > 30L) {
    return(plot_tuning(fit, "leaves", "Leaves (log scale)") + ggplot2::scale_x_log10())
  }
  plot_tuning(fit, "leaves", "Leaves") + ggplot2::scale_x_continuous(breaks = whole_breaks)
}
