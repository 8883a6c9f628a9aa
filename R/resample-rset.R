# Resamples from the rsample package, read without it.

# As `read_folds()` gives them, with the `groups` role if the rset holds out whole groups. `y` is
# the outcome, if it is not in the table.
read_rset <- function(rset, table, y) {
  if (inherits(rset, "permutations")) {
    fail("{.arg folds} cannot be {.fn rsample::permutations}: they hold no rows out.")
  }
  data <- rset$splits[[1L]]$data
  check_fold_ids(data, nrow(table))
  check_same_rows(data, table, y)
  splits <- lapply(rset$splits, read_split, nrow(data))
  repeats <- if (is.null(rset[["id2"]])) rep(1L, nrow(rset)) else match(rset$id, unique(rset$id))
  ids <- partition_ids(splits, repeats, nrow(data))
  folds <- if (is.null(ids)) {
    list(plan = plan_like(splits), draws = split_draws(splits, nrow(data)))
  } else {
    read_fold_ids(ids)
  }
  group <- attr(rset, "group")
  if (rlang::is_string(group)) {
    is_column <- group %in% table_names(table)
    folds$groups <- if (is_column) column_role(group) else list(values = data[[group]])
  }
  folds
}

# What serves other rows than the rset's. Resamples that all train on earlier rows than they hold
# out are windows in time, and the order of the rows is then their time.
plan_like <- function(splits) {
  looks_back <- function(split) max(split$training, 0L) < min(split$held_out, Inf)
  if (all(vapply(splits, looks_back, NA))) {
    new_plan("time", k = 5L, by_position = TRUE)
  } else {
    new_plan("folds", k = 10L, repeats = 1L)
  }
}

read_split <- function(split, rows) {
  held_out <- if (anyNA(split$out_id)) setdiff(seq_len(rows), split$in_id) else split$out_id
  if (any(held_out %in% split$in_id)) {
    fail("{.arg folds} has a resample that is judged on its own training rows.")
  }
  list(training = split$in_id, held_out = held_out)
}

# Fold ids, if within each repeat the resamples hold out different rows and train on all the others.
partition_ids <- function(splits, repeats, rows) {
  ids <- matrix(0L, rows, max(repeats))
  for (i in seq_along(splits)) {
    split <- splits[[i]]
    is_complement <- sum(lengths(split)) == rows && anyDuplicated(split$training) == 0L
    if (!is_complement || any(ids[split$held_out, repeats[i]] > 0L)) {
      return(NULL)
    }
    ids[split$held_out, repeats[i]] <- sum(repeats[seq_len(i)] == repeats[i])
  }
  ids
}

# A matrix of rows by resamples: how often a row trains, or -1 if it is held out.
split_draws <- function(splits, rows) {
  check_memory(4 * rows * length(splits), "These resamples")
  vapply(splits, function(split) {
    replace(tabulate(split$training, rows), split$held_out, -1L)
  }, integer(rows))
}

# An rset holds row numbers, which mean nothing once the rows are in another order. Columns may have
# been added, dropped or transformed since.
check_same_rows <- function(data, table, y) {
  verdicts <- compare_tables(data, table)
  if (!is.null(y)) {
    y <- plain_column(y)
    columns <- columns_named(data, utils::head(table_names(data), 1000L))
    of_y <- unlist(lapply(columns, compare_columns, y))
    verdicts <- c(verdicts, utils::head(intersect(c("same", "shuffled"), of_y), 1L))
  }
  if ("shuffled" %in% verdicts || length(verdicts) > 0L && !"same" %in% verdicts) {
    fail(c(
      "The {.cls rset} in {.arg folds} belongs to other rows than these, or to another order.",
      i = "Make it from the data as it is given here."
    ))
  }
}

columns_named <- function(table, names) {
  lapply(names, function(name) table_columns(table, name)[[1L]])
}

# The verdicts of `compare_columns()` on the first columns that two tables share.
compare_tables <- function(old, new) {
  shared <- utils::head(intersect(table_names(new), table_names(old)), 30L)
  unlist(Map(compare_columns, columns_named(old, shared), columns_named(new, shared)))
}

# "same" but for a recoding, "shuffled" or "other"; NULL for columns that cannot tell.
compare_columns <- function(old, new) {
  is_vector <- vapply(list(old, new), function(column) is.atomic(column) & is.null(dim(column)), NA)
  if (!all(is_vector, length(old) == length(new))) {
    return(NULL)
  }
  known <- !is.na(old) & !is.na(new)
  pattern <- function(column) {
    column <- column[known]
    if (is.numeric(old) && is.numeric(new)) rank(column) else match(column, column)
  }
  if (length(unique(old[known])) < 2L) {
    return(NULL)
  }
  if (identical(pattern(old), pattern(new))) {
    return("same")
  }
  if (identical(sort(as.vector(old)), sort(as.vector(new)))) "shuffled" else "other"
}
