# Every learner goes through here: check, encode, fit in the core, wrap the result.
#
# A recipe is all that is needed to fit again on other rows: the learner's name and `settings`, the
# `spec`, the `roles` that are read from columns, `family`, `na`, `plan`, `metric` and `rule`.
# Nothing that is learned in training goes back into it.

# The body of every `fit_*()`. `input` is from `read_interface()`, `roles` are the quosures of the
# arguments that may name a column, and `...` are the shared arguments that `read_recipe()` lists.
fit_learner <- function(learner, settings, input, roles, ..., label = learner) {
  recipe <- list(learner = learner, label = label, settings = own_copy(settings))
  store_of(input)$fit(recipe, input, roles, ...)
}

fit_rows <- function(recipe, input, roles, ...) {
  input$table <- own_copy(input$table)
  read <- read_recipe(recipe, input, read_roles(roles, table_names(input$table)), ...)
  dataset <- build_dataset(read$recipe, read$table, own_copy(read$given))
  recipe <- settle_recipe(read$recipe, dataset)
  check_unnamed_columns(recipe, dataset)
  recipe$settings <- learner_of(recipe)$settle(recipe$settings, recipe, dataset)
  check_fold_count(recipe$plan, dataset)
  with_new_seed(function(seed) run_recipe(recipe, dataset, seed))
}

read_recipe <- function(recipe, input, roles, family = NULL, na = "omit", threads = NULL,
                        folds = NULL, metric = NULL, rule = "min", ties = NULL) {
  learner <- learner_of(recipe)
  table <- input$table
  if (is_sparse(table) && !learner$sparse) {
    table <- as_dense(table, paste0("`fit_", recipe$label, "()`"))
  }
  folds <- read_folds(folds, table, input$y)
  roles$groups <- roles$groups %||% folds$groups
  spec <- read_spec(input, role_columns(roles), roles$offset$expr)
  roles$strata <- folds$strata
  roles$order <- folds$order
  is_vector <- vapply(roles, function(role) is.null(role$expr), NA)
  recipe$roles <- roles[!is_vector]
  recipe$spec <- adapt_spec(spec, learner, recipe)
  recipe$family <- check_family(family)
  recipe$na <- check_choice(na, c(if (learner$keeps_missing) "keep", "omit", "impute", "fail"))
  recipe$ties <- check_ties(ties)
  recipe$plan <- folds$plan
  recipe$metric <- metric
  recipe$rule <- check_choice(rule, c("min", "1se"))
  if (!is.null(threads)) recipe$threads <- check_threads(threads)
  given <- c(list(y = input$y, fold_ids = folds$fold_ids, draws = folds$draws), roles[is_vector])
  given <- given[lengths(given) > 0L | names(given) == "y" & !is.null(input$y)]
  recipe$given <- names(given)
  list(recipe = recipe, table = table, given = given)
}

adapt_spec <- function(spec, learner, recipe) {
  if (length(spec$offsets) > 0L && !learner$linear) {
    fail("{.fn {paste0('fit_', recipe$label)}} does not support an offset.")
  }
  spec$intercept <- !learner$linear || (spec$intercept && !isFALSE(recipe$settings$intercept))
  if (learner$encoding == "native") main_effects(spec) else spec
}

# What can only be checked once the rows are known.
settle_recipe <- function(recipe, dataset) {
  learner <- learner_of(recipe)
  recipe$family <- dataset$family
  family <- family_of(recipe)
  if (!learner$accepts(family)) {
    fail(c(
      "{.fn {paste0('fit_', recipe$label)}} does not support the {.val {family$alias}} family
       ({family$task(family$levels(dataset$y))}).",
      i = "It takes {.val {family_aliases(Filter(learner$accepts, the$families))}} outcomes."
    ))
  }
  if (family$free_level && learner$linear) {
    recipe$spec[c("intercept", "free_level")] <- list(FALSE, TRUE)
  }
  if (!is.null(dataset$offset) && !family$offset) {
    fail("An offset has no effect on a {recipe$family} model: it would move every class alike.")
  }
  recipe$spec$units <- duration_units(recipe$spec, dataset)
  recipe$spec$outcome_units <- dataset$units
  recipe$metric <- check_metric(recipe$metric, family, learner$linear)
  recipe
}

# By variable that is a duration, its units. Other rows are converted to them.
duration_units <- function(spec, dataset) {
  x <- dataset$x
  special <- if (!is_matrix(x)) x[!is_plain_double(x)]
  if (!any(vapply(special, inherits, NA, c("difftime", "POSIXct")))) {
    return(NULL)
  }
  computed <- lapply(spec$calls, evaluate_term, "", x, spec$scope, row_count(dataset))
  x[spec$variables[spec$call_at]] <- computed
  unlist(lapply(x[spec$variables], function(value) if (inherits(value, "difftime")) units(value)))
}

