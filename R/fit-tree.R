#' A regression, classification or survival tree
#'
#' Grows a large tree by exact greedy splits, and prunes it by cost complexity: at a `cost`, the
#' tree is the smallest subtree that minimises its impurity, as a share of the root's, plus `cost`
#' for each leaf. For numbers this is the `cp` of rpart. For classes the impurity is that of
#' `split`, not the error rate, so a split that only sharpens the probabilities can be kept.
#'
#' By default the cost is tuned by cross-validation, among one cost for each subtree on the pruning
#' path. A path of more than 60 subtrees is thinned at its large end. Without `folds` the tree is
#' left unpruned.
#'
#' Splits are found as in [fit_forest()], but with no charge for a factor's levels. A tie goes to
#' the first column. Missing values are kept as there, and the rules say where they go for each
#' predictor that had any in training. Survival times are handled as there too, with no slope: a
#' leaf gives a relative risk, and the curve of a proportional hazard.
#'
#' @inheritParams fit_forest
#' @inheritParams fit_lasso
#' @param min_split A whole number: the fewest rows in a node that may be split.
#' @param min_leaf A whole number: the fewest rows in a leaf.
#' @param cost Numbers of at least 0. One value prunes at that cost with no tuning, and several are
#'   tuned over.
#' @return A fit of class `honestfit_tree`. It prints its rules, and [selected_terms()] lists the
#'   predictors in the order in which they enter as the cost falls. Its `plot()` has the types
#'   `"tree"` (with `depth`, the levels to draw), `"tuning"`, `"importance"`, and the
#'   residual plots, such as `"residuals"`. Its `predict()` has a forest's types `"quantile"` and
#'   `"leaves"`, which here is the row of [tree_rules()].
#' @seealso [tree_rules()], [var_importance()]
#' @examples
#' set.seed(1)
#' tree <- fit_tree(Species ~ ., iris)
#' tree
#' plot(tree)
#' plot(tree, type = "tuning")
#' @export
fit_tree <- function(x, y, ..., data, formula, split = c("gini", "entropy"), min_split = 10,
                     min_leaf = 3, max_depth = NULL, cost = NULL, weights = NULL, groups = NULL,
                     na = c("keep", "omit", "impute", "fail"), threads = NULL, folds = 10,
                     metric = NULL, rule = c("min", "1se")) {
  check_dots(...length(), ...names())
  settings <- check_growth(split, min_split, min_leaf, max_depth)
  settings$cost <- check_number(cost, 0, several = TRUE, null = TRUE)
  fit_learner(
    "tree", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, groups = groups),
    na = na, threads = threads, folds = folds, metric = metric, rule = rule
  )
}

max_subtrees <- 60L

train_tree <- function(train, settings) {
  settings <- settle_growth(settings, train)
  problem <- tree_problem(train, settings)
  folds <- if (length(settings$cost) != 1L) train$folds()
  if (is.null(folds) && length(settings$cost) > 1L) {
    fail("Choosing among several values of {.arg cost} needs {.arg folds}.")
  }
  check_memory(30 * problem$rows * length(folds) / settings$min_leaf, "The trees of these folds")
  grown <- grow_trees(problem, settings, folds %||% list(), train)
  whole <- grown[[1L]]
  costs <- sort(unique(settings$cost %||% path_costs(whole$costs)), decreasing = TRUE)

  scores <- NULL
  chosen <- length(costs)
  if (!is.null(folds)) {
    scores <- score_pruned(grown[-1L], folds, costs, problem, train)
    chosen <- choose_candidate(scores, train$metric, train$rule)
  }
  training <- score_pruned(grown[1L], NULL, costs, problem, train)$estimate
  leaves <- count_leaves(whole, costs)
  tree <- prune_tree(whole, costs[chosen])
  pruned <- list(trees = list(tree), decreases = list(tree$decreases))
  list(
    model = list(
      trees = pruned$trees, classes = problem$classes, levels = problem$levels,
      incomplete = which(has_missing(column_flaws(problem$x, problem$rows))),
      impurity = impurity_by_term(pruned, train, problem)
    ),
    tuning = new_tuning(list(cost = costs, leaves = leaves), training, scores, chosen),
    resampling = if (!is.null(folds)) describe_folds(folds, problem$rows)
  )
}

# A tree on all the rows, and then one for each fold. An outcome that is learnt from the rows is
# learnt again from each fold's.
grow_trees <- function(problem, settings, folds, train) {
  grow <- function(problem, folds, whole) {
    from_core(tree_grow(problem, settings, folds, whole, train$threads))
  }
  target <- tree_target(train)
  if (!target$is_learnt) {
    return(grow(problem, folds, TRUE))
  }
  c(grow(problem, list(), TRUE), lapply(seq_along(folds), function(k) {
    rows <- fold_training(folds, k, problem$rows)
    own <- target$outcome(slice_dataset(train[c("y", "weights", "family")], rows), settings)
    problem$y[rows] <- own$y
    problem$expected[rows] <- own$expected
    grow(problem, new_folds(list(folds[[k]]), list(rows)), FALSE)[[1L]]
  }))
}

