# Random awkward data frames, and the checks that every export must pass on them.

pick <- function(x) x[[sample(length(x), 1)]]

random_column <- function(n) {
  kinds <- list(
    function() rnorm(n), function() rnorm(n), function() rnorm(n), function() rpois(n, 2),
    function() runif(n) < 0.3, function() rep(pick(list(0, 1.5, "a", TRUE)), n),
    function() rnorm(n) * 10^pick(c(-200, -90, -12, 12, 90, 200)), function() rnorm(n) + 1e9,
    function() c(1e8, rnorm(n))[seq_len(n)], function() c(1, numeric(n))[seq_len(n)],
    function() sample(c("a", "B", "", "\u00e9 {x}"), n, TRUE), function() gl(2, 1, n),
    function() factor(sample(letters[1:8], n, TRUE), letters), function() ordered(rpois(n, 1)),
    function() addNA(factor(sample(c("u", NA), n, TRUE))),
    function() as.Date("2020-01-01") + rpois(n, 50),
    function() as.POSIXct("2020-01-01", "UTC") + 1e5 * runif(n),
    function() as.difftime(runif(n), units = "hours"), function() matrix(rnorm(2 * n), n)
  )
  rare <- list(
    function() as.list(seq_len(n)), function() complex(n, 1), function() rep(NA, n),
    function() paste0(seq_len(n), "%"), function() c(Inf, rnorm(n))[seq_len(n)]
  )
  column <- pick(if (runif(1) < 0.02) rare else kinds)()
  if (runif(1) < 0.12) column[runif(length(column)) < 0.15] <- NA
  column
}

random_frame <- function() {
  n <- pick(c(0, 1, 2, 3, 5, 8, 8, 12, 12, 12, 20, 20, 20, 30, 30, 30, 50))
  columns <- lapply(seq_len(pick(c(0, 1, 1, 2, 3, 3, 4, 6))), function(j) random_column(n))
  if (length(columns) > 1 && runif(1) < 0.2) columns[[2]] <- columns[[1]]
  names <- c(
    "a", "b", "c", "a b", "1st", "gr\u00f6\u00dfe", "{x}", "a`b", "if", "x:z", "log(a)", "ab"
  )
  names(columns) <- sample(names, length(columns), replace = runif(1) < 0.03)
  y <- pick(list(rnorm(n), rnorm(n), gl(2, 1, n), sample(letters[1:3], n, TRUE), random_column(n)))
  if (length(columns) > 0 && is.double(y) && !is.object(y) && is.numeric(columns[[1]])) {
    y <- y * pick(0:1) + columns[[1]][seq_len(n)]
    y[is.nan(y)] <- NA
  }
  if (runif(1) < 0.25) y <- random_two_columns(n)
  structure(c(columns, list(y = y)), class = "data.frame", row.names = seq_len(n))
}

# Survival times, or successes and failures.
random_two_columns <- function(n) {
  times <- pick(list(rexp(n), rpois(n, 2), rep(1, n)))
  y <- pick(list(
    cbind(time = times, status = rbinom(n, 1, pick(c(0.2, 0.7, 1)))),
    cbind(start = times, stop = times + rexp(n), status = rbinom(n, 1, 0.6)),
    cbind(rpois(n, 2), rpois(n, pick(c(0.2, 3))))
  ))
  replace(y, runif(length(y)) < 0.02, NA)
}

has_nan <- function(x) {
  if (inherits(x, "honestfit_fit")) x <- x$tuning
  if (is.list(x)) any(vapply(x, has_nan, NA)) else is.double(x) && any(is.nan(x))
}

# Runs every export on the frame of one seed, and describes each call that ends in anything but a
# sound result or a honestfit_error. Every learner is fitted, and one of the fits is read.
sweep_faults <- function(seed) {
  withr::local_seed(seed)
  faults <- character()
  try_call <- function(expr, holds = function(value) TRUE, call = deparse1(substitute(expr))) {
    note <- function(what) {
      if (inherits(what, "condition")) what <- conditionMessage(what)
      faults <<- c(faults, sprintf("seed %d: %s: %s", seed, call, what))
      NULL
    }
    value <- tryCatch(
      suppressMessages(suppressWarnings(expr, "honestfit_warning")),
      honestfit_error = function(error) NULL, error = note, warning = note
    )
    if (!is.null(value) && !inherits(value, "ggplot_built") && has_nan(value)) note("NaN")
    if (!is.null(value) && !isTRUE(holds(value))) note("an unsound result")
    value
  }
  data <- random_frame()
  fits <- sweep_learners(data, try_call)
  try_call(split_data(data, strata = "y"), function(parts) {
    sum(vapply(parts, nrow, 0)) == nrow(data)
  })
  if (seed %% 10 == 0) try_call(ggplot2::ggplot_build(plot_predictors(y ~ ., data)))
  if (length(fits) > 0) sweep_readers(pick(fits), data, seed, try_call)
  sweep_chunks(data, try_call)
  faults
}

