# What a formula takes from outside the data. A vector with a value for each row becomes a column,
# so that it follows its rows. A constant, such as the knots in `ns(x, knots = quantile(d$x))`, is
# computed once. Anything else would read the same rows in every fold and at prediction.

# The variables of a formula as expressions, its outcome and offsets among them.
formula_variables <- function(formula) {
  inside <- function(expr) {
    if (!rlang::is_call(expr, c("+", "-", "*", ":", "/", "^", "(", "%in%", "offset"))) {
      return(list(expr))
    }
    if (rlang::is_call(expr, "offset")) {
      as.list(expr)[-1L]
    } else {
      do.call(c, lapply(expr[-1L], inside))
    }
  }
  c(list(formula[[2L]]), do.call(c, lapply(split_sum(formula[[3L]])$pieces, inside)))
}

# The largest parts of an expression that name something, but none of the `columns`.
outside_parts <- function(expr, columns) {
  names <- value_names(expr)
  if (all(names %in% columns) || rlang::is_call(expr, "function")) {
    return(list())
  }
  if (!any(names %in% columns)) {
    return(list(expr))
  }
  do.call(c, lapply(as.list(expr)[value_positions(expr)], outside_parts, columns))
}

is_extraction <- function(expr) rlang::is_call(expr, c("$", "[[", "[", "@"))

# The names that an expression uses whole, and does not take parts of.
whole_names <- function(expr) {
  if (!is.call(expr) || rlang::is_call(expr, "function")) {
    return(value_names(expr))
  }
  parts <- as.list(expr)[setdiff(value_positions(expr), if (is_extraction(expr)) 2L)]
  unlist(lapply(parts, whole_names))
}

value_or_null <- function(expr, env) {
  tryCatch(suppressWarnings(eval(expr, env)), error = function(error) NULL)
}

add_outside_columns <- function(table, formula) {
  columns <- c(names(table), ".")
  if (length(formula) != 3L || all(all.vars(formula) %in% columns)) {
    return(table)
  }
  env <- environment(formula) %||% globalenv()
  variables <- formula_variables(formula)
  for (variable in variables) {
    for (part in outside_parts(variable, c(names(table), "."))) {
      table <- add_vectors(table, intersect(whole_names(part), whole_names(variable)), part, env)
    }
  }
  if (is.null(table) && any(c("$", "[[", "[") %in% all.names(formula))) {
    fail_outside(variables[[1L]])
  }
  table %||% fail("{.arg data} is missing, and the formula's variables were not found.")
}

# Adds those of `names` that have a value for each row, unless `part` only summarises them.
add_vectors <- function(table, names, part, env) {
  values <- mget(as.character(names), env, ifnotfound = list(NULL), inherits = TRUE)
  for (name in names(Filter(function(value) is.atomic(value) && length(value) > 0L, values))) {
    rows <- NROW(values[[name]])
    is_summarised <- NROW(value_or_null(part, env) %||% values[[name]]) != rows
    if (rows == (nrow(table) %||% rows) && !is_summarised) {
      table <- table %||% list2DF(nrow = rows)
      table[[name]] <- values[[name]]
    }
  }
  table
}

fail_outside <- function(expr) {
  fail(c(
    "{.code {deparse1(expr)}} in the formula reaches outside {.arg data}.",
    i = "Name the column alone, and give its data frame as {.arg data}."
  ))
}

# The expression with its value in place of each call that reads outside objects and no column.
fold_constants <- function(expr, columns, env) {
  is_column <- value_names(expr) %in% columns
  if (!is.call(expr) || all(is_column) || rlang::is_call(expr, c("function", "~"))) {
    return(expr)
  }
  if (!any(is_column)) {
    return(constant_value(expr, env) %||% expr)
  }
  for (i in intersect(value_positions(expr), which(vapply(as.list(expr), is.call, NA)))) {
    expr[i] <- list(fold_constants(expr[[i]], columns, env))
  }
  expr
}

# NULL unless it is plain data.
constant_value <- function(expr, env) {
  value <- value_or_null(expr, env)
  if (is.atomic(value) || is.data.frame(value)) own_copy(value)
}

# A variable of the formula, with its constants computed. It must follow the rows of the table.
settle_variable <- function(expr, table, env) {
  columns <- table_names(table)
  parts <- outside_parts(expr, columns)
  if (length(parts) == 0L) {
    return(expr)
  }
  has_rows <- vapply(parts, function(part) NROW(value_or_null(part, env)) == nrow(table), NA)
  if (any(has_rows) && !follows_rows(expr, table, env)) fail_outside(expr)
  if (any(value_names(expr) %in% columns)) fold_constants(expr, columns, env) else expr
}

# Whether an expression gives fewer values on fewer rows.
follows_rows <- function(expr, table, env) {
  rows <- seq_len(max(nrow(table) - 1L, 1L))
  x <- slice_rows(table_columns(table, intersect(value_names(expr), names(table))), rows)
  NROW(value_or_null(expr, list2env(x, parent = env))) == length(rows)
}
