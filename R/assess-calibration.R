# Calibration: the outcome's own regression on the predictions, on the scale of its link.

# A family's `calibrate()` gives an `estimate` and each row's `influence` on it.
score_calibration <- function(scored, estimates, slope) {
  family <- family_of(scored)
  response <- if (family$classes) matrix(estimates, nrow(estimates)) else as.vector(estimates)
  link <- family$link_of(response)
  scored$weights <- scored$weights / mean(scored$weights)
  found <- if (slope) {
    # A fold's training mean moves against its held-out outcomes, which would flatten the slope.
    offset <- if (is.null(scored$baseline)) 0 * link else family$link_of(scored$baseline)
    x <- link - offset
    if (is_flat(x, link)) fail("There is no calibration slope where the predictions do not vary.")
    family$calibrate(scored, x, offset)
  } else {
    family$calibrate(scored, NULL, link)
  }
  if (is.null(found)) {
    fail("The calibration {if (slope) 'slope' else 'intercept'} has no finite estimate here.")
  }
  influence_scores(found$estimate, found$influence, scored)
}

# Whether every column of `x` is constant, but for what a solver or rounding leaves in `link`.
is_flat <- function(x, link) {
  spread <- function(values) max(values) - min(values)
  widest <- function(x) if (is.matrix(x)) max(apply(x, 2L, spread)) else spread(x)
  widest(x) <= 1e-4 * widest(link) + 1e-12 * max(abs(link))
}

# A zero has no logarithm, and one far below the other values would decide the whole regression.
log_positive <- function(values) {
  is_zero <- values <= 0
  if (any(is_zero)) values[is_zero] <- min(values[!is_zero], 0.001)
  log(values)
}

# The unpenalised regression on a list of `columns`, or NULL if it has no unique finite maximum.
solve_calibration <- function(scored, columns, offset) {
  design <- list(x = columns, rows = row_count(scored), names = character(length(columns)))
  solved <- fit_unpenalized(
    design, scored$y, scored$weights, offset, scored$family, !family_of(scored)$free_level,
    check_threads(NULL)
  )
  if (solved$converged && !solved$separated && !anyNA(solved$coefficients)) {
    c(solved, list(link = linear_predictor(solved$coefficients, design, offset)))
  }
}

# For a generalised linear model: its `coefficients`, the `directions` in which each row's score
# moves them, and the rows' working `weights` and `residuals`. The `columns` must be near centred.
calibration_regression <- function(scored, columns, offset = NULL) {
  solved <- solve_calibration(scored, columns, offset)
  if (is.null(solved)) {
    return(NULL)
  }
  working <- family_of(scored)$working(scored, solved$link)
  x <- do.call(cbind, c(list(rep(1, row_count(scored))), columns))
  information <- crossprod(x * sqrt(scored$weights * working$weights))
  inverse <- invert_or_null(information)
  if (!is.null(inverse)) {
    c(working, list(
      coefficients = solved$coefficients[, 1L], directions = x %*% inverse * scored$weights
    ))
  }
}

invert_or_null <- function(information) {
  if (isTRUE(all(diag(information) > 0))) {
    scale <- tcrossprod(1 / sqrt(diag(information)))
    tryCatch(scale * solve(information * scale), error = function(error) NULL)
  }
}

# The slope of `x`, or without it the intercept.
calibrate_mean <- function(scored, x, offset) {
  found <- calibration_regression(scored, if (is.null(x)) list() else list(x - mean(x)), offset)
  last <- length(found$coefficients)
  if (last > 0L) {
    influence <- found$directions[, last] * found$residuals
    list(estimate = found$coefficients[last], influence = influence)
  }
}

# A class that the fit never saw is no event.
calibrate_event <- function(scored, x, offset) {
  scored$y <- as_event(unclass(scored$y) == 2L)
  if (any(scored$y != scored$y[1L])) calibrate_mean(scored, x, offset)
}

as_event <- function(is_event) new_factor(is_event + 1L, c("no", "yes"))

calibrate_hazard <- function(scored, x, offset) {
  x <- x - mean(x)
  solved <- if (any(scored$y[, "status"] == 1)) solve_calibration(scored, list(x), offset)
  if (!is.null(solved)) {
    score <- column_residuals(scored, solved$link, matrix(x))$score[, 1L]
    list(estimate = solved$coefficients[2L], influence = scored$weights * score * solved$root[1L]^2)
  }
}

