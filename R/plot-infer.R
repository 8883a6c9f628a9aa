# Plots of a refit and of error rates.

#' @export
autoplot.honestfit_refit <- function(object, type = NULL, ...) {
  draw_type(list(intervals = plot_intervals), object, type, ...)
}

#' @rdname tidy.honestfit_refit
#' @export
plot.honestfit_refit <- function(x, type = NULL, ...) plot.honestfit_fit(x, type, ...)

plot_intervals <- function(result, top = 30, exponentiate = NULL, per = NULL) {
  top <- check_number(top, 1, whole = TRUE)
  ratio <- ratio_name(result, exponentiate)
  rows <- interval_rows(result, !is.null(ratio))
  names <- unique(rows$name[order(rows$kind, rows$p.value, -abs(rows$statistic))])
  rows <- rows[rows$name %in% utils::head(names, top), ]
  first <- rows[!duplicated(rows$name), ]
  widths <- Filter(is.finite, first$conf.high - first$conf.low)
  is_uneven <- length(widths) > 0L && max(widths) > 25 * min(widths)
  per <- check_choice(per %||% if (is_uneven) "sd" else "unit", c("unit", "sd"), "per")
  scaled <- c("estimate", "conf.low", "conf.high")
  if (per == "sd") rows[scaled] <- rows[scaled] * rows$spread[match(rows$name, rows$name)]
  reach <- 4 * max(abs(rows$estimate), stats::median(rows$conf.high - rows$conf.low), 0,
                   na.rm = TRUE)
  limits <- pmin(pmax(range(rows$conf.low, rows$conf.high, 0), -reach), reach)
  kinds <- levels(rows$kind)
  places <- rev(seq_len(nrow(first)))
  nudge <- if (length(kinds) > 1L) c(0.14, -0.14) else 0
  rows$place <- places[match(rows$name, first$name)] + nudge[as.integer(rows$kind)]
  new_plot(rows, ggplot2::aes(.data$estimate, .data$place, colour = .data$kind)) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey50") +
    ggplot2::geom_pointrange(
      ggplot2::aes(xmin = .data$conf.low, xmax = .data$conf.high),
      size = 0.25, linewidth = 0.7, orientation = "y"
    ) +
    ggplot2::scale_colour_manual(
      name = NULL, limits = kinds,
      values = stats::setNames(utils::tail(unname(palette[1:2]), length(kinds)), kinds)
    ) +
    interval_axes(first, places, if (!is.null(ratio)) limits) +
    ggplot2::coord_cartesian(xlim = limits) +
    ggplot2::theme(plot.margin = ggplot2::margin(6, 14, 6, 6)) +
    ggplot2::labs(
      x = paste0(
        capitalise(ratio %||% "estimate"),
        if (per == "sd") " per standard deviation (for a factor, per level)" else " per unit"
      ),
      y = NULL,
      title = paste(as_percent(result$level), "intervals for", shorten(result$outcome, 45L)),
      subtitle = interval_subtitle(result, length(names)),
      caption = paste(c(
        if (per == "sd") "The figures on the right are per unit.",
        if (length(names) > top) sprintf("The top %d of %d coefficients.", top, length(names))
      ), collapse = " ")
    )
}

# A row for each interval: the method's own, and then the naive ones.
interval_rows <- function(result, is_ratio) {
  kinds <- c(
    if (result$method != "naive") sprintf("Valid (%s)", result$method),
    if (result$method == "naive" || !is.null(result$naive)) "Naive (ignores the selection)"
  )
  tables <- Filter(Negate(is.null), list(result$table, result$naive))
  rows <- do.call(rbind, Map(function(table, kind) {
    at <- match(table$term, result$columns$name)
    figures <- format_estimates(shape_tests(table, TRUE, is_ratio), is_ratio)
    data.frame(
      table[c("estimate", "statistic", "p.value", "conf.low", "conf.high")],
      name = parameter_names(table), spread = result$columns$spread[at],
      label = coefficient_labels(table, result),
      figures = sprintf("%s (%s)", figures$estimate, figures$interval),
      kind = factor(rep(kind, nrow(table)), kinds)
    )
  }, tables, kinds))
  rows$figures[as.integer(rows$kind) > 1L] <- ""
  rows[!is.na(rows$conf.low), ]
}

# Names on the left and figures on the right. Given the `limits` of logs, they are marked as ratios.
interval_axes <- function(rows, places, limits) {
  list(
    if (nrow(rows) > 0L) {
      ggplot2::scale_y_continuous(
        breaks = places, labels = shorten(rows$label, 40L),
        expand = ggplot2::expansion(add = 0.5), sec.axis = ggplot2::dup_axis(labels = rows$figures)
      )
    },
    if (!is.null(limits) && diff(limits) > 0) {
      ratios <- ratio_breaks(pmin(pmax(limits, -600), 600))
      ggplot2::scale_x_continuous(breaks = log(ratios), labels = format_number(ratios))
    }
  )
}

# Round ratios between two logs.
ratio_breaks <- function(limits) {
  if (diff(limits) < 1.5) {
    return(Filter(function(ratio) ratio > 0, pretty(exp(limits))))
  }
  if (diff(limits) < 6) c(1, 2, 5) * 10^rep(-3:3, each = 3L) else 10^whole_breaks(limits / log(10))
}

interval_subtitle <- function(result, count) {
  if (length(result$terms) == 0L && count == 0L) {
    "No term was selected"
  } else if (nrow(result$together) > 0L) {
    clusters <- vapply(result$together$terms, name_some, "", 6L)
    wrap_text(paste("Significant only together:", paste(clusters, collapse = "; ")), 85L)
  } else if (result$method %in% c("randomize", "split") && !setequal(result$own, result$terms)) {
    "A term with one interval was selected by only one of the two"
  }
}

#' @export
autoplot.honestfit_error_rates <- function(object, type = NULL, ...) {
  draw_type(list(rates = plot_error_rates), object, type, ...)
}

plot_error_rates <- function(result) {
  names <- c(
    "True nulls rejected", "False discoveries", "Any false, adjusted", "Intervals that miss"
  )
  rates <- data.frame(
    method = as_labels(result$method, reverse = TRUE),
    kind = factor(rep(names, each = nrow(result)), names),
    rate = c(result$type_1, result$fdr, result$familywise, 1 - result$coverage),
    error = c(result$type_1.se, result$fdr.se, result$familywise.se, result$coverage.se)
  )
  new_plot(rates[!is.na(rates$rate), ], ggplot2::aes(.data$rate, .data$method)) +
    ggplot2::geom_vline(
      xintercept = 1 - attr(result, "level"), linetype = "dashed", colour = "grey30"
    ) +
    ggplot2::geom_pointrange(
      ggplot2::aes(
        xmin = pmax(.data$rate - 2 * .data$error, 0), xmax = .data$rate + 2 * .data$error
      ),
      colour = colour_of("blue")
    ) +
    ggplot2::facet_wrap("kind") +
    ggplot2::scale_x_continuous(
      limits = c(0, NA), labels = function(rate) paste0(100 * rate, "%")
    ) +
    ggplot2::labs(
      x = NULL, y = NULL, title = wrap_text(attr(result, "title"), 75L),
      subtitle = "The dashed line is the promised rate. Bars are two Monte Carlo errors"
    )
}
