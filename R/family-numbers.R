# The families of numeric outcomes.

family_gaussian <- function() {
  numeric_family(
    "gaussian",
    claims = function(y, ...) !is.factor(y) && !is.matrix(y),
    model = "Linear regression", link = "identity",
    least_squares = TRUE, mean = identity, variance = function(response) rep(1, length(response)),
    log_lik = function(deviance, y, weights) {
      gaussian_log_lik(deviance, length(y), sum(log(weights)))
    },
    separation = NULL, effect = "mean", ratio = NULL, task = function(levels) "regression",
    reading = describe_numbers_reading,
    deviance = function(y, estimates) (estimates - y)^2,
    reported = c("mse", "rmse", "mae", "rsq", "calibration_intercept", "calibration_slope"),
    metric = function(linear) "mse",
    from_deviance = c(deviance = 1, mse = 1, rmse = 1, rsq = 1),
    draw = function(response, sd, y) response + stats::rnorm(length(response), sd = sd),
    spread = function(response) 1, quantile_plot = plot_quantiles
  )
}

gaussian_log_lik <- function(deviance, rows, log_weights) {
  (log_weights - rows * (log(2 * pi * deviance / rows) + 1)) / 2
}

family_poisson <- function() {
  numeric_family(
    "poisson",
    claims = function(...) FALSE, check = check_counts, model = "Poisson regression", link = "log",
    first_link = function(y) log(y + 0.1),
    mean = exp, link_of = log_positive, variance = identity, estimator = estimate_counts,
    log_lik = function(deviance, y, weights) {
      sum(weights * stats::dgamma(y, y + 1, log = TRUE)) - deviance / 2
    },
    separation = "pick out zero counts", effect = "log mean", ratio = "rate ratio",
    task = function(levels) "Poisson counts",
    deviance = function(y, estimates) {
      rates <- pmin(pmax(estimates, 1e-15), 1e150)
      2 * (y * (log(pmax(y, 1e-300)) - log(rates)) - y + rates)
    },
    reported = c(
      "mse", "rmse", "mae", "rsq", "deviance", "calibration_intercept", "calibration_slope"
    ),
    metric = function(linear) "deviance",
    from_deviance = c(deviance = 1),
    draw = function(response, sd, y) as.double(stats::rpois(length(response), response)),
    # Anscombe's 3/8 leaves room for a count above a predicted zero.
    spread = function(response) sqrt(response + 3 / 8), least = 0,
    quantile_plot = plot_count_quantiles
  )
}

# `check(y, name, is_training)` refuses values that the family cannot have.
numeric_family <- function(family, ..., quantile_plot, check = function(...) NULL) {
  new_family(
    family, ...,
    settle = function(y, name, weights) {
      if (is.factor(y)) fail_class_count(y, name, family)
      check(y, name, TRUE)
      y
    },
    align = function(y, fit, name) {
      if (is.matrix(y)) fail("The outcome {.field {name}} had one column in training.")
      if (is.factor(y) && !all(is.na(y))) {
        fail("The outcome {.field {name}} was numeric in training, but is categorical here.")
      }
      y <- as.double(y)
      check(y[!is.na(y)], name, FALSE)
      y
    },
    core = function(y, settings) list(family = family, y = y),
    types = list(response = function(response, fit) response),
    residuals = function(y, response) y - response,
    on_means = function(train, response) replace(train, "y", list(response)),
    metrics = c("mse", "rmse", "mae", "rsq", "deviance"),
    plots = list(residuals = plot_residuals, qq = quantile_plot, scale = plot_spread),
    assessment_plots = list(predictions = plot_predictions, calibration = plot_mean_calibration)
  )
}

# Few values that show whether an outcome has only 0 and 1.
telling_values <- function(y) if (isTRUE(y[1L] %in% 0:1)) utils::head(unique(y), 3L) else 2

describe_numbers_reading <- function(fit) {
  y <- fit$data$y
  if (fit$scan$is_zero_one %||% setequal(telling_values(y), 0:1)) {
    "The outcome has only 0 and 1, and was read as numbers. For two classes, make it a factor."
  }
}

check_counts <- function(y, name, is_training) {
  if (any(y < 0)) fail("A Poisson outcome cannot be negative, but {.field {name}} has {min(y)}.")
  if (is_training && all(y == 0)) {
    fail("Every count in {.field {name}} is zero, so there is no rate to estimate.")
  }
}
