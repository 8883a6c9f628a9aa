# Methods for gtsummary (through broom.helpers) and modelsummary (through parameters and
# performance). A table's numbers are those of `tidy()`.
# nolint start: object_name_linter.

# What a table needs to name variables and their levels, with no rows: the `terms`, and an empty
# model `frame` and `matrix`. Only the terms at the given positions are covered.
table_outline <- function(spec, blueprint, table, terms = seq_along(spec$terms)) {
  used <- sort(unique(unlist(spec$terms[terms])))
  if (length(used) > most_variables_in_terms) {
    return(NULL)
  }
  columns <- lapply(used, function(j) {
    levels <- blueprint$factors[[j]]$levels
    width <- length(blueprint$suffixes[[j]])
    numbers <- if (width > 0L) matrix(0, 0L, width) else double()
    if (is.null(levels)) numbers else factor(NULL, levels)
  })
  names(columns) <- spec$variables[used]
  kept <- blueprint$assign %in% terms
  blueprint$names <- blueprint$names[kept]
  blueprint$assign <- match(blueprint$assign[kept], terms)
  blueprint$factors[setdiff(seq_along(blueprint$factors), used)] <- list(NULL)
  list(
    labels = formula_labels(spec, terms), frame = list2DF(with_labels(columns, table)),
    matrix = as_model_matrix(matrix(0, 0L, sum(kept)), spec, blueprint)
  )
}

# `train` is from `terms_training()`, and may have more than the `terms` that the refit reports.
refit_outline <- function(fit, train, terms) {
  blueprint <- replace(train$blueprint, c("names", "assign"), train$design[c("names", "assign")])
  table_outline(fit$recipe$spec, blueprint, fit$data$table, terms)
}

outline_of <- function(x) {
  if (is_fit(x)) table_outline(x$recipe$spec, x$blueprint, x$data$table) else x$outline
}

has_rows <- function(fit) is_fit(fit) && !is.null(fit$data$table)

tested_rows <- function(x) if (is_fit(x)) x$model$complete$rows %||% x$nobs else x$rows

family_in <- function(x) family_of(if (is_fit(x)) x$recipe else x)

#' @exportS3Method broom.helpers::model_get_model_frame
model_get_model_frame.honestfit_fit <- function(model) {
  if (has_rows(model)) model.frame(model) else outline_of(model)$frame
}

#' @exportS3Method broom.helpers::model_get_model_frame
model_get_model_frame.honestfit_refit <- model_get_model_frame.honestfit_fit

#' @exportS3Method broom.helpers::model_get_model_matrix
model_get_model_matrix.honestfit_fit <- function(model, ...) outline_of(model)$matrix

#' @exportS3Method broom.helpers::model_get_model_matrix
model_get_model_matrix.honestfit_refit <- model_get_model_matrix.honestfit_fit

# A refit may report an interaction without its main effects, and keeps its own name for it.
#' @exportS3Method broom.helpers::model_get_terms
model_get_terms.honestfit_refit <- function(model) {
  labels <- model$outline$labels
  structure(terms(stats::reformulate(c("1", labels)), keep.order = TRUE), term.labels = labels)
}

#' @exportS3Method broom.helpers::model_get_coefficients_type
model_get_coefficients_type.honestfit_fit <- function(model) {
  types <- c(`odds ratio` = "logistic", `rate ratio` = "poisson", `hazard ratio` = "prop_hazard")
  ratio <- family_in(model)$ratio
  if (isTRUE(ratio %in% names(types))) types[[ratio]] else "generic"
}

#' @exportS3Method broom.helpers::model_get_coefficients_type
model_get_coefficients_type.honestfit_refit <- model_get_coefficients_type.honestfit_fit

# Counts by level need the rows. The method for the like model of stats or survival counts events.
#' @exportS3Method broom.helpers::model_get_n
model_get_n.honestfit_fit <- function(model) {
  if (!has_rows(model) || !is.null(model$model$complete)) {
    counts <- new_frame(list(term = character(), n_obs = double()))
    return(structure(counts, N_obs = tested_rows(model)))
  }
  family <- family_in(model)
  like <- if (family$free_level) "coxph" else if (family$by_class) "default" else "glm"
  if (like == "glm") model$y <- family$core(model$data$y)$y
  count <- utils::getS3method("model_get_n", like, envir = asNamespace("broom.helpers"))
  count(model)
}

#' @exportS3Method broom.helpers::model_get_n
model_get_n.honestfit_refit <- model_get_n.honestfit_fit

#' @exportS3Method broom.helpers::model_get_response
model_get_response.honestfit_fit <- function(model) {
  model[["y"]] %||% stats::model.response(model.frame(model))
}

# broom.helpers groups the rows of a multinomial model by `y.level`.
tidy_by_level <- function(x, ...) {
  table <- tidy(x, ...)
  names(table)[names(table) == "class"] <- "y.level"
  table
}

#' @exportS3Method gtsummary::tbl_regression
tbl_regression.honestfit_fit <- function(x, ..., tidy_fun = tidy_by_level) {
  fit <- testable_fit(x)
  table <- default_method("gtsummary", "tbl_regression")(fit, ..., tidy_fun = tidy_fun)
  with_source_note(table, c(
    if (fit$model$grouped || is_robust(fit)) fit$model$errors, describe_complete_rows(fit)
  ))
}

