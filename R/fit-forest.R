#' Random forests and bagging
#'
#' Grows unpruned trees on bootstrap samples, choosing each split among `mtry` predictors drawn
#' afresh, and averages their predictions or class probabilities. Each row is also predicted by
#' the trees that did not see it, which gives an out-of-bag error with no further fitting.
#'
#' @section Splits:
#' Splits are exact: every cut of every candidate is considered, and the threshold lies half way
#' between the neighbouring values in the node. A tie goes to the candidate drawn first. A node
#' becomes a leaf if none of its candidates can split it.
#'
#' An unordered factor is split into two sets of levels, found in each node from that node's
#' in-bag rows alone. With `min_leaf = 1` the best of all sets is found for numbers, for two
#' classes, and for up to 8 levels. With more classes and more levels, the levels are cut along
#' the first principal component of their class shares. A level that the node lacks follows the
#' heavier side. An ordered factor keeps its order.
#'
#' A factor with many levels has many sets to choose from, and would win splits by chance. In a
#' node of n distinct rows, each level of a factor that is noise removes about 1/n of the impurity.
#' So when it is compared with other candidates, a factor's best split is charged that much for
#' each of the node's levels past the eighth. If a factor's levels have a natural order, making it
#' an ordered factor can lower the error further.
#'
#' The forest depends on the seed alone, not on the threads. Under a [future::plan()] with several
#' workers, a large forest is grown in blocks on them.
#'
#' @section Tuning:
#' By default, small pilot forests try the square root of the number of predictors, a third of them
#' and two thirds (past 144 predictors, 4 and 8 times the root). The root stays unless another
#' lowers the rows' out-of-bag loss by more than the standard error of that gain. The loss is the
#' squared error, the Brier score or Poisson's deviance, less the part that more trees would remove.
#' Unless `min_split` is given, one more pilot tries larger nodes, which suit noisy outcomes, by the
#' same rule. The forest is then grown on fresh samples, so the pilots' luck does not enter its
#' out-of-bag error. There are no pilots if `mtry` is given, or under 50 trees or 20 rows.
#'
#' @section Survival times:
#' For `Surv(time, status)`, trees are grown on the martingale residuals of the model with no
#' predictors, which are the scores of the log-rank test. A leaf holds the log of its events over
#' those expected, each with one event added. A forest's mean of these is multiplied by the slope of
#' a Cox regression on its out-of-bag values, and that is its log relative hazard. For curves, time
#' is cut into up to three periods with equal numbers of events, each with its own such slope and
#' baseline hazard. So differences in risk may fade or grow, but two curves never cross. Start-stop
#' rows and strata are not supported. See [outcomes] for the types and metrics.
#'
#' @section Other predictions:
#' [predict()][predict.honestfit_fit] has three more types, each a matrix with a row for each row.
#' * `"quantile"`, for numbers: a column for each of `probs`, by default 0.05, 0.5 and 0.95. They
#'   are quantiles of the training outcomes, each weighted by how often it shares the row's leaf
#'   (Meinshausen, 2006). They need the training data, so not a [slim()] fit.
#' * `"leaves"`: the number of the row's leaf in each tree, or `NA` if it has a new level.
#' * `"trees"`: each tree's prediction. That is a number, the probability of the second of two
#'   classes, the likeliest of several, or a log relative hazard.
#'
#' @section Missing values:
#' With `na = "keep"`, each split tries the node's missing values on either side of every cut, and
#' alone against all the rest. For a factor they are one more level. Where a node had none in
#' training, they follow its heavier side. So no row is dropped for a missing predictor, no
#' prediction is `NA`, and gaps that say something about the outcome are put to use.
#'
#' @section Weights:
#' `weights` act on the splits, on the leaves' values and on the mean over trees, in which each
#' leaf counts by the mean weight of its rows. So a heavy row pulls the predictions near it even
#' where leaves are pure, and sampling weights give the probabilities of the population. Weights
#' never act on the sampling, so every row is out of bag for some trees. With `groups`, whole
#' groups are drawn.
#'
#' `class_weights` multiply the forest's class probabilities, which are then scaled to add to 1.
#' This is the rule that costs least if missing a row of a class costs that class's weight, so
#' raising the weight of a class never lowers its recall at a given `mtry`. Predictions, fitted
#' values, the out-of-bag error and the choice among given values of `mtry` all use these
#' probabilities, with metrics that class weights do not weight. The trees themselves are those
#' grown without class weights, and so is the importance that is measured tree by tree.
#'
#' @inheritParams fit_lasso
#' @param trees A whole number: how many trees to grow.
#' @param mtry Whole numbers: how many predictors are candidates at each split. A factor counts
#'   once. All of them is bagging, and `"sqrt"` is the square root of their number, rounded down.
#'   By default it is tuned; see Tuning. Several values are each given a whole forest, and the best
#'   by the out-of-bag `metric` is kept.
#' @param split A string: the impurity for classes, `"gini"` or `"entropy"`. Numbers use the
#'   residual sum of squares.
#' @param min_split A whole number: the smallest node that may be split, in bootstrap draws. The
#'   default is 6 for numbers and 2 for classes. For survival times it is twice the square root of
#'   the number of rows, and at least 15.
#' @param min_leaf A whole number: the smallest leaf, in bootstrap draws.
#' @param max_depth A whole number: the most splits from the root to a leaf. By default, no limit.
#' @param replace `TRUE` to draw rows with replacement.
#' @param sample_fraction A number above 0 and at most 1: the draws for each tree, as a share of
#'   the rows or groups. The default is 1 with replacement and 0.632 without. `"balanced"` draws
#'   that share of the rarest class, and as many from each other class. This raises the recall of
#'   rare classes, and the probabilities are then not the population's.
#' @param class_weights Positive numbers, one for each class, by name or in the order of the
#'   levels; or `"balanced"`, which gives every class the same total weight. See Weights.
#' @param na What to do about missing predictors: `"keep"` lets each split learn where they go,
#'   `"omit"` drops those rows, `"impute"` fills in the training median or mode, and `"fail"` stops.
#'   Rows with a missing outcome are always dropped.
#' @return A fit of class `honestfit_forest`. Its [fitted()] values, [residuals()] and [assess()]
#'   without new data are out of bag. Its `plot()` has the types `"error"` (the out-of-bag error
#'   against the number of trees), `"importance"`, `"tuning"` if `mtry` was tuned, and the
#'   residual plots, such as `"residuals"`.
#' @references Meinshausen (2006). Quantile regression forests. *Journal of Machine Learning
#'   Research* 7, 983-999.
#' @seealso [var_importance()], [contributions()], [partial_dependence()], [fit_tree()]
#' @examples
#' set.seed(1)
#' forest <- fit_forest(Species ~ ., iris)
#' forest
#' assess(forest)
#' plot(forest)
#' predict(forest, iris[c(1, 51, 101), ], type = "prob")
#'
#' tuning(fit_forest(mpg ~ ., mtcars, mtry = c(1, 3, 10)))
#' predict(fit_forest(Ozone ~ ., airquality), head(airquality), type = "quantile")
#' @export
fit_forest <- function(x, y, ..., data, formula, trees = 500, mtry = NULL,
                       split = c("gini", "entropy"), min_split = NULL, min_leaf = 1,
                       max_depth = NULL, replace = TRUE, sample_fraction = NULL,
                       class_weights = NULL, weights = NULL, groups = NULL,
                       na = c("keep", "omit", "impute", "fail"), threads = NULL, metric = NULL) {
  check_dots(...length(), ...names())
  settings <- c(check_growth(split, min_split, min_leaf, max_depth), list(
    trees = check_number(trees, 1, whole = TRUE),
    mtry = check_mtry(mtry),
    replace = check_flag(replace),
    sample_fraction = check_sample_fraction(sample_fraction %||% usual_fraction(replace)),
    class_weights = check_class_weights(class_weights)
  ))
  fit_learner(
    "forest", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, groups = groups),
    na = na, threads = threads, metric = metric
  )
}