# An intercept for each class present, and one slope on the log probabilities `x`. For two classes
# that is the logistic slope. It is found by Newton's method.
calibrate_classes <- function(scored, x, offset) {
  y <- drop_unused_levels(scored$y)
  if (nlevels(y) < 2L) {
    return(NULL)
  }
  present <- match(levels(y), levels(scored$y))
  x <- x[, present]
  offset <- offset[, present]
  truth <- class_indicators(y)
  weights <- scored$weights
  state_at <- function(theta) {
    link <- offset + theta[1L] * x + rep(c(0, theta[-1L]), each = nrow(x))
    chances <- family_of(scored)$mean(link)
    list(theta = theta, chances = chances, log_lik = sum(weights * log(rowSums(chances * truth))))
  }
  starts <- lapply(1:0, function(slope) state_at(c(slope, numeric(nlevels(y) - 1L))))
  state <- starts[[which.max(vapply(starts, `[[`, 0, "log_lik"))]]
  for (iteration in seq_len(50L)) {
    changes <- class_changes(state$chances, truth, x, weights)
    if (is.null(changes)) break
    step <- colSums(changes)
    if (max(abs(step)) < 1e-5 * max(abs(state$theta), 1) && state$log_lik < -1e-6) {
      return(list(estimate = state$theta[1L] + step[1L], influence = changes[, 1L]))
    }
    state <- climb(state, step, state_at)
  }
  NULL
}

# Each row's part in Newton's step for the slope and the intercepts, or NULL if there is no step.
class_changes <- function(chances, truth, x, weights) {
  centred <- x - rowSums(chances * x)
  moments <- weights * chances * centred
  mixed <- colSums(moments)[-1L]
  classes <- diag(colSums(weights * chances)) - crossprod(sqrt(weights) * chances)
  information <- unname(rbind(c(sum(moments * centred), mixed), cbind(mixed, classes[-1L, -1L])))
  inverse <- invert_or_null(information)
  if (!is.null(inverse)) {
    (weights * cbind(rowSums(truth * centred), (truth - chances)[, -1L])) %*% inverse
  }
}

# The state after the step, which is halved until it does not lower the likelihood.
climb <- function(state, step, state_at) {
  for (halvings in 0:30) {
    trial <- state_at(state$theta + step / 2^halvings)
    if (isTRUE(trial$log_lik >= state$log_lik * (1 + 1e-12))) break
  }
  trial
}

# A restricted cubic spline in `x`, as a list of columns: a line, and one more for each inner knot.
spline_columns <- function(x, knots) {
  count <- length(knots)
  scaled <- function(values) (values - mean(knots)) / (knots[count] - knots[1L])
  x <- scaled(x)
  knots <- scaled(knots)
  beyond <- function(j) {
    (pmax(x - knots[j], 0)^3 - pmax(x - knots[count], 0)^3) / (knots[count] - knots[j])
  }
  last <- if (count > 2L) beyond(count - 1L)
  c(list(x), lapply(seq_len(count - 2L), function(j) beyond(j) - last))
}

# The mean outcome at each predicted mean, with a pointwise band; or NULL. The spline in the `link`
# has more knots where the rows say more (`size`), and fewer if it would otherwise diverge.
smooth_calibration <- function(scored, link, size, level) {
  scored$weights <- scored$weights / mean(scored$weights)
  ends <- stats::quantile(link, c(0.01, 0.99), names = FALSE)
  if (is_flat(ends, link)) {
    return(NULL)
  }
  for (count in seq(3L + (size >= 100) + (size >= 1000), 2L)) {
    places <- seq(0.05, 0.95, length.out = count)
    knots <- stats::quantile(link, places, names = FALSE)
    # Ties, as a tree's predictions have, would leave the other values without a knot.
    if (anyDuplicated(knots) > 0L) knots <- stats::quantile(unique(link), places, names = FALSE)
    found <- calibration_regression(scored, spline_columns(link, knots))
    if (!is.null(found)) {
      grid <- seq(ends[1L], ends[2L], length.out = 100L)
      x <- do.call(cbind, c(1, spline_columns(grid, knots)))
      fitted <- drop(x %*% found$coefficients)
      reach <- band_reach(found, scored, x, level)
      mean_at <- function(link) family_of(scored)$types$response(family_of(scored)$mean(link))
      return(data.frame(
        predicted = mean_at(grid), observed = mean_at(fitted), lower = mean_at(fitted - reach),
        upper = mean_at(fitted + reach)
      ))
    }
  }
}

# From the sandwich, or from the model's variance where that is larger: a stretch with no events has
# no residuals to show its uncertainty.
band_reach <- function(found, scored, x, level) {
  copies <- unit_copies(scored)
  terms <- rowsum(found$directions * found$residuals, scored$source_unit) / sqrt(copies %||% 1)
  units <- effective_rows(scored$weights, scored$source_unit, copies)
  dispersion <- sum(scored$weights * found$residuals^2) / sum(scored$weights * found$weights)
  expected <- found$directions * sqrt(dispersion * found$weights / scored$observations)
  variance_of <- function(terms) rowSums((x %*% crossprod(terms)) * x)
  variance <- pmax(
    variance_of(terms) * units / max(units - ncol(x), 1), variance_of(expected) * scored$times
  )
  t_quantile(level, units - ncol(x)) * sqrt(pmax(variance, 0))
}
