# The calls of a formula on chunks. Each is a `core`, which must give a row the same value in any
# company, perhaps inside a call that learns from all rows something that merges:
#   "levels"   factor() and its kin, which are frozen on rows that have every value of the core
#   "poly", "scale"   whose constants come from a quadrature rule for the core's values

split_call <- function(expr, columns) {
  name <- if (wraps_first_argument(expr, columns)) function_name(expr) else ""
  if (name %in% c("factor", "as.factor", "ordered", "as.ordered", "relevel")) {
    return(list(kind = "levels", core = split_levels(expr[[2L]], columns)))
  }
  others <- paste(c(name, rlang::names2(as.list(expr))[-(1:2)]), collapse = " ")
  if (others %in% c("poly", "poly ", "poly degree", "scale")) {
    return(list(kind = name, core = expr[[2L]]))
  }
  list(kind = "plain", core = expr)
}

wraps_first_argument <- function(expr, columns) {
  is.call(expr) && length(expr) >= 2L && rlang::names2(expr)[2L] %in% c("", "x") &&
    !any(unlist(lapply(as.list(expr)[-(1:2)], value_names)) %in% columns)
}

split_levels <- function(expr, columns) {
  parts <- split_call(expr, columns)
  if (parts$kind == "levels") parts$core else expr
}

# The recipe with cores in place of its calls and its outcome, and the `kinds` of the calls.
core_recipe <- function(recipe, columns) {
  spec <- recipe$spec
  parts <- lapply(spec$calls, split_call, columns)
  recipe$kinds <- vapply(parts, `[[`, "", "kind")
  recipe$spec$calls <- lapply(parts, `[[`, "core")
  recipe$spec$outcome_name <- outcome_name(spec)
  recipe$spec$outcome <- split_levels(spec$outcome, columns)
  recipe
}

# All that a recipe computes from columns, as roles with the `name` that the user knows.
computed_roles <- function(recipe) {
  spec <- recipe$spec
  roles <- c(
    formula_roles(spec, "calls"), list(list(expr = spec$outcome, scope = spec$scope)),
    formula_roles(spec, "offsets"), unname(recipe$roles)
  )
  names <- c(spec$variables[spec$call_at], outcome_name(spec))
  lapply(seq_along(roles), function(k) {
    c(roles[[k]], name = if (k <= length(names)) names[k] else deparse1(roles[[k]]$expr))
  })
}

# Whether an expression only works value by value, by its form.
is_elementwise <- function(role, columns) {
  !any(all.names(role$expr) %in% frozen_functions) && (
    !is.call(role$expr) || is_rowwise_by_form(role$expr, columns, role$scope, call_env(role$scope))
  )
}

# Tries what a core recipe computes on subsets of some `columns`.
check_cores <- function(recipe, columns) {
  rows <- NROW(columns[[1L]])
  for (role in computed_roles(recipe)) {
    if (is_elementwise(role, names(columns))) next
    x <- columns[intersect(value_names(role$expr), names(columns))]
    env <- call_env(role$scope)
    value <- suppressWarnings(evaluate_around_gaps(role$expr, x, env, rows))
    if (!is_same_on_subsets(role$expr, value, x, env)) fail_all_rows(role$name)
  }
}

fail_all_rows <- function(name) {
  fail(c(
    "{.field {name}} needs all the rows at once, and {.fn chunks} never holds them.",
    i = "Write its constants into it, as in {.code ns(x, knots = 5, Boundary.knots = c(0, 9))},
         {.code cut(x, c(0, 5, 9))} or {.code I(x - 40)}. One chunk or a query can suggest them.",
    i = "{.code poly(x, 3)}, {.code scale(x)} and {.code factor(x)} are learned exactly."
  ))
}

call_degree <- function(expr, scope) {
  degree <- if (length(expr) > 2L) eval(expr[[3L]], call_env(scope)) else 1
  check_number(degree, 1, 30, whole = TRUE, arg = "degree")
}

# A few `nodes` and `weights` with the same sums of powers as `x`, up to twice the `degree`.
quadrature <- function(x, degree) {
  nodes <- unique(x)
  if (length(nodes) <= 4L * degree + 20L) {
    return(list(nodes = nodes, weights = tabulate(match(x, nodes))))
  }
  centre <- mean(x)
  found <- recurrence(x - centre, 1, degree + 1L)
  jacobi <- diag(found$alpha)
  jacobi[row(jacobi) == col(jacobi) + 1L] <- found$ratios[seq_len(degree)]
  axes <- eigen(jacobi, symmetric = TRUE)
  list(nodes = centre + axes$values, weights = length(x) * axes$vectors[1L, ]^2)
}

# Stieltjes's recurrence for the polynomials that are orthogonal on weighted nodes: each one's mean
# node `alpha`, and the `ratios` of each one's length to the last one's.
recurrence <- function(nodes, weights, steps) {
  current <- sqrt(rep_len(weights, length(nodes)))
  current <- current / sqrt(sum(current^2))
  last <- 0
  alpha <- ratios <- numeric(steps)
  for (k in seq_len(steps)) {
    alpha[k] <- sum(nodes * current^2)
    following <- (nodes - alpha[k]) * current - c(0, ratios)[k] * last
    ratios[k] <- sqrt(sum(following^2))
    last <- current
    current <- following / max(ratios[k], 1e-300)
  }
  list(alpha = alpha, ratios = ratios)
}

# A call of poly() or scale(), with the constants that all the rows give by their `rule`.
write_constants <- function(expr, name, rule, scope) {
  degree <- call_degree(expr, scope)
  if (length(unique(rule$nodes)) <= degree) {
    fail("{.field {name}} needs more than {degree} different value{?s} in the usable rows.")
  }
  rows <- sum(rule$weights)
  centre <- sum(rule$weights * rule$nodes) / rows
  found <- recurrence(rule$nodes - centre, rule$weights, degree)
  alpha <- centre + found$alpha
  squares <- rows * cumprod(c(1, found$ratios^2))
  constants <- if (function_name(expr) == "poly") {
    list(degree = degree, coefs = list(alpha = alpha, norm2 = c(1, squares)))
  } else {
    list(center = alpha, scale = sqrt(squares[2L] / (rows - 1)))
  }
  as.call(c(as.list(expr)[1:2], constants))
}
