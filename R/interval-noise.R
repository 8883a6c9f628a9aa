# A learner's `noise` says which rows it predicts less well than others:
#   learn(fit, train, rows, errors)   a `model`, and the `scale` of each of these held-out errors
#   predict(fit, model, new)          the scale of each new row

# A forest's scale is a mix of three `signs` of a large error: a constant, the spread of its trees,
# and a small forest grown on the errors' sizes. Each is out of bag for the training rows.
#
# Where predictors take few values, an out-of-bag value gives a row's own outcome away, by moving
# against it. So the mix is never negative, and the small forest sees the predictors alone.
forest_noise <- function() list(learn = learn_forest_noise, predict = predict_forest_noise)

learn_forest_noise <- function(fit, train, rows, errors) {
  spread <- tree_spread(fit$model, train$design, out_of_bag_predictor(fit, train))[rows]
  train <- slice_training(train, rows)
  train[c("y", "seed")] <- list(errors, derive_seed(fit$seed, streams$intervals))
  settings <- c(
    check_growth("gini", 2, ceiling(sqrt(length(rows)) / 2), NULL),
    list(trees = 100L, replace = TRUE, sample_fraction = 1)
  )
  settings <- settle_growth(settings, train)
  problem <- tree_problem(train, settings)
  bagging <- forest_bagging(train, settings)
  mtry <- min(ceiling(length(train$design$names) / 2), max(2 * fit$model$mtry, 10))
  trees <- grow_forest(problem, settings, bagging, mtry, train$threads)$trees
  tally <- from_core(forest_out_of_bag(trees, problem, bagging, 0L, train$threads))
  expected <- tally_response(tally, NULL, 0L)
  signs <- cbind(1, spread, replace(expected, is.na(expected), mean(errors)))
  mix <- positive_mix(signs, errors)
  # Without a floor, a few rows that seemed sure would set the multiple for all.
  mix[1L] <- max(mix[1L], mean(errors) / 50, 1e-300)
  list(model = list(trees = trees, classes = 0L, mix = mix), scale = drop(signs %*% mix))
}

# The coefficients, none negative, that fit `y` by Poisson's likelihood with no link. This is EM.
positive_mix <- function(x, y) {
  totals <- pmax(unname(colSums(x)), 1e-300)
  mix <- sum(y) / totals / ncol(x) * (totals > 1e-300)
  for (step in seq_len(100L)) mix <- mix * colSums(x * (y / pmax(drop(x %*% mix), 1e-300))) / totals
  unname(mix)
}

predict_forest_noise <- function(fit, model, new) {
  if (!has_parts(model, c(trees = "list", classes = "numeric", mix = "numeric"))) fail_damaged()
  threads <- recipe_threads(fit$recipe)
  average <- function(design, model) average_trees(model, design, 0L, threads)
  predict_designs(fit, new, function(fit, design) {
    drop(cbind(1, tree_spread(fit$model, design, average), average(design, model)) %*% model$mix)
  })
}

# The standard deviation of the trees. `average(design, model)` gives a mean over trees, and that
# of trees with squared leaves is a second moment.
tree_spread <- function(model, design, average) {
  centre <- mean(model$trees[[1L]][[3L]])
  means <- average(design, model)
  model$trees <- lapply(model$trees, function(tree) {
    replace(tree, 3L, list((tree[[3L]] - centre)^2))
  })
  sqrt(pmax(average(design, model) - (means - centre)^2, 0))
}

# A regression's error grows with a row's leverage h: by 1 + h in variance for a new row, and by
# 1 / (1 - h) for a training row that is held out.
linear_noise <- function() {
  leverages <- function(fit, design, offset) {
    family <- family_of(fit$recipe)
    response <- family$mean(linear_predictor(fit$model$coefficients, design, offset))
    family$variance(response) * link_variances(fit$model, design, recipe_threads(fit$recipe))
  }
  list(
    learn = function(fit, train, rows, errors) {
      weights <- read_weighting(train)$weights
      # Rows from chunks come without their columns, and are given the mean leverage.
      own <- fit$model$rank / fit$nobs
      if (!is.null(train$design)) {
        own <- (weights * leverages(fit, train$design, train$offset))[rows]
      }
      list(model = list(weight = mean(weights)), scale = 1 / sqrt(1 - pmin(own, 0.9)))
    },
    predict = function(fit, model, new) {
      sqrt(1 + model$weight * leverages(fit, new_design(fit, new$x, new$rows), new$offset))
    }
  )
}

# Past the levels that its held-out errors reach, a regression takes them to be normal.
normal_multiple <- function(calibration, level) {
  normal <- calibration$rms * stats::qt((1 + level) / 2, max(calibration$size - 1, 1))
  max(normal, calibration$errors)
}
