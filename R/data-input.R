# From the arguments of a call to a spec, a table and the values given per row.

# A role (weights, offset, groups, strata) is an expression on the table's columns or a vector.
read_role <- function(quosure, columns, arg) {
  if (rlang::quo_is_null(quosure)) {
    return(NULL)
  }
  expr <- rlang::quo_get_expr(quosure)
  env <- rlang::quo_get_env(quosure)
  if (any(value_names(expr) %in% columns)) {
    expr <- fold_constants(rlang::zap_srcref(expr), columns, env)
    return(list(expr = expr, scope = expression_scope(list(expr), columns, env)))
  }
  values <- in_context(
    rlang::eval_tidy(quosure),
    paste0("`", arg, "` is neither a column of the data nor a value that can be computed.")
  )
  if (rlang::is_string(values)) {
    locate_columns(values, columns, "data")
    return(column_role(values))
  }
  if (!is.null(values)) list(values = values)
}

column_role <- function(name) list(expr = as.name(name), scope = list(objects = list()))

read_roles <- function(quosures, columns) {
  roles <- list()
  for (role in names(quosures)) roles[[role]] <- read_role(.subset2(quosures, role), columns, role)
  roles
}

role_values <- function(role, table, arg, table_arg = "data") {
  if (is.null(role)) {
    return(NULL)
  }
  values <- if (arg == "groups" && is.name(role$expr) && is.data.frame(table)) {
    .subset2(table, locate_columns(as.character(role$expr), names(table), table_arg))
  } else {
    role$values %||% evaluate_role(role, table, table_arg)
  }
  values <- plain_column(values, as_id = arg == "groups")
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
  if (!any(is_formula)) lapply(given, check_not_quoted)
  if (sum(is_formula) == 1L && length(given) <= 2L) {
    return(formula_interface(given[is_formula][[1L]], c(given[!is_formula], list(NULL))[[1L]]))
  }
  if (!identical(names(given), c("x", "y"))) {
    fail("Give either a formula and {.arg data}, or {.arg x} and {.arg y}.")
  }
  xy_interface(x, y)
}

check_not_quoted <- function(x) {
  if (rlang::is_string(x) && grepl("~", x, fixed = TRUE)) {
    fail(c(
      "The formula {.val {x}} is a string.", i = "Drop the quotes, or wrap it in {.fn as.formula}."
    ))
  }
}

# `columns` are those of the data, before any from outside it are added.
formula_interface <- function(formula, data) {
  if (is_chunks(data)) {
    return(list(formula = formula, chunks = data, store = "chunks"))
  }
  table <- if (!is.null(data)) as_frame(as_table(data, "data"))
  list(formula = formula, table = add_outside_columns(table, formula), columns = names(table))
}

xy_interface <- function(x, y) {
  if (is.null(y)) fail_argument(y, "y", "a vector")
  if (is.atomic(x) && !is.null(x) && is.null(dim(x))) x <- data.frame(x = x)
  list(table = as_table(x, "x"), y = y)
}

# `offset` is the expression given as that argument, if any.
read_spec <- function(input, reserved, offset = NULL) {
  spec <- if (is.null(input$formula)) {
    read_plain_spec(input$table, reserved)
  } else {
    read_formula_spec(input, reserved, offset)
  }
  spec$contrasts <- getOption("contrasts")[[1L]]
  spec
}

read_plain_spec <- function(table, reserved) {
  columns <- table_names(table)
  outcome <- as.name(if ("y" %in% columns) rev(make.unique(c(columns, "y")))[1L] else "y")
  spec <- plain_spec(columns[!columns %in% reserved], outcome)
  spec$from_matrix <- is_matrix(table)
  spec$unnamed <- spec$from_matrix && is.null(colnames(table))
  spec$scope <- list(objects = list())
  spec
}

# As the first family that knows it rewrites it.
rewrite_formula <- function(formula, table) {
  for (family in the$families) {
    own <- if (!is.null(family$rewrite) && length(formula) == 3L) family$rewrite(formula, table)
    if (!is.null(own)) {
      return(own)
    }
  }
  list(formula = formula)
}

read_formula_spec <- function(input, reserved, offset) {
  table <- input$table
  columns <- names(table)
  env <- environment(input$formula) %||% globalenv()
  formula <- as.call(as.list(input$formula))
  if ("function" %in% all.names(formula)) formula <- rlang::zap_srcref(formula)
  added <- if (length(columns) > length(input$columns)) setdiff(columns, input$columns)
  own <- rewrite_formula(formula, table)
  reserved <- c(reserved, added, unlist(lapply(own$strata, value_names)))
  spec <- parse_formula(own$formula, columns, reserved)
  spec[c("formula", "added", "strata")] <- list(formula, added, own$strata)
  spec$sources <- vapply(spec$calls, deparse1, "", backtick = TRUE)
  spec$scope <- list(objects = list())
  is_plain <- is.name(spec$outcome) && length(c(spec$calls, spec$offsets, spec$strata)) == 0L
  written <- c(spec$calls, spec$offsets, offset)
  if (!is_plain || !as.character(spec$outcome) %in% columns) spec <- settle_calls(spec, table, env)
  if (is.null(input$y)) check_outcome_unread(spec, written, table, env)
  spec
}

# Computes the constants of a spec's calls, and gives it the scope that is then still needed.
settle_calls <- function(spec, table, env) {
  columns <- names(table)
  formula <- spec$formula
  # What a call takes from outside, such as a degree, is a constant and not an input.
  bare <- if (length(spec$call_at) > 0L) spec$variables[-spec$call_at] else spec$variables
  outside <- setdiff(spec$inputs, c(columns, bare))
  spec$inputs <- setdiff(spec$inputs, outside[vapply(outside, exists, NA, envir = env)])

  written <- c(spec$calls, spec$offsets)
  spec$calls <- lapply(spec$calls, settle_variable, table, env)
  spec$offsets <- lapply(spec$offsets, settle_variable, table, env)
  spec$outcome_name <- outcome_name(list(outcome = formula[[2L]]))
  spec$outcome <- settle_variable(spec$outcome, table, env)
  settled <- c(spec$outcome, spec$calls, spec$offsets)
  spec$scope <- expression_scope(c(settled, spec$strata), columns, env)
  if (!identical(settled, c(formula[[2L]], written))) {
    spec$formula_scope <- expression_scope(c(formula[[2L]], written), columns, env)
  }
  spec
}