train_forest <- function(train, settings) {
  is_free <- is.null(settings$min_split)
  settings <- settle_growth(settings, train)
  problem <- tree_problem(train, settings)
  class_weights <- settle_class_weights(train, settings$class_weights)
  bagging <- forest_bagging(train, settings)
  check_forest_size(settings, bagging, train)
  pilots <- if (is.null(settings$mtry)) fly_pilots(problem, settings, bagging, train, is_free)
  settings <- with_pilots(settings, pilots)
  mtry <- given_mtry(settings$mtry, length(train$design$names))
  scores <- list()
  for (i in seq_along(mtry)) {
    grown <- grow_forest(problem, settings, bagging, mtry[i], train$threads)
    tally <- from_core(forest_out_of_bag(grown$trees, problem, bagging, 0L, train$threads))
    model <- list(
      trees = grown$trees, classes = problem$classes, mtry = mtry[i],
      impurity = impurity_by_term(grown, train, problem)
    )
    model$pilots <- pilots
    model$class_weights <- class_weights
    model <- with_out_of_bag(model, tally, train)
    own <- score_out_of_bag(model$out_of_bag, train)
    own$train <- if (length(mtry) > 1L) forest_training_score(model, train) else NA_real_
    for (name in names(own)) scores[[name]][i] <- own[[name]]
    if (i == 1L || choose_forest(scores, train$metric) == i) best <- model
  }
  list(
    model = best, resampling = "out-of-bag rows",
    tuning = new_tuning(list(mtry = mtry), scores$train, scores, match(best$mtry, mtry))
  )
}

