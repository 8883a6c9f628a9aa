# Slow and obvious versions of what the tree core does.

node_impurity <- function(y, weights, split = "gini") {
  if (!is.factor(y)) {
    y <- y - y[1L]
    return(sum(weights * (y - sum(weights * y) / sum(weights))^2))
  }
  shares <- as.vector(rowsum(weights, as.integer(y))) / sum(weights)
  sum(weights) * if (split == "gini") sum(shares * (1 - shares)) else -sum(shares * log(shares))
}

split_decrease <- function(left, y, weights, split = "gini") {
  node_impurity(y, weights, split) - node_impurity(y[left], weights[left], split) -
    node_impurity(y[!left], weights[!left], split)
}

# Every way to part the rows by a column, as a logical matrix with TRUE on the left.
every_parting <- function(column) {
  missing <- is.na(column)
  if (any(missing) && (!is.factor(column) || is.ordered(column))) {
    cuts <- outer(as.double(column), sort(unique(as.double(column))), `<=`)
    return(cbind(cuts & !missing, cuts | missing))
  }
  if (!is.factor(column) || is.ordered(column)) {
    column <- as.double(column)
    return(outer(column, utils::head(sort(unique(column)), -1L), `<=`))
  }
  code <- match(column, unique(column))
  outer(code, seq_len(2^(max(code) - 1) - 1), function(code, set) bitwAnd(set, 2^(code - 1)) > 0)
}

best_decrease <- function(x, y, weights, draws, min_leaf, split = "gini") {
  left <- do.call(cbind, lapply(x, every_parting))
  sizes <- colSums(left * draws)
  left <- left[, pmin(sizes, sum(draws) - sizes) >= min_leaf, drop = FALSE]
  if (ncol(left) == 0L) {
    return(NA_real_)
  }
  side_impurity <- function(side) {
    total <- colSums(side * weights)
    if (!is.factor(y)) {
      centred <- y - y[1L] - sum(weights * (y - y[1L])) / sum(weights)
      return(colSums(side * weights * centred^2) - colSums(side * weights * centred)^2 / total)
    }
    shares <- crossprod(side * weights, outer(y, unique(y), `==`)) / total
    total * rowSums(shares * if (split == "gini") 1 - shares else -log(pmax(shares, 1e-300)))
  }
  node_impurity(y, weights, split) - min(side_impurity(left) + side_impurity(!left))
}

goes_left <- function(tree, split, column) {
  replace(values_go_left(tree, split, column), is.na(column), tree[[1L]][3L * split - 1L] < 2^30)
}

values_go_left <- function(tree, split, column) {
  threshold <- tree[[2L]][split]
  if (!is.factor(column) || is.ordered(column) || nlevels(column) <= 2L) {
    return(as.double(column) <= threshold)
  }
  if (nlevels(column) <= 51L) {
    return(threshold %/% 2^as.integer(column) %% 2 == 1)
  }
  as.integer(column) %in% tree[[3L]][threshold + 1 + seq_len(tree[[3L]][threshold + 1])]
}

# Calls `visit(rows, link, left)` at every node. `left` is NULL at a leaf.
walk_tree <- function(tree, x, visit, rows = seq_len(nrow(x)), link = tree[[1L]][1L]) {
  if (link < 0L) {
    return(visit(rows, link, NULL))
  }
  fields <- tree[[1L]][3L * link + 2:4]
  left <- goes_left(tree, link + 1L, x[[fields[1L] %% 2^30 + 1L]][rows])
  visit(rows, link, left)
  walk_tree(tree, x, visit, rows[left], fields[2L])
  walk_tree(tree, x, visit, rows[!left], fields[3L])
}

# One tree of a forest, as a forest of its own.
one_tree <- function(fit, index) {
  fit$model$trees <- fit$model$trees[index]
  fit$recipe$settings$trees <- 1L
  fit
}

tree_bag <- function(fit, index) {
  forest_bag(forest_bagging(fit_training(fit), fit$recipe$settings), nobs(fit), index - 1L)
}

