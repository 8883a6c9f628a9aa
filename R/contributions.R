#' What each term adds to each prediction
#'
#' Exact Shapley values: for each row, a share for each term of the distance from the average
#' prediction to that row's. They describe the model, not causes, and correlated predictors share
#' their credit.
#'
#' For a linear fit, a term's contribution is its part of the linear predictor, less the training
#' mean of that part. An offset is one more column.
#'
#' For trees and forests, a set of terms is worth the expected prediction when splits on them follow
#' the row, and any other split sends it both ways in the shares of the tree's own sample. This is
#' the path-dependent TreeSHAP of Lundberg and others. The scale is the outcome's, a probability, or
#' the log relative hazard. With `weights` or `class_weights`, a forest's prediction is a ratio of
#' two sums over its trees, and its values are those of the numerator less `baseline` times the
#' denominator, divided by the row's own denominator.
#'
#' @param fit A linear, penalised, stepwise or subset fit, a tree or a forest. It needs its training
#'   data, so it cannot be [slim()].
#' @param newdata A data frame or a matrix. By default, the training data.
#' @param offset As in [predict()][predict.honestfit_fit].
#' @param ... Not used.
#' @return A matrix of rows by terms. Each row and the attribute `baseline` add up to that row's
#'   prediction, on the link scale for a linear fit. Two classes give the matrix of the second, and
#'   more give a list with a matrix for each. `shapviz::shapviz(result, X = newdata, baseline =
#'   attr(result, "baseline"))` takes it as it is.
#'
#'   `plot()` has the types `"rows"`, a point for each row and term, and `"row"`, the steps from the
#'   baseline to the prediction of one `row`, which is the default for a single row. Both take
#'   `top`, the number of terms to draw, and for several classes `class`.
#' @references Lundberg and others (2020). From local explanations to global understanding with
#'   explainable AI for trees. \doi{10.1038/s42256-019-0138-9}
#' @seealso [var_importance()], [partial_dependence()]
#' @examples
#' set.seed(1)
#' shares <- contributions(fit_forest(mpg ~ ., mtcars))
#' shares
#' plot(shares)
#' plot(shares, "row", row = "Fiat 128")
#' @export
contributions <- function(fit, newdata = NULL, ..., offset = NULL) {
  fit <- as_current_fit(fit)
  check_dots(...length(), ...names())
  learner <- learner_of(fit$recipe)
  explain <- if (learner$linear) linear_contributions else learner$contributions
  if (is.null(explain)) {
    fail(c(
      "A {fit$recipe$label} fit has no exact Shapley values.",
      i = "Use {.fn var_importance} or {.fn partial_dependence}."
    ))
  }
  new <- read_new_rows(fit, newdata, rlang::enquo(offset))
  if (new$rows == 0L) fail("{.arg newdata} has no rows.")
  labels <- fit$recipe$spec$labels
  check_memory(40 * new$rows * length(labels) * (length(fit$levels) + 1), "These contributions")
  explained <- explain(fit, new)
  shared <- list(
    dimnames = list(
      as.character(row_names(new$table)), c(labels, if (!is.null(new$offset)) "(offset)")
    ),
    outcome = outcome_name(fit$recipe$spec), inputs = term_values(fit$recipe$spec, new$x)
  )
  parts <- Map(function(values, baseline, measure) {
    own <- list(
      baseline = baseline, measure = measure, class = c(contributions_class, "matrix", "array")
    )
    do.call(structure, c(list(matrix(values, new$rows)), shared, own))
  }, explained$values, explained$baselines, explained$measures)
  if (length(parts) == 1L) {
    return(parts[[1L]])
  }
  structure(parts, names = fit$levels, class = c(contributions_class, "list"))
}

contributions_class <- "honestfit_contributions"

# By term, the one column that it reads, or NULL.
term_values <- function(spec, x) {
  lapply(term_inputs(spec), function(at) {
    column <- if (length(at) == 1L && !is_sparse(x)) input_columns(x, at)[[1L]]
    if (NCOL(column) == 1L) column
  })
}