sweep_learners <- function(data, try_call) {
  n <- nrow(data)
  shared <- list(
    pick(list(y ~ ., y ~ ., y ~ ., y ~ .^2, y ~ . - 1)), data, na = pick(c("omit", "impute")),
    weights = if (runif(1) < 0.25) pick(list(runif(n), rpois(n, 2), 10^runif(n, -6, 6))),
    groups = if (runif(1) < 0.15) sample(5, n, TRUE)
  )
  by_time <- cv_time(seq_len(n) %/% 2, 2)
  folds <- list(folds = pick(list(3, 3, 10, "loo", cv_holdout(), cv_folds(2, 2), by_time)))
  counts <- if (is.integer(data$y)) list(family = "poisson")
  learners <- list(
    fit_linear = counts, fit_ridge = c(folds, counts),
    fit_lasso = c(folds, counts, pick(list(NULL, list(relax = TRUE), list(adaptive = TRUE)))),
    fit_enet = c(folds, counts, standardize = FALSE), fit_knn = folds, fit_tree = folds,
    fit_group_lasso = c(folds, counts, relax = pick(c(FALSE, TRUE))),
    fit_stepwise = c(folds, counts, direction = pick(c("forward", "backward", "both"))),
    fit_subset = c(folds, criterion = pick(c("cv", "aic", "bic"))),
    fit_forest = list(trees = pick(c(7, 7, 50)))
  )
  fits <- lapply(names(learners), function(name) {
    keeps_missing <- name %in% c("fit_tree", "fit_forest") && runif(1) < 0.7
    own <- shared[!keeps_missing | names(shared) != "na"]
    fit <- try_call(do.call(name, c(own, learners[[name]])), call = name)
    if (is.null(fit)) {
      return(NULL)
    }
    is_sound <- function(value) length(value) == n && !anyNA(value[fit$data$rows])
    try_call(predict(fit, data), is_sound)
    fit
  })
  Filter(Negate(is.null), fits)
}

# Least squares on chunks must be that of memory. An error that names a chunk must have a cause that
# is the package's own.
sweep_chunks <- function(data, try_call) {
  n <- nrow(data)
  formula <- pick(list(y ~ ., y ~ ., y ~ .^2, y ~ . - 1))
  roles <- list(w = pick(list(runif(n), rpois(n, 2), 10^runif(n, -6, 6))), g = sample(5, n, TRUE))
  roles <- roles[runif(2) < 0.25]
  data <- structure(c(data, roles), class = "data.frame", row.names = seq_len(n))
  roles <- lapply(c(weights = "w", groups = "g")[c("w", "g") %in% names(roles)], as.name)
  places <- split(seq_len(n), factor(sort(sample(4, n, TRUE)), 1:4))
  pieces <- chunks(places, function(rows) data[rows, , drop = FALSE])
  run <- function(learner, data, ...) {
    try_call(call = paste(learner, "on", class(data)[1]), withCallingHandlers(
      rlang::inject(get(learner)(formula, data, !!!roles, ...)),
      honestfit_error = function(error) {
        is_foreign <- inherits(error$parent, "simpleError") && startsWith(error$message, "Chunk")
        if (is_foreign) stop(error$parent)
      }
    ))
  }
  family <- if (is.integer(data$y)) "poisson"
  memory <- run("fit_linear", data, family = family)
  linear <- run("fit_linear", pieces, family = family)
  if (!is.null(memory)) try_call(linear, function(fit) is_same_regression(fit, memory))
  fit <- pick(list(linear, run(pick(c("fit_lasso", "fit_stepwise", "fit_group_lasso")), pieces)))
  if (!is.null(fit)) {
    try_call(capture.output(summary(fit)), function(lines) !any(grepl("NaN", lines)))
    try_call(predict(fit, data), function(value) length(value) == n)
    try_call(assess(fit, pieces), holds_estimates)
    for (read in list(collinearity, refit, slim)) try_call(read(fit))
    try_call(assess(cross_validate(fit, folds = 3)), holds_estimates)
  }
}

