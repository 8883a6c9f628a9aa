# The outcome as the user gave it.

# A double vector or a factor, with NA where the outcome is missing. `units` are a duration's.
read_outcome <- function(y, name, rows, units = NULL) {
  y <- outcome_column(y)
  kind <- column_kind(y)
  if (!kind %in% c("numeric", "categorical", "logical", "date", "date-time", "duration")) {
    fail("The outcome {.field {name}} must be one column of numbers or classes, not: {kind}.")
  }
  if (NROW(y) != rows) {
    fail("The outcome {.field {name}} has {NROW(y)} value{?s}, but the data has {rows} row{?s}.")
  }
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
