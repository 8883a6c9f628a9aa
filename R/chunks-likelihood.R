# Maximum likelihood on chunks, by iteratively reweighted least squares with a pass for each step.
# A scan is then of the working regression `at` some `model` and some `null` intercept, and its
# `likelihood` holds the sums of `working_regression()`.

# The steps end at one of this many standard errors, squared. Newton's method then leaves an error
# of about the square of that step.
last_step <- 1e-9
max_likelihood_passes <- 40L

scan_to_maximum <- function(study) {
  spec <- study$recipe$spec
  best <- NULL
  for (pass in seq_len(max_likelihood_passes)) {
    scan <- scan_chunks(list(study), paste("Reading chunks, step", pass))[[1L]]
    study$marks <- scan$marks
    sums <- scan$likelihood
    if (!is.null(best) && !isTRUE(sums$deviance <= best$deviance * (1 + 1e-10))) {
      study$at$model <- (study$at$model + best$model) / 2
      next
    }
    if (!all(is.finite(unlist(sums)))) {
      fail("The likelihood overflows. Is the offset on the scale of the linear predictor?")
    }
    step <- take_step(scan, spec)
    # Precision does not depend on the scale of the weights.
    unit <- min(scan_total(scan, "weight") / scan$data_rows, 1)
    # Along a separating direction, each step moves a link by about 1 and gains ever less.
    is_running <- sums$move > 0.5 && step$gain < 1e-4 * unit
    is_done <- pass > 1L && (step$gain < last_step * unit || is_running) &&
      step$null_gain < 1e-6 * unit
    last <- scan
    last$likelihood <- c(sums, list(
      converged = is_done, separated = is_done && is_running && step$gain > 0.1 * best$gain
    ))
    last$likelihood[c("deviance", "null_deviance")] <- list(
      sums$deviance - step$gain, sums$null_deviance - step$null_gain
    )
    if (is_done && (last$likelihood$separated || step$gain < last_step * unit)) break
    best <- if (pass > 1L) list(model = study$at$model, deviance = sums$deviance, gain = step$gain)
    study$at <- list(model = step$model, null = step$null, before = study$at$model)
  }
  last$at <- NULL
  last
}

# The working regression's solution as a `model` of the basis, the next `null` intercept, and the
# fall in deviance that each promises.
take_step <- function(scan, spec) {
  train <- scan_training(list(spec = spec), scan, 0, "contrasts")
  origin <- train$origin
  train$origin <- NULL
  # In the working regression, the offset is the current link.
  step <- solve_training(c(train, list(family = "gaussian", spec = spec, threads = 1L)))
  moves <- linear_predictor(step$coefficients, train$design)
  sums <- scan$likelihood
  null_step <- if (spec$intercept) sums$null_score / sums$null_information else 0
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
  list(
    model = c(coefficients[1L], model), gain = sum(train$weights * moves^2) / weight_scale(scan),
    null = sums$null_level / sums$null_information * spec$intercept + null_step,
    null_gain = null_step * sums$null_score
  )
}

# The `columns` (the link less the offset, and the working outcome) and `weights` of a chunk's
# working regression, and the sums of its `likelihood`.
working_regression <- function(dataset, design, at, recipe) {
  family <- family_of(dataset)
  weights <- row_weights(dataset)
  offset <- dataset$offset %||% 0
  link_at <- function(model) linear_predictor(cbind(model), design)
  expand <- function(link) {
    working <- family$working(dataset, link + offset)
    response <- as_estimates(family$mean(link + offset))
    information <- pmax(working$weights, 1e-100)
    list(
      link = link, weights = weights * information, step = working$residuals / information,
      deviance = sum(weights * family$deviance(dataset$y, response))
    )
  }
  start <- if (is.null(at)) starting_links(dataset, design, recipe)
  own <- expand(if (is.null(at)) start$model else link_at(at$model))
  null <- expand(if (is.null(at)) start$null else rep(at$null, design$rows))
  list(
    columns = list(own$link, own$link + own$step), weights = own$weights,
    likelihood = list(
      deviance = own$deviance, null_deviance = null$deviance,
      null_score = sum(null$weights * null$step), null_information = sum(null$weights),
      null_level = sum(null$weights * null$link), saturated = family$log_lik(0, dataset$y, weights),
      least_deviance = sum(weights) * family$least_deviance(dataset$y, weights),
      move = if (is.null(at$before)) 0 else max(abs(link_at(at$model - at$before)))
    )
  )
}

# The first pass expands each chunk's likelihood about a fit to some of its own rows, which saves
# passes. Where that fit has no maximum, it starts near each row's outcome, as `glm()` does.
starting_links <- function(dataset, design, recipe) {
  family <- family_of(dataset)
  offset <- dataset$offset %||% 0
  near <- family$first_link(dataset$y) - offset
  rows <- spaced_rows(design$rows, 20000L)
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
    is_wild <- solved$separated | !solved$converged | abs(link - near) > 12
    replace(link, is_wild, near[is_wild])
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
  if (!is.null(train$origin)) train$origin$y <- train$origin$outcome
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
