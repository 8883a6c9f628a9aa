#' Cross-validate a whole procedure, or compare several
#'
#' Each learner's whole recipe (imputing, encoding, scaling, selecting and tuning) is run again on
#' every training part, so the estimate is of the procedure and nothing leaks from the held-out
#' rows. All learners meet the same rows and folds: the rows that every one of them can use.
#'
#' The standard error is that of the folds' scores. Stratified folds are more alike than samples
#' are, so with them it is at least what the rows alone would give.
#'
#' A learner that fails in a fold is named in a warning with its error, and gets `NA`; the others'
#' results are kept. Leave-one-out for least squares uses the leverages, where that is exact.
#'
#' @section Learners:
#' A learner is one of
#' * a honestfit fit, whose recipe is reused;
#' * a formula, short for [fit_linear()] with the fits' weights and groups;
#' * a `function(data)` that returns a honestfit fit, an [lm()], [glm()] or `coxph()` model, or a
#'   `function(newdata)` that gives numbers or class probabilities. If no learner but such functions
#'   is given, and no `outcome`, the first is run once on all rows to learn the outcome's name.
#'
#' @section Parallel work:
#' Folds, replicates and blocks of a large forest's trees run on the [future::plan()] that is set,
#' with the same result as in sequence. A worker uses no more threads than future grants it cores.
#' honestfit must be installed wherever a worker runs.
#'
#' ```r
#' future::plan(future::multisession, workers = 4)                   # this machine
#' future::plan(future::cluster, workers = c("node1", "node2"))      # machines reached by ssh
#' future::plan(future.batchtools::batchtools_slurm, workers = 20,   # Slurm jobs
#'              resources = list(walltime = 3600, memory = 4096))
#' ```
#'
#' @param ... Learners, named or not, or one list of them.
#' @param learner A learner.
#' @param data A data frame, or [chunks()]. By default, the fits' own.
#' @param folds A count, `"loo"`, a vector of fold ids, a plan from [cv_folds()], [cv_holdout()]
#'   or [cv_time()], or an rsample `rset`. If a fit was tuned by time, the default is its plan.
#' @param metric The name of a metric or a function, as listed in [assess()]. The default is
#'   `"mse"` for numbers, `"deviance"` for counts, `"brier"` for classes and `"concordance"` for
#'   survival times.
#' @param outcome A string: the outcome's column, where no learner names it.
#' @param weights,groups A vector or a bare column name, in place of the fits' own. The weights
#'   serve the metric and the formulas. Groups are held out whole, in tuning too.
#' @return A data frame with a row for each learner: `model`, `metric`, `train` (the mean over the
#'   training parts), `estimate`, `std.error`, and `difference` and `difference.se`, which are
#'   paired against the best learner. [augment()] gives the out-of-fold predictions, and
#'   [assess()] every metric and plot of them. `plot()` has the types `"error"` and `"difference"`.
#' @examples
#' set.seed(1)
#' lasso <- fit_lasso(mpg ~ ., mtcars)
#' cross_validate(lasso, folds = 5)
#' compare_fits(lasso, weight = mpg ~ wt, own = function(data) lm(mpg ~ hp, data), folds = 5)
#' @export
compare_fits <- function(..., data = NULL, folds = 10, metric = NULL, outcome = NULL,
                         weights = NULL, groups = NULL) {
  learners <- collect_learners(rlang::list2(...), as.list(substitute(list(...)))[-1L])
  quosures <- list(weights = rlang::enquo(weights), groups = rlang::enquo(groups))
  folds <- if (!missing(folds)) check_folds(folds)
  compare_learners(learners, data, outcome, quosures, folds, metric)
}

#' @rdname compare_fits
#' @export
cross_validate <- function(learner, data = NULL, folds = 10, metric = NULL, outcome = NULL,
                           weights = NULL, groups = NULL, ...) {
  check_dots(...length(), ...names())
  check_learner(learner, "")
  learners <- collect_learners(list(learner), list(substitute(learner)))
  quosures <- list(weights = rlang::enquo(weights), groups = rlang::enquo(groups))
  folds <- if (!missing(folds)) check_folds(folds)
  compare_learners(learners, data, outcome, quosures, folds, metric)
}

