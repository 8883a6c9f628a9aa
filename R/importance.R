#' The importance of each term
#'
#' How much worse a fit predicts rows that it has not seen when a term's values are spoiled. That is
#' association in the fitted model, not cause. A bystander that is correlated with a true cause
#' scores by permutation; conditional importance asks what a term adds that the others cannot
#' supply.
#'
#' @section Types:
#' * `"permutation"`, the default except for trees: the rise in the held-out loss when the term's
#'   values are shuffled among the rows. For a forest without `newdata` it is the rise in each
#'   tree's out-of-bag loss, averaged over the trees, as in ranger. That loss is the squared error,
#'   the Brier score (for pure leaves, the error rate), or for survival times Poisson's deviance.
#' * `"conditional"`: the rise in `metric` when the term's values are swapped only among rows that
#'   the other predictors make alike. Each of its columns is predicted from the others by least
#'   squares, a small forest, or both, whichever does best, and rows with the nearest predictions
#'   exchange their residuals. Two near copies of one signal both score little: join them in `sets`.
#' * `"impurity"`, for trees (their default) and forests: the decrease in the residual sum of
#'   squares, the Gini impurity or the entropy, summed over the term's splits and averaged over the
#'   trees. It favours predictors with many values, even if they are noise. Weights are scaled to a
#'   mean of 1.
#' * `"corrected"`, for forests: impurity with that bias removed. A second forest is grown with a
#'   shuffled copy of every predictor, and each copy's importance is subtracted from its
#'   original's. Noise then scores zero on average. The fit itself is not changed.
#'
#' The held-out rows are `newdata` if it is given, and a forest's out-of-bag rows. Any other fit is
#' made again, tuning and all, without each of `folds`, and judged on the rows left out. If terms
#' share a column, as `x` and `x:z` do, the result has a row for each column in place of each term.
#' The shuffles come from the fit's seed, so asking twice gives the same answer.
#'
#' @section What the p-values test:
#' The hypothesis is about this model's error: that spoiling the term does not raise it. A small
#' p-value says that the model uses the term to advantage. By permutation, a bystander passes that
#' test. Conditionally it does not, unless it helps the model, as one that is a curved function of
#' the true causes can. The test is one-sided, on the paired losses of the rows, or of the groups.
#' Rows share their training data and lend each other values, so the plain standard error is too
#' small, and is multiplied by the square root of 2.
#'
#' @inheritParams assess
#' @param fit A honestfit fit; or a parsnip fit or a workflow with that engine, whose terms are the
#'   columns that its preprocessor makes.
#' @param type A string: `"permutation"`, `"conditional"`, `"impurity"` or `"corrected"`.
#' @param newdata A data frame or a matrix of rows that the fit has not seen, with their outcome.
#' @param times A whole number: how often each term is shuffled.
#' @param metric A string or a function, as in [assess()]. By default, the fit's.
#' @param sets Terms to shuffle together: a named list of terms, or a label for each term. A term
#'   that is in no set, or has the label `NA`, stays on its own.
#' @param by_class `TRUE` for the importance to the rows of each class.
#' @param folds A whole number: the folds of a fit that has no out-of-bag rows. If it was tuned on
#'   fold ids or an `rset`, those are used; if by time, so are these.
#' @param adjust A string: the method of [p.adjust()].
#' @return A data frame `term`, `importance`, `mc.error`, the most important term first. `mc.error`
#'   is the standard error from the finite number of trees or shuffles, and says only whether there
#'   were enough. Permutation and conditional importance also have `std.error`, `p.value` and
#'   `p.adjusted`, and with `by_class` a first column `class`.
#'
#'   `plot()` draws the first `top = 20` terms with intervals of `level = 0.95`. Beside conditional
#'   importance it draws that of plain shuffles, by the same metric.
#' @references Nembrini, Koenig and Wright (2018). The revival of the Gini importance?
#'   \doi{10.1093/bioinformatics/bty373}
#' @seealso [contributions()], [partial_dependence()]
#' @examples
#' set.seed(1)
#' forest <- fit_forest(mpg ~ ., mtcars)
#' var_importance(forest, sets = list(engine = c("cyl", "disp", "hp")))
#' plot(var_importance(forest, "conditional"))
#' var_importance(forest, "corrected")
#'
#' var_importance(fit_knn(Species ~ ., iris), by_class = TRUE)
#' @export
var_importance <- function(fit, type = NULL, ..., newdata = NULL, y = NULL, weights = NULL,
                           offset = NULL, times = 10, metric = NULL, sets = NULL, by_class = FALSE,
                           folds = 5, adjust = "holm") {
  unwrapped <- unwrap_fit(fit, newdata, y)
  fit <- as_current_fit(unwrapped$fit, "fit")
  check_dots(...length(), ...names())
  if (is.data.frame(type)) fail("Give the new rows by name, as {.code newdata =}.")
  given <- names(match.call())
  learner <- learner_of(fit$recipe)
  own <- if (is.null(newdata)) learner$importance
  types <- union(names(own), c("permutation", "conditional"))
  type <- check_choice(type %||% types[1L], types, "type")
  request <- list(
    sets = settle_sets(list(sets = check_sets(sets)), fit$recipe$spec)$sets,
    by_class = check_by_class(by_class, fit), adjust = check_choice(adjust, stats::p.adjust.methods)
  )
  if (is.null(newdata)) check_unused(given, c("y", "weights", "offset"), "only with `newdata`")
  if (!is.null(newdata) || !is.null(learner$out_of_bag)) {
    check_unused(given, "folds", "only where no other rows are held out")
  }
  if (!is.null(own[[type]])) {
    unused <- setdiff(c("times", "metric", "folds", names(request)), names(formals(own[[type]])))
    check_unused(given, unused, "only with `newdata` or another `type`")
    return(do.call(own[[type]], c(list(fit), request[!names(request) %in% unused])))
  }
  request$times <- check_number(times, 1, 1e5, whole = TRUE)
  request$metric <- check_metric(metric %||% fit$recipe$metric, family_of(fit$recipe), FALSE)
  judge <- if (!is.null(newdata)) {
    new_rows_judge(fit, read_test_rows(
      fit, unwrapped$newdata, unwrapped$y, rlang::enquo(weights), rlang::enquo(offset)
    ))
  } else if (!is.null(learner$out_of_bag)) {
    out_of_bag_judge(fit)
  } else {
    out_of_fold_judge(fit, check_number(folds, 2, whole = TRUE))
  }
  held_out_importance(fit, judge, type, request)
}

