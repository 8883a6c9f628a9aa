#' How often each term is selected
#'
#' Runs the whole recipe again on random halves of the rows (or of the groups), and counts how often
#' each term ends up in the model. A term that comes and goes was selected by luck, or shares its
#' signal with a correlated one.
#'
#' @param fit A honestfit fit, a formula, or a `function(data)` that returns a honestfit fit or an
#'   [lm()] or [glm()] model.
#' @param times A whole number: how many halves to draw.
#' @param data A data frame. By default, the fit's own.
#' @param ... Not used. A misspelt argument is an error.
#' @return A data frame `term`, `frequency`, the most frequent first. It has a `plot()`.
#' @examples
#' set.seed(1)
#' selection_frequency(fit_lasso(mpg ~ ., mtcars, folds = 5), times = 20)
#' @export
selection_frequency <- function(fit, times = 100, data = NULL, ...) {
  check_dots(...length(), ...names())
  check_learner(fit, "")
  times <- check_number(times, 1, whole = TRUE)
  contest <- new_contest(collect_learners(list(fit), list(substitute(fit))), data, NULL, list())
  contest$table <- NULL
  with_new_seed(function(seed) {
    attempts <- map_tasks(times, select_on_half, c(contest, seed = seed), "Selecting on halves")
    report_attempts(attempts, names(contest$entrants), "half-sample", fatal = TRUE)
    selected <- unlist(lapply(attempts, `[[`, "value"))
    terms <- union(contest$entrants[[1L]]$recipe$spec$labels, selected)
    frequency <- tabulate(match(selected, terms), length(terms)) / times
    order <- order(frequency, decreasing = TRUE)
    new_result(
      list(term = as.character(terms[order]), frequency = frequency[order]), "selection_frequency",
      sprintf("Share of %s in which each term was selected", count_of(times, "half-sample"))
    )
  })
}

select_on_half <- function(index, contest) {
  seed <- derive_seed(contest$seed, index)
  half <- with_stream(seed, 0L, draw_folds(new_plan("holdout", prop = 0.5), contest$judged))[[1L]]
  attempt(model_terms(train_entrant(contest$entrants[[1L]], contest, half, seed)$model))
}

model_terms <- function(model) {
  if (is.function(model)) fail("A {.code function(newdata)} does not say which terms it uses.")
  if (is_fit(model)) {
    return(model$recipe$spec$labels[selected_positions(model)[[1L]]])
  }
  if (!is.null(model)) gsub("`", "", labels(stats::terms(model)), fixed = TRUE)
}
