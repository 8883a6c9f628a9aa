# Training and validation error against one setting. `marks` are named rows of the tuning table.
plot_tuning <- function(fit, setting, label = setting, marks = rule_marks(fit),
                        table = fit$tuning) {
  metric <- metric_label(fit$recipe$metric)
  held_out <- if (fit$resampling == "out-of-bag rows") "Out of bag" else "Validation"
  curves <- data.frame(
    x = table[[setting]], value = c(table$estimate, table$train),
    error = c(table$std.error, rep(NA, nrow(table))),
    curve = factor(rep(c(held_out, "Training"), each = nrow(table)), c(held_out, "Training"))
  )
  curves <- curves[is.finite(curves$value), ]
  lines <- data.frame(x = fit$tuning[[setting]][marks], rule = factor(names(marks), names(marks)))
  new_plot(curves, ggplot2::aes(.data$x, .data$value)) +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = .data$value - .data$error, ymax = .data$value + .data$error),
      curves[is.finite(curves$error), ],
      fill = colour_of("blue"), alpha = 0.18
    ) +
    ggplot2::geom_vline(
      ggplot2::aes(xintercept = .data$x, linetype = .data$rule), lines,
      colour = "grey30"
    ) +
    ggplot2::geom_line(ggplot2::aes(colour = .data$curve), linewidth = 0.8) +
    (if (nrow(table) <= 30L) ggplot2::geom_point(ggplot2::aes(colour = .data$curve))) +
    discrete_colours(2L) +
    ggplot2::scale_linetype_manual(name = NULL, values = c("dashed", "dotted")) +
    ggplot2::guides(colour = ggplot2::guide_legend(order = 1L)) +
    ggplot2::labs(
      x = label, y = metric,
      title = fit_heading(fit),
      subtitle = paste0("By ", fit$resampling, ", with a band of one standard error")
    )
}

# Where the two rules land. `among` is as in `choose_candidate()`.
rule_marks <- function(fit, among = seq_len(nrow(fit$tuning))) {
  c(
    Best = choose_candidate(fit$tuning, fit$recipe$metric, "min", among),
    `Simplest within one standard error` = choose_candidate(
      fit$tuning, fit$recipe$metric, "1se", among
    )
  )
}

is_tuned <- function(fit) sum(!is.na(fit$tuning$estimate)) > 1L

fit_heading <- function(fit) {
  paste(learner_of(fit$recipe)$title(fit), "for", shorten(outcome_name(fit$recipe$spec), 45L))
}
