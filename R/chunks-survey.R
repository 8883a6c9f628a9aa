# The pass that learns how to encode chunks. A chunk's survey has
#   types      of the columns that the recipe reads, as `column_types()` gives them
#   witness    a few usable rows of those columns, among them one with each level, and the extremes
#              of whatever is computed. The blueprint is learned from them, and they are not kept.
#   rules      by call: NULL, or the quadrature rule that its constants come from
#   losses, marks   as `chunk_rows()` and `mark_chunk()` give them, the marks by chunk

# Merging takes time as the cube of the columns. At this many it is seconds for each chunk.
max_chunk_columns <- 2000L

survey_chunk <- function(table, chunk, shared) {
  columns <- .subset(table, locate_columns(shared$columns, names(table), "chunk"))
  types <- column_types(columns)
  check_column_kinds(types[!vapply(types, is.null, NA)])
  known <- Filter(Negate(is.null), shared$types)
  mark <- mark_chunk(table, shared$recipe$spec)
  table <- conform_chunk(table, replace(types, names(known), known))
  recipe <- shared$recipe
  cores <- core_recipe(recipe, names(types))
  dataset <- chunk_rows(cores, table, evaluate_term)
  survey <- list(types = types, losses = dataset$losses, mark = mark)
  if (row_count(dataset) > 0L) {
    survey$witness <- plain_columns(slice_rows(c(table), witness_rows(dataset, cores, table)))
    survey$rules <- Map(function(call, kind, j) {
      if (!kind %in% c("poly", "scale")) {
        return(NULL)
      }
      if (!is.vector(dataset$x[[j]], "double")) fail_all_rows(recipe$spec$variables[j])
      quadrature(dataset$x[[j]], call_degree(call, recipe$spec$scope))
    }, recipe$spec$calls, cores$kinds, recipe$spec$call_at)
  }
  survey
}

# Their places in the chunk.
witness_rows <- function(dataset, cores, table) {
  spec <- cores$spec
  is_levelled <- seq_along(dataset$x) %in% spec$call_at[cores$kinds == "levels"] |
    vapply(dataset$x, is.factor, NA)
  firsts <- lapply(which(is_levelled), function(j) {
    first <- which(!duplicated(dataset$x[[j]]))
    if (length(first) > max_chunk_columns) fail_many_levels(dataset$x[[j]], spec$variables[j])
    first
  })
  read <- unlist(lapply(computed_roles(cores), function(role) value_names(role$expr)))
  inputs <- slice_rows(table_columns(table, intersect(read, names(table))), dataset$rows)
  y <- as.matrix(unclass(dataset$y))[, 1L]
  extremes <- lapply(c(inputs, list(y)), function(column) {
    values <- as.matrix(unclass(as_variable(column)))[, 1L]
    c(which.min(values), which.max(values), which.max(is.na(values)))
  })
  # A third value, and any proportion, tell the outcome's family.
  outcomes <- c(which.max(y > min(y) & y < max(y)), which.max(y > 0 & y < 1))
  rows <- c(firsts, extremes, outcomes, spaced_rows(row_count(dataset), 24L))
  dataset$rows[sort(unique(unlist(rows, use.names = FALSE)))]
}

check_chunk_width <- function(columns) {
  if (columns > max_chunk_columns) {
    fail(c(
      "The model has at least {columns} columns, and chunks allow {max_chunk_columns}.",
      i = "Each level of a factor counts. Leave out some terms, or join rare levels in {.arg read}."
    ))
  }
}

fail_many_levels <- function(values, name) {
  if (is.factor(values)) check_text(as.character(values), name)
  fail(c(
    "{.field {name}} has over {max_chunk_columns} levels, the most columns that chunks can have.",
    i = "Leave it out, give it as {.arg groups}, or join its rare levels in {.arg read}."
  ))
}

# Adds a chunk's survey to those before it. The witnesses are thinned whenever they have doubled.
add_survey <- function(total, survey, chunk, recipe) {
  in_chunk(chunk, "used", {
    for (name in names(Filter(Negate(is.null), survey$types))) {
      total$types[[name]] <- total$types[[name]] %||% survey$types[[name]]
      check_same_type(survey$types[[name]], total$types[[name]], name)
    }
  })
  total$losses <- add_losses(total$losses, survey$losses)
  total$marks[[chunk$index]] <- survey$mark
  if (is.null(survey$witness)) {
    return(total)
  }
  total$rules <- Map(function(all, own) {
    if (is.null(all)) own else Map(c, all, own)
  }, total$rules %||% lapply(survey$rules, function(rule) NULL), survey$rules)
  total$witnesses <- c(total$witnesses, list(survey$witness))
  if (length(total$witnesses) >= 64L) {
    table <- bind_witnesses(total)
    cores <- core_recipe(recipe, names(table))
    rows <- witness_rows(chunk_rows(cores, table, evaluate_term), cores, table)
    total$witnesses <- list(slice_rows(c(table), rows))
  }
  total
}

