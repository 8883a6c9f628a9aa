# Plots against the threshold between two classes.

# By default, from near zero to where the models stop predicting the event.
drawn_thresholds <- function(assessment, thresholds) {
  if (!is.null(thresholds)) {
    thresholds <- sort(unique(check_number(thresholds, 0, 1, several = TRUE, open = TRUE)))
    if (length(thresholds) < 2L) fail("{.arg thresholds} must have at least two values.")
    return(thresholds)
  }
  tops <- vapply(attr(assessment, "models"), function(model) {
    stats::quantile(model$response[, 2L], 0.995, names = FALSE)
  }, 0)
  min(max(1.05 * c(tops, attr(assessment, "threshold")), 1e-6), 0.95) * seq_len(100L) / 100
}

threshold_axis <- function(assessment) {
  list(
    ggplot2::geom_vline(
      xintercept = as.double(attr(assessment, "threshold")), colour = "grey50", linetype = "dotted"
    ),
    ggplot2::xlab(
      paste("Threshold on the probability of", shorten(levels(attr(assessment, "scored")$y)[2L]))
    )
  )
}

plot_threshold <- function(assessment, thresholds = NULL) {
  thresholds <- drawn_thresholds(assessment, thresholds)
  rates <- by_model(assessment, function(part) {
    shares <- positive_shares(part, thresholds)
    positive <- shares$true + shares$false
    rejected <- 1 - shares$events - shares$false
    share <- function(part, whole) part / ifelse(whole > 1e-12, whole, NA)
    rates <- list(
      sensitivity = share(shares$true, shares$events),
      specificity = share(rejected, 1 - shares$events),
      ppv = share(shares$true, positive), npv = share(rejected, 1 - positive)
    )
    data.frame(
      threshold = thresholds, metric = rep(as_labels(names(rates)), lengths(rates)),
      estimate = unlist(rates, use.names = FALSE)
    )
  })
  rates <- rates[!is.na(rates$estimate), ]
  new_plot(rates, ggplot2::aes(.data$threshold, .data$estimate, colour = .data$metric)) +
    threshold_axis(assessment) +
    ggplot2::geom_line(linewidth = 0.8) +
    discrete_colours(4L) +
    ggplot2::coord_cartesian(ylim = c(0, 1)) +
    model_panels(rates) +
    assessment_labels(assessment, "Rates by threshold", y = "Rate")
}

# Vickers and Elkin's net benefit. Acting at a threshold of t says that a false positive costs
# t / (1 - t) of what a true one gains.
plot_decision <- function(assessment, thresholds = NULL) {
  thresholds <- drawn_thresholds(assessment, thresholds)
  benefit <- function(true, false) {
    data.frame(threshold = thresholds, net_benefit = true - false * thresholds / (1 - thresholds))
  }
  curves <- by_model(assessment, function(part) {
    shares <- positive_shares(part, thresholds)
    benefit(shares$true, shares$false)
  })
  scored <- attr(assessment, "scored")
  events <- stats::weighted.mean(unclass(scored$y) == 2L, scored$weights)
  plain <- rbind(benefit(events, 1 - events), benefit(0, 0))
  plain$policy <- rep(c("Treat all", "Treat none"), each = length(thresholds))
  new_plot(curves, ggplot2::aes(.data$threshold, .data$net_benefit)) +
    threshold_axis(assessment) +
    ggplot2::geom_line(ggplot2::aes(linetype = .data$policy), plain, colour = "grey35") +
    ggplot2::geom_line(ggplot2::aes(colour = .data$model), linewidth = 0.8) +
    ggplot2::scale_linetype_manual(name = NULL, values = c("dashed", "solid")) +
    model_colours(curves) +
    ggplot2::guides(colour = ggplot2::guide_legend(order = 1L)) +
    ggplot2::coord_cartesian(ylim = c(-0.15, 1) * max(events, 1e-3)) +
    assessment_labels(
      assessment, "Decision curve",
      y = "Net benefit", caption = "True positives for each row, less the cost of the false ones"
    )
}
