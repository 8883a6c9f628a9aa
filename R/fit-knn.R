#' Nearest neighbours
#'
#' Predicts a row by the mean outcome, or the class shares, of the `k` training rows nearest to it
#' in Euclidean distance.
#'
#' The neighbours are exact. Rows that tie for the last places share them equally, so no result
#' depends on the order of the rows; squared distances within 1e-11 of each other, relatively, are
#' tied. `weights` weight the neighbours' mean and the columns' standard deviations, and do not
#' change how many rows count as neighbours. A tied vote goes to the first class.
#'
#' A factor of two levels gives one column, and one of more gives a column for each level. Each fold
#' learns its own standard deviations, even under leave-one-out, and one search serves every `k`.
#'
#' [fitted()] and the training error count each row among its own neighbours, so they flatter a
#' small `k`. The [assumption_plots] leave it out. [predict()] takes another `k`.
#'
#' @inheritParams fit_lasso
#' @param weights,groups A vector or a bare column name; a column so named is left out of `.`.
#'   Weights also weight the metrics. `groups` marks rows that every fold keeps on one side.
#' @param k Whole numbers: one count of neighbours, which is not tuned, or several to tune over.
#'   `NULL` tunes from 1 to 50. While the best is in the last tenth of the range, the range is
#'   doubled, up to 3,200 or the training rows of a fold.
#' @param family `NULL`, for the outcome to decide. `"binomial"` or `"multinomial"` reads whole
#'   numbers as classes, and `"poisson"` scores counts by their deviance.
#' @param standardize `TRUE` or `FALSE`: whether each column is divided by its standard deviation.
#' @return A fit of class `honestfit_knn`. `plot()` shows its error against `k`.
#' @examples
#' set.seed(1)
#' fit <- fit_knn(Species ~ ., iris)
#' fit
#' plot(fit)
#' predict(fit, iris[c(1, 71, 120), ], type = "prob")
#'
#' predict(fit_knn(mpg ~ wt + hp, mtcars, k = 3), data.frame(wt = 3, hp = 120))
#' @export
fit_knn <- function(x, y, ..., data, formula, k = NULL, standardize = TRUE, family = NULL,
                    weights = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                    threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se")) {
  check_dots(...length(), ...names())
  k <- check_number(k, 1, whole = TRUE, several = TRUE, null = TRUE)
  settings <- list(k = sort(unique(k)), standardize = check_flag(standardize))
  fit_learner(
    "knn", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, groups = groups),
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule
  )
}

first_k_range <- 50L
last_k_range <- 3200L

train_knn <- function(train, settings) {
  rows <- row_count(train)
  if (any(settings$k > rows)) {
    fail("{.arg k} cannot exceed the {rows} training rows, but is {max(settings$k)}.")
  }
  model <- list(
    x = train$design$x, y = if (is.factor(train$y)) as.integer(train$y) - 1 else train$y,
    weights = train$weights, classes = nlevels(train$y), standardize = settings$standardize
  )
  if (length(settings$k) == 1L) {
    return(list(model = model, tuning = new_tuning(list(k = settings$k), NA_real_, NULL, 1L)))
  }
  folds <- train$folds() %||% fail("With {.code folds = NULL}, {.arg k} must be one number.")
  list(
    model = model, tuning = tune_k(model, train, folds, settings$k),
    resampling = describe_folds(folds, rows)
  )
}

# A larger k is the simpler model.
tune_k <- function(model, train, folds, given) {
  scored <- scored_rows(train, folds)
  trained <- attr(folds, "training")
  sizes <- if (is.null(trained)) row_count(train) - lengths(folds) else lengths(trained)
  most <- min(sizes, last_k_range)
  wanted <- given %||% seq_len(min(first_k_range, most))
  k <- integer()
  scores <- list(estimate = numeric(), std.error = numeric())
  while (length(wanted) > 0L) {
    check_knn_memory(model, row_count(scored), length(wanted))
    estimates <- from_core(hold_out_neighbors(model, folds, wanted, train$threads))
    scores <- Map(c, scores, score_estimates(train$metric, scored, estimates)[names(scores)])
    k <- c(k, wanted)
    best <- k[choose_candidate(scores, train$metric, "min", rev(seq_along(k)))]
    wanted <- if (is.null(given) && best > 0.9 * max(k)) further_k(max(k), most)
  }
  chosen <- choose_candidate(scores, train$metric, train$rule, rev(seq_along(k)))
  new_tuning(list(k = k), rep(NA_real_, length(k)), scores, chosen)
}

