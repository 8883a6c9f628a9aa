# Standard errors of a regression's coefficients: the model's own, or a sandwich.
#
# `solved` is as `fit_unpenalized()` gives it. `contrasts` has a row for each row of `solved$root`,
# and a column for each combination of coefficients that is asked about. A family's `errors()`
# returns, for each of those, its `variance`, its `df` and whether it `is_lonely`: it rests mostly
# on one row or group, so that no residual measures its noise. If asked, it adds their `covariance`.

# Sets a training set's `weighting`, which says what its weights are:
#   "precision"  of a least-squares outcome, as in `lm()`
#   "frequency"  whole numbers that count observations, as in `glm()`
#   "sampling"   any others. They are scaled to sum to Kish's effective number of rows, which is
#                what a likelihood of such rows is worth.
read_weighting <- function(train) store_of(train)$weigh(train)

weigh_rows <- function(train) {
  weights <- train$weights
  train$weighting <- weighting_of(if (!isFALSE(train$weighted)) weights, family_of(train))
  if (train$weighting == "sampling") {
    train$weights <- weights / sum(weights) * observation_count(train, effective = TRUE)
  }
  train
}

weighting_of <- function(weights, family) {
  if (all(weights == 1)) {
    "none"
  } else if (family$least_squares) {
    "precision"
  } else if (all(abs(weights - round(weights)) <= 1e-12 * weights)) {
    "frequency"
  } else {
    "sampling"
  }
}

observation_count <- function(train, effective = FALSE) {
  if (train$weighting == "frequency") {
    return(sum(train$weights))
  }
  if (effective) 1 / sum((train$weights / sum(train$weights))^2) else data_rows(train)
}

# How many like rows each row stands for, if its weight counts observations.
row_copies <- function(dataset) row_weights(dataset) / family_of(dataset)$trials(dataset$y)

# The observations that inform the coefficients: for survival times, the events.
informative_count <- function(train) {
  observation_count(train) * (store_of(train)$size(train) / data_rows(train))
}

describe_weighting <- function(weighting) {
  switch(weighting %||% "none",
    precision = "The weights are read as precisions, as in lm().",
    frequency = "The weights are whole numbers, and are read as counts of observations.",
    sampling = "The weights are read as sampling weights, so their scale does not matter."
  )
}

is_grouped <- function(dataset) !is.null(dataset$group_count) || anyDuplicated(dataset$groups) > 0L

# Whether the model's own errors are wrong even if the model is right.
needs_sandwich <- function(train) is_grouped(train) || train$weighting == "sampling"

# Whether a constant added to a column changes nothing.
has_level <- function(train) train$spec$intercept || family_of(train)$free_level

# For the core: some `columns` of a design (0 for ones), less their `centres`, times `scales`.
scaled_rows <- function(design, columns, centres, scales) {
  if (is_sparse(design$x)) {
    design$x <- list(dense_columns(design, columns[columns > 0L]))
    columns <- cumsum(columns > 0L)
  }
  list(x = design$x, columns = columns, centres = centres, scales = scales)
}

# The textbook's errors: those of summary(lm()) and summary(glm()).
model_errors <- function(solved, train, contrasts, sigma = NULL) {
  df <- Inf
  dispersion <- (sigma %||% 1)^2
  if (family_of(train)$least_squares && is.null(sigma)) {
    df <- data_rows(train) - solved$rank
    dispersion <- if (df > 0) solved$deviance / df else 0
  }
  variance <- dispersion * colSums(contrast_directions(solved, contrasts)^2)
  list(variance = variance, df = rep(df, length(variance)), is_lonely = logical(length(variance)))
}

contrast_directions <- function(solved, contrasts) multiply(t(solved$root), contrasts)

