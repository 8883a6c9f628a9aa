# Plots of a refit and of error rates.

#' @export
autoplot.honestfit_refit <- function(object, type = NULL, ...) {
  draw_type(list(intervals = plot_intervals), object, type, ...)
}

#' @export
plot.honestfit_refit <- function(x, type = NULL, ...) plot.honestfit_fit(x, type, ...)

# Coefficients have units of their own, so each is drawn in multiples of its standard error.
plot_intervals <- function(result, top = 30) {
  top <- check_number(top, 1, whole = TRUE)
  labels <- c(
    if (result$method != "naive") sprintf("Valid (%s)", result$method),
    "Naive (ignores the selection)"
  )
  tables <- Filter(Negate(is.null), list(result$table, result$naive))
  rows <- do.call(rbind, Map(function(table, label) {
    data.frame(
      term = parameter_names(table), table[c("estimate", "std.error", "conf.low", "conf.high")],
      kind = factor(rep(label, nrow(table)), labels)
    )
  }, tables, labels))
  rows <- rows[!is.na(rows$std.error), ]
  scaled <- c("estimate", "conf.low", "conf.high")
  rows[scaled] <- rows[scaled] / rows$std.error[match(rows$term, rows$term)]
  terms <- unique(rows$term[order(rows$kind, -abs(rows$estimate))])
  rows <- rows[rows$term %in% utils::head(terms, top), ]
  rows$term <- factor(shorten(terms)[match(rows$term, terms)], rev(shorten(terms)))
  reach <- 3 * max(abs(rows$estimate), 3)
  new_plot(
    rows,
    ggplot2::aes(.data$estimate, .data$term, colour = .data$kind, group = -as.integer(.data$kind))
  ) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey50") +
    ggplot2::geom_pointrange(
      ggplot2::aes(xmin = .data$conf.low, xmax = .data$conf.high),
      position = ggplot2::position_dodge(0.6), size = 0.25, linewidth = 0.7, orientation = "y"
    ) +
    ggplot2::scale_colour_manual(
      name = NULL, limits = labels,
      values = stats::setNames(utils::tail(unname(palette[1:2]), length(labels)), labels)
    ) +
    ggplot2::coord_cartesian(
      xlim = pmin(pmax(range(rows$conf.low, rows$conf.high, -1, 1), -reach), reach)
    ) +
    ggplot2::labs(
      x = "Coefficient, in multiples of the term's standard error", y = NULL,
      title = sprintf(
        "%s%% intervals for %s", format(100 * result$level), shorten(result$outcome, 45L)
      ),
      subtitle = if (length(terms) == 0L) {
        "No term was selected"
      } else if (!setequal(result$own, result$terms)) {
        "A term with one interval was selected by only one of the two"
      },
      caption = if (length(terms) > top) {
        sprintf("The top %d of %d coefficients.", top, length(terms))
      }
    )
}

#' @export
autoplot.honestfit_error_rates <- function(object, type = NULL, ...) {
  draw_type(list(rates = plot_error_rates), object, type, ...)
}

plot_error_rates <- function(result) {
  names <- c("True nulls rejected", "Any rejected, adjusted", "Intervals that miss")
  rates <- data.frame(
    method = as_labels(result$method, reverse = TRUE),
    kind = factor(rep(names, each = nrow(result)), names),
    rate = c(result$type_1, result$familywise, 1 - result$coverage),
    error = c(result$type_1.se, result$familywise.se, result$coverage.se)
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
