# A spec is a parsed formula:
#   outcome    the left side, as an expression
#   variables  the names of the bare columns and the text of the calls that the terms are made of
#   calls      the calls among them, and `call_at` their positions
#   terms      for each term, the positions of its variables; `labels` has the terms' names
#   offsets    the expressions inside offset()
#   intercept  TRUE or FALSE
#   inputs     the columns that the variables read
# Once it is read against a table, it also has
#   scope      what its calls need from outside, and `formula_scope` what the `formula` as it was
#              written needs, if that is more. `sources` and `outcome_name` are as written too.
#   strata     the expressions inside strata(), of a survival model
#   added      the columns that came from outside the data
#   contrasts  the name of the default ones; `units` has those of durations, by variable

max_interactions <- 50000

# Marks the key of a call, which could otherwise equal a column's name.
call_mark <- "\u001e"

# The spec of `y ~ .` on the given columns.
plain_spec <- function(columns, outcome) {
  list(
    outcome = outcome, variables = columns, calls = list(), call_at = integer(),
    terms = as.list(seq_along(columns)), labels = columns, offsets = list(), intercept = TRUE,
    inputs = columns
  )
}

# `reserved` columns hold weights, groups and the like, and are left out of the dot.
parse_formula <- function(formula, columns, reserved) {
  if (length(formula) != 3L) {
    fail(c("The formula has no outcome.", i = "Put one on its left, as in {.code y ~ .}."))
  }
  outcome <- formula[[2L]]
  dot <- columns[!columns %in% c(value_names(outcome), reserved)]
  if (identical(formula[[3L]], quote(.))) {
    return(plain_spec(dot, outcome))
  }
  sum <- split_sum(formula[[3L]])
  pieces <- lapply(sum$pieces, expand_piece, dot = dot)
  check_removed(sum, pieces, columns)
  terms <- combine_terms(pieces, sum$added)
  if (list(variable_key(outcome)) %in% terms) {
    fail("The outcome {.field {deparse1(outcome)}} is also on the right of the formula.")
  }
  collect <- function(field, which = TRUE) do.call(c, lapply(pieces[which], `[[`, field))
  intercepts <- unlist(Map(function(piece, added) piece$intercept == added, pieces, sum$added))
  spec <- index_terms(terms, unique(unlist(collect("terms"))), collect("calls"))
  spec$outcome <- outcome
  spec$offsets <- as.list(collect("offsets", sum$added))
  spec$intercept <- all(utils::tail(intercepts, 1L))
  spec
}

# The summands of `a + b - c`, without recursion: a formula may have thousands.
split_sum <- function(expr) {
  pieces <- list()
  added <- logical()
  while (!is.null(expr)) {
    is_sum <- is.call(expr) && is.name(expr[[1L]]) && as.character(expr[[1L]]) %in% c("+", "-")
    pieces[[length(pieces) + 1L]] <- if (is_sum) expr[[length(expr)]] else expr
    added[length(pieces)] <- !is_sum || identical(expr[[1L]], quote(`+`))
    expr <- if (is_sum && length(expr) == 3L) expr[[2L]]
  }
  list(pieces = rev(pieces), added = rev(added))
}

variable_key <- function(expr) {
  if (is.name(expr)) as.character(expr) else paste0(call_mark, deparse1(expr, backtick = TRUE))
}

# The terms of one summand, each as the keys of its variables.
expand_piece <- function(piece, dot) {
  if (is.name(piece)) {
    return(list(terms = as.list(if (identical(piece, quote(.))) dot else as.character(piece))))
  }
  if (identical(piece, 0) || identical(piece, 1)) {
    return(list(intercept = piece == 1))
  }
  data <- NULL
  if ("." %in% all.vars(piece)) {
    check_dot_expansion(piece, length(dot))
    data <- list2DF(stats::setNames(rep(list(numeric()), length(dot)), dot))
  }
  parsed <- in_context(
    stats::terms(stats::as.formula(call("~", piece), baseenv()), data = data),
    paste0("`", deparse1(piece), "` is not a valid part of a formula.")
  )
  variables <- as.list(attr(parsed, "variables"))[-1L]
  if (any(vapply(variables, rlang::is_call, NA, c("|", "||")))) {
    fail(c(
      "The formula has {.code {deparse1(piece)}}, but there are no random effects here.",
      i = "Give {.arg groups} to keep rows together, or use {.fn I} for a logical or."
    ))
  }
  keys <- vapply(variables, variable_key, "")
  factors <- attr(parsed, "factors")
  list(
    terms = lapply(seq_along(attr(parsed, "term.labels")), function(j) keys[factors[, j] > 0L]),
    calls = stats::setNames(variables, keys)[startsWith(keys, call_mark)],
    offsets = lapply(variables[attr(parsed, "offset")], `[[`, 2L),
    intercept = if (attr(parsed, "intercept") == 0L) FALSE
  )
}

