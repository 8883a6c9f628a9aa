#' The rows that a fit was trained on, and their terms
#'
#' @param formula,object,x A honestfit fit. `model.matrix()` needs a linear one.
#' @param data A data frame or a matrix to encode in place of the training rows.
#' @param type A string: the `"prior"` weights, or the `"working"` ones of the last iteration.
#' @param ... Not used.
#' @return As for [lm()] and [glm()], on the rows used:
#' * `model.frame()`: the outcome, each variable of the formula, and any `(weights)` and `(offset)`.
#'   With up to 2,000 variables it has the attribute `terms`.
#' * `model.matrix()`: the columns that the coefficients belong to, with `assign` and `contrasts`.
#' * `terms()`: the terms, whose `predvars` hold the training constants. It needs no rows, and
#'   leaves out `strata()`.
#' * `weights()`: each row's weight, times its trials. Without weights it is `NULL`, but ones for a
#'   logistic or Poisson [fit_linear()].
#' @examples
#' fit <- fit_linear(log(mpg) ~ poly(hp, 2) + factor(cyl), mtcars, weights = carb)
#' head(model.frame(fit))
#' head(model.matrix(fit))
#' labels(terms(fit))
#' weights(fit)
#' @importFrom stats model.frame
#' @export
model.frame.honestfit_fit <- function(formula, ...) {
  fit <- as_current_fit(formula)
  check_dots(...length(), ...names())
  dataset <- fit_dataset(fit)
  spec <- fit$recipe$spec
  table <- dataset$table
  on_rows_used <- function(values) slice_rows(values, dataset$rows)
  role <- function(name) {
    on_rows_used(role_values(fit$recipe$roles[[name]] %||% dataset$given[[name]], table, name))
  }
  offsets <- lapply(spec$offsets, function(expr) on_rows_used(evaluate_on(expr, table, spec$scope)))
  y <- on_rows_used(dataset$given$y %||% evaluate_on(spec$outcome, table, spec$scope))
  columns <- c(
    stats::setNames(list(plain_column(y)), outcome_name(spec)), training_variables(fit, dataset),
    stats::setNames(offsets, offset_labels(spec)),
    list(`(weights)` = role("weights"), `(offset)` = role("offset"))
  )
  frame <- with_labels(own_copy(columns[lengths(columns) > 0L]), table)
  attributes(frame) <- list(
    names = names(frame), class = "data.frame", row.names = used_row_names(dataset),
    terms = if (length(spec$variables) <= most_variables_in_terms) terms(fit),
    na.action = omitted_rows(dataset)
  )
  frame
}

# R's own terms take memory for every variable in every term.
most_variables_in_terms <- 2000L

offset_labels <- function(spec) vapply(spec$offsets, function(x) deparse1(call("offset", x)), "")

used_row_names <- function(dataset) {
  if (is.data.frame(dataset$table)) row_names(dataset$table)[dataset$rows] else dataset$rows
}

omitted_rows <- function(dataset) {
  if (length(dataset$rows) < nrow(dataset$table)) {
    omitted <- seq_len(nrow(dataset$table))[-dataset$rows]
    structure(omitted, names = row_names(dataset$table)[omitted], class = "omit")
  }
}

training_variables <- function(fit, dataset) {
  spec <- fit$recipe$spec
  x <- dataset$x
  if (!is.null(fit$blueprint$fills)) x <- impute(x, fit$blueprint$fills)
  if (is_matrix(x)) {
    return(stats::setNames(c(as_frame(x)), spec$variables))
  }
  values <- raw_variables(spec, spec$calls, x, fit$nobs)
  lapply(values, function(value) if (is.factor(value)) drop_unused_levels(value) else value)
}

# Gives `columns` the labels that their namesakes have in the user's `table`.
with_labels <- function(columns, table) {
  if (is.data.frame(table)) {
    labels <- Filter(rlang::is_string, lapply(table, attr, "label", exact = TRUE))
    for (name in intersect(names(labels), names(columns))) {
      attr(columns[[name]], "label") <- labels[[name]]
    }
  }
  columns
}

# The user's own columns on the rows used, with the outcome if that was given apart.
training_table <- function(fit) {
  dataset <- fit_dataset(fit)
  frame <- own_copy(as_frame(dataset$table))
  if (!is.null(dataset$given$y)) frame[[outcome_name(fit$recipe$spec)]] <- dataset$given$y
  if (fit$nobs < nrow(frame)) frame[dataset$rows, , drop = FALSE] else frame
}

