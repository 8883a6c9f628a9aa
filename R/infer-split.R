# Inference on rows that the selection did not see, and the naive refit on rows that it did.

infer_naive <- function(fit, dataset, request) {
  most <- data_rows(dataset) - fit$recipe$spec$intercept - 1L
  selection <- select_for_inference(fit, fit$recipe, dataset, most, request$terms)
  train <- selection$train
  solved <- solve_training(train)
  regression <- if (solved$separated) regress(train) else regress(train, solved = solved)
  tests <- t_tests(with_errors(regression, train, request, sandwich = FALSE), request$level)
  inference(tests, selection, regression, FALSE)
}

# `rows` are those of the dataset that the estimates come from.
inference <- function(tests, selection, regression, sandwich, train = selection$train,
                      rows = seq_len(row_count(train))) {
  list(
    tests = tests, terms = selection$terms, cut = selection$cut, train = train, sandwich = sandwich,
    estimator = regression$solved$estimator,
    basis = list(rows = rows, columns = setdiff(regression$solved$kept, 0L))
  )
}

# Rows that count several observations, once for each: those are what can be split or simulated.
expand_counts <- function(dataset) {
  weights <- row_weights(dataset)
  if (read_weighting(replace(dataset, "weights", list(weights)))$weighting != "frequency") {
    return(dataset)
  }
  weights <- row_copies(dataset)
  columns <- if (is_matrix(dataset$x)) ncol(dataset$x) else length(dataset$x)
  check_memory(80 * sum(weights) * (columns + 1), "A row for each counted observation")
  dataset <- slice_dataset(dataset, rep(seq_along(weights), round(weights)))
  trials <- family_of(dataset)$trials(dataset$y)
  replace(dataset, "weights", list(if (any(trials != 1)) trials))
}

infer_split <- function(fit, dataset, request) {
  dataset <- expand_counts(dataset)
  halves <- dataset[c("y", "groups", "strata", "family")]
  names(halves) <- c("y", "groups", "strata", "family")
  seed <- derive_seed(fit$seed, streams$refit)
  rows <- with_stream(seed, 0L, draw_folds(new_plan("holdout", prop = 0.5), halves))[[1L]]
  selecting <- slice_dataset(dataset, seq_len(row_count(dataset))[-rows])
  if (max(row_units(selecting)) < 2L || length(unique(selecting$y)) < 2L && is.factor(dataset$y)) {
    fail("There are too few rows, groups or cases of a class to split them in two.")
  }
  selector <- quietly(run_recipe(fit$recipe, selecting, seed))
  units <- max(row_units(slice_dataset(halves, rows)))
  most <- column_budget(
    if (units < length(rows)) min(length(rows), 4 * units) else units, fit$recipe, fit$levels
  )
  selection <- select_for_inference(selector, fit$recipe, dataset, most)
  infer_on_part(selection, slice_training(selection$train, rows), request, rows)
}

infer_held_out <- function(fit, dataset, request) {
  test <- request$test
  most <- column_budget(row_count(test), fit$recipe, fit$levels)
  selection <- select_for_inference(fit, fit$recipe, dataset, most, request$terms)
  part <- selection$train
  part$blueprint$fills <- NULL
  x <- if (is_matrix(test$x)) test$x[, selection$terms, drop = FALSE] else test$x
  if (is_matrix(dataset$x) && !is_matrix(x)) x <- do.call(cbind, as_variables(x[selection$terms]))
  x <- x %||% matrix(0, row_count(test), 0L)
  prepared <- quietly(prepare_values(part$spec, part$blueprint, x, row_count(test)))
  part$design <- encode(part$spec, part$blueprint, prepared$values, prepared$rows)
  part$design$assign <- selection$train$design$assign
  part[c("y", "weights", "offset", "groups")] <- list(
    test$y, row_weights(test), test$offset, test$groups
  )
  part$weighted <- !is.null(test$weights)
  if (is.factor(part$y)) part$y <- factor(part$y, fit$levels)

  used <- unique(unlist(part$spec$terms))
  usable <- stats::complete.cases(part$y) & !is.na(part$offset %||% 0) &
    !incomplete_rows(prepared$values, intersect(prepared$gaps, used), prepared$rows)
  for (j in intersect(prepared$unseen, used)) {
    usable <- usable & prepared$values[[j]] %in% seq_along(part$blueprint$factors[[j]]$levels)
  }
  if (sum(usable) < 2L) fail("{.arg newdata} has fewer than two rows that the model can use.")
  if (!all(usable)) {
    notify("Dropped {sum(!usable)} new row{?s} with a missing value or a new level.")
  }
  infer_on_part(selection, slice_training(part, which(usable)), request)
}

# A coefficient means the same on a part of the rows only if it takes part in no new aliasing there:
# without the reference level's rows, for one, no other level can be compared with it.
infer_on_part <- function(selection, part, request, rows = seq_len(row_count(part))) {
  whole <- selection$train
  if (is.factor(part$y) && any(tabulate(part$y, nlevels(part$y)) == 0L)) {
    fail("The rows left for inference lack a class of the outcome.")
  }
  part <- read_weighting(part)
  columns <- setdiff(factor_columns(whole, seq_along(whole$design$names))$kept, 0L)
  regression <- regress(part, columns)
  tests <- regression$tests
  solved <- regression$solved
  lost <- c(setdiff(columns, solved$kept), aliased_sets(columns, solved, part))
  is_lost <- tests$column %in% unlist(lost)
  tests$reason[is_lost] <- NA
  regression$tests <- withhold(
    tests, is_lost, "the rows left for inference cannot estimate it", TRUE
  )
  tests <- t_tests(with_errors(regression, part, request), request$level)
  inference(tests, selection, regression, wants_sandwich(part, request), part, rows)
}
