# A path holds its solutions one after another: the k-th has the `values` up to `ends[k]`, at the
# `variables` (column * responses + response, from 0), and the k-th column of `intercepts`.

# `route` names the source and the methods that solved it on all rows and folds, and `violation` is
# the worst that they left, over lambda. Older fits lack both.
path_fields <- c(
  "lambda", "ends", "variables", "values", "intercepts", "outcome_scale", "route", "violation"
)

path_sizes <- function(path) as.integer(path$ends - c(0, path$ends[-length(path$ends)]))

path_entries <- function(path, k) {
  start <- if (k > 1L) path$ends[k - 1L] else 0
  start + seq_len(path$ends[k] - start)
}

solution_at <- function(path, k, columns) {
  entries <- path_entries(path, k)
  responses <- nrow(path$intercepts)
  coefficients <- matrix(0, responses, columns + 1L)
  coefficients[, 1L] <- path$intercepts[, k]
  coefficients[path$variables[entries] + responses + 1L] <- path$values[entries]
  t.default(coefficients)
}

is_whole_path <- function(path, fit) {
  responses <- response_count(fit$recipe, fit$levels)
  count <- length(path$lambda)
  all(
    identical(dim(path$intercepts), c(responses, count)), length(path$ends) == count,
    !is.unsorted(path$ends), path$ends[count] == length(path$values), is.double(path$values),
    is.integer(path$variables), length(path$variables) == length(path$values),
    min(path$variables, 0L) == 0L, fit$model$rules %in% seq_len(count),
    max(path$variables, -1L) < responses * length(fit$blueprint$names)
  )
}

penalized_problem <- function(train, settings) {
  factors <- penalty_factors(settings, train$spec, train$design)
  c(family_of(train)$core(train$y, settings), list(
    responses = response_count(train),
    weights = train$weights, offset = train$offset %||% numeric(row_count(train)),
    counts = train$counts,
    penalty_factor = factors, max_size = settings$max_size, gammas = blended_gammas(settings),
    standardize = settings$standardize, intercept = train$spec$intercept,
    rss_scale = settings$penalty_scale == "rss", penalty = core_penalty(train, settings, factors),
    # Tests force a source or a method of src/core/penalized/engines/route.h by its name.
    route = getOption("honestfit.penalized_route")
  ))
}

# A path for each alpha, with its `train` scores and, given folds, its `estimate` and `std.error`.
solve_paths <- function(train, settings, alphas, lambdas, folds = NULL) {
  problem <- penalized_problem(train, settings)
  scorer <- path_scorer(train, problem$responses, folds)
  ends_at_zero <- 0 %in% lambdas && all(
    !is_sparse(train$design$x), length(train$design$names) < data_rows(train),
    !has_limits(settings), is.null(settings$max_size)
  )
  # With no folds to score it, any lambda holds the place of the zero.
  placed <- if (ends_at_zero && is.null(folds)) {
    replace(lambdas, lambdas == 0, min(lambdas[lambdas > 0], 1e300))
  } else {
    lambdas
  }
  paths <- from_core(penalized_paths(
    train$design$x, problem, as.list(scorer$asked %||% folds), alphas, as.double(placed),
    scorer$score, train$threads
  ))
  lapply(seq_along(paths), function(a) {
    path <- move_path(check_solved(paths[[a]], settings), train$origin)
    if (ends_at_zero && length(path$lambda) == length(lambdas)) {
      path <- end_unpenalized(path, train, problem)
    }
    path$relaxed <- score_blends(path, a, scorer, train)
    c(path, scorer$finish(path, a), list(train = penalized_training_scores(path, train)))
  })
}

# As `at_origin()`, for a path and its blends.
move_path <- function(path, origin) {
  if (is.null(origin)) {
    return(path)
  }
  owner <- rep(seq_along(path$ends), path_sizes(path))
  moves <- sum_by(path$values * origin$x[path$variables + 1L], owner, length(path$ends))
  path$intercepts <- path$intercepts + (origin$y - origin$offset) - moves
  if (!is.null(path$relaxed)) path$relaxed <- lapply(path$relaxed, move_path, origin)
  path
}

