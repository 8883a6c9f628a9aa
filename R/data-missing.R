# Missing values: which rows are used, and what fills the gaps under `na = "impute"`. Under
# `na = "keep"` the gaps reach the learner, as NA in its design.

# Checks the predictors' values on the way, since that takes the same pass over them.
usable_rows <- function(dataset, recipe) {
  rows <- row_count(dataset)
  name <- outcome_name(recipe$spec)
  use <- !lacks_outcome(dataset$y)
  if (!any(use)) fail("The outcome {.field {name}} is missing in every row.")
  if (!is.null(dataset$weights)) use <- use & !dataset$weights %in% 0
  gaps <- predictor_gaps(dataset$x, recipe, rows, use)
  for (role in c("weights", "offset", "groups")) {
    if (anyNA(dataset[[role]][use])) {
      gaps <- list(rows = gaps$rows | is.na(dataset[[role]]), names = c(gaps$names, role))
    }
  }
  lost <- sum(use & gaps$rows)
  if (lost > 0L) check_losses(lost, sum(use), gaps$names, recipe$na)
  if (anyNA(dataset$y)) gaps$names <- c(name, gaps$names)
  dropped <- lost + sum(lacks_outcome(dataset$y))
  if (dropped > 0L) notify_dropped(dropped, rows, gaps$names)
  use & !gaps$rows
}

notify_dropped <- function(dropped, rows, names) {
  notify_text(sprintf(
    "Dropped %.0f of %.0f rows with missing values in %s.", dropped, rows, name_some(names)
  ))
}

check_losses <- function(lost, total, names, na) {
  if (na == "fail") {
    fail(c(
      "{lost} row{?s} ha{?s/ve} missing values in {.field {name_some(names)}}.",
      i = "Use {.code na = \"omit\"} to drop them, or {.code na = \"impute\"} to fill them in."
    ))
  }
  if (lost > total / 2) {
    fail(c(
      "Missing values in {.field {name_some(names)}} would drop {lost} of {total} rows.",
      i = "Leave those columns out, or use {.code na = \"impute\"}."
    ))
  }
}

# The rows that lack a predictor, and the variables at fault.
predictor_gaps <- function(x, recipe, rows, use) {
  spec <- recipe$spec
  if (!is_matrix(x)) check_column_kinds(x)
  if (recipe$na == "impute") x <- impute(x, learn_fills(slice_rows(x, which(use)), spec$inputs))
  values <- x
  if (!is_matrix(x)) {
    values <- raw_variables(spec, spec$calls, x, rows)
    check_column_kinds(values)
    for (j in which(vapply(values, is.character, NA))) {
      check_text(values[[j]], spec$variables[j], j %in% spec$call_at)
    }
    values <- as_variables(values)
  }
  flaws <- variable_flaws(values, rows)
  if (any(flaws > 0L) && !all(use)) {
    flaws <- variable_flaws(slice_rows(values, which(use)), sum(use))
  }
  check_flaws(flaws, spec$variables, learner_of(recipe)$encoding == "native")
  missing <- which(has_missing(flaws) & recipe$na != "keep")
  list(rows = incomplete_rows(values, missing, rows), names = spec$variables[missing])
}

# A fit that kept its gaps, with only its complete rows as data, for what describes the predictors
# and not the model.
on_complete_rows <- function(fit) {
  if (fit$recipe$na != "keep") {
    return(fit)
  }
  dataset <- fit_dataset(fit)
  fit$recipe$na <- "omit"
  gaps <- predictor_gaps(dataset$x, fit$recipe, fit$nobs, rep(TRUE, fit$nobs))
  fit$nobs <- sum(!gaps$rows)
  if (fit$nobs < 2L) fail("This needs complete rows, and the data has {fit$nobs}.")
  fit$data <- slice_dataset(dataset, which(!gaps$rows))
  fit$blueprint <- fit_training(fit)$blueprint
  fit
}

# The training median or mode of every input. A column with no value at all becomes a constant.
learn_fills <- function(x, names) {
  if (is_sparse(x)) {
    return(vapply(seq_along(names), sparse_median, 0, x = x))
  }
  if (is.matrix(x)) column_medians(list(x), nrow(x)) else lapply(x, typical_value)
}

typical_value <- function(column) {
  if (is.numeric(column) && !is.object(column) || is.matrix(column)) {
    return(column_medians(list(unclass(column) + 0), NROW(column)))
  }
  present <- column[!is.na(column)]
  if (column_kind(column) %in% c("categorical", "logical")) {
    classes <- as_variable(present)
    mode <- present[match(which.max(tabulate(classes)), as.integer(classes))]
    return(if (length(present) > 0L) mode else as.vector(c(levels(column), FALSE)[1L]))
  }
  if (length(present) > 0L) stats::median(present) else NA
}

sparse_median <- function(j, x) {
  stored <- x@x[seq_len(x@p[j + 1L] - x@p[j]) + x@p[j]]
  zeros <- nrow(x) - length(stored)
  if (zeros > nrow(x) / 2) 0 else column_medians(list(c(stored, numeric(zeros))), nrow(x))
}

impute <- function(x, fills) {
  if (is_sparse(x)) {
    at <- which(is.na(x@x))
    if (length(at) > 0L) x@x[at] <- unlist(fills)[findInterval(at - 1L, x@p)]
    return(x)
  }
  if (is.matrix(x)) {
    return(fill_column(x, unlist(fills)))
  }
  gaps <- which(vapply(x, anyNA, NA))
  x[gaps] <- Map(fill_column, x[gaps], fills[gaps])
  x
}

fill_column <- function(column, fill) {
  at <- which(is.na(column))
  if (length(at) == 0L) {
    return(column)
  }
  if (is.matrix(column)) {
    return(replace(column, at, fill[(at - 1L) %/% nrow(column) + 1L]))
  }
  if (is.factor(fill) || is.factor(column)) fill <- as.character(fill)
  if (is.factor(column)) levels(column) <- union(levels(column), fill)
  if (is.logical(column) && length(at) == length(column)) {
    rep(fill, length(at))
  } else {
    replace(column, at, fill)
  }
}
