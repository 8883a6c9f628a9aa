# Whole tables: a data frame, a numeric matrix or a dgCMatrix, whatever the user held.

max_dense_cells <- 1e7

as_table <- function(data, arg) {
  if (is.data.frame(data)) {
    return(data)
  }
  if (inherits(data, "Matrix")) {
    return(as_matrix_table(data))
  }
  if (inherits(data, "integer64")) data <- plain_column(data)
  if (is.matrix(data) && typeof(data) %in% c("double", "integer", "logical")) {
    if (!is.double(data)) storage.mode(data) <- "double"
    return(unclass(data))
  }
  if (is.matrix(data) || is_column_list(data)) {
    return(as.data.frame(data, stringsAsFactors = FALSE, check.names = FALSE))
  }
  fail_table(data, arg)
}

fail_table <- function(data, arg) {
  if (!is_chunks(data)) fail_argument(data, arg, "a data frame or a matrix")
  fail(c(
    "{.arg {arg}} cannot be {.fn chunks} here.",
    i = "They go with a formula as the {.arg data} of a linear learner, {.fn cross_validate} or
         {.fn compare_fits}, and as the {.arg newdata} of {.fn assess}."
  ))
}

as_matrix_table <- function(data) {
  if (!methods::is(data, "sparseMatrix")) {
    return(as_table(as.matrix(data)))
  }
  data <- methods::as(methods::as(data, "CsparseMatrix"), "generalMatrix")
  methods::as(data, "dMatrix")
}

is_column_list <- function(data) {
  rlang::is_bare_list(data) && rlang::is_named(data) && all(vapply(data, is.atomic, NA)) &&
    all(lengths(data) == length(data[[1L]]))
}

as_dense <- function(x, who) {
  if (prod(dim(x)) > max_dense_cells) {
    fail(c(
      "{who} does not support sparse input of this size ({nrow(x)} by {ncol(x)}).",
      i = "{.fn fit_lasso}, {.fn fit_ridge} and {.fn fit_enet} do, given {.arg x} and {.arg y}.",
      i = "Or make it dense yourself with {.fn as.matrix}."
    ))
  }
  as.matrix(x)
}

as_frame <- function(table) {
  if (is.data.frame(table)) {
    return(table)
  }
  if (is_sparse(table)) table <- as_dense(table, "This function")
  frame <- as.data.frame(table)
  names(frame) <- table_names(table)
  frame
}

# A matrix's unnamed columns are called V1, V2 and so on.
table_names <- function(table) {
  if (is.data.frame(table)) {
    return(names(table))
  }
  names <- dimnames(table)[[2L]] %||% character(ncol(table))
  if (!anyNA(names) && all(nzchar(names))) {
    return(names)
  }
  blank <- which(is.na(names) | !nzchar(names))
  replace(names, blank, sprintf("V%d", blank))
}

# The named columns of any table, as a list of plain ones.
table_columns <- function(table, wanted, arg = "data") {
  index <- locate_columns(wanted, table_names(table), arg)
  if (is.data.frame(table)) {
    return(plain_columns(.subset(table, index)))
  }
  part <- table[, index, drop = FALSE]
  if (is_sparse(part)) part <- as_dense(part, "A model fitted on a data frame")
  dimnames(part) <- NULL
  stats::setNames(lapply(seq_along(index), function(j) part[, j]), wanted)
}

locate_columns <- function(wanted, names, arg) {
  index <- match(wanted, names)
  if (anyNA(index)) {
    fail("{.arg {arg}} lacks {cli::qty(sum(is.na(index)))}the column{?s}
          {.field {name_some(wanted[is.na(index)])}}.")
  }
  if (anyDuplicated(names)) {
    twice <- intersect(wanted, names[duplicated(names)])
    if (length(twice) > 0L) {
      fail(c(
        "{.arg {arg}} has duplicate column names: {.field {name_some(twice)}}.",
        i = "Give each column a name of its own."
      ))
    }
  }
  if (anyNA(wanted) || !all(nzchar(wanted))) fail("{.arg {arg}} has a column without a name.")
  index
}

# The predictors that a spec reads from a table: a matrix if both are matrices, else a list.
read_inputs <- function(spec, table, arg = "data") {
  if (!isTRUE(spec$from_matrix) && !(is_matrix(table) && is.null(colnames(table)))) {
    return(table_columns(table, spec$inputs, arg))
  }
  if (is.data.frame(table)) {
    return(table_columns(table, spec$inputs, arg))
  }
  if (!is_matched_by_name(spec, table)) {
    return(read_by_position(spec, table, arg))
  }
  index <- locate_columns(spec$inputs, table_names(table), arg)
  if (identical(index, seq_len(ncol(table)))) table else table[, index, drop = FALSE]
}

is_matched_by_name <- function(spec, table) {
  !is.null(colnames(table)) && (!isTRUE(spec$unnamed) || all(spec$inputs %in% colnames(table)))
}

read_by_position <- function(spec, table, arg) {
  if (ncol(table) != length(spec$inputs)) {
    fail(c(
      "{.arg {arg}} has {ncol(table)} column{?s}, but the model has {length(spec$inputs)}.",
      i = "A matrix without column names is matched by position."
    ))
  }
  if (isTRUE(spec$from_matrix)) {
    return(table)
  }
  colnames(table) <- spec$inputs
  table_columns(table, spec$inputs, arg)
}
