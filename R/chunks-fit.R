# Fitting to chunks: read the call on the first, survey the others if need be, scan, and train.

fit_chunks <- function(recipe, input, roles, ..., folds = NULL) {
  check_takes_chunks(recipe)
  chunks <- input$chunks
  plan <- read_chunk_folds(folds)
  call <- chunk_call(recipe, input$formula, roles, ..., folds = plan$plan)
  if (is.function(call$arguments$metric)) check_moment_metric(call$arguments$metric)
  with_new_seed(function(seed) {
    study <- study_chunks(chunks, open_with_call, call, needs_counts = !is.null(plan$fold_ids))
    recipe <- study$recipe
    study$deal <- new_deal(plan, study, derive_seed(seed, streams$folds))
    scan <- if (family_of(recipe)$least_squares) {
      scan_chunks(list(study))[[1L]]
    } else {
      scan_to_maximum(study)
    }
    dropped <- scan$losses$lacking + scan$losses$lost
    if (dropped > 0) {
      names <- c(if (scan$losses$lacking > 0) outcome_name(recipe$spec), scan$losses$names)
      notify_dropped(dropped, scan$data_rows + scan$dropped, names)
    }
    scan$recipe <- NULL
    scan$chunks <- kept_chunks(chunks)
    if (!is.null(plan$fold_ids)) recipe$given <- "fold_ids"
    recipe$settings <- learner_of(recipe)$settle(recipe$settings, recipe, scan)
    run_recipe(recipe, scan, seed)
  })
}

chunk_call <- function(recipe, formula, roles, ...) {
  list(
    recipe = recipe, formula = detach_code(formula), roles = lapply(as.list(roles), detach_code),
    arguments = list(...)
  )
}

# A formula or a quosure whose environment holds just the objects that it names, for a worker.
detach_code <- function(code) {
  expr <- if (rlang::is_quosure(code)) rlang::quo_get_expr(code) else as.call(as.list(code))
  env <- scope_env(capture_scope(all.names(expr), list(expr), environment(code) %||% globalenv()))
  if (rlang::is_quosure(code)) rlang::new_quosure(expr, env) else `environment<-`(code, env)
}

# A scan that lacks its deal and its sums, with the settled `recipe`. `open(table, call)` gives the
# recipe from the first chunk that has rows.
study_chunks <- function(chunks, open, call, needs_counts = FALSE) {
  recipe <- survey <- NULL
  take <- function(found, chunk) {
    recipe <<- recipe %||% found$recipe
    survey <<- add_survey(survey %||% new_survey(chunks, names(found$types)), found, chunk, recipe)
  }
  rest <- seq_along(chunks$sources)
  while (is.null(recipe)) {
    if (length(rest) == 0L) fail("The data has no rows: every chunk is empty.")
    pass_over(chunks, "Opening chunks", open_chunk, list(open = open, call = call), take, rest[1L])
    rest <- rest[-1L]
  }
  if (!needs_counts && is_settled(survey, recipe)) {
    survey$marks[rest] <- list(NULL)
  } else {
    shared <- list(recipe = recipe, columns = names(survey$types), types = survey$types)
    pass_over(chunks, "Surveying chunks", survey_chunk, shared, take, rest)
    check_chunk_losses(survey$losses, sum(vapply(survey$marks, `[`, 0, 1L)), recipe)
  }
  study <- finish_survey(survey, recipe)
  if (family_of(study$recipe)$least_squares) check_moment_metric(study$recipe$metric)
  c(study, survey["marks"], list(store = "chunks", family = study$recipe$family, chunks = chunks))
}

open_with_call <- function(table, call) {
  input <- formula_interface(call$formula, table)
  roles <- read_roles(call$roles, names(input$table))
  rlang::exec(read_recipe, call$recipe, input, roles, !!!call$arguments)$recipe
}

# Refuses at once all that the first chunk shows to be wrong.
open_chunk <- function(table, chunk, shared) {
  recipe <- shared$open(table, shared$call)
  check_reads_columns(recipe)
  check_chunk_width(length(recipe$spec$terms))
  kept_terms(recipe)
  columns <- recipe_columns(recipe, names(table))
  survey <- survey_chunk(table, chunk, list(recipe = recipe, columns = columns))
  if (!is.null(survey$witness)) {
    cores <- core_recipe(recipe, columns)
    check_cores(cores, survey$witness)
    dataset <- chunk_rows(cores, table, evaluate_term)
    family <- likely_family(dataset$y, recipe)
    check_takes_chunks(recipe, family)
    dataset[c("x", "family", "table")] <- list(
      slice_rows(read_inputs(recipe$spec, table), dataset$rows), family$name, table
    )
    # In sorted data the first outcomes may all be zero, as an offset may.
    if (!is_varied(dataset$y)) dataset$offset <- NULL
    check_unnamed_columns(recipe, dataset)
  }
  c(survey, list(recipe = recipe))
}

