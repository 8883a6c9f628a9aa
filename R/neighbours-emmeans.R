# Methods for emmeans.
# nolint start: object_name_linter.

#' @exportS3Method emmeans::recover_data
recover_data.honestfit_fit <- function(object, data = NULL, params = NULL, ...) {
  # emmeans shows a string as an error, and hides the message of a real one.
  fit <- tryCatch(for_testing(object), honestfit_error = conditionMessage)
  if (is.character(fit)) {
    return(fit)
  }
  spec <- fit$recipe$spec
  terms <- stats::delete.response(terms(fit))
  offsets <- setdiff(all.vars(as.expression(spec$offsets)), names(spec$scope$objects))
  columns <- c(spec$inputs, offsets)
  # It reads a transformation of the outcome, and the argument `offset`, from a call.
  written <- if (family_of(fit$recipe)$least_squares) formula(terms(fit)) else y ~ 1
  call <- call("fit_linear", written)
  call$offset <- fit$recipe$roles$offset$expr %||% if ("offset" %in% fit$recipe$given) quote(offset)
  arguments <- list(call, terms, NULL, params = setdiff(all.vars(terms), columns), ...)
  if (is.null(data)) {
    data <- training_table(fit)
    data[] <- plain_columns(c(data))
    arguments$frame <- model.frame(fit)
    data[["(offset)"]] <- arguments$frame[["(offset)"]]
  }
  recovered <- do.call(neighbour("emmeans", "recover_data"), c(arguments, list(data = data)), TRUE)
  weights <- if (!is.null(arguments$frame)) stats::model.weights(arguments$frame)
  if (length(weights) == NROW(recovered)) recovered[["(weights)"]] <- weights
  recovered
}

#' @exportS3Method emmeans::emm_basis
emm_basis.honestfit_fit <- function(object, trms, xlev, grid, vcov. = NULL, mode = "prob", ...) {
  fit <- for_testing(object)
  family <- family_of(fit$recipe)
  df <- if (is.null(vcov.)) coefficient_df(fit) else test_df(fit)
  covariance <- read_covariance(vcov., fit)
  basis <- list(
    X = model.matrix(fit, restore_dates(grid, fit)), bhat = unname(coef(fit)), V = covariance,
    nbasis = null_space(object), dffun = combined_df,
    dfargs = list(df = df, variances = diag(covariance)), misc = link_labels(family)
  )
  if (family$by_class) class_basis(basis, fit, check_choice(mode, c("prob", "latent"))) else basis
}
# nolint end

# How emmeans undoes the link, and what it calls the result.
link_labels <- function(family) {
  names <- c(`odds ratio` = "prob", `rate ratio` = "rate", `hazard ratio` = "hazard")
  if (is.null(family$ratio)) {
    return(list())
  }
  list(tran = family$link %||% "log", inv.lbl = unname(names[family$ratio]))
}

# emmeans averages dates as numbers.
restore_dates <- function(grid, fit) {
  table <- fit$data$table
  for (name in if (is.data.frame(table)) intersect(names(grid), names(table))) {
    if (inherits(table[[name]], c("Date", "POSIXct", "difftime"))) {
      attributes(grid[[name]]) <- attributes(unname(table[[name]]))
    }
  }
  grid
}

# The harmonic mean of the coefficients' degrees of freedom, by their shares of the variance of the
# combination `k`. emmeans calls it in the base environment.
combined_df <- function(k, dfargs) {
  if (length(unique(dfargs$df)) == 1L) {
    return(dfargs$df[1L])
  }
  used <- zapsmall(k) != 0
  parts <- k[used]^2 * dfargs$variances[used]
  sum(parts) / sum(parts / dfargs$df[used])
}

# An orthonormal basis of the combinations of coefficients that cannot be estimated, or NA.
null_space <- function(fit) {
  is_aliased <- is.na(coef(for_testing(fit)))
  if (!any(is_aliased)) {
    return(matrix(NA))
  }
  train <- tested_training(fit)
  x <- sweep(dense_columns(train$design), 2L, train$origin$x %||% 0, `+`)
  x <- as_model_matrix(x, train$spec, train$blueprint)
  if (family_of(train)$free_level) x <- sweep(x, 2L, colMeans(x))
  lost <- is_aliased[seq_len(ncol(x))]
  basis <- diag(ncol(x))[, lost, drop = FALSE]
  basis[!lost, ] <- -qr.coef(qr(x[, !lost, drop = FALSE], tol = 0), x[, lost, drop = FALSE])
  diag(link_count(fit)) %x% qr.Q(qr(basis))
}

# With several classes the grid has a copy for each: of the log odds less their mean, or of the
# probabilities, whose covariance comes from the delta method.
class_basis <- function(basis, fit, mode) {
  classes <- length(fit$levels)
  rows <- nrow(basis$X)
  x <- basis$X
  basis$misc <- list(ylevs = stats::setNames(list(fit$levels), outcome_name(fit$recipe$spec)))
  basis$X <- (diag(classes) - 1 / classes)[, -1L] %x% x
  if (mode == "latent") {
    basis$misc[c("tran", "inv.lbl")] <- list("log", "e^y")
    return(basis)
  }
  kept <- !is.na(basis$bhat)
  chances <- family_of(fit$recipe)$mean(matrix(basis$X[, kept] %*% basis$bhat[kept], rows))
  slopes <- do.call(cbind, lapply(seq_len(classes)[-1L], function(link) {
    as.vector(chances * ((col(chances) == link) - chances[, link])) *
      x[rep(seq_len(rows), classes), , drop = FALSE]
  }))[, kept, drop = FALSE]
  is_blind <- rowSums((basis$X[, seq_len(nrow(basis$nbasis)), drop = FALSE] %*% basis$nbasis)^2) >
    1e-8 * rowSums(basis$X^2)
  identity <- diag(length(chances))
  list(
    X = identity, bhat = as.vector(chances), V = slopes %*% tcrossprod(basis$V, slopes),
    nbasis = if (isTRUE(any(is_blind))) identity[, is_blind, drop = FALSE] else matrix(NA),
    dffun = combined_df, dfargs = list(df = stats::median(basis$dfargs$df)),
    misc = c(basis$misc, postGridHook = function(grid, ...) stats::update(grid, estName = "prob"))
  )
}
