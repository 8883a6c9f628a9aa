# The relaxed lasso. Its `relax` setting is the gammas, decreasing. Its model adds `refits`, a path
# of the unpenalised refits at the first lambdas, and `gammas`, the one that each rule chose.

check_relax <- function(relax) {
  if (rlang::is_bool(relax)) {
    return(if (relax) c(1, 0.75, 0.5, 0.25, 0))
  }
  if (!is.numeric(relax) || length(relax) == 0L || !all(is_in_range(relax, 0, 1, FALSE, FALSE))) {
    fail_argument(relax, "relax", "TRUE, FALSE or numbers from 0 to 1")
  }
  if (any(relax < 1)) decreasing(as.double(relax))
}

# The blends that the core makes. The last is the refit itself, from which any other follows.
blended_gammas <- function(settings) {
  if (!is.null(settings$relax)) union(settings$relax[settings$relax < 1], 0)
}

# Makes each of the core's blends of the `a`-th path a scored path of its own.
score_blends <- function(path, a, scorer, train) {
  lapply(seq_along(path$relaxed), function(g) {
    blend <- path$relaxed[[g]]
    blend$lambda <- path$lambda[seq_along(blend$ends)]
    if (length(blend$lambda) == 0L) {
      return(blend)
    }
    if (!is.null(blend$links)) scorer$score(blend$links, paste(a, g))
    blend <- c(blend, scorer$finish(blend, paste(a, g)))
    c(blend, list(train = penalized_training_scores(blend, train)))
  })
}

# A path's candidates, the simplest first: by `step` along it, and then by `gamma`. Where there is
# no refit, the penalised fit is the one candidate.
path_candidates <- function(path, settings) {
  candidates_of <- function(part, gamma, steps) {
    list(
      step = steps, gamma = rep(gamma, length(steps)), size = path_sizes(part)[steps],
      train = part$train[steps], estimate = part$estimate[steps], std.error = part$std.error[steps]
    )
  }
  steps <- seq_along(path$lambda)
  if (is.null(settings$relax)) {
    return(candidates_of(path, 1, steps))
  }
  # The null model is its own refit, and must not borrow the errors of folds that selected more.
  refitted <- setdiff(
    which(path$relaxed[[1L]]$lambda > 0), which(path$deviance == path$null_deviance)
  )
  gammas <- settings$relax[settings$relax < 1]
  parts <- c(
    list(candidates_of(path, 1, if (1 %in% settings$relax) steps else setdiff(steps, refitted))),
    Map(candidates_of, path$relaxed[seq_along(gammas)], gammas, list(refitted))
  )
  all <- join_candidates(parts)
  lapply(all, `[`, order(all$step))
}

join_candidates <- function(parts) {
  lapply(rlang::set_names(names(parts[[1L]])), function(field) unlist(lapply(parts, `[[`, field)))
}

refits_of <- function(path) {
  refits <- utils::tail(path$relaxed, 1L)[[1L]]
  refits[c("lambda", "ends", "variables", "values", "intercepts")]
}

is_whole_relaxation <- function(fit) {
  model <- fit$model
  is.null(fit$recipe$settings$relax) || all(
    is.list(model$refits), length(model$gammas) == length(model$rules),
    is_whole_path(model$refits, list(
      recipe = fit$recipe, levels = fit$levels, blueprint = fit$blueprint
    ))
  )
}

# The gamma for each of `lambda`, which is as the user gave it.
resolve_gamma <- function(fit, lambda, gamma) {
  relax <- fit$recipe$settings$relax
  if (!is.null(gamma)) {
    if (is.null(relax)) fail("{.arg gamma} needs a fit that was made with {.arg relax}.")
    return(check_number(gamma, 0, 1, several = TRUE))
  }
  if (length(relax) <= 1L) {
    return(relax %||% 1)
  }
  if (is.null(fit$model$gammas)) {
    fail("No gamma was chosen, because the fit has {.code folds = NULL}: give {.arg gamma}.")
  }
  unname(fit$model$gammas[if (is.character(lambda)) lambda else fit$recipe$rule])
}

# The coefficients at one lambda of a `path` that has these `refits`.
blend_at <- function(path, refits, lambda, gamma, columns) {
  k <- match(lambda, path$lambda)
  penalized <- solution_at(path, k, columns)
  if (gamma == 1 || lambda == 0 || k > length(refits$lambda)) {
    return(penalized)
  }
  gamma * penalized + (1 - gamma) * solution_at(refits, k, columns)
}

chosen_gamma <- function(fit) fit$model$gammas[[fit$recipe$rule]] %||% 1

describe_relaxation <- function(fit) {
  if (is.null(fit$recipe$settings$relax)) {
    return(NULL)
  }
  lambda <- resolve_lambda(fit, NULL)
  if (lambda > 0 && !lambda %in% fit$model$refits$lambda) {
    return(paste(
      "gamma = 1: not relaxed, as a refit at this lambda would have too many columns or",
      "infinite coefficients"
    ))
  }
  gamma <- chosen_gamma(fit)
  paste0("gamma = ", format_number(gamma), ": ", if (gamma == 0) {
    "the unpenalised refit of the selected columns"
  } else if (gamma == 1) {
    "the penalised fit itself"
  } else {
    sprintf("%s%% of the way from the penalised fit to its refit", format_number(100 * (1 - gamma)))
  })
}
