# What trees and forests share: their settings, and their data in the form that the core reads.

check_growth <- function(split, min_split, min_leaf, max_depth) {
  list(
    split = check_choice(split, c("gini", "entropy")),
    min_split = check_number(min_split, 1, whole = TRUE, null = TRUE),
    min_leaf = check_number(min_leaf, 1, whole = TRUE),
    max_depth = if (!identical(max_depth, Inf)) {
      check_number(max_depth, 0, whole = TRUE, null = TRUE)
    }
  )
}

# Fills in the settings that depend on the task.
settle_growth <- function(settings, train) {
  if (!is.factor(train$y) && settings$split == "entropy") {
    fail("{.code split = \"entropy\"} is for classes, and the outcome has none.")
  }
  settings$min_split <- settings$min_split %||% tree_target(train)$min_split(row_count(train))
  settings$max_depth <- settings$max_depth %||% .Machine$integer.max
  settings
}

# `classes` is 0 where leaves hold a mean. Two levels need no search among sets of levels.
tree_predictors <- function(design, classes) {
  list(
    x = design$x, rows = design$rows, classes = classes, has_gaps = anyNA(design$x, TRUE),
    levels = design$levels * (design$levels > 2L & !design$ordered)
  )
}

tree_problem <- function(train, settings) {
  outcome <- tree_target(train)$outcome(train, settings)
  c(tree_predictors(train$design, outcome$classes), list(
    y = outcome$y, expected = outcome$expected, weights = relative_weights(train$weights)
  ))
}

# Weights with mean 1, or NULL if they are all equal.
relative_weights <- function(weights) {
  if (any(weights != weights[1L])) {
    weights <- pmax(weights / max(weights), 1e-100)
    weights / mean(weights)
  }
}

# A matrix of what leaves hold, as expected outcomes or as a matrix of class probabilities.
leaf_response <- function(outputs, class_count) {
  if (class_count == 0L) {
    return(as.vector(outputs))
  }
  if (ncol(outputs) < class_count) cbind(1 - outputs, outputs) else outputs
}

# The mean of the trees' votes, or NA for a row that has none. Class weights act here, on the mean:
# within a tree they could not, as most of its leaves hold one class.
tally_response <- function(tally, model, class_count) {
  means <- tally$sums / tally$votes
  if (anyNA(means)) means[tally$votes == 0, ] <- NA
  response <- leaf_response(means, class_count)
  if (!is.null(model$slope)) response <- response * model$slope
  if (is.null(model$class_weights)) {
    return(response)
  }
  weighted <- response * rep(model$class_weights, each = nrow(response))
  weighted / rowSums(weighted)
}

average_trees <- function(model, design, class_count, threads) {
  tally <- from_core(forest_sums(model$trees, tree_predictors(design, model$classes), threads))
  tally_response(tally, model, class_count)
}

predict_trees <- function(fit, design, times = NULL) {
  response <- average_trees(fit$model, design, length(fit$levels), recipe_threads(fit$recipe))
  at_times(response, fit, times)
}

# A learner of trees, given what is particular to it.
new_tree_learner <- function(...) {
  new_learner(
    encoding = "native", keeps_missing = TRUE, accepts = function(family) !is.null(family$trees),
    settle = function(settings, recipe, dataset) {
      tree_target(recipe)$check(dataset$y)
      settings
    },
    predict = predict_trees, contributions = tree_contributions, ...
  )
}

# Each column's decreases are multiplied by its entry in `signs`.
impurity_by_term <- function(grown, train, problem, assign = train$design$assign, signs = 1) {
  # The sum of squares of a 0/1 outcome is half its Gini impurity.
  unit <- if (is.factor(train$y) && problem$classes == 0L) 2 else 1
  factors <- rep_len(unit * signs, length(assign))
  terms <- length(train$spec$terms)
  from_core(forest_impurity(grown$trees, grown$decreases, assign, factors, terms))
}

# The core checks each node as it reads it.
has_whole_trees <- function(fit) {
  model <- fit$model
  class_count <- length(fit$levels)
  all(
    is.list(model$trees), length(model$trees) > 0L,
    identical(model$classes, class_count) || identical(model$classes, 0L) && class_count == 2L,
    is.null(model$class_weights) || rlang::is_double(model$class_weights, class_count, TRUE),
    is.null(model$slope) || rlang::is_double(model$slope, 1L, TRUE),
    identical(unname(lengths(model$impurity)), rep(length(fit$recipe$spec$terms), 3L))
  )
}

# Lists with the same fields, as one list with each field end to end.
join_parts <- function(parts) do.call(Map, c(list(c), parts))
