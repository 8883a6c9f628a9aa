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
#' values, the out-of-bag error and the tuning of `mtry` all use these probabilities, with metrics
#' that class weights do not weight. The trees themselves are those grown without class weights,
#' and so is the importance that is measured tree by tree.
#'
#' @inheritParams fit_lasso
#' @param trees A whole number: how many trees to grow.
#' @param mtry Whole numbers: how many predictors are candidates at each split. A factor counts
#'   once. The default is the square root of their number, rounded down, and all of them is
#'   bagging. Several values are tuned out of bag.
#' @param split A string: the impurity for classes, `"gini"` or `"entropy"`. Numbers use the
#'   residual sum of squares.
#' @param min_split A whole number: the smallest node that may be split, in bootstrap draws. The
#'   default is 6 for numbers and 2 for classes.
#' @param min_leaf A whole number: the smallest leaf, in bootstrap draws.
#' @param max_depth A whole number: the most splits from the root to a leaf. By default, no limit.
#' @param replace `TRUE` to draw rows with replacement.
#' @param sample_fraction A number above 0 and at most 1: the draws for each tree, as a share of
#'   the rows or groups. The default is 1 with replacement and 0.632 without.
#' @param class_weights Positive numbers, one for each class, by name or in the order of the
#'   levels; or `"balanced"`, which gives every class the same total weight. See Weights.
#' @param na What to do about missing predictors: `"keep"` lets each split learn where they go,
#'   `"omit"` drops those rows, `"impute"` fills in the training median or mode, and `"fail"` stops.
#'   Rows with a missing outcome are always dropped.
#' @return A fit of class `honestfit_forest`. Its [fitted()] values, [residuals()] and [assess()]
#'   without new data are out of bag. Its `plot()` has the types `"error"` (the out-of-bag error
#'   against the number of trees), `"importance"`, `"tuning"` if `mtry` was tuned, and the
#'   residual plots, such as `"residuals"`.
#' @seealso [var_importance()], [partial_dependence()], [fit_tree()]
#' @examples
#' set.seed(1)
#' forest <- fit_forest(Species ~ ., iris)
#' forest
#' assess(forest)
#' plot(forest)
#' predict(forest, iris[c(1, 51, 101), ], type = "prob")
#'
#' tuning(fit_forest(mpg ~ ., mtcars, mtry = c(1, 3, 10)))
#' @export
fit_forest <- function(x, y, ..., data, formula, trees = 500, mtry = NULL,
                       split = c("gini", "entropy"), min_split = NULL, min_leaf = 1,
                       max_depth = NULL, replace = TRUE, sample_fraction = NULL,
                       class_weights = NULL, weights = NULL, groups = NULL,
                       na = c("keep", "omit", "impute", "fail"), threads = NULL, metric = NULL) {
  check_dots(...length(), ...names())
  settings <- c(check_growth(split, min_split, min_leaf, max_depth), list(
    trees = check_number(trees, 1, whole = TRUE),
    mtry = check_number(mtry, 1, whole = TRUE, several = TRUE, null = TRUE),
    replace = check_flag(replace),
    sample_fraction = check_sample_fraction(sample_fraction %||% if (replace) 1 else 0.632),
    class_weights = check_class_weights(class_weights)
  ))
  fit_learner(
    "forest", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, groups = groups),
    na = na, threads = threads, metric = metric
  )
}

check_sample_fraction <- function(fraction) {
  if (!is.numeric(fraction) || length(fraction) != 1L || !isTRUE(fraction > 0 && fraction <= 1)) {
    fail_argument(fraction, "sample_fraction", "a number above 0 and at most 1")
  }
  fraction
}

check_class_weights <- function(class_weights) {
  if (is.character(class_weights)) {
    return(check_choice(class_weights, "balanced"))
  }
  numbers <- check_number(class_weights, 0, several = TRUE, open = TRUE, null = TRUE)
  if (!is.null(numbers)) stats::setNames(numbers, names(class_weights))
}

