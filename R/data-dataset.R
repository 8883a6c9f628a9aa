# A dataset is the rows that a recipe can use, as values:
#   x         the raw predictors: a list of columns, a matrix or a dgCMatrix
#   y         the outcome in the form of its `family`; `weights` include its `trials`, if any
#   weights   positive numbers or NULL; `offset`, `groups`, `strata`, `order`, and the user's own
#             folds as `fold_ids` or `draws`, may be NULL too
#   rows      where these rows are in `table`, the user's own data; a slice has no table
#   frozen    the `outcome`, `offsets`, `weights` and `strata` as roles that give new rows their
#             values as they gave the table's; a slice has none

per_row_fields <- c(
  "y", "trials", "weights", "offset", "groups", "strata", "order", "fold_ids", "draws", "rows",
  "names"
)

# `given` holds the values that are not read from the table: `y`, and roles given as vectors.
build_dataset <- function(recipe, table, given) {
  if (nrow(table) == 0L) fail("The data has no rows.")
  dataset <- read_all_rows(recipe, table, given)
  use <- usable_rows(dataset, recipe)
  whole <- list(table = table, given = given, units = dataset$units)
  whole$declared_levels <- levels(dataset$y)
  if (!all(use)) dataset <- slice_dataset(dataset, which(use))
  if (row_count(dataset) < 2L) {
    fail("A fit needs at least 2 usable rows, and the data has {row_count(dataset)}.")
  }
  dataset[c("y", "family")] <- settle_family(
    dataset$y, recipe$family, outcome_name(recipe$spec), dataset$weights, recipe$ties
  )
  whole$frozen <- freeze_roles(recipe, table, given)
  dataset[names(whole)] <- whole
  dataset
}

freeze_roles <- function(recipe, table, given) {
  spec <- recipe$spec
  outcome <- list(expr = spec$outcome, scope = spec$scope)
  list(
    outcome = if (is.null(given$y)) freeze_role(outcome, table),
    offsets = lapply(offset_roles(recipe), freeze_role, table),
    strata = lapply(formula_roles(spec, "strata"), freeze_role, table),
    weights = if (!is.null(recipe$roles$weights)) freeze_role(recipe$roles$weights, table)
  )
}

read_all_rows <- function(recipe, table, given) {
  rows <- nrow(table)
  spec <- recipe$spec
  x <- read_inputs(spec, table)
  y <- outcome_column(given$y %||% evaluate_on(spec$outcome, table, spec$scope))
  units <- if (inherits(y, "difftime")) spec$outcome_units %||% units(y)
  outcome <- read_whole_outcome(y, spec, table, formula_roles(spec, "strata"), units)
  values <- read_row_values(recipe, table, given)
  values["weights"] <- list(with_trials(values$weights, outcome$trials))
  c(list(x = x, units = units, rows = seq_len(rows)), outcome, values)
}

outcome_name <- function(spec) {
  if (is.name(spec$outcome)) {
    as.character(spec$outcome)
  } else {
    spec$outcome_name %||% deparse1(spec$outcome, backtick = FALSE)
  }
}

read_row_values <- function(recipe, table, given) {
  roles <- c(recipe$roles, given)
  read <- function(role) if (!is.null(roles[[role]])) role_values(roles[[role]], table, role)
  groups <- read("groups")
  list(
    weights = check_weights(read("weights")),
    offset = read_offset(c(offset_roles(recipe), list(given$offset)), table),
    groups = if (!is.null(groups)) match(groups, unique(groups), incomparables = NA),
    strata = read("strata"), order = read("order"),
    fold_ids = check_fold_ids(given$fold_ids, nrow(table)), draws = given$draws
  )
}

# A part of the rows may have no positive weight.
check_weights <- function(weights, is_part = FALSE) {
  if (is.null(weights)) {
    return(NULL)
  }
  weights <- check_row_numbers(weights, "weights")
  if (any(weights < 0, na.rm = TRUE)) {
    fail("{.arg weights} cannot be negative, but one is {min(weights, na.rm = TRUE)}.")
  }
  if (!is_part && !any(weights > 0, na.rm = TRUE)) fail("{.arg weights} has no positive value.")
  weights
}

check_row_numbers <- function(values, arg) {
  if (inherits(values, "difftime")) values <- as.double(values)
  if (!is.numeric(values) && !is.logical(values)) fail_argument(values, arg, "numeric")
  values <- as.double(unclass(values))
  check_flaws(column_flaws(list(values), length(values)), arg)
  values
}

formula_roles <- function(spec, field) {
  lapply(spec[[field]], function(expr) list(expr = expr, scope = spec$scope))
}

# The formula's offset() terms, and the `offset` argument if it reads columns.
offset_roles <- function(recipe) {
  roles <- formula_roles(recipe$spec, "offsets")
  roles$argument <- recipe$roles$offset
  roles
}

# The sum of those roles that are not NULL.
read_offset <- function(roles, table, table_arg = "data") {
  total <- NULL
  for (role in roles[lengths(roles) > 0L]) {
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
