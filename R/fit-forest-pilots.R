# How many candidates a forest's splits have, and how small its nodes get. By default small pilot
# forests choose. The forest itself is then grown on other samples, so their luck does not enter its
# out-of-bag error.

check_mtry <- function(mtry) {
  if (is.character(mtry)) {
    return(check_choice(mtry, "sqrt"))
  }
  check_number(mtry, 1, whole = TRUE, several = TRUE, null = TRUE)
}

given_mtry <- function(mtry, columns) {
  if (!is.numeric(mtry)) {
    return(as.integer(floor(sqrt(columns))))
  }
  if (any(mtry > columns)) {
    fail("{.arg mtry} is {max(mtry)}, but there {cli::qty(columns)}{?is/are} only {columns}
          predictor{?s}.")
  }
  sort(unique(mtry))
}

# Past 144 columns, multiples of the root bound the cost. A step of under 40% would not show.
pilot_mtry <- function(columns) {
  root <- given_mtry("sqrt", columns)
  larger <- as.integer(pmin(ceiling(c(1, 2) * columns / 3), c(4, 8) * root))
  c(root, larger[larger >= 1.4 * root])
}

# More rows tell forests apart with fewer trees. A pilot has two halves.
pilot_trees <- function(trees, rows) 2L * as.integer(min(max(2e4 / rows, 8), 30, trees / 10))

# A data frame of each `mtry` and `min_split` tried, its `loss` and whether it is `chosen`; or NULL
# if there is nothing to choose by. Noisy outcomes want larger nodes, which are tried last, and
# only if they are `free`.
fly_pilots <- function(problem, settings, bagging, train, free) {
  settings$trees <- pilot_trees(settings$trees, problem$rows)
  if (settings$trees < 10L || bagging$units < 20L) {
    return(NULL)
  }
  bagging$seed <- derive_seed(bagging$seed, 1L)
  fly <- function(mtry, min_split = settings$min_split) {
    settings$min_split <- min_split
    losses <- pilot_losses(mtry, problem, settings, bagging, train)
    list(mtry = mtry, min_split = min_split, losses = losses)
  }
  mtry <- pilot_mtry(length(problem$levels))
  first <- fly(mtry[1L])
  # All pilots draw the same samples, and so score the same rows.
  rows <- which(!is.na(first$losses))
  units <- row_units(train)[rows]
  if (length(unique(units)) < 10L) {
    return(NULL)
  }
  mean_of <- function(values) mean_by_unit(cbind(values[rows]), train$weights[rows], units)
  larger <- if (free) as.integer(max(3 * settings$min_split, 20, 1.5 * sqrt(problem$rows)))
  race_pilots(first, mtry[-1L], larger, fly, mean_of)
}

# The `first` pilot stays unless one with more candidates, from `mtry`, or with the `larger` nodes
# beats it by a standard error.
race_pilots <- function(first, mtry, larger, fly, mean_of) {
  pilots <- list(first)
  beats <- function(one, other) {
    gain <- mean_of(pilots[[other]]$losses - pilots[[one]]$losses)
    isTRUE(gain$estimate > gain$std.error)
  }
  loss_of <- function(at) mean_of(pilots[[at]]$losses)$estimate
  best <- 1L
  for (at in 1L + seq_along(mtry)) {
    pilots[[at]] <- fly(mtry[at - 1L])
    if (beats(at, 1L) && loss_of(at) < loss_of(best)) best <- at
    # Where more candidates hurt, yet more will not help.
    if (beats(1L, at)) break
  }
  if (!is.null(larger)) {
    pilots <- c(pilots, list(fly(pilots[[best]]$mtry, larger)))
    if (beats(length(pilots), best)) best <- length(pilots)
  }
  new_frame(c(
    join_parts(lapply(pilots, `[`, c("mtry", "min_split"))),
    list(loss = vapply(seq_along(pilots), loss_of, 0), chosen = seq_along(pilots) == best)
  ))
}

# The settings, with what the pilots chose.
with_pilots <- function(settings, pilots) {
  for (name in intersect(names(pilots), names(settings))) {
    settings[[name]] <- pilots[[name]][pilots$chosen]
  }
  settings
}

# Each row's out-of-bag loss as the trees become many, or NA. What a finite number of trees adds to
# a loss is twice as much in half a forest, so the halves tell how much to take off.
pilot_losses <- function(mtry, problem, settings, bagging, train) {
  trees <- grow_forest(problem, settings, bagging, mtry, train$threads)$trees
  half <- length(trees) %/% 2L
  tallies <- lapply(c(0L, half), function(first) {
    from_core(
      forest_out_of_bag(trees[first + seq_len(half)], problem, bagging, first, train$threads)
    )
  })
  loss <- function(tally) tree_target(train)$loss(tally$sums / tally$votes, problem)
  2 * loss(Map(`+`, tallies[[1L]], tallies[[2L]])) - (loss(tallies[[1L]]) + loss(tallies[[2L]])) / 2
}

# The weighted mean of each column of `values`, and its error if the rows' `units` are independent.
mean_by_unit <- function(values, weights, units) {
  unit_weights <- weights
  if (anyDuplicated(units)) {
    unit_weights <- as.vector(rowsum(weights, units))
    values <- rowsum(values * weights, units) / unit_weights
  }
  list(
    estimate = as.vector(crossprod(values, unit_weights)) / sum(weights),
    std.error = unit_error(values, unit_weights, 0)
  )
}

describe_pilots <- function(pilots) {
  choices <- unlist(lapply(c("mtry", "min_split"), function(name) {
    tried <- unique(pilots[[name]])
    chosen <- pilots[[name]][pilots$chosen]
    if (length(tried) > 1L) sprintf("%s = %d (of %s)", name, chosen, toString(tried))
  }))
  if (length(choices) > 0L) paste("Pilot forests chose", paste(choices, collapse = " and "))
}
