#' Predict from a fit
#'
#' Columns are matched by name, and a matrix without names by position. No row is dropped: a row
#' gets `NA` if the model needs a value that it lacks, unless it was fitted with `na = "keep"`, as
#' trees and forests are by default. A level not seen in training is predicted
#' as the average over the training levels, with a warning.
#'
#' @section Prediction intervals:
#' For numbers and counts, `interval = "prediction"` gives a range that holds a new outcome with
#' chance `level`. Its width comes from the errors on rows that the model did not see: a forest's
#' out-of-bag rows, and otherwise a fresh draw of the fit's `folds` (ten, if it has none), fitted at
#' the candidate's lambda, size, `k` or cost. That assumes no distribution, and not that the model
#' is right. It does assume that new rows are like the training rows, and the chance is an average
#' over them.
#'
#' * A forest's intervals are wider where its errors are larger, which a second, small forest
#'   learns. A count's grow with the root of its mean, and stop at zero. Others have one width.
#' * With `groups`, the errors are those of whole held-out groups, so the interval is for a row of a
#'   new group. With folds that train on the past, they are errors of forecasts.
#' * In a least-squares model a weight is a precision, as in [lm()], so a heavier row has a narrower
#'   interval. Elsewhere the chance is an average over the weighted population.
#' * A `level` of 0.95 takes 19 independent errors, and 0.99 takes 99. Rows of one group count for
#'   less, as far as their errors are alike. With too few, the error gives the highest `level`.
#'
#' Each call finds the errors again, which takes about as long as a tuned fit, and draws no random
#' numbers. [slim()] finds them once, and keeps them for the chosen candidate.
#'
#' @param object A honestfit fit.
#' @param newdata A data frame, a matrix or a `dgCMatrix`. By default, the training data.
#' @param type A string. `"response"`, the default for numbers, is the expected outcome, or for two
#'   classes the probability of the second. `"class"`, the default for classes, is the likeliest
#'   class. `"prob"` is every class's probability. `"link"` is a linear model's linear predictor.
#'   Survival times have `"risk"`, `"survival"` and `"time"`: see [outcomes]. Forests have
#'   `"quantile"`, `"leaves"` and `"trees"`, and a tree the first two: see [fit_forest()].
#' @param ... Another candidate than the chosen one: `lambda` (numbers, `"min"` or `"1se"`) for
#'   penalised fits, `gamma` too for relaxed ones, or `size` for steps and subsets.
#'   `times` goes with `type = "survival"`, and
#'   `probs` with `"quantile"`. With two classes, `threshold` goes with `"class"`: the second is
#'   predicted where its probability is above that number, by default 0.5.
#' @param offset A numeric vector or a bare column name. By default a model's offset is read from
#'   `newdata`.
#' @param interval A string: `"none"` or `"prediction"`. Only [fit_linear()] has `"confidence"`.
#' @param level A number between 0 and 1: the coverage of the intervals.
#' @param weights A vector or a bare column name: the weights of the new outcomes, for the
#'   prediction intervals of a least-squares model. By default they come from the column that
#'   weighted the fit, or are 1 if the fit had no weights.
#' @return One value for each row of `newdata`: a numeric vector, a factor with the training
#'   levels, or a matrix with a column for each class. Several candidates give a matrix with a
#'   column each, or a list where each is a matrix already. With an `interval`, a matrix with the
#'   columns `fit`, `lwr` and `upr`.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' predict(fit, head(mtcars))
#' predict(fit, head(mtcars), lambda = c(1, 0.1))
#' predict(fit, head(mtcars), interval = "prediction", level = 0.9)
#' @export
predict.honestfit_fit <- function(object, newdata = NULL, type = NULL, ..., offset = NULL,
                                  interval = c("none", "confidence", "prediction"), level = 0.95,
                                  weights = NULL) {
  object <- as_current_fit(object)
  interval <- check_choice(interval, interval_kinds)
  level <- check_number(level, 0, 1, open = TRUE)
  if (interval == "none") {
    return(predict_rows(object, newdata, type, rlang::enquo(offset), ...))
  }
  check_dots(...length(), ...names(), learner_of(object$recipe)$selectors)
  new <- read_new_rows(object, newdata, rlang::enquo(offset))
  ends <- interval_maker(object, interval)(object, new, type, level, rlang::enquo(weights), ...)
  if (length(ends) == 1L) ends[[1L]] else ends
}

