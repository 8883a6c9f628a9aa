# Penalty factors. A recipe holds them as `by_term`, which serves any columns that a term makes on
# other rows, and `by_column`, by name, for columns that were given a factor of their own.

check_penalty_factor <- function(factors) {
  if (!is.null(factors) && (!is.numeric(factors) || anyNA(factors) || any(factors < 0))) {
    fail_argument(factors, "penalty_factor", "numbers of at least 0")
  }
  factors
}

# Numbers for some terms or columns by name, or else for all of either. The rest get the `default`.
settle_by_term <- function(given, default, spec, layout, arg) {
  if (!is.null(names(given))) {
    is_column <- names(given) %in% setdiff(layout$names, spec$labels)
    terms <- match_terms(names(given)[!is_column], spec, arg)
    list(
      by_term = replace(rep(default, length(spec$terms)), terms, given[!is_column]),
      by_column = given[is_column]
    )
  } else if (length(given) == length(spec$terms)) {
    list(by_term = as.double(given))
  } else if (length(given) == length(layout$names)) {
    split_by_term(given, default, layout, spec)
  } else {
    fail("{.arg {arg}} has {length(given)} value{?s}, but the model has
          {length(spec$terms)} term{?s} in {length(layout$names)} column{?s}.")
  }
}

# From a number for each column of a `layout`. A term whose columns agree takes theirs.
split_by_term <- function(values, default, layout, spec) {
  values <- stats::setNames(as.double(values), layout$names)
  first <- unname(values[match(seq_along(spec$terms), layout$assign)])
  mixed <- layout$assign[values != first[layout$assign]]
  list(by_term = replace(first, mixed, default), by_column = values[layout$assign %in% mixed])
}

# The number for each column of a design or a blueprint.
by_column <- function(settled, default, layout) {
  if (is.null(settled)) {
    return(rep(default, length(layout$names)))
  }
  values <- settled$by_term[layout$assign]
  own <- match(layout$names, names(settled$by_column))
  replace(values, !is.na(own), settled$by_column[own[!is.na(own)]])
}

penalty_factors <- function(settings, spec, layout) {
  factors <- by_column(settings$penalty_factor, 1, layout)
  if (is.null(settings$penalty_factor) && is.null(settings$keep)) {
    return(factors)
  }
  factors[layout$assign %in% match_terms(settings$keep, spec, "keep")] <- 0
  average <- mean(replace(factors, is.infinite(factors), 1))
  if (settings$penalty_scale == "glmnet" && isTRUE(average > 0)) factors / average else factors
}

# The adaptive lasso's pilot is the ridge whose prior expects the columns together to explain as
# much as the noise does. It is not tuned, so it never sees a held-out outcome.
pilot_setting <- function(train, settings, factors) {
  if (isTRUE(settings$adaptive)) {
    penalized <- max(sum(factors > 0 & is.finite(factors)), 1)
    list(pilot_ridge = penalized / observation_count(read_weighting(train)))
  }
}
