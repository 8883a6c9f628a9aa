# Maximum likelihood on chunks, by iteratively reweighted least squares with a pass for each step.
# A scan is then of the working regression `at` some `model` and, until that is found, some `null`
# intercept. Its `likelihood` holds the sums of `working_regression()`.

# The steps end at one of this many standard errors, squared. Newton's method then leaves an error
# of about the square of that step.
last_step <- 1e-9
max_likelihood_passes <- 40L

scan_to_maximum <- function(study) {
  spec <- study$recipe$spec
  best <- null <- NULL
  study$at <- list(is_first = TRUE)
  for (pass in seq_len(max_likelihood_passes)) {
    scan <- scan_chunks(list(study), paste("Reading chunks, step", pass))[[1L]]
    study$marks <- scan$marks
    sums <- scan$likelihood
    if (pass == 1L) constants <- sums[c("saturated", "least_deviance")]
    if (!is.null(best) && !isTRUE(sums$deviance <= best$deviance * (1 + 1e-10))) {
      study$at$model <- (study$at$model + best$model) / 2
      next
    }
    # Precision does not depend on the scale of the weights.
    unit <- min(scan_total(scan, "weight") / scan$data_rows, 1)
    if (!isTRUE(null$is_found)) null <- take_null_step(sums, spec, if (pass > 1L) unit)
    step <- take_step(scan, spec)
    separated <- is_running_away(sums$move, step$gain / unit, best$gain / unit)
    converged <- null$is_found & (step$gain < last_step * unit | separated)
    last <- scan
    last$likelihood <- c(constants, list(
      deviance = sums$deviance - step$gain, null_deviance = null$deviance, converged = converged,
      separated = separated
    ))
    if (converged) break
    best <- if (pass > 1L) list(model = study$at$model, deviance = sums$deviance, gain = step$gain)
    study$at <- list(
      model = step$model, null = if (!null$is_found) null$link, before = study$at$model
    )
  }
  last$at <- NULL
  last
}

# Along a separating direction, each step moves a link by about 1, and gains a steady share of what
# the one `before` it did.
is_running_away <- function(move, gain, before) move > 0.5 && gain < 1e-4 && gain > 0.1 * before

# Newton's step for the intercept alone. The first pass has no `unit`, as its links are no model's.
take_null_step <- function(sums, spec, unit) {
  pull <- (sums$null_outcome - sums$null_link) * spec$intercept
  gain <- pull^2 / sums$null_weight
  list(
    link = sums$null_outcome / sums$null_weight * spec$intercept,
    deviance = sums$null_deviance - gain, is_found = isTRUE(gain < 1e-5 * unit)
  )
}

# The working regression's solution as a `model` of the basis, and the fall in deviance that it
# promises.
take_step <- function(scan, spec) {
  if (!all(is.finite(unlist(scan$likelihood)))) {
    fail("The likelihood overflows. Is the offset on the scale of the linear predictor?")
  }
  train <- scan_training(list(spec = spec), scan, 0, "contrasts")
  origin <- train$origin
  train$origin <- NULL
  # In the working regression, the offset is the current link.
  step <- solve_training(c(train, list(family = "gaussian", spec = spec, threads = 1L)))
  moves <- linear_predictor(step$coefficients, train$design)
  whole <- solve_working(c(train, list(spec = spec, threads = 1L, origin = origin)))
  coefficients <- replace(whole$coefficients, is.na(whole$coefficients), 0)
  slopes <- split.default(coefficients[-1L], factor(train$design$assign, seq_along(spec$terms)))
  model <- numeric(length(scan$reader$basis$names))
  maps <- term_maps(scan, spec, train$blueprint)
  for (k in seq_along(maps)) {
    model[maps[[k]]$columns] <- if (is.null(maps[[k]]$weights)) {
      slopes[[k]]
    } else {
      maps[[k]]$weights %*% slopes[[k]]
    }
  }
  gain <- sum(train$weights * moves^2) / weight_scale(scan)
  list(model = c(coefficients[1L], model), gain = gain)
}

