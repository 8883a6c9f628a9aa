# Predictors that would give the outcome away.

# The outcome may share some columns with the predictors, as in `I(y - x) ~ x`, but not all. A
# column also counts as read if they take a copy of it from outside the data. `written` are their
# calls and offsets as the user wrote them, in `env`.
check_outcome_unread <- function(spec, written, table, env) {
  own <- value_names(spec$outcome)
  own <- own[own %in% names(table)]
  read <- c(spec$inputs, unlist(lapply(written, value_names)))
  outside <- c(
    if (length(written) > 0L) expression_scope(written, names(table), env)$objects,
    .subset(table, spec$added[spec$added %in% read & !spec$added %in% own])
  )
  is_read <- function(name) name %in% read || holds_copy(outside, .subset2(table, name))
  if (length(own) > 0L && all(vapply(own, is_read, NA))) {
    fail(c(
      "The predictors read the outcome {.field {outcome_name(spec)}}: they use {.field {own}}.",
      i = "A held-out row would be predicted from its own outcome. Leave out the term that does so."
    ))
  }
}

# Whether one of a scope's `objects`, or a part that is taken of it, is this column.
holds_copy <- function(objects, column) {
  any(vapply(objects, function(object) {
    if (rlang::is_closure(object) && !isNamespace(environment(object))) {
      inner <- as.list(environment(object))
      return(holds_copy(inner[!vapply(inner, is.function, NA)], column))
    }
    parts <- if (isTRUE(attr(object, "honestfit_parts"))) object else list(object)
    any(vapply(parts, identical, NA, column))
  }, NA))
}

# Checks the columns that came in unnamed, by a dot or as part of `x`, beside other predictors.
check_unnamed_columns <- function(recipe, dataset) {
  spec <- recipe$spec
  if (identical(dataset$offset, dataset$y)) fail("The offset is the outcome itself.")
  if (length(spec$inputs) < 2L || row_count(dataset) <= 10L) {
    return(invisible())
  }
  is_unnamed <- if (is.null(spec$formula)) TRUE else !spec$inputs %in% all.vars(spec$formula)
  if (!isTRUE(spec$unnamed) && any(is_unnamed)) {
    for (j in which(is_unnamed & grepl(index_names, spec$inputs, perl = TRUE, useBytes = TRUE))) {
      check_not_index(input_columns(dataset$x, j)[[1L]], spec$inputs[j], dataset, spec$inputs)
    }
  }
  check_outcome_copies(spec, dataset, is_unnamed)
}

# An outcome that a formula computes has taken its own columns out of the dot. No part of an outcome
# of several columns may be a predictor, named or not.
check_outcome_copies <- function(spec, dataset, is_unnamed) {
  own <- if (is.null(dataset$given$y)) value_names(spec$outcome)
  is_computed <- any(own %in% names(dataset$table) & !own %in% spec$added)
  if (is.matrix(dataset$y) || !is_computed) {
    is_suspect <- rep_len(is_unnamed | is.matrix(dataset$y), length(spec$inputs))
    for (y in family_of(dataset)$telling(dataset$y)) {
      check_not_outcome(dataset$x, y, is_suspect, spec)
    }
  }
}

# What readers call a first column that has no name, and what people call an id.
saved_index <- "^(X|X1|V1|X\\.\\d+|X?\\.\\.\\.\\d+|Unnamed(: |\\.\\.)0|row[._]?names?|rn)$"
index_names <- paste0(saved_index, "|^(?i:id|index|row[._]?(id|number)?)$")

check_not_index <- function(column, name, dataset, inputs) {
  if (!is_numbering(column)) {
    return(invisible())
  }
  is_index <- if (!grepl(saved_index, name, perl = TRUE)) {
    is_sorted_by(dataset$y, column)
  } else if (name %in% c("X", "X1", "V1")) {
    # These are names for real predictors too, and X1 then has an X2.
    !sub("1", "2", name) %in% setdiff(inputs, name) &&
      (max(column) <= 20 * length(column) || !is.unsorted(column))
  } else {
    TRUE
  }
  if (is_index) {
    fail(c(
      "Column {.field {name}} looks like an id: it numbers the rows, as a saved file does.",
      i = "If the rows were sorted, it gives the outcome away. Leave it out of the model.",
      i = "If it really is a predictor, name it in the formula, or rename it."
    ))
  }
}

is_numbering <- function(column) {
  is.numeric(column) && is.null(dim(column)) && !anyNA(column) &&
    all(column == round(column) & column >= 0) && anyDuplicated(column) == 0L
}

# Whether each value of `y` makes one run, and numbers run one way, in the order of `column`.
is_sorted_by <- function(y, column) {
  if (!is.null(dim(y))) {
    return(FALSE)
  }
  y <- y[order(column)]
  if (is.factor(y)) y <- match(y, unique(y))
  !is.unsorted(y) || !is.unsorted(rev(y))
}

# Codes may be shifted, as a status of 1 and 2 is.
check_not_outcome <- function(x, y, is_suspect, spec) {
  codes <- as.double(y) - as.double(y)[1L]
  at <- which.max(codes != 0)
  is_copy <- function(column) {
    if (is.character(column) || !is.null(dim(column))) {
      return(is.factor(y) && identical(as.vector(column), as.character(y)))
    }
    step <- function(rows) as.double(column[rows]) - as.double(column[1L])
    isTRUE(step(at) == codes[at] && all(step(TRUE) == codes))
  }
  if (is_matrix(x)) is_suspect <- is_suspect & x[at, ] - x[1L, ] == codes[at]
  if (!is_matrix(x)) {
    plain <- which(is_plain_double(x))
    steps <- vapply(x[plain], `[`, 0, at) - vapply(x[plain], `[`, 0, 1L)
    is_suspect[plain] <- is_suspect[plain] & steps == codes[at]
  }
  copy <- Find(function(j) is_copy(input_columns(x, j)[[1L]]), which(is_suspect & at > 1L))
  if (!is.null(copy)) {
    fail(c(
      "Column {.field {spec$inputs[copy]}} is the outcome itself, or a part of it.",
      i = "Leave it out of the predictors."
    ))
  }
}

# An outcome such as `ave(y, id)` passes from held-out rows to training rows, by way of `id`.
check_outcome_apart <- function(recipe, dataset) {
  outcome <- dataset$frozen$outcome
  if (is_bound(outcome$expr) && any(value_names(outcome$expr) %in% recipe$spec$inputs)) {
    fail(c(
      "The outcome {.field {outcome$name}} mixes rows by a predictor, so none can be held out.",
      i = "Compute it as a column, and give the rows that it mixes as {.arg groups}."
    ))
  }
}

# A function that fits to the whole data, and not to the rows that it is given, has seen every row.
check_ignored_data <- function(model, y, rows) {
  own <- if (is_fit(model)) model$data$y else if (!is.function(model)) model$model[[1L]]
  if (length(rows) < NROW(y) && identical(as.vector(own), as.vector(y))) {
    fail(c(
      "The learner's model was fitted to all rows, the held-out ones too.",
      i = "Its function must fit to the data that it is given."
    ))
  }
}
