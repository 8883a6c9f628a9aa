# Every learner goes through here: check, encode, fit in the core, wrap the result.
#
# A learner is a list called `learner_<name>`, and docs/architecture.md describes its fields.
# A recipe is all that is needed to fit again on other rows: the learner's name and `settings`, the
# `spec`, the `roles` that are read from columns, `family`, `na`, `plan`, `metric` and `rule`.

# The layout of a saved fit. Raise it, with a migration in `check_fit()`, when that changes.
format_version <- 1L

learner_of <- function(recipe) topenv(environment())[[paste0("learner_", recipe$learner)]]

# The body of every `fit_*()`. The arguments that learners share are read from the caller's frame.
fit_learner <- function(learner, settings, label = learner, frame = parent.frame()) {
  force(frame)
  caller <- sys.function(sys.parent())
  check_dots(eval(quote(...length()), frame), eval(quote(...names()), frame), fn = caller)
  recipe <- list(learner = learner, label = label, settings = settings)
  input <- eval(quote(read_interface(x, y, formula, data)), frame)
  roles <- list()
  for (role in c("weights", if (isTRUE(learner_of(recipe)$linear)) "offset", "groups")) {
    quosure <- eval(as.call(list(rlang::enquo, as.name(role))), frame)
    roles[[role]] <- read_role(quosure, table_names(input$table), role)
  }
  read <- read_recipe(recipe, input, roles, frame)
  dataset <- build_dataset(read$recipe, read$table, read$given)
  recipe <- settle_recipe(read$recipe, dataset)
  check_fold_count(recipe$plan, dataset)
  with_new_seed(function(seed) run_recipe(recipe, dataset, seed))
}

# `frame` is an environment or a list, with those of the shared arguments that the learner has.
read_recipe <- function(recipe, input, roles, frame) {
  learner <- learner_of(recipe)
  table <- input$table
  if (is_sparse(table) && !isTRUE(learner$sparse)) {
    table <- as_dense(table, paste0("`fit_", recipe$label, "()`"))
  }
  folds <- read_folds(frame[["folds"]], table_names(table))
  roles$strata <- folds$strata
  is_vector <- vapply(roles, function(role) is.null(role$expr), NA)
  recipe$roles <- roles[!is_vector]
  recipe$spec <- adapt_spec(read_spec(input, role_columns(roles)), learner, recipe)
  recipe$family <- check_family(frame[["family"]])
  recipe$na <- check_choice(frame[["na"]], c("omit", "impute", "fail"), "na")
  recipe$plan <- folds$plan
  recipe$metric <- frame[["metric"]]
  recipe$rule <- check_choice(frame[["rule"]] %||% "min", c("min", "1se"), "rule")
  if (!is.null(frame[["threads"]])) recipe$threads <- check_threads(frame[["threads"]])
  given <- c(list(y = input$y, fold_ids = folds$fold_ids), roles[is_vector])
  given <- given[lengths(given) > 0L | names(given) == "y" & !is.null(input$y)]
  recipe$given <- names(given)
  list(recipe = recipe, table = table, given = given)
}

adapt_spec <- function(spec, learner, recipe) {
  if (length(spec$offsets) > 0L && !isTRUE(learner$linear)) {
    fail("{.fn {paste0('fit_', recipe$label)}} does not support an offset.")
  }
  spec$intercept <- !isTRUE(
    learner$linear
  ) || (spec$intercept && !isFALSE(recipe$settings$intercept))
  if (learner$encoding == "native") main_effects(spec) else spec
}

