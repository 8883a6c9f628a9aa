# The out-of-fold predictions of a comparison, as the evidence that assess.R describes.

fold_evidence <- function(comparison) {
  comparison <- with_predictions(comparison)
  judged <- attr(comparison, "judged")
  predictions <- attr(comparison, "predictions")
  folds <- attr(comparison, "folds")
  shared <- shared_predictions(predictions, folds)
  names <- intersect(comparison$model, names(predictions))
  if (length(names) == 0L) fail("No learner in this comparison has predictions to assess.")
  scored <- reported_rows(judged, shared$folds)
  scored$baseline <- slice_rows(fold_baselines(judged, folds), shared$known)
  models <- lapply(stats::setNames(nm = names), function(name) {
    response <- plain_response(predictions[[name]], family_of(judged))
    own <- attr(comparison, "assessed")[[name]]
    noise <- attr(comparison, "noise")[[name]]
    slice_model(list(response = response, own = own, noise = noise), shared$known)
  })
  list(
    scored = scored, models = models, kind = "Out-of-fold", outcome = judged$name,
    metrics = stats::setNames(
      list(attr(comparison, "metric") %||% comparison$metric[1L]), comparison$metric[1L]
    ),
    rows = length(unique(unlist(shared$folds))), how = describe_folds(folds, row_count(judged)),
    notes = failure_notes(attr(comparison, "errors"))
  )
}

# For each held-out row, the mean outcome of the rows that trained its fold, as a response.
fold_baselines <- function(judged, folds) {
  observed <- family_of(judged)$observed
  if (is.null(observed) || length(folds) < 2L) {
    return(NULL)
  }
  outcomes <- observed(judged$y)
  weighted <- row_weights(judged) * cbind(1, outcomes, deparse.level = 0L)
  totals <- function(parts) {
    rowsum(weighted[unlist(parts), , drop = FALSE], rep(seq_along(parts), lengths(parts)))
  }
  training <- attr(folds, "training")
  sums <- if (is.null(training)) {
    rep(colSums(weighted), each = length(folds)) - totals(folds)
  } else {
    totals(training)
  }
  means <- unname(sums[, -1L, drop = FALSE] / sums[, 1L])
  means[rep(seq_along(folds), lengths(folds)), , drop = !is.matrix(outcomes)]
}

# What the family `assessed` in each fold, as if of one model. A fold that gave nothing leaves none.
stack_assessed <- function(parts) {
  if (any(lengths(parts) == 0L)) {
    return(NULL)
  }
  own <- parts[[length(parts)]]
  own$by_row <- do.call(Map, c(rbind, lapply(parts, `[[`, "by_row")))
  own
}

# Whether each fold's held-out rows train the other folds, which makes their scores covary.
shares_training <- function(folds) length(folds) > 1L && is.null(attr(folds, "training"))

probe_rows <- function(judged) thin_rows(row_count(judged), 100L)

# How much of the variance of a learner's predictions is the chance of its training rows, from 0 to
# 1: the jackknife's estimate, from what each fold's model predicts for the same rows. That part of
# a score's variance counts twice, since each row both judges the other folds and trains them.
noise_share <- function(attempts, contest) {
  if (!shares_training(contest$folds)) {
    return(0)
  }
  gather <- function(field) lapply(attempts, function(one) one$value[[field]])
  if (any(lengths(gather("moved")) > 0L)) {
    return(as_share(mean(unlist(gather("moved"))) / stats::var(unlist(gather("predictions")))))
  }
  probes <- lapply(gather("probe"), plain_response, family_of(contest$judged))
  jackknife_share(probes, length(contest$folds) / attr(contest$folds, "repeats"))
}

# `probes` has each model's responses, whose level does not count.
jackknife_share <- function(probes, folds) {
  probes <- do.call(cbind, lapply(probes, function(probe) as.vector(scale(probe, scale = FALSE))))
  moved <- sum((probes - rowMeans(probes))^2, na.rm = TRUE)
  as_share((folds - 1) * moved / sum(probes^2, na.rm = TRUE))
}

as_share <- function(ratio) if (is.na(ratio)) 0 else min(max(ratio, 0), 1)
