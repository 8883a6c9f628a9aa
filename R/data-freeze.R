# Makes a call of a formula give each row the same value in any company. What it learns from the
# training rows is written into it. If it still looks at other rows, it is bound to those.
#
# Saved calls use these verbs, which `call_env()` supplies:
#   .as_trained(value, like)   the value with the levels, units or time zone of `like`
#   .on_training_rows(value, inputs, hash, name)   the value, if the inputs are those of training
#   .surv(time, status, codes)   as `survival_outcome()`

freeze_calls <- function(spec, x, rows) {
  names <- spec$variables[spec$call_at]
  unname(Map(freeze_term, spec$calls, names, MoreArgs = list(x, spec$scope, rows)))
}

# `x` is a list of columns with `rows` rows, and `name` is the call as the user wrote it.
freeze_term <- function(expr, name, x, scope, rows) {
  x <- x[intersect(value_names(expr), names(x))]
  env <- call_env(scope)
  frozen <- freeze_call(expr, x, env, rows)
  if (is_rowwise_by_form(frozen, names(x), scope, env)) {
    return(frozen)
  }
  value <- suppressWarnings(evaluate_around_gaps(frozen, x, env, rows))
  if (is_same_on_subsets(frozen, value, x, env)) {
    return(frozen)
  }
  if (!is_same_value(value, suppressWarnings(evaluate_around_gaps(frozen, x, env, rows)))) {
    fail(c("{.field {name}} gives other values each time.", i = "Put it in a column of the data."))
  }
  inputs <- as.call(c(quote(list), lapply(names(x), as.name)))
  call(".on_training_rows", frozen, inputs, hash_inputs(x), name)
}

is_bound <- function(expr) rlang::is_call(expr, ".on_training_rows")

# One number for the columns' values and their order.
hash_inputs <- function(columns) {
  rows <- NROW(columns[[1L]])
  sum(hash_rows(list(row_keys(columns, rows), as.double(seq_len(rows))), rows) %% 2^22)
}

fail_batch <- function(name) {
  fail(c(
    "{.field {name}} depends on which other rows it is computed with, so it has no value on any but
     the training rows.",
    i = "Compute it as a column of the data, or write it with summaries, as in
         {.code I(x - mean(x))}, which keep their training values."
  ))
}

# Writes the training constants into a call at every depth: the knots of ns(), the centre of
# scale(), the levels of a factor, and summaries such as the mean in I(x - mean(x)).
freeze_call <- function(expr, x, env, rows, outermost = TRUE) {
  if (is.name(expr)) {
    return(with_type(expr, x[match(as.character(expr), names(x))][[1L]], TRUE))
  }
  if (!reads_columns(expr, names(x))) {
    return(expr)
  }
  value <- suppressWarnings(evaluate_call(expr, x, env))
  if (!outermost && is.atomic(value) && NROW(value) != rows) {
    return(value)
  }
  for (i in value_positions(expr)) expr[i] <- list(freeze_call(expr[[i]], x, env, rows, FALSE))
  freeze_head(expr, value, function(part) suppressWarnings(evaluate_call(part, x, env)), outermost)
}

# Freezes the function of a call whose arguments are frozen.
freeze_head <- function(expr, value, evaluate, outermost) {
  own <- freezers[[function_name(expr)]] %||% function(expr, value, ...) {
    stats::makepredictcall(value, expr)
  }
  expr <- own(expr, value, evaluate)
  if (!is.factor(value)) {
    return(with_type(expr, value, FALSE))
  }
  # The levels of a whole term are matched by their labels later.
  if (outermost) expr else with_type(expr, evaluate(expr), FALSE)
}

with_type <- function(expr, value, is_column) {
  is_typed <- is.factor(value) || inherits(value, c("difftime", "POSIXct")) ||
    is_column && is.character(value)
  if (is_typed) call(".as_trained", expr, unname(value[0L])) else expr
}

# The call without what `freeze_call()` wrote about the types of its columns.
without_types <- function(expr) {
  if (rlang::is_call(expr, ".as_trained") && is.name(expr[[2L]])) {
    return(expr[[2L]])
  }
  if (is.call(expr)) as.call(lapply(expr, without_types)) else expr
}

