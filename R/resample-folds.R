#' Resampling plans
#'
#' A plan says how to hold rows out. It is applied to whichever rows it meets, so a rerun on
#' other rows draws the same kind of plan afresh. Give one as the `folds` argument of a learner,
#' [cross_validate()] or [compare_fits()].
#'
#' `folds` also takes a count, `"loo"` for leave-one-out, a vector with a fold id for each row, an
#' `rset` from rsample, or `NULL` for no resampling. Rows that share a value of `groups` are always
#' held out together. The default of ten folds becomes leave-one-out on fewer than ten rows.
#'
#' An `rset` must have been made from the same rows in the same order. Each of its resamples trains
#' on its own analysis rows, so bootstraps and sliding windows work. Windows that only look back are
#' nested as [cv_time()] is. One that was made by group supplies `groups`, unless they are given.
#'
#' @param k A whole number: the count of folds.
#' @param repeats A whole number: how many times the rows are divided.
#' @param strata A bare column name or a vector, whose mix is kept the same in every fold.
#'   Numbers are cut at their quartiles. `NULL` stratifies by the outcome's classes, if it has
#'   any, and `FALSE` does not stratify. A column that stratifies stays among the predictors.
#' @param prop A number between 0 and 1: the share of the rows that is held out.
#' @return A plan, of class `honestfit_plan`.
#' @seealso [cv_time()], for rows in time.
#' @examples
#' set.seed(1)
#' fit_lasso(mpg ~ ., mtcars, folds = cv_folds(5, repeats = 3))
#' fit_lasso(mpg ~ ., mtcars, folds = cv_holdout(0.25))
#' @export
cv_folds <- function(k = 10, repeats = 1, strata = NULL) {
  new_plan(
    "folds",
    k = check_number(k, 2, whole = TRUE), repeats = check_number(repeats, 1, 1000, whole = TRUE),
    strata = capture_column(rlang::enquo(strata))
  )
}

#' @rdname cv_folds
#' @export
cv_holdout <- function(prop = 0.25, strata = NULL) {
  prop <- check_number(prop, 0, 1, open = TRUE)
  new_plan("holdout", prop = prop, strata = capture_column(rlang::enquo(strata)))
}

new_plan <- function(type, ...) {
  plan <- list(kind = type, ...)
  class(plan) <- "honestfit_plan"
  plan
}

# The data is not known yet, so the expression is kept beside its value, if it has one.
capture_column <- function(quosure) {
  if (!rlang::quo_is_null(quosure)) {
    expr <- rlang::quo_get_expr(quosure)
    value <- tryCatch(rlang::eval_tidy(quosure), error = function(error) NULL)
    if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
    list(expr = expr, value = if (is.atomic(value)) own_copy(value))
  }
}

#' @export
print.honestfit_plan <- function(x, ...) {
  cat("Resampling plan: ", describe_plan(x), "\n", sep = "")
  invisible(x)
}

describe_plan <- function(plan) {
  switch(plan$kind,
    loo = "leave-one-out cross-validation",
    time = paste(count_of(plan$k, "fold"), "in time, each trained on the past"),
    holdout = sprintf("a validation set of %.0f%% of the rows", 100 * plan$prop),
    folds = paste0(
      plan$k, "-fold cross-validation", if (plan$repeats > 1L) sprintf(", %d times", plan$repeats)
    )
  )
}

# Splits any form of `folds` into a plan with no data in it, `fold_ids` or `draws`, and the roles
# `strata`, `order` and `groups`. `y` is the outcome, if it is not in the table.
read_folds <- function(folds, table, y = NULL) {
  if (is.null(folds)) {
    return(list())
  }
  if (inherits(folds, "honestfit_plan")) {
    return(read_plan(folds, table_names(table)))
  }
  if (inherits(folds, "rset")) {
    return(read_rset(folds, table, y))
  }
  if (identical(folds, "loo")) {
    return(list(plan = new_plan("loo")))
  }
  if (is.atomic(folds) && length(folds) > 1L) {
    return(read_fold_ids(vector_ids(plain_column(folds))))
  }
  if (!is.numeric(folds)) {
    fail_argument(folds, "folds", "a count, \"loo\", fold ids, a plan such as cv_folds(), or NULL")
  }
  list(plan = new_plan("folds", k = check_number(folds, 2, whole = TRUE), repeats = 1L))
}

vector_ids <- function(folds) {
  if (anyNA(folds)) fail("{.arg folds} has a missing fold id.")
  if (all(folds == folds[1L])) fail("{.arg folds} must have at least two different fold ids.")
  matrix(match(folds, sort(unique(folds), method = "radix")))
}

read_plan <- function(plan, columns) {
  read <- function(arg) {
    own <- plan[[arg]]
    if (is.null(own) || rlang::is_bool(own$value)) {
      return(NULL)
    }
    use_expr <- is.null(own$value) || any(value_names(own$expr) %in% columns)
    read_role(rlang::new_quosure(if (use_expr) own$expr else own$value, baseenv()), columns, arg)
  }
  parts <- list(
    strata = read("strata"), order = read("order"), fold_ids = plan$fold_ids, draws = plan$draws
  )
  if (isFALSE(plan$strata$value)) plan$unstratified <- TRUE
  plan[names(parts)] <- NULL
  c(list(plan = plan), parts[lengths(parts) > 0L])
}

# The reverse: a fit's plan with what it read from the rows, as a `folds` argument.
given_plan <- function(fit) {
  plan <- fit$recipe$plan
  if (is.null(plan)) {
    return(NULL)
  }
  given <- fit$data$given
  roles <- c(fit$recipe$roles, given)
  for (arg in intersect(c("strata", "order"), names(roles))) {
    plan[[arg]] <- list(expr = roles[[arg]]$expr, value = roles[[arg]]$values)
  }
  plan$fold_ids <- given$fold_ids %||% cbind(unlist(fit$scan$deal$ids))
  plan$draws <- given$draws
  plan
}

# Ids are a matrix with a column per repeat, and 0 for a row that is never held out. The plan
# beside them serves rows that have no ids.
read_fold_ids <- function(ids) {
  plan <- if (max(ids) == 1L) {
    new_plan("holdout", prop = mean(ids))
  } else {
    new_plan("folds", k = max(ids), repeats = ncol(ids))
  }
  list(plan = plan, fold_ids = ids)
}

check_fold_ids <- function(ids, rows) {
  if (!is.null(ids) && nrow(ids) != rows) {
    fail("{.arg folds} covers {nrow(ids)} rows, but the data has {rows}.")
  }
  ids
}