bind_witnesses <- function(survey) {
  columns <- lapply(stats::setNames(nm = names(survey$types)), function(name) {
    parts <- lapply(survey$witnesses, function(witness) {
      conform_column(witness[[name]], survey$types[[name]], name)
    })
    if (any(vapply(parts, is.factor, NA))) {
      return(bind_factors(parts))
    }
    do.call(if (is.matrix(parts[[1L]])) rbind else c, parts)
  })
  structure(columns, row.names = .set_row_names(NROW(columns[[1L]])), class = "data.frame")
}

# The levels are those of a part that has them all; or else sorted, if each part's are.
bind_factors <- function(parts) {
  parts <- lapply(parts, as_variable)
  each <- unique(lapply(parts, levels))
  levels <- unique(unlist(each))
  like <- Find(function(part) nlevels(part) == length(levels), parts)
  if (is.null(like)) {
    numbers <- suppressWarnings(as.double(levels))
    orders <- list(levels[order(numbers)], sort(levels), levels(as_categories(levels)))
    is_kept <- function(order) !any(vapply(each, function(own) is.unsorted(match(own, order)), NA))
    levels <- Find(is_kept, orders[c(!anyNA(numbers), TRUE, TRUE)]) %||% levels
    like <- factor(character(), levels, ordered = is.ordered(parts[[1L]]))
  }
  `attributes<-`(match(unlist(lapply(parts, as.character)), levels(like)), attributes(like))
}

new_survey <- function(chunks, columns) {
  list(
    types = stats::setNames(vector("list", length(columns)), columns),
    marks = as.list(numeric(length(chunks$sources)))
  )
}

# Whether a survey of the first chunk says all there is to know of the others.
is_settled <- function(survey, recipe) {
  columns <- names(survey$types)
  if (length(survey$witnesses) == 0L || any(vapply(survey$types, is.null, NA))) {
    return(FALSE)
  }
  if (!all(vapply(computed_roles(recipe), is_elementwise, NA, columns))) {
    return(FALSE)
  }
  dataset <- chunk_rows(recipe, bind_witnesses(survey), evaluate_term)
  !any(vapply(dataset$x, is.factor, NA)) && likely_family(dataset$y, recipe)$least_squares
}

# The family of an outcome of which these are some values. There may be a second class to come.
likely_family <- function(y, recipe) {
  if (is.factor(y)) y <- drop_unused_levels(y)
  claiming_family(if (nlevels(y) == 1L) factor(1:2) else y, recipe$family, recipe$ties)
}

# Gives the settled `recipe`, and a reader of its chunks:
#   recipe   the same, with every call frozen
#   basis    a blueprint with a column for each level of each term, from which any encoding follows
#   types, levels, outcome, factors   the columns' types, the classes, and the types of the outcome
#            and of each variable that is a factor
finish_survey <- function(survey, recipe) {
  table <- bind_witnesses(survey)
  rows <- nrow(table)
  cores <- core_recipe(recipe, names(table))
  check_cores(cores, c(table))
  dataset <- read_all_rows(recipe, table, list())
  name <- outcome_name(recipe$spec)
  check_takes_chunks(recipe, likely_family(dataset$y, recipe))
  declared <- levels(dataset$y)
  dataset[c("y", "family")] <- settle_family(
    dataset$y, recipe$family, name, dataset$weights, recipe$ties
  )
  recipe <- settle_recipe(recipe, dataset)
  spec <- recipe$spec
  learned <- which(lengths(survey$rules) > 0L)
  spec$calls[learned] <- Map(
    write_constants, spec$calls[learned], spec$variables[spec$call_at[learned]],
    survey$rules[learned], list(spec$scope)
  )
  values <- raw_variables(spec, spec$calls, dataset$x, rows)
  for (j in which(vapply(values, is.character, NA))) {
    check_text(values[[j]], spec$variables[j], j %in% spec$call_at, survey$losses$active)
  }
  spec$intercept <- FALSE
  basis <- learn_blueprint(spec, dataset$x, rep(1, rows), "omit", "onehot")$blueprint
  check_chunk_width(length(basis$names))
  frozen <- freeze_roles(recipe, table, list())
  reader <- recipe
  reader$spec[c("calls", "outcome", "outcome_name")] <- list(basis$calls, frozen$outcome$expr, name)
  list(recipe = recipe, frozen = frozen, declared_levels = declared, reader = list(
    recipe = reader, basis = basis, types = survey$types,
    levels = family_of(dataset)$levels(dataset$y), outcome = slice_rows(dataset$y, integer()),
    factors = lapply(as_variables(values), function(value) {
      if (is.factor(value)) slice_column(value, integer())
    })
  ))
}
