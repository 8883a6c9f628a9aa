# Tests of sets of a linear fit's columns. Least squares needs no rows for them, unless columns are
# aliased; nor does a robust test within the whole model.

# A fit whose coefficients have the usual tests. Any other is an error.
testable_fit <- function(fit) {
  if (inherits(fit, "honestfit_refit")) {
    fail(c(
      "A refit's tests allow for the selection, and tests computed from its estimates would not.",
      i = "Use {.fn tidy}, with {.code joint = TRUE} for whole terms."
    ))
  }
  fit <- as_current_fit(fit)
  learner <- learner_of(fit$recipe)
  if (learner$full_model) {
    fit <- with_linear_errors(fit)
    if (identical(fit$model$complete$rank, 0L)) fail("Too few rows are complete for any test.")
    return(fit)
  }
  fail(if (learner$selects(fit)) {
    c(
      "This {fit$recipe$label} fit selected its terms, so the usual p-values would be too small.",
      i = "{.code refit(fit)} gives valid ones."
    )
  } else {
    c(
      "A {fit$recipe$label} fit has no standard errors or tests.",
      i = "Use {.fn fit_linear}, or {.fn refit} on a fit that selects terms."
    )
  })
}

is_robust <- function(fit) !is.null(tested_fit(fit)$model$robust)

# The rows behind `tested_fit()`, as the learner was given them.
tested_training <- function(fit) {
  train <- read_weighting(regression_training(fit))
  if (is.null(fit$model$complete)) {
    return(train)
  }
  slice_training(train, which(!filled_rows(fit$recipe, fit_dataset(fit))))
}

# Tests each of the `sets` of columns, in the model that lacks the matching columns of `without`.
# Gives their `df`, the `change` in deviance, and for robust errors a `p.value`.
column_tests <- function(fit, sets, without = list(integer())) {
  model <- tested_fit(fit)$model
  all <- seq_along(fit$blueprint$names)
  is_whole <- all(all %in% model$kept)
  delayedAssign("train", tested_training(fit))
  delayedAssign("root", coefficient_root(fit))
  delayedAssign("own_tests", coefficient_tests(fit, 0.95))
  solve_without <- submodel_solver(model, train)
  found <- Map(function(set, absent) {
    if (is_whole && family_of(fit$recipe)$least_squares) {
      squares <- extra_squares(model, c(absent, set), root)
      test <- list(df = length(set), change = sum(squares[length(absent) + seq_along(set)]))
    } else {
      pair <- list(solve_without(absent), solve_without(c(absent, set)))
      test <- list(
        df = (pair[[1L]]$rank - pair[[2L]]$rank) * link_count(fit),
        change = max(pair[[2L]]$deviance - pair[[1L]]$deviance, 0)
      )
      if (test$df == 0L) test$change <- 0
    }
    if (!is.null(model$robust)) {
      test$p.value <- if (is_whole && length(absent) == 0L) {
        least_p(own_tests$p.value[linear_parameters(fit)$column %in% set])
      } else {
        robust_test(train, setdiff(all, c(absent, set)), set)
      }
    }
    test
  }, sets, rep_len(without, length(sets)))
  fields <- c("df", "change", if (!is.null(model$robust)) "p.value")
  lapply(stats::setNames(nm = fields), function(field) vapply(found, `[[`, 0, field))
}

# Tests each of the `sets`, which are all the columns in order, in the model that ends with it.
sequential_tests <- function(fit, sets) {
  model <- tested_fit(fit)$model
  if (!family_of(fit$recipe)$least_squares || !is.null(model$robust)) {
    return(column_tests(fit, sets, lapply(seq_along(sets), function(k) unlist(sets[-seq_len(k)]))))
  }
  slopes <- rev(setdiff(model$kept, 0L))
  squares <- extra_squares(model, slopes, coefficient_root(fit))
  list(
    df = vapply(sets, function(set) sum(slopes %in% set), 0),
    change = vapply(sets, function(set) sum(squares[slopes %in% set]), 0)
  )
}

# A function that gives the `rank` and `deviance` of the model without some columns. Neighbouring
# tests share models, so it remembers them.
submodel_solver <- function(model, train) {
  solved <- list(`-` = model)
  function(absent) {
    key <- paste(c("-", sort(absent)), collapse = " ")
    if (is.null(solved[[key]])) {
      columns <- setdiff(seq_along(train$design$names), absent)
      solved[[key]] <<- solve_training(train, columns = columns)[c("rank", "deviance")]
    }
    solved[[key]]
  }
}

# What each of the `columns` adds to the residual sum of squares, as they leave in that order.
extra_squares <- function(model, columns, root) {
  if (length(columns) == 0L) {
    return(numeric())
  }
  triangle <- qr.R(qr(t(root[match(columns, model$kept), , drop = FALSE]), tol = 0))
  backsolve(triangle, model$coefficients[columns + 1L, 1L], transpose = TRUE)^2
}

least_p <- function(p_values) {
  p_values <- p_values[!is.na(p_values)]
  if (length(p_values) > 0L) min(length(p_values) * p_values, 1) else NA_real_
}

# The columns in `set` come last, so that it is they that are lost if the others explain them.
robust_test <- function(train, others, set) {
  solved <- solve_training(train, columns = c(others, set))
  regression <- regress(train, reported = set, solved = solved)
  least_p(t_tests(with_errors(regression, train, list(), sandwich = TRUE), 0.95)$p.value)
}

robust_nested_test <- function(small, large) {
  names <- large$blueprint$names
  if (all(small$blueprint$names %in% names) && spec_has_level(small$recipe$spec) ==
        spec_has_level(large$recipe$spec)) {
    return(column_tests(large, list(which(!names %in% small$blueprint$names)))$p.value)
  }
  # The larger model is written as the smaller one's columns, and what its own add to them.
  train <- tested_training(large)
  parts <- lapply(list(tested_training(small), train), function(own) {
    cbind(if (own$spec$intercept) 1, dense_columns(own$design))
  })
  columns <- seq_len(ncol(parts[[1L]]) + ncol(parts[[2L]]))
  train$design[c("x", "names", "assign")] <- list(parts, as.character(columns), columns)
  train$spec$intercept <- FALSE
  if (solve_training(train)$rank > tested_fit(large)$model$rank) {
    fail("The smaller fit is not nested in the larger, so there is nothing to test.")
  }
  is_small <- columns <= ncol(parts[[1L]])
  robust_test(train, columns[is_small], columns[!is_small])
}
