# Applying a plan to rows. These functions use R's generator.

# Folds are resamples: pairs of training rows and held-out rows, each ascending. They are a list of
# the held-out rows. `training` lists the rows that train, once for each time that they were drawn,
# or is NULL where every resample trains on all the rows that it does not hold out.
# `...` say how they were drawn: `stratified` or `by_time`.
new_folds <- function(held_out, training = NULL, repeats = 1L, ...) {
  attributes(held_out) <- list(training = training, repeats = repeats, ...)
  held_out
}

is_stratified <- function(folds) isTRUE(attr(folds, "stratified"))

# The rows that train the `fold`-th resample, of `rows` in all.
fold_training <- function(folds, fold, rows) {
  attr(folds, "training")[[fold]] %||% seq_len(rows)[-folds[[fold]]]
}

# `dataset` needs `y` and `family`, and may have `groups`, `strata`, `order`, and `fold_ids` or
# `draws`.
draw_folds <- function(plan, dataset) {
  units <- row_units(dataset)
  count <- max(units)
  if (count < 2L) {
    fail("Resampling needs at least two {unit_name(dataset)}.")
  }
  drawn <- drawn_folds(dataset$draws, units)
  if (length(drawn) > 0L) {
    return(drawn)
  }
  if (plan$kind == "time") {
    return(time_folds(row_times(plan, dataset), dataset, plan$k))
  }
  ids <- dataset$fold_ids
  strata <- NULL
  if (is.null(ids) || !all(apply(ids, 2L, function(id) any(id != id[1L])))) {
    strata <- unit_strata(dataset, plan, units)
    ids <- switch(plan$kind,
      loo = units,
      holdout = deal_parts(strata, c(1 - plan$prop, plan$prop))[units] - 1L,
      folds = vapply(seq_len(plan$repeats), function(i) deal_folds(strata, plan$k)[units], units)
    )
    dim(ids) <- c(length(units), length(ids) / length(units))
  } else if (count < length(units)) {
    check_groups_whole(ids, units)
  }
  folds <- unlist(lapply(seq_len(ncol(ids)), function(r) rows_by_id(ids[, r])), recursive = FALSE)
  new_folds(folds, repeats = ncol(ids), stratified = if (any(strata != strata[1L])) TRUE)
}

# The resamples in `draws` that have rows on both sides. Where they hold out the same rows again and
# again, that counts as repeats.
drawn_folds <- function(draws, units) {
  if (is.null(draws)) {
    return(NULL)
  }
  draws <- draws[, colSums(draws < 0L) > 0L & colSums(draws > 0L) > 0L, drop = FALSE]
  held_out <- lapply(seq_len(ncol(draws)), function(k) which(draws[, k] < 0L))
  training <- lapply(seq_len(ncol(draws)), function(k) rep(seq_along(units), pmax(draws[, k], 0L)))
  if (any(unlist(Map(function(out, kept) units[out] %in% units[kept], held_out, training)))) {
    fail_split_group()
  }
  times <- sum(draws < 0L) / sum(rowSums(draws < 0L) > 0L)
  new_folds(held_out, training, max(min(times, ncol(draws) / 2), 1))
}

# The units that are held out whole, numbered from 1: groups, or else rows.
row_units <- function(dataset) {
  groups <- dataset$groups
  if (is.null(groups)) seq_len(row_count(dataset)) else match(groups, unique(groups))
}

unit_name <- function(dataset) if (is.null(dataset$groups)) "rows" else "groups"

rows_by_id <- function(ids) {
  rows <- split.default(seq_along(ids), new_factor(ids + 1L, as.character(0:max(ids))))[-1L]
  unname(rows[lengths(rows) > 0L])
}

check_groups_whole <- function(ids, units) {
  if (any(ids != ids[match(units, units), , drop = FALSE])) fail_split_group()
}

fail_split_group <- function() {
  fail(c(
    "{.arg folds} puts rows of one group in different folds.",
    i = "Give a count of folds, and whole groups will be held out."
  ))
}

# A stratum for each unit. A group takes that of its rarest row, so that rare classes spread out.
unit_strata <- function(dataset, plan, units) {
  strata <- dataset$strata %||% if (!isTRUE(plan$unstratified)) family_of(dataset)$strata(dataset$y)
  if (is.null(strata)) {
    return(integer(max(units)))
  }
  if (!is.factor(strata) && is.numeric(unclass(strata)) && length(unique(strata)) > 10L) {
    strata <- as.double(strata)
    strata <- findInterval(strata, stats::quantile(strata, 1:3 / 4, na.rm = TRUE), left.open = TRUE)
  }
  strata <- match(unclass(strata), unique(as.vector(unclass(strata))))
  commonest_first <- order(tabulate(strata)[strata], decreasing = TRUE)
  replace(integer(max(units)), units[commonest_first], strata[commonest_first])
}

shuffle_within <- function(strata) {
  shuffled <- sample.int(length(strata))
  if (all(strata == strata[1L])) shuffled else shuffled[order(strata[shuffled], method = "radix")]
}

deal_folds <- function(strata, k) {
  replace(strata, shuffle_within(strata), rep_len(seq_len(k), length(strata)))
}

# Parts of the given proportions, none empty, each spread evenly over the strata.
deal_parts <- function(strata, props) {
  count <- length(strata)
  sizes <- diff(c(0, round(cumsum(props) * count)))
  while (any(sizes == 0)) {
    sizes[c(which.max(sizes), which.min(sizes))] <- c(max(sizes) - 1, 1)
  }
  parts <- rep(seq_along(sizes), sizes)
  places <- (sequence(sizes) - stats::runif(length(sizes))[parts]) / sizes[parts]
  replace(strata, shuffle_within(strata), parts[order(places)])
}

# What was done to these folds, in words.
describe_folds <- function(folds, rows) {
  if (isTRUE(attr(folds, "by_time"))) {
    return(describe_plan(list(kind = "time", k = length(folds))))
  }
  if (!is.null(attr(folds, "training"))) {
    return(count_of(length(folds), "given resample"))
  }
  repeats <- attr(folds, "repeats")
  describe_plan(if (length(folds) == 1L) {
    list(kind = "holdout", prop = length(folds[[1L]]) / rows)
  } else if (all(lengths(folds) == 1L)) {
    list(kind = "loo")
  } else {
    list(kind = "folds", k = length(folds) %/% repeats, repeats = repeats)
  })
}

# A count that the user chose must fit the rows. The default of ten shrinks to fit them.
check_fold_count <- function(plan, dataset) {
  if (!is.null(dataset$order)) check_time_count(row_times(plan, dataset), dataset, plan$k)
  count <- max(row_units(dataset))
  if (identical(plan$kind, "folds") && is.null(dataset$fold_ids) && plan$k > max(count, 10L)) {
    fail("{.arg folds} asks for {plan$k} folds, but there are only {count} {unit_name(dataset)}.")
  }
}
