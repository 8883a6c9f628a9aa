# Penalty factors. A recipe holds them as `by_term`, which serves any columns that a term makes on
# other rows, and `by_column`, by name, for columns that were given a factor of their own.

check_penalty_factor <- function(factors) {
  if (!is.null(factors) && (!is.numeric(factors) || anyNA(factors) || any(factors < 0))) {
    fail_argument(factors, "penalty_factor", "numbers of at least 0")
  }
  factors
}

settle_penalty_factors <- function(settings, recipe, dataset) {
  given <- settings$penalty_factor
  if (is.null(given)) {
    return(settings)
  }
  spec <- recipe$spec
  layout <- prepare_training(recipe, dataset, 0)$blueprint
  settings$penalty_factor <- if (!is.null(names(given))) {
    is_column <- names(given) %in% setdiff(layout$names, spec$labels)
    terms <- match_terms(names(given)[!is_column], spec, "penalty_factor")
    list(
      by_term = replace(rep(1, length(spec$terms)), terms, given[!is_column]),
      by_column = given[is_column]
    )
  } else if (length(given) == length(spec$terms)) {
    list(by_term = as.double(given))
  } else if (length(given) == length(layout$names)) {
    split_penalty_factors(given, layout, spec)
  } else {
    fail("{.arg penalty_factor} has {length(given)} value{?s}, but the model has
          {length(spec$terms)} term{?s} in {length(layout$names)} column{?s}.")
  }
  settings
}

# From a factor for each column of a `layout`. A term whose columns agree takes theirs.
split_penalty_factors <- function(factors, layout, spec) {
  factors <- stats::setNames(as.double(factors), layout$names)
  first <- unname(factors[match(seq_along(spec$terms), layout$assign)])
  mixed <- layout$assign[factors != first[layout$assign]]
  list(by_term = replace(first, mixed, 1), by_column = factors[layout$assign %in% mixed])
}

# The factor of each column of a design or a blueprint.
penalty_factors <- function(settings, spec, layout) {
  given <- settings$penalty_factor
  if (is.null(given) && is.null(settings$keep)) {
    return(rep(1, length(layout$names)))
  }
  factors <- (given$by_term %||% rep(1, length(spec$terms)))[layout$assign]
  own <- match(layout$names, names(given$by_column))
  factors[!is.na(own)] <- given$by_column[own[!is.na(own)]]
  factors[layout$assign %in% match_terms(settings$keep, spec, "keep")] <- 0
  average <- mean(replace(factors, is.infinite(factors), 1))
  if (settings$penalty_scale == "glmnet" && isTRUE(average > 0)) factors / average else factors
}
