# The unpenalised regression on selected terms, which every method of `refit()` builds on.

# A row whose leverage is above this has no residual to tell its noise by.
lonely_leverage <- 0.99

# What a learner would be given for just these terms, in treatment contrasts.
terms_training <- function(recipe, dataset, terms) {
  spec <- recipe$spec
  spec$terms <- spec$terms[terms]
  spec$labels <- spec$labels[terms]
  if (is_matrix(dataset$x)) {
    spec$inputs <- spec$variables <- spec$labels
    spec$terms <- as.list(seq_along(terms))
    if (length(terms) < ncol(dataset$x)) dataset$x <- dataset$x[, terms, drop = FALSE]
  }
  recipe$spec <- spec
  train <- prepare_training(recipe, dataset, 0, "treatment")
  train$design$assign <- terms[train$design$assign]
  train
}

# The selected terms of `selector`, cut in order of entry to at most `most` columns.
select_for_inference <- function(selector, recipe, dataset, most) {
  terms <- sort(selected_positions(selector)[[1L]])
  train <- terms_training(recipe, dataset, terms)
  cut <- integer()
  if (length(train$design$names) > max(most, 0L)) {
    order <- learner_of(recipe)$entry_order(selector)
    widths <- tabulate(train$design$assign, max(terms))[order]
    cut <- order[cumsum(widths) > most]
    terms <- setdiff(terms, cut)
    train <- terms_training(recipe, dataset, terms)
  }
  list(train = train, terms = terms, cut = recipe$spec$labels[cut])
}

# A valid method leaves a quarter of its rows to estimate the noise.
column_budget <- function(units, recipe, levels) {
  floor((0.75 * units - 1) / if (recipe$family == "multinomial") length(levels) - 1 else 1)
}

slice_training <- function(train, rows) {
  train$design <- slice_design(train$design, rows)
  train[c("y", "weights", "offset", "groups")] <- lapply(
    train[c("y", "weights", "offset", "groups")], slice_rows, rows
  )
  train
}

solve_training <- function(train, y = train$y, columns = seq_along(train$design$names)) {
  fit_unpenalized(
    train$design, y, train$weights, train$offset, train$family, train$spec$intercept, train$threads,
    columns
  )
}

# Fits the regression, and writes it as least squares on whitened rows:
#   basis      an orthonormal basis of the whitened design, and `root` what turns a vector in that
#              basis into the kept coefficients
#   residuals  the whitened residuals, and `unit` the row or group that each belongs to
#   tests      by reported coefficient: `term`, `assign`, `estimate`, `at` (its row of `root`) and
#              the `reason` why it cannot be tested, or NA
regress <- function(train, y = train$y, columns = seq_along(train$design$names)) {
  solved <- solve_training(train, y, columns)
  slopes <- solved$kept[solved$kept > 0L]
  check_memory(40 * length(y) * nrow(solved$root) * max(nlevels(y) - 1, 1), "Refitting these terms")
  x <- cbind(if (0L %in% solved$kept) 1, design_matrix(train$design, slopes))
  x <- x - rep(solved$centres, each = nrow(x))
  response <- family_of(train)$mean(
    linear_predictor(solved$coefficients, train$design, train$offset)
  )
  whitened <- whiten(x, y, response, train)
  list(
    solved = solved, root = solved$root, basis = multiply(whitened$x, solved$root),
    residuals = whitened$residuals, tests = reported_coefficients(solved, train, x),
    unit = rep_len(row_units(train), length(whitened$residuals))
  )
}

# Rows whose cross-product is the information, and residuals whose product with them is the score. A
# multinomial row becomes one row for each class.
whiten <- function(x, y, response, train) {
  if (train$family != "multinomial") {
    variance <- pmax(family_of(train)$variance(response), 1e-300)
    raw <- if (is.factor(y)) as.integer(y) - 1 - response[, 2L] else y - response
    return(list(
      x = x * sqrt(train$weights * variance), residuals = raw * sqrt(train$weights / variance)
    ))
  }
  response <- pmax(response, 1e-300)
  classes <- seq_len(ncol(response))
  blocks <- lapply(classes, function(class) {
    scale <- sqrt(train$weights * response[, class])
    do.call(
      cbind, lapply(classes[-1L], function(link) x * scale * ((class == link) - response[, link]))
    )
  })
  raw <- outer(as.integer(y), classes, `==`) - response
  list(x = do.call(rbind, blocks), residuals = as.vector(raw * sqrt(train$weights / response)))
}