# This and a learner's own `contributions()` give, for each output, a matrix of `values`, its
# baseline and what it measures.
linear_contributions <- function(fit, new) {
  train <- regression_training(fit)
  coefficients <- chosen_coefficients(fit)
  coefficients[is.na(coefficients)] <- 0
  active <- which(rowSums(coefficients[-1L, , drop = FALSE] != 0) > 0)
  mean_of <- function(x) as.vector(crossprod(x, train$weights)) / sum(train$weights)
  means <- mean_of(design_matrix(train$design, active)) + (train$origin$x[active] %||% 0)
  centred <- t(design_matrix(new_design(fit, new$x, new$rows), active)) - means
  terms <- train$design$assign[active]
  offset <- if (!is.null(train$offset)) mean_of(train$offset) + sum(train$origin$offset)
  values <- lapply(seq_len(ncol(coefficients)), function(k) {
    by_term <- matrix(0, new$rows, length(train$spec$labels))
    by_term[, unique(terms)] <- t(rowsum(centred * coefficients[active + 1L, k], terms, FALSE))
    cbind(by_term, if (!is.null(offset)) new$offset - offset)
  })
  levels <- if (ncol(coefficients) > 1L) fit$levels else fit$levels[2L]
  list(
    values = values,
    baselines = crossprod(coefficients[c(1L, active + 1L), , drop = FALSE], c(1, means))[, 1L] +
      sum(offset),
    measures = paste0("Linear predictor for ", levels %||% outcome_name(train$spec))
  )
}

tree_contributions <- function(fit, new) {
  train <- fit_training(fit)
  settings <- fit$recipe$settings
  training <- tree_problem(train, settings)
  # A single tree has every row once.
  if (is.null(settings$replace)) settings[c("replace", "sample_fraction")] <- list(FALSE, 1)
  bagging <- forest_bagging(train, settings)
  terms <- length(train$spec$labels)
  baselines <- NULL
  values <- predict_designs(fit, new, function(fit, design) {
    sums <- from_core(forest_shapley(
      fit$model$trees, training, tree_predictors(design, training$classes), bagging, design$assign,
      terms, train$threads
    ))
    shares <- share_ratio(sums, fit, design$rows)
    baselines <<- shares$baselines
    shares$values
  })
  kept <- if (length(fit$levels) == 2L) 2L else seq_along(baselines)
  measures <- if (is.null(fit$levels)) {
    paste("Predicted", family_of(train)$measure %||% outcome_name(train$spec))
  } else {
    paste("Probability of", fit$levels)
  }
  list(
    values = lapply(kept, function(k) values[, (k - 1L) * terms + seq_len(terms), drop = FALSE]),
    baselines = baselines[kept], measures = measures[kept]
  )
}

# A prediction is a sum over trees, divided by their votes. From the Shapley values of those `sums`,
# the `values` of the prediction, as a matrix of rows by terms and then outputs, and its
# `baselines`.
share_ratio <- function(sums, fit, rows) {
  model <- fit$model
  # The first row is the worth of the empty set, and a column is an output.
  above <- rbind(sums$baselines, matrix(sums$values, ncol = length(sums$baselines)))
  outputs <- max(model$classes, 1L)
  below <- c(length(model$trees), numeric(nrow(above) - 1L))
  if (ncol(above) > outputs) below <- above[, outputs + 1L]
  above <- above[, seq_len(outputs), drop = FALSE] * (model$slope %||% 1)
  if (outputs < length(fit$levels)) above <- cbind(below - above, above)
  if (!is.null(model$class_weights)) {
    above <- above * rep(model$class_weights, each = nrow(above))
    below <- rowSums(above)
  }
  baselines <- unname(above[1L, ] / below[1L])
  totals <- below[1L] + rowSums(matrix(below[-1L], rows))
  values <- above[-1L, , drop = FALSE] - outer(below[-1L], baselines)
  list(values = matrix(values, rows) / totals, baselines = baselines)
}

#' @export
print.honestfit_contributions <- function(x, ..., rows = 10) {
  rows <- check_number(rows, 1, whole = TRUE)
  for (part in if (is.list(x)) x else list(x)) {
    write_lines(sprintf(
      "%s: each row adds to a baseline of %s", attr(part, "measure"),
      format_number(attr(part, "baseline"))
    ))
    print(signif(part[seq_len(min(nrow(part), rows)), , drop = FALSE], 3L))
    if (nrow(part) > rows) cat("... and ", count_of(nrow(part) - rows, "more row"), "\n", sep = "")
  }
  invisible(x)
}

#' @export
tidy.honestfit_contributions <- function(x, ...) {
  if (is.list(x)) {
    parts <- Map(cbind, class = lapply(names(x), factor, names(x)), lapply(x, tidy))
    return(do.call(rbind, unname(parts)))
  }
  new_frame(list(
    .row = as.vector(row(x)), term = as.character(colnames(x)[col(x)]), contribution = as.vector(x)
  ))
}
