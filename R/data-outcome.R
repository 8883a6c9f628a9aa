# The outcome as the user gave it.

# The outcome `y`, with NA where it is missing, and the `trials` that weight its rows, if it has
# any. `strata` are the formula's, as roles to read from the table.
read_whole_outcome <- function(y, spec, table, strata, units = NULL, table_arg = "data") {
  name <- outcome_name(spec)
  y <- outcome_column(y)
  family <- if (!is.null(dim(y))) Find(function(family) family$recognises(y), the$families)
  if (is.null(family)) {
    return(list(y = read_outcome(y, name, nrow(table), units)))
  }
  check_outcome_rows(y, name, nrow(table))
  read <- family$read(y, name)
  rownames(read$y) <- NULL
  if (length(strata) > 0L) {
    read$y <- family$stratify(read$y, lapply(strata, evaluate_role, table, table_arg))
  }
  list(y = read$y, trials = read$weights)
}

check_outcome_rows <- function(y, name, rows) {
  if (NROW(y) != rows) {
    fail("The outcome {.field {name}} has {NROW(y)} value{?s}, but the data has {rows} row{?s}.")
  }
}

lacks_outcome <- function(y) if (is.matrix(y)) rowSums(is.na(y)) > 0 else is.na(y)

# The rows' weights, times any trials. A row that lacks its outcome is not held against them.
with_trials <- function(weights, trials) {
  if (is.null(trials)) weights else (weights %||% 1) * replace(trials, is.na(trials), 1)
}

# An outcome of one column, as a double vector or a factor. `units` are a duration's.
read_outcome <- function(y, name, rows, units = NULL) {
  y <- outcome_column(y)
  kind <- column_kind(y)
  if (!kind %in% c("numeric", "categorical", "logical", "date", "date-time", "duration")) {
    fail("The outcome {.field {name}} must be one column of numbers or classes, not: {kind}.")
  }
  check_outcome_rows(y, name, rows)
  if (is.character(y)) check_text(y, name)
  if (!is.factor(y)) dim(y) <- NULL
  y <- unname(as_variable(in_units(y, units)))
  if (!is.factor(y)) {
    check_flaws(column_flaws(list(y), rows), name)
    return(y)
  }
  # A reader that makes factors gives blank cells a level.
  is_blank <- !nzchar(trim_labels(levels(y)))
  if (any(is_blank)) replace(y, which(is_blank[y]), NA) else y
}

outcome_column <- function(y) plain_column(if (is.data.frame(y) && ncol(y) == 1L) y[[1L]] else y)

drop_unused_levels <- function(y) {
  if (all(tabulate(y, nlevels(y)) > 0L)) y else droplevels(y)
}
