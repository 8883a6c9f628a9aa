#' The group lasso
#'
#' A lasso in which a term enters whole: all the levels of a factor, all the columns of a spline,
#' and a column's coefficients for all classes. `sets` joins terms that should enter together, such
#' as the genes of a pathway. The path, its tuning, the methods and [refit()] are those of
#' [fit_lasso()].
#'
#' @section The penalty:
#' The objective is half the mean deviance (`RSS / (2n)` for numbers) plus
#' `lambda * sum(sqrt(rank) * size)` over the sets. A set's `size` is the standard deviation
#' (divisor n) of its part of the linear predictor, and its `rank` counts its independent columns.
#' That is the same as making each set orthonormal, which each fold does for itself. So the fitted
#' values do not depend on how a set is scaled or coded, and a lambda from grpreg means the same
#' here. For several classes, the classes' sizes add in squares.
#'
#' Where a set's columns depend on each other, as a factor's do, the coefficients reported are the
#' smallest on the standardised scale. A set of one column is penalised as by [fit_lasso()].
#'
#' @inheritParams fit_lasso
#' @param sets `NULL`, for each term on its own; a list with a vector of terms for each set, by name
#'   or by position; or a vector with a set's label for each term. A term that is in no set, or has
#'   the label `NA`, is on its own. Sets cannot overlap. To say that *rows* belong together, use
#'   `groups`.
#' @param penalty_factor Non-negative numbers that multiply the penalty: one for each term, or some
#'   by the name of a term or a set. They must agree within a set, except that 0 takes a term out of
#'   its set and `Inf` out of the model.
#' @inherit fit_lasso return
#' @examples
#' set.seed(1)
#' cars <- transform(mtcars, cyl = factor(cyl), gear = factor(gear))
#' fit_group_lasso(mpg ~ poly(wt, 2) + cyl + gear + qsec, cars)
#' fit <- fit_group_lasso(mpg ~ ., cars, sets = list(engine = c("cyl", "disp", "hp")))
#' fit
#' plot(fit, type = "path")
#' @export
fit_group_lasso <- function(x, y, ..., data, formula, sets = NULL, lambda = NULL, relax = FALSE,
                            max_size = NULL, intercept = TRUE, penalty_factor = NULL, keep = NULL,
                            family = NULL, weights = NULL, offset = NULL, groups = NULL,
                            na = c("omit", "impute", "fail"), threads = NULL, folds = 10,
                            metric = NULL, rule = c("min", "1se"), ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- penalized_settings(
    1, lambda, TRUE, intercept, penalty_factor, keep, "glmnet", relax = relax, max_size = max_size
  )
  # As in grpreg, the penalty factors are not rescaled.
  settings$penalty_scale <- "grpreg"
  settings$sets <- check_sets(sets)
  fit_learner(
    "penalized", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads, folds = folds, metric = metric, rule = rule,
    label = "group_lasso"
  )
}

check_sets <- function(sets) {
  is_terms <- function(set) (is.character(set) || is.numeric(set)) && !anyNA(set)
  is_valid <- if (is.list(sets)) all(vapply(sets, is_terms, NA)) else is.atomic(sets)
  if (!is.null(sets) && !is_valid) {
    fail_argument(sets, "sets", "a list of vectors of terms, or a label for each term")
  }
  sets %||% list()
}

# A recipe holds `sets` as a named list of the positions of the terms that were joined.
settle_sets <- function(settings, spec) {
  sets <- settings$sets
  if (is.null(sets)) {
    return(settings)
  }
  sets <- if (is.list(sets)) lapply(sets, set_positions, spec) else sets_by_label(sets, spec)
  names(sets) <- ifelse(rlang::have_name(sets), rlang::names2(sets), paste("set", seq_along(sets)))
  names(sets) <- make.unique(as.character(names(sets)), " ")
  members <- unlist(sets, use.names = FALSE)
  shared <- members[duplicated(members)][1L]
  if (length(members) > 0L && !is.na(shared)) {
    fail(c(
      "{.arg sets} overlap: {.field {spec$labels[shared]}} is in
       {.val {rep(names(sets), lengths(sets))[members == shared]}}.",
      i = "Join those sets, or give each its own copy of the column."
    ))
  }
  settings$sets <- sets
  factors <- settings$penalty_factor
  is_set <- names(factors) %in% setdiff(names(sets), spec$labels)
  if (any(is_set)) {
    named <- sets[names(factors)[is_set]]
    by_term <- stats::setNames(rep(factors[is_set], lengths(named)), spec$labels[unlist(named)])
    settings$penalty_factor <- c(by_term, factors[!is_set])
  }
  settings
}

set_positions <- function(set, spec) {
  unique(if (is.character(set)) {
    match_terms(set, spec, "sets")
  } else {
    check_number(set, 1, length(spec$terms), whole = TRUE, several = TRUE, arg = "sets")
  })
}

sets_by_label <- function(labels, spec) {
  count <- length(spec$terms)
  if (is.null(names(labels)) && length(labels) != count) {
    fail(c(
      "{.arg sets} has {length(labels)} label{?s}, but the model has {count} term{?s}.",
      i = "To join some terms, give a list, such as {.code sets = list(size = c(\"a\", \"b\"))}."
    ))
  }
  terms <- if (is.null(names(labels))) seq_len(count) else match_terms(names(labels), spec, "sets")
  split(terms, factor(labels, unique(labels)))
}

# For each term, the position of the first term of its set.
set_leaders <- function(sets, spec) {
  first <- vapply(sets, `[`, 0L, 1L, USE.NAMES = FALSE)
  replace(seq_along(spec$terms), unlist(sets, use.names = FALSE), rep(first, lengths(sets)))
}

# For each term, the name of its set, or else its own.
set_labels <- function(sets, spec) {
  labels <- names(sets)
  if (!anyNA(suppressWarnings(as.double(labels)))) labels <- sprintf("set %s", labels)
  replace(spec$labels, unlist(sets, use.names = FALSE), rep(labels, lengths(sets)))
}

set_penalty <- function(train, settings, factors) {
  if (is.null(settings$sets)) {
    return(NULL)
  }
  key <- set_leaders(settings$sets, train$spec)[train$design$assign]
  key[factors == 0] <- -key[factors == 0]
  key[is.infinite(factors)] <- 0L
  first <- match(key, key)
  term <- train$design$assign[factors != factors[first]][1L]
  if (!is.na(term)) {
    fail("{.arg penalty_factor} must be the same throughout a set, and differs within
          {.field {set_labels(settings$sets, train$spec)[term]}}.")
  }
  list(name = "group_lasso", sets = first - 1)
}

describe_sets <- function(fit) {
  sets <- fit$recipe$settings$sets
  if (length(sets) == 0L) {
    return(NULL)
  }
  chosen <- intersect(selected_positions(fit)[[1L]], unlist(sets))
  labels <- unique(set_labels(sets, fit$recipe$spec)[chosen])
  paste0(
    "Selected ", length(labels), " of ", count_of(length(sets), "set"),
    if (length(labels) > 0L) paste0(": ", name_some(labels))
  )
}
