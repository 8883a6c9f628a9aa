# Plots of a forest.

plot_forest_error <- function(fit) {
  curve <- out_of_bag_curve(fit)
  if (nrow(curve) == 0L) fail("No row is out of bag, so there is no out-of-bag error to draw.")
  final <- curve[nrow(curve), ]
  new_plot(curve, ggplot2::aes(.data$trees, .data$estimate)) +
    ggplot2::geom_hline(yintercept = final$estimate, linetype = "dotted", colour = "grey30") +
    (if (nrow(curve) > 1L) ggplot2::geom_line(colour = colour_of("blue"), linewidth = 0.8)) +
    ggplot2::geom_point(data = final, colour = colour_of("blue")) +
    ggplot2::scale_x_continuous(breaks = whole_breaks) +
    ggplot2::labs(
      x = "Trees", y = paste("Out-of-bag", metric_label(fit$recipe$metric)),
      title = fit_heading(fit), subtitle = "Once the curve is flat, more trees will not help"
    )
}

# The out-of-bag error of the first trees, at counts that are closer together where it falls fast.
out_of_bag_curve <- function(fit, points = 60L) {
  train <- fit_training(fit)
  problem <- tree_problem(train, fit$recipe$settings)
  bagging <- forest_bagging(train, fit$recipe$settings)
  trees <- fit$model$trees
  ends <- unique(round(seq(1, sqrt(length(trees)), length.out = points)^2))
  starts <- c(0, ends[-length(ends)])
  estimate <- numeric(length(ends))
  total <- NULL
  for (i in seq_along(ends)) {
    block <- trees[(starts[i] + 1):ends[i]]
    sums <- from_core(forest_out_of_bag(block, problem, bagging, starts[i], train$threads))
    total <- if (is.null(total)) sums else Map(`+`, total, sums)
    response <- tally_response(total, fit$model, nlevels(train$y))
    estimate[i] <- score_out_of_bag(response, train)$estimate
  }
  data.frame(trees = ends, estimate = estimate)[is.finite(estimate), ]
}

plot_forest_tuning <- function(fit) {
  plot_tuning(fit, "mtry", "Candidates at each split (mtry)", c(Best = which(fit$tuning$chosen))) +
    ggplot2::scale_x_continuous(breaks = whole_breaks)
}
