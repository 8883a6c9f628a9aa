# A contest is learners made ready to be judged on the same rows:
#   entrants  by name, each with a `dataset` of exactly those rows, or a function `train`
#   judged    a dataset without predictors: the outcome, weights and groups that all are scored on
#   frame     the same rows as a data frame, if any entrant is a function
#   given_folds   the `folds` argument, as `read_folds()` gives it

# `quosures` holds the `weights` and `groups` arguments.
new_contest <- function(learners, data, outcome, quosures, folds = NULL) {
  if (!is.null(outcome) && !rlang::is_string(outcome)) {
    fail_argument(outcome, "outcome", "a column name")
  }
  table <- if (!is.null(data)) as_table(data, "data")
  fits <- Filter(is_fit, learners)
  if (is.null(table) && length(fits) == 0L) fail("{.arg data} is needed, as no learner is a fit.")
  entrants <- lapply(fits, fit_entrant, table, outcome)
  own_table <- table %||% entrants[[1L]]$dataset$table
  frame <- if (length(fits) < length(learners)) {
    if (is.null(table)) fit_frame(fits[[1L]]) else as_frame(table)
  }
  roles <- read_roles(quosures, table_names(own_table))
  given_folds <- read_folds(folds, own_table, if (is.null(table)) fits[[1L]]$data$given$y)
  roles$groups <- roles$groups %||% given_folds$groups
  formulas <- Filter(function(learner) inherits(learner, "formula"), learners)
  entrants <- c(entrants, formula_entrants(formulas, frame, roles, entrants))
  for (entrant in entrants) check_outcome_apart(entrant$recipe, entrant$dataset)
  judged <- if (length(entrants) > 0L) {
    shared_rows(entrants, roles, own_table, outcome)
  } else {
    outcome_rows(learners[[1L]], frame, roles, outcome)
  }
  entrants <- lapply(entrants, restrict_entrant, judged)
  functions <- lapply(Filter(is.function, learners), function_entrant)
  list(
    entrants = c(entrants, functions)[names(learners)], judged = judged, table = own_table,
    frame = if (length(functions) > 0L) frame[judged$rows, , drop = FALSE],
    given_folds = given_folds
  )
}

# Formulas follow the first fit in its weights and groups, and in reading numbers as classes.
formula_entrants <- function(formulas, frame, roles, fits) {
  first <- if (length(fits) > 0L) fits[[1L]]
  inherited <- c(first$recipe$roles, first$dataset$given)
  for (role in setdiff(c("weights", "groups"), names(roles))) roles[[role]] <- inherited[[role]]
  family <- if (!is.null(first) && family_of(first$recipe)$classes) first$recipe$family
  lapply(formulas, formula_entrant, frame, roles, family = family)
}

# The rows that every entrant can use, once it is sure that they mean the same to all.
shared_rows <- function(entrants, roles, table, outcome) {
  datasets <- lapply(entrants, `[[`, "dataset")
  sizes <- vapply(datasets, function(dataset) nrow(dataset$table), 0L)
  check_agreement(as.list(sizes), "data with different numbers of rows")
  given <- read_row_values(list(roles = roles), table, list())[names(roles)]
  unusable <- which(is.na(given$groups %||% 0) | (given$weights %||% 1) %in% c(0, NA))
  rows <- setdiff(Reduce(intersect, lapply(datasets, `[[`, "rows")), unusable)
  if (length(rows) < 2L) fail("The learners have only {length(rows)} usable row{?s} in common.")
  parts <- lapply(datasets, function(dataset) {
    dataset$x <- NULL
    slice_dataset(dataset, match(rows, dataset$rows))
  })
  check_agreement(lapply(parts, function(part) as.vector(part$y)), "different outcomes")
  if (is.null(roles$groups)) check_agreement(lapply(parts, row_units), "different groups")
  if (is.null(roles$weights)) check_agreement(lapply(parts, row_weights), "different weights")
  judged <- parts[[1L]][c("y", "weights", "groups", "rows", "family")]
  judged[names(given)] <- lapply(given, `[`, rows)
  if (!is.null(given$weights)) judged$weights <- with_trials(judged$weights, parts[[1L]]$trials)
  if (is.factor(judged$y)) judged$y <- drop_unused_levels(judged$y)
  families <- vapply(parts, `[[`, "", "family")
  if (any(families != judged$family) && is.vector(judged$y)) judged$family <- "gaussian"
  judged$name <- check_outcome_named(outcome, outcome_name(entrants[[1L]]$recipe$spec))
  judged
}

