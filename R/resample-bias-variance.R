#' Split the expected error into bias, variance and noise
#'
#' Simulates many training sets from a known truth plus Gaussian noise, fits each learner to every
#' one, and splits its expected squared error at the test points into squared bias, variance and
#' noise. All learners see the same training sets.
#'
#' `bias2` is corrected for the Monte Carlo error of the mean prediction, and is never below zero.
#' The three parts add up to `mse`.
#'
#' @inheritSection compare_fits Learners
#' @param learners A learner, or a list of them from the least to the most complex. The simulated
#'   outcome is called `y`, or takes the name of a fit's outcome.
#' @param truth A `function(data)` that gives the true mean for each row of a data frame of
#'   predictors, or a honestfit fit.
#' @param x A data frame of predictors (a fixed design), or a function of no arguments that draws
#'   one. By default, the data of `truth` if that is a fit.
#' @param sigma A number: the standard deviation of the noise.
#' @param times A whole number: how many training sets to simulate.
#' @param newdata A data frame of test points. By default `x`, or one draw of it.
#' @param ... Not used. A misspelt argument is an error.
#' @return A data frame with a row for each learner: `model`, `bias2`, `variance`, `noise`, `mse`,
#'   `train` (the mean training MSE), and the Monte Carlo errors `std.error` (of `mse`), `bias2.se`
#'   and `variance.se`. `plot()` has the types `"parts"` and, with one predictor, `"curves"`.
#' @examples
#' set.seed(1)
#' result <- bias_variance(
#'   poly_formulas(y ~ x, c(1, 3, 10)),
#'   truth = function(data) data$x^3 - 2 * data$x,
#'   x = data.frame(x = seq(-2, 2, length.out = 40)), sigma = 1, times = 50
#' )
#' result
#' plot(result, type = "curves")
#' @export
bias_variance <- function(learners, truth, x = NULL, sigma, times = 200, newdata = NULL, ...) {
  check_dots(...length(), ...names())
  if (missing(learners) || missing(truth) || missing(sigma)) {
    fail("{.arg learners}, {.arg truth} and {.arg sigma} are all needed.")
  }
  learners <- collect_learners(list(learners), list(substitute(learners)))
  if (is_fit(truth)) {
    truth <- as_current_fit(truth)
  } else {
    if (!is.function(truth)) fail_argument(truth, "truth", "a function or a fit")
  }
  world <- list(
    truth = portable(truth), x = portable(x %||% if (is_fit(truth)) fit_dataset(truth)$table),
    sigma = check_number(sigma, 0), outcomes = simulated_outcomes(c(list(truth), learners))
  )
  times <- check_number(times, 2, whole = TRUE)
  with_new_seed(function(seed) simulate_learners(learners, c(world, seed = seed), times, newdata))
}

simulate_learners <- function(learners, world, times, newdata) {
  first <- with_stream(world$seed, 0L, draw_design(world))
  if (!is.function(world$x)) world$design <- first
  test <- if (is.null(newdata)) first else as_design(newdata, world, "newdata")
  check_memory(8 * times * length(test$mean) * length(learners), "Keeping every prediction")
  world$test <- test$frame
  world$grid <- curve_grid(first$frame, world)
  world$entrants <- lapply(learners, simulation_entrant, first, world)
  attempts <- by_learner(map_tasks(times, run_replicate, world, "Simulating"))
  summarise_bias_variance(attempts, test$mean, world)
}

# The `name` that the simulated outcome goes by, and the `columns` that held the real one.
simulated_outcomes <- function(models) {
  specs <- lapply(Filter(is_fit, models), function(fit) {
    if (!family_of(fit$recipe)$least_squares) {
      fail("Bias and variance are defined for numeric outcomes, but a fit is {fit$recipe$family}.")
    }
    fit$recipe$spec
  })
  list(
    name = c(vapply(specs, outcome_name, ""), "y")[[1L]],
    columns = unlist(lapply(specs, function(spec) value_names(spec$outcome)))
  )
}

draw_design <- function(world) {
  if (!is.function(world$x)) {
    return(as_design(world$x, world, "x"))
  }
  as_design(in_context(world$x(), "`x` failed. It must be a function of no arguments."), world, "x")
}

