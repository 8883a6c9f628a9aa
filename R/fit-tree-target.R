# What trees make of a family's outcome. A family that they can take has one of these as `trees`.
#   check(y)             stops if they cannot take this outcome
#   outcome(rows, settings)   the core's `Outcome` for a dataset: `y`, `classes` and any `expected`
#   is_learnt            whether a row's part of that depends on the other rows
#   min_split(rows)      a forest's default for that many rows
#   loss(outputs, problem)    each row's, for a matrix of what leaves hold; called `loss_name`
#   slope(rows, response)     what a forest's mean is multiplied by, given the out-of-bag rows'; or
#                        NULL for nothing
#   score(rows, response)     the `estimate` and `std.error` of the metric on held-out rows
#   impurity(settings), title   the names of what splits lower, and of one tree
#   columns(response, fit), label(response, fit)   what nodes predict, for a table and in words
new_tree_target <- function(outcome, min_split, loss, loss_name, impurity, title, label,
                            check = function(y) NULL, is_learnt = FALSE,
                            slope = function(rows, response) NULL, score = score_response,
                            columns = prediction_columns) {
  as.list(environment())
}

tree_target <- function(x) family_of(x)$trees

score_response <- function(rows, response) {
  score_estimates(rows$metric, scored_rows(rows), as_estimates(response))
}

mean_target <- function() {
  new_tree_target(
    outcome = function(rows, settings) list(y = rows$y, classes = 0L),
    min_split = function(rows) 6L,
    loss = function(outputs, problem) (outputs[, 1L] - problem$y)^2, loss_name = "mse",
    impurity = function(settings) "RSS", title = "Regression tree",
    label = function(response, fit) format_apart(response, diff(range(response)))
  )
}

class_target <- function() {
  new_tree_target(
    # Under Gini, two classes are grown as the mean of 0 and 1, which gives the same splits faster.
    outcome = function(rows, settings) {
      is_mean <- nlevels(rows$y) == 2L && settings$split == "gini"
      list(y = as.integer(rows$y) - 1, classes = if (is_mean) 0L else nlevels(rows$y))
    },
    min_split = function(rows) 2L, loss_name = "Brier score", title = "Classification tree",
    loss = function(outputs, problem) {
      brier_losses(problem$y + 1, as_estimates(leaf_response(outputs, 2L)))[, 1L]
    },
    impurity = function(settings) c(gini = "Gini impurity", entropy = "entropy")[[settings$split]],
    label = function(response, fit) {
      likeliest <- max.col(response, "first")
      share <- response[cbind(seq_along(likeliest), likeliest)]
      sprintf("%s %.0f%%", shorten(fit$levels, 20L)[likeliest], 100 * share)
    }
  )
}

# Trees are grown on the martingale residuals of the model with no predictors, which are the scores
# of the log-rank test, and a leaf holds a log relative hazard.
hazard_target <- function() {
  new_tree_target(
    check = check_plain_survival, outcome = null_residuals, is_learnt = TRUE,
    # One time to an event says little, so nodes grow with the data.
    min_split = function(rows) as.integer(max(15, 2 * sqrt(rows))),
    loss = function(outputs, problem) {
      events <- problem$y + problem$expected
      poisson_deviance(events, events - problem$expected * exp(outputs[, 1L]))
    },
    loss_name = "Poisson deviance", slope = hazard_slope, score = score_hazards,
    impurity = function(settings) "squared martingale residuals", title = "Survival tree",
    columns = function(response, fit) {
      c(prediction_columns(response, fit), list(.median = median_times(response, fit)))
    },
    label = function(response, fit) {
      medians <- median_times(response, fit)
      paste0(
        "risk ", format_number(prediction_columns(response, fit)$.fitted, 3L),
        ifelse(is.na(medians), "", paste(", median", format_number(medians, 3L)))
      )
    }
  )
}

check_plain_survival <- function(y) {
  lacking <- c(
    if (any(is.finite(y[, "start"]))) "start-stop rows",
    if (any(y[, "stratum"] != y[1L, "stratum"])) "strata"
  )
  if (length(lacking) > 0L) {
    fail(c(
      "Trees and forests take right-censored times, {.code Surv(time, status)}, but not {lacking}.",
      i = "Use {.fn fit_linear} or {.fn fit_lasso}.",
      i = if ("strata" %in% lacking) "Or give the strata as a predictor."
    ))
  }
}

null_residuals <- function(rows, settings) {
  weights <- relative_weights(rows$weights) %||% rep(1, row_count(rows))
  link <- numeric(row_count(rows))
  residuals <- cox_martingale_residuals(coded_strata(rows$y), weights, link, "breslow")
  list(y = residuals, classes = 0L, expected = pmax(unname(rows$y[, "status"]) - residuals, 0))
}

# Means over small leaves are drawn to zero, and means over noise are not drawn enough. The slope is
# that of a Cox regression on the out-of-bag links, within bounds that keep their order.
hazard_slope <- function(rows, response) {
  y <- coded_strata(rows$y)
  ties <- family_of(rows)$ties
  powers <- seq(-3, 3, by = 0.75)
  fits <- cox_log_likelihoods(y, rows$weights, outer(response, 2^powers), ties)$log_lik
  if (!isTRUE(diff(range(fits)) > 1e-8 * max(abs(fits)))) {
    return(1)
  }
  fine <- stats::spline(powers, fits, 241L)
  2^fine$x[which.max(fine$y)]
}

score_hazards <- function(rows, response) {
  if (metric_label(rows$metric) %in% c("brier", "deviance")) {
    return(family_of(rows)$fold_scorer(rows, NULL)$score(cbind(response)))
  }
  score_response(rows, response)
}

median_times <- function(link, fit) {
  reference <- reference_of(fit)
  baseline_medians(reference$baseline, link - reference$centre, rep(reference$strata, length(link)))
}

# A tree's or a forest's `response`, or with `times` the survival curves that it stands for.
at_times <- function(response, fit, times) {
  if (is.null(times)) {
    return(response)
  }
  reference <- reference_of(fit)
  strata <- rep(reference$strata, length(response))
  baseline_curves(reference$baseline, response - reference$centre, strata, times)
}