# The functions that `stats::makepredictcall()` does not serve, or not at depth. Each is given the
# call, its value, and a function that evaluates a part of it.
freezers <- local({
  label_levels <- function(expr, value, evaluate) {
    expr <- match.call(factor, expr)
    if (!is.null(expr$labels) && is.null(expr$levels)) {
      expr$levels <- levels(factor(evaluate(expr$x)))
    }
    expr
  }
  list(
    # cut(x, 3) places its breaks by the range of x.
    cut = function(expr, value, evaluate) {
      expr <- match.call(cut.default, expr)
      count <- evaluate(expr$breaks)
      if (is.numeric(count) && length(count) == 1L) {
        ends <- range(evaluate(expr$x), na.rm = TRUE)
        inner <- seq(ends[1L], ends[2L], length.out = count + 1L)[-c(1L, count + 1L)]
        expr$breaks <- c(-Inf, inner, Inf)
      }
      expr
    },
    scale = function(expr, value, evaluate) {
      expr <- match.call(scale, expr)
      for (part in c("center", "scale")) {
        if (!isFALSE(expr[[part]])) expr[[part]] <- attr(value, paste0("scaled:", part))
      }
      expr
    },
    # Once it has its constants, poly() takes a matrix of one column for several variables.
    poly = function(expr, value, evaluate) {
      if (identical(ncol(evaluate(expr[[2L]])), 1L)) expr[[2L]] <- call("as.vector", expr[[2L]])
      stats::makepredictcall(value, expr)
    },
    .surv = function(...) freeze_status_codes(...),
    factor = function(expr, ...) if (length(expr) > 2L) label_levels(expr, ...) else expr,
    ordered = function(expr, ...) if (length(expr) > 2L) label_levels(expr, ...) else expr
  )
})

# The name of the function of R's own that a call calls, or "?".
function_name <- function(expr) {
  head <- expr[[1L]]
  if (rlang::is_call(head, "::") && as.character(head[[2L]]) %in% own_packages) head <- head[[3L]]
  if (is.name(head)) as.character(head) else "?"
}

own_packages <- c("base", "stats", "splines")

# These work value by value, and the others do once they are frozen. Knowing them only saves time:
# any other function is tried on subsets of the rows.
elementwise_functions <- c(
  "(", "I", "+", "-", "*", "/", "^", "%%", "%/%", "<", ">", "<=", ">=", "==", "!=", "&", "|", "!",
  "log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos", "pmin", "pmax", "is.na",
  "cbind"
)
frozen_functions <- c(
  "poly", "ns", "bs", "scale", "cut", "factor", "as.factor", ".as_trained", ".surv"
)

is_rowwise_by_form <- function(expr, columns, scope, env) {
  if (is.name(expr)) {
    return(TRUE)
  }
  name <- function_name(expr)
  is_own <- !name %in% c(names(scope$objects), names(which(!is_own_package(scope$packages))))
  is_own && name %in% c(elementwise_functions, frozen_functions) &&
    all(vapply(as.list(expr)[-1L], function(part) {
      if (any(value_names(part) %in% columns)) {
        return(is_rowwise_by_form(part, columns, scope, env))
      }
      # A longer constant would be recycled along the rows.
      name %in% frozen_functions || length(eval(part, env)) == 1L
    }, NA))
}

is_own_package <- function(packages) vapply(packages, `%in%`, NA, own_packages)

is_same_on_subsets <- function(expr, value, x, env) {
  for (rows in telling_subsets(x, NROW(value))) {
    part <- tryCatch(
      suppressWarnings(evaluate_around_gaps(expr, slice_rows(x, rows), env, length(rows))),
      error = function(error) NULL
    )
    if (NROW(part) != length(rows) || !is_same_value(slice_rows(value, rows), part)) {
      return(FALSE)
    }
  }
  TRUE
}

# Halves by place and by value, out of their order; and alone, the rows where an input is least,
# greatest or missing.
telling_subsets <- function(x, rows) {
  by_value <- lapply(utils::head(x, 4L), function(column) {
    order(as.vector(xtfrm(if (is.matrix(column)) column[, 1L] else column)))
  })
  alone <- lapply(seq_along(by_value), function(j) {
    by_value[[j]][c(1L, max(sum(stats::complete.cases(x[[j]])), 1L), rows)]
  })
  c(
    unname(split(rows:1, seq_len(rows) %% 2L)),
    unname(split(by_value[[1L]], seq_len(rows) > rows / 2)), unique(unlist(alone))
  )
}

is_same_value <- function(a, b) {
  if (all(is.na(a)) || all(is.na(b))) {
    return(all(is.na(a), is.na(b)))
  }
  if (is.factor(a) || is.character(a)) {
    return(identical(as.character(a), as.character(b)))
  }
  !is.factor(b) && !is.character(b) && is_same_number(as.double(unclass(a)), as.double(unclass(b)))
}

is_same_number <- function(a, b) {
  rounding <- 1e-10 * (abs(a) + max(abs(a[is.finite(a)]), 0) * 1e-3)
  identical(is.na(a), is.na(b)) && all(a == b | abs(a - b) <= rounding, na.rm = TRUE)
}