choose_forest <- function(scores, metric) {
  if (all(is.na(scores$estimate))) {
    fail(c(
      "{.arg mtry} is tuned out of bag, but the out-of-bag error is not defined.",
      i = "Give one value, or leave more rows out with {.arg sample_fraction} or {.arg trees}."
    ))
  }
  choose_candidate(scores, metric, "min")
}

check_forest_size <- function(settings, bagging, train) {
  draws <- drawn_rows(bagging, row_count(train))
  # Nodes of classes turn pure before they turn small.
  per_leaf <- max(settings$min_split / 2, settings$min_leaf, if (is.factor(train$y)) 6 else 1.5)
  splits <- min(draws / per_leaf, 2^settings$max_depth)
  per_split <- if (is.null(relative_weights(train$weights))) 36 else 52
  bytes <- settings$trees * (per_split * splits + 350)
  check_memory(bytes, paste("A forest of", settings$trees, "trees"))
}

# The `trees`, and the `decreases` in impurity at their splits.
grow_forest <- function(problem, settings, bagging, mtry, threads) {
  # Below about a second of work, sending the data to workers costs more than they save.
  is_large <- as.double(settings$trees) * problem$rows * (mtry + 4) >= 5e7
  blocks <- if (is_large) min(worker_count(), settings$trees) else 1L
  job <- list(
    problem = problem, settings = settings, bagging = bagging, mtry = mtry, threads = threads,
    ends = round(seq(0, settings$trees, length.out = blocks + 1L))
  )
  if (blocks == 1L) {
    return(grow_block(1L, job))
  }
  join_parts(map_tasks(blocks, grow_block, job, "Growing trees"))
}

grow_block <- function(index, job) {
  first <- job$ends[index]
  from_core(forest_grow(
    job$problem, job$settings, job$bagging, job$mtry, first, job$ends[index + 1L] - first,
    min(job$threads, the$max_threads)
  ))
}

forest_training_score <- function(model, train) {
  response <- average_trees(model, train$design, nlevels(train$y), train$threads)
  train$groups <- NULL
  tree_target(train)$score(train, response)$estimate
}

# The training error of a single forest says little and takes a tenth of the fitting time, so it
# waits until it is asked for.
forest_tuning <- function(fit) {
  table <- fit$tuning
  if (anyNA(table$train) && !is.null(fit$data)) {
    table$train <- forest_training_score(fit$model, fit_training(fit))
  }
  table
}