# Fits a recipe to a dataset. The result depends on the three arguments alone.
run_recipe <- function(recipe, dataset, seed) {
  train <- prepare_training(recipe, dataset, seed)
  family <- family_of(recipe)
  trained <- learner_of(recipe)$train(train, recipe$settings)
  fit <- list(
    format = format_version, recipe = recipe, seed = seed, blueprint = train$blueprint,
    frozen = dataset$frozen, declared_levels = dataset$declared_levels,
    constant = constant_columns(train$design), model = trained$model, tuning = trained$tuning,
    resampling = trained$resampling
  )
  fit <- c(fit, store_of(dataset)$keep(dataset, train))
  class(fit) <- c(paste0("honestfit_", recipe$learner), "honestfit_fit")
  if (!is.null(family$reference) && any(fit$tuning$chosen)) {
    fit$reference <- family$reference(train, training_link(fit, train))
  }
  fit
}

training_link <- function(fit, train) {
  learner <- learner_of(fit$recipe)
  if (learner$linear) {
    return(linear_predictor(chosen_coefficients(fit), train$design, train$offset))
  }
  if (is.null(learner$fitted)) learner$predict(fit, train$design) else learner$fitted(fit)
}

# A fit has none if it chose no candidate, which its learner then explains.
reference_of <- function(fit) {
  if (is.null(fit$reference) && learner_of(fit$recipe)$linear) chosen_coefficients(fit)
  fit$reference %||% fail_damaged()
}

# A reference for each candidate asked for.
candidate_references <- function(fit, ...) {
  if (...length() == 0L) {
    return(list(reference_of(fit)))
  }
  train <- fit_training(fit)
  lapply(learner_of(fit$recipe)$coefficients(fit, ...), function(coefficients) {
    family_of(train)$reference(train, linear_predictor(coefficients, train$design, train$offset))
  })
}

# What a learner's `train()` is given. `folds()` draws the tuning folds, or gives NULL.
prepare_training <- function(recipe, dataset, seed, encoding = learner_of(recipe)$encoding) {
  c(store_of(dataset)$training(recipe, dataset, seed, encoding), list(
    spec = recipe$spec, family = recipe$family, metric = recipe$metric, rule = recipe$rule,
    threads = recipe_threads(recipe), seed = derive_seed(seed, streams$learner)
  ))
}

row_training <- function(recipe, dataset, seed, encoding) {
  all_levels <- levels(dataset$y)
  if (is.factor(dataset$y)) dataset$y <- drop_unused_levels(dataset$y)
  weights <- row_weights(dataset)
  encoded <- learn_blueprint(recipe$spec, dataset$x, weights, recipe$na, encoding)
  c(encoded, list(
    y = dataset$y, weights = weights, weighted = !is.null(dataset$weights),
    offset = dataset$offset, groups = dataset$groups, all_levels = all_levels,
    folds = function() {
      if (!is.null(recipe$plan)) with_stream(seed, streams$folds, draw_folds(recipe$plan, dataset))
    }
  ))
}

# Inside a worker process, `the$max_threads` keeps the machine from being oversubscribed.
recipe_threads <- function(recipe) min(recipe$threads %||% check_threads(NULL), the$max_threads)

# The dataset that a fit was trained on.
fit_dataset <- function(fit) {
  dataset <- fit$data
  if (!is.null(fit$scan)) fail_no_rows()
  if (is.null(dataset)) {
    fail(c(
      "This needs the training data, which {.fn slim} removed from the fit.",
      i = "Use the fit as it was before {.fn slim}."
    ))
  }
  sizes <- vapply(dataset[intersect(per_row_fields, names(dataset))], NROW, 0L)
  if (!isTRUE(all(sizes %in% c(0L, fit$nobs), sizes[c("y", "rows")] > 0L, !anyNA(dataset$y)))) {
    fail_damaged()
  }
  if (is.null(dataset$x)) {
    dataset$x <- read_inputs(fit$recipe$spec, dataset$table)
    if (length(dataset$rows) < nrow(dataset$table)) dataset$x <- slice_rows(dataset$x, dataset$rows)
  }
  dataset
}

# What the learner was given, again.
fit_training <- function(fit, ...) prepare_training(fit$recipe, fit_dataset(fit), fit$seed, ...)

# Either the dataset or the scan of chunks, for what needs only the moments of the rows.
fit_moments <- function(fit) fit$scan %||% fit_dataset(fit)

moment_training <- function(fit, ...) prepare_training(fit$recipe, fit_moments(fit), fit$seed, ...)

# For what needs the outcome and the weights too: the moments of a likelihood lack them.
regression_training <- function(fit) {
  if (family_of(fit$recipe)$least_squares) moment_training(fit) else fit_training(fit)
}

is_slim <- function(fit) is.null(fit$data) && is.null(fit$scan)
