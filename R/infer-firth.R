# Estimators that stay finite where the predictors separate the outcome.

# Firth's estimate, in the form that `fit_unpenalized()` gives. `y` has a column for each linear
# predictor: the `counts`, or the share of each row that is in that class.
solve_finite <- function(train, columns, y, counts = FALSE,
                         solved = solve_training(train, columns = columns)) {
  if (solved$rank == 0L) {
    return(solved)
  }
  links <- seq_len(ncol(y)) + family_of(train)$by_class
  is_maximum <- solved$converged && !solved$separated
  from <- if (is_maximum) solved else solve_training(train, columns = integer())
  start <- from$coefficients[solved$kept + 1L, links, drop = FALSE]
  intercept <- solved$kept == 0L
  start[intercept, ] <- start[intercept, ] + colSums(solved$centres * start)
  firth <- from_core(solve_firth(
    scaled_rows(train$design, solved$kept, solved$centres, sqrt(train$weights)), y,
    train$offset %||% numeric(nrow(y)), counts, start, train$threads
  ))
  found <- matrix(firth$coefficients, solved$rank)
  found[intercept, ] <- found[intercept, ] - colSums(solved$centres * found)
  solved$coefficients[solved$kept + 1L, links] <- found
  solved[c("root", "converged", "separated", "was_separated", "estimator")] <- list(
    firth$root, firth$converged, FALSE, !is_maximum, "Firth's"
  )
  solved
}

estimate_classes <- function(train, columns) {
  solve_finite(train, columns, outer(as.integer(train$y), seq_len(nlevels(train$y))[-1L], `==`) + 0)
}

# Counts need Firth's estimate only where some of them are all zero.
estimate_counts <- function(train, columns) {
  solved <- solve_training(train, columns = columns)
  if (solved$separated) solve_finite(train, columns, cbind(train$y), TRUE, solved) else solved
}
