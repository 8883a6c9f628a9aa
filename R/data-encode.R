# A design is the numbers that a learner sees:
#   x        a list of double vectors and matrices, read side by side as columns; or a dgCMatrix
#   rows, names, assign   its row count, its column names and the term of each column
#   levels, ordered       "native" encoding only: by column, a factor's level count (0 for
#                         numbers), and whether it is ordered. A factor's values are its codes.

# Names the columns, and says for each term that needs it which factors get a column per level.
lay_out <- function(spec, blueprint) {
  is_special <- lengths(blueprint$factors) > 0L | lengths(blueprint$suffixes) > 0L
  special <- which(lengths(spec$terms) > 1L)
  if (any(is_special)) special <- union(which(is_special[first_variables(spec)]), special)
  if (length(special) == 0L) {
    return(list(names = spec$labels, assign = seq_along(spec$labels), special = special))
  }
  full <- full_codings(spec, blueprint, special)
  names <- as.list(spec$labels)
  names[special] <- Map(function(term, full) {
    parts <- Map(variable_columns, term, full, MoreArgs = list(spec = spec, blueprint = blueprint))
    if (prod(lengths(parts)) > 1e6) {
      fail("{.field {term_labels(list(term), spec$variables)}} would make over a million columns.")
    }
    Reduce(function(left, right) as.vector(outer(left, right, paste, sep = ":")), parts)
  }, spec$terms[special], full)
  assign <- rep(seq_along(names), lengths(names))
  names <- unlist(names)
  # Of a dummy and a real column of the same name, the real column keeps it.
  order <- order(assign %in% special)
  names[order] <- make.unique(names[order])
  list(names = names, assign = assign, special = special, full = full)
}

# Whether the model has an intercept, or a family that needs none.
spec_has_level <- function(spec) spec$intercept || isTRUE(spec$free_level)

first_variables <- function(spec) {
  sizes <- lengths(spec$terms)
  as.integer(unlist(spec$terms))[cumsum(sizes) - sizes + 1L]
}

full_codings <- function(spec, blueprint, special) {
  counts <- vapply(blueprint$factors, function(factor) length(factor$levels), 0L)
  if (blueprint$encoding %in% c("onehot", "native")) {
    # One column for two levels is the same fit under either reference only as a main effect.
    return(lapply(spec$terms[special], function(term) {
      counts[term] != 2L | length(term) > 1L | !spec_has_level(spec)
    }))
  }
  full <- lapply(special, function(at) {
    term <- spec$terms[[at]]
    vapply(term, function(j) counts[j] > 0L && !has_margin(spec$terms, at, term[term != j]), NA)
  })
  with_factor <- which(vapply(spec$terms[special], function(term) any(counts[term] > 0L), NA))
  if (!spec_has_level(spec) && length(with_factor) > 0L) {
    first <- with_factor[which.min(special[with_factor])]
    full[[first]][which.max(counts[spec$terms[[special[first]]]] > 0L)] <- TRUE
  }
  full
}

# R's rule: a factor takes contrasts where the rest of its term is part of an earlier term.
has_margin <- function(terms, at, rest) {
  length(rest) == 0L || !is.na(
    Position(function(term) all(rest %in% term), terms[seq_len(at - 1L)])
  )
}

variable_columns <- function(j, full, spec, blueprint) {
  factor <- blueprint$factors[[j]]
  suffixes <- if (is.null(factor) || blueprint$encoding == "native") {
    blueprint$suffixes[[j]]
  } else if (full || length(factor$levels) == 1L) {
    factor$levels
  } else if (is.null(factor$contrasts)) {
    factor$levels[-1L]
  } else {
    colnames(factor$contrasts) %||% seq_len(ncol(factor$contrasts))
  }
  paste0(spec$variables[j], suffixes)
}

# `values` are the variables, with factors as training codes; or a matrix, which needs nothing.
encode <- function(spec, blueprint, values, rows) {
  design <- list(x = values, rows = rows, names = blueprint$names, assign = blueprint$assign)
  if (is.matrix(values)) design$x <- list(values)
  if (blueprint$encoding == "native") {
    return(encode_native(design, blueprint))
  }
  if (is_matrix(values)) {
    return(design)
  }
  if (length(blueprint$special) > 0L) {
    check_memory(8 * rows * length(blueprint$names), "Encoding the factors and interactions")
  }
  design$x <- values[first_variables(spec)]
  design$x[blueprint$special] <- Map(function(term, full) {
    Reduce(interact, Map(encode_variable, values[term], blueprint$factors[term], full))
  }, spec$terms[blueprint$special], blueprint$full)
  design
}

encode_native <- function(design, blueprint) {
  at <- factor_positions(blueprint$factors)
  design$x[at] <- lapply(design$x[at], as.double)
  columns <- match(at, design$assign)
  design$levels <- integer(length(design$names))
  design$ordered <- logical(length(design$names))
  design$levels[columns] <- lengths(lapply(blueprint$factors[at], `[[`, "levels"))
  design$ordered[columns] <- vapply(blueprint$factors[at], `[[`, NA, "ordered")
  design
}

# A level not seen in training gets the training average of each column.
encode_variable <- function(value, factor, full) {
  if (is.null(factor)) {
    return(value)
  }
  contrasted <- !full && length(factor$levels) > 1L
  columns <- indicator_columns(value, factor$shares, contrasted && is.null(factor$contrasts))
  if (contrasted && !is.null(factor$contrasts)) columns %*% factor$contrasts else columns
}

# Every product of a column on the left and one on the right, the left varying fastest.
interact <- function(left, right) {
  left <- as.matrix(left)
  right <- as.matrix(right)
  left[, rep(seq_len(ncol(left)), ncol(right)), drop = FALSE] *
    right[, rep(seq_len(ncol(right)), each = ncol(left)), drop = FALSE]
}

# The design, or some of its columns, as one dense matrix.
design_matrix <- function(design, columns = NULL) {
  if (is_sparse(design$x)) {
    x <- as_dense(
      if (is.null(columns)) design$x else design$x[, columns, drop = FALSE], "This step"
    )
  } else {
    x <- from_core(bind_columns(design$x, design$rows, columns %||% seq_along(design$names)))
  }
  dimnames(x) <- list(NULL, if (is.null(columns)) design$names else design$names[columns])
  x
}

select_columns <- function(design, columns) {
  design$x <- list(design_matrix(design, columns))
  design[c("names", "assign")] <- list(design$names[columns], design$assign[columns])
  design
}

slice_design <- function(design, rows) {
  design$x <- slice_rows(design$x, rows)
  design$rows <- length(rows)
  design
}

constant_columns <- function(design) {
  if (is_sparse(design$x)) {
    return(which(is_constant_sparse_column(design$x)))
  }
  which(is_constant_column(design$x, design$rows))
}

design_variances <- function(design, weights) {
  if (!is_sparse(design$x)) {
    return(column_variances(design$x, weights))
  }
  mean_of <- function(x) as.vector(Matrix::crossprod(x, weights / sum(weights)))
  pmax(mean_of(design$x^2) - mean_of(design$x)^2, 0)
}
