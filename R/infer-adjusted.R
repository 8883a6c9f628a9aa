# The method "adjusted". Each term is estimated with the other candidates held fixed, so its test
# does not depend on what was selected, and the selection is paid for by counting every candidate.

infer_adjusted <- function(fit, dataset, request) {
  recipe <- fit$recipe
  candidates <- candidate_terms(recipe)
  terms <- sort(request$terms %||% selected_positions(fit)[[1L]])
  whole <- terms_training(recipe, dataset, candidates)
  # The `whole` holds the rows of all the imputations, so that they share one encoding.
  study <- list(
    whole = whole, kept = kept_terms(recipe), hierarchy = term_hierarchy(recipe$spec),
    request = request
  )
  study$is_full <- fits_every_column(whole, max(length(request$imputed), 1L))
  if (!study$is_full) check_has_rows(whole, "With this many columns for the rows, `refit()`")
  # Double selection takes a few columns many times over, which is quickest from one matrix.
  if (if (is_sparse(whole$design$x)) study$is_full else !study$is_full) {
    study$whole$design$x <- list(unname(dense_columns(whole$design)))
  }
  study$trains <- if (is.null(request$imputed)) {
    list(study$whole)
  } else {
    lapply(request$imputed, function(rows) read_weighting(slice_training(study$whole, rows)))
  }
  train <- study$trains[[1L]]
  study$sandwich <- wants_sandwich(train, request) &&
    (family_of(train)$free_variance || needs_sandwich(train))

  found <- if (study$is_full) {
    estimate_in_full(study, candidates)
  } else {
    estimate_by_double_selection(study, terms)
  }
  tests <- t_tests(found$tests, request$level)
  is_single <- tests$branch == 0L
  result <- pay_for_selection(slice_tests(tests, is_single), study)
  is_significant <- result$tests$p.value < 1 - request$level & !is.na(result$tests$p.value)
  is_reported <- result$tests$assign %in% terms
  c(result[c("count", "interval_level")], list(
    tests = slice_tests(result$tests, is_reported),
    joint = slice_tests(result$joint, result$joint$id %in% terms),
    unreported = slice_tests(result$tests, is_significant & !is_reported),
    together = significant_branches(
      found$tree, slice_tests(tests, !is_single), result$tests$assign[is_significant], request
    ),
    terms = terms, kept = recipe$spec$labels[intersect(terms, study$kept)], train = train,
    is_full = study$is_full, sandwich = study$sandwich, estimator = found$estimator,
    has_margins = length(study$hierarchy$above(terms)) > 0L
  ))
}

# With over twice as many rows as columns, if that model can be afforded.
fits_every_column <- function(train, imputations = 1L) {
  columns <- length(train$design$names)
  parameters <- columns * max(response_count(train) - 1, 1)
  cells <- as.double(row_count(train)) * parameters
  informative_count(train) / imputations > 2 * columns && cells * parameters <= 1e12 &&
    40 * cells <= getOption("honestfit.max_memory", 8e9)
}

# Tests every candidate and every branch. Each is estimated without the interactions that contain
# it, so those that share such interactions share a model.
estimate_in_full <- function(study, candidates) {
  assign <- study$whole$design$assign
  tree <- grow_branches(study, seq_along(assign))
  spread <- sqrt(design_variances(study$whole$design, study$whole$weights))
  questions <- c(as.list(candidates), tree$branches)
  above <- lapply(questions, study$hierarchy$above)
  models <- split(seq_along(questions), match(above, unique(above)))
  if (length(models) == 0L) models <- list(integer())
  found <- lapply(models, function(at) {
    columns <- which(!assign %in% unlist(above[at[1L]]))
    reported <- which(assign %in% candidates[at[at <= length(candidates)]])
    branches <- at[at > length(candidates)] - length(candidates)
    regressions <- lapply(study$trains, regress, columns, reported)
    is_reusable <- length(regressions) == 1L && family_of(study$whole)$least_squares
    layout <- if (is_reusable) regressions[[1L]]$solved else factor_columns(study$whole, columns)
    aliased <- aliased_sets(columns, layout, study$whole)
    loadings <- branch_loadings(tree$branches[branches], assign, layout, aliased, spread)
    tests <- Map(function(regression, train) {
      regression$tests <- withhold_aliased(regression$tests, aliased)
      regression <- add_branches(regression, loadings, layout$kept, branches)
      with_errors(regression, train, study$request, study$sandwich)
    }, regressions, study$trains)
    list(tests = pool_tests(tests), estimator = regressions[[1L]]$solved$estimator)
  })
  tests <- bind_tests(lapply(found, `[[`, "tests"))
  list(
    tests = in_design_order(tests, study$whole), tree = tree,
    estimator = unlist(lapply(found, `[[`, "estimator"), use.names = FALSE)[1L]
  )
}

factor_columns <- function(train, columns) {
  factor_design(train$design, train$weights, has_level(train), train$threads, columns)
}

in_design_order <- function(tests, train) {
  class <- match(tests$class %||% rep(NA, length(tests$column)), levels(train$y))
  slice_tests(tests, order(class, tests$column))
}

# Benjamini and Hochberg's p-values, and Benjamini and Yekutieli's intervals, which agree with them.
# A candidate that was not tested counts as a p-value of 1. Kept terms were not selected, and pay
# nothing.
pay_for_selection <- function(tests, study) {
  design <- study$whole$design
  alpha <- 1 - study$request$level
  untested <- which(!design$assign %in% c(tests$assign, study$kept))
  if (length(untested) > 0L) untested <- setdiff(untested, constant_columns(design))
  adjust <- function(tests, id, others) {
    pays <- !id %in% study$kept & !is.na(tests$p.value)
    raw <- tests$p.value[pays]
    tests$p.adjusted <- tests$p.value
    tests$p.adjusted[pays] <- stats::p.adjust(raw, study$request$adjust, length(raw) + others)
    tests$p.value[pays] <- stats::p.adjust(raw, "BH", length(raw) + others)
    list(tests = tests, count = length(raw) + others, found = sum(tests$p.value[pays] < alpha))
  }
  links <- max(response_count(study$whole) - 1L, 1L)
  single <- adjust(tests, tests$assign, length(untested) * links)
  level <- 1 - alpha * max(single$found, 1L) / max(single$count, 1L)
  ends <- c("conf.low", "conf.high")
  single$tests[ends] <- t_tests(tests, ifelse(tests$assign %in% study$kept, 1 - alpha, level))[ends]
  joint <- bonferroni_tests(tests, tests$assign)
  list(
    tests = single$tests, count = single$count, interval_level = level,
    joint = adjust(joint, joint$id, length(unique(design$assign[untested])))$tests
  )
}