further_k <- function(last, most) {
  setdiff(pmin(as.integer(round(last * 2^(1:10 / 10))), most), last)
}

check_knn_memory <- function(model, rows, count) {
  check_memory(8 * rows * count * (max(model$classes, 1) + 3), "Predicting for each `k`")
}

knn_estimates <- function(fit, blocks, rows, k) {
  check_knn_memory(fit$model, rows, length(k))
  from_core(predict_neighbors(fit$model, blocks, rows, k, recipe_threads(fit$recipe)))
}

chosen_k <- function(fit) fit$tuning$k[fit$tuning$chosen]

one_candidate <- function(estimates) {
  if (is.matrix(estimates)) as.vector(estimates) else matrix(estimates, nrow(estimates))
}

check_k <- function(fit, k, several = FALSE) {
  check_number(k %||% chosen_k(fit), 1, fit$nobs, whole = TRUE, several = several, arg = "k")
}

predict_knn <- function(fit, design, k = NULL) {
  one_candidate(knn_estimates(fit, design$x, design$rows, check_k(fit, k)))
}

# The training error takes a search of its own, so it waits until it is asked for.
knn_tuning <- function(fit) {
  model <- fit$model
  y <- if (is.null(fit$levels)) model$y else new_factor(as.integer(model$y) + 1L, fit$levels)
  train <- c(list(y = y, weights = model$weights), fit$recipe[c("family", "metric")])
  table <- fit$tuning
  table$train <- training_scores(train, knn_estimates(fit, model$x, fit$nobs, table$k))
  table
}

knn_left_out <- function(fit) {
  rows <- as.list(seq_len(fit$nobs))
  threads <- recipe_threads(fit$recipe)
  one_candidate(from_core(hold_out_neighbors(fit$model, rows, chosen_k(fit), threads)))
}

is_whole_knn <- function(fit) {
  model <- fit$model
  all(
    is.list(model$x), is.double(model$y), is.double(model$weights),
    lengths(model[c("y", "weights")]) == fit$nobs, identical(model$classes, length(fit$levels)),
    rlang::is_bool(model$standardize), is.integer(fit$tuning$k), length(chosen_k(fit)) == 1L
  )
}

knn_terms <- function(fit, k = NULL) {
  assign <- fit$blueprint$assign
  unique(assign[setdiff(seq_along(assign), fit$constant)])
}

describe_knn <- function(fit) {
  k <- fit$tuning$k
  paste0(
    "k = ", chosen_k(fit), if (length(k) > 1L) sprintf(", tuned from %d to %d", k[1L], max(k)),
    ", on ", if (fit$model$standardize) "standardised" else "unscaled", " columns"
  )
}

summarise_knn <- function(fit) {
  labels <- fit$recipe$spec$labels
  terms <- knn_terms(fit)
  list(
    table = new_frame(list(term = labels[terms], columns = tabulate(fit$blueprint$assign)[terms])),
    aliased = aliased_columns(fit),
    notes = "Every column counts in the distance. var_importance() on new data shows which help."
  )
}

plot_k <- function(fit) {
  marks <- rule_marks(fit, rev(seq_len(nrow(fit$tuning))))
  plot_tuning(fit, "k", "Neighbours (k), log scale", marks, tuning(fit)) + ggplot2::scale_x_log10()
}

learner_knn <- function() {
  new_learner(
    encoding = "onehot",
    selectors = "k",
    train = train_knn,
    predict = predict_knn,
    held_out = knn_held_out,
    selected = knn_terms,
    tuning = knn_tuning,
    diagnostic_fitted = knn_left_out,
    parts = c(x = "list", y = "numeric", weights = "numeric"),
    slim = function(model) replace(model, "x", list(lapply(model$x, unname))),
    is_whole = is_whole_knn,
    title = function(fit) "Nearest neighbours",
    describe = describe_knn,
    summarise = summarise_knn,
    plots = function(fit) c(if (is_tuned(fit)) list(tuning = plot_k), diagnostic_plots(fit))
  )
}
