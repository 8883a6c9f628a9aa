# A scope is what a formula needs from its environment, as plain data: the objects that it names,
# and the package of each function that it borrows.

capture_scope <- function(names, env, seen = character()) {
  objects <- list()
  packages <- character()
  for (name in setdiff(names, c(seen, "...", ""))) {
    value <- tryCatch(get0(name, env), error = function(error) NULL)
    if (is.null(value) || identical(value, get0(name, baseenv()))) next
    package <- home_package(name, value)
    if (is.null(package)) {
      objects[[name]] <- if (is.function(value)) detach_function(value, c(seen, name)) else value
    } else {
      packages[[name]] <- package
    }
  }
  list(objects = objects, packages = packages)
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
  named <- c(all.names(body(fn)), unlist(lapply(formals(fn), all.names)))
  scope <- capture_scope(setdiff(named, names(formals(fn))), environment(fn), seen)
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
  parts <- if (rlang::is_call(expr, c("$", "@"))) list(expr[[2L]]) else as.list(expr)[-1L]
  unique(as.character(unlist(lapply(parts, value_names))))
}

# The scope of expressions whose other names are `columns`.
expression_scope <- function(exprs, columns, env) {
  values <- unique(unlist(lapply(exprs, value_names)))
  called <- setdiff(unlist(lapply(exprs, all.names)), unlist(lapply(exprs, all.vars)))
  called <- called[vapply(called, function(name) is.function(get0(name, env)), NA)]
  capture_scope(c(setdiff(values, columns), called), env)
}
