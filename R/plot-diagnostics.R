#' Plots that check a model's assumptions
#'
#' `plot(fit, type = )` takes these types for any fit to which they apply. A forest's residuals are
#' out of bag, and those of nearest neighbours leave each row out of its own neighbourhood.
#'
#' * `"residuals"`, for every fit: Pearson residuals against fitted values, or for classes their
#'   means in bins. A curve suggests a missing term.
#' * `"qq"`, for numbers and counts: standardised residuals, or for counts randomised quantile
#'   residuals, against normal quantiles.
#' * `"scale"`, for numbers and counts: the root of the standardised residuals' size against fitted
#'   values. A trend means unequal variance.
#' * `"leverage"`, for linear fits that are not multinomial: standardised residuals against
#'   leverage, sized by Cook's distance.
#' * `"terms"`, for all but multinomial fits: partial residuals against each predictor, or plain
#'   residuals if the fit is not linear. Where the smooth leaves the fitted shape, try a polynomial.
#'   Interactions are no part of that shape.
#' * `"curves"`, for survival times: predicted curves of three typical rows, or of `newdata`.
#' * `"schoenfeld"`, for linear survival fits: scaled Schoenfeld residuals against time, for up to
#'   12 coefficients or those of the `terms` that you name. A trend means hazards that are not
#'   proportional. Their `"residuals"` are martingale residuals.
#'
#' `"terms"` shows up to 12 predictors, or those of the `terms` that you name. Leverage takes a
#' fit's selected terms as given, and allows for a ridge penalty. Of more than 5,000 rows, an even
#' sample is drawn, with the most extreme.
#'
#' @name assumption_plots
#' @seealso [collinearity()], [plot_predictors()]
#' @examples
#' fit <- fit_linear(mpg ~ hp + wt, mtcars)
#' plot(fit, type = "residuals")
#' plot(fit, type = "qq")
#' plot(fit, type = "leverage")
#' plot(fit, type = "terms", terms = "hp")
NULL

diagnostic_plots <- function(fit) {
  family <- family_of(fit$recipe)
  plots <- c(family$plots, if (learner_of(fit$recipe)$linear) family$linear_plots)
  c(plots, terms = if (!family$by_class) plot_terms)
}

has_leverage <- function(fit) {
  learner_of(fit$recipe)$linear && !is.null(family_of(fit$recipe)$linear_plots$leverage)
}

# A learner that would otherwise predict each row from itself has a `diagnostic_fitted()`.
diagnostic_response <- function(fit, dataset) {
  own <- learner_of(fit$recipe)$diagnostic_fitted
  if (is.null(own)) fitted_response(fit, dataset) else as_response(own(fit), fit)
}

# A row for each training row that has a fitted value. `standardize` adds `leverage`,
# `standardized` and `cook`.
residual_table <- function(fit, standardize = FALSE) {
  dataset <- fit_dataset(fit)
  response <- diagnostic_response(fit, dataset)
  table <- data.frame(
    row = dataset$rows, fitted = shape_response(response, fit, "response"),
    residual = compute_residuals(dataset, response, "pearson")
  )
  if (standardize) {
    table$leverage <- if (has_leverage(fit)) leverages(fit) else 0
    df <- sum(table$leverage)
    variance <- sum(table$residual^2, na.rm = TRUE) / (sum(!is.na(table$residual)) - df)
    if (!family_of(dataset)$least_squares) variance <- 1
    remainder <- ifelse(table$leverage < 1 - 1e-8, 1 - table$leverage, NA)
    table$standardized <- table$residual / sqrt(max(variance, 1e-300) * remainder)
    table$cook <- table$standardized^2 * table$leverage / (remainder * max(df, 1e-300))
  }
  table[!is.na(table$residual), ]
}

row_labels <- function(fit, rows) {
  shorten(as.character(row_names(fit$data$table)[rows]), 20L)
}

check_plottable <- function(values) {
  if (sum(is.finite(values)) < 2L) {
    fail("The model fits its rows exactly, which leaves no residuals to check.")
  }
}

