# A scope is what a formula needs from its environment, as plain data: the objects that it names,
# and the package of each function that it borrows.

# `exprs` are the code in which `names` stand.
capture_scope <- function(names, exprs, env, seen = character()) {
  objects <- list()
  packages <- character()
  for (name in setdiff(names, c(seen, "...", ""))) {
    value <- tryCatch(get0(name, env), error = function(error) NULL)
    if (is.null(value) || identical(value, get0(name, baseenv()))) next
    package <- home_package(name, value)
    if (!is.null(package)) {
      packages[[name]] <- package
    } else if (is.function(value)) {
      objects[[name]] <- detach_function(value, c(seen, name))
    } else {
      objects[[name]] <- own_copy(parts_in_use(value, unlist(lapply(exprs, parts_named, name))))
    }
  }
  list(objects = objects, packages = packages)
}

# The parts of the object `name` that code takes by their names, and NA wherever it uses all of it.
parts_named <- function(expr, name) {
  if (!is.call(expr)) {
    return(if (identical(expr, as.name(name))) NA_character_)
  }
  if (is_extraction(expr) && identical(expr[[2L]], as.name(name))) {
    index <- Filter(Negate(rlang::is_missing), as.list(expr)[-(1:2)])
    is_last <- length(index) == 1L && identical(index[[1L]], expr[[length(expr)]])
    if (is_last && (rlang::is_call(expr, "$") || is.character(index[[1L]]))) {
      return(as.character(index[[1L]]))
    }
  }
  unlist(lapply(expr, parts_named, name))
}

# Of a data frame, a list or an environment, just those `parts`, if it has them all.
parts_in_use <- function(value, parts) {
  is_container <- is.data.frame(value) || rlang::is_bare_list(value) || is.environment(value)
  if (!is_container || length(parts) == 0L || !all(parts %in% names(value))) {
    return(value)
  }
  kept <- lapply(stats::setNames(nm = unique(parts)), function(part) value[[part]])
  if (any(vapply(kept, is.function, NA))) {
    return(value)
  }
  if (is.data.frame(value)) {
    class <- c(intersect(class(value), c("tbl_df", "tbl")), "data.frame")
    kept <- structure(kept, row.names = .set_row_names(nrow(value)), class = class)
  }
  structure(kept, honestfit_parts = TRUE)
}

home_package <- function(name, value) {
  home <- if (is.function(value)) environment(value)
  if (isNamespace(home) && identical(get0(name, home, inherits = FALSE), value)) {
    unname(getNamespaceName(home))
  }
}

scope_env <- function(scope) {
  env <- list2env(scope$objects, parent = baseenv())
  for (name in names(scope$packages)) {
    env[[name]] <- get(name, asNamespace(scope$packages[[name]]))
  }
  env
}

# A copy of a user's function that holds the objects it names and nothing else of its environment.
detach_function <- function(fn, seen = character()) {
  if (is.primitive(fn) || isNamespace(environment(fn))) {
    return(fn)
  }
  code <- c(body(fn), formals(fn))
  named <- setdiff(unlist(lapply(code, all.names)), names(formals(fn)))
  scope <- capture_scope(named, code, environment(fn), seen)
  fn <- utils::removeSource(fn)
  environment(fn) <- scope_env(scope)
  parent.env(environment(fn)) <- globalenv()
  if (length(seen) > 0L) environment(fn)[[seen[length(seen)]]] <- fn
  fn
}

# The names in an expression that stand for values: not functions, nor what follows `$` or `::`.
value_names <- function(expr) {
  if (!is.call(expr)) {
    return(all.vars(expr))
  }
  if (rlang::is_call(expr, c("::", ":::"))) {
    return(character())
  }
  if (rlang::is_call(expr, "function")) {
    return(setdiff(value_names(expr[[3L]]), names(expr[[2L]])))
  }
  # A call may stand in the function's place, as in ecdf(x)(z).
  parts <- as.list(expr)[c(if (is.call(expr[[1L]])) 1L, value_positions(expr))]
  unique(as.character(unlist(lapply(parts, value_names))))
}

value_positions <- function(call) {
  is_member <- is.name(call[[1L]]) && as.character(call[[1L]]) %in% c("$", "@")
  if (is_member) 2L else seq_along(call)[-1L]
}

reads_columns <- function(expr, columns) {
  is.call(expr) && !rlang::is_call(expr, "function") && any(value_names(expr) %in% columns)
}

# The scope of expressions whose other names are `columns`.
expression_scope <- function(exprs, columns, env) {
  values <- unique(unlist(lapply(exprs, value_names)))
  called <- setdiff(unlist(lapply(exprs, all.names)), unlist(lapply(exprs, all.vars)))
  called <- called[vapply(called, function(name) is.function(get0(name, env)), NA)]
  capture_scope(c(setdiff(values, columns), called), exprs, env)
}
