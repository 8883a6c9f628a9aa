# parsnip's methods for other candidates than the one that was fitted.

multi_predict_penalties <- function(object, new_data, type = NULL, penalty = NULL, ...) {
  fit <- as_current_fit(object$fit)
  penalty <- check_number(penalty %||% unname(resolve_lambda(fit, NULL)), 0, several = TRUE)
  penalty <- sort(unique(penalty))
  fit <- with_lambdas(fit, rev(penalty))
  solved <- penalty[penalty %in% fit$model$path$lambda]
  ask <- new_asker(fit, submodel_data(fit, new_data), list(lambda = solved))
  parts <- predict_submodels(ask, object, type, ...)
  unsolved <- lapply(parts[[1L]], function(column) column[rep(NA_integer_, length(column))])
  unsolved$.eval_time <- parts[[1L]]$.eval_time
  parts <- c(rep(list(unsolved), length(penalty) - length(solved)), parts)
  nest_submodels(parts, list(penalty = penalty), NROW(new_data))
}

# The fit with a path through as many of these `lambdas` as can be solved. It predicts only at
# lambdas given as numbers. tune asks for each type of prediction in turn, so the last path is kept.
with_lambdas <- function(fit, lambdas) {
  if (all(lambdas %in% fit$model$path$lambda)) {
    return(fit)
  }
  key <- rlang::hash(list(fit, lambdas))
  if (!identical(the$last_path$key, key)) {
    the$last_path <- list(key = key, path = solve_again(fit, lambdas))
  }
  path <- the$last_path$path
  fit$model$path <- path[path_fields]
  if (!is.null(fit$model$refits)) fit$model$refits <- refits_of(path)
  fit
}

multi_predict_neighbors <- function(object, new_data, type = NULL, neighbors = NULL, ...) {
  fit <- as_current_fit(object$fit)
  k <- sort(unique(check_k(fit, neighbors, several = TRUE)))
  new <- read_new_rows(fit, new_data)
  outputs <- max(length(fit$levels), 1L)
  # One search serves every k, which varies faster than the class.
  estimates <- predict_designs(fit, new, function(fit, design) {
    matrix(knn_estimates(fit, design$x, design$rows, k), design$rows)
  }, length(k) * outputs)
  ask <- function(type) {
    if (is.function(type)) {
      return(lapply(k, function(k) type(fit, new, k = k)[[1L]]))
    }
    lapply(seq_along(k), function(j) {
      own <- estimates[, j + length(k) * (seq_len(outputs) - 1L), drop = outputs == 1L]
      shape_prediction(own, fit, type)
    })
  }
  nest_submodels(predict_submodels(ask, object, type, ...), list(neighbors = k), new$rows)
}

predict_submodels <- function(ask, object, type, ...) {
  types <- parsnip_models[[class(object$spec)[1L]]]$types[[object$spec$mode]]
  type <- check_choice(type %||% types[1L], types, "type")
  known <- names(type_arguments[[type]])
  check_dots(...length(), ...names(), known, fn = function(new_data, type) NULL)
  parts <- parsnip_types[[type]](ask, object, ...)
  if (type != "prob") parts else lapply(parts, stats::setNames, paste0(".pred_", object$lvl))
}

# `values` is a list of one named vector, with a value for each of the `parts`.
nest_submodels <- function(parts, values, rows) {
  count <- length(parts[[1L]][[1L]])
  nest_rows(lapply(seq_along(parts), function(j) {
    c(lapply(values, function(own) rep(own[j], count)), parts[[j]])
  }), rows)
}

tidy_penalty <- function(x, penalty = NULL, ...) {
  if (is.null(penalty)) {
    return(tidy(x$fit, ...))
  }
  tables <- lapply(check_number(penalty, 0, several = TRUE), function(lambda) {
    table <- tidy(x$fit, lambda = lambda, ...)
    table$penalty <- rep(lambda, nrow(table))
    table
  })
  do.call(rbind, tables)
}
