# Plots of penalised fits.

# The lambdas that a log axis can show: not zero, nor a ridge's distant null model.
plotted_lambdas <- function(lambda) {
  shown <- lambda > 0
  if (length(lambda) > 2L && lambda[1L] > 1e5 * lambda[2L]) shown[1L] <- FALSE
  shown
}

lambda_axis <- function(...) {
  ggplot2::scale_x_log10(labels = function(breaks) format_number(breaks, 3L), ...)
}

tuning_plots <- function(fit) {
  if (length(fit$model$path$lambda) > 1L) {
    list(tuning = if (is.null(fit$tuning$gamma)) plot_lambda_tuning else plot_relaxed_tuning)
  } else if (length(fit$recipe$settings$relax) > 1L) {
    list(tuning = plot_gamma_tuning)
  }
}

# The axis along the top, from rows of the tuning table with a lambda each.
nonzero_axis <- function(table) {
  at <- unique(round(seq(1, nrow(table), length.out = 7L)))
  ggplot2::dup_axis(
    name = "Non-zero coefficients", breaks = table$lambda[at], labels = table$size[at]
  )
}

plot_lambda_tuning <- function(fit) {
  rows <- which(fit$tuning$alpha == fit$model$alpha)
  marks <- rule_marks(fit, rows)
  table <- fit$tuning[rows[plotted_lambdas(fit$tuning$lambda[rows])], ]
  fit$tuning$lambda <- pmin(pmax(fit$tuning$lambda, min(table$lambda)), max(table$lambda))
  plot_tuning(fit, "lambda", "lambda (a simpler model to the right)", marks, table) +
    lambda_axis(sec.axis = if (fit$model$alpha > 0) nonzero_axis(table) else ggplot2::waiver())
}

# A curve for each gamma, and a point where each rule lands.
plot_relaxed_tuning <- function(fit) {
  rows <- which(fit$tuning$alpha == fit$model$alpha)
  marks <- rule_marks(fit, rows)
  table <- fit$tuning
  table$gamma <- factor(table$gamma)
  points <- cbind(table[marks, ], rule = factor(names(marks), names(marks)))
  table <- table[rows, ]
  steps <- unique(table$lambda)
  table <- table[table$lambda %in% steps[plotted_lambdas(steps)] & is.finite(table$estimate), ]
  points$lambda <- pmin(pmax(points$lambda, min(table$lambda)), max(table$lambda))
  refits <- fit$model$refits$lambda
  new_plot(table, ggplot2::aes(.data$lambda, .data$estimate)) +
    ggplot2::geom_ribbon(
      ggplot2::aes(
        ymin = .data$estimate - .data$std.error, ymax = .data$estimate + .data$std.error
      ),
      table[table$gamma == points$gamma[1L] & is.finite(table$std.error), ],
      fill = colour_of("grey"), alpha = 0.25
    ) +
    ggplot2::geom_line(ggplot2::aes(colour = .data$gamma), linewidth = 0.7) +
    ggplot2::geom_point(ggplot2::aes(shape = .data$rule), points, size = 3, stroke = 1) +
    ggplot2::scale_shape_manual(name = NULL, values = c(1L, 4L)) +
    discrete_colours(nlevels(table$gamma), "gamma (0 is the refit)") +
    lambda_axis(sec.axis = nonzero_axis(table[!duplicated(table$lambda), ])) +
    ggplot2::guides(colour = ggplot2::guide_legend(order = 1L)) +
    ggplot2::theme(
      legend.box = "vertical", legend.margin = ggplot2::margin(),
      legend.spacing.y = ggplot2::unit(0, "pt")
    ) +
    ggplot2::labs(
      x = "lambda (a simpler model to the right)", y = metric_label(fit$recipe$metric),
      title = fit_heading(fit),
      subtitle = paste0("By ", fit$resampling, ", with one standard error about the best gamma"),
      caption = if (length(refits) < length(steps)) {
        "Where only gamma = 1 goes on, a refit has too many columns or infinite coefficients."
      }
    )
}

plot_gamma_tuning <- function(fit) {
  rows <- which(fit$tuning$alpha == fit$model$alpha)
  plot_tuning(fit, "gamma", "gamma (0 is the refit)", rule_marks(fit, rows), fit$tuning[rows, ])
}

# The best lambda's error at each alpha.
plot_alpha_tuning <- function(fit) {
  best <- vapply(split(seq_len(nrow(fit$tuning)), fit$tuning$alpha), function(rows) {
    choose_candidate(fit$tuning, fit$recipe$metric, "min", rows)
  }, 0L, USE.NAMES = FALSE)
  plot_tuning(
    fit, "alpha", "alpha, each at its best lambda", rule_marks(fit, best)[1L], fit$tuning[best, ]
  )
}

