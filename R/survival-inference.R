# Residuals and standard errors of Cox models.

martingale_residuals <- function(dataset, link) {
  use <- which(!is.na(link) & row_weights(dataset) > 0 & !lacks_outcome(dataset$y))
  if (length(use) == 0L) {
    return(link + NA)
  }
  y <- coded_strata(dataset$y[use, , drop = FALSE])
  ties <- family_of(dataset)$ties
  replace(link + NA, use, cox_martingale_residuals(y, row_weights(dataset)[use], link[use], ties))
}

# The "response" kind is the martingale residual: a row's events less their expected number.
survival_residuals <- function(dataset, link, type) {
  raw <- martingale_residuals(dataset, link)
  status <- unname(dataset$y[, "status"])
  switch(type,
    response = raw,
    pearson = raw * sqrt(row_weights(dataset) / pmax(status - raw, 1e-300)),
    deviance = sign(raw) * sqrt(row_weights(dataset) * poisson_deviance(status, raw))
  )
}

hazard_working <- function(train, link) {
  residuals <- martingale_residuals(train, link)
  list(weights = unname(train$y[, "status"]) - residuals, residuals = residuals)
}

column_residuals <- function(train, link, x) {
  ties <- family_of(train)$ties
  from_core(cox_column_residuals(coded_strata(train$y), train$weights, link, ties, x))
}

# The maximum of the partial likelihood, with what `refit()` needs to test it when events are few.
# With p coefficients, its variance is about m / (m - p) times Wald's, where m is the geometric mean
# of the events and the rows. That rule comes from simulation, not from theory.
estimate_hazards <- function(train, columns) {
  solved <- solve_training(train, columns = columns)
  events <- informative_count(train)
  size <- sqrt(events * observation_count(train))
  solved$df <- max(events - solved$rank, 1)
  solved$inflation <- max(size / max(size - solved$rank, 1), 1)
  solved
}

# The sandwich is Lin and Wei's, as `coxph()` gives it. Its degrees of freedom count how many rows
# or groups a coefficient rests on, by their shares of the information.
hazard_errors <- function(solved, train, contrasts, sandwich, covariance = FALSE) {
  errors <- model_errors(solved, train, contrasts)
  if (sandwich) {
    link <- linear_predictor(solved$coefficients, train$design, train$offset)
    x <- multiply(
      centred_columns(solved, train), multiply(solved$root, contrast_directions(solved, contrasts))
    )
    units <- row_units(train)
    is_copied <- train$weighting == "frequency" && !is_grouped(train)
    weights <- if (is_copied) sqrt(train$weights) else train$weights
    changes <- rowsum(column_residuals(train, link, x)$score * weights, units, reorder = FALSE)
    parts <- rowsum(
      x^2 * train$weights * hazard_working(train, link)$weights, units, reorder = FALSE
    )
    count <- undefined_as_na(colSums(parts)^2 / colSums(parts^2))
    errors <- list(
      variance = colSums(changes^2), df = pmax(count - 1, 1), is_lonely = count < 2 & !is.na(count),
      covariance = if (covariance) crossprod(changes)
    )
    if (!is.null(solved$df)) errors$variance <- errors$variance * (errors$df + 1) / errors$df
  }
  errors$variance <- errors$variance * (solved$inflation %||% 1)
  errors$df <- pmin(errors$df, solved$df %||% Inf)
  errors
}