check_folds <- function(folds) folds %||% fail("{.arg folds} cannot be NULL here.")

# `folds` is NULL for the default.
compare_learners <- function(learners, data, outcome, roles, folds, metric) {
  has_scan <- vapply(learners, function(fit) is_fit(fit) && !is.null(fit$scan), NA)
  if (if (is.null(data)) any(has_scan) else is_chunks(data)) {
    return(compare_on_chunks(learners, data, outcome, roles, folds, metric))
  }
  folds <- folds %||% own_time_plan(learners, data) %||% 10
  run_comparison(new_contest(learners, data, outcome, roles, folds), metric)
}

run_comparison <- function(contest, metric) {
  judged <- contest$judged
  contest$metric <- check_metric(metric, family_of(judged), linear = FALSE)
  given <- contest$given_folds
  contest$given_folds <- NULL
  judged$draws <- slice_rows(given$draws, judged$rows)
  judged$strata <- role_values(given$strata, contest$table, "strata")[judged$rows]
  judged$fold_ids <- slice_rows(check_fold_ids(given$fold_ids, nrow(contest$table)), judged$rows)
  judged$order <- role_values(given$order, contest$table, "order")[judged$rows]
  check_fold_count(given$plan, judged)
  if (given$plan$kind == "time") {
    times <- row_times(given$plan, judged)
    contest$entrants <- lapply(contest$entrants, tune_by_time, given$plan, times)
  }
  contest$unused <- nrow(contest$table) - length(judged$rows)
  contest$table <- NULL
  with_new_seed(function(seed) {
    contest$seed <- seed
    contest$folds <- with_stream(seed, 0L, draw_folds(given$plan, judged))
    if (identical(metric, "auc")) check_auc_folds(judged, contest$folds)
    contest$known <- lapply(contest$entrants, leave_one_out_shortcut, contest)
    attempts <- by_learner(map_tasks(length(contest$folds), run_fold, contest, "Cross-validating"))
    summarise_comparison(contest, attempts)
  })
}

check_auc_folds <- function(judged, folds) {
  classes <- length(family_of(judged)$levels(judged$y))
  score_estimates("auc", scored_rows(judged, folds), array(0, c(sum(lengths(folds)), 1L, classes)))
}

# For each entrant, an attempt at its held-out `predictions`, what the family has `assessed` beside
# them, its `probe` for `noise_share()`, and its `train` score.
run_fold <- function(fold, contest) {
  held_out <- contest$folds[[fold]]
  Map(function(entrant, known) {
    if (!is.null(known) && !is.na(known$predictions[held_out])) {
      return(list(value = lapply(known, `[`, held_out)))
    }
    attempt({
      rows <- fold_training(contest$folds, fold, row_count(contest$judged))
      trained <- train_entrant(entrant, contest, rows, derive_seed(contest$seed, fold))
      list(
        predictions = trained$predict(held_out), assessed = trained$assessed(held_out),
        probe = if (shares_training(contest$folds)) trained$predict(probe_rows(contest$judged)),
        train = training_score(trained, entrant, contest, rows)
      )
    })
  }, contest$entrants, contest$known)
}

training_score <- function(trained, entrant, contest, rows) {
  judged <- contest$judged
  is_alike <- identical(entrant$dataset[c("weights", "family")], judged[c("weights", "family")])
  known <- if (is_alike) known_training_score(trained$model, contest$metric)
  if (!is.null(known)) {
    return(known)
  }
  predictions <- trained$predict(rows)
  known <- which(stats::complete.cases(predictions))
  train <- c(slice_dataset(judged, rows[known]), list(metric = contest$metric))
  tryCatch(
    training_scores(train, as_estimates(slice_rows(predictions, known))),
    honestfit_error = function(error) NA_real_
  )
}

# The training score that a fit has computed already, or NULL.
known_training_score <- function(fit, metric) {
  score <- fit$tuning$train[fit$tuning$chosen]
  if (identical(fit$recipe$metric, metric) && !is.na(score)) score
}

