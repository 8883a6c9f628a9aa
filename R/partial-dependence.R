#' Partial dependence on one or two predictors
#'
#' Sets the predictors to each point of a grid in every row, and averages the predictions. It
#' describes the model, not what an intervention would do. Where predictors are correlated, some
#' of the rows that it predicts are unlike any in the data.
#'
#' @param fit A honestfit fit.
#' @param terms One or two strings: predictors, or terms that are made from one predictor each. The
#'   grid is on the predictor's own scale, and every term that reads it follows it.
#' @param ... Not used. A misspelt argument is an error.
#' @param newdata A data frame or a matrix to average over. By default the training rows, with
#'   their weights.
#' @param grid A whole number: the most values for a numeric predictor, which are quantiles of the
#'   data. A factor gets all of its levels. Or a list of values, named by predictor.
#' @param max_rows A whole number: the most rows to average over. More are sampled down, by the
#'   fit's seed.
#' @param offset As in [predict.honestfit_fit()], for `newdata`.
#' @return A data frame with a column for each predictor and the mean prediction, `estimate`. For
#'   two classes that is the probability of the second. More classes add a column `class`. It has
#'   a `plot()`.
#' @examples
#' set.seed(1)
#' forest <- fit_forest(mpg ~ ., mtcars)
#' plot(partial_dependence(forest, "wt"))
#' plot(partial_dependence(forest, c("wt", "hp"), grid = 10))
#' partial_dependence(forest, "wt", grid = list(wt = 2:5))
#' @export
partial_dependence <- function(fit, terms, ..., newdata = NULL, grid = 25, max_rows = 500,
                               offset = NULL) {
  fit <- as_current_fit(fit)
  check_dots(...length(), ...names())
  if (missing(terms)) fail("{.arg terms} must name one or two predictors.")
  at <- dependence_inputs(terms, fit$recipe$spec)
  names(at) <- fit$recipe$spec$inputs[at]
  max_rows <- check_number(max_rows, 1, whole = TRUE)
  background <- dependence_rows(fit, newdata, rlang::enquo(offset))
  columns <- stats::setNames(input_columns(background$x, at), names(at))
  axes <- dependence_axes(columns, grid)
  check_memory(prod(lengths(axes)) * 8 * (4 + 4 * length(fit$levels)), "This grid")
  places <- expand.grid(lapply(unname(axes), seq_along))
  points <- Map(`[`, axes, places)
  rows <- row_count(background)
  if (rows > max_rows) {
    chosen <- with_stream(fit$seed, streams$dependence, sample.int(rows, max_rows))
    background <- slice_dataset(background, sort(chosen))
  }
  # Unseen levels are reported here, once, and not for every point.
  predict_dataset(fit, background)
  means <- quietly(mean_predictions(fit, background, at, points))
  new_dependence(fit, points, means, row_count(background), columns)
}

dependence_inputs <- function(terms, spec) {
  if (!is.character(terms) || !length(terms) %in% 1:2) {
    fail_argument(terms, "terms", "the names of one or two predictors")
  }
  at <- unique(unlist(lapply(terms, function(term) {
    if (term %in% spec$inputs) {
      return(match(term, spec$inputs))
    }
    term_inputs(spec)[[match_terms(term, spec, "terms")]]
  })))
  if (length(at) > 2L) {
    fail("{.arg terms} reads {.field {spec$inputs[at]}}. Name one or two of these predictors.")
  }
  at
}

# The rows to average over, as a dataset whose outcome is not used.
dependence_rows <- function(fit, newdata, offset) {
  if (is.null(newdata)) {
    if (!rlang::quo_is_null(offset)) fail("{.arg offset} is used only with {.arg newdata}.")
    return(fit_dataset(fit))
  }
  new <- read_new_rows(fit, newdata, offset)
  if (new$rows == 0L) fail("{.arg newdata} has no rows.")
  list(x = new$x, y = numeric(new$rows), offset = new$offset)
}