check_solved <- function(path, settings) {
  if (length(path$lambda) == 0L && is.na(path$unsolved)) {
    fail(c(
      "Every fit has more coefficients than {.arg max_size} = {settings$max_size}.",
      i = "Unpenalised terms count too. Raise {.arg max_size} or {.arg lambda}."
    ))
  }
  if (length(path$lambda) == 0L) {
    fail(c(
      "The fit at {.arg lambda} = {signif(path$unsolved, 4)} cannot be solved to its tolerance.",
      i = "The classes may be separated, or the columns nearly aliased. Use a larger lambda."
    ))
  }
  if (!is.na(path$unsolved)) {
    caution(c(
      "The fit at lambda = {signif(path$unsolved, 4)} cannot be solved to its tolerance.",
      i = "The path keeps the {length(path$lambda)} larger lambda{?s}."
    ))
  }
  path
}

# With no penalty, nearly aliased columns need the accuracy of the solver behind `fit_linear()`.
end_unpenalized <- function(path, train, problem) {
  usable <- which(is.finite(problem$penalty_factor))
  exact <- solve_training(train, columns = usable)
  if (isTRUE(exact$separated)) {
    caution("The outcome is perfectly separated, so at lambda = 0 some coefficients are infinite.")
  }
  coefficients <- replace(exact$coefficients, is.na(exact$coefficients), 0)
  if (problem$responses > 1L) coefficients <- coefficients - rowMeans(coefficients)
  slopes <- t(coefficients[-1L, , drop = FALSE])
  last <- length(path$lambda)
  earlier <- seq_len(length(path$values) - length(path_entries(path, last)))
  path$variables <- c(path$variables[earlier], which(slopes != 0) - 1L)
  path$values <- c(path$values[earlier], slopes[slopes != 0])
  path$ends[last] <- length(path$values)
  path$intercepts[, last] <- coefficients[1L, ]
  path$deviance[last] <- exact$deviance / sum(train$weights)
  path$lambda[last] <- 0
  path
}

# What turns a deviance into the row loss behind the metric, or NULL if nothing does.
deviance_multiplier <- function(train) {
  as.list(family_of(train)$from_deviance)[[metric_label(train$metric)]]
}

# `score` is the core's callback, or NULL where the folds' deviances are enough. `finish()` gives a
# path's scores.
path_scorer <- function(train, responses, folds) {
  if (is.null(folds)) {
    return(list(finish = function(path, a) NULL))
  }
  scored <- scored_rows(train, folds)
  multiplier <- deviance_multiplier(train)
  if (!is.null(multiplier) && length(folds) > 1L) {
    return(list(finish = function(path, a) {
      pool_losses(train$metric, scored, multiplier * path$held_out)[c("estimate", "std.error")]
    }))
  }
  check_memory(8 * 100 * row_count(scored) * max(nlevels(train$y), 1L), "Scoring the whole path")
  own <- family_of(train)$fold_scorer(train, folds)
  seen <- list()
  list(
    asked = own$asked,
    score = function(links, a) {
      scores <- own$score(links + (train$offset[unlist(own$asked)] %||% 0), responses)
      seen[[length(seen) + 1L]] <<- c(scores[c("estimate", "std.error")], a = a)
      loss <- metric_sign(train$metric) * scores$estimate
      replace(loss, is.na(loss), Inf)
    },
    finish = function(path, a) {
      parts <- Filter(function(part) part$a == a, seen)
      gather <- function(field) unlist(lapply(parts, `[[`, field))[seq_along(path$lambda)]
      list(estimate = gather("estimate"), std.error = gather("std.error"))
    }
  )
}

# The metric of fits with these mean `deviances` on the training rows, or NULL if that needs more.
deviance_scores <- function(deviances, train) {
  multiplier <- deviance_multiplier(train)
  if (is.null(multiplier)) {
    return(NULL)
  }
  if (is.null(metric_of(train$metric)$rescale)) {
    return(multiplier * (deviances + store_of(train)$least_deviance(train)))
  }
  whole <- list(y = train$y, weights = train$weights, unit = rep(1L, row_count(train)), folds = 0)
  pool_losses(train$metric, whole, matrix(deviances * sum(train$weights), 1L))$estimate
}

penalized_training_scores <- function(path, train) {
  scores <- deviance_scores(path$deviance, train)
  if (!is.null(scores)) {
    return(scores)
  }
  links <- lapply(seq_along(path$lambda), function(k) {
    linear_predictor(solution_at(path, k, length(train$design$names)), train$design, train$offset)
  })
  scorer <- family_of(train)$fold_scorer(train, NULL)
  scorer$score(do.call(cbind, links), nrow(path$intercepts))$estimate
}