# The `errors()` of a family that can write its model as least squares on whitened rows. The
# sandwich is HC2, or CR2 for groups, with Bell and McCaffrey's degrees of freedom.
whitened_errors <- function(solved, train, contrasts, sandwich, covariance = FALSE) {
  own <- model_errors(solved, train, contrasts)
  if (!sandwich) {
    return(own)
  }
  # Fourth powers of the directions would leave the range of doubles, so they get a length of 1.
  directions <- contrast_directions(solved, contrasts)
  sizes <- pmax(sqrt(colSums(directions^2)), 1e-300)
  directions <- directions / rep(sizes, each = nrow(directions))
  found <- store_of(train)$sandwich(solved, train, directions, covariance)
  found <- allow_for_shared_noise(found, train$all_columns %||% length(train$design$names))
  variance <- (found$scales * sizes)^2 * found$variance + found$lonely * own$variance
  # Separated rows have no residuals, although their coefficients are far from certain.
  if (solved$separated || isTRUE(solved$was_separated)) variance <- pmax(variance, own$variance)
  errors <- list(variance = variance, df = found$df, is_lonely = found$lonely > 0.5)
  if (covariance) {
    errors$covariance <- found$covariance * tcrossprod(found$scales * sizes)
    diag(errors$covariance) <- variance
  }
  errors
}

# What the core's `Sandwich` holds. `share` names a `Share` of the regression's rows.
row_sandwich <- function(solved, train, directions, covariance, share = "whole") {
  check_memory(
    8 * row_count(train) * (2 * sum(dim(directions))) * ncol(solved$coefficients), "Robust errors"
  )
  rows <- family_of(train)$whiten(solved, train)
  units <- row_units(train)
  rows$unit <- rep_len(units, length(rows$residuals))
  has_copies <- train$weighting == "frequency" && !is_grouped(train)
  rows$copies <- if (has_copies) row_copies(train) else rep(1, max(units))
  rows$shifts <- if (is_grouped(train) && !family_of(train)$by_class) rows$scales else numeric()
  rows[c("observations", "share")] <- list(length(rows$residuals), share)
  from_core(sandwich_variances(rows, solved$root, directions, covariance, train$threads))
}

# CR2 and its degrees of freedom are derived for independent rows, and serve for ordinary tests on
# few columns. Where the noise that a group shares makes a variance too small by over a fifth, its
# error is scaled up. The degrees of freedom then allow for that noise, as they do among over ten
# `columns`, whose tests reach far into the tails.
allow_for_shared_noise <- function(found, columns) {
  is_biased <- found$shared_bias < 0.8
  found$scales <- ifelse(is_biased, 1 / sqrt(found$shared_bias), 1)
  found$df <- ifelse(is_biased | columns > 10L, pmin(found$df, found$shared_df), found$df)
  found
}

solved_response <- function(solved, train) {
  family_of(train)$mean(linear_predictor(solved$coefficients, train$design, train$offset))
}

# Rows whose cross-product is the information, and residuals whose product with them is the score.
whiten_rows <- function(solved, train) {
  family <- family_of(train)
  response <- solved_response(solved, train)
  variance <- pmax(family$variance(response), 1e-300)
  c(
    scaled_rows(train$design, solved$kept, solved$centres, sqrt(train$weights * variance)),
    list(residuals = family$residuals(train$y, response) * sqrt(train$weights / variance))
  )
}

# With several linear predictors, a row becomes one row for each class.
whiten_classes <- function(solved, train) {
  response <- pmax(solved_response(solved, train), 1e-300)
  x <- centred_columns(solved, train)
  classes <- seq_len(ncol(response))
  check_memory(24 * length(x) * length(classes)^2, "Robust errors")
  stacked <- lapply(classes[-1L], function(link) {
    do.call(rbind, lapply(classes, function(class) x * ((class == link) - response[, link])))
  })
  parameters <- nrow(solved$root)
  scales <- as.vector(sqrt(train$weights * response))
  residuals <- family_of(train)$residuals(train$y, response) * sqrt(train$weights / response)
  c(
    scaled_rows(list(x = stacked), seq_len(parameters), numeric(parameters), scales),
    list(residuals = as.vector(residuals))
  )
}

centred_columns <- function(solved, train) {
  x <- cbind(if (0L %in% solved$kept) 1, dense_columns(train$design, setdiff(solved$kept, 0L)))
  x - rep(solved$centres, each = nrow(x))
}

# What errors were used, in a sentence.
describe_errors <- function(train, sandwich) {
  kinds <- family_of(train)$sandwich
  if (!sandwich) {
    paste0("Errors are the model's own", if (is_grouped(train)) ", and ignore the groups", ".")
  } else if (is_grouped(train)) {
    groups <- count_of(train$group_count %||% max(row_units(train)), "group")
    sprintf("Errors are clustered on %s (%s).", groups, kinds[["groups"]])
  } else {
    sprintf("Errors are robust to unequal variance (%s).", kinds[["rows"]])
  }
}
