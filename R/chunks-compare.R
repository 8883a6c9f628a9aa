# Nested cross-validation on chunks. Each cell is held out in turn, and the whole recipe runs on the
# others, which are also its tuning folds. So a fit's own scan serves, with no pass.

# `folds` is NULL for the default.
compare_on_chunks <- function(learners, data, outcome, roles, folds, metric) {
  metric <- check_metric(metric, the$families$gaussian, linear = FALSE)
  check_moment_metric(metric)
  plan <- read_chunk_folds(folds %||% 10)
  if (!isTRUE(plan$plan[["k"]] >= 3L)) {
    fail(c(
      "On {.fn chunks}, {.arg folds} must make at least three folds, as the others tune a fit.",
      i = "For one test set, give its chunks to {.fn assess}."
    ))
  }
  studies <- learner_studies(learners, data, roles, !is.null(plan$fold_ids))
  name <- check_same_question(studies, outcome)
  with_new_seed(function(seed) {
    if (!share_folds(studies, if (!is.null(folds)) plan)) {
      deal <- new_deal(plan, studies[[1L]], derive_seed(seed, 0L))
      studies <- scan_chunks(lapply(studies, replace, "deal", list(deal)))
    }
    first <- studies[[1L]]
    job <- list(scans = lapply(studies, replace, "chunks", list(NULL)), seed = seed)
    attempts <- by_learner(map_tasks(length(first$active), run_cell, job, "Cross-validating"))
    errors <- report_learners(attempts, "fold")
    working <- setdiff(names(attempts), names(errors))
    by_cell <- function(field) {
      vapply(attempts[working], vapply, numeric(length(first$active)), function(one) {
        one$value[[field]]
      }, 0)
    }
    trained <- by_cell("training")
    train <- lapply(seq_along(first$active), function(k) {
      score_cells(metric, with_cells(first, first$active[-k]), trained[k, , drop = FALSE])$estimate
    })
    scores <- c(
      score_cells(metric, first, by_cell("held_out")),
      list(train = Reduce(`+`, train) / length(train), rows = first$data_rows, lost = first$dropped)
    )
    new_comparison(
      names(attempts), errors, scores, metric, name, describe_deal(first),
      scans = studies[working],
      models = lapply(attempts[working], lapply, function(one) one$value$model)
    )
  })
}

# For each learner, a scan of the chunks with its `recipe`, which may lack its sums.
learner_studies <- function(learners, data, roles, needs_counts) {
  roles <- Filter(Negate(rlang::quo_is_null), as.list(roles))
  fits <- Filter(is_fit, learners)
  if (any(vapply(learners, is.function, NA))) fail_no_rows("A learner that is a function")
  if (length(fits) > 0L && length(roles) > 0L) {
    fail("On {.fn chunks}, the fits are judged with their own {.arg {names(roles)}}.")
  }
  chunks <- data %||% Find(function(fit) !is.null(fit$scan), fits)$scan$chunks
  for (role in if (length(fits) > 0L) c("weights", "groups")) {
    own <- fits[[1L]]$recipe$roles[[role]]
    if (!is.null(own)) roles[[role]] <- rlang::new_quosure(own$expr, scope_env(own$scope))
  }
  lapply(learners, function(learner) {
    study <- learner_study(learner, chunks, is.null(data), roles, needs_counts)
    if (!family_of(study)$least_squares) {
      fail(c(
        "On {.fn chunks}, only fits of numbers can be cross-validated.",
        i = "Fit to most of the chunks, and give the others to {.fn assess}."
      ))
    }
    study
  })
}

learner_study <- function(learner, chunks, is_own, roles, needs_counts) {
  if (!is_fit(learner)) {
    linear <- list(learner = "linear", label = "linear", settings = list())
    return(study_chunks(chunks, open_with_call, chunk_call(linear, learner, roles), needs_counts))
  }
  recipe <- learner$recipe
  if (is_own) {
    if (!identical(learner$scan$chunks$sources, chunks$sources)) {
      fail("The fits were not all made from the same {.fn chunks}, so give those as {.arg data}.")
    }
    return(c(learner$scan, list(recipe = recipe)))
  }
  check_takes_chunks(recipe, family_of(recipe))
  recipe$given <- setdiff(recipe$given, "fold_ids")
  study_chunks(chunks, open_with_recipe, recipe, needs_counts)
}

open_with_recipe <- function(table, recipe) recipe

# Returns the outcome's name.
check_same_question <- function(studies, outcome) {
  agree <- function(read, what) check_agreement(lapply(studies, function(s) read(s$recipe)), what)
  agree(function(recipe) recipe$spec$outcome, "different outcomes")
  for (role in c("groups", "weights")) {
    agree(function(recipe) recipe$roles[[role]]$expr, paste("different", role))
  }
  check_outcome_named(outcome, outcome_name(studies[[1L]]$recipe$spec))
}

# Whether the scans already have the same rows in the same cells, as many as any `plan` asks for.
share_folds <- function(scans, plan) {
  deal <- scans[[1L]]$deal
  is_asked <- is.null(plan) ||
    identical(deal$folds, plan$plan[["k"]]) && identical(unlist(deal$ids), plan$fold_ids[, 1L])
  columns <- function(scan) if (scan$dropped > 0L) sort(scan$losses$names)
  is_alike <- function(scan) {
    identical(scan[c("deal", "tallies")], scans[[1L]][c("deal", "tallies")]) &&
      identical(columns(scan), columns(scans[[1L]]))
  }
  isTRUE(deal$folds >= 3L) && is_asked && all(vapply(scans, is_alike, NA))
}

