# Predictions in the shapes of tidymodels.

#' @rdname parsnip_engine
#' @param object A parsnip fit.
#' @param new_data A data frame or a `dgCMatrix`.
#' @param type A string: one of parsnip's types of prediction.
#' @export
parsnip_predict <- function(object, new_data, type, ...) {
  if (!inherits(object, "model_fit")) fail_argument(object, "object", "a parsnip fit")
  fit <- as_current_fit(object$fit)
  type <- check_choice(type, names(parsnip_types))
  columns <- parsnip_types[[type]](new_asker(fit, new_data), object, ...)[[1L]]
  if (type == "survival") {
    return(nest_rows(list(columns), NROW(new_data)))
  }
  if (length(columns) == 1L && type != "quantile") columns[[1L]] else new_frame(columns)
}

# An asker is a `function(type, ...)` that predicts fixed rows, for each of fixed candidates. `type`
# is one of the fit's, or a function like a family's `makers`. `chosen` selects the candidates.
new_asker <- function(fit, new_data, chosen = list()) {
  new <- read_new_rows(fit, new_data)
  function(type, ...) {
    if (is.function(type)) {
      return(rlang::inject(type(fit, new, !!!chosen, ...)))
    }
    rlang::inject(predict_candidates(fit, new, check_prediction_type(type, fit), !!!chosen, ...))
  }
}

# Each gives a list of columns for each candidate that it asks about.
parsnip_types <- list(
  numeric = function(ask, object) as_columns(ask("response"), ".pred"),
  class = function(ask, object) {
    classes <- lapply(ask("class"), function(own) {
      factor(as.character(own), object$lvl, ordered = isTRUE(object$ordered))
    })
    as_columns(classes, ".pred_class")
  },
  prob = function(ask, object) {
    lapply(ask("prob"), function(own) {
      own <- unname(widen_classes(own, object$lvl))
      stats::setNames(lapply(seq_len(ncol(own)), function(j) own[, j]), object$lvl)
    })
  },
  conf_int = function(ask, object, ...) parsnip_intervals(ask, "confidence", ...),
  pred_int = function(ask, object, ...) parsnip_intervals(ask, "prediction", ...),
  quantile = function(ask, object) {
    quantiles <- ask("quantile", probs = object$spec$quantile_levels)
    lapply(quantiles, function(own) as.list(parsnip::matrix_to_quantile_pred(unname(own), object)))
  },
  time = function(ask, object) as_columns(ask(predict_mean_time), ".pred_time"),
  linear_pred = function(ask, object, increasing = NULL) {
    sign <- if (check_flag(increasing %||% TRUE, "increasing")) -1 else 1
    as_columns(lapply(ask("link"), `*`, sign), ".pred_linear_pred")
  },
  # These columns hold each time in turn, for all the rows.
  survival = function(ask, object, eval_time = NULL, interval = "none") {
    check_choice(interval, "none")
    times <- check_number(eval_time, 0, several = TRUE)
    lapply(ask("survival", times = times), function(own) {
      list(.eval_time = rep(eval_time, each = nrow(own)), .pred_survival = as.vector(own))
    })
  }
)

as_columns <- function(predictions, name) {
  lapply(predictions, function(own) stats::setNames(list(unname(own)), name))
}

parsnip_intervals <- function(ask, kind, level = 0.95, std_error = FALSE) {
  if (check_flag(std_error)) fail("This engine gives intervals without a {.arg std_error}.")
  level <- check_number(level, 0, 1, open = TRUE)
  ask(function(fit, new, ...) {
    lapply(interval_maker(fit, kind)(fit, new, NULL, level, rlang::quo(NULL), ...), function(ends) {
      ends <- list(.pred_lower = unname(ends[, "lwr"]), .pred_upper = unname(ends[, "upr"]))
      if (is.null(fit$levels)) {
        return(ends)
      }
      names <- paste(names(ends), rep(fit$levels, each = 2L), sep = "_")
      stats::setNames(c(list(1 - ends[[2L]], 1 - ends[[1L]]), ends), names)
    })
  })
}

# A tibble whose column `.pred` has a tibble for each of `rows`. `parts` are lists of the same
# columns, each of which runs through all the rows once or more.
nest_rows <- function(parts, rows) {
  columns <- join_parts(unname(parts))
  each <- if (rows > 0L) length(columns[[1L]]) %/% rows else 0L
  row <- new_factor(rep(seq_len(rows), each), as.character(seq_len(rows)))
  pieces <- lapply(columns, function(column) {
    own <- unname(split.default(unclass(column), row))
    if (is.object(column)) lapply(own, `attributes<-`, attributes(column)) else own
  })
  shape <- list(names = names(columns), row.names = .set_row_names(each), class = tibble_class)
  nested <- lapply(.mapply(list, pieces, NULL), `attributes<-`, shape)
  structure(list(.pred = nested), row.names = .set_row_names(rows), class = tibble_class)
}

tibble_class <- c("tbl_df", "tbl", "data.frame")
