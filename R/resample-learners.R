# What `cross_validate()` and its relatives accept as a learner, reduced to an entrant: either a
# `recipe` with its `dataset`, or a user's function `train`.

# A named list of learners from `...`, which may be one list.
collect_learners <- function(learners, exprs = NULL) {
  if (length(learners) == 1L && rlang::is_bare_list(learners[[1L]])) {
    return(collect_learners(learners[[1L]]))
  }
  if (length(learners) == 0L) fail("Give at least one learner: a fit, a formula or a function.")
  if (length(exprs) != length(learners)) exprs <- NULL
  names <- rlang::names2(learners)
  for (i in seq_along(learners)) {
    learners[[i]] <- check_learner(learners[[i]], names[i])
    if (!nzchar(names[i])) names[i] <- learner_name(learners[[i]], exprs[[i]])
  }
  stats::setNames(learners, make.unique(names, " "))
}

check_learner <- function(learner, name) {
  if (is_fit(learner)) {
    return(as_current_fit(learner))
  }
  if (!inherits(learner, "formula") && !is.function(learner)) {
    check_not_quoted(learner)
    hint <- if (nzchar(name)) nearest_name(name, names(formals(compare_fits))[-1L])
    fail(c(
      "A learner must be a honestfit fit, a formula or a {.code function(data)}, not
       {describe_value(learner)}.",
      i = if (is.data.frame(learner) && !nzchar(name)) "Name the data: {.code data = }.",
      i = if (length(hint) > 0L) "Did you mean {.arg {hint}} for {.arg {name}}?",
      i = if (inherits(learner, "lm")) "Wrap it, as in {.code function(data) lm(y ~ x, data)}."
    ))
  }
  learner
}

learner_name <- function(learner, expr) {
  if (is.name(expr)) {
    return(as.character(expr))
  }
  if (!inherits(learner, "formula")) {
    return(if (is.function(learner)) "function" else learner$recipe$label)
  }
  # A formula made in a loop is told apart by its constants, such as a degree.
  right <- learner[[length(learner)]]
  constants <- mget(all.vars(right), environment(learner) %||% emptyenv(), ifnotfound = list(NULL))
  constants <- Filter(function(value) is.numeric(value) && length(value) == 1L, constants)
  deparse1(do.call(substitute, list(right, lapply(constants, as.double))))
}

#' Polynomial formulas of rising degree
#'
#' @param formula A formula. Its first term is the predictor that becomes a polynomial, and any
#'   others stay as they are.
#' @param degrees Whole numbers. Degree 0 leaves the predictor out.
#' @return A named list of formulas, for [compare_fits()] or [bias_variance()].
#' @examples
#' set.seed(1)
#' compare_fits(poly_formulas(mpg ~ hp, 1:4), data = mtcars)
#' @export
poly_formulas <- function(formula, degrees = 1:10) {
  if (!inherits(formula, "formula") || length(formula) != 3L) {
    fail_argument(formula, "formula", "a formula with an outcome")
  }
  degrees <- check_number(degrees, 0, 100, whole = TRUE, several = TRUE)
  raise <- function(expr, degree) {
    if (rlang::is_call(expr, c("+", "-", "*"), n = 2L)) {
      expr[[2L]] <- raise(expr[[2L]], degree)
      return(expr)
    }
    if (degree == 0) 1 else call("poly", expr, degree)
  }
  formulas <- lapply(as.double(degrees), function(degree) {
    formula[[3L]] <- raise(formula[[3L]], degree)
    formula
  })
  stats::setNames(formulas, paste("degree", degrees))
}

