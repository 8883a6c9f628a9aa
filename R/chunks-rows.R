# From a chunk to the rows of it that a recipe can use.

# The names of the columns that a recipe reads.
recipe_columns <- function(recipe, available) {
  spec <- recipe$spec
  computed <- c(spec$outcome, spec$offsets, lapply(recipe$roles, `[[`, "expr"))
  union(spec$inputs, intersect(unlist(lapply(computed, value_names)), available))
}

# By column: none of its values but its type, or NULL if it is all missing, which says nothing.
column_types <- function(columns) {
  lapply(columns, function(column) {
    is_blank <- is.atomic(column) && is.na(column[1L]) && all(is.na(column))
    if (!is_blank) plain_column(slice_rows(column, integer()))
  })
}

# A chunk's columns of these `types`. One that is all missing takes its type.
conform_chunk <- function(table, types) {
  rows <- nrow(table)
  columns <- .subset(table, locate_columns(names(types), names(table), "chunk"))
  for (j in which(!is_plain_double(columns) | !is_plain_double(types))) {
    columns[[j]] <- conform_column(columns[[j]], types[[j]], names(types)[j])
  }
  structure(columns, row.names = .set_row_names(rows), class = "data.frame")
}

conform_column <- function(column, type, name) {
  if (is.null(type)) {
    return(column)
  }
  own <- column_types(list(column))[[1L]]
  if (is.null(own)) {
    return(slice_rows(type, rep(NA_integer_, NROW(column))))
  }
  check_same_type(own, type, name)
  column
}

check_same_type <- function(own, type, name) {
  kinds <- c(column_kind(own), column_kind(type))
  if (kinds[1L] != kinds[2L]) {
    fail(c(
      "Column {.field {name}} is {kinds[1L]} here, but {kinds[2L]} in other chunks.",
      i = "Give it one type in {.arg read}, as the argument {.arg colClasses} of a reader does."
    ))
  }
}

# The usable rows as a dataset whose `x` is the spec's variables, and whose groups are keys that
# hold in every chunk. Its `losses` count the rows that lack the outcome, those that are `active`,
# and those of them that are `lost`, and give the `names` at fault.
chunk_rows <- function(recipe, table, evaluate = evaluate_frozen) {
  spec <- recipe$spec
  y <- evaluate_on(spec$outcome, table, spec$scope, "chunk")
  dataset <- read_whole_outcome(y, spec, table, NULL, spec$outcome_units)
  role <- function(name) role_values(recipe$roles[[name]], table, name, "chunk")
  dataset$weights <- with_trials(check_weights(role("weights"), is_part = TRUE), dataset$trials)
  dataset$offset <- read_offset(offset_roles(recipe), table, "chunk")
  dataset$groups <- group_keys(role("groups"))
  dataset[c("x", "rows")] <- list(read_inputs(spec, table, "chunk"), seq_len(nrow(table)))
  lacking <- lacks_outcome(dataset$y)
  use <- !lacking & !(dataset$weights %||% 1) %in% 0
  if (!all(use)) dataset <- slice_dataset(dataset, which(use))
  rows <- row_count(dataset)
  losses <- list(lacking = sum(lacking), active = rows, lost = 0, names = character())
  if (rows > 0L) {
    dataset$x <- as_variables(raw_variables(spec, spec$calls, dataset$x, rows, evaluate))
    flaws <- variable_flaws(dataset$x, rows)
    check_flaws(flaws, spec$variables)
    roles <- Filter(anyNA, dataset[intersect(c("weights", "offset", "groups"), names(dataset))])
    gappy <- c(dataset$x[has_missing(flaws)], roles)
    gaps <- incomplete_rows(gappy, seq_along(gappy), rows)
    losses$lost <- sum(gaps)
    losses$names <- c(spec$variables[has_missing(flaws)], names(roles))
    if (any(gaps)) dataset <- slice_dataset(dataset, which(!gaps))
  }
  dataset$losses <- losses
  dataset
}

add_losses <- function(total, more) {
  added <- lapply(rlang::set_names(c("lacking", "active", "lost")), function(count) {
    sum(total[[count]], more[[count]], 0)
  })
  c(added, list(names = union(total$names, more$names)))
}

# As `usable_rows()` does for a table.
check_chunk_losses <- function(losses, rows, recipe) {
  if (losses$lacking == rows) {
    fail("The outcome {.field {outcome_name(recipe$spec)}} is missing in every row.")
  }
  if (losses$lost > 0) check_losses(losses$lost, losses$active, losses$names, recipe$na)
  usable <- losses$active - losses$lost
  if (usable < 2) fail("A fit needs at least 2 usable rows, and the data has {usable}.")
}

# A whole number for each row that is the same for a group in every chunk, however it is stored.
group_keys <- function(groups) {
  if (is.null(groups)) {
    return(NULL)
  }
  parts <- if (is.complex(groups)) {
    list(Re(groups), Im(groups))
  } else if (is.factor(groups) || is.character(groups)) {
    list(groups)
  } else {
    high <- floor(as.double(groups) / 2^32)
    list(high, as.double(groups) - high * 2^32)
  }
  replace(row_keys(parts, length(groups)), is.na(groups), NA)
}

# The usable rows of a chunk, with the outcome in its family's form and factors as the basis codes
# them. `reader` is from `finish_survey()`.
read_chunk_rows <- function(reader, table, chunk) {
  conformed <- conform_chunk(table, reader$types)
  mark <- mark_chunk(table, reader$recipe$spec)
  check_mark(mark, chunk)
  dataset <- chunk_rows(reader$recipe, conformed)
  dataset[c("mark", "family")] <- list(mark, reader$recipe$family)
  if (row_count(dataset) > 0L) {
    dataset$y <- align_chunk_outcome(dataset, reader)
    dataset$x <- code_factors(dataset$x, reader$basis$factors)
    for (j in factor_positions(reader$basis$factors)) {
      if (max(dataset$x[[j]]) > length(reader$basis$factors[[j]]$levels)) fail_changed()
    }
  }
  dataset
}

# A proportion's trials are its weight.
align_chunk_outcome <- function(dataset, reader) {
  y <- dataset$y
  family <- family_of(dataset)
  aligned <- if (is.double(y) && !is.matrix(y) && is.factor(reader$outcome)) {
    new_factor(match(y, as.double(reader$levels)), reader$levels)
  } else {
    family$align(y, reader, outcome_name(reader$recipe$spec))
  }
  if (anyNA(aligned) || nlevels(aligned) > length(reader$levels)) fail_changed()
  if (is.matrix(aligned) && !is.matrix(y)) aligned[, 2L] <- dataset$weights
  aligned
}
