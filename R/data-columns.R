# Single columns: which kinds there are, and how each becomes numbers or a factor.

is_sparse <- function(x) inherits(x, "dgCMatrix")

is_matrix <- function(x) is.matrix(x) || is_sparse(x)

# Plain lists of columns, matrices and vectors are all sliced by row.
slice_rows <- function(x, rows) {
  if (is.null(x)) {
    return(NULL)
  }
  if (length(dim(x)) == 2L) {
    return(x[rows, , drop = FALSE])
  }
  if (is.list(x) && !is.object(x)) lapply(x, slice_column, rows) else x[rows]
}

slice_column <- function(column, rows) {
  if (is.null(attributes(column))) {
    return(column[rows])
  }
  if (is.factor(column)) {
    codes <- .subset(column, rows)
    attributes(codes) <- attributes(column)[names(attributes(column)) != "names"]
    return(codes)
  }
  slice_rows(column, rows)
}

# Columns of the same kind may stand in for each other at prediction.
column_kind <- function(column) {
  if (is.null(attributes(column)) && (is.numeric(column) || is.character(column))) {
    return(if (is.numeric(column)) "numeric" else "categorical")
  }
  if (inherits(column, "factor")) "categorical" else special_kind(column)
}

special_kind <- function(column) {
  if (length(dim(column)) > 2L || is.list(column)) {
    return(if (is.list(column)) "list" else "array")
  }
  if (NCOL(column) == 0L) {
    return("empty matrix")
  }
  if (NCOL(column) != 1L) {
    return(if (is.character(column)) "character matrix" else paste(NCOL(column), "numeric columns"))
  }
  classes <- c(Date = "date", POSIXt = "date-time", difftime = "duration")
  types <- c(double = "numeric", integer = "numeric", character = "categorical")
  kind <- c(classes[oldClass(column)], types[typeof(column)], typeof(column))
  unname(kind[!is.na(kind)][1L])
}

column_kinds <- function(columns) {
  kinds <- rep("numeric", length(columns))
  other <- !is_plain_double(columns)
  kinds[other] <- vapply(columns[other], column_kind, "")
  kinds
}

check_column_kinds <- function(columns) {
  kinds <- column_kinds(columns)
  bad <- which(kinds %in% c("list", "array", "complex", "raw", "character matrix", "empty matrix"))
  if (length(bad) > 0L) {
    fail(c(
      "Column {.field {names(columns)[bad[1L]]}} is of an unusable type: {kinds[bad[1L]]}.",
      i = "Convert it to numbers or a factor, or leave it out."
    ))
  }
}

# A double vector, a double matrix or a factor.
as_variable <- function(column) {
  if (is.factor(column)) {
    return(if (anyNA(levels(column))) name_missing_level(column) else column)
  }
  if (NCOL(column) != 1L) {
    names <- list(NULL, colnames(column))
    return(matrix(as.double(column), nrow(column), ncol(column), FALSE, names))
  }
  if (is.character(column)) {
    return(as_categories(column))
  }
  if (is.logical(column)) {
    return(new_factor(as.integer(column) + 1L, c("FALSE", "TRUE")))
  }
  as.double(column)
}

as_variables <- function(columns) {
  other <- !is_plain_double(columns)
  columns[other] <- lapply(columns[other], as_variable)
  columns
}

new_factor <- function(codes, levels) {
  attributes(codes) <- list(levels = levels, class = "factor")
  codes
}

# `addNA()` makes missingness a level like any other.
name_missing_level <- function(column) {
  attr(column, "levels")[is.na(levels(column))] <- "<NA>"
  column
}

# Levels are in dictionary order, whatever the locale and the strings' encodings.
as_categories <- function(column) {
  column <- as.character(column)
  labels <- enc2utf8(unique(column))
  labels <- labels[!is.na(labels)]
  folded <- gsub("([A-Z])", "\\L\\1", labels, perl = TRUE, useBytes = TRUE)
  Encoding(folded) <- "bytes"
  labels <- labels[order(folded, labels, method = "radix", decreasing = c(FALSE, TRUE))]
  new_factor(match(column, labels), labels)
}

# Flags for each variable: bit 1 if it has NA, 2 if it has Inf, 4 if its scale is out of range.
variable_flaws <- function(values, rows) {
  if (is_matrix(values)) {
    return(if (is_sparse(values)) sparse_column_flaws(values) else column_flaws(list(values), rows))
  }
  plain <- is_plain_double(values)
  flaws <- integer(length(values))
  flaws[plain] <- column_flaws(values[plain], rows)
  flaws[!plain] <- vapply(values[!plain], function(value) {
    if (is.factor(value)) {
      return(as.integer(anyNA(unclass(value))))
    }
    Reduce(bitwOr, column_flaws(list(value), rows), 0L)
  }, 0L)
  flaws
}

has_missing <- function(flaws) bitwAnd(flaws, 1L) > 0L

has_infinite <- function(flaws) bitwAnd(flaws, 2L) > 0L

# `any_scale` is for learners that use only the order of a predictor's values.
check_flaws <- function(flaws, names, any_scale = FALSE) {
  if (all(flaws <= 1L)) {
    return(invisible())
  }
  infinite <- names[has_infinite(flaws)]
  if (length(infinite) > 0L) {
    fail(c(
      "There are infinite values ({.code Inf}) in {.field {name_some(infinite)}}.",
      i = "Drop those rows, or set the values to {.code NA}."
    ))
  }
  extreme <- names[bitwAnd(flaws, 4L) > 0L]
  if (length(extreme) > 0L && !any_scale) {
    fail(c(
      "The values of {.field {name_some(extreme)}} are too large or too small to square.",
      i = "Rescale them, so that the largest lies between 1e-100 and 1e100."
    ))
  }
}

# TRUE for each row that lacks a value in any of the `which` columns.
incomplete_rows <- function(values, which, rows, is_lacking = is.na) {
  if (is_sparse(values)) {
    part <- values[, which, drop = FALSE]
    return(seq_len(rows) %in% (part@i[is_lacking(part@x)] + 1L))
  }
  incomplete <- logical(rows)
  for (j in which) {
    missing <- is_lacking(if (is.matrix(values)) values[, j] else values[[j]])
    incomplete <- incomplete | (if (is.matrix(missing)) rowSums(missing) > 0 else missing)
  }
  unname(incomplete)
}
