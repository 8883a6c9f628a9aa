# Evaluating the calls of a formula on a list of columns.

# Where calls are evaluated: a scope, and the verbs of data-freeze.R. Levels that training did not
# see come after the known ones, or with `new_first` before them. Either way they set `.has_new`.
call_env <- function(scope, new_first = FALSE) {
  env <- scope_env(scope)
  env$.as_trained <- function(value, like) {
    if (!is.factor(like)) {
      return(with_type_of(value, like))
    }
    if (is.factor(value) && identical(attributes(value), attributes(like))) {
      return(value)
    }
    labels <- as.character(value)
    at <- match_labels(labels, levels(like))
    new <- unique(labels[is.na(at) & !is.na(labels)])
    if (length(new) > 0L) env$.has_new <- TRUE
    labels[!is.na(at)] <- levels(like)[at[!is.na(at)]]
    levels <- if (new_first) c(new, levels(like)) else c(levels(like), new)
    `oldClass<-`(new_factor(match(labels, levels), levels), oldClass(like))
  }
  env$.surv <- survival_outcome
  env$.on_training_rows <- function(value, inputs, hash, name) {
    if (hash_inputs(inputs) == hash) value else fail_batch(name)
  }
  env
}

with_type_of <- function(value, like) {
  if (is.character(like) && is.factor(value)) value <- trim_text(as.character(value))
  if (inherits(like, "difftime") && inherits(value, "difftime")) units(value) <- units(like)
  if (inherits(value, "POSIXct")) attr(value, "tzone") <- attr(like, "tzone")
  value
}

evaluate_call <- function(expr, x, env) {
  plain_column(
    in_context(eval(expr, x[intersect(all.vars(expr), names(x))], env), cannot_compute(expr))
  )
}

cannot_compute <- function(expr) paste0("Cannot compute `", deparse1(without_types(expr)), "`.")

# Functions such as poly() refuse NA, and others such as is.na() need to see it.
evaluate_around_gaps <- function(expr, x, env, rows) {
  if (is_bound(expr)) {
    eval(replace(expr, 2L, TRUE), x, env)
    expr <- expr[[2L]]
  }
  if (rows == 1L) {
    # poly(a, b) would read a single b as its degree.
    return(slice_rows(evaluate_around_gaps(expr, slice_rows(x, c(1L, 1L)), env, 2L), 1L))
  }
  gaps <- incomplete_rows(x, which(vapply(x, anyNA, NA)), rows)
  if (!any(gaps)) {
    return(evaluate_call(expr, x, env))
  }
  value <- tryCatch(eval(expr, x, env), error = function(error) NULL)
  if (NROW(value) == rows && !all(is.na(value))) {
    return(plain_column(value))
  }
  if (all(gaps)) {
    return(rep(NA, rows))
  }
  value <- evaluate_around_gaps(expr, slice_rows(x, which(!gaps)), env, sum(!gaps))
  slice_rows(value, replace(cumsum(!gaps), gaps, NA))
}

evaluate_term <- function(expr, name, x, scope, rows, env = call_env(scope)) {
  x <- x[intersect(value_names(expr), names(x))]
  value <- evaluate_around_gaps(expr, x, env, rows)
  if (NROW(value) != rows || length(x) == 0L) {
    fail("{.field {name}} must give one value for each row, computed from columns of the data.")
  }
  value
}

# A frozen call on new rows. They may bring out a dependence on their company that the training rows
# did not, as a missing value does in a function that fills it in.
evaluate_frozen <- function(expr, name, x, scope, rows) {
  x <- x[intersect(value_names(expr), names(x))]
  env <- call_env(scope)
  value <- evaluate_term(expr, name, x, scope, rows, env)
  if (isTRUE(env$.has_new)) {
    other <- suppressWarnings(evaluate_term(expr, name, x, scope, rows, call_env(scope, TRUE)))
    if (!is_same_value(value, other)) {
      fail("{.field {name}} uses the code of a level, and there is a level that training lacked.")
    }
  }
  is_sure <- rows == 1L || is_bound(expr) || is_rowwise_by_form(expr, names(x), scope, env)
  if (!is_sure && !is_same_on_subsets(expr, value, x, env)) fail_batch(name)
  value
}

# The spec's variables on the given rows, each still of its own type, but for durations.
raw_variables <- function(spec, calls, x, rows, evaluate = evaluate_term) {
  if (length(calls) > 0L) {
    values <- stats::setNames(x[spec$variables], spec$variables)
    values[spec$call_at] <- Map(
      evaluate, calls, spec$variables[spec$call_at], MoreArgs = list(x, spec$scope, rows)
    )
    x <- values
  }
  for (j in which(!is_plain_double(x))) {
    if (inherits(x[[j]], "difftime")) x[[j]] <- in_units(x[[j]], as.list(spec$units)[[names(x)[j]]])
  }
  x
}

# The columns of a table that an expression, such as the outcome or a weight, reads.
columns_read <- function(expr, table, scope, arg) {
  wanted <- value_names(expr)
  known <- c(names(scope$objects), names(scope$packages), "pi", "T", "F", "letters", "LETTERS")
  table_columns(table, wanted[wanted %in% table_names(table) | !wanted %in% known], arg)
}

evaluate_on <- function(expr, table, scope, arg = "data") {
  columns <- columns_read(expr, table, scope, arg)
  if (is.name(expr) && length(columns) == 1L) {
    return(columns[[1L]])
  }
  evaluate_call(expr, columns, call_env(scope))
}

# A role is an `expr` with its `scope`. Frozen, it gives new rows their values as it gave the
# table's.
freeze_role <- function(role, table) {
  column <- if (is.name(role$expr) && is.list(table)) .subset2(table, as.character(role$expr))
  if (is.name(role$expr) && !inherits(column, "difftime")) {
    return(role)
  }
  columns <- columns_read(role$expr, table, role$scope, "data")
  if (length(columns) > 0L) {
    role$name <- deparse1(role$expr, backtick = FALSE)
    role$expr <- freeze_term(role$expr, role$name, columns, role$scope, nrow(table))
  }
  role
}

evaluate_role <- function(role, table, arg = "data") {
  if (is.null(role$name) || nrow(table) == 0L) {
    return(evaluate_on(role$expr, table, role$scope, arg))
  }
  columns <- columns_read(role$expr, table, role$scope, arg)
  evaluate_frozen(role$expr, role$name, columns, role$scope, nrow(table))
}