# By row, what leaving it out of a least-squares fit gives, or NULL where only refitting is exact.
leave_one_out_shortcut <- function(entrant, contest) {
  recipe <- entrant$recipe
  is_least_squares <- !is.null(recipe) && family_of(recipe)$least_squares
  shortcut <- if (is_least_squares) learner_of(recipe)$leave_one_out
  is_left_out <- all(lengths(contest$folds) == 1L) && is.null(attr(contest$folds, "training"))
  if (is.null(shortcut) || !is_left_out || recipe$na == "impute") {
    return(NULL)
  }
  fit <- attempt(run_recipe(recipe, entrant$dataset, contest$seed))$value
  if (is.null(fit) || !has_fixed_span(fit)) {
    return(NULL)
  }
  predictions <- shortcut(fit)
  list(
    predictions = predictions, train = leave_one_out_training(fit, predictions, contest),
    # What leaving a row out does to all the fitted values, as a sum of squares, less their level's.
    moved = (fitted_response(fit) - predictions - (fit$data$y - predictions) / fit$nobs) *
      (fit$data$y - predictions)
  )
}

# Whether the model's columns span the same space on any rows: knots move with the rows, while
# poly() and scale() beside an intercept only change the basis.
has_fixed_span <- function(fit) {
  spec <- fit$recipe$spec
  frozen <- lapply(fit$blueprint$calls, without_types)
  learned <- which(!as.logical(Map(identical, spec$calls, frozen)))
  is_basis <- function(expr) {
    rlang::is_call(expr, c("poly", "scale")) && !any(vapply(as.list(expr)[-1L], is.call, NA))
  }
  interacting <- unlist(spec$terms[lengths(spec$terms) > 1L])
  length(learned) == 0L ||
    (spec$intercept && !any(vapply(frozen, is_bound, NA)) &&
      all(vapply(spec$calls[learned], is_basis, NA)) &&
      !any(spec$call_at[learned] %in% interacting))
}

# Without a row, the RSS falls by the product of its residual and its leave-one-out residual. For
# other metrics the score of the fit to all rows stands in.
leave_one_out_training <- function(fit, predictions, contest) {
  y <- contest$judged$y
  fitted <- fitted_response(fit)
  weights <- row_weights(contest$judged)
  if (identical(contest$metric, "mse") && identical(weights, row_weights(fit$data))) {
    rss <- sum(weights * (y - fitted)^2) - weights * (y - fitted) * (y - predictions)
    return(rss / (sum(weights) - weights))
  }
  whole <- list(predict = function(rows) fitted)
  rep(training_score(whole, list(), contest, seq_along(y)), length(y))
}

summarise_comparison <- function(contest, attempts) {
  errors <- report_learners(attempts, "fold")
  working <- setdiff(names(attempts), names(errors))
  gather <- function(own, field) lapply(own, function(one) one$value[[field]])
  predictions <- lapply(attempts[working], function(own) {
    parts <- gather(own, "predictions")
    if (is.matrix(parts[[1L]])) do.call(rbind, parts) else unlist(parts)
  })
  scores <- score_together(predictions, contest)
  scores$train <- vapply(
    attempts[working], function(own) mean(unlist(gather(own, "train")), na.rm = TRUE), 0
  )
  scores$lost <- scores$lost + contest$unused
  judged <- contest$judged
  new_comparison(
    names(attempts), errors, scores, contest$metric, judged$name,
    describe_folds(contest$folds, row_count(judged)),
    predictions = predictions, judged = judged, folds = contest$folds,
    noise = lapply(attempts[working], noise_share, contest),
    assessed = lapply(attempts[working], function(own) stack_assessed(gather(own, "assessed")))
  )
}