# A likelihood on chunks finds its aliased columns under the working weights. Where either fit
# warns that it found no maximum, they stop at different places.
is_same_regression <- function(fit, memory) {
  model <- memory$model
  may_differ <- !family_of(fit$recipe)$least_squares && fit$model$rank != model$rank
  has_maximum <- model$converged && fit$model$converged && !model$separated
  is_near <- abs(fit$model$deviance - model$deviance) <= 1e-5 * model$null_deviance + 1e-8
  fit$nobs == memory$nobs && (is_near || may_differ || !has_maximum)
}

# Whether each estimate lies in its interval.
holds_estimates <- function(x) {
  slack <- 1e-9 * abs(x$estimate)
  !any(x$conf.low > x$estimate + slack, x$conf.high < x$estimate - slack, na.rm = TRUE)
}

sweep_contracts <- function(fit, try_call) {
  for (read in list(terms, model.frame, model.matrix, weights, hatvalues)) try_call(read(fit))
  if (inherits(fit, "honestfit_linear")) {
    for (read in list(anova, rstandard, rstudent, cooks.distance)) try_call(read(fit))
    try_call(drop1(fit, test = "Chisq"))
    try_call(coef(fit), function(value) length(value) == nrow(vcov(fit)))
  }
}

# Thresholds, and the assessment of any comparison among the `results`.
sweep_judging <- function(fit, data, results, try_call) {
  is_two <- length(fit$levels) == 2
  if (is_two) try_call(predict(fit, data, threshold = 0.3), function(x) length(x) == nrow(data))
  threshold <- if (is_two) pick(list(NULL, 0.2, c(0, 0.4, 1)))
  lapply(Filter(function(result) inherits(result, "honestfit_comparison"), results), function(x) {
    try_call(assess(x, threshold = threshold), holds_estimates)
  })
}

sweep_readers <- function(fit, data, seed, try_call) {
  by_row <- function(value) NROW(value) == nrow(data)
  try_call(capture.output(print(summary(fit))), function(lines) !any(grepl("NaN", lines)))
  for (read in list(fitted, residuals, augment)) try_call(read(fit), by_row)
  try_call(list(tidy(fit), glance(fit), tuning(fit), selected_terms(fit), nobs(fit), formula(fit)))
  try_call(predict(slim(fit), data[rev(seq_len(nrow(data))), , drop = FALSE]), by_row)
  for (type in names(learner_of(fit$recipe)$makers)) try_call(predict(fit, data, type), by_row)
  try_call(update(pick(list(fit, slim(fit))), pick(list(NULL, . ~ . + 1)), data = data), is_fit)
  is_interval <- function(ends) by_row(ends) & !any(ends[, 2] > ends[, 3], na.rm = TRUE)
  try_call(predict(fit, data, interval = "prediction", level = 0.8), is_interval)
  sweep_contracts(fit, try_call)
  term <- utils::head(fit$recipe$spec$labels, 2)
  results <- list(
    fit, try_call(assess(fit, data), holds_estimates), try_call(collinearity(fit)),
    try_call(var_importance(
      fit, pick(list(NULL, NULL, "conditional")),
      newdata = if (runif(1) < 0.4) data, by_class = !is.null(fit$levels) && runif(1) < 0.3
    )),
    try_call(contributions(fit, data)),
    try_call(partial_dependence(fit, term)),
    try_call(
      refit(
        fit,
        pick(
          list(
            NULL, NULL, "randomize", "split", "naive", "polyhedral",
            if (seed %% 5 == 0) "conditional"
          )
        )
      )
    ),
    switch(seed %% 5 + 1,
      try_call(cross_validate(fit, folds = 2)),
      try_call(compare_fits(fit, y ~ 1, folds = 2)),
      try_call(selection_frequency(fit, 2)),
      try_call(error_rates(fit, 2, pick(c("null", "fit")))),
      try_call(bias_variance(fit, fit, sigma = 1, times = 2))
    )
  )
  results <- c(results, sweep_judging(fit, data, results, try_call))
  result <- pick(Filter(Negate(is.null), results))
  try_call(capture.output(print(result)))
  if (seed %% 3 == 0) {
    type <- if (inherits(result, "honestfit_fit")) {
      pick(c(list(NULL), names(learner_of(fit$recipe)$plots(fit))))
    } else if (inherits(result, "honestfit_assessment")) {
      pick(names(family_of(attributes(result))$assessment_plots))
    }
    try_call(ggplot2::ggplot_build(autoplot(result, type)))
  }
}
