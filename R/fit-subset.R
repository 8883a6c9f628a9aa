#' Best subset selection
#'
#' Finds the least-squares best set of terms of each size, exactly, for a Gaussian outcome. A factor
#' moves as a whole, and an interaction is in the model only with its main effects.
#'
#' With `criterion = "cv"`, the search runs again in each fold, and the size with the best held-out
#' score wins. With `"aic"` or `"bic"`, the chosen model is the best of all subsets by that
#' criterion, which takes far less work to prove. The other sizes then get a short search of their
#' own. If it does not finish, which can happen from about 40 terms on, [tuning()] marks them as not
#' `proven`, and asking for one gives a warning.
#'
#' The search is branch and bound, and its work grows exponentially with the number of terms. It is
#' slower when they are strongly correlated, or many are factors. With no fewer columns than rows
#' there are no bounds, and every subset up to `max_size` is tried. A search that reaches `max_work`
#' is an error: it never chooses a model that it has not proven.
#'
#' @inheritSection fit_stepwise After selection
#' @inheritSection fit_stepwise Plots
#' @inheritParams fit_stepwise
#' @inheritParams fit_lasso
#' @param family `NULL` or `"gaussian"`. [fit_stepwise()] has other families.
#' @param max_work A number: roughly the most arithmetic operations that one search may take. The
#'   default is about 15 seconds of one core. It counts work and not time, so that the speed of
#'   the machine does not decide whether a call succeeds. `Inf` lifts the limit.
#' @inherit fit_stepwise return
#' @seealso [fit_stepwise()] and [fit_lasso()] for more terms or other families.
#' @examples
#' set.seed(1)
#' fit <- fit_subset(mpg ~ ., mtcars)
#' fit
#' plot(fit, type = "criteria")
#' selected_terms(fit, size = 3)
#'
#' fit_subset(mpg ~ (wt + hp + qsec)^2 + factor(cyl), mtcars, criterion = "bic")
#' @export
fit_subset <- function(x, y, ..., data, formula, criterion = c("cv", "aic", "bic"), keep = NULL,
                       max_size = NULL, max_work = 3e10, family = NULL, weights = NULL,
                       offset = NULL, groups = NULL, na = c("omit", "impute", "fail"),
                       threads = NULL, folds = 10, metric = NULL, rule = c("min", "1se")) {
  check_dots(...length(), ...names())
  settings <- search_settings(criterion, keep, max_size)
  settings$max_work <- if (identical(max_work, Inf)) Inf else check_number(max_work, 0, open = TRUE)
  fit_learner(
    "subset", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups),
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule
  )
}

train_subset <- function(train, settings) {
  options <- search_options(train, settings, "exhaustive")
  if (is_hopeless_search(train, options)) fail_too_large(train, options)
  train_search(train, settings, "exhaustive")
}

# Each level of the search's tree holds a few matrices of columns by columns. With no bounds every
# subset is tried, so the work is known beforehand.
is_hopeless_search <- function(train, options) {
  columns <- length(options$assign)
  places <- options$max_size - sum(options$assign %in% options$keep)
  if (!is_wide(train)) {
    return(32 * places * columns^2 > getOption("honestfit.max_memory", 8e9))
  }
  is_plain <- tabulate(options$assign) == 1L & lengths(options$variables) == 1L
  count <- sum(replace(is_plain, options$keep, FALSE))
  choose(count, min(places, count %/% 2L)) * row_count(train) > options$max_work
}

fail_too_large <- function(train, options) {
  fail(c(
    "The best subsets of {length(options$variables)} terms, up to size {options$max_size}, are too
     large a search for the limit {.code max_work = {format(options$max_work)}}.",
    i = "Lower {.arg max_size}, or use {.fn fit_stepwise} or {.fn fit_lasso}.",
    i = if (options$penalty == 0 && !is_wide(train)) {
      "{.code criterion = \"bic\"} needs much less work than every size does."
    },
    i = "Or raise {.arg max_work}, and wait longer."
  ))
}

learner_subset <- function() {
  search_learner(
    train_subset, function(settings) "exhaustive", function(fit) "Best subset selection",
    function(family) family$least_squares
  )
}
