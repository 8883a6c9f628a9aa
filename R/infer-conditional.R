# Moves one coefficient of the full model along a line, with the rest of y held fixed, and runs the
# recipe again with the same folds to find where its term is selected. Its estimate is then a normal
# truncated to those stretches.

# In standard errors from the estimate. Beyond the ends, the selection is taken to stay as it is.
conditional_grid <- (-15:15) * 0.4
bisections <- 6L

conditional_obstacle <- function(fit) {
  columns <- length(fit$blueprint$names)
  if (fit$blueprint$encoding == "onehot") {
    columns <- columns - sum(
      vapply(fit$blueprint$factors, function(factor) length(factor$levels) > 2L, NA)
    )
  }
  if (fit$nobs <= 2L * columns) {
    sprintf("it needs over twice as many rows (%d) as columns (%d)", fit$nobs, columns)
  }
}

infer_conditional <- function(fit, dataset, request) {
  terms <- sort(selected_positions(fit)[[1L]])
  full <- terms_training(fit$recipe, dataset, candidate_terms(fit$recipe))
  regression <- regress(full, reported = which(full$design$assign %in% terms))
  aliased <- aliased_sets(seq_along(full$design$names), regression$solved, full)
  regression$tests <- withhold_aliased(regression$tests, aliased)
  tests <- t_tests(with_errors(regression, full, request), request$level)
  weights <- contrast_weights(regression, whitened_basis(regression$solved, full))
  # A step of 1 along a column of `lines` moves that coefficient by one standard error.
  lines <- weights * rep(
    tests$std.error / colSums(weights^2), each = nrow(weights)
  ) / sqrt(full$weights)
  tested <- which(is.na(tests$reason))
  pieces <- vector("list", length(tests$term))
  pieces[tested] <- selection_stretches(
    line_prober(fit, dataset, lines[, tested, drop = FALSE], tests$assign[tested]), length(tested)
  )
  inference(
    truncated_tests(tests, pieces, request$level), list(train = full, terms = terms), regression,
    wants_sandwich(full, request)
  )
}

# A `function(line, step)` that says, for each pair, whether the line's term is selected there.
line_prober <- function(fit, dataset, lines, terms) {
  train <- prepare_training(fit$recipe, dataset, fit$seed)
  folds <- train$folds()
  train$folds <- function() folds
  learner <- learner_of(fit$recipe)
  rerun <- function(train, settings, outcomes, terms) {
    vapply(seq_along(terms), function(i) {
      train$y <- outcomes[, i]
      fit[c("model", "tuning")] <- quietly(learner$train(train, settings))[c("model", "tuning")]
      terms[i] %in% selected_positions(fit)[[1L]]
    }, NA)
  }
  select <- function(...) {
    settings <- fit$recipe$settings
    own <- if (!is.null(learner$select_many)) learner$select_many(train, settings, ...)
    own %||% rerun(train, settings, ...)
  }
  function(line, step) {
    batches <- split(
      seq_along(line), (seq_along(line) - 1L) %/% max(2L, min(128L, 1e7 %/% nrow(lines)))
    )
    progress <- start_progress("Selecting along each line", length(line))
    as.logical(unlist(lapply(batches, function(at) {
      on.exit(progress(max(at)))
      outcomes <- dataset$y + lines[, line[at], drop = FALSE] * rep(step[at], each = nrow(lines))
      select(outcomes, terms[line[at]])
    })))
  }
}

# For each line, a matrix of the lower and upper ends of the stretches where its term is selected.
selection_stretches <- function(is_selected, count) {
  grid <- conditional_grid
  selected <- matrix(TRUE, length(grid), count)
  away <- which(grid[row(selected)] != 0)
  selected[away] <- is_selected(col(selected)[away], grid[row(selected)[away]])
  changes <- which(
    selected[-1L, , drop = FALSE] != selected[-length(grid), , drop = FALSE], arr.ind = TRUE
  )
  line <- changes[, 2L]
  left <- grid[changes[, 1L]]
  width <- grid[2L] - grid[1L]
  for (i in seq_len(bisections)) {
    width <- width / 2
    left <- left + width * (is_selected(line, left + width) == selected[changes])
  }
  lapply(seq_len(count), function(j) {
    edges <- c(
      if (selected[1L, j]) -Inf, left[line == j] + width / 2, if (selected[length(grid), j]) Inf
    )
    matrix(edges, ncol = 2L, byrow = TRUE)
  })
}
