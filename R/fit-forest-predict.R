# What a forest predicts beyond the mean of its trees. Each is one of a learner's `makers`.

predict_quantiles <- function(fit, new, probs = c(0.05, 0.5, 0.95)) {
  probs <- check_number(probs, 0, 1, several = TRUE)
  train <- fit_training(fit)
  if (!is.vector(train$y, "numeric")) {
    fail("Quantiles are for a numeric outcome, not {family_of(train)$task(fit$levels)}.")
  }
  training <- tree_problem(train, fit$recipe$settings)
  trees <- fit$model$trees
  check_memory(8 * length(trees) * (fit$nobs + new$rows), "The leaves of these rows")
  quantiles <- predict_designs(fit, new, function(fit, design) {
    from_core(forest_quantiles(trees, training, tree_predictors(design, 0L), probs, train$threads))
  }, length(probs))
  list(`colnames<-`(quantiles, paste0(format_number(100 * probs, 7L), "%")))
}

# A row with a new level is an average over several leaves, so it has none.
predict_leaves <- function(fit, new) {
  trees <- fit$model$trees
  check_memory(12 * length(trees) * new$rows, "The leaves of these rows")
  leaves <- predict_designs(fit, new, function(fit, design) {
    from_core(forest_leaves(trees, tree_predictors(design, 0L), recipe_threads(fit$recipe)))
  }, length(trees), averages = FALSE)
  list(`storage.mode<-`(leaves, "integer"))
}

predict_each_tree <- function(fit, new) {
  model <- fit$model
  count <- length(model$trees)
  outputs <- max(model$classes, 1L)
  check_memory(24 * count * outputs * new$rows, "Each tree's predictions")
  values <- predict_designs(fit, new, function(fit, design) {
    problem <- tree_predictors(design, model$classes)
    matrix(
      from_core(forest_each_tree(model$trees, problem, recipe_threads(fit$recipe))), design$rows
    )
  }, count * outputs)
  dim(values) <- c(new$rows * count, outputs)
  each <- if (outputs > 2L) {
    fit$levels[max.col(values, "first")]
  } else {
    values[, outputs] * (model$slope %||% 1)
  }
  list(matrix(each, new$rows, count))
}
