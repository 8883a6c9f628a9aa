#' Plot a fit or a result
#'
#' `autoplot()` returns a ggplot. `plot()` draws it and returns it invisibly.
#'
#' @section Types:
#' The first type that applies is the default. Every fit also has the [assumption_plots] that suit
#' it, and each result's help page lists its own types.
#' * Penalised fits: `"tuning"` (training and validation error against lambda; for a relaxed fit,
#'   validation error for each gamma), `"path"` (the penalised coefficients, or a group lasso's
#'   sets, with `labels = 7` of them named), and `"alpha"` if that was tuned.
#' * Steps and subsets: `"tuning"` (the criterion against size), `"criteria"` and `"path"`.
#' * Nearest neighbours: `"tuning"`.
#' * Trees: `"tree"`, `"tuning"` and `"importance"`.
#' * Forests: `"error"`, `"importance"` and `"tuning"`.
#'
#' @param object,x A honestfit fit, or a result such as that of [assess()].
#' @param type A string: which plot to make.
#' @param ... Settings of that plot.
#' @return A ggplot.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., mtcars)
#' plot(fit)
#' plot(fit, type = "path")
#' @export
autoplot.honestfit_fit <- function(object, type = NULL, ...) {
  object <- as_current_fit(object)
  draw_type(learner_of(object$recipe)$plots(object), object, type, ...)
}

# `plots` is a named list of `function(object, settings)`, the default first.
draw_type <- function(plots, object, type, ...) {
  draw <- plots[[check_choice(type %||% names(plots)[1L], names(plots), "type")]]
  check_dots(...length(), ...names(), names(formals(draw))[-1L], fn = function(type) NULL)
  draw(object, ...)
}

#' @rdname autoplot.honestfit_fit
#' @export
plot.honestfit_fit <- function(x, type = NULL, ...) {
  picture <- autoplot(x, type = type, ...)
  print(picture)
  invisible(picture)
}

#' @rdname autoplot.honestfit_fit
#' @export
plot.honestfit_result <- plot.honestfit_fit
