# What the tests of a linear fit rest on, where that is not the plain model. Resampling needs none
# of it, so it is added after training. The model then has
#   robust     the `covariance` of the centred coefficients and then of the intercepts, and each
#              one's `df` and whether it `is_lonely`; or NULL, for the model's own errors
#   complete   where values were filled in: the same model on the complete `rows`
#   errors     a sentence on the errors

with_linear_errors <- function(fit) {
  model <- fit$model
  if (!is.null(model$errors) || is_slim(fit)) {
    return(fit)
  }
  se <- fit$recipe$settings$se
  by_default <- model$grouped || identical(model$weighting, "sampling")
  sandwich <- if (is.null(se)) by_default else se == "robust"
  filled <- if (fit$recipe$na == "impute") filled_rows(fit$recipe, fit_dataset(fit))
  if (sandwich || any(filled)) {
    train <- read_weighting(moment_training(fit))
    if (sandwich) fit$model$robust <- robust_covariance(model, train)
    if (any(filled)) fit$model$complete <- complete_model(model, train, which(!filled), sandwich)
  }
  fit$model$errors <- describe_errors(fit$scan %||% fit$data, sandwich)
  if (is.null(fit$data)) fit else with_row_pointers(fit)
}

robust_covariance <- function(solved, train) {
  if (solved$rank == 0L) {
    return(NULL)
  }
  size <- nrow(solved$root)
  intercept <- if (0L %in% solved$kept) cbind(c(1, -solved$centres[-1L]))
  contrasts <- cbind(diag(size), if (!is.null(intercept)) diag(size / solved$rank) %x% intercept)
  errors <- family_of(train)$errors(solved, train, contrasts, sandwich = TRUE, covariance = TRUE)
  errors[c("covariance", "df", "is_lonely")]
}

complete_model <- function(model, train, rows, sandwich) {
  has_classes <- all(levels(train$y) %in% slice_rows(train$y, rows))
  if (length(rows) < 2L || !has_classes) {
    model[c("rows", "kept", "rank", "centres", "root")] <- list(
      length(rows), integer(), 0L, numeric(), matrix(0, 0L, 0L)
    )
    model$coefficients[] <- NA
    return(model)
  }
  train <- slice_training(train, rows)
  complete <- solve_training(train)
  complete$rows <- length(rows)
  complete$log_lik <- store_of(train)$log_lik(complete$deviance, train)
  if (sandwich) complete$robust <- robust_covariance(complete, train)
  complete
}

# The fit whose coefficients are tested.
tested_fit <- function(fit) {
  fit <- with_linear_errors(fit)
  complete <- fit$model$complete
  if (!is.null(complete)) {
    complete[c("errors", "grouped")] <- fit$model[c("errors", "grouped")]
    fit[c("model", "nobs")] <- list(complete, complete$rows)
  }
  fit
}

# By row of the model's root, on the original scale: the `variance` and the `df`, and if asked for
# the whole `covariance`.
linear_errors <- function(fit, covariance = FALSE) {
  model <- fit$model
  robust <- model$robust
  size <- nrow(model$root)
  intercepts <- intercept_rows(fit)
  if (!is.null(robust)) {
    at <- replace(seq_len(size), intercepts, size + seq_along(intercepts))
    at[robust$is_lonely[at]] <- NA
    return(list(
      variance = diag(robust$covariance)[at], df = robust$df[at],
      covariance = if (covariance) robust$covariance[at, at, drop = FALSE]
    ))
  }
  root <- coefficient_root(fit) * sqrt(dispersion(fit))
  list(
    variance = rowSums(root^2), df = rep(test_df(fit), size),
    covariance = if (covariance) tcrossprod(root)
  )
}

intercept_rows <- function(fit) {
  (seq_len(if (0L %in% fit$model$kept) link_count(fit) else 0L) - 1L) * fit$model$rank + 1L
}

# The root of the tested model, for columns that are not centred.
coefficient_root <- function(fit) {
  fit <- tested_fit(fit)
  model <- fit$model
  root <- model$root
  for (first in intercept_rows(fit)) {
    rows <- first - 1L + seq_len(model$rank)
    root[first, ] <- root[first, ] - colSums(model$centres * root[rows, , drop = FALSE])
  }
  root
}

# The `variance` of each row's estimated link, and its `df`.
link_errors <- function(fit, design) {
  model <- with_linear_errors(fit)$model
  threads <- recipe_threads(fit$recipe)
  if (is.null(model$robust)) {
    return(list(
      variance = dispersion(fit) * link_variances(model, design, threads), df = test_df(fit)
    ))
  }
  at <- seq_len(model$rank)
  covariance <- model$robust$covariance[at, at, drop = FALSE]
  scales <- sqrt(pmax(diag(covariance), 1e-300))
  axes <- eigen(covariance / scales / rep(scales, each = model$rank), symmetric = TRUE)
  model$root <- scales * axes$vectors * rep(sqrt(pmax(axes$values, 0)), each = model$rank)
  list(variance = link_variances(model, design, threads), df = stats::median(model$robust$df[at]))
}

# The test of all slopes at once, and a `line` that states it. With robust errors it is
# Bonferroni's, as a robust Wald test rejects far too often with few groups or rare levels.
null_model_test <- function(fit) {
  fit <- tested_fit(fit)
  model <- fit$model
  df <- slope_count(fit)
  if (df <= 0L) {
    return(list(statistic = NA_real_, p.value = NA_real_))
  }
  statistic <- max(model$null_deviance - model$deviance, 0)
  if (!is.null(model$robust)) {
    tests <- coefficient_tests(fit, 0.95)
    p_values <- tests$p.value[tests$term != "(Intercept)" & !is.na(tests$p.value)]
    statistic <- NA_real_
    p_value <- least_p(p_values)
    how <- sprintf("Bonferroni's test of %s", count_of(length(p_values), "slope"))
  } else {
    is_f <- family_of(fit$recipe)$least_squares
    if (is_f) statistic <- undefined_as_na(statistic / df / dispersion(fit))
    ratio <- if (is_f) statistic else statistic / df
    p_value <- stats::pf(ratio, df, test_df(fit), lower.tail = FALSE)
    how <- sprintf(
      "%s %s on %d degrees of freedom", if (is_f) "F" else "chi-squared", format_number(statistic),
      df
    )
  }
  list(statistic = statistic, p.value = p_value, line = if (!is.na(p_value)) {
    sprintf("Against the null model: %s, p-value %s", how, format_number(p_value))
  })
}

slope_count <- function(fit) (fit$model$rank - (0L %in% fit$model$kept)) * link_count(fit)

describe_complete_rows <- function(fit) {
  if (!is.null(fit$model$complete)) {
    rows <- count_of(fit$model$complete$rows, "complete row")
    sprintf("The table is that of the %s, as a filled-in value is no observation.", rows)
  }
}

linear_error_notes <- function(fit) {
  model <- fit$model
  tested <- model$complete %||% model
  c(
    if (!is.null(model$complete)) {
      paste(describe_complete_rows(fit), "coef() and predict() use every row.")
    },
    if (model$grouped || !is.null(tested$robust)) {
      model$errors %||% "They treat the rows as independent, which rows of a group may not be."
    },
    if (any(tested$robust$is_lonely)) {
      "A coefficient that rests on one row or group has no test, as its noise cannot be estimated."
    },
    if (tested$separated) "Perfect separation: some coefficients have no finite estimate."
  )
}