# Points at `x` and `y`, with the three highest in `extremity` named.
residual_scatter <- function(fit, table, x, y, extremity, mapping = NULL) {
  table <- cbind(table, x = x, y = y, extremity = extremity)
  table <- table[is.finite(table$x) & is.finite(table$y), ]
  check_plottable(table$y)
  extreme <- order(table$extremity, decreasing = TRUE)
  named <- table[utils::head(extreme, 3L), ]
  named$side <- ifelse(named$x > mean(range(table$x)), 1, 0)
  named$lift <- label_lifts(named$x / diff(range(table$x)), named$y / diff(range(table$y)))
  named$label <- paste0("   ", row_labels(fit, named$row), "   ")
  shown <- table[union(thin_rows(nrow(table)), utils::head(extreme, 200L)), ]
  new_plot(shown, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_point(mapping, colour = colour_of("blue"), alpha = point_alpha(nrow(shown))) +
    ggplot2::geom_text(
      ggplot2::aes(label = .data$label, hjust = .data$side, vjust = .data$lift), named,
      size = 3, colour = "grey20", check_overlap = TRUE
    ) +
    ggplot2::scale_y_continuous(expand = ggplot2::expansion(0.08))
}

# Of points so close that a label would cover another, the highest is labelled above and the lowest
# below. `x` and `y` are in units of the panel.
label_lifts <- function(x, y) {
  is_near <- abs(outer(x, x, `-`)) < 0.25 & abs(outer(y, y, `-`)) < 0.05
  crowd <- which(rowSums(is_near, na.rm = TRUE) > 1L)
  crowd <- crowd[order(y[crowd])]
  replace(rep(0.5, length(x)), crowd, seq(1.6, -0.6, length.out = length(crowd)))
}

smooth_layer <- function(curve) {
  ggplot2::geom_line(data = curve, colour = colour_of("vermilion"), linewidth = 0.9)
}

zero_line <- function() ggplot2::geom_hline(yintercept = 0, colour = "grey40", linetype = "dashed")

diagnostic_labels <- function(fit, title, advice, x, y, caption = NULL) {
  outcome <- shorten(outcome_name(fit$recipe$spec), 30L)
  ggplot2::labs(
    title = paste0(title, ": ", outcome), subtitle = wrap_text(advice, 80L), x = x, y = y,
    caption = if (!is.null(caption)) wrap_text(caption)
  )
}

plot_residuals <- function(fit) {
  table <- residual_table(fit)
  is_plain <- family_of(fit$recipe)$least_squares && is.null(fit$data$weights)
  advice <- if (fit$recipe$learner == "tree") {
    "Each leaf's residuals average zero, so compare their spread"
  } else {
    "A curve suggests a missing term or transformation"
  }
  residual_scatter(fit, table, table$fitted, table$residual, abs(table$residual)) +
    zero_line() +
    smooth_layer(smooth_curve(table$fitted, table$residual)) +
    diagnostic_labels(
      fit, "Residuals against fitted values", advice,
      "Fitted value", if (is_plain) "Residual" else "Pearson residual"
    )
}

plot_quantiles <- function(fit) {
  table <- residual_table(fit, standardize = TRUE)
  quartiles <- stats::quantile(table$standardized, c(0.25, 0.75), na.rm = TRUE, names = FALSE)
  line <- c(mean(quartiles), diff(quartiles) / (2 * stats::qnorm(0.75)))
  draw_quantiles(fit, table, line, "errors that are not normal", "Standardised residual")
}

# Quantile residuals are standard normal, so a line through their quartiles would hide
# overdispersion.
plot_count_quantiles <- function(fit) {
  table <- residual_table(fit)
  y <- fit$data$y[match(table$row, fit$data$rows)]
  table$standardized <- count_quantile_residuals(y, table$fitted, fit$seed)
  draw_quantiles(fit, table, 0:1, "counts that are not Poisson", "Randomised quantile residual")
}

draw_quantiles <- function(fit, table, line, departure, label) {
  table <- table[order(table$standardized, na.last = NA), ]
  normal <- stats::qnorm(stats::ppoints(nrow(table)))
  residual_scatter(fit, table, normal, table$standardized, abs(table$standardized)) +
    ggplot2::geom_abline(intercept = line[1L], slope = line[2L], colour = colour_of("vermilion")) +
    diagnostic_labels(
      fit, "Normal quantile plot", paste("Points off the line mean", departure), "Normal quantile",
      label
    )
}

# Dunn and Smyth's (1996): a uniform draw within the step of the distribution function at each
# count, as a normal quantile. Each row works in its nearer tail, on the log scale.
count_quantile_residuals <- function(y, mean, seed) {
  share <- with_stream(seed, streams$learner, stats::runif(length(y)))
  y <- round(y)
  is_low <- y <= mean
  beyond <- ifelse(
    is_low, stats::ppois(y - 1, mean, log.p = TRUE), stats::ppois(y, mean, FALSE, log.p = TRUE)
  )
  within <- stats::dpois(y, mean, log = TRUE) + log(share)
  tail <- pmax(beyond, within) + log1p(exp(-abs(beyond - within)))
  ifelse(is_low, 1, -1) * stats::qnorm(pmin(tail, 0), log.p = TRUE)
}

plot_spread <- function(fit) {
  table <- residual_table(fit, standardize = TRUE)
  size <- sqrt(abs(table$standardized))
  residual_scatter(fit, table, table$fitted, size, size) +
    smooth_layer(smooth_curve(table$fitted, size)) +
    ggplot2::expand_limits(y = 0) +
    diagnostic_labels(
      fit, "Spread against fitted values", "A trend means that the variance is not as assumed",
      "Fitted value", "Root of the standardised residual's size"
    )
}

plot_leverage <- function(fit) {
  table <- residual_table(fit, standardize = TRUE)
  exact <- row_labels(fit, table$row[is.na(table$standardized)])
  high <- 2 * mean(table$leverage)
  size <- ggplot2::aes(size = .data$cook)
  residual_scatter(fit, table, table$leverage, table$standardized, table$cook, size) +
    zero_line() +
    ggplot2::geom_vline(xintercept = high, colour = "grey40", linetype = "dotted") +
    ggplot2::scale_size(name = "Cook's distance", range = c(1, 6)) +
    diagnostic_labels(
      fit, "Residuals against leverage",
      "Large points move the fit most. The dotted line is at twice the mean leverage",
      "Leverage", "Standardised residual",
      if (length(exact) > 0L) paste("Not shown, as their leverage is 1: rows", name_some(exact))
    )
}

# The residual of one row of classes says little, so rows are averaged in bins of probability.
plot_binned_residuals <- function(fit) {
  dataset <- fit_dataset(fit)
  response <- diagnostic_response(fit, dataset)
  classes <- if (family_of(dataset)$by_class) utils::head(seq_along(fit$levels), 16L) else 2L
  bins <- bind_panels(lapply(classes, function(class) {
    bin_residuals(response[, class], as.integer(dataset$y) == class, row_weights(dataset))
  }), fit$levels[classes])
  new_plot(bins, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_linerange(
      ggplot2::aes(ymin = -.data$margin, ymax = .data$margin),
      colour = "grey80", linewidth = 1.5
    ) +
    zero_line() +
    ggplot2::geom_point(colour = colour_of("blue")) +
    spaced_facets() +
    diagnostic_labels(
      fit, "Binned residuals", "If the probabilities are right, 95% of the bins lie in their bars",
      "Mean fitted probability", "Observed share less fitted probability",
      if (length(fit$levels) > 16L) "The first 16 classes are shown."
    )
}

bin_residuals <- function(probability, observed, weights) {
  count <- min(ceiling(sqrt(length(probability))), 40L)
  # Equal probabilities share a bin, whatever the order of the rows.
  bin <- ceiling(count * rank(probability, na.last = "keep") / length(probability))
  parts <- weights * cbind(1, probability, observed, weights * probability * (1 - probability))
  sums <- unname(rowsum(parts[!is.na(bin), , drop = FALSE], bin[!is.na(bin)]))
  data.frame(
    x = sums[, 2L] / sums[, 1L], y = (sums[, 3L] - sums[, 2L]) / sums[, 1L],
    margin = 1.96 * sqrt(pmax(sums[, 4L], 0)) / sums[, 1L]
  )
}