# `labels` is how many of the paths are named and coloured.
plot_path <- function(fit, labels = 7) {
  labels <- check_number(labels, 0, 40, whole = TRUE)
  has_sets <- !is.null(fit$recipe$settings$sets)
  curves <- if (has_sets) set_curves(fit) else path_curves(fit)
  named <- utils::head(levels(curves$term), labels)
  main <- curves[curves$term %in% named, ]
  main$term <- droplevels(main$term)
  ends <- main[main$lambda == min(curves$lambda, Inf), ]
  gap <- diff(range(curves$value, 0)) * 0.05 * ceiling(nlevels(curves$class) / 2)
  ends$at <- stats::ave(ends$value, ends$class, FUN = function(value) spread_apart(value, gap))
  span <- diff(log10(range(fit$model$path$lambda[plotted_lambdas(fit$model$path$lambda)])))
  ends$beside <- ends$lambda * 10^(-0.04 * span)
  room <- 0.06 + 0.02 * max(nchar(named), 0L) * min(nlevels(curves$class), 2L)
  chosen <- if (!is.null(fit$model$rules)) intersect(resolve_lambda(fit, NULL), curves$lambda)

  new_plot(main, ggplot2::aes(.data$lambda, .data$value, group = .data$term)) +
    ggplot2::geom_line(
      data = curves[!curves$term %in% named, ], colour = "grey75", linewidth = 0.3
    ) +
    ggplot2::geom_vline(xintercept = as.double(chosen), linetype = "dashed", colour = "grey30") +
    ggplot2::geom_line(ggplot2::aes(colour = .data$term), linewidth = 0.7) +
    ggplot2::geom_segment(
      ggplot2::aes(xend = .data$beside, yend = .data$at, colour = .data$term), ends,
      linewidth = 0.25
    ) +
    ggplot2::geom_text(
      ggplot2::aes(.data$beside, .data$at, label = .data$term, colour = .data$term), ends,
      hjust = 1.03, size = 3.1
    ) +
    (if (nlevels(curves$class) > 1L && nrow(curves) > 0L) ggplot2::facet_wrap("class", ncol = 2L)) +
    lambda_axis(expand = ggplot2::expansion(c(room, 0.03))) +
    discrete_colours(length(named)) +
    ggplot2::theme(legend.position = "none") +
    ggplot2::labs(
      x = "lambda (a simpler model to the right)",
      y = if (has_sets) "SD of its contribution" else "Coefficient per standard deviation",
      title = paste(
        if (has_sets) "Paths of the terms for" else "Coefficient paths for",
        shorten(outcome_name(fit$recipe$spec), 45L)
      ),
      subtitle = if (length(chosen) > 0L) "The dashed line marks the chosen lambda",
      caption = attr(curves, "caption")
    )
}

# The standardised paths of the `most` largest coefficients, with terms in that order.
path_curves <- function(fit, most = 150L) {
  path <- fit$model$path
  train <- moment_training(fit)
  responses <- nrow(path$intercepts)
  column <- path$variables %/% responses + 1L
  values <- path$values * sqrt(design_variances(train$design, train$weights))[column]
  totals <- sum_by(abs(values), column, length(fit$blueprint$names))
  drawn <- utils::head(order(totals, decreasing = TRUE), min(most, sum(totals > 0)))
  shown <- which(plotted_lambdas(path$lambda))
  step <- rep(seq_along(path$ends), path_sizes(path))
  cells <- cbind(match(step, shown), match(column, drawn), path$variables %% responses + 1L)
  kept <- stats::complete.cases(cells)
  grid <- array(0, c(length(shown), length(drawn), responses))
  grid[cells[kept, , drop = FALSE]] <- values[kept]
  curves <- expand.grid(
    lambda = path$lambda[shown], term = as_labels(shorten(fit$blueprint$names[drawn], 22L)),
    class = as_labels(if (responses > 1L) fit$levels else "all")
  )
  curves$value <- as.vector(grid)
  with_path_count(curves, sum(totals > 0), most)
}

with_path_count <- function(curves, count, most) {
  if (count > most) {
    attr(curves, "caption") <- sprintf("The %d largest of %d paths are drawn.", most, count)
  }
  curves
}

# The same for a group lasso's sets: the standard deviation of each one's part of the links.
set_curves <- function(fit, most = 150L) {
  path <- fit$model$path
  train <- moment_training(fit)
  responses <- nrow(path$intercepts)
  column <- path$variables %/% responses + 1L
  labels <- set_labels(fit$recipe$settings$sets, train$spec)
  leader <- set_leaders(fit$recipe$settings$sets, train$spec)[fit$blueprint$assign[column]]
  steps <- length(path$lambda)
  place <- rep(seq_len(steps) - 1L, path_sizes(path)) * responses + path$variables %% responses + 1L
  entries <- split(seq_along(column), leader)
  sizes <- vapply(entries, function(own) {
    columns <- sort(unique(column[own]))
    slopes <- matrix(0, length(columns), steps * responses)
    slopes[cbind(match(column[own], columns), place[own])] <- path$values[own]
    x <- weighted_columns(train$design, columns, train$weights / sum(train$weights), TRUE)
    sqrt(pmax(colSums(matrix(slopes * (crossprod(x) %*% slopes), ncol = steps)), 0))
  }, numeric(steps))
  drawn <- utils::head(order(colSums(sizes), decreasing = TRUE), most)
  shown <- plotted_lambdas(path$lambda)
  curves <- expand.grid(
    lambda = path$lambda[shown], class = as_labels("all"),
    term = as_labels(shorten(labels[as.integer(names(entries))[drawn]], 22L))
  )
  curves$value <- as.vector(sizes[shown, drawn])
  with_path_count(curves, length(entries), most)
}

# The nearest heights to `at` that are at least `gap` apart.
spread_apart <- function(at, gap) {
  if (length(at) < 2L) {
    return(at)
  }
  order <- order(at)
  steps <- gap * seq_along(at)
  replace(at, order, stats::isoreg(at[order] - steps)$yf + steps)
}
