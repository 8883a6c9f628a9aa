# `Surv()` and `strata()` in a formula. Neither needs the survival package.

# As a family's `rewrite()`.
rewrite_survival_formula <- function(formula, table) {
  outcome <- formula[[2L]]
  is_call <- is.call(outcome) && rlang::is_call(outcome, "Surv")
  if (!is_call && !(is.name(outcome) && is_survival(.subset2(table, as.character(outcome))))) {
    return(NULL)
  }
  if (is_call) outcome[[1L]] <- quote(.surv)
  sum <- split_sum(formula[[3L]])
  is_strata <- vapply(sum$pieces, rlang::is_call, NA, "strata") & sum$added
  check_no_specials(sum$pieces[!is_strata])
  right <- formula[[3L]]
  if (any(is_strata)) {
    signs <- ifelse(sum$added, "+", "-")
    right <- 1
    for (k in which(!is_strata)) right <- call(signs[k], right, sum$pieces[[k]])
  }
  strata <- do.call(c, lapply(sum$pieces[is_strata], function(piece) as.list(piece)[-1L]))
  list(formula = call("~", outcome, right), strata = strata[!nzchar(rlang::names2(strata))])
}

check_no_specials <- function(pieces) {
  advice <- c(
    strata = "It must be a term of its own.", cluster = "Give the column as `groups`.",
    frailty = "Give the column as `groups`.", tt = "Split the rows into start-stop intervals.",
    pspline = "Use `splines::ns()`.", ridge = "Use `fit_ridge()`."
  )
  called <- unlist(lapply(Filter(is.call, pieces), function(piece) {
    setdiff(all.names(piece), all.vars(piece))
  }))
  special <- intersect(as.character(called), names(advice))[1L]
  if (!is.na(special)) {
    fail(c("The formula cannot have {.fn {special}} here.", i = "{advice[special]}"))
  }
}

# Stands for `Surv()` in a formula. That turns a bad status or interval into NA, so its rows would
# be dropped as missing, and it reads the status anew in each batch of rows.
survival_outcome <- function(time, time2, event, type = "right", origin = 0, codes = NULL) {
  if (identical(type, "mstate")) fail_competing("status")
  if (!type %in% c("right", "counting")) fail_censoring(type)
  parts <- c(list(time), if (!missing(time2)) list(time2), if (!missing(event)) list(event))
  if (length(parts) == 1L) parts[[2L]] <- rep(1, length(time))
  times <- lapply(parts[-length(parts)], function(part) {
    if (!is.numeric(unclass(part)) && !all(is.na(part)) || is.factor(part)) {
      fail_argument(part, "time", "numbers or durations")
    }
    as.double(part) - origin
  })
  y <- cbind(do.call(cbind, times), read_status(parts[[length(parts)]], codes))
  `colnames<-`(y, survival_columns[[ncol(y) - 1L]])
}

freeze_status_codes <- function(expr, value, evaluate) {
  expr <- match.call(survival_outcome, expr)
  status <- expr$event %||% expr$time2
  if (!is.null(status)) expr$codes <- status_codes(evaluate(status))
  expr
}