# What can only be checked once the outcome is known.
settle_recipe <- function(recipe, dataset) {
  learner <- learner_of(recipe)
  recipe$family <- dataset$family
  if (!recipe$family %in% (learner$families %||% families)) {
    fail("{.fn {paste0('fit_', recipe$label)}} does not support the {.val {recipe$family}} family,
          only {.val {learner$families}}.")
  }
  if (recipe$family == "multinomial" && !is.null(dataset$offset)) {
    fail("An offset has no effect on a multinomial model: it would move every class alike.")
  }
  recipe$metric <- check_metric(recipe$metric, recipe$family, isTRUE(learner$linear))
  recipe
}

# Fits a recipe to a dataset. The result depends on the three arguments alone.
run_recipe <- function(recipe, dataset, seed) {
  train <- prepare_training(recipe, dataset, seed)
  learner <- learner_of(recipe)
  trained <- learner$train(train, recipe$settings)
  recipe$settings <- trained$settings %||% recipe$settings
  if (!is.null(dataset$table)) dataset$x <- NULL
  fit <- list(
    format = format_version, recipe = recipe, seed = seed, blueprint = train$blueprint,
    levels = levels(train$y), ordered = is.ordered(train$y), nobs = length(train$y),
    dropped = max(NROW(dataset$table) - length(train$y), 0L),
    constant = constant_columns(train$design), model = trained$model, tuning = trained$tuning,
    resampling = trained$resampling, data = dataset
  )
  class(fit) <- c(paste0("honestfit_", recipe$learner), "honestfit_fit")
  fit
}

# What a learner's `train()` is given. `folds()` draws the tuning folds, or gives NULL.
prepare_training <- function(recipe, dataset, seed, encoding = learner_of(recipe)$encoding) {
  all_levels <- levels(dataset$y)
  if (is.factor(dataset$y)) dataset$y <- drop_unused_levels(dataset$y)
  weights <- row_weights(dataset)
  encoded <- learn_blueprint(recipe$spec, dataset$x, weights, recipe$na, encoding)
  c(encoded, list(
    spec = recipe$spec, y = dataset$y, weights = weights, weighted = !is.null(dataset$weights),
    offset = dataset$offset, groups = dataset$groups, family = recipe$family,
    all_levels = all_levels, metric = recipe$metric, rule = recipe$rule,
    threads = recipe_threads(recipe),
    seed = derive_seed(seed, streams$learner),
    folds = function() {
      if (!is.null(recipe$plan)) with_stream(seed, streams$folds, draw_folds(recipe$plan, dataset))
    }
  ))
}

# Inside a worker process, `the$max_threads` keeps the machine from being oversubscribed.
recipe_threads <- function(recipe) min(recipe$threads %||% check_threads(NULL), the$max_threads)

check_fit <- function(fit, arg = deparse1(substitute(fit))) {
  if (!inherits(fit, "honestfit_fit") || !is.list(fit)) fail_argument(fit, arg, "a honestfit fit")
  if (is.numeric(fit[["format"]]) && isTRUE(fit[["format"]] > format_version)) {
    fail(c(
      "This fit was saved in format {fit$format}, and this honestfit reads {format_version}.",
      i = "Update honestfit."
    ))
  }
  if (!isTRUE(tryCatch(is_whole_fit(fit), error = function(error) FALSE))) fail_damaged()
}

fail_damaged <- function() {
  fail(c("This fit is damaged: parts of it are missing or do not agree.", i = "Fit it again."))
}

is_whole_fit <- function(fit) {
  blueprint <- fit$blueprint
  spec <- fit$recipe$spec
  all(
    identical(fit[["format"]], format_version), is.data.frame(fit$tuning), is.list(fit$model),
    is.character(blueprint$names), length(blueprint$names) == length(blueprint$assign),
    length(blueprint$kinds) == length(spec$inputs), length(spec$terms) == length(spec$labels),
    is_classification(fit$recipe$family) == is.character(fit$levels),
    learner_of(fit$recipe)$is_whole(fit)
  )
}

# The dataset that a fit was trained on.
fit_dataset <- function(fit) {
  dataset <- fit$data
  if (is.null(dataset)) {
    fail(c(
      "This needs the training data, which {.fn slim} removed from the fit.",
      i = "Use the fit as it was before {.fn slim}."
    ))
  }
  sizes <- vapply(dataset[per_row_fields], NROW, 0L)
  if (!all(sizes %in% c(0L, fit$nobs), sizes[c("y", "rows")] > 0L, !anyNA(dataset$y))) {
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
