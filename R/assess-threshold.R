# Deciding between two classes at a threshold. The second class is the event.

# `x` has the name of a family.
check_threshold <- function(threshold, x, several = FALSE) {
  family <- family_of(x)
  if (!is.null(threshold) && is.null(family$decide)) {
    fail("{.arg threshold} is for two classes, not for a {.val {family$alias}} outcome.")
  }
  threshold <- check_number(threshold, 0, 1, several = several, null = TRUE)
  if (!is.null(threshold)) sort(unique(threshold))
}

# A response that is certain of the class decided on.
decide_event <- function(response, threshold) {
  is_event <- response[, 2L] > threshold
  response[] <- 0
  response[, 1L] <- !is_event
  response[, 2L] <- is_event
  response
}

decided_class <- function(response, fit, threshold) {
  if (!is.null(threshold)) response <- family_of(fit$recipe)$decide(response, threshold)
  likeliest_class(response, fit)
}

predict_decision <- function(fit, new, ..., threshold = NULL) {
  threshold <- check_threshold(threshold, fit$recipe)
  lapply(predict_scores(fit, new$x, new$rows, new$offset, ...), function(scores) {
    decided_class(as_response(scores, fit), fit, threshold)
  })
}

# The share of rows decided rightly, among those whose `side` ("truth" or "decision") `is_event`.
rate_metric <- function(side, is_event, undefined) {
  sides <- function(y, estimates) {
    list(truth = unclass(y) == 2L, decision = estimates[, 1L, 2L] > estimates[, 1L, 1L])
  }
  among <- function(y, estimates) sides(y, estimates)[[side]] == is_event
  score <- function(scored, estimates) {
    own <- sides(scored$y, estimates)
    weights <- scored$weights * (own[[side]] == is_event)
    if (!any(weights > 0)) fail(undefined)
    is_right <- own$truth == own$decision
    rate <- sum(weights[is_right]) / sum(weights)
    influence_scores(rate, weights * (is_right - rate) / sum(weights), scored)
  }
  new_metric(score = score, sign = -1, range = c(0, 1), among = among, decides = TRUE)
}

describe_threshold <- function(threshold, scored, kind) {
  c(
    sprintf(
      "The event is %s, predicted where its probability is above %s.", levels(scored$y)[2L],
      if (length(threshold) > 1L) "the threshold" else format_number(threshold %||% 0.5)
    ),
    if (length(threshold) > 1L) "The best of several thresholds looks a little better than it is."
  )
}

# At each of the `thresholds`, the shares of all rows that are true and false positives, and the
# share that are events.
positive_shares <- function(part, thresholds) {
  is_event <- unclass(part$y) == 2L
  passed <- findInterval(part$response[, 2L], thresholds, left.open = TRUE) + 1L
  shares <- part$weights / sum(part$weights)
  above <- function(shares) rev(cumsum(rev(sum_by(shares, passed, length(thresholds) + 1L))))[-1L]
  list(
    true = above(shares * is_event), false = above(shares * !is_event),
    events = sum(shares[is_event])
  )
}
