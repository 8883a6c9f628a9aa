# A blueprint is all that is learned from the training predictors, and never sees the outcome:
#   kinds      the kind of each input column
#   fills      what replaces a missing input, or NULL
#   calls      the spec's calls, with their training constants written in
#   factors    by variable: NULL, or its `levels`, their `shares`, `ordered` and `contrasts`
#   suffixes   by variable: NULL, or the names of a matrix variable's columns
#   encoding   "onehot", "contrasts", "treatment" or "native"
#   names, assign   the design's column names, and the term that each belongs to

# Returns the blueprint and the training design.
learn_blueprint <- function(spec, x, weights, na, encoding) {
  rows <- length(weights)
  blueprint <- list(encoding = encoding, kinds = rep("numeric", length(spec$inputs)))
  if (!is_matrix(x)) blueprint$kinds <- column_kinds(x)
  if (na == "impute") {
    blueprint$fills <- learn_fills(x, spec$inputs)
    x <- impute(x, blueprint$fills)
  }
  if (!is_matrix(x)) {
    if (length(spec$calls) > 0L) {
      blueprint$calls <- lapply(spec$calls, freeze_call, x, scope_env(spec$scope), rows)
    }
    x <- as_variables(raw_variables(spec, blueprint$calls, x, rows))
    check_computed(spec, x, rows, encoding)
    blueprint <- c(blueprint, learn_variables(x, weights, encoding))
    x <- code_factors(x, blueprint$factors)
  }
  blueprint <- c(blueprint, lay_out(spec, blueprint))
  design <- encode(spec, blueprint, x, rows)
  # A product can leave the range that its factors are within.
  products <- which(lengths(spec$terms) > 1L)
  if (length(products) > 0L) {
    check_flaws(column_flaws(design$x[products], rows), design$names[design$assign %in% products])
  }
  list(blueprint = blueprint, design = design)
}

# A call may be finite on all rows and not on a training part, as scale() of a constant is.
check_computed <- function(spec, values, rows, encoding) {
  if (length(spec$calls) == 0L) {
    return(invisible())
  }
  flaws <- variable_flaws(values[spec$call_at], rows)
  names <- spec$variables[spec$call_at]
  check_flaws(flaws, names, encoding == "native")
  if (any(has_missing(flaws))) {
    fail("{.field {names[has_missing(flaws)]}} {?is/are} not defined on every training row.")
  }
}

# Writes the training constants into a call at every depth: the knots of ns(), the centre of
# scale(), the breaks of cut(), and summaries such as the mean in I(x - mean(x)).
freeze_call <- function(expr, x, env, rows, outermost = TRUE) {
  if (!reads_columns(expr, names(x))) {
    return(expr)
  }
  value <- suppressWarnings(evaluate_call(expr, x, env))
  if (!outermost && is.atomic(value) && NROW(value) != rows) {
    return(value)
  }
  for (i in which(vapply(as.list(expr), is.call, NA)[-1L]) + 1L) {
    expr[i] <- list(freeze_call(expr[[i]], x, env, rows, FALSE))
  }
  if (rlang::is_call(expr, "cut", ns = c("", "base"))) {
    return(freeze_cut(expr, x, env))
  }
  if (rlang::is_call(expr, "scale", ns = "base")) expr[[1L]] <- quote(scale)
  stats::makepredictcall(value, expr)
}

reads_columns <- function(expr, columns) {
  is.call(expr) && !rlang::is_call(expr, "function") && any(all.vars(expr) %in% columns)
}

# cut(x, 3) places its breaks by the range of x.
freeze_cut <- function(expr, x, env) {
  expr <- match.call(cut.default, expr)
  count <- evaluate_call(expr$breaks, x, env)
  if (is.numeric(count) && length(count) == 1L) {
    ends <- range(evaluate_call(expr$x, x, env), na.rm = TRUE)
    expr$breaks <- c(
      -Inf, seq(ends[1L], ends[2L], length.out = count + 1L)[-c(1L, count + 1L)], Inf
    )
  }
  expr
}

evaluate_call <- function(expr, x, env) {
  in_context(eval(expr, x[intersect(all.vars(expr), names(x))], env), cannot_compute(expr))
}

# The spec's variables on the given rows, each still of the type that the user gave it.
raw_variables <- function(spec, calls, x, rows) {
  if (length(calls) == 0L) {
    return(x)
  }
  env <- scope_env(spec$scope)
  values <- stats::setNames(x[spec$variables], spec$variables)
  values[spec$call_at] <- Map(function(expr, name) {
    value <- evaluate_around_gaps(expr, x[intersect(all.vars(expr), names(x))], env, rows)
    if (NROW(value) != rows || !any(value_names(expr) %in% names(x))) {
      fail("{.field {name}} must give one value for each row, computed from columns of the data.")
    }
    value
  }, calls, spec$variables[spec$call_at])
  values
}

# Functions such as poly() refuse NA, and others such as is.na() need to see it.
evaluate_around_gaps <- function(expr, x, env, rows) {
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
    return(value)
  }
  if (all(gaps)) {
    return(rep(NA, rows))
  }
  value <- evaluate_around_gaps(expr, slice_rows(x, which(!gaps)), env, sum(!gaps))
  slice_rows(value, replace(cumsum(!gaps), gaps, NA))
}

learn_variables <- function(values, weights, encoding) {
  factors <- suffixes <- vector("list", length(values))
  for (j in which(!is_plain_double(values))) {
    value <- values[[j]]
    if (is.factor(value)) {
      factors[[j]] <- learn_factor(value, weights, encoding)
    } else {
      suffixes[[j]] <- colnames(value) %||% as.character(seq_len(ncol(value)))
    }
  }
  list(factors = factors, suffixes = suffixes)
}

learn_factor <- function(value, weights, encoding) {
  totals <- sum_by(weights, value, nlevels(value))
  seen <- totals > 0
  list(
    levels = enc2utf8(levels(value)[seen]), shares = totals[seen] / sum(totals),
    ordered = is.ordered(value),
    contrasts = if (encoding == "contrasts") chosen_contrasts(value, seen)
  )
}

# The user's own contrasts, or NULL for treatment contrasts.
chosen_contrasts <- function(value, seen) {
  own <- attr(value, "contrasts")
  if (is.matrix(own) && all(seen)) {
    return(own)
  }
  name <- if (is.character(own)) own else getOption("contrasts")[[1L]]
  if (name != "contr.treatment" && sum(seen) > 1L) {
    get(name, asNamespace("stats"), mode = "function")(levels(value)[seen])
  }
}

factor_positions <- function(factors) which(lengths(factors) > 0L)

# Replaces each factor with its training codes. A level not seen in training comes one past them.
code_factors <- function(values, factors) {
  for (j in factor_positions(factors)) {
    known <- factors[[j]]$levels
    levels <- attr(values[[j]], "levels")
    codes <- unclass(values[[j]])
    if (!identical(levels, known)) codes <- match(levels, known, length(known) + 1L)[codes]
    attributes(codes) <- NULL
    values[[j]] <- codes
  }
  values
}
