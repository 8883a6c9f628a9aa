# Importance from any fit's predictions of held-out rows.
#
# A judge is those rows and the models that have not seen them:
#   rows       a dataset; `scored` are the places in it that can be predicted
#   used       the terms that any of the models uses
#   vary(at, metric)   a `function(columns)`: the judged responses of the scored rows, when
#   `columns`
#              replace the inputs `at` of all the rows. With no `at`, the rows as they are.
#   kind, note what the rows are

new_rows_judge <- function(fit, test) {
  rows <- which(stats::complete.cases(predict_dataset(fit, test)))
  if (length(rows) < 2L) fail("{.arg newdata} needs at least two rows that can be predicted.")
  test <- slice_dataset(test, rows)
  source <- describe_overlap(training_overlap(fit, test), length(rows))
  c(folds_judge(list(fit), list(seq_along(rows)), test), source)
}

out_of_fold_judge <- function(fit, count) {
  dataset <- fit_dataset(fit)
  job <- list(
    recipe = fit$recipe, dataset = dataset, seed = derive_seed(fit$seed, streams$importance)
  )
  kind <- if (identical(fit$recipe$plan$kind, "time")) "time" else "folds"
  plan <- new_plan(kind, k = min(count, max(row_units(dataset))), repeats = 1L)
  job$folds <- with_stream(job$seed, 0L, draw_folds(plan, dataset))
  fits <- map_tasks(length(job$folds), fit_without_fold, job, "Fitting the folds")
  c(folds_judge(fits, job$folds, dataset), kind = "Out-of-fold")
}

fit_without_fold <- function(fold, job) {
  rows <- fold_training(job$folds, fold, row_count(job$dataset))
  training <- slice_dataset(job$dataset, rows)
  if (is.factor(training$y) && all(training$y == training$y[1L])) {
    fail(c(
      "Without one of the folds, the rows have only one class, so they cannot be fitted.",
      i = "Give other rows as {.arg newdata}."
    ))
  }
  # Copies of a row must stay on one side of the tuning folds.
  if (anyDuplicated(rows) > 0L) training$groups <- training$groups %||% rows
  quietly(run_recipe(job$recipe, training, derive_seed(job$seed, fold)))
}

# Each of `fits` predicts its own of `folds`.
folds_judge <- function(fits, folds, dataset) {
  reads <- term_inputs(fits[[1L]]$recipe$spec)
  parts <- Map(function(fit, rows) {
    test <- slice_dataset(dataset, rows)
    list(fit = fit, rows = rows, test = test, scores = quietly(dataset_scores(fit, test)))
  }, fits, folds)
  vary <- function(at, metric) {
    responders <- lapply(parts, function(part) {
      if (length(at) == 0L) {
        return(function(columns) as_response(part$scores, part$fit))
      }
      vary_inputs(part$fit, part$test, at, reads, part$scores)
    })
    function(columns) {
      judged <- Map(function(part, respond) {
        own <- slice_rows(columns, part$rows)
        response <- widen_classes(respond(own), levels(dataset$y))
        changed <- function() replace(part$test, "x", list(replace_inputs(part$test$x, at, own)))
        family_of(dataset)$judge(part$fit, changed(), response, metric)
      }, parts, responders)
      if (is.matrix(judged[[1L]])) do.call(rbind, judged) else unlist(judged)
    }
  }
  used <- unlist(lapply(fits, function(fit) selected_positions(fit)[[1L]]))
  list(rows = dataset, scored = unlist(folds), used = used, vary = vary)
}

out_of_bag_judge <- function(fit) {
  dataset <- fit_dataset(fit)
  check_out_of_bag(fit)
  predict <- learner_of(fit$recipe)$out_of_bag(fit)
  scored <- which(stats::complete.cases(fit$model$out_of_bag))
  vary <- function(at, metric) {
    function(columns) {
      x <- replace_inputs(dataset$x, at, columns)
      fit$model$out_of_bag <- predict(new_design(fit, x, fit$nobs))
      response <- as_response(fit$model$out_of_bag, fit)
      slice_rows(family_of(dataset)$judge(fit, NULL, response, metric), scored)
    }
  }
  used <- selected_positions(fit)[[1L]]
  list(rows = dataset, scored = scored, used = used, vary = vary, kind = "Out-of-bag")
}

