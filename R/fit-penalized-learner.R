# The learner behind every penalised fit.

train_penalized <- function(train, settings) {
  has_choice <- length(settings$lambda) != 1L || any(lengths(settings[c("alpha", "relax")]) > 1L)
  folds <- if (has_choice) train$folds()
  paths <- solve_paths(train, settings, settings$alpha, settings$lambda, folds)
  by_path <- lapply(paths, path_candidates, settings)
  all <- join_candidates(by_path)
  alpha_of <- rep(seq_along(paths), vapply(by_path, function(own) length(own$step), 0L))

  best <- 1L
  rows <- if (length(alpha_of) == 1L) c(min = 1L, `1se` = 1L)
  if (!is.null(folds)) {
    best <- alpha_of[choose_candidate(all, train$metric, "min")]
    rows <- vapply(c(min = "min", `1se` = "1se"), function(rule) {
      choose_candidate(all, train$metric, rule, which(alpha_of == best))
    }, 0L)
  } else if (length(paths) > 1L) {
    fail("Several values of {.arg alpha} need {.arg folds} to choose among them.")
  }
  by_rule <- function(values) if (!is.null(rows)) stats::setNames(values[rows], names(rows))
  path <- paths[[best]]
  model <- list(path = path[path_fields], alpha = settings$alpha[best], rules = by_rule(all$step))
  if (isTRUE(settings$adaptive)) model$factors <- path$factors
  candidates <- list(
    lambda = unlist(Map(function(path, own) path$lambda[own$step], paths, by_path)),
    alpha = settings$alpha[alpha_of]
  )
  if (!is.null(settings$relax)) {
    model <- c(model, list(refits = refits_of(path), gammas = by_rule(all$gamma)))
    candidates$gamma <- all$gamma
  }
  list(
    model = model,
    tuning = new_tuning(c(candidates, all["size"]), all$train, all, rows[train$rule]),
    resampling = if (!is.null(folds)) store_of(train)$resampling(train, folds)
  )
}

penalized_coefficients <- function(fit, lambda = NULL, gamma = NULL) {
  model <- fit$model
  values <- resolve_lambda(fit, lambda)
  gammas <- resolve_gamma(fit, lambda, gamma)
  if (length(gamma) > 1L) {
    if (length(values) > 1L) fail("{.arg lambda} and {.arg gamma} cannot both have several values.")
    values <- stats::setNames(rep(values, length(gamma)), format_number(gamma, 6L))
  }
  columns <- length(fit$blueprint$names)
  missing <- decreasing(values[!values %in% model$path$lambda])
  if (length(missing) > 0L) {
    others <- solve_again(fit, missing)
    if (length(others$lambda) < length(missing)) {
      fail("{.arg lambda} = {missing[length(others$lambda) + 1L]} cannot be solved exactly.")
    }
  }
  check_memory(8 * columns * nrow(model$path$intercepts) * length(values), "These coefficients")
  Map(function(value, gamma) {
    coefficients <- if (value %in% model$path$lambda) {
      blend_at(model$path, model$refits, value, gamma, columns)
    } else {
      blend_at(others, refits_of(others), value, gamma, columns)
    }
    snap_to_limits(coefficients, fit$recipe$settings, fit$blueprint)
  }, values, gammas)
}

# The fit's path at other lambdas, of any size.
solve_again <- function(fit, lambdas) {
  settings <- fit$recipe$settings
  settings$max_size <- NULL
  solve_paths(moment_training(fit), settings, fit$model$alpha, lambdas)[[1L]]
}

# Numbers, named for the columns of a result.
resolve_lambda <- function(fit, lambda) {
  lambda <- lambda %||% fit$recipe$rule
  if (!is.character(lambda) || length(lambda) == 0L) {
    lambda <- check_number(lambda, 0, several = TRUE)
    return(stats::setNames(lambda, format_number(lambda, 6L)))
  }
  for (rule in lambda) check_choice(rule, c("min", "1se"), "lambda")
  if (is.null(fit$model$rules)) {
    fail(c(
      "No lambda was chosen, because the path was fitted with {.code folds = NULL}.",
      i = "Give numbers, such as {.code lambda = tuning(fit)$lambda} for the whole path."
    ))
  }
  stats::setNames(fit$model$path$lambda[fit$model$rules[lambda]], lambda)
}

describe_penalized <- function(fit) {
  model <- fit$model
  count <- length(model$path$lambda)
  if (is.null(model$rules)) {
    return(sprintf("A path of %d lambdas, none chosen", count))
  }
  how <- c(
    min = "the best of %d", `1se` = "the largest of %d within one standard error of the best"
  )
  c(
    paste0(
      "lambda = ", format_number(resolve_lambda(fit, NULL)),
      if (count > 1L) paste0(", ", sprintf(how[[fit$recipe$rule]], count)),
      if (fit$recipe$label == "enet") paste0("; alpha = ", format_number(model$alpha))
    ),
    describe_relaxation(fit), describe_limits(fit),
    if (!is.null(fit$recipe$settings$max_size)) {
      paste("The path stops at", count_of(fit$recipe$settings$max_size, "coefficient"), "or fewer")
    },
    describe_sets(fit), if (model$alpha > 0) describe_selection(fit)
  )
}

