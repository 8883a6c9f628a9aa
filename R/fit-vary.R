# Predictions of the same rows again and again, with a few of their inputs changed.

# Returns `function(columns, rows)`: the responses on those rows of `dataset`, or on all of them,
# when `columns` replace the inputs `at`. A linear fit computes only the terms that read them again.
# Its `link` on `dataset`, if given, spares it even one pass over the other terms.
vary_inputs <- function(fit, dataset, at, reads = term_inputs(fit$recipe$spec), link = NULL) {
  if (!learner_of(fit$recipe)$linear) {
    return(function(columns, rows = NULL) {
      if (!is.null(rows)) dataset <- slice_dataset(dataset, rows)
      dataset$x <- replace_inputs(dataset$x, at, columns)
      predict_dataset(fit, dataset)
    })
  }
  own <- terms_reading(reads, at)
  part <- model_part(fit, own, reads)
  x <- input_columns(dataset$x, part$inputs)
  count <- row_count(dataset)
  rest <- if (is.null(link)) {
    # Coefficients of zero ignore their columns, and so whatever those lack.
    others <- chosen_coefficients(fit) * c(TRUE, !fit$blueprint$assign %in% own)
    linear_predictor(others, new_design(fit, dataset$x, count), dataset$offset)
  } else {
    link - part_link(part, x, count)
  }
  place <- match(at, part$inputs)
  function(columns, rows = NULL) {
    fixed <- if (is.null(rows)) rest else slice_rows(rest, rows)
    changed <- if (is.null(rows)) x else slice_rows(x, rows)
    changed[place[!is.na(place)]] <- columns[!is.na(place)]
    as_response(fixed + part_link(part, changed, NROW(fixed)), fit)
  }
}

terms_reading <- function(reads, at) {
  unique(rep(seq_along(reads), lengths(reads))[unlist(reads) %in% at])
}

# The most columns that `term_link()` makes for a term that reads the inputs `at`.
varied_width <- function(fit, at) {
  spec <- fit$recipe$spec
  levels <- lengths(lapply(fit$blueprint$factors, `[[`, "levels"))
  widths <- vapply(terms_reading(term_inputs(spec), at), function(term) {
    sum(fit$blueprint$assign == term) / max(levels[spec$terms[[term]]] - 1L, 1L, na.rm = TRUE)
  }, 0)
  max(widths, 0) * response_count(fit$recipe, fit$levels)
}

# The inputs at `at`, as a list.
input_columns <- function(x, at) {
  if (is_matrix(x)) lapply(at, function(j) unname(x[, j])) else x[at]
}

replace_inputs <- function(x, at, columns) {
  if (is_matrix(x)) x[, at] <- unlist(columns) else x[at] <- columns
  x
}

# Those of a linear fit's `terms` that have a coefficient, as a model of their own with no
# intercept: what `prepare_values()` needs, its `slopes`, and the `inputs` that it reads.
model_part <- function(fit, terms, reads) {
  spec <- fit$recipe$spec
  blueprint <- fit$blueprint
  coefficients <- chosen_coefficients(fit)
  columns <- which(blueprint$assign %in% terms)
  is_used <- rowSums(coefficients[columns + 1L, , drop = FALSE] != 0, na.rm = TRUE) > 0
  terms <- unique(blueprint$assign[columns[is_used]])
  columns <- columns[blueprint$assign[columns] %in% terms]
  variables <- unique(as.integer(unlist(spec$terms[terms])))
  calls <- which(spec$call_at %in% variables)
  # Without calls, inputs stand in the order of their variables.
  inputs <- unique(as.integer(unlist(reads[terms])))
  special <- which(blueprint$special %in% terms)
  slopes <- coefficients[columns + 1L, , drop = FALSE]
  list(
    inputs = inputs, slopes = replace(slopes, is.na(slopes), 0),
    recipe = list(spec = list(
      variables = spec$variables[variables], call_at = match(spec$call_at[calls], variables),
      terms = renumber(spec$terms[terms], variables), scope = spec$scope, units = spec$units
    )),
    blueprint = list(
      kinds = blueprint$kinds[inputs],
      fills = blueprint$fills[inputs], calls = blueprint$calls[calls],
      factors = blueprint$factors[variables], suffixes = blueprint$suffixes[variables],
      assign = match(blueprint$assign[columns], terms),
      special = match(blueprint$special[special], terms), full = blueprint$full[special]
    )
  )
}

part_link <- function(part, x, rows) {
  spec <- part$recipe$spec
  blueprint <- part$blueprint
  values <- prepare_values(spec, blueprint, x, rows)$values
  full <- vector("list", length(spec$terms))
  full[blueprint$special] <- blueprint$full
  slopes <- part$slopes
  link <- matrix(0, rows, ncol(slopes))
  for (at in seq_along(spec$terms)) {
    term <- spec$terms[[at]]
    own <- slopes[blueprint$assign == at, , drop = FALSE]
    link <- link + term_link(values[term], blueprint$factors[term], full[[at]] %||% FALSE, own)
  }
  if (ncol(link) == 1L) link[, 1L] else link
}

# One term's part of the linear predictors. The effects of its largest factor are looked up by
# level, since a column for each level would make the work grow with their square.
term_link <- function(values, factors, full, slopes) {
  levels <- lengths(lapply(factors, `[[`, "levels"))
  largest <- which.max(levels)
  encoded <- function(at) Map(encode_variable, values[at], factors[at], full[at])
  if (!any(levels > 0L)) {
    return(as.matrix(Reduce(interact, values)) %*% slopes)
  }
  before <- encoded(seq_len(largest - 1L))
  others <- c(before, encoded(seq_along(values)[-seq_len(largest)]))
  others <- as.matrix(Reduce(interact, others, rep(1, length(values[[largest]]))))
  width <- prod(vapply(before, NCOL, 0L))
  shape <- c(width, nrow(slopes) / ncol(others), ncol(others) / width * ncol(slopes))
  by_column <- matrix(aperm(array(slopes, shape), c(2L, 1L, 3L)), shape[2L])
  effects <- level_effects(factors[[largest]], full[largest], by_column)
  products <- effects[values[[largest]], , drop = FALSE] * as.vector(others)
  products %*% diag(ncol(slopes))[rep(seq_len(ncol(slopes)), each = ncol(others)), , drop = FALSE]
}

# From coefficients by a factor's columns to effects by level, and last that of a new level.
level_effects <- function(factor, full, slopes) {
  if (!full && length(factor$levels) > 1L) {
    slopes <- if (is.null(factor$contrasts)) rbind(0, slopes) else factor$contrasts %*% slopes
  }
  rbind(slopes, factor$shares %*% slopes)
}