predict_rows <- function(fit, newdata, type, offset, ...) {
  type <- check_prediction_type(type, fit)
  make <- fit_makers(fit)[[type]]
  own <- if (!is.null(make)) setdiff(names(formals(make))[-(1:2)], "...")
  also <- c(learner_of(fit$recipe)$selectors, own)
  check_dots(...length(), ...names(), also, fn = sys.function(sys.parent()))
  results <- predict_candidates(fit, read_new_rows(fit, newdata, offset), type, ...)
  if (length(results) == 1L) {
    return(results[[1L]])
  }
  if (is.matrix(results[[1L]])) results else do.call(cbind, lapply(results, as.vector))
}

# A list with the prediction of each candidate asked for.
predict_candidates <- function(fit, new, type, ...) {
  make <- fit_makers(fit)[[type]]
  if (!is.null(make)) {
    return(make(fit, new, ...))
  }
  lapply(predict_scores(fit, new$x, new$rows, new$offset, ...), shape_prediction, fit, type)
}

fit_makers <- function(fit) c(family_of(fit$recipe)$makers, learner_of(fit$recipe)$makers)

# `fitted()` has no `makers`.
check_prediction_type <- function(type, fit, makers = fit_makers(fit)) {
  types <- names(c(family_of(fit$recipe)$types, makers))
  types <- unique(c(types, if (learner_of(fit$recipe)$linear) "link"))
  check_choice(type %||% types[1L], types, "type")
}

# The `table`, predictors `x` and `offset` of new data, or of all the training data if NULL.
read_new_rows <- function(fit, newdata, offset = rlang::quo(NULL)) {
  recipe <- fit$recipe
  if (isTRUE(recipe$spec$from_matrix) && is.vector(newdata, "numeric")) {
    # A row or a lone column that has lost its dimensions, as x[1, ] does.
    newdata <- if (length(recipe$spec$inputs) == 1L) matrix(newdata) else t(newdata)
  }
  is_training <- is.null(newdata)
  table <- if (is_training) fit_dataset(fit)$table else as_table(newdata, "newdata")
  if (is_sparse(table) && !learner_of(recipe)$linear) table <- as_dense(table, "This model")
  offset <- read_new_offset(
    fit, table, read_role(offset, table_names(table), "offset"), is_training
  )
  x <- read_inputs(recipe$spec, table, "newdata")
  list(table = table, x = x, rows = nrow(table), offset = offset, is_training = is_training)
}

read_new_offset <- function(fit, table, given, is_training) {
  recipe <- fit$recipe
  has_offset <- length(recipe$spec$offsets) > 0L || "offset" %in% c(
    names(recipe$roles), recipe$given
  )
  if (!is.null(given)) {
    if (!has_offset) fail("{.arg offset} was given, but the model was fitted without one.")
    return(check_row_numbers(role_values(given, table, "offset", "newdata"), "offset"))
  }
  if ("offset" %in% recipe$given && !is_training) {
    fail("The model was fitted with an offset vector, so give {.arg offset} for the new rows.")
  }
  roles <- fit$frozen$offsets %||% offset_roles(recipe)
  if (has_offset) read_offset(c(roles, list(fit$data$given$offset)), table, "newdata")
}

# A list with an entry for each candidate asked for: a linear learner's linear predictor, or any
# other's expected outcome or class probabilities.
predict_scores <- function(fit, x, rows, offset, ...) {
  learner <- learner_of(fit$recipe)
  if (rows == 0L) {
    return(list(empty_scores(fit)))
  }
  if (!learner$linear) {
    prepared <- prepare_values(fit$recipe$spec, fit$blueprint, x, rows)
    return(list(predict_nonlinear(fit, prepared, ...)))
  }
  design <- new_design(fit, x, rows)
  lapply(learner$coefficients(fit, ...), linear_predictor, design, offset)
}