# A weight for each class of the training rows, the largest being 1, or NULL.
settle_class_weights <- function(train, class_weights) {
  if (is.null(class_weights)) {
    return(NULL)
  }
  classes <- levels(train$y)
  if (is.null(classes)) fail("{.arg class_weights} is for classes, but the outcome is numeric.")
  by_class <- if (is.character(class_weights)) {
    1 / sum_by(train$weights, train$y, length(classes))
  } else {
    match_class_weights(class_weights, train$all_levels)[match(classes, train$all_levels)]
  }
  pmax(by_class / max(by_class), 1e-100)
}

# `classes` are those of the whole data, some of which a fold may lack.
match_class_weights <- function(class_weights, classes) {
  if (is.null(names(class_weights))) {
    if (length(class_weights) != length(classes)) {
      fail(c(
        "{.arg class_weights} has {length(class_weights)} value{?s} for {length(classes)} classes.",
        i = "Name each weight by its class."
      ))
    }
    return(class_weights)
  }
  lacking <- setdiff(classes, names(class_weights))
  if (length(lacking) > 0L) fail("{.arg class_weights} has no weight for {.val {lacking}}.")
  unname(class_weights[match(classes, names(class_weights))])
}

# How the trees' samples are drawn.
forest_bagging <- function(train, settings) {
  unit_of_row <- if (is.null(train$groups)) integer() else row_units(train)
  units <- if (is.null(train$groups)) row_count(train) else max(unit_of_row)
  list(
    seed = train$seed, unit_of_row = unit_of_row, units = units, replace = settings$replace,
    size = max(1L, as.integer(round(settings$sample_fraction * units)))
  )
}

forest_mtry <- function(mtry, columns) {
  if (any(mtry > columns)) {
    fail("{.arg mtry} is {max(mtry)}, but there {cli::qty(columns)}{?is/are} only {columns}
          predictor{?s}.")
  }
  if (is.null(mtry)) as.integer(floor(sqrt(columns))) else sort(unique(mtry))
}

train_forest <- function(train, settings) {
  settings <- settle_growth(settings, train)
  problem <- tree_problem(train, settings)
  class_weights <- settle_class_weights(train, settings$class_weights)
  bagging <- forest_bagging(train, settings)
  mtry <- forest_mtry(settings$mtry, length(train$design$names))
  check_forest_size(settings, bagging, train)
  scores <- list()
  for (i in seq_along(mtry)) {
    grown <- grow_forest(problem, settings, bagging, mtry[i], train$threads)
    tally <- from_core(forest_out_of_bag(grown$trees, problem, bagging, 0L, train$threads))
    model <- list(
      trees = grown$trees, classes = problem$classes, mtry = mtry[i],
      impurity = impurity_by_term(grown, train, problem)
    )
    model$class_weights <- class_weights
    model$out_of_bag <- tally_response(tally, model, nlevels(train$y))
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
  draws <- row_count(train) * (bagging$size / bagging$units)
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
  training_scores(train, as_estimates(response))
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

score_out_of_bag <- function(response, train) {
  scored <- train[c("y", "weights", "groups", "family")]
  if (anyNA(response)) {
    rows <- which(stats::complete.cases(response))
    if (length(unique(train$y[rows])) < 2L) {
      return(list(estimate = NA_real_, std.error = NA_real_))
    }
    scored <- slice_dataset(scored, rows)
    response <- slice_rows(response, rows)
  }
  scores <- score_estimates(train$metric, scored_rows(scored), as_estimates(response))
  scores[c("estimate", "std.error")]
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
  new_learner(
    encoding = "native",
    keeps_missing = TRUE,
    train = train_forest,
    predict = predict_trees,
    selected = function(fit) which(fit$model$impurity$used),
    fitted = function(fit) fit$model$out_of_bag,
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