check_takes_chunks <- function(recipe, family = NULL) {
  learner <- learner_of(recipe)
  way_out <- "Fit it to a sample of the rows that memory holds, and {.fn assess} it on the chunks."
  if (!learner$from_moments) {
    fail(c(
      "{.fn {paste0('fit_', recipe$label)}} needs all the rows at once, and not {.fn chunks}.",
      i = way_out
    ))
  }
  # A likelihood with one link for each row is maximised by a few passes of least squares.
  is_by_passes <- learner$full_model && !is.null(family$first_link)
  if (isFALSE(family$least_squares) && !is_by_passes) {
    fail(c(
      "On {.fn chunks}, {.fn {paste0('fit_', recipe$label)}} cannot take the {.val {family$alias}}
       family.",
      i = "Every linear learner takes numbers, and {.fn fit_linear} two classes and counts too.",
      i = way_out
    ))
  }
}

check_reads_columns <- function(recipe) {
  outside <- c(recipe$given, recipe$spec$added)
  if (length(outside) > 0L) {
    fail(c(
      "With {.fn chunks}, {.field {outside}} must come from columns of each chunk.",
      i = "Add such columns in {.arg read}."
    ))
  }
  if (recipe$na == "impute") {
    fail(c(
      "{.code na = \"impute\"} takes medians, which need all the rows at once.",
      i = "Fill the gaps in {.arg read}, with values of your choosing."
    ))
  }
}

check_moment_metric <- function(metric) {
  metrics <- names(the$families$gaussian$from_deviance)
  if (!metric_label(metric) %in% metrics) {
    fail("On {.fn chunks}, {.arg metric} must be {.or {.val {metrics}}}: others need the rows.")
  }
}

# The `plan`, and any `fold_ids`.
read_chunk_folds <- function(folds) {
  is_dealt <- !inherits(folds, "rset") && !(
    inherits(folds, "honestfit_plan") && length(c(folds$strata, folds$order, folds$draws)) > 0L
  )
  read <- if (is_dealt) read_folds(folds, data.frame())
  plan <- read$plan
  is_dealt <- isTRUE(plan$kind %in% c("folds", "holdout")) && all(plan$repeats == 1L)
  if (!is.null(folds) && !is_dealt) {
    fail(c(
      "On {.fn chunks}, {.arg folds} must be a count, {.fn cv_holdout}, or an id for each row.",
      i = "Each fold's moments are kept, so rows go into one fold each, with no strata or order."
    ))
  }
  if (isTRUE(plan[["k"]] > 100L)) fail("On {.fn chunks}, there can be at most 100 {.arg folds}.")
  read
}

# A least-squares fit with no folds of its own still gets ten cells, for `cross_validate()`.
new_deal <- function(folds, study, seed) {
  plan <- folds$plan
  count <- if (family_of(study)$least_squares) plan[["k"]] %||% 10L else 1L
  deal <- if (identical(plan$kind, "holdout")) {
    list(seed = seed, shares = c(plan$prop, 1 - plan$prop), folds = 1L)
  } else {
    list(seed = seed, shares = rep(1 / count, count), folds = count)
  }
  if (!is.null(folds$fold_ids)) {
    if (!is.null(study$reader$recipe$roles$groups)) {
      fail("On {.fn chunks} with {.arg groups}, {.arg folds} must be a count, to keep them whole.")
    }
    rows <- vapply(study$marks, `[`, 0, 1L)
    ids <- check_fold_ids(folds$fold_ids, sum(rows))[, 1L]
    deal$ids <- unname(split.default(ids, factor(rep(seq_along(rows), rows), seq_along(rows))))
  }
  deal
}

describe_deal <- function(scan) {
  describe_plan(if (scan$deal$folds == 1L) {
    list(kind = "holdout", prop = scan$tallies[1L, "rows"] / scan$data_rows)
  } else {
    list(kind = "folds", k = length(scan$active), repeats = 1L)
  })
}