# The `columns` (the link less the offset, and the working outcome) and `weights` of a chunk's
# working regression, and the sums of its `likelihood`.
working_regression <- function(dataset, design, at, recipe) {
  family <- family_of(dataset)
  weights <- row_weights(dataset)
  response <- core_response(dataset$y, weights, dataset$offset, family)
  link_at <- function(model) linear_predictor(cbind(model), design)
  sums <- list(move = if (is.null(at$before)) 0 else max(abs(range(link_at(at$model - at$before)))))
  if (isTRUE(at$is_first)) {
    links <- starting_links(dataset, design, recipe)
    sums$saturated <- family$log_lik(0, dataset$y, weights)
    sums$least_deviance <- sum(weights) * family$least_deviance(dataset$y, weights)
  } else {
    links <- list(model = link_at(at$model), null = rep(at$null, design$rows))
  }
  if (!is.null(links$null)) {
    null <- from_core(expand_likelihood(response, links$null))
    sums[c("null_deviance", "null_weight", "null_link", "null_outcome")] <- list(
      null$deviance, sum(null$weights), sum(null$weights * links$null),
      sum(null$weights * null$outcome)
    )
  }
  own <- from_core(expand_likelihood(response, links$model))
  list(
    columns = list(links$model, own$outcome), weights = own$weights,
    likelihood = c(sums, deviance = own$deviance)
  )
}

# The first pass expands each chunk's likelihood about a fit to some of its own rows, which saves
# passes. Where that fit has no maximum, it starts near each row's outcome, as `glm()` does.
starting_links <- function(dataset, design, recipe) {
  family <- family_of(dataset)
  offset <- dataset$offset %||% 0
  near <- family$first_link(dataset$y) - offset
  rows <- spaced_rows(design$rows, max(50L * length(design$names), 5000L))
  some <- slice_dataset(dataset[names(dataset) != "x"], rows)
  part <- slice_design(design, rows)
  fit_link <- function(columns) {
    if (length(rows) < 20L * (length(columns) + 1L) || !is_varied(some$y)) {
      return(near)
    }
    solved <- fit_unpenalized(
      part, some$y, some$weights, some$offset, dataset$family, recipe$spec$intercept,
      recipe_threads(recipe), columns
    )
    link <- linear_predictor(solved$coefficients, design)
    wild <- which(abs(link - near) > 12)
    if (solved$separated || !solved$converged) near else replace(link, wild, near[wild])
  }
  list(model = fit_link(seq_along(design$names)), null = fit_link(integer()))
}

is_varied <- function(y) {
  values <- as.matrix(unclass(y))[, 1L]
  any(values != values[1L])
}

add_likelihoods <- function(total, more) {
  if (!is.null(more)) replace(Map(`+`, total, more), "move", max(total$move, more$move))
}

solve_working <- function(train) {
  if (!is.null(train$origin)) train$origin$offset <- 0
  solve_training(replace(train, c("family", "offset"), list("gaussian", NULL)))
}

# The last working regression has the estimates and their covariance.
solve_scan <- function(train) {
  if (family_of(train)$least_squares) {
    return(solve_training(train))
  }
  sums <- train$scan$likelihood
  solved <- solve_working(train)
  solved[c("converged", "separated")] <- sums[c("converged", "separated")]
  deviances <- c("deviance", "null_deviance")
  solved[deviances] <- as.list(pmax(unlist(sums[deviances]), 0) * weight_scale(train$scan))
  solved
}

scan_log_lik <- function(deviance, train) {
  scan <- train$scan
  if (family_of(train)$least_squares) {
    return(gaussian_log_lik(deviance, scan$data_rows, scan_total(scan, "log_weights")))
  }
  scan$likelihood$saturated * weight_scale(scan) - deviance / 2
}

scan_least_deviance <- function(train) {
  sum(train$scan$likelihood$least_deviance) / scan_total(train$scan, "weight")
}
