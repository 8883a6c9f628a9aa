# The outcome as the user gave it.

# A double vector or a factor, with NA where the outcome is missing.
read_outcome <- function(y, name, rows) {
  if (is.data.frame(y) && ncol(y) == 1L) y <- y[[1L]]
  kind <- column_kind(y)
  if (!kind %in% c("numeric", "categorical", "logical", "date", "date-time", "duration")) {
    fail("The outcome {.field {name}} must be one column of numbers or classes, not: {kind}.")
  }
  if (NROW(y) != rows) {
    fail("The outcome {.field {name}} has {NROW(y)} value{?s}, but the data has {rows} row{?s}.")
  }
  if (is.character(y)) check_text(y, name)
  if (!is.factor(y)) dim(y) <- NULL
  y <- unname(as_variable(y))
  if (!is.factor(y)) check_flaws(column_flaws(list(y), rows), name)
  y
}

drop_unused_levels <- function(y) {
  if (all(tabulate(y, nlevels(y)) > 0L)) y else droplevels(y)
}
