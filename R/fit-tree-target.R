# What trees make of a family's outcome. A family that they can take has one of these as `trees`.
#   check(y)             stops if they cannot take this outcome
#   outcome(rows, settings)   the core's `Outcome` for a dataset: `y`, `classes` and any `expected`
#   is_learnt            whether a row's part of that depends on the other rows
#   min_split(rows)      a forest's default for that many rows
#   loss(outputs, problem)    each row's, for a matrix of what leaves hold; called `loss_name`
#   calibrate(rows, response) the parts that a forest learns from its out-of-bag rows, such as a
#                        `slope` that its mean is multiplied by
#   score(rows, response)     the `estimate` and `std.error` of the metric on held-out rows
#   impurity(settings), title   the names of what splits lower, and of one tree
#   columns(response, fit), label(response, fit)   what nodes predict, for a table and in words
new_tree_target <- function(outcome, min_split, loss, loss_name, impurity, title, label,
                            check = function(y) NULL, is_learnt = FALSE,
                            calibrate = function(rows, response) NULL, score = score_response,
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
