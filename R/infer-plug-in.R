# The lassos of double selection. Each is taken at the first lambda at or below
# `strictness * sigma * sqrt(2 log(p) / n)`, where sigma is the spread of that fit's own residuals;
# or at the last with at most `most` columns.

# A `function(outcomes, left_out, strictness)` that fits one lasso for each outcome, without its
# columns in `left_out`. Each fit has its `columns` in order of entry, its `lambda`, and the
# family's `working` values. The `free` columns are all but unpenalised, which unlike no penalty is
# safe under separation.
#
# A lasso is solved on a small pool of columns. One product with the whole design then shows, for
# all the lassos at once, which other columns should have entered, and those join the pools.
plug_in_lassos <- function(train, most, free = integer(), rows = observation_count(train, TRUE)) {
  design <- train$design
  universal <- sqrt(2 * log(max(length(design$names), 2)) / rows)
  shares <- train$weights / sum(train$weights)
  scales <- 1 / sqrt(design_variances(design, train$weights))
  scales[c(constant_columns(design), which(!is.finite(scales)))] <- 0
  train$metric <- "deviance"
  function(outcomes, left_out, strictness) {
    rates <- rep_len(strictness * universal, length(outcomes))
    trains <- lapply(outcomes, function(y) replace(train, "y", list(y)))
    fits <- Map(null_plug_in, trains, rates)
    starts <- vapply(fits, `[[`, 0, "lambda")
    pools <- vector("list", length(fits))
    open <- which(starts > 0)
    while (length(open) > 0L) {
      residuals <- do.call(cbind, lapply(fits[open], function(fit) fit$working$residuals))
      pulls <- abs(design_products(design, residuals * shares)) * scales
      owner <- rep(open, each = ncol(residuals) / length(open))
      open <- Filter(x = open, function(k) {
        near <- which(pulls[, owner == k] > 0.6 * fits[[k]]$lambda)
        pull <- pulls[near + nrow(pulls) * (match(k, owner) - 1L)]
        near <- (near - 1L) %% nrow(pulls) + 1L
        is_new <- !near %in% c(left_out[[k]], pools[[k]])
        if (!any(pull[is_new] > fits[[k]]$lambda)) {
          return(FALSE)
        }
        near <- unique(near[is_new][order(-pull[is_new])])
        room <- min(length(near), max(40L, length(pools[[k]])))
        pools[[k]] <<- unique(c(pools[[k]], near[seq_len(room)], free[!free %in% left_out[[k]]]))
        fits[[k]] <<- pooled_plug_in(trains[[k]], pools[[k]], free, starts[k], rates[k], most)
        TRUE
      })
    }
    fits
  }
}

# The design's transpose times `x`.
design_products <- function(design, x) {
  if (is_sparse(design$x)) {
    return(as.matrix(Matrix::crossprod(design$x, x)))
  }
  from_core(cross_columns(design$x, x))
}

residual_spread <- function(working, train) {
  sqrt(sum(train$weights * working$residuals^2) / sum(train$weights) / NCOL(working$residuals))
}

working_at <- function(coefficients, train) {
  family_of(train)$working(train, linear_predictor(coefficients, train$design, train$offset))
}

# The fit with no column. No larger `lambda` than its own can qualify.
null_plug_in <- function(train, rate) {
  train$design <- list(x = list(), rows = row_count(train), names = character())
  working <- working_at(solve_training(train)$coefficients, train)
  list(columns = integer(), working = working, lambda = rate * residual_spread(working, train))
}

pooled_plug_in <- function(train, pool, free, start, rate, most) {
  design <- train$design
  x <- if (is_sparse(design$x)) design$x[, pool, drop = FALSE] else dense_columns(design, pool)
  train$design <- list(
    x = if (is_sparse(x)) x else list(x), rows = design$rows, names = design$names[pool],
    assign = seq_along(pool)
  )
  factors <- ifelse(pool %in% free, 0.02, 1)
  settings <- list(
    standardize = TRUE, penalty_scale = "glmnet",
    penalty_factor = if (any(factors < 1)) list(by_term = factors)
  )
  for (count in c(12L, 36L, 130L)) {
    # The solver scales the factors to a mean of 1.
    lambdas <- start * 0.93^(seq_len(count) - 1L)
    path <- quietly(solve_paths(train, settings, 1, lambdas * mean(factors)))[[1L]]
    path$lambda <- lambdas[seq_along(path$lambda)]
    last <- plug_in_place(path, train, rate, most)
    if (!is.na(last) || length(path$lambda) < count) break
  }
  if (is.na(last)) last <- length(path$lambda)
  columns <- pool[path$variables %/% nrow(path$intercepts) + 1L]
  entered <- unique(columns[seq_len(path$ends[last])])
  active <- entered[entered %in% columns[path_entries(path, last)]]
  list(
    columns = active[seq_len(min(length(active), most))],
    working = working_at(solution_at(path, last, length(pool)), train), lambda = path$lambda[last]
  )
}

# The place on a path at which to stop, or NA if it is further on.
plug_in_place <- function(path, train, rate, most) {
  sizes <- path_sizes(path)
  for (k in seq_along(path$lambda)) {
    if (sizes[k] > most) {
      active <- unique(path$variables[path_entries(path, k)] %/% nrow(path$intercepts))
      if (length(active) > most) {
        return(max(k - 1L, 1L))
      }
    }
    sigma <- if (family_of(train)$least_squares) {
      sqrt(max(path$deviance[k], 0))
    } else {
      residual_spread(working_at(solution_at(path, k, length(train$design$names)), train), train)
    }
    if (path$lambda[k] <= rate * sigma) {
      return(k)
    }
  }
  NA_integer_
}