reported_coefficients <- function(solved, train, x) {
  design <- train$design
  is_multinomial <- train$family == "multinomial"
  links <- seq_len(ncol(solved$coefficients) - is_multinomial)
  column <- rep(seq_along(design$names), length(links))
  link <- rep(links, each = length(design$names))
  kept <- match(column, solved$kept)
  tests <- list(
    class = if (is_multinomial) levels(train$y)[link + 1L], term = design$names[column],
    assign = design$assign[column], column = column, at = kept + (link - 1L) * solved$rank,
    estimate = solved$coefficients[cbind(column + 1L, link + is_multinomial)]
  )
  tests$reason <- ifelse(is.na(kept), "constant, or aliased with other terms", NA_character_)
  if (solved$separated || !solved$converged) {
    # Along a separating direction the likelihood is flat, so the variance is enormous.
    spread <- rowSums(solved$root^2)[tests$at] * colMeans(x^2)[kept] * mean(train$weights)
    tests <- withhold(tests, spread > 1e3, "no finite estimate, as it separates the outcome", TRUE)
  }
  tests$estimate[!is.na(tests$reason)] <- NA
  tests
}

withhold <- function(tests, which, reason, estimate_too = FALSE) {
  which <- which(which & is.na(tests$reason))
  tests$reason[which] <- reason
  if (estimate_too) tests$estimate[which] <- NA
  tests
}

# Each whitened row's weight in each reported coefficient.
contrast_weights <- function(regression) {
  root <- regression$root[regression$tests$at, , drop = FALSE]
  multiply(regression$basis, t(replace(root, is.na(root), 0)))
}

# Degrees of freedom from how many rows a coefficient effectively rests on, given each one's part of
# its variance. A level's mean uses up one of its rows, and a second goes to allow for skew.
effective_df <- function(parts) {
  shares <- parts / rep(colSums(parts), each = nrow(parts))
  pmax(1 / colSums(shares^2) - 2, 1)
}

lonely_reason <- "it rests on one row or group, whose noise cannot be estimated"

# Adds the columns of a two-sided t test and its interval.
t_tests <- function(tests, std_error, df, level) {
  tests <- withhold(
    tests, is.na(std_error) | std_error <= 0, "the residuals leave no noise to estimate"
  )
  tests$std.error <- replace(unname(std_error), !is.na(tests$reason), NA)
  df <- replace(rep_len(df, length(std_error)), !is.na(tests$reason), 1)
  tests$statistic <- tests$estimate / tests$std.error
  tests$p.value <- 2 * stats::pt(-abs(tests$statistic), df)
  margin <- stats::qt((1 - level) / 2, df, lower.tail = FALSE) * tests$std.error
  tests$conf.low <- tests$estimate - margin
  tests$conf.high <- tests$estimate + margin
  tests
}

# The textbook's errors: those of summary(lm()) and summary(glm()).
model_tests <- function(regression, train, request) {
  df <- Inf
  dispersion <- (request$sigma %||% 1)^2
  if (train$family == "gaussian" && is.null(request$sigma)) {
    df <- row_count(train) - regression$solved$rank
    dispersion <- if (df > 0) regression$solved$deviance / df else 0
  }
  variance <- dispersion * rowSums(regression$root^2)[regression$tests$at]
  t_tests(regression$tests, sqrt(variance), df, request$level)
}

# HC3: the sum over rows or groups of the squared change in the estimate when one is left out.
robust_tests <- function(regression, train, request) {
  if (!is.null(request$sigma) && anyDuplicated(train$groups) == 0L) {
    return(model_tests(regression, train, request))
  }
  root <- regression$root[regression$tests$at, , drop = FALSE]
  root <- t(replace(root, is.na(root), 0))
  deleted <- deletion_effects(regression)
  spare <- row_count(train) - regression$solved$rank
  pooled <- if (train$family == "gaussian") regression$solved$deviance / max(spare, 1) else 1
  lonely <- colSums((deleted$lonely %*% root)^2)
  variance <- colSums(multiply(deleted$changes, root)^2) + pooled * lonely
  tests <- withhold(regression$tests, lonely > colSums(root^2) / 2, lonely_reason)
  parts <- rowsum(contrast_weights(regression)^2, regression$unit, reorder = FALSE)
  t_tests(tests, sqrt(variance), pmin(effective_df(parts), max(spare, 1)), request$level)
}

# In the regression's basis: each unit's `changes`, and the `lonely` directions that only one spans.
deletion_effects <- function(regression) {
  basis <- regression$basis
  if (anyDuplicated(regression$unit) == 0L || ncol(basis) == 0L) {
    leverage <- rowSums(basis^2)
    is_lonely <- leverage > lonely_leverage
    scale <- ifelse(is_lonely, 0, regression$residuals / (1 - leverage))
    return(list(changes = basis * scale, lonely = basis[is_lonely, , drop = FALSE]))
  }
  units <- lapply(split(seq_along(regression$unit), regression$unit), function(rows) {
    part <- svd(basis[rows, , drop = FALSE])
    is_lonely <- part$d^2 > lonely_leverage
    scale <- ifelse(
      is_lonely, 0, part$d / (1 - part$d^2)
    ) * crossprod(part$u, regression$residuals[rows])
    list(change = t(part$v %*% scale), lonely = t(part$v[, is_lonely, drop = FALSE]))
  })
  list(
    changes = do.call(rbind, lapply(units, `[[`, "change")),
    lonely = do.call(rbind, lapply(units, `[[`, "lonely"))
  )
}
