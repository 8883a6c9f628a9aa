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
#' * `fdr`: the false discovery rate, which is the mean share of an outcome's rejections that were
#'   false, counting an outcome with none as 0;
#'
#' and their Monte Carlo errors `type_1.se`, `familywise.se`, `coverage.se` and `fdr.se`. A share of
#' nothing is `NA`. It has a `plot()`.
#'
#' `"adjusted"` promises `fdr` and `familywise`, which leave out its terms in `keep`. The other
#' valid methods promise `type_1`, `familywise` and `coverage`.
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
  dataset <- complete_dataset(fit, fit_dataset(fit))
  applies <- function(name) is.null(refit_methods()[[name]]$obstacle(fit))
  # The polyhedral method refuses a selection with an interaction but not its main effects.
  is_additive <- all(lengths(fit$recipe$spec$terms) == 1L)
  usual <- c("naive", "split", "randomize", if (is_additive) "polyhedral", "adjusted")
  method <- method %||% Filter(applies, usual)
  if (length(method) == 0L) fail_argument(method, "method", "one or more methods")
  method <- unique(vapply(method, check_refit_method, "", fit, USE.NAMES = FALSE))
  dataset <- expand_counts(slice_dataset(dataset, seq_len(row_count(dataset))))
  world <- c(simulation_truth(fit, dataset, truth), list(
    recipe = fit$recipe, dataset = dataset, methods = method,
    request = inference_request(fit, level, adjust), is_null = truth == "null"
  ))
  if (truth == "fit" && "adjusted" %in% method) {
    world$effects <- true_effects(fit, dataset, world$mean)
  }
  by_replicate <- with_new_seed(function(seed) {
    map_tasks(times, count_errors, c(world, seed = seed), "Simulating")
  })
  rates <- vapply(
    method, function(name) summarise_errors(lapply(by_replicate, `[[`, name), name), numeric(8L)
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
    c(
      sprintf(
        "The promise is error rates of at most %s and coverage of at least %s.",
        format(1 - level), format(level)
      ),
      if ("adjusted" %in% method) {
        "\"adjusted\" makes it for fdr and familywise, and the other valid methods for all but fdr."
      }
    ),
    level = level
  )
}

# The true `mean` of each row, as `as_response()` gives it, and the noise's `sigma`.
simulation_truth <- function(fit, dataset, truth) {
  if (truth == "fit") {
    family <- family_of(dataset)
    if (is.null(family$on_means)) {
      fail("{.code truth = \"fit\"} is not supported for the {family$name} family.")
    }
    sigma <- if (family$least_squares) sqrt(estimate_noise(fit, dataset)$pooled)
    return(list(mean = fitted_response(fit, dataset), sigma = sigma))
  }
  train <- terms_training(fit$recipe, dataset, integer())
  solved <- solve_training(train)
  sigma <- sqrt(solved$deviance / (row_count(train) - 1))
  list(mean = solved_response(solved, train), sigma = sigma)
}

draw_outcome <- function(world) {
  dataset <- world$dataset
  sd <- world$sigma / sqrt(row_weights(dataset))
  family_of(dataset)$draw(world$mean, sd, dataset$y)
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
    attempt(count_mistakes(run_inference(method, fitted$value, dataset, world$request), world))
  })
}

count_mistakes <- function(result, world) {
  tests <- result$tests
  target <- if (world$is_null) {
    0
  } else if (is.null(result$basis)) {
    true <- world$effects$estimate[match(parameter_names(tests), parameter_names(world$effects))]
    replace(true, is.na(true), 0)
  } else {
    mean <- slice_rows(world$mean, result$basis$rows)
    train <- family_of(result$train)$on_means(result$train, mean)
    true <- solve_training(train, columns = result$basis$columns)
    regress(train, reported = unique(tests$column), solved = true)$tests$estimate
  }
  tested <- !is.na(tests$p.value) & !is.na(target)
  null <- tested & abs(target) <= 1e-6 * tests$std.error
  pays <- !world$recipe$spec$labels[tests$assign] %in% result$kept
  alpha <- 1 - world$request$level
  rejected <- tested & tests$p.value < alpha
  c(
    nulls = sum(null), rejected = sum(null & rejected),
    any = any(tests$p.adjusted[null & pays] < alpha), tested = sum(tested),
    covered = sum((tests$conf.low <= target & target <= tests$conf.high)[tested]),
    false_share = sum(null & rejected & pays) / max(sum(rejected & pays), 1)
  )
}

# What "adjusted" estimates if `mean` is the truth, as tests. Where not every column can be fitted,
# the terms outside the fit are left out, and their effects are zero.
true_effects <- function(fit, dataset, mean) {
  recipe <- fit$recipe
  train <- terms_training(recipe, dataset, candidate_terms(recipe))
  if (!fits_every_column(train)) train <- select_for_inference(fit, recipe, dataset, Inf)$train
  train <- family_of(train)$on_means(train, mean)
  assign <- train$design$assign
  above <- lapply(assign, term_hierarchy(recipe$spec)$above)
  models <- split(seq_along(assign), match(above, unique(above)))
  bind_tests(lapply(if (length(models) > 0L) models else list(integer()), function(reported) {
    columns <- which(!assign %in% unlist(above[reported[1L]]))
    regress(train, reported = reported, solved = solve_training(train, columns = columns))$tests
  }))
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
    coverage = pooled_share(counts[, "covered"], counts[, "tested"]),
    fdr = pooled_share(counts[, "false_share"], rep(1, nrow(counts)))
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
