# The error of trees pruned at each of several costs, which must fall.

# Scores each tree on its fold, or with no `folds` one tree on the rows that it was grown on.
score_pruned <- function(trees, folds, costs, problem, train) {
  if (!family_of(train)$averages) {
    return(score_as_links(trees, folds, costs, problem, train))
  }
  rows <- folds %||% list(seq_len(problem$rows))
  scored <- scored_rows(train, folds)
  if (is.null(folds)) scored$unit[] <- 1L
  # The error of a single holdout comes from its rows, which the nodes do not tell apart.
  by_node <- !metric_label(train$metric) %in% c("auc", "mae", "custom") &&
    length(folds) != 1L && min(lengths(rows)) >= 50L
  score <- if (by_node) score_by_node else score_by_row
  score(trees, rows, costs, problem, scored, train$metric)
}

# Leaves that hold no mean hold a link, which is scored as a linear model's is.
score_as_links <- function(trees, folds, costs, problem, train) {
  scorer <- family_of(train)$fold_scorer(train, folds)
  links <- from_core(
    tree_predict(trees, problem, scorer$asked %||% list(seq_len(problem$rows)), costs)
  )
  scorer$score(matrix(links, ncol = length(costs)))
}

# A few costs at a time, which keeps the array of rows by costs by classes small.
score_by_row <- function(trees, rows, costs, problem, scored, metric) {
  class_count <- nlevels(scored$y)
  per_chunk <- ceiling(2e5 / row_count(scored) / max(class_count, 1L))
  chunks <- unname(split(costs, (seq_along(costs) - 1L) %/% per_chunk))
  join_parts(lapply(chunks, function(costs) {
    estimates <- from_core(tree_predict(trees, problem, rows, costs))
    if (problem$classes < class_count) estimates <- c(1 - estimates, estimates)
    dim(estimates) <- c(row_count(scored), length(costs), if (class_count > 0L) class_count)
    score_estimates(metric, scored, estimates)[c("estimate", "std.error")]
  }))
}

# A pruned tree's loss is that of the whole tree's leaves, plus what each pruned split had saved.
# Summed from the leaves up, a small loss is never the difference of large ones.
score_by_node <- function(trees, rows, costs, problem, scored, metric) {
  sums <- Map(function(tree, rows, weights) {
    by_node <- node_losses(tree, rows, weights, problem, scored, metric)
    links <- node_links(tree)
    own <- numeric(length(tree$costs))
    own[links[links >= 0L] + 1L] <- by_node[links >= 0L]
    saved <- own - colSums(matrix(by_node[-1L], 2L))
    pruned <- length(saved) + 1L - count_leaves(tree, costs)
    sum(by_node[links < 0L]) + c(0, cumsum(saved[order(tree$costs)]))[pruned + 1L]
  }, trees, rows, split(scored$weights, scored$unit))
  pool_losses(metric, scored, pmax(do.call(rbind, sums), 0))[c("estimate", "std.error")]
}

# The weighted loss of the `rows` that pass through each node, were it their leaf.
node_losses <- function(tree, rows, weights, problem, scored, metric) {
  class_count <- nlevels(scored$y)
  tally <- from_core(tree_tally(tree, problem, rows, weights, class_count))
  if (class_count == 0L) {
    return(as.vector(tally))
  }
  # Rows of one class in one node have one loss.
  met <- which(tally > 0, arr.ind = TRUE)
  response <- node_response(tree, met[, 1L], problem$classes, class_count)
  losses <- metric_of(metric)$loss(met[, 2L], as_estimates(response), family_of(scored))
  sum_by(losses[, 1L] * tally[met], met[, 1L], nrow(tally))
}

count_leaves <- function(tree, costs) {
  length(tree$costs) - findInterval(costs, sort(tree$costs)) + 1L
}
