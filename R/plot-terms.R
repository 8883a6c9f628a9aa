# Partial residuals: what is left of the outcome once every other predictor is allowed for.

plot_terms <- function(fit, terms = NULL) {
  dataset <- fit_dataset(fit)
  inputs <- term_inputs(fit$recipe$spec)
  wanted <- plotted_inputs(fit, inputs, terms)
  shown <- if (is.null(terms)) utils::head(wanted, 12L) else wanted
  variables <- lapply(shown, input_variable, fit, dataset)
  effects <- input_effects(fit, inputs, shown)
  working <- working_residuals(fit, dataset)
  axes <- panel_axes(variables)
  panels <- Map(term_panel, variables, axes$positions, effects, MoreArgs = working)
  layer <- function(name) bind_panels(lapply(panels, `[[`, name), fit$recipe$spec$inputs[shown])
  is_linear <- learner_of(fit$recipe)$linear
  points <- layer("points")
  curves <- layer("curves")
  by_curve <- ggplot2::aes(colour = .data$curve)
  new_plot(points, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_point(colour = "grey55", size = 1, alpha = point_alpha(nrow(points))) +
    ggplot2::geom_line(by_curve, curves[!curves$is_level, ], linewidth = 0.8) +
    ggplot2::geom_point(by_curve, curves[curves$is_level, ], shape = 3L, size = 2.5, stroke = 1) +
    discrete_colours(2L) +
    axes$layers +
    # A working residual is huge where the fitted variance is tiny, and would flatten the curves.
    (if (is_linear && !family_of(dataset)$least_squares) {
      ggplot2::coord_cartesian(ylim = range(curves$y) + c(-5, 5))
    }) +
    diagnostic_labels(
      fit, if (is_linear) "Partial residuals" else "Residuals against predictors",
      "Where the smooth leaves the fitted shape, the model misses a curve",
      NULL, if (is_linear) "Partial residual" else "Residual",
      if (length(shown) < length(wanted)) {
        sprintf("%d of %d predictors. Name others in `terms`.", length(shown), length(wanted))
      }
    )
}

# For each term, the positions of the input columns that it reads.
term_inputs <- function(spec) {
  reads <- as.list(match(spec$variables, spec$inputs))
  reads[spec$call_at] <- lapply(spec$calls, function(call) {
    which(spec$inputs %in% value_names(call))
  })
  inputs <- reads[first_variables(spec)]
  wide <- lengths(spec$terms) > 1L
  inputs[wide] <- lapply(spec$terms[wide], function(term) unique(unlist(reads[term])))
  inputs
}

# `x` and `I(x^2)` share one panel. A matrix column has no axis to go on.
plotted_inputs <- function(fit, inputs, terms) {
  spec <- fit$recipe$spec
  wanted <- if (is.null(terms)) {
    unlist(inputs[selected_positions(fit)[[1L]]]) %||% seq_along(spec$inputs)
  } else {
    is_input <- terms %in% spec$inputs
    others <- match_terms(terms[!is_input], spec, "terms")
    c(match(terms[is_input], spec$inputs), unlist(inputs[others]))
  }
  wanted <- unique(wanted[!endsWith(fit$blueprint$kinds[wanted], "columns")])
  if (length(wanted) == 0L) fail("The model has no predictor of one column to plot against.")
  wanted
}

input_variable <- function(input, fit, dataset) {
  column <- input_columns(dataset$x, input)[[1L]]
  fills <- fit$blueprint$fills
  variable <- axis_variable(if (is.null(fills)) column else fill_column(column, fills[[input]]))
  # factor(x) makes levels of a numeric column.
  as_factor <- paste0(c("factor(", "as.factor("), fit$recipe$spec$inputs[input], ")")
  if (any(as_factor %in% fit$recipe$spec$variables)) factor(variable) else variable
}

# Each input's centred share of the linear predictor, from the terms that read it alone.
input_effects <- function(fit, inputs, shown) {
  if (!learner_of(fit$recipe)$linear) {
    return(rep(list(numeric(fit$nobs)), length(shown)))
  }
  train <- fit_training(fit)
  coefficients <- chosen_coefficients(fit)
  owner <- vapply(inputs, function(read) if (length(read) == 1L) read else 0L, 0L)
  lapply(shown, function(input) {
    is_own <- c(FALSE, owner[train$design$assign] == input)
    effect <- linear_predictor(coefficients * is_own, train$design)
    effect - stats::weighted.mean(effect, train$weights)
  })
}

# Residuals on the scale of a linear fit's link, and the weights that go with them.
working_residuals <- function(fit, dataset) {
  residuals <- compute_residuals(dataset, diagnostic_response(fit, dataset), "response")
  weights <- working_weights(fit, dataset)
  list(residuals = residuals * row_weights(dataset) / weights, weights = weights)
}

term_panel <- function(variable, positions, effect, residuals, weights) {
  rows <- which(is.finite(positions + residuals))
  if (length(rows) == 0L) fail("No row has both a residual and a value of a term to plot.")
  x <- positions[rows]
  is_level <- is.factor(variable) || all(x == x[1L])
  trend <- (if (is_level) level_means else smooth_curve)(x, residuals[rows], weights[rows])
  shape <- level_means(x, effect[rows], weights[rows])
  # Smoothing the residuals alone keeps the smoother's bias from looking like a lack of fit.
  under <- shape
  if (!is_level) under <- stats::approx(shape, xout = trend$x, rule = 2L, ties = "ordered")
  trend$y <- trend$y + under$y
  shape <- shape[thin_rows(nrow(shape), 500L), ]
  curve <- rep(c("Fitted", "Smooth"), c(nrow(shape), nrow(trend)))
  points <- list(x = spread_levels(x, variable), y = effect[rows] + residuals[rows])
  list(
    points = new_frame(slice_rows(points, thin_rows(length(rows), 2000L))),
    curves = cbind(rbind(shape, trend), curve = curve, is_level = is_level)
  )
}