new_design <- function(fit, x, rows) {
  spec <- fit$recipe$spec
  encode(spec, fit$blueprint, prepare_values(spec, fit$blueprint, x, rows)$values, rows)
}

empty_scores <- function(fit) {
  is_link <- learner_of(fit$recipe)$linear
  width <- if (is_link) response_count(fit$recipe, fit$levels) else length(fit$levels)
  if (width <= 1L) numeric() else matrix(0, 0L, width)
}

# `coefficients` has the intercept's row first, and a column per class if the model is multinomial.
linear_predictor <- function(coefficients, design, offset = NULL) {
  coefficients[is.na(coefficients)] <- 0
  slopes <- coefficients[-1L, , drop = FALSE]
  link <- if (is_sparse(design$x)) {
    unname(as.matrix(design$x %*% Matrix::drop0(slopes)))
  } else {
    from_core(multiply_columns(design$x, design$rows, slopes))
  }
  link <- link + rep(unname(coefficients[1L, ]), each = design$rows) + (offset %||% 0)
  if (anyNA(link)) link[is.na(link)] <- NA
  if (ncol(link) == 1L) link[, 1L] else link
}

# A matrix from `predict(fit, design)` for the `new` rows, of `width` columns if there are no rows.
predict_designs <- function(fit, new, predict, width = 0L, averages = TRUE) {
  if (new$rows == 0L) {
    return(matrix(0, 0L, width))
  }
  prepared <- prepare_values(fit$recipe$spec, fit$blueprint, new$x, new$rows)
  predict_nonlinear(fit, prepared, predict = predict, averages = averages)
}

# A row with a new level gets the mean over the training levels, or without `averages` NA.
predict_nonlinear <- function(fit, prepared, ..., predict = learner$predict, averages = TRUE) {
  learner <- learner_of(fit$recipe)
  spec <- fit$recipe$spec
  lacking <- FALSE
  if (length(prepared$gaps) > 0L && fit$recipe$na != "keep") {
    needed <- intersect(prepared$gaps, unlist(spec$terms[learner$selected(fit, ...)]))
    lacking <- incomplete_rows(prepared$values, needed, prepared$rows)
    prepared$values <- fill_placeholders(prepared$values, prepared$gaps)
  }
  run <- function(values, rows) predict(fit, encode(spec, fit$blueprint, values, rows), ...)
  if (length(prepared$unseen) == 0L) {
    scores <- run(prepared$values, prepared$rows)
  } else {
    mixed <- mix_unseen_levels(prepared, fit$blueprint$factors)
    each <- run(mixed$values, length(mixed$source))
    scores <- unname(rowsum(each * mixed$share, mixed$source))
    if (!is.matrix(each)) scores <- scores[, 1L]
    if (!averages) lacking <- lacking | tabulate(mixed$source) > 1L
  }
  if (any(lacking) && length(scores) > 0L) scores[lacking] <- NA
  scores
}

# Such a learner takes no NA. These values reach only rows that get NA, or columns that go unused.
fill_placeholders <- function(values, gaps) {
  fill <- function(value) replace(value, is.na(value), 1L)
  if (is.matrix(values)) fill(values) else replace(values, gaps, lapply(values[gaps], fill))
}

# Scores as the expected outcome, or as a matrix of class probabilities.
as_response <- function(scores, fit) {
  if (learner_of(fit$recipe)$linear) scores <- family_of(fit$recipe)$mean(scores)
  if (!is.null(fit$levels)) dimnames(scores) <- list(NULL, fit$levels)
  scores
}

shape_prediction <- function(scores, fit, type) {
  if (type == "link") {
    if (is.matrix(scores)) colnames(scores) <- fit$levels
    return(scores)
  }
  shape_response(as_response(scores, fit), fit, type)
}

shape_response <- function(response, fit, type) family_of(fit$recipe)$types[[type]](response, fit)

dataset_scores <- function(fit, dataset) {
  predict_scores(fit, dataset$x, row_count(dataset), dataset$offset)[[1L]]
}

# The chosen candidate's expected outcomes or probabilities on the rows of a dataset.
predict_dataset <- function(fit, dataset) as_response(dataset_scores(fit, dataset), fit)
