# The learners' `held_out(fit, train, folds, ...)`: the responses of each fold's held-out rows, one
# fold below another, with a column for each candidate asked for. A fold keeps the candidate's
# settings, such as its lambda or size, and learns all else again.

# For any learner: its whole recipe, on each fold.
refitted_held_out <- function(fit, train, folds) {
  job <- list(
    recipe = fit$recipe, dataset = fit_dataset(fit), folds = folds,
    seed = derive_seed(fit$seed, streams$intervals)
  )
  unlist(map_tasks(length(folds), predict_fold, job, "Fitting the folds"))
}

predict_fold <- function(fold, job) {
  test <- slice_dataset(job$dataset, job$folds[[fold]])
  quietly(predict_dataset(fit_without_fold(fold, job), test))
}

held_out_mean <- function(links, train, folds) {
  family_of(train)$mean(links + (train$offset[unlist(folds)] %||% 0))
}

penalized_held_out <- function(fit, train, folds, lambda = NULL, gamma = NULL) {
  values <- resolve_lambda(fit, lambda)
  gammas <- resolve_gamma(fit, lambda, gamma)
  lambdas <- decreasing(unname(values))
  settings <- fit$recipe$settings
  settings$max_size <- NULL
  settings$relax <- if (any(gammas < 1)) 0
  links <- NULL
  keep <- function(latest, a) {
    links <<- cbind(links, latest)
    numeric(ncol(latest))
  }
  path <- from_core(penalized_paths(
    train$design$x, penalized_problem(train, settings), folds, fit$model$alpha, lambdas, keep,
    train$threads
  ))[[1L]]
  if (length(path$lambda) < length(lambdas)) {
    fail("{.arg lambda} = {lambdas[length(path$lambda) + 1L]} cannot be solved exactly in every
          fold, so it has no held-out errors.")
  }
  refits <- if (length(path$relaxed) > 0L) path$relaxed[[1L]]
  blends <- mapply(match(values, lambdas), gammas, FUN = function(k, gamma) {
    refit <- if (k <= length(refits$ends)) refits$links[, k] else links[, k]
    gamma * links[, k] + (1 - gamma) * refit
  })
  held_out_mean(blends, train, folds)
}

search_held_out <- function(fit, train, folds, method, size = NULL) {
  sizes <- fit$model$size[quietly(path_positions(fit, size))]
  settings <- fit$recipe$settings
  settings[c("criterion", "max_size")] <- list("cv", max(sizes))
  found <- search_path(read_weighting(train), settings, method, folds)
  at <- findInterval(sizes, found$path$size)
  family_of(train)$mean(found$held_out[, at, drop = FALSE])
}

knn_held_out <- function(fit, train, folds, k = NULL) {
  from_core(hold_out_neighbors(fit$model, folds, check_k(fit, k), train$threads))
}

tree_held_out <- function(fit, train, folds) {
  settings <- settle_growth(fit$recipe$settings, train)
  problem <- tree_problem(train, settings)
  trees <- from_core(tree_grow(problem, settings, folds, FALSE, train$threads))
  from_core(tree_predict(trees, problem, folds, fit$tuning$cost[fit$tuning$chosen]))
}