# The fit's recipe on `table`, or on its own rows if that is NULL or its own table.
fit_entrant <- function(fit, table = NULL, outcome = NULL) {
  recipe <- fit$recipe
  if (is.null(table) || is_same_table(table, fit$data$table)) {
    return(list(recipe = recipe, dataset = fit_dataset(fit)))
  }
  vectors <- intersect(recipe$given, c("weights", "offset", "groups"))
  if (length(vectors) > 0L) {
    fail(c(
      "The fit's {.arg {vectors}} came as a vector, which belongs to other rows than these.",
      i = "Put it in a column, and name that column when fitting."
    ))
  }
  if ("y" %in% recipe$given && !is.null(outcome)) recipe$spec$outcome <- as.name(outcome)
  if (is_sparse(table) && !learner_of(recipe)$sparse) {
    table <- as_dense(table, "This learner")
  }
  list(recipe = recipe, dataset = quietly(build_dataset(recipe, table, list())))
}

# `y` stands in for the formula's outcome, if given.
formula_entrant <- function(formula, table, roles = list(), y = NULL, family = NULL) {
  input <- c(formula_interface(formula, table), list(y = y))
  linear <- list(learner = "linear", label = "linear", settings = list())
  read <- read_recipe(linear, input, roles, family)
  dataset <- quietly(build_dataset(read$recipe, read$table, read$given))
  list(recipe = settle_recipe(read$recipe, dataset), dataset = dataset)
}

function_entrant <- function(train) list(train = portable(train))

# A user's function takes what it needs with it to a worker.
portable <- function(x) if (is.function(x) && worker_count() > 1L) detach_function(x) else x

# From a list by task of lists by learner, to the reverse.
by_learner <- function(by_task) {
  lapply(stats::setNames(nm = names(by_task[[1L]])), function(name) lapply(by_task, `[[`, name))
}

# A fit's data as a data frame that holds its outcome too.
fit_frame <- function(fit) {
  frame <- as_frame(fit_dataset(fit)$table)
  if (!is.null(fit$data$given$y)) frame[[outcome_name(fit$recipe$spec)]] <- fit$data$given$y
  frame
}