penalized_title <- function(fit) {
  settings <- fit$recipe$settings
  title <- paste(c(
    if (!is.null(settings$relax)) "relaxed", if (isTRUE(settings$adaptive)) "adaptive",
    if (fit$recipe$label == "enet") "elastic net" else sub("_", " ", fit$recipe$label)
  ), collapse = " ")
  capitalise(title)
}

summarise_penalized <- function(fit) {
  if (is.null(fit$model$rules)) {
    return(list(table = fit$tuning[names(fit$tuning) %in% c("lambda", "gamma", "size", "train")]))
  }
  list(
    table = tidy(fit), aliased = aliased_columns(fit),
    notes = paste0(
      "The coefficients are ", if (chosen_gamma(fit) > 0) "shrunk" else "those of selected terms",
      ", and have no p-values",
      if (fit$model$alpha > 0) ": refit() gives valid ones",
      "."
    )
  )
}

# By column, the d in (X'WX / sum(w) + diag(d))^-1 that the chosen penalty amounts to.
penalized_ridge_penalty <- function(fit) {
  train <- moment_training(fit)
  settings <- fit$recipe$settings
  unit <- if (settings$penalty_scale == "rss") sum(train$weights) else fit$model$path$outcome_scale
  ridge <- unname(resolve_lambda(fit, NULL)) * (1 - fit$model$alpha) / max(unit, 1e-300)
  ridge <- ridge * chosen_gamma(fit)
  factors <- fit$model$factors %||% penalty_factors(settings, train$spec, train$design)
  factors[is.infinite(factors)] <- 0
  ridge * factors * if (settings$standardize) design_variances(train$design, train$weights) else 1
}

unpenalized_in_fixed_lasso <- function(fit) {
  settings <- fit$recipe$settings
  is_plain <- is.null(settings$relax) && !isTRUE(settings$adaptive) && !has_limits(settings) &&
    is.null(settings$sets)
  if (is_plain && identical(settings$alpha, 1) && length(settings$lambda) == 1L) {
    penalty_factors(settings, fit$recipe$spec, fit$blueprint) == 0 | settings$lambda == 0
  }
}

# Whether each of `terms` is chosen for its column of `outcomes`, in one call to the core; or NULL
# where the tuning needs more than the folds' squared errors.
select_penalized <- function(train, settings, outcomes, terms) {
  folds <- if (length(settings$lambda) != 1L) train$folds()
  is_plain <- all(
    length(settings$alpha) == 1L, length(folds) != 1L, !0 %in% settings$lambda,
    is.null(settings$relax), is.null(settings$max_size),
    metric_label(train$metric) %in% c("mse", "deviance"), !is_sparse(train$design$x)
  )
  if (!is_plain) {
    return(NULL)
  }
  columns <- lapply(terms, function(term) which(train$design$assign == term) - 1L)
  paths <- from_core(penalized_paths_by_outcome(
    train$design$x, penalized_problem(train, settings), outcomes, as.list(folds),
    settings$alpha, as.double(settings$lambda), train$threads
  ))
  scored <- scored_rows(train, folds)
  mapply(paths, columns, FUN = function(path, own) {
    k <- 1L
    if (!is.null(folds)) {
      k <- choose_candidate(pool_losses("mse", scored, path$held_out), "mse", train$rule)
    }
    any(own %in% path$variables[path_entries(path, k)])
  })
}

# The chosen terms, in the order in which they entered the path.
penalized_entry_order <- function(fit) {
  path <- fit$model$path
  if (length(path$lambda) == 1L) {
    path <- solve_again(fit, unique(path$lambda * 1.25^(40:0)))
  }
  entered <- fit$blueprint$assign[path$variables %/% nrow(path$intercepts) + 1L]
  chosen <- selected_positions(fit)[[1L]]
  union(intersect(entered, chosen), chosen)
}

learner_penalized <- function() {
  new_learner(
    encoding = "onehot", sparse = TRUE, selectors = c("lambda", "gamma"), from_moments = TRUE,
    train = train_penalized, coefficients = penalized_coefficients, title = penalized_title,
    describe = describe_penalized, summarise = summarise_penalized,
    ridge_penalty = penalized_ridge_penalty, entry_order = penalized_entry_order,
    select_many = select_penalized, held_out = penalized_held_out,
    settle = settle_penalized, selects = function(fit) fit$model$alpha > 0,
    fixed_lasso = unpenalized_in_fixed_lasso, parts = c(path = "list", alpha = "numeric"),
    is_whole = function(fit) is_whole_path(fit$model$path, fit) && is_whole_relaxation(fit),
    plots = function(fit) {
      c(
        if (is_tuned(fit)) tuning_plots(fit),
        if (length(fit$model$path$lambda) > 1L) list(path = plot_path),
        if (length(fit$recipe$settings$alpha) > 1L) list(alpha = plot_alpha_tuning),
        if (!is.null(fit$model$rules)) diagnostic_plots(fit)
      )
    }
  )
}