check_unused <- function(given, arguments, when) {
  unused <- intersect(given, arguments)
  if (length(unused) > 0L) fail("{.arg {unused}} {?is/are} used {when}.")
}

check_by_class <- function(by_class, fit) {
  family <- family_of(fit$recipe)
  if (check_flag(by_class) && !(family$classes && is.null(family$expand))) {
    fail("{.arg by_class} needs an outcome with one class in each row.")
  }
  by_class
}

# Named lists of positions: the `sets`, and then those of `singles` that no set touches.
with_sets <- function(singles, sets) {
  owner <- rep(seq_along(singles), lengths(singles))
  all <- c(sets, singles[!seq_along(singles) %in% owner[unlist(singles) %in% unlist(sets)]])
  stats::setNames(all, make.unique(as.character(names(all)), " "))
}

# Places among the scored outcomes `y`: all of them, or each class's.
importance_parts <- function(y, by_class) {
  if (by_class) split.default(seq_along(y), y, drop = TRUE) else list(seq_len(NROW(y)))
}

# `values` has each term's `importance`, `mc.error`, and the plain `std.error` from `units` rows or
# groups. Those share their training rows, which doubles the variance if the term is noise.
test_importance <- function(values, units) {
  values$std.error <- sqrt(2) * values$std.error
  ratio <- values$importance / values$std.error
  ratio[is.nan(ratio)] <- -Inf
  values$p.value <- stats::pt(ratio, max(units - 1, 1), lower.tail = FALSE)
  values
}

# `parts` is a list of the columns for `terms`: one, or a named one for each class. `measure` says
# what they are.
new_importance <- function(fit, parts, terms, kind, measure, notes = NULL, adjust = NULL) {
  columns <- join_parts(lapply(unname(parts), function(values) {
    lapply(
      c(list(term = as.character(terms)), values), `[`, order(values$importance, decreasing = TRUE)
    )
  }))
  if (!is.null(names(parts))) {
    columns <- c(
      list(class = factor(rep(names(parts), each = length(terms)), names(parts))), columns
    )
  }
  if (!is.null(adjust)) {
    columns$p.adjusted <- stats::p.adjust(columns$p.value, adjust)
    notes <- c(
      notes, importance_hypotheses[[kind]], paste0("p.adjusted is by the method \"", adjust, "\".")
    )
  }
  outcome <- outcome_name(fit$recipe$spec)
  new_result(
    columns, "importance", sprintf("%s importance for %s: the %s", kind, outcome, measure), notes,
    kind = kind, measure = measure, outcome = outcome
  )
}

importance_hypotheses <- c(
  Permutation = paste(
    "A small p-value says that this model's error rises without the term, which a correlated",
    "bystander passes too: see type = \"conditional\"."
  ),
  Conditional = paste(
    "A small p-value says that this model's error rises without the part of the term that the",
    "others cannot supply. It is no proof of a cause."
  )
)