check_dot_expansion <- function(piece, count) {
  degree <- if (rlang::is_call(piece, "^") && is.numeric(piece[[3L]])) piece[[3L]] else 1
  degree <- max(degree, sum(all.names(piece) == "."))
  if (count > 2000 || sum(choose(count, seq_len(min(degree, count)))) > max_interactions) {
    fail(c(
      "{.code {deparse1(piece)}} on {count} columns makes too many terms.",
      i = "A dot inside an interaction may cover 2,000 columns and make 50,000 terms."
    ))
  }
}

# A misspelt `- id` would otherwise leave the column in the model without a word.
check_removed <- function(sum, pieces, columns) {
  removed <- unlist(lapply(pieces[!sum$added], `[[`, "terms"))
  if (is.null(removed)) {
    return(invisible())
  }
  added <- unlist(lapply(pieces[sum$added], `[[`, "terms"))
  unknown <- setdiff(removed, c(columns, added))
  unknown <- unknown[!startsWith(as.character(unknown), call_mark)]
  if (length(unknown) > 0L) {
    fail("The formula removes {.field {unknown}}, but the data has no such column.")
  }
}

# The terms that are added and not removed afterwards, main effects first.
combine_terms <- function(pieces, added) {
  by_piece <- lapply(pieces, `[[`, "terms")
  terms <- as.list(do.call(c, by_piece))
  added <- rep(added, lengths(by_piece))
  ids <- terms
  wide <- lengths(terms) > 1L
  ids[wide] <- lapply(terms[wide], function(keys) paste(sort.int(keys), collapse = call_mark))
  ids <- as.character(unlist(ids))
  stays <- ids %in% ids[added & !duplicated(ids, fromLast = TRUE)]
  terms <- terms[stays & !duplicated(ids)]
  if (is.unsorted(lengths(terms))) terms[order(lengths(terms))] else terms
}

index_terms <- function(terms, mentioned, calls) {
  used <- as.character(unlist(terms))
  keys <- as.character(mentioned[mentioned %in% used])
  terms <- renumber(terms, keys)
  wide <- lengths(terms) > 1L
  terms[wide] <- lapply(terms[wide], sort.int, method = "quick")
  is_call <- startsWith(keys, call_mark)
  calls <- unname(as.list(calls[keys[is_call]]))
  variables <- replace(keys, is_call, gsub("`", "", substring(keys[is_call], 2L), fixed = TRUE))
  list(
    variables = variables, calls = calls, call_at = which(is_call), terms = terms,
    labels = term_labels(terms, variables),
    inputs = unique(c(keys[!is_call], unlist(lapply(calls, value_names))))
  )
}

# Each term as the positions of its variables among `variables`.
renumber <- function(terms, variables) {
  owner <- new_factor(rep(seq_along(terms), lengths(terms)), as.character(seq_along(terms)))
  unname(split.default(match(unlist(terms), variables), owner))
}

term_labels <- function(terms, variables) {
  if (all(lengths(terms) == 1L)) {
    return(variables[as.integer(unlist(terms))])
  }
  vapply(terms, function(term) paste(variables[term], collapse = ":"), "")
}

# The terms as the fit's own interface takes them: in a formula, or as the names of columns of `x`.
quoted_labels <- function(spec, which = seq_along(spec$terms)) {
  if (is.null(spec$formula)) spec$labels[which] else formula_labels(spec, which)
}

# The terms as they must be written in a formula.
formula_labels <- function(spec, which = seq_along(spec$terms)) {
  variables <- spec$variables
  odd <- make.names(variables) != variables
  variables[odd] <- encodeString(variables[odd], quote = "`")
  variables[spec$call_at] <- spec$sources
  term_labels(spec$terms[which], variables)
}

# For trees, which find interactions themselves: one term for each variable.
main_effects <- function(spec) {
  products <- spec$labels[lengths(spec$terms) > 1L]
  if (length(products) > 0L) {
    notify("Trees find interactions themselves, so they are given the main effects in place of
            {.field {name_some(products, 3L)}}.")
  }
  spec$terms <- as.list(seq_along(spec$variables))
  spec$labels <- spec$variables
  spec
}