# By name, the inputs that are shuffled together.
shuffled_inputs <- function(spec, sets) {
  reads <- stats::setNames(term_inputs(spec), spec$labels)
  sets <- lapply(sets, function(terms) unique(unlist(reads[terms], use.names = FALSE)))
  if (anyDuplicated(unlist(reads, use.names = FALSE))) {
    reads <- stats::setNames(as.list(seq_along(spec$inputs)), spec$inputs)
  }
  with_sets(reads, sets)
}

held_out_importance <- function(fit, judge, type, request) {
  rows <- row_count(judge$rows)
  check_memory(8 * request$times * rows * (4 + 2 * length(fit$levels)), "These shuffles")
  measure_with <- function(kind, spoil) {
    measure_importance(fit, judge, request, kind, spoil)
  }
  shuffles <- with_stream(
    fit$seed, streams$importance, lapply(seq_len(request$times), function(i) sample.int(rows))
  )
  shuffled <- measure_with("Permutation", function(at) {
    columns <- input_columns(judge$rows$x, at)
    function(draw) slice_rows(columns, shuffles[[draw]])
  })
  if (type == "permutation") {
    return(shuffled)
  }
  swap <- conditional_swaps(judge$rows, request$times, fit$seed, recipe_threads(fit$recipe))
  structure(measure_with("Conditional", swap), permutation = shuffled)
}

# `spoil(at)` gives a `function(draw)`, and that the columns to put in place of the inputs `at`.
measure_importance <- function(fit, judge, request, kind, spoil) {
  spec <- fit$recipe$spec
  metric <- request$metric
  terms <- shuffled_inputs(spec, request$sets)
  is_used <- seq_along(spec$inputs) %in% unlist(term_inputs(spec)[judge$used])
  rows <- slice_dataset(judge$rows[names(judge$rows) != "x"], judge$scored)
  # A row that is held out twice is one unit.
  rows$groups <- row_units(judge$rows)[judge$scored]
  parts <- lapply(importance_parts(rows$y, request$by_class), function(places) {
    list(places = places, scored = scored_rows(slice_dataset(rows, places)))
  })
  score <- function(judged) {
    lapply(parts, function(part) {
      score_estimates(metric, part$scored, stack_estimates(lapply(judged, slice_rows, part$places)))
    })
  }
  base <- score(list(quietly(judge$vary(integer(), metric)(list()))))
  if (anyNA(vapply(base, `[[`, 0, "estimate"))) {
    fail("The metric {.val {metric_label(metric)}} is not defined on the rows that are scored.")
  }
  unused <- list(importance = 0, mc.error = 0, std.error = 0, p.value = 1)
  progress <- start_progress("Shuffling", length(terms))
  by_term <- lapply(seq_along(terms), function(i) {
    on.exit(progress(i))
    if (!any(is_used[terms[[i]]])) {
      return(rep(list(unused), length(parts)))
    }
    respond <- quietly(judge$vary(terms[[i]], metric))
    draw <- spoil(terms[[i]])
    judged <- quietly(lapply(seq_len(request$times), function(k) respond(draw(k))))
    Map(rise_in_loss, score(judged), base, metric_sign(metric))
  })
  values <- lapply(seq_along(parts), function(k) {
    join_parts(c(list(lapply(unused, `[`, 0L)), lapply(by_term, `[[`, k)))
  })
  change <- if (metric_sign(metric) > 0) "rise" else "fall"
  measure <- paste(change, "in", tolower(judge$kind), metric_label(metric))
  names(values) <- names(parts)
  new_importance(fit, values, names(terms), kind, measure, judge$note, request$adjust)
}

# The responses of several candidates as estimates.
stack_estimates <- function(responses) {
  if (!is.matrix(responses[[1L]])) {
    return(matrix(unlist(responses), ncol = length(responses)))
  }
  aperm(array(unlist(responses), c(dim(responses[[1L]]), length(responses))), c(1L, 3L, 2L))
}

# From the scores of the spoiled rows, a candidate for each draw, and those of the rows as they are.
rise_in_loss <- function(spoiled, base, sign) {
  rises <- sign * (spoiled$estimate - base$estimate)
  by_unit <- cbind(rowMeans(spoiled$by_unit - as.vector(base$by_unit)))
  values <- list(
    importance = undefined_as_na(mean(rises)), mc.error = stats::sd(rises) / sqrt(length(rises)),
    std.error = unit_error(by_unit, base$unit_weights, 0)
  )
  test_importance(values, nrow(by_unit))
}