# A `frame` of predictors, and the true `mean` of each row.
as_design <- function(data, world, arg) {
  frame <- as_frame(as_table(data, arg))
  frame <- frame[!names(frame) %in% c(world$outcomes$columns, world$outcomes$name, "y")]
  mean <- if (is_fit(world$truth)) {
    predict(world$truth, frame)
  } else {
    in_context(world$truth(frame), "`truth` failed.")
  }
  if (is.numeric(mean) && length(mean) == 1L) mean <- rep(mean, nrow(frame))
  if (nrow(frame) == 0L) fail("{.arg {arg}} has no rows.")
  if (!is.numeric(mean) || length(mean) != nrow(frame) || !all(is.finite(mean))) {
    fail("{.arg truth} must give a finite number for each of the {nrow(frame)} row{?s} of
          {.arg {arg}}, not {describe_value(mean)}.")
  }
  list(frame = frame, mean = as.vector(mean))
}

# Where the fitted curves are drawn, if there is one numeric predictor.
curve_grid <- function(frame, world) {
  if (length(frame) == 1L && column_kind(frame[[1L]]) == "numeric" && !anyNA(frame[[1L]])) {
    grid <- new_frame(
      stats::setNames(
        list(seq(min(frame[[1L]]), max(frame[[1L]]), length.out = 120L)), names(frame)
      )
    )
    as_design(grid, world, "x")
  }
}

simulation_entrant <- function(learner, design, world) {
  if (is.function(learner)) {
    return(function_entrant(learner))
  }
  if (is_fit(learner)) {
    entrant <- list(recipe = learner$recipe)
    # Vectors given by row still apply where the design is the fit's own data.
    own <- is.data.frame(world$x) && is_same_table(world$x, learner$data$table)
    if (own) entrant$given <- learner$data$given
    if (!own && any(learner$recipe$given %in% c("weights", "offset", "groups"))) {
      fail("A fit's weights, offset and groups must be columns to be used on another design.")
    }
  } else {
    name <- if (length(learner) == 3L) outcome_name(list(outcome = learner[[2L]])) else ""
    if (!name %in% c("y", world$outcomes$name)) {
      fail("The simulated outcome is {.field {world$outcomes$name}}, so put that on the left of
            {.code {deparse1(learner)}}.")
    }
    entrant <- formula_entrant(learner, design$frame, y = design$mean)["recipe"]
  }
  entrant$dataset <- simulation_dataset(entrant, design)
  entrant$test <- read_new_rows(
    list(recipe = entrant$recipe, data = entrant$dataset, frozen = entrant$dataset$frozen),
    world$test,
    rlang::quo(!!entrant$given$offset$values)
  )
  entrant$test$table <- NULL
  entrant
}

simulation_dataset <- function(entrant, design) {
  given <- utils::modifyList(as.list(entrant$given), list(y = design$mean))
  slice <- quietly(build_dataset(entrant$recipe, design$frame, given))
  slice$table <- NULL
  slice
}

# The number of replicates whose fitted curves are kept.
most_curves <- 40L

run_replicate <- function(replicate, world) {
  seed <- derive_seed(world$seed, replicate)
  with_stream(seed, 0L, {
    design <- world$design %||% draw_design(world)
    y <- design$mean + stats::rnorm(length(design$mean), sd = world$sigma)
  })
  grid <- if (replicate <= most_curves) world$grid$frame
  lapply(world$entrants, function(entrant) {
    run <- if (is.null(entrant$recipe)) replicate_function else replicate_recipe
    attempt({
      result <- run(entrant, design, y, grid, world, seed)
      if (anyNA(result$test)) {
        fail("Some test points could not be predicted: they have missing values.")
      }
      result
    })
  })
}

replicate_function <- function(entrant, design, y, grid, world, seed) {
  name <- if (make.names(world$outcomes$name) == world$outcomes$name) world$outcomes$name else "y"
  design$frame[[name]] <- y
  with_stream(seed, 1L, {
    model <- train_function(entrant$train, design$frame, name)
    list(
      test = predict_model(model, world$test, NULL),
      train = mean((y - predict_model(model, design$frame, NULL))^2, na.rm = TRUE),
      curve = if (!is.null(grid)) predict_model(model, grid, NULL)
    )
  })
}

replicate_recipe <- function(entrant, design, y, grid, world, seed) {
  dataset <- if (is.null(world$design)) simulation_dataset(entrant, design) else entrant$dataset
  dataset$y <- y[dataset$rows]
  fit <- run_recipe(entrant$recipe, dataset, seed)
  test <- entrant$test
  list(
    test = predict_scores(fit, test$x, test$rows, test$offset)[[1L]],
    train = (if (is.null(dataset$weights)) known_training_score(fit, "mse")) %||%
      mean((dataset$y - predict_dataset(fit, dataset))^2),
    curve = if (!is.null(grid) && is.null(test$offset)) predict(fit, grid)
  )
}

summarise_bias_variance <- function(attempts, truth, world) {
  errors <- report_learners(attempts, "replicate")
  working <- attempts[setdiff(names(attempts), names(errors))]
  gather <- function(own, field) do.call(cbind, lapply(own, function(one) one$value[[field]]))
  parts <- vapply(working, function(own) {
    c(split_error(gather(own, "test"), truth, world$sigma), train = mean(gather(own, "train")))
  }, numeric(8L))
  order <- c("bias2", "variance", "noise", "mse", "train", "std.error", "bias2.se", "variance.se")
  columns <- lapply(stats::setNames(nm = order), function(part) {
    unname(parts[part, match(names(attempts), names(working))])
  })
  new_result(
    c(list(model = names(attempts)), columns), "bias_variance",
    sprintf(
      "Expected squared error at %s, over %s", count_of(length(truth), "test point"),
      count_of(length(attempts[[1L]]), "simulated training set")
    ),
    failure_notes(errors),
    grid = world$grid, curves = lapply(working, gather, "curve")
  )
}

# `predictions` has a row for each test point and a column for each replicate.
split_error <- function(predictions, truth, sigma) {
  times <- ncol(predictions)
  bias <- rowMeans(predictions) - truth
  deviations <- predictions - rowMeans(predictions)
  spread <- colMeans(deviations^2)
  error <- colMeans((predictions - truth)^2)
  bias2 <- max(mean(bias^2) - mean(spread) / (times - 1), 0)
  standard_error <- function(values) stats::sd(values) / sqrt(times)
  c(
    bias2 = bias2, variance = mean(error) - bias2, noise = sigma^2, mse = mean(error) + sigma^2,
    std.error = standard_error(error), bias2.se = standard_error(2 * colMeans(bias * deviations)),
    variance.se = standard_error(spread)
  )
}