#' @rdname model.frame.honestfit_fit
#' @importFrom stats terms
#' @export
terms.honestfit_fit <- function(x, ...) {
  fit <- as_current_fit(x)
  spec <- fit$recipe$spec
  if (length(spec$variables) > most_variables_in_terms) {
    fail("R's terms cannot hold {length(spec$variables)} variables. See {.fn selected_terms}.")
  }
  terms <- spec_terms(spec)
  environment(terms) <- list2env(as.list(call_env(spec$scope), all.names = TRUE), formula_env(spec))
  variables <- as.list(attr(terms, "variables"))
  variables[[2L]] <- fit$frozen$outcome$expr %||% spec$outcome
  variables[2L + spec$call_at] <- fit$blueprint$calls
  attr(terms, "predvars") <- as.call(variables)
  terms
}

spec_terms <- function(spec) {
  outcome <- spec$formula[[2L]] %||% spec$outcome
  write <- function(labels) {
    stats::reformulate(if (length(labels) > 0L) labels else "1", outcome, spec_has_level(spec))
  }
  labels <- c(formula_labels(spec), offset_labels(spec))
  # R numbers the variables as they are first mentioned, and names interactions in that order.
  each <- formula_labels(replace(spec, "terms", list(as.list(seq_along(spec$variables)))))
  is_in_order <- identical(unique(unlist(spec$terms)), seq_along(each)) || length(each) == 0L
  mention <- if (!is_in_order) sprintf("(%1$s) - (%1$s)", paste(each, collapse = " + "))
  terms <- stats::terms(write(c(mention, labels)))
  terms[[3L]] <- write(labels)[[3L]]
  environment(terms) <- baseenv()
  terms
}

#' @rdname model.frame.honestfit_fit
#' @importFrom stats model.matrix
#' @export
model.matrix.honestfit_fit <- function(object, data = NULL, ...) {
  fit <- as_current_fit(object)
  if (!learner_of(fit$recipe)$linear) {
    fail(c("A {fit$recipe$label} fit has no model matrix.", i = "See {.fn model.frame}."))
  }
  rows <- if (is.null(data)) fit_dataset(fit) else list(table = as_table(data, "data"))
  names <- if (is.null(data)) used_row_names(rows) else row_names(rows$table)
  x <- rows$x %||% read_inputs(fit$recipe$spec, rows$table)
  as_model_matrix(
    dense_columns(new_design(fit, x, length(names))), fit$recipe$spec, fit$blueprint, names
  )
}

as_model_matrix <- function(x, spec, blueprint, rows = NULL) {
  if (spec$intercept) x <- cbind(matrix(1, nrow(x), 1L), x)
  at <- factor_positions(blueprint$factors)
  contrasts <- lapply(blueprint$factors[at], function(own) own$contrasts %||% "contr.treatment")
  structure(
    x,
    dimnames = list(rows, c(if (spec$intercept) "(Intercept)", blueprint$names)),
    assign = c(if (spec$intercept) 0L, blueprint$assign),
    contrasts = if (length(at) > 0L) stats::setNames(contrasts, spec$variables[at])
  )
}

#' @rdname model.frame.honestfit_fit
#' @importFrom stats weights
#' @export
weights.honestfit_fit <- function(object, type = c("prior", "working"), ...) {
  fit <- as_current_fit(object)
  check_dots(...length(), ...names())
  dataset <- fit_dataset(fit)
  family <- family_of(dataset)
  is_glm <- learner_of(fit$recipe)$full_model && !is.null(family$link) && !family$least_squares
  if (check_choice(type, c("prior", "working")) == "working" && !family$least_squares) {
    return(working_weights(fit, dataset))
  }
  own_copy(if (is_glm) row_weights(dataset) else dataset$weights)
}

# sandwich looks for a fit's rows through `call` and `na.action`, and for its groups in `cluster`.
with_row_pointers <- function(fit) {
  fit$call <- call("fit_linear", formula = fit$recipe$spec$formula, data = quote(.training_rows))
  fit$na.action <- omitted_rows(fit$data)
  attr(fit, "cluster") <- if (fit$model$grouped) fit$data$groups
  fit
}

#' @export
formula.honestfit_linear <- function(x, ...) {
  formula <- NextMethod()
  if (!is.null(x$data)) {
    delayedAssign(".training_rows", training_table(x), assign.env = environment(formula))
  }
  formula
}