# Runs a user's function on training rows. `outcome` is the name that its model must predict.
train_function <- function(train, frame, outcome = NULL) {
  model <- train(frame)
  is_lm <- class(model)[1L] %in% c("lm", "glm", "aov", "negbin", "coxph")
  if (!is_fit(model) && !is.function(model) && !is_lm) {
    fail("A learner's function must return a honestfit fit, an {.fn lm} or {.fn glm} model, or a
          {.code function(newdata)}, not {describe_value(model)}.")
  }
  own <- model_outcome(model)
  if (!is.null(outcome) && !is.null(own) && outcome_name(list(outcome = own)) != outcome) {
    fail("The learner models {.field {deparse1(own)}}, but it is judged on {.field {outcome}}.")
  }
  model
}

# The expression on the left of a model's formula, if it has one.
model_outcome <- function(model) {
  if (is_fit(model)) {
    model$recipe$spec$formula[[2L]]
  } else if (!is.function(model)) {
    stats::formula(model)[[2L]]
  }
}

# Predictions of what a user's function returned: numbers, or probabilities of `levels`.
predict_model <- function(model, frame, levels) {
  predicted <- if (is_fit(model)) {
    model <- as_current_fit(model)
    new <- read_new_rows(model, frame)
    as_response(predict_scores(model, new$x, new$rows, new$offset)[[1L]], model)
  } else if (is.function(model)) {
    model(frame)
  } else {
    predict_lm(model, frame)
  }
  if (is.data.frame(predicted)) predicted <- as.matrix(predicted)
  if (!is.numeric(predicted) || NROW(predicted) != nrow(frame) || any(is.infinite(predicted))) {
    fail("A learner must predict a finite number, or class probabilities, for each of the
          {nrow(frame)} row{?s}, not {describe_value(predicted)}.")
  }
  if (is.null(levels)) as_numbers(predicted) else as_probabilities(predicted, levels)
}

# A classifier of 0 and 1 predicts the chance of a 1.
as_numbers <- function(predicted) {
  if (NCOL(predicted) == 2L && identical(colnames(predicted), c("0", "1"))) {
    predicted <- predicted[, 2L]
  }
  if (NCOL(predicted) != 1L) {
    fail("The outcome is numeric, but a learner predicted several columns.")
  }
  as.vector(predicted)
}

as_probabilities <- function(predicted, levels) {
  if (NCOL(predicted) == 1L && length(levels) == 2L) {
    predicted <- cbind(1 - as.vector(predicted), as.vector(predicted))
  }
  if (is.null(colnames(predicted)) && NCOL(predicted) == length(levels)) {
    colnames(predicted) <- levels
  }
  if (is.null(colnames(predicted)) || !all(colnames(predicted) %in% levels)) {
    fail("A learner's probabilities need a column for each class: {.val {levels}}.")
  }
  if (any(predicted < -1e-8, abs(rowSums(predicted) - 1) > 1e-5, na.rm = TRUE)) {
    fail("A learner's class probabilities must lie between 0 and 1, and sum to 1.")
  }
  widen_classes(predicted, levels)
}

# On the response scale. As in a honestfit fit, a level that the training rows lack is predicted as
# the average over theirs, where predict() would stop.
predict_lm <- function(model, frame, factors = intersect(names(model$xlevels), names(frame))) {
  for (name in factors) {
    known <- model$xlevels[[name]]
    new <- which(!is.na(frame[[name]]) & !frame[[name]] %in% known)
    if (length(new) == 0L) next
    values <- frame[[name]]
    link_at <- function(level) {
      frame[[name]] <- factor(
        replace(as.character(values), new, level), known, ordered = is.ordered(values)
      )
      (model$family$linkfun %||% identity)(predict_lm(model, frame, setdiff(factors, name)))
    }
    shares <- prop.table(table(factor(stats::model.frame(model)[[name]], known)))
    link <- Reduce(`+`, Map(function(level, share) share * link_at(level), known, shares))
    return((model$family$linkinv %||% identity)(link))
  }
  predict(model, frame, type = if (inherits(model, "coxph")) "lp" else "response")
}

# The value of `expr`, or its error's message, with the messages of its warnings. New levels and
# dropped rows are to be expected in a resample, so they are not reported.
attempt <- function(expr) {
  warnings <- character()
  value <- withCallingHandlers(
    tryCatch(list(value = expr), error = function(error) list(error = conditionMessage(error))),
    honestfit_message = function(message) invokeRestart("muffleMessage"),
    warning = function(warning) {
      if (!inherits(warning, "honestfit_unseen_level")) {
        warnings <<- c(warnings, conditionMessage(warning))
      }
      invokeRestart("muffleWarning")
    }
  )
  c(value, list(warnings = warnings))
}

# Reports what went wrong in one learner's `attempts`, and returns its first error or NULL. With
# `fatal`, an error stops the call.
report_attempts <- function(attempts, name, unit, fatal = FALSE) {
  failed <- which(vapply(attempts, function(one) !is.null(one$error), NA))
  if (length(failed) > 0L) {
    error <- attempts[[failed[1L]]]$error
    message <- c("{.val {name}} failed in {unit} {failed[1L]}.", x = "{error}")
    if (fatal) fail(message) else caution(message)
    return(cli::ansi_strip(error))
  }
  warnings <- lapply(attempts, `[[`, "warnings")
  if (any(lengths(warnings) > 0L)) {
    caution(c(
      "{.val {name}} warned in {sum(lengths(warnings) > 0L)} of {length(attempts)} {unit}s.",
      i = "{unlist(warnings)[1L]}"
    ))
  }
  NULL
}

# Reports on every learner, and stops if none succeeded. Returns the errors, by learner.
report_learners <- function(attempts, unit) {
  failed <- vapply(
    attempts, function(own) any(vapply(own, function(one) !is.null(one$error), NA)), NA
  )
  errors <- Map(report_attempts, attempts, names(attempts), unit, all(failed))
  unlist(errors)
}

failure_notes <- function(errors) {
  if (length(errors) > 0L) paste0(names(errors), " failed: ", errors)
}