# The worst shortfall of a node's split from the best by brute force, relative to its impurity.
split_shortfall <- function(x, y, weights = NULL, min_leaf = 1, split = "gini", min_split = 12) {
  fit <- fit_forest(
    x, y,
    trees = 1, mtry = ncol(x), min_split = min_split, min_leaf = min_leaf, split = split,
    weights = weights
  )
  draws <- tree_bag(fit, 1L)$draws
  weights <- draws * (weights %||% 1)
  worst <- 0
  walk_tree(fit$model$trees[[1L]], x, rows = which(draws > 0), function(rows, link, left) {
    if (sum(draws[rows]) < min_split || length(unique(y[rows])) == 1L) {
      worst <<- max(worst, !is.null(left))
      return()
    }
    part <- lapply(x, `[`, rows)
    best <- best_decrease(part, y[rows], weights[rows], draws[rows], min_leaf, split)
    if (is.null(left) || min(sum(draws[rows][left]), sum(draws[rows][!left])) < min_leaf) {
      worst <<- max(worst, !is.null(left) || !is.na(best))
      return()
    }
    found <- split_decrease(left, y[rows], weights[rows], split)
    worst <<- max(worst, (best - found) / node_impurity(y[rows], weights[rows], split))
  })
  worst
}

# Gaps in every column: few or many, and in some columns where the outcome is high.
with_gaps <- function(x, y) {
  x[] <- lapply(x, function(column) {
    chance <- sample(c(0.02, 0.15, 0.6), 1L) * (rank(y) / length(y))^rbinom(1L, 1L, 0.5)
    replace(column, runif(length(column)) < chance, NA)
  })
  x
}

# Columns with ties, a common value, heavy tails, extreme scales, factors and a constant.
awkward_predictors <- function(n) {
  droplevels(data.frame(
    smooth = rnorm(n), tied = round(rnorm(n), 1), zeros = rexp(n) * rbinom(n, 1, 0.5),
    tails = rcauchy(n)^3, huge = runif(n, -1, 1) * 1.7e308, tiny = runif(n) * 1e-310,
    close = 1 + sample(0:40, n, TRUE) * 2^-52, flag = rbinom(n, 1, 0.2), constant = 3,
    genotype = rbinom(n, 2, 0.4),
    group = factor(sample(letters[1:5], n, TRUE)),
    grade = factor(sample(1:6, n, TRUE), ordered = TRUE)
  ))
}

awkward_outcome <- function(x, classes = 0L) {
  signal <- sin(2 * x$smooth) + (x$zeros > 0.3) + x$huge / 1e308 + x$group %in% c("b", "d") +
    rnorm(nrow(x))
  if (classes == 0L) signal else cut(rank(signal), classes, labels = LETTERS[seq_len(classes)])
}

friedman_data <- function(n) {
  x <- data.frame(a = runif(n), b = runif(n), c = runif(n), noise = runif(n))
  cbind(x, y = 10 * sin(pi * x$a * x$b) + 5 * x$c + rnorm(n))
}

expect_draws <- function(picture) {
  testthat::expect_s3_class(picture, "ggplot")
  withr::local_pdf(NULL)
  testthat::expect_silent(ggplot2::ggplotGrob(picture))
}

# Resamples of `n` rows that are no partition: bootstraps, the past and its future, and single rows.
uneven_resamples <- function(n) {
  draws <- replicate(3L, sort(sample.int(n, replace = TRUE)), simplify = FALSE)
  ends <- round(n * c(0.4, 0.6))
  list(
    new_folds(lapply(draws, function(rows) setdiff(seq_len(n), rows)), draws),
    new_folds(lapply(ends, function(end) end + seq_len(n %/% 3L)), lapply(ends, seq_len)),
    new_folds(as.list(n - 0:2), lapply(draws, function(rows) rows[rows < n - 2L]))
  )
}

# Tunes `fit` again on `folds`, and checks each candidate's squared error against a plain loop.
# `refit(rows, candidate)` fits the training rows with a row of the tuning table.
expect_tuning_of_loop <- function(fit, folds, data, weights, refit) {
  train <- fit_training(fit)
  train$folds <- function() folds
  table <- learner_of(fit$recipe)$train(train, fit$recipe$settings)$tuning
  held_out <- unlist(folds)
  by_loop <- vapply(seq_len(nrow(table)), function(i) {
    predictions <- unlist(lapply(seq_along(folds), function(fold) {
      predict(refit(fold_training(folds, fold, nrow(data)), table[i, ]), data[folds[[fold]], ])
    }))
    weighted.mean((data$y[held_out] - predictions)^2, weights[held_out])
  }, 0)
  testthat::expect_equal(table$estimate, by_loop)
}
