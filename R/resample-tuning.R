#' The candidates that a fit chose among
#'
#' @param fit A honestfit fit.
#' @return A data frame with a row for each candidate: its settings, `train` (the metric on the
#'   training rows), `estimate` and `std.error` (the metric on held-out or out-of-bag rows) and
#'   `chosen`. The chosen row's `estimate` is optimistic, because it was picked for being the
#'   best; [cross_validate()] gives an honest one.
#' @examples
#' set.seed(1)
#' head(tuning(fit_lasso(mpg ~ ., mtcars)))
#' @export
tuning <- function(fit) {
  fit <- as_current_fit(fit)
  own <- learner_of(fit$recipe)$tuning
  own_copy(if (is.null(own)) fit$tuning else own(fit))
}

# `settings` is a named list of vectors. `scores` is from `score_estimates()`, or NULL.
new_tuning <- function(settings, train, scores, chosen) {
  none <- rep(NA_real_, length(train))
  new_frame(c(settings, list(
    train = train, estimate = scores$estimate %||% none, std.error = scores$std.error %||% none,
    chosen = seq_along(train) %in% chosen
  )))
}

new_frame <- function(columns, class = NULL) {
  attributes(columns) <- list(
    names = names(columns), row.names = .set_row_names(length(columns[[1L]])),
    class = c(class, "data.frame")
  )
  columns
}

# `among` lists the candidates from the simplest to the most complex, and ties go to the simpler.
choose_candidate <- function(scores, metric, rule, among = seq_along(scores$estimate)) {
  loss <- metric_sign(metric) * scores$estimate[among]
  if (!any(is.finite(loss))) {
    fail("The metric {.val {metric_label(metric)}} is not a finite number for any candidate.")
  }
  best <- which.min(loss)
  margin <- scores$std.error[among][best]
  if (rule == "1se" && is.finite(margin)) best <- which(loss <= loss[best] + margin)[1L]
  among[best]
}

# The metric of candidates on the rows that they were fitted to.
training_scores <- function(train, estimates) {
  scored <- scored_rows(train[c("y", "weights", "family")])
  scored$unit[] <- 1L
  score_estimates(train$metric, scored, estimates)$estimate
}
