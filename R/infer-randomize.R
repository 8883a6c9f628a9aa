# With z standard normal and v the noise variance of each row, y + sqrt(v) z and y - sqrt(v) z are
# independent copies of y with twice its noise. One selects, and the other estimates.

# A row whose leverage is above this has too small a residual to tell its noise by.
lonely_leverage <- 0.99

infer_randomized <- function(fit, dataset, request) {
  noise <- estimate_noise(fit, dataset, request$sigma)
  sandwich <- wants_sandwich(dataset, request)
  if (!sandwich) noise[c("variances", "inflation")] <- list(noise$pooled, 1)
  seed <- derive_seed(fit$seed, streams$refit)
  rows <- row_count(dataset)
  shake <- sqrt(noise$variances / row_weights(dataset)) * with_stream(seed, 0L, stats::rnorm(rows))
  selecting <- dataset
  selecting$y <- dataset$y + shake
  selecting$table <- NULL
  selector <- quietly(run_recipe(fit$recipe, selecting, seed))
  selection <- select_for_inference(selector, fit$recipe, dataset, column_budget(rows, fit$recipe))
  regression <- regress(replace(selection$train, "y", list(dataset$y - shake)))

  basis <- whitened_basis(regression$solved, selection$train)
  squares <- contrast_weights(regression, basis)^2
  variance <- 2 * colSums(squares * (noise$variances * noise$inflation))
  tests <- regression$tests
  df <- noise$df
  if (sandwich) {
    df <- 1 / (1 / effective_df(squares) + 1 / noise$df)
    leverage <- rowSums(basis^2)
    is_lonely <- leverage > lonely_leverage
    # With many columns, the full fit's residuals blur one row's noise into the others'. Those of
    # the selected model keep it apart, so the larger of the two estimates is taken.
    whitened <- sqrt(selection$train$weights) * (dataset$y - (dataset$offset %||% 0))
    own <- as.vector(whitened - basis %*% crossprod(basis, whitened))^2
    variance <- pmax(variance, 2 * colSums(squares * ifelse(is_lonely, 0, own / (1 - leverage))))
    tests <- withhold(tests, colSums(squares * is_lonely) > colSums(squares) / 2, lonely_reason)
  }
  tests <- t_tests(add_errors(tests, list(variance = variance, df = df)), request$level)
  inference(tests, selection, regression, sandwich)
}

# Degrees of freedom from how many rows a coefficient effectively rests on, given each one's part of
# its variance. A level's mean uses up one of its rows, and a second goes to allow for skew.
effective_df <- function(parts) {
  shares <- parts / rep(colSums(parts), each = nrow(parts))
  pmax(1 / colSums(shares^2) - 2, 1)
}

# The noise `variances` of the whitened rows, the `inflation` that makes up for the error in those
# of high leverage, their `pooled` value, and its `df`.
estimate_noise <- function(fit, dataset, sigma = NULL) {
  rows <- row_count(dataset)
  if (!is.null(sigma)) {
    return(list(variances = rep(sigma^2, rows), inflation = 1, pooled = sigma^2, df = Inf))
  }
  train <- prepare_training(fit$recipe, dataset, 0, "treatment")
  columns <- length(train$design$names)
  cells <- as.double(rows) * columns
  is_affordable <- cells * columns <= 1e12 &&
    (!is_sparse(train$design$x) || cells <= max_dense_cells)
  solved <- if (columns < 2 * rows && is_affordable) solve_training(train)
  if (is.null(solved) || rows - solved$rank < 5L) {
    return(
      scaled_lasso_noise(
        prepare_training(fit$recipe, dataset, 0, "onehot"), fit$recipe$settings$keep
      )
    )
  }
  df <- rows - solved$rank
  fitted <- linear_predictor(solved$coefficients, train$design, train$offset)
  squares <- train$weights * (train$y - fitted)^2
  leverage <- train$weights * link_variances(solved, train$design, train$threads)
  is_lonely <- leverage > lonely_leverage
  list(
    variances = ifelse(is_lonely, sum(squares) / df, squares / (1 - leverage)),
    inflation = ifelse(is_lonely, 1, pmax(1, (1 - mean(leverage)) / (1 - leverage))),
    pooled = sum(squares) / df, df = df
  )
}

# The residuals at the first lambda that is at most sqrt(RSS / n) * sqrt(log(p) / n). Those of a
# cross-validated lasso can be several times too small.
scaled_lasso_noise <- function(train, keep) {
  rows <- row_count(train)
  columns <- length(train$design$names)
  settings <- list(standardize = TRUE, penalty_scale = "glmnet", keep = keep)
  train$metric <- "mse"
  path <- solve_paths(train, settings, 1, NULL)[[1L]]
  is_low <- function(path) path$lambda <= sqrt(path$deviance * log(max(columns, 2)) / rows)
  if (!any(is_low(path))) {
    path <- quietly(solve_paths(train, settings, 1, path$lambda[1L] * 0.9^(0:130)))[[1L]]
  }
  sizes <- path_sizes(path) + train$spec$intercept
  allowed <- which(sizes < rows - 1L | seq_along(sizes) == 1L)
  k <- allowed[match(TRUE, is_low(path)[allowed], length(allowed))]
  df <- max(rows - sizes[k], 1)
  fitted <- linear_predictor(solution_at(path, k, columns), train$design, train$offset)
  squares <- train$weights * (train$y - fitted)^2
  list(variances = squares * rows / df, inflation = 1, pooled = sum(squares) / df, df = df)
}