#' @exportS3Method gtsummary::tbl_regression
tbl_regression.honestfit_refit <- function(x, ..., conf.level = x$level, tidy_fun = tidy_by_level) {
  if (nrow(x$table) == 0L) fail("No term was selected, so there is no table to make.")
  table <- default_method("gtsummary", "tbl_regression")(
    x, ..., conf.level = conf.level, tidy_fun = tidy_fun
  )
  notes <- c(describe_refit(x), if (x$method != "naive") refit_guarantees(x))
  # The table has no column of adjusted p-values.
  with_source_note(table, notes[!startsWith(notes, adjusted_name(x$adjust))])
}

with_source_note <- function(table, notes) {
  if (length(notes) == 0L) {
    return(table)
  }
  note <- paste(sub("[.]?$", ".", notes), collapse = " ")
  neighbour("gtsummary", "modify_source_note")(table, note)
}

# parameters would otherwise compute tests of its own from the estimates and their errors.
#' @exportS3Method parameters::model_parameters
model_parameters.honestfit_fit <- function(model, ci = NULL, exponentiate = FALSE, vcov = NULL,
                                           vcov_args = NULL, ...) {
  level <- ci %||% model[["level"]] %||% 0.95
  table <- if (is.null(vcov)) {
    tidy(model, conf.int = TRUE, conf.level = level)
  } else {
    tests_under(model, vcov, vcov_args, level)
  }
  if (isTRUE(exponentiate)) {
    table <- shape_tests(table, TRUE, TRUE)
    if (!is.null(table$std.error)) table$std.error <- table$std.error * table$estimate
  }
  table$level <- rep(level, nrow(table))
  names <- c(
    term = "Parameter", estimate = "Coefficient", std.error = "SE", level = "CI",
    conf.low = "CI_low", conf.high = "CI_high", statistic = "Statistic", p.value = "p",
    p.adjusted = "p.adjusted", class = "Response"
  )
  names <- names[names(names) %in% names(table)]
  structure(
    new_frame(stats::setNames(c(table)[names(names)], names), "parameters_model"),
    ci = level, exponentiate = isTRUE(exponentiate), pretty_labels = column_labels(model)
  )
}

# By column, its name with each variable's label, as in "Clinic [b]".
column_labels <- function(model) {
  outline <- outline_of(model)
  variables <- names(outline$frame)
  titles <- vapply(variables, function(name) attr(outline$frame[[name]], "label") %||% name, "")
  relabel <- function(part) {
    at <- which(startsWith(part, variables))
    at <- at[which.max(nchar(variables[at]))]
    if (length(at) == 0L) {
      return(part)
    }
    level <- substring(part, nchar(variables[at]) + 1L)
    if (nzchar(level)) sprintf("%s [%s]", titles[[at]], level) else titles[[at]]
  }
  names <- as.character(colnames(outline$matrix))
  parts <- strsplit(names, "(?<!:):(?!:)", perl = TRUE)
  labels <- vapply(parts, function(own) paste(lapply(own, relabel), collapse = " * "), "")
  stats::setNames(labels, names)
}

#' @exportS3Method parameters::model_parameters
model_parameters.honestfit_refit <- model_parameters.honestfit_fit

# A linear fit's tests under a covariance that the user gave to parameters.
tests_under <- function(fit, covariance, arguments, level) {
  fit <- for_testing(fit)
  if (!is.matrix(covariance)) {
    covariance <- neighbour("insight", "get_varcov")(fit, vcov = covariance, vcov_args = arguments)
  }
  tests <- linear_parameters(fit)[c("class", "term", "estimate")]
  tests$std.error <- replace(
    tests$estimate, !is.na(tests$estimate), sqrt(diag(read_covariance(covariance, fit)))
  )
  tests$df <- rep(test_df(fit), length(tests$term))
  new_frame(t_tests(Filter(Negate(is.null), tests), level))
}

#' @exportS3Method performance::model_performance
model_performance.honestfit_fit <- function(model, ...) {
  figures <- if (is_fit(model) && has_tests(model)) glance_linear(for_testing(model), NULL)
  names <- c(AIC = "AIC", BIC = "BIC", r.squared = "R2", adj.r.squared = "R2_adjusted")
  names <- names[names(names) %in% names(figures)]
  shown <- stats::setNames(as.list(figures[names(names)]), names)
  new_frame(c(shown, nobs = tested_rows(model)), "performance_model")
}

#' @exportS3Method performance::model_performance
model_performance.honestfit_refit <- model_performance.honestfit_fit

# modelsummary formats only the figures that it knows.
#' @exportS3Method modelsummary::glance_custom
glance_custom.honestfit_fit <- function(x, ...) {
  if (!has_tests(x)) {
    tuned <- glance(x)
    if (isTRUE(is.finite(tuned[["estimate"]]))) {
      new_frame(stats::setNames(list(format_number(tuned$estimate)), paste("Tuning", tuned$metric)))
    }
  } else if (is_robust(x)) {
    new_frame(list(`Default errors` = if (x$model$grouped) "clustered" else "robust"))
  } else {
    new_frame(list(logLik = for_testing(x)$model$log_lik))
  }
}

#' @exportS3Method modelsummary::glance_custom
glance_custom.honestfit_refit <- function(x, ...) new_frame(list(Refit = x$method))

#' @exportS3Method insight::n_obs
n_obs.honestfit_fit <- function(x, ...) tested_rows(x)

#' @exportS3Method insight::get_varcov
get_varcov.honestfit_fit <- function(x, ...) {
  default_method("insight", "get_varcov")(for_testing(x), ...)
}

#' @exportS3Method insight::get_varcov
get_varcov.honestfit_refit <- get_varcov.honestfit_fit
# nolint end