# The training `rows` that have an out-of-bag `response`, or NULL if they are too few to score.
out_of_bag_rows <- function(response, train) {
  rows <- train[c("y", "weights", "groups", "family")]
  if (anyNA(response)) {
    known <- which(stats::complete.cases(response))
    rows <- slice_dataset(rows, known)
    if (NROW(unique(rows$y)) < 2L || family_of(rows)$size(rows$y) == 0) {
      return(NULL)
    }
    response <- slice_rows(response, known)
  }
  list(rows = c(rows, list(metric = train$metric)), response = response)
}

with_out_of_bag <- function(model, tally, train) {
  response <- tally_response(tally, model, nlevels(train$y))
  known <- out_of_bag_rows(response, train)
  learnt <- if (!is.null(known)) tree_target(train)$calibrate(known$rows, known$response)
  c(model, learnt, list(out_of_bag = response * (learnt$slope %||% 1)))
}

score_out_of_bag <- function(response, train) {
  known <- out_of_bag_rows(response, train)
  if (is.null(known)) {
    return(list(estimate = NA_real_, std.error = NA_real_))
  }
  tree_target(train)$score(known$rows, known$response)[c("estimate", "std.error")]
}

out_of_bag_predictor <- function(fit, train = fit_training(fit)) {
  bagging <- forest_bagging(train, fit$recipe$settings)
  function(design, model = fit$model) {
    problem <- tree_predictors(design, model$classes)
    tally <- from_core(forest_out_of_bag(model$trees, problem, bagging, 0L, train$threads))
    tally_response(tally, model, length(fit$levels))
  }
}

is_bagging <- function(fit) fit$model$mtry == length(fit$blueprint$names)

describe_forest <- function(fit) {
  model <- fit$model
  unscored <- if (anyNA(model$out_of_bag)) sum(!stats::complete.cases(model$out_of_bag))
  c(
    sprintf(
      "%s, each split chosen among %d of %s", count_of(length(model$trees), "tree"), model$mtry,
      count_of(length(fit$blueprint$names), "predictor")
    ),
    describe_pilots(model$pilots),
    if (!is.null(unscored)) paste("Never out of bag, so not scored:", count_of(unscored, "row"))
  )
}

summarise_forest <- function(fit) {
  type <- if (is.null(fit$data) || all(is.na(fit$model$out_of_bag))) "impurity" else "permutation"
  importance <- var_importance(fit, type)
  list(
    table = as.data.frame(importance),
    notes = c(
      attr(importance, "title"), attr(importance, "notes"),
      "fitted() and residuals() are out of bag."
    )
  )
}

learner_forest <- function() {
  new_tree_learner(
    train = train_forest,
    makers = list(quantile = predict_quantiles, leaves = predict_leaves, trees = predict_each_tree),
    out_of_bag = out_of_bag_predictor,
    noise = forest_noise(),
    selected = function(fit, ...) which(fit$model$impurity$used),
    fitted = function(fit, times = NULL) at_times(fit$model$out_of_bag, fit, times),
    tuning = forest_tuning,
    slim = function(model) model[names(model) != "out_of_bag"],
    parts = c(trees = "list", impurity = "list", mtry = "numeric"),
    is_whole = function(fit) {
      has_whole_trees(fit) && length(fit$model$trees) == fit$recipe$settings$trees &&
        rlang::is_scalar_integer(fit$model$mtry) &&
        (is.null(fit$data) || NROW(fit$model$out_of_bag) == fit$nobs)
    },
    title = function(fit) if (is_bagging(fit)) "Bagged trees" else "Random forest",
    describe = describe_forest,
    summarise = summarise_forest,
    glance = function(fit) list(trees = length(fit$model$trees)),
    importance = list(
      permutation = out_of_bag_importance,
      impurity = impurity_importance,
      corrected = corrected_importance
    ),
    plots = function(fit) {
      c(
        list(error = plot_forest_error, importance = plot_fit_importance),
        if (is_tuned(fit)) list(tuning = plot_forest_tuning), diagnostic_plots(fit)
      )
    }
  )
}
