# Applying a blueprint to new rows.

# The most combinations of levels that one row's prediction is averaged over.
max_level_mixture <- 1024L

# The variables of new inputs, with factors as training codes. `gaps` are those that have NA.
prepare_values <- function(spec, blueprint, x, rows) {
  if (!is_matrix(x)) x <- check_same_kinds(x, blueprint$kinds)
  if (!is.null(blueprint$fills)) x <- impute(x, blueprint$fills)
  if (!is_matrix(x)) {
    x <- as_variables(raw_variables(spec, blueprint$calls, x, rows, evaluate_frozen))
    x[spec$call_at] <- lapply(spec$call_at, function(j) restore_shape(x[[j]], blueprint, j))
  }
  flaws <- variable_flaws(x, rows)
  check_flaws(flaws, spec$variables, any_scale = TRUE)
  coded <- code_factors(x, blueprint$factors)
  unseen <- warn_unseen(x, coded, spec, blueprint$factors)
  list(values = coded, rows = rows, gaps = which(has_missing(flaws)), unseen = unseen)
}

check_same_kinds <- function(x, kinds) {
  found <- column_kinds(x)
  for (j in which(found != kinds)) {
    # A bare NA is logical, whatever it stands for.
    if (!is.logical(x[[j]]) || !all(is.na(x[[j]])) || endsWith(kinds[j], "columns")) {
      fail("Column {.field {names(x)[j]}} was {kinds[j]} in training, but is {found[j]} here.")
    }
    x[[j]] <- as.vector(x[[j]], if (kinds[j] == "categorical") "character" else "double")
  }
  x
}

# A call that could be computed on no row gives a bare NA.
restore_shape <- function(value, blueprint, j) {
  if (!is.factor(value) || !is.null(blueprint$factors[[j]])) {
    return(value)
  }
  matrix(NA_real_, length(value), max(1L, length(blueprint$suffixes[[j]])))
}

# Returns the positions of the variables that have a new level.
warn_unseen <- function(values, coded, spec, factors) {
  at <- factor_positions(factors)
  at <- at[!vapply(at, function(j) identical(attr(values[[j]], "levels"), factors[[j]]$levels), NA)]
  new <- lapply(at, function(j) {
    rows <- which(coded[[j]] > length(factors[[j]]$levels))
    if (length(rows) > 0L) unique(as.character(values[[j]][rows]))
  })
  unseen <- at[lengths(new) > 0L]
  if (length(unseen) > 0L) {
    caution(c(
      "Levels not seen in training are predicted as the average over the training levels.",
      i = "{list_levels(spec$variables[unseen], new[lengths(new) > 0L])}."
    ), "honestfit_unseen_level")
  }
  unseen
}

list_levels <- function(names, levels) {
  paste0(names, ": ", vapply(levels, name_some, ""), collapse = "; ")
}

# For learners that are not linear in the design: a row with a new level becomes one row for each
# training level. Returns the values, and each one's `source` row and `share` of the average.
mix_unseen_levels <- function(prepared, factors) {
  source <- seq_len(prepared$rows)
  share <- rep(1, prepared$rows)
  values <- prepared$values
  budget <- max(2L, floor(max_level_mixture^(1 / unseen_per_row(prepared, factors))))
  for (j in prepared$unseen) {
    mix <- level_mixture(factors[[j]]$shares, budget)
    is_new <- values[[j]] %in% (length(factors[[j]]$levels) + 1L)
    copies <- rep(seq_along(source), ifelse(is_new, length(mix$codes), 1L))
    check_memory(8 * length(copies) * length(values), "Averaging over the training levels")
    values <- slice_rows(values, copies)
    values[[j]][is_new[copies]] <- mix$codes
    source <- source[copies]
    share <- share[copies]
    share[is_new[copies]] <- share[is_new[copies]] * mix$shares
  }
  list(values = values, source = source, share = share)
}

unseen_per_row <- function(prepared, factors) {
  max(Reduce(`+`, lapply(prepared$unseen, function(j) {
    prepared$values[[j]] %in% (length(factors[[j]]$levels) + 1L)
  })))
}

# All the levels, or past the budget an evenly spaced sample of the training rows' levels.
level_mixture <- function(shares, budget) {
  if (length(shares) <= budget) {
    return(list(codes = seq_along(shares), shares = shares))
  }
  codes <- findInterval((seq_len(budget) - 0.5) / budget, cumsum(shares)) + 1L
  list(codes = codes, shares = rep(1 / budget, budget))
}