# For each scan, an attempt at a `model` without the `k`-th cell, and its weighted squared errors.
run_cell <- function(k, job) {
  lapply(job$scans, function(scan) {
    attempt({
      if (length(scan$active) < 2L) fail_few_cells(scan)
      training <- with_cells(scan, scan$active[-k])
      fit <- run_recipe(scan$recipe, training, derive_seed(job$seed, k))
      list(
        model = list(blueprint = fit$blueprint, coefficients = chosen_coefficients(fit)),
        training = squared_errors(fit, training),
        held_out = squared_errors(fit, with_cells(scan, scan$active[k]))
      )
    })
  })
}

squared_errors <- function(fit, scan) {
  rows <- stand_ins(scan, fit$recipe$spec, fit$blueprint, scan_origin(scan))
  back <- if (!is.null(rows$origin)) lapply(rows$origin, `-`)
  link <- linear_predictor(at_origin(chosen_coefficients(fit), back), rows$design, rows$offset)
  sum(rows$weights * (rows$y - link)^2)
}

# The scores of learners with these `sums` of squared errors, by cell or in all.
score_cells <- function(metric, scan, sums) {
  outcome <- length(scan$cells[[scan$active[1L]]]$origin)
  centre <- scan_origin(scan)
  y <- lapply(scan$cells[scan$active], function(cell) stand_in_rows(cell, centre)[, outcome])
  unit <- if (nrow(sums) > 1L) seq_along(y) else rep(1L, length(y))
  scored <- list(
    y = unlist(y), weights = stand_in_weights(scan), unit = rep(unit, lengths(y)),
    folds = nrow(sums), is_reported = TRUE
  )
  c(pool_losses(metric, scored, sums), scored["folds"])
}

# A comparison with its out-of-fold predictions. One that was made from moments gets them by a pass.
with_predictions <- function(comparison) {
  scans <- attr(comparison, "scans")
  if (is.null(scans)) {
    return(comparison)
  }
  first <- scans[[1L]]
  check_prediction_memory(first$data_rows, length(scans))
  models <- attr(comparison, "models")
  shared <- list(
    readers = lapply(scans, `[[`, "reader"), models = models, cells = first$active,
    deal = first$deal[c("seed", "shares")], probes = ceiling(100 / length(first$marks))
  )
  before <- cumsum(c(0, vapply(first$marks, `[`, 0, 1L)))
  parts <- list()
  take <- function(part, chunk) {
    part$rows <- part$rows + before[chunk$index]
    parts[[length(parts) + 1L]] <<- part
  }
  known <- known_of(scans)
  pass_over(first$chunks, "Predicting the folds", predict_cells, shared, take, each = known)
  gather <- function(read) unlist(lapply(parts, read), use.names = FALSE)
  fields <- c("y", "weights", "groups", "rows")
  judged <- lapply(stats::setNames(nm = fields), function(field) gather(function(p) p[[field]]))
  folds <- new_folds(rows_by_id(gather(function(part) part$cells)))
  held_out <- unlist(folds)
  structure(
    comparison, scans = NULL, folds = folds,
    judged = c(judged, family = first$family, name = outcome_name(first$recipe$spec)),
    predictions = lapply(stats::setNames(nm = names(scans)), function(name) {
      gather(function(part) part$predictions[[name]]$held_out)[held_out]
    }),
    noise = lapply(stats::setNames(nm = names(scans)), function(name) {
      probes <- do.call(rbind, lapply(parts, function(part) part$predictions[[name]]$probes))
      jackknife_share(asplit(probes, 2L), ncol(probes))
    })
  )
}

predict_cells <- function(table, chunk, shared) {
  datasets <- read_shared_rows(shared$readers, table, chunk)
  first <- datasets[[1L]]
  if (row_count(first) == 0L) {
    return(NULL)
  }
  cells <- deal_rows(first, chunk, shared$deal)
  predictions <- Map(function(reader, models, dataset) {
    links <- numeric(length(cells))
    probe <- thin_rows(length(cells), shared$probes)
    probes <- matrix(0, length(probe), length(models))
    for (k in seq_along(models)) {
      rows <- which(cells == shared$cells[k])
      part <- slice_dataset(dataset, c(probe, rows))
      design <- chunk_design(part, reader, reader$recipe$spec, models[[k]]$blueprint)
      link <- linear_predictor(models[[k]]$coefficients, design, part$offset)
      probes[, k] <- link[seq_along(probe)]
      links[rows] <- link[-seq_along(probe)]
    }
    list(held_out = links, probes = probes)
  }, shared$readers, shared$models, datasets)
  c(first[intersect(c("y", "weights", "groups", "rows"), names(first))], list(
    cells = cells, predictions = predictions
  ))
}

# From the errors of the whole recipe, and so for the chosen candidate alone.
calibrate_on_chunks <- function(fit, ...) {
  if (...length() > 0L) fail_no_rows("A prediction interval for another candidate")
  if (!family_of(fit$recipe)$least_squares) fail_no_rows("A prediction interval for counts")
  comparison <- with_stream(fit$seed, streams$intervals, with_predictions(cross_validate(fit)))
  judged <- attr(comparison, "judged")
  judged$weights <- row_weights(judged)
  rows <- unlist(attr(comparison, "folds"))
  list(calibrate_candidate(fit, judged, rows, attr(comparison, "predictions")[[1L]]))
}
