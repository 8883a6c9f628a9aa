# A store is all that differs between ways of holding the data: as rows in memory, or as chunks of
# which only summaries are kept. A dataset, a scan and a training set hold its name.

#   fit(recipe, input, roles, ...)   the body of `fit_learner()`
#   training(recipe, dataset, seed, encoding)   the `blueprint`, `design`, `y`, `weights`, `offset`
#                        and `folds()` that a learner is given
#   keep(dataset, train) the parts of a fit that describe or hold its data
#   weigh(train)         as `read_weighting()`
#   size(train), least_deviance(train), log_lik(deviance, train)   as a family's
#   resampling(train, folds)   what was done to the folds, in words
#   solve(train)         the unpenalised regression on every column, as `fit_unpenalized()` gives it
#   sandwich(solved, train, directions, covariance)   as `row_sandwich()`
#   working_weights(fit, dataset)   as `working_weights()`
#   calibrate(fit, ...)  as `calibrate_errors()`
new_store <- function(fit, training, keep, weigh, size, least_deviance, log_lik, resampling, solve,
                      sandwich, working_weights, calibrate) {
  store <- as.list(environment())
  stopifnot(vapply(store, is.function, NA))
  store
}

store_of <- function(x) the$stores[[x[["store"]] %||% "rows"]]

store_rows <- function() {
  new_store(
    fit = fit_rows, training = row_training, keep = keep_rows, weigh = weigh_rows,
    size = function(train) family_of(train)$size(train$y),
    least_deviance = function(train) family_of(train)$least_deviance(train$y, train$weights),
    log_lik = function(deviance, train) family_of(train)$log_lik(deviance, train$y, train$weights),
    resampling = function(train, folds) describe_folds(folds, row_count(train)),
    solve = solve_training, sandwich = row_sandwich, working_weights = row_working_weights,
    calibrate = calibrate_on_rows
  )
}

keep_rows <- function(dataset, train) {
  family <- family_of(train)
  if (!is.null(dataset$table)) dataset$x <- NULL
  list(
    levels = family$levels(train$y), ordered = is.ordered(train$y), nobs = row_count(train),
    size = family$size(train$y), dropped = max(NROW(dataset$table) - row_count(train), 0L),
    data = dataset
  )
}

store_chunks <- function() {
  new_store(
    fit = fit_chunks, training = scan_training, keep = keep_scan, weigh = identity,
    size = data_rows, least_deviance = scan_least_deviance,
    log_lik = scan_log_lik, resampling = function(train, folds) describe_deal(train$scan),
    solve = solve_scan, sandwich = chunk_sandwich,
    working_weights = function(fit, scan) stand_in_weights(scan), calibrate = calibrate_on_chunks
  )
}

# How many rows of data there are. A training set from chunks has fewer, which stand in for them.
data_rows <- function(x) x[["data_rows"]] %||% row_count(x)

# Coefficients, with the intercepts in the first row, for the data as it is. They were fitted to
# columns, an outcome and an offset less their `origin`, which is NULL for rows in memory.
at_origin <- function(coefficients, origin) {
  if (!is.null(origin)) {
    moves <- colSums(coefficients[-1L, , drop = FALSE] * origin$x, na.rm = TRUE)
    coefficients[1L, ] <- coefficients[1L, ] + (origin$y - origin$offset) - moves
  }
  coefficients
}

check_has_rows <- function(x, who) {
  if (!is.null(x[["store"]])) fail_no_rows(who)
}

fail_no_rows <- function(who = "This") {
  fail(c(
    "{who} needs the training rows, and a fit to {.fn chunks} keeps none.",
    i = "If the function takes {.arg newdata}, give it some rows. Or fit to a sample of them."
  ))
}