# `scores` are those of the learners that had no `errors`, with their `train` scores, and how many
# `rows` were scored and were `lost`. `how` describes the folds, and `...` are attributes.
new_comparison <- function(names, errors, scores, metric, outcome, how, ...) {
  best <- which.min(metric_sign(metric) * scores$estimate)
  if (length(best) == 0L) fail("The metric is not a number for any learner.")
  at <- match(names, setdiff(names, names(errors)))
  paired <- unit_error(scores$by_unit - scores$by_unit[, best], scores$unit_weights, scores$folds)
  new_result(
    list(
      model = names, metric = rep(metric_label(metric), length(at)),
      train = unname(undefined_as_na(scores$train))[at], estimate = scores$estimate[at],
      std.error = scores$std.error[at], difference = (scores$estimate - scores$estimate[best])[at],
      difference.se = paired[at]
    ),
    "comparison",
    sprintf("Held-out error for %s on %s, by %s", outcome, count_of(scores$rows, "row"), how),
    c(
      if (length(at) > 1L) "Differences are from the best learner, paired by fold.",
      if (scores$lost > 0L) {
        paste("Left out, as not every learner can use them:", count_of(scores$lost, "row"))
      },
      failure_notes(errors)
    ),
    errors = errors, metric = metric, ...
  )
}

# The places of the held-out rows that every learner predicted (`known`), and their `folds`.
shared_predictions <- function(predictions, folds) {
  known <- do.call(stats::complete.cases, unname(predictions))
  if (!any(known)) fail("No held-out row was predicted by every learner.")
  kept <- split(unlist(folds)[known], rep(seq_along(folds), lengths(folds))[known])
  attributes(kept) <- attributes(folds)[c("repeats", if (is_stratified(folds)) "stratified")]
  list(known = which(known), folds = kept)
}

# Scores every learner on the rows that all of them predicted.
score_together <- function(predictions, contest) {
  folds <- contest$folds
  shared <- shared_predictions(predictions, folds)
  known <- shared$known
  scored <- reported_rows(contest$judged, shared$folds)
  estimates <- unlist(lapply(predictions, slice_rows, known), use.names = FALSE)
  classes <- ncol(predictions[[1L]]) %||% 0L
  estimates <- if (classes == 0L) {
    matrix(estimates, length(known))
  } else {
    aperm(array(estimates, c(length(known), classes, length(predictions))), c(1L, 3L, 2L))
  }
  rows <- length(unique(unlist(shared$folds)))
  c(
    reported_scores(contest$metric, scored, estimates),
    list(folds = scored$folds, rows = rows, lost = length(unique(unlist(folds))) - rows)
  )
}

# What `judge()` put beside a response is for the metric alone.
plain_response <- function(judged, family) if (family$classes) judged else as.matrix(judged)[, 1L]

#' Out-of-fold predictions
#'
#' @param x A result of [cross_validate()] or [compare_fits()].
#' @param ... Not used.
#' @param threshold For two classes, a number: `.fitted` is the second where its probability is
#'   above this.
#' @return A data frame with a row for each learner and each time that a row was held out: `model`,
#'   `.row` (its number in the data), `.fold`, `.truth`, `.fitted`, and `.resid` or a `.prob_`
#'   column for each class.
#' @examples
#' set.seed(1)
#' head(augment(cross_validate(mpg ~ wt, mtcars)))
#' @export
augment.honestfit_comparison <- function(x, ..., threshold = NULL) {
  check_dots(...length(), ...names())
  x <- with_predictions(x)
  judged <- attr(x, "judged")
  folds <- attr(x, "folds")
  order <- order(unlist(folds))
  rows <- unlist(folds)[order]
  y <- slice_rows(judged$y, rows)
  family <- family_of(judged)
  like_fit <- list(
    recipe = judged["family"], levels = family$levels(y), ordered = is.ordered(y),
    reference = list(centre = 0)
  )
  predictions <- attr(x, "predictions")
  parts <- lapply(intersect(x$model, names(predictions)), function(name) {
    response <- slice_rows(plain_response(predictions[[name]], family), order)
    new_frame(c(
      list(
        model = rep(name, length(rows)), .row = judged$rows[rows],
        .fold = rep(seq_along(folds), lengths(folds))[order]
      ),
      family$shown(y), prediction_columns(response, like_fit, threshold),
      if (is.null(dim(y)) && !family$classes) list(.resid = y - response)
    ))
  })
  do.call(rbind, parts)
}