check_outcome_named <- function(outcome, name) {
  if (!is.null(outcome) && !identical(outcome, name)) {
    fail("{.arg outcome} is {.val {outcome}}, but the learners model {.field {name}}.")
  }
  name
}

check_agreement <- function(values, what) {
  other <- which(!vapply(values, identical, NA, values[[1L]]))
  if (length(other) > 0L) {
    fail(c(
      "{.val {names(values)[1L]}} and {.val {names(values)[other[1L]]}} have {what}.",
      i = "Learners can be compared only on the same rows, outcome, groups and weights."
    ))
  }
}

# With only functions to go by, the outcome is the column named, or else that of a trial model.
outcome_rows <- function(train, frame, roles, outcome) {
  expr <- if (!is.null(outcome)) as.name(outcome)
  family <- NULL
  env <- baseenv()
  if (is.null(expr)) {
    trial <- attempt(with_stream(0, 0L, train_function(train, frame)))
    if (!is.null(trial$error)) fail(c("The learner failed on the data.", x = "{trial$error}"))
    expr <- model_outcome(trial$value) %||%
      fail("No learner names its outcome, so give the column's name as {.arg outcome}.")
    family <- if (is_fit(trial$value)) trial$value$recipe$family else trial$value$family$family
    env <- environment(stats::formula(trial$value))
  }
  read <- read_recipe(
    list(learner = "linear", settings = list()),
    formula_interface(stats::as.formula(call("~", expr, 1), env), frame), roles,
    if (is_name_in(family, the$families)) family
  )
  dataset <- quietly(build_dataset(read$recipe, read$table, read$given))
  judged <- own_copy(dataset[c("y", "weights", "groups", "rows", "family")])
  c(judged, name = outcome_name(read$recipe$spec))
}

restrict_entrant <- function(entrant, judged) {
  entrant$dataset <- slice_dataset(entrant$dataset, match(judged$rows, entrant$dataset$rows))
  entrant$dataset["groups"] <- list(judged$groups)
  entrant
}

# Fits an entrant to some of the contest's rows. Returns its `model`, and a `predict(rows)` that
# gives expected outcomes or the probability of each of the contest's classes. `assessed(rows)` is
# the family's.
train_entrant <- function(entrant, contest, rows, seed) {
  levels <- family_of(contest$judged)$levels(contest$judged$y)
  if (is.null(entrant$recipe)) {
    frame <- function(rows) contest$frame[rows, , drop = FALSE]
    model <- with_stream(seed, 1L, train_function(entrant$train, frame(rows), contest$judged$name))
    check_ignored_data(model, contest$judged$y, rows)
    return(judged_model(
      model, contest, function(rows) read_test_rows(model, frame(rows)),
      function(rows, test) with_stream(seed, 2L, predict_model(model, frame(rows), levels))
    ))
  }
  training <- slice_dataset(entrant$dataset, rows)
  # Copies of a row must stay on one side of the tuning folds.
  if (is.null(training$groups) && anyDuplicated(rows) > 0L) training$groups <- rows
  if (is.factor(training$y) && all(training$y == training$y[1L])) {
    certain <- function(rows) {
      matrix(1, length(rows), dimnames = list(NULL, as.character(training$y[1L])))
    }
    return(judged_model(NULL, contest, identity, function(rows, test) {
      widen_classes(certain(rows), levels)
    }))
  }
  model <- run_recipe(entrant$recipe, training, seed)
  judged_model(
    model, contest, function(rows) slice_dataset(entrant$dataset, rows),
    function(rows, test) widen_classes(predict_dataset(model, test), levels)
  )
}

# `read(rows)` gives a dataset, and `respond(rows, test)` the responses. Neither runs unless the
# family needs its value.
judged_model <- function(model, contest, read, respond) {
  family <- family_of(contest$judged)
  own <- if (is_fit(model)) model else list(reference = list(centre = 0))
  using <- function(method, last) {
    function(rows, test = read(rows)) method(own, test, respond(rows, test), last)
  }
  list(
    model = model, predict = using(family$judge, contest$metric),
    assessed = using(family$assessed, contest$judged$y)
  )
}
