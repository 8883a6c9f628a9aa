# From the arguments of a call to a spec, a table and the values given per row.

# A role (weights, offset, groups, strata) is an expression on the table's columns or a vector.
read_role <- function(quosure, columns, arg) {
  if (rlang::quo_is_null(quosure)) {
    return(NULL)
  }
  expr <- rlang::quo_get_expr(quosure)
  env <- rlang::quo_get_env(quosure)
  if (any(value_names(expr) %in% columns)) {
    return(list(expr = expr, scope = expression_scope(list(expr), columns, env)))
  }
  values <- in_context(
    rlang::eval_tidy(quosure),
    paste0("`", arg, "` is neither a column of the data nor a value that can be computed.")
  )
  if (rlang::is_string(values)) {
    locate_columns(values, columns, "data")
    return(list(expr = as.name(values), scope = list(objects = list())))
  }
  if (!is.null(values)) list(values = values)
}

read_roles <- function(quosures, columns) {
  roles <- Map(read_role, quosures, list(columns), names(quosures))
  roles[lengths(roles) > 0L]
}

role_values <- function(role, table, arg, table_arg = "data") {
  if (is.null(role)) {
    return(NULL)
  }
  values <- role$values %||% evaluate_on(role$expr, table, role$scope, table_arg)
  if (!is.atomic(values) || length(values) != nrow(table)) {
    fail("{.arg {arg}} must have one value for each of the {nrow(table)} rows of {.arg {table_arg}},
          not {describe_value(values)}.")
  }
  values
}

role_columns <- function(roles) {
  as.character(
    unlist(lapply(roles, function(role) if (is.name(role$expr)) as.character(role$expr)))
  )
}

# Sorts `(formula, data)` and `(x, y)`, named or not, into a formula or an outcome, and a table.
read_interface <- function(x, y, formula, data) {
  given <- c(
    if (!missing(formula)) list(formula = formula), if (!missing(x)) list(x = x),
    if (!missing(y)) list(y = y), if (!missing(data)) list(data = data)
  )
  is_formula <- vapply(given, inherits, NA, "formula")
  if (sum(is_formula) == 1L && length(given) <= 2L) {
    return(formula_interface(given[is_formula][[1L]], c(given[!is_formula], list(NULL))[[1L]]))
  }
  if (!identical(names(given), c("x", "y"))) {
    fail("Give either a formula and {.arg data}, or {.arg x} and {.arg y}.")
  }
  xy_interface(x, y)
}

formula_interface <- function(formula, data) {
  table <- if (!is.null(data)) as_frame(as_table(data, "data"))
  list(formula = formula, table = add_outside_columns(table, formula))
}

xy_interface <- function(x, y) {
  if (is.null(y)) fail_argument(y, "y", "a vector")
  if (is.atomic(x) && !is.null(x) && is.null(dim(x))) x <- data.frame(x = x)
  list(table = as_table(x, "x"), y = y)
}

# Vectors that the formula finds outside the data become columns, so that they follow their rows.
add_outside_columns <- function(table, formula) {
  if (length(formula) != 3L) {
    return(table)
  }
  outside <- setdiff(all.vars(formula), c(names(table), "."))
  if (length(outside) > 0L || "$" %in% all.names(formula)) {
    pieces <- c(formula[[2L]], split_sum(formula[[3L]])$pieces)
    check_no_extraction(pieces, names(table))
    outside <- intersect(outside, unlist(lapply(pieces, value_names)))
  }
  values <- mget(
    outside, environment(formula) %||% globalenv(), ifnotfound = list(NULL), inherits = TRUE
  )
  values <- Filter(function(value) is.atomic(value) && length(value) > 0L, values)
  for (name in names(values)) {
    table <- table %||% list2DF(nrow = NROW(values[[name]]))
    if (NROW(values[[name]]) == nrow(table)) table[[name]] <- values[[name]]
  }
  table %||% fail("{.arg data} is missing, and the formula's variables were not found.")
}

# `d$x` would read the whole of `d` in every fold and at prediction.
check_no_extraction <- function(pieces, columns) {
  for (piece in pieces) {
    if (rlang::is_call(piece, c("$", "[[", "[")) && !any(value_names(piece) %in% columns)) {
      fail(c(
        "{.code {deparse1(piece)}} in the formula reaches outside {.arg data}.",
        i = "Name the column alone, and give its data frame as {.arg data}."
      ))
    }
  }
}

read_spec <- function(input, reserved) {
  columns <- table_names(input$table)
  if (is.null(input$formula)) {
    outcome <- as.name(if ("y" %in% columns) rev(make.unique(c(columns, "y")))[1L] else "y")
    spec <- plain_spec(columns[!columns %in% reserved], outcome)
    spec$from_matrix <- is_matrix(input$table)
    spec$unnamed <- spec$from_matrix && is.null(colnames(input$table))
    spec$scope <- list(objects = list())
    return(spec)
  }
  spec <- parse_formula(input$formula, columns, reserved)
  env <- environment(input$formula) %||% globalenv()
  spec$scope <- expression_scope(c(spec$outcome, spec$calls, spec$offsets), columns, env)
  # What a call takes from outside, such as a degree, is a constant and not an input.
  bare <- if (length(spec$call_at) > 0L) spec$variables[-spec$call_at] else spec$variables
  outside <- setdiff(spec$inputs, c(columns, bare))
  spec$inputs <- setdiff(spec$inputs, outside[vapply(outside, exists, NA, envir = env)])
  spec$formula <- as.call(as.list(input$formula))
  spec
}
