# Plots of contributions: of all the rows, and of one.

#' @export
autoplot.honestfit_contributions <- function(object, type = NULL, ..., class = NULL) {
  if (is.list(object)) {
    object <- object[[check_choice(class %||% names(object)[1L], names(object), "class")]]
  } else if (!is.null(class)) {
    fail("{.arg class} is for the contributions to several classes.")
  }
  if (ncol(object) == 0L) fail("The model has no terms, so there is no contribution to draw.")
  is_one <- nrow(object) == 1L || "row" %in% ...names()
  plots <- list(rows = plot_all_contributions, row = plot_row_contributions)
  draw_type(if (is_one) rev(plots) else plots, object, type, ...)
}

#' @export
plot.honestfit_contributions <- function(x, type = NULL, ...) plot.honestfit_fit(x, type, ...)

plot_all_contributions <- function(shares, top = 15) {
  top <- check_number(top, 1, whole = TRUE)
  rows <- which(stats::complete.cases(shares[, , drop = FALSE]))
  if (length(rows) == 0L) fail("No row could be predicted, so there is nothing to draw.")
  sizes <- colMeans(abs(shares[rows, , drop = FALSE]))
  terms <- utils::head(order(sizes, decreasing = TRUE), top)
  rows <- rows[thin_rows(length(rows), 2000L)]
  points <- do.call(rbind, lapply(seq_along(terms), function(place) {
    own <- unname(shares[rows, terms[place]])
    data.frame(
      contribution = own, height = swarm_offsets(own) - place,
      value = value_ranks(attr(shares, "inputs")[terms[place]][[1L]][rows])
    )
  }))
  new_plot(points, ggplot2::aes(.data$contribution, .data$height, colour = .data$value)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey30") +
    ggplot2::geom_point(size = 1, alpha = max(point_alpha(length(rows)), 0.5)) +
    ggplot2::scale_y_continuous(breaks = -seq_along(terms), labels = shorten(names(sizes)[terms])) +
    ggplot2::scale_colour_gradient(
      name = "The term's value", low = colour_of("blue"), high = colour_of("orange"),
      na.value = "grey60", limits = 0:1, breaks = 0:1, labels = c("Low", "High")
    ) +
    ggplot2::labs(
      x = paste("Contribution to the", lower_first(attr(shares, "measure"))), y = NULL,
      title = paste("Contributions for", shorten(attr(shares, "outcome"), 45L)),
      subtitle = paste0(
        "A point for each row",
        if (ncol(shares) > top) sprintf(". The first %d of %d terms", top, ncol(shares))
      ),
      caption = if (anyNA(points$value)) "Grey values are missing, or have no order."
    )
}

# Spreads points up and down, further where they crowd, in a sequence that fills a band evenly.
swarm_offsets <- function(x) {
  bins <- findInterval(x, seq(min(x), max(x), length.out = 40L))
  crowd <- tabulate(bins)[bins]
  0.75 * ((rank(x, ties.method = "first") * 0.618034) %% 1 - 0.5) * (crowd - 1) / max(crowd)
}

# From 0 for a column's least value to 1 for its greatest, or NA if it has no order.
value_ranks <- function(column) {
  values <- if (!is.null(column)) as_variable(column)
  if (is.null(values) || nlevels(values) > 2L && !is.ordered(values)) {
    return(NA_real_)
  }
  ranks <- rank(as.double(values), na.last = "keep") - 1
  ranks <- ranks - min(ranks, Inf, na.rm = TRUE)
  ranks / max(ranks, 1, na.rm = TRUE)
}

plot_row_contributions <- function(shares, row = 1, top = 10) {
  top <- check_number(top, 1, whole = TRUE)
  row <- if (is.character(row)) {
    match(check_choice(row, rownames(shares)), rownames(shares))
  } else {
    check_number(row, 1, nrow(shares), whole = TRUE)
  }
  own <- unname(shares[row, ])
  if (anyNA(own)) fail("Row {row} has no prediction, as it lacks a value that the model needs.")
  terms <- order(abs(own), decreasing = TRUE)
  shown <- if (length(terms) > top + 1L) terms[seq_len(top)] else terms
  labels <- vapply(shown, label_value, "", shares = shares, row = row)
  steps <- own[shown]
  if (length(shown) < length(terms)) {
    labels <- c(labels, count_of(length(terms) - top, "other term"))
    steps <- c(steps, sum(own[-shown]))
  }
  baseline <- attr(shares, "baseline")
  ends <- baseline + rev(cumsum(rev(steps)))
  bars <- data.frame(from = ends - steps, to = ends, height = -seq_along(steps), step = steps)
  new_plot(bars, ggplot2::aes(y = .data$height)) +
    ggplot2::geom_vline(xintercept = c(baseline, ends[1L]), linetype = 3:2, colour = "grey30") +
    ggplot2::geom_rect(ggplot2::aes(
      xmin = .data$from, xmax = .data$to, ymin = .data$height - 0.35, ymax = .data$height + 0.35,
      fill = ifelse(.data$step > 0, colour_of("orange"), colour_of("blue"))
    )) +
    ggplot2::geom_text(
      ggplot2::aes(pmax(.data$from, .data$to), label = sprintf(" %+.3g", .data$step)),
      hjust = 0, size = 3
    ) +
    ggplot2::scale_fill_identity() +
    ggplot2::scale_x_continuous(expand = ggplot2::expansion(c(0.03, 0.15))) +
    ggplot2::scale_y_continuous(breaks = bars$height, labels = labels) +
    ggplot2::theme(panel.grid.major.y = ggplot2::element_blank()) +
    ggplot2::labs(
      x = attr(shares, "measure"), y = NULL,
      title = paste("Contributions for row", shorten(rownames(shares)[row])),
      subtitle = sprintf(
        "Read upwards, from the baseline of %s to the prediction of %s", format_number(baseline),
        format_number(ends[1L])
      )
    )
}

label_value <- function(term, shares, row) {
  name <- shorten(colnames(shares)[term], 24L)
  value <- attr(shares, "inputs")[term][[1L]][row]
  if (is.null(value)) name else paste(name, "=", shorten(format(value, digits = 4L), 16L))
}
