#' How often each way of refitting is wrong
#'
#' Simulates new outcomes on the fit's own predictors, runs the whole recipe and [refit()] on each,
#' and counts the mistakes. Gaussian outcomes get independent Gaussian noise of constant variance.
#'
#' @param fit A lasso, elastic-net, stepwise or subset fit.
#' @param times A whole number: how many outcomes to simulate.
#' @param truth `"null"`, where no predictor matters, or `"fit"`, where the fit is the truth.
#' @param method Strings: the methods of [refit()] to try. By default, all that apply but
#'   `"conditional"`, which takes hundreds of fits for each outcome.
#' @inheritParams refit.honestfit_fit
#' @return A data frame with a row for each method:
#' * `type_1`: the share of the tested coefficients with a true value of zero that were rejected;
#' * `familywise`: the share of outcomes for which any of those was rejected after `adjust`;
#' * `coverage`: the share of intervals that held the true value;
#'
#' and their Monte Carlo errors `type_1.se`, `familywise.se` and `coverage.se`. A share of nothing
#' is `NA`. It has a `plot()`.
#' @examples
#' set.seed(1)
#' error_rates(fit_lasso(mpg ~ ., mtcars, folds = 5), times = 30)
#' @export
error_rates <- function(fit, times = 500, truth = c("null", "fit"), method = NULL, level = 0.95,
                        adjust = "holm", ...) {
  fit <- as_current_fit(fit)
  check_dots(...length(), ...names())
  check_selects(fit)
  times <- check_number(times, 2, whole = TRUE)
  truth <- check_choice(truth, c("null", "fit"))
  method <- method %||% applicable(c("naive", "split", "randomize", "polyhedral"), fit)
  if (length(method) == 0L) fail_argument(method, "method", "one or more methods")
  method <- unique(vapply(method, check_refit_method, "", fit, FALSE, USE.NAMES = FALSE))
  dataset <- fit_dataset(fit)
  world <- c(simulation_truth(fit, dataset, truth), list(
    recipe = fit$recipe, dataset = slice_dataset(dataset, seq_len(row_count(dataset))), methods = method,
    request = inference_request(fit, level, adjust, NULL), is_null = truth == "null"
  ))
  by_replicate <- with_new_seed(function(seed) {
    map_tasks(times, count_errors, c(world, seed = seed), "Simulating")
  })
  rates <- vapply(
    method, function(name) summarise_errors(lapply(by_replicate, `[[`, name), name), numeric(6L)
  )
  new_result(
    c(
      list(method = method),
      lapply(stats::setNames(nm = rownames(rates)), function(rate) unname(rates[rate, ]))
    ),
    "error_rates",
    sprintf(
      "Error rates over %s, where %s", count_of(times, "simulated outcome"),
      if (truth == "null") "no predictor matters" else "the fit is the truth"
    ),
    sprintf(
      "A valid method has error rates of at most %s and coverage of at least %s.",
      format(1 - level), format(level)
    ),
    level = level
  )
}

# The true `mean` of each row, as `as_response()` gives it, and the noise's `sigma`.
simulation_truth <- function(fit, dataset, truth) {
  if (truth == "fit") {
    sigma <- if (dataset$family == "gaussian") sqrt(estimate_noise(fit, dataset)$pooled)
    return(list(mean = fitted_response(fit, dataset), sigma = sigma))
  }
  train <- terms_training(fit$recipe, dataset, integer())
  solved <- solve_training(train)
  list(
    mean = family_of(train)$mean(linear_predictor(solved$coefficients, train$design, train$offset)),
    sigma = sqrt(solved$deviance / (row_count(train) - 1))
  )
}

draw_outcome <- function(world) {
  dataset <- world$dataset
  sd <- world$sigma / sqrt(row_weights(dataset))
  family_of(dataset)$draw(world$mean, sd, levels(dataset$y))
}

# For each method, an attempt at the counts of one replicate.
count_errors <- function(replicate, world) {
  seed <- derive_seed(world$seed, replicate)
  dataset <- world$dataset
  dataset$y <- with_stream(seed, 0L, draw_outcome(world))
  fitted <- attempt({
    if (is.factor(dataset$y) && any(tabulate(dataset$y, nlevels(dataset$y)) == 0L)) {
      fail("A class is so rare that the simulated outcome lacks it.")
    }
    run_recipe(world$recipe, dataset, seed)
  })
  lapply(stats::setNames(nm = world$methods), function(method) {
    if (!is.null(fitted$error)) {
      return(fitted)
    }
    attempt({
      result <- run_inference(method, fitted$value, dataset, world$request)
      table <- result$table
      target <- if (world$is_null) {
        numeric(nrow(table))
      } else {
        true_coefficients(result$basis, world$mean)
      }
      tested <- !is.na(table$p.value)
      null <- tested & abs(target) <= 1e-6 * table$std.error
      alpha <- 1 - world$request$level
      c(
        nulls = sum(null), rejected = sum(table$p.value[null] < alpha),
        any = any(table$p.adjusted[null] < alpha), tested = sum(tested),
        covered = sum((table$conf.low <= target & target <= table$conf.high)[tested])
      )
    })
  })
}

# What the same regression gives on the true means. Classes count as rows weighted by their chances.
true_coefficients <- function(basis, mean) {
  train <- basis$train
  mean <- slice_rows(mean, basis$rows)
  if (is.matrix(mean)) {
    train <- slice_training(train, rep(seq_len(nrow(mean)), ncol(mean)))
    train$weights <- train$weights * pmax(as.vector(mean), 1e-300)
    mean <- new_factor(as.vector(col(mean)), levels(train$y))
  }
  coefficients <- solve_training(train, mean, basis$columns)$coefficients
  if (train$family == "multinomial") {
    as.vector(coefficients[-1L, -1L])
  } else {
    coefficients[basis$reported + 1L, 1L]
  }
}

# Replicates that a method could not handle, such as one with a class missing, are left out.
summarise_errors <- function(attempts, method) {
  counts <- do.call(rbind, lapply(attempts, `[[`, "value"))
  if (NROW(counts) < length(attempts)) {
    report_attempts(attempts, method, "replicate", fatal = NROW(counts) < length(attempts) / 2)
  }
  rates <- cbind(
    type_1 = pooled_share(counts[, "rejected"], counts[, "nulls"]),
    familywise = pooled_share(counts[, "any"], rep(1, nrow(counts))),
    coverage = pooled_share(counts[, "covered"], counts[, "tested"])
  )
  c(rates[1L, ], stats::setNames(rates[2L, ], paste0(colnames(rates), ".se")))
}

# A ratio of sums, and its error with the replicates as the independent units.
pooled_share <- function(hits, trials) {
  if (sum(trials) == 0) {
    return(c(NA_real_, NA_real_))
  }
  share <- sum(hits) / sum(trials)
  c(share, sqrt(sum((hits - share * trials)^2)) / sum(trials))
}
