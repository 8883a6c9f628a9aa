#' Folds that train on the past alone
#'
#' The rows are sorted by `order` and cut into `k + 1` blocks of about equal size. Each block but
#' the first is held out once, and is predicted from all the rows before it. Rows of the same time
#' are always in the same block.
#'
#' As the `folds` of [cross_validate()] or [compare_fits()], it also makes every fit tune by time
#' within each training part. A fit that was tuned by time is cross-validated by time, unless other
#' `folds` are given. The first folds train on few rows, so the estimate leans pessimistic.
#'
#' With `groups`, a group is held out whole, in the block of its first row. To forecast subjects
#' that are followed throughout, leave `groups` out.
#'
#' @param order A bare column name, an expression in the columns or a vector: numbers, dates,
#'   date-times or an ordered factor, none missing. The column stays among the predictors.
#' @param k A whole number: the count of folds.
#' @return A plan, of class `honestfit_plan`.
#' @seealso [cv_folds()], for sliding windows and other resamples from rsample.
#' @examples
#' air <- na.omit(airquality)
#' fit <- fit_lasso(Ozone ~ Solar.R + Wind + Temp, air, folds = cv_time(100 * Month + Day, 3))
#' fit
#' cross_validate(fit)
#' @export
cv_time <- function(order, k = 5) {
  order <- if (!missing(order)) capture_column(rlang::enquo(order))
  if (is.null(order)) fail("{.arg order} is needed: a column or a vector with each row's time.")
  new_plan("time", k = check_number(k, 1, whole = TRUE), order = order)
}

# The rows' times as numbers.
row_times <- function(plan, dataset) {
  order <- dataset$order %||% if (isTRUE(plan$by_position)) dataset$rows else fail_other_order()
  if (is.factor(order) && !is.ordered(order) || !is.numeric(unclass(order))) {
    fail(c(
      "{.arg order} must be numbers, dates or an ordered factor, not {describe_value(order)}.",
      i = "Convert text with {.fn as.Date}, since it would be sorted as words are."
    ))
  }
  if (anyNA(order)) {
    fail("{.arg order} is missing in {count_of(sum(is.na(order)), 'row')}, which no fold can take.")
  }
  as.double(unclass(order))
}

fail_other_order <- function() {
  fail(c(
    "The {.arg order} of {.fn cv_time} came as a vector, which belongs to other rows than these.",
    i = "Put it in a column, and name that column when fitting."
  ))
}

# For each row, the first of the `times` in its unit.
unit_starts <- function(times, units) {
  latest_first <- order(times, decreasing = TRUE)
  replace(numeric(max(units)), units[latest_first], times[latest_first])[units]
}

# A training part with too few times for `k` folds gets as many as it allows.
time_folds <- function(times, dataset, k) {
  starts <- unit_starts(times, row_units(dataset))
  runs <- rle(sort(starts))
  count <- length(runs$values)
  if (count < 2L) check_time_count(times, dataset, 1L)
  k <- min(k, count - 1L)
  # A block ends with the time that comes nearest to its share of the rows, and none is empty.
  middles <- cumsum(runs$lengths) - runs$lengths / 2
  ends <- findInterval(seq_len(k) * length(times) / (k + 1), middles)
  ends <- seq_len(k) + pmin(cummax(pmax(ends - seq_len(k), 0L)), count - 1L - k)
  cuts <- runs$values[ends + 1L]
  new_folds(
    rows_by_id(findInterval(starts, cuts)), lapply(cuts, function(cut) which(times < cut)),
    by_time = TRUE
  )
}

check_time_count <- function(times, dataset, k) {
  count <- length(unique(unit_starts(times, row_units(dataset))))
  if (count <= k) {
    fail(c(
      "{.fn cv_time} needs {k + 1L} different times for {k} fold{?s}, but the
       {unit_name(dataset)} start at only {count}.",
      i = if (!is.null(dataset$groups)) {
        "Groups are held out whole. To forecast the same groups, leave out {.arg groups}."
      }
    ))
  }
}

# The folds of the first learner that was tuned by time, or NULL.
own_time_plan <- function(learners, data) {
  fit <- Find(function(fit) is_fit(fit) && identical(fit$recipe$plan$kind, "time"), learners)
  if (is.null(fit)) {
    return(NULL)
  }
  if (!is.null(data) && !has_own_rows(fit, data)) {
    if ("order" %in% fit$recipe$given) fail_other_order()
    fit$data <- NULL
  }
  given_plan(fit)
}

# Inside folds by time, an entrant is tuned by time too.
tune_by_time <- function(entrant, plan, order) {
  own <- entrant$recipe$plan
  if (is.null(own)) {
    return(entrant)
  }
  if (own$kind != "time") entrant$recipe$plan <- plan
  entrant$dataset[c("order", "fold_ids", "draws")] <- list(order, NULL, NULL)
  entrant
}
