# Inference on rows that the selection did not see, and the naive refit on rows that it did.

infer_naive <- function(fit, dataset, request) {
  most <- row_count(dataset) - fit$recipe$spec$intercept - 1L
  selection <- select_for_inference(fit, fit$recipe, dataset, most)
  regression <- regress(selection$train)
  inference(model_tests(regression, selection$train, request), selection, regression)
}

# `rows` are those of the dataset that the estimates come from.
inference <- function(tests, selection, regression, train = selection$train,
                      rows = seq_len(row_count(train))) {
  columns <- setdiff(regression$solved$kept, 0L)
  list(
    tests = tests, terms = selection$terms, cut = selection$cut, rows = row_count(train),
    basis = list(train = train, rows = rows, columns = columns, reported = tests$column)
  )
}

infer_split <- function(fit, dataset, request) {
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
  selection <- select_for_inference(fit, fit$recipe, dataset, most)
  part <- selection$train
  x <- if (is_matrix(test$x)) test$x[, selection$terms, drop = FALSE] else test$x
  if (is_matrix(dataset$x) && !is_matrix(x)) x <- do.call(cbind, as_variables(x[selection$terms]))
  prepared <- quietly(
    prepare_values(part$spec, part$blueprint, x %||% matrix(0, row_count(test), 0L), row_count(test))
  )
  part$design <- encode(part$spec, part$blueprint, prepared$values, prepared$rows)
  part$design$assign <- selection$train$design$assign
  part[c("y", "weights", "offset", "groups")] <- list(
    test$y, row_weights(test), test$offset, test$groups
  )
  if (is.factor(part$y)) part$y <- factor(part$y, fit$levels)

  used <- unique(unlist(part$spec$terms))
  usable <- !is.na(part$y) & !is.na(part$offset %||% 0) &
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
  columns <- setdiff(
    factor_design(whole$design, NULL, whole$spec$intercept, whole$threads)$kept, 0L
  )
  regression <- regress(part, columns = columns)
  tests <- regression$tests
  lost <- setdiff(columns, regression$solved$kept)
  tests$reason[tests$column %in% lost] <- NA
  regression$tests <- withhold(
    tests, tests$column %in% c(lost, aliased_with(lost, regression$solved$kept, part)),
    "the rows left for inference cannot estimate it", TRUE
  )
  inference(robust_tests(regression, part, request), selection, regression, part, rows)
}

# The kept columns that the `lost` ones are combinations of.
aliased_with <- function(lost, kept, train) {
  if (length(lost) == 0L) {
    return(integer())
  }
  kept <- setdiff(kept, 0L)
  spread <- sqrt(design_variances(train$design, train$weights))
  unlist(lapply(lost[spread[lost] > 0], function(column) {
    y <- design_matrix(train$design, column)[, 1L]
    solved <- fit_unpenalized(
      train$design, y, NULL, NULL, "gaussian", train$spec$intercept, 1L, kept
    )
    kept[which(abs(solved$coefficients[kept + 1L, 1L]) * spread[kept] > 1e-7 * spread[column])]
  }))
}