dependence_axes <- function(columns, grid) {
  given <- if (is.list(grid)) grid
  size <- if (is.list(grid)) 25L else check_number(grid, 2, whole = TRUE)
  if (length(given) > 0L && !all(rlang::names2(given) %in% names(columns))) {
    fail("The names of {.arg grid} must be among {.val {names(columns)}}.")
  }
  Map(function(column, name) {
    if (NCOL(column) > 1L) fail("{.field {name}} is a matrix, so it has no one axis to vary.")
    values <- with_type_of(plain_column(given[[name]]), column)
    if (is.null(values)) typical_values(column, size, name) else given_values(values, column, name)
  }, columns, names(columns))
}

is_discrete <- function(column) column_kind(column) %in% c("categorical", "logical")

typical_values <- function(column, size, name) {
  column <- column[!is.na(column)]
  if (length(column) == 0L) fail("{.field {name}} is missing in every row.")
  if (is_discrete(column)) {
    codes <- as.integer(as_variable(column))
    return(column[match(sort(unique(codes)), codes)])
  }
  column <- sort(column)
  values <- distinct_values(column)
  if (length(values) <= size) {
    return(values)
  }
  distinct_values(column[round(seq(1, length(column), length.out = size))])
}

# unique() would drop a class such as difftime.
distinct_values <- function(values) values[!duplicated(values)]

given_values <- function(values, column, name) {
  if (length(values) == 0L || column_kind(values) != column_kind(column) || anyNA(values)) {
    fail("{.arg grid} must give {column_kind(column)} values for {.field {name}}, with no NA.")
  }
  unknown <- if (is_discrete(column)) setdiff(as.character(values), as.character(column))
  if (length(unknown) > 0L) fail("{.field {name}} never takes the value {.val {unknown[1L]}}.")
  distinct_values(values)
}

# A matrix of points by outputs. Several points are predicted in one call, within a modest memory.
mean_predictions <- function(fit, background, at, points) {
  rows <- row_count(background)
  width <- if (learner_of(fit$recipe)$linear) varied_width(fit, at) else length(fit$blueprint$names)
  width <- max(width, length(fit$levels), 20L)
  count <- length(points[[1L]])
  batches <- split(seq_len(count), (seq_len(count) - 1L) %/% max(1, floor(4e6 / rows / width)))
  respond <- vary_inputs(fit, background, at)
  progress <- start_progress("Predicting", count)
  do.call(rbind, lapply(unname(batches), function(batch) {
    copies <- rep(seq_len(rows), length(batch))
    point <- rep(batch, each = rows)
    response <- as.matrix(respond(lapply(points, `[`, point), copies))
    weights <- row_weights(background)[copies] * stats::complete.cases(response)
    if (!any(weights > 0)) fail("No row could be predicted, so there is nothing to average.")
    progress(max(batch))
    rowsum(response * weights, point, na.rm = TRUE) / as.vector(rowsum(weights, point))
  }))
}

new_dependence <- function(fit, points, means, rows, columns) {
  outcome <- outcome_name(fit$recipe$spec)
  own <- list(estimate = as.vector(means))
  measure <- paste("Mean predicted", family_of(fit$recipe)$measure %||% shorten(outcome))
  if (length(fit$levels) == 2L) {
    own$estimate <- unname(means[, 2L])
    measure <- paste("Mean probability of", shorten(fit$levels[2L]))
  } else if (!is.null(fit$levels)) {
    own <- c(list(class = new_factor(as.vector(col(means)), fit$levels)), own)
    points <- lapply(points, rep, ncol(means))
    measure <- "Mean probability"
  }
  predictors <- names(points)
  # The result's own columns keep their names if a predictor has the same.
  names(points) <- make.unique(c(names(own), predictors))[-seq_along(own)]
  new_result(
    c(points, own), "dependence",
    sprintf("Partial dependence of %s on %s", outcome, paste(predictors, collapse = " and ")),
    paste0(measure, ", over ", count_of(rows, "row"), "."),
    predictors = predictors, outcome = outcome, measure = measure,
    deciles = if (!is_discrete(columns[[1L]])) typical_values(columns[[1L]], 11L, predictors[1L])
  )
}
