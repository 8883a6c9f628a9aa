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
      blueprint$calls <- freeze_calls(spec, x, rows)
    }
    x <- as_variables(raw_variables(spec, blueprint$calls, x, rows))
    check_computed(spec, x, rows, encoding, na)
    contrasts <- if (encoding == "contrasts") spec$contrasts
    blueprint <- c(blueprint, learn_variables(x, weights, contrasts))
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
check_computed <- function(spec, values, rows, encoding, na) {
  if (length(spec$calls) == 0L) {
    return(invisible())
  }
  flaws <- variable_flaws(values[spec$call_at], rows)
  names <- spec$variables[spec$call_at]
  check_flaws(flaws, names, encoding == "native")
  if (na != "keep" && any(has_missing(flaws))) {
    fail("{.field {names[has_missing(flaws)]}} {?is/are} not defined on every training row.")
  }
}

# `contrasts` names the default ones, or is NULL for an encoding that takes none.
learn_variables <- function(values, weights, contrasts) {
  factors <- suffixes <- vector("list", length(values))
  for (j in which(!is_plain_double(values))) {
    value <- values[[j]]
    if (is.factor(value)) {
      factors[[j]] <- learn_factor(value, weights, contrasts)
    } else {
      suffixes[[j]] <- colnames(value) %||% as.character(seq_len(ncol(value)))
    }
  }
  list(factors = factors, suffixes = suffixes)
}

learn_factor <- function(value, weights, contrasts) {
  totals <- if (anyNA(value)) {
    sum_by(weights[!is.na(value)], value[!is.na(value)], nlevels(value))
  } else {
    sum_by(weights, value, nlevels(value))
  }
  seen <- totals > 0
  list(
    levels = enc2utf8(levels(value)[seen]), shares = totals[seen] / sum(totals),
    ordered = is.ordered(value),
    contrasts = if (!is.null(contrasts)) chosen_contrasts(value, seen, contrasts)
  )
}

# The user's own contrasts, or NULL for treatment contrasts.
chosen_contrasts <- function(value, seen, default) {
  own <- attr(value, "contrasts")
  if (is.matrix(own) && all(seen)) {
    return(own)
  }
  name <- if (is.character(own)) own else default
  if (name != "contr.treatment" && sum(seen) > 1L) {
    get(name, asNamespace("stats"), mode = "function")(levels(value)[seen])
  }
}

factor_positions <- function(factors) which(lengths(factors) > 0L)

# Replaces each factor with its training codes. A level not seen in training comes one past them,
# or is missing if training saw no level.
code_factors <- function(values, factors) {
  for (j in factor_positions(factors)) {
    known <- factors[[j]]$levels
    levels <- attr(values[[j]], "levels")
    codes <- unclass(values[[j]])
    if (!identical(levels, known)) {
      at <- match_labels(levels, known)
      codes <- replace(at, is.na(at) & length(known) > 0L, length(known) + 1L)[codes]
    }
    attributes(codes) <- NULL
    values[[j]] <- codes
  }
  values
}