# A cost for each subtree, from the root alone to the whole tree: the geometric middle of the
# range in which that subtree is the best. A cost of 1 prunes any tree to its root.
path_costs <- function(split_costs) {
  steps <- sort(unique(split_costs[split_costs > 0]), decreasing = TRUE)
  costs <- c(1, sqrt(steps) * sqrt(c(steps[-1L], 0)))
  if (length(costs) <= max_subtrees) {
    return(costs)
  }
  half <- max_subtrees %/% 2L
  spaced <- exp(seq(log(half + 1), log(length(costs)), length.out = half))
  costs[unique(c(seq_len(half), round(spaced)))]
}

# A tree's splits as a matrix with a column each: the predictor's column, and the left and right
# links. All count from 0, as src/core/tree/tree.h describes.
split_fields <- function(tree) {
  fields <- matrix(tree$links[-1L], 3L)
  fields[1L, ] <- fields[1L, ] %% missing_right
  fields
}

# Added to a split's column if missing values go right.
missing_right <- bitwShiftL(1L, 30L)

flagged_columns <- function(tree) tree$links[3L * seq_along(tree$thresholds) - 1L]

# The link to each node: the root, and then the two children of each split.
node_links <- function(tree) c(tree$links[1L], split_fields(tree)[-1L, ])

# What the nodes at these places would predict as leaves.
node_response <- function(tree, nodes, classes, class_count) {
  leaf_response(from_core(tree_leaf_values(tree, tree$as_leaf[nodes], classes)), class_count)
}

prune_tree <- function(tree, cost) {
  kept <- tree$costs > cost
  nodes <- c(TRUE, rep(kept, each = 2L))
  links <- node_links(tree)[nodes]
  as_leaf <- tree$as_leaf[nodes]
  stays <- links >= 0L
  stays[stays] <- kept[links[stays] + 1L]
  links <- replace(as_leaf, stays, cumsum(kept)[links[stays] + 1L] - 1L)
  list(
    links = c(links[1L], rbind(flagged_columns(tree)[kept], matrix(links[-1L], 2L))),
    thresholds = tree$thresholds[kept], values = tree$values, decreases = tree$decreases[kept],
    costs = tree$costs[kept], as_leaf = as_leaf, draws = tree$draws[nodes]
  )
}

# The terms in the order in which they enter as the cost falls.
entering_terms <- function(fit, ...) {
  tree <- fit$model$trees[[1L]]
  unique(fit$blueprint$assign[split_fields(tree)[1L, order(-tree$costs)] + 1L])
}

describe_tree <- function(fit) {
  row <- fit$tuning[fit$tuning$chosen, ]
  entering <- fit$recipe$spec$labels[entering_terms(fit)]
  c(
    paste0(
      row$leaves, if (row$leaves == 1L) " leaf, " else " leaves, ",
      if (row$cost == 0) "not pruned" else paste("pruned at a cost of", format_number(row$cost, 3L))
    ),
    if (length(entering) > 0L) paste("Predictors in order of entry:", name_some(entering)),
    outline_tree(fit)
  )
}

summarise_tree <- function(fit) {
  importance <- var_importance(fit)
  table <- as.data.frame(importance)[c("term", "importance")]
  table$entry <- match(table$term, fit$recipe$spec$labels[entering_terms(fit)])
  list(table = table, notes = c(attr(importance, "title"), attr(importance, "notes")))
}

is_whole_tree <- function(fit) {
  tree <- fit$model$trees[1L][[1L]]
  if (!has_parts(tree, c(links = "numeric")) || length(tree$links) %% 3L != 1L) {
    return(FALSE)
  }
  splits <- length(tree$thresholds)
  fields <- split_fields(tree)
  below <- fields[-1L, , drop = FALSE]
  links <- node_links(tree)
  all(
    has_whole_trees(fit), length(fit$model$trees) == 1L, ncol(fields) == splits,
    length(tree$costs) == splits, is.integer(tree$as_leaf),
    lengths(tree[c("as_leaf", "draws")]) == 1L + 2L * splits,
    length(fit$model$levels) == length(fit$blueprint$names),
    flagged_columns(tree) >= 0L, fields[1L, ] < length(fit$blueprint$names),
    below < 0L | below >= col(below), links < splits, tabulate(links + 1L, splits) == 1L
  )
}

learner_tree <- function() {
  new_tree_learner(
    train = train_tree,
    makers = list(quantile = predict_quantiles, leaves = predict_rule),
    selected = entering_terms,
    held_out = tree_held_out,
    parts = c(trees = "list", impurity = "list"),
    is_whole = is_whole_tree,
    title = function(fit) tree_target(fit$recipe)$title,
    describe = describe_tree,
    summarise = summarise_tree,
    importance = list(impurity = impurity_importance),
    plots = function(fit) {
      c(
        list(tree = plot_tree), if (is_tuned(fit)) list(tuning = plot_tree_tuning),
        list(importance = plot_fit_importance), diagnostic_plots(fit)
      )
    }
  )
}
