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

# The inputs at `at`, as a list.
input_columns <- function(x, at) {
  if (is_matrix(x)) lapply(at, function(j) unname(x[, j])) else x[at]
}

replace_inputs <- function(x, at, columns) {
  if (is_matrix(x)) x[, at] <- unlist(columns) else x[at] <- columns
  x
}

# Those of a linear fit's `terms` that have a coefficient, as a model of their own with no
# intercept: what `new_design()` needs, its `coefficients`, and the `inputs` that it reads.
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
  coefficients <- coefficients[c(1L, columns + 1L), , drop = FALSE]
  coefficients[1L, ] <- 0
  list(
    inputs = inputs, coefficients = coefficients,
    recipe = list(spec = list(
      variables = spec$variables[variables], call_at = match(spec$call_at[calls], variables),
      terms = renumber(spec$terms[terms], variables), scope = spec$scope
    )),
    blueprint = list(
      encoding = blueprint$encoding, kinds = blueprint$kinds[inputs],
      fills = blueprint$fills[inputs], calls = blueprint$calls[calls],
      factors = blueprint$factors[variables], suffixes = blueprint$suffixes[variables],
      names = blueprint$names[columns], special = match(blueprint$special[special], terms),
      full = blueprint$full[special]
    )
  )
}

part_link <- function(part, x, rows) linear_predictor(part$coefficients, new_design(part, x, rows))
