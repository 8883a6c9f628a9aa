# A dataset is the rows that a recipe can use, as values:
#   x         the raw predictors: a list of columns, a matrix or a dgCMatrix
#   y         a double vector or a factor, and `family` its family
#   weights   positive numbers or NULL; `offset`, `groups`, `strata` and `fold_ids` may be NULL too
#   rows      where these rows are in `table`, the user's own data; a slice has no table

per_row_fields <- c("y", "weights", "offset", "groups", "strata", "fold_ids", "rows")

# `given` holds the values that are not read from the table: `y`, and roles given as vectors.
build_dataset <- function(recipe, table, given) {
  if (nrow(table) == 0L) fail("The data has no rows.")
  dataset <- read_all_rows(recipe, table, given)
  use <- usable_rows(dataset, recipe)
  if (!all(use)) dataset <- slice_dataset(dataset, which(use))
  if (row_count(dataset) < 2L) {
    fail("A fit needs at least 2 usable rows, and the data has {row_count(dataset)}.")
  }
  dataset[c("y", "family")] <- settle_family(dataset$y, recipe$family, outcome_name(recipe$spec))
  dataset$table <- table
  dataset$given <- given
  dataset
}

read_all_rows <- function(recipe, table, given) {
  rows <- nrow(table)
  spec <- recipe$spec
  x <- read_inputs(spec, table)
  y <- given$y %||% evaluate_on(spec$outcome, table, spec$scope)
  y <- read_outcome(y, outcome_name(spec), rows)
  c(list(x = x, y = y), read_row_values(recipe, table, given), list(rows = seq_len(rows)))
}

outcome_name <- function(spec) {
  if (is.name(spec$outcome)) {
    as.character(spec$outcome)
  } else {
    deparse1(spec$outcome, backtick = FALSE)
  }
}

read_row_values <- function(recipe, table, given) {
  roles <- c(recipe$roles, given)
  read <- function(role) if (!is.null(roles[[role]])) role_values(roles[[role]], table, role)
  groups <- read("groups")
  list(
    weights = check_weights(read("weights")),
    offset = read_offset(recipe, table, given$offset),
    groups = if (!is.null(groups)) match(groups, unique(groups), incomparables = NA),
    strata = read("strata"),
    fold_ids = check_fold_ids(given$fold_ids, nrow(table))
  )
}

check_weights <- function(weights) {
  if (is.null(weights)) {
    return(NULL)
  }
  weights <- check_row_numbers(weights, "weights")
  if (any(weights < 0, na.rm = TRUE)) {
    fail("{.arg weights} cannot be negative, but one is {min(weights, na.rm = TRUE)}.")
  }
  if (!any(weights > 0, na.rm = TRUE)) fail("{.arg weights} has no positive value.")
  weights
}

check_row_numbers <- function(values, arg) {
  if (!is.numeric(values) && !is.logical(values)) fail_argument(values, arg, "numeric")
  values <- as.double(unclass(values))
  check_flaws(column_flaws(list(values), length(values)), arg)
  values
}

# The sum of the formula's offset() terms and the `offset` argument.
read_offset <- function(recipe, table, given, table_arg = "data") {
  roles <- lapply(recipe$spec$offsets, function(expr) list(expr = expr, scope = recipe$spec$scope))
  roles$argument <- recipe$roles$offset %||% given
  total <- NULL
  for (role in roles) {
    values <- role_values(role, table, "offset", table_arg)
    total <- (total %||% 0) + check_row_numbers(values, "offset")
  }
  total
}

slice_dataset <- function(dataset, rows) {
  slice <- lapply(dataset[per_row_fields], slice_rows, rows)
  names(slice) <- per_row_fields
  slice$x <- slice_rows(dataset$x, rows)
  slice$family <- dataset$family
  slice
}

row_weights <- function(dataset) dataset$weights %||% rep(1, row_count(dataset))

row_count <- function(dataset) NROW(dataset$y)
