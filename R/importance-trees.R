# The importances that trees and forests measure tree by tree.

impurity_measure <- function(fit) {
  impurity <- tree_target(fit$recipe)$impurity(fit$recipe$settings)
  paste0("decrease in ", impurity, if (length(fit$model$trees) > 1L) " per tree")
}

impurity_importance <- function(fit) {
  new_importance(
    fit, list(fit$model$impurity[c("importance", "mc.error")]), fit$recipe$spec$labels, "Impurity",
    impurity_measure(fit), "Impurity favours predictors with many values."
  )
}

out_of_bag_importance <- function(fit, sets, by_class, adjust) {
  train <- fit_training(fit)
  check_out_of_bag(fit)
  settings <- fit$recipe$settings
  terms <- with_sets(
    stats::setNames(as.list(seq_along(train$spec$labels)), train$spec$labels), sets
  )
  assign <- rep(seq_along(terms), lengths(terms))[match(train$design$assign, unlist(terms))]
  check_memory(40 * length(terms) * fit$nobs, "The rows' losses")
  permuted <- from_core(forest_permutation(
    fit$model$trees, tree_problem(train, settings), forest_bagging(train, settings), assign,
    length(terms), train$threads
  ))
  scored <- which(permuted$shares > 0)
  parts <- lapply(importance_parts(slice_rows(train$y, scored), by_class), function(places) {
    rows <- scored[places]
    units <- row_units(train)[rows]
    shares <- permuted$shares[rows]
    rises <- t(permuted$rises[, rows, drop = FALSE]) / shares
    means <- mean_by_unit(rises, train$weights[rows] * shares, units)
    mc_error <- if (by_class) rep(NA_real_, length(terms)) else permuted$mc.error
    values <- list(importance = means$estimate, mc.error = mc_error, std.error = means$std.error)
    test_importance(values, length(unique(units)))
  })
  measure <- paste("rise in a tree's out-of-bag", tree_target(train)$loss_name)
  new_importance(fit, parts, names(terms), "Permutation", measure, adjust = adjust)
}

check_out_of_bag <- function(fit) {
  if (all(is.na(fit$model$out_of_bag))) {
    fail("No row is out of bag. Give {.arg newdata}, or use {.code type = \"impurity\"}.")
  }
}

corrected_importance <- function(fit) {
  train <- fit_training(fit)
  settings <- with_pilots(settle_growth(fit$recipe$settings, train), fit$model$pilots)
  problem <- tree_problem(train, settings)
  assign <- train$design$assign
  check_memory(12 * problem$rows * length(assign), "The shuffled copies of the predictors")
  shuffle <- with_stream(fit$seed, streams$importance, sample.int(problem$rows))
  problem$x <- c(problem$x, slice_rows(problem$x, shuffle))
  problem$levels <- rep(problem$levels, 2L)
  train$seed <- derive_seed(fit$seed, streams$importance)
  bagging <- forest_bagging(train, settings)
  grown <- grow_forest(problem, settings, bagging, fit$model$mtry, train$threads)
  signs <- rep(c(1, -1), each = length(assign))
  values <- impurity_by_term(grown, train, problem, rep(assign, 2L), signs)
  new_importance(
    fit, list(values[c("importance", "mc.error")]), train$spec$labels, "Corrected",
    paste0(impurity_measure(fit), ", less that of a shuffled copy")
  )
}
