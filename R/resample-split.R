#' Split data into training, validation and test sets
#'
#' @param data A data frame or a matrix.
#' @param props Positive numbers that sum to 1: the share of the rows (or of the groups) in each
#'   part. Their names name the parts; without names, two parts are `train` and `test`, and three
#'   are `train`, `validation` and `test`. One number is the training share.
#' @param strata A bare column name or a vector, whose mix is kept the same in every part. Numbers
#'   are cut at their quartiles.
#' @param groups A bare column name or a vector. Rows that share a value stay in one part.
#' @param ... Not used. A misspelt argument is an error.
#' @return A named list of data frames (or matrices), each with its rows in their original order.
#' @examples
#' set.seed(1)
#' parts <- split_data(iris, c(train = 0.8, test = 0.2), strata = Species)
#' table(parts$test$Species)
#' @export
split_data <- function(data, props = c(train = 0.8, test = 0.2), strata = NULL, groups = NULL,
                       ...) {
  check_dots(...length(), ...names())
  table <- as_table(data, "data")
  props <- check_props(props)
  read <- function(quosure, arg) {
    role_values(read_role(quosure, table_names(table), arg), table, arg)
  }
  rows <- list(
    y = seq_len(nrow(table)),
    strata = read(rlang::enquo(strata), "strata"), groups = read(rlang::enquo(groups), "groups")
  )
  if (anyNA(rows$groups)) fail("{.arg groups} has missing values.")
  units <- row_units(rows)
  count <- max(units, 0L)
  if (count < length(props)) {
    fail("Cannot make {length(props)} parts of {count} {unit_name(rows)}.")
  }
  part <- deal_parts(unit_strata(rows, list(unstratified = TRUE), units), props)[units]
  stats::setNames(
    lapply(seq_along(props), function(i) slice_rows(table, which(part == i))), names(props)
  )
}

check_props <- function(props) {
  names <- names(props)
  props <- check_number(props, 0, 1, several = TRUE, open = TRUE)
  if (length(props) == 1L) {
    props <- c(props, 1 - props)
    names <- if (identical(names, "test")) c("test", "train")
  }
  if (abs(sum(props) - 1) > 1e-8) fail("{.arg props} must sum to 1, not {sum(props)}.")
  names(props) <- names %||%
    switch(length(props) - 1L,
      c("train", "test"),
      c("train", "validation", "test")
    )
  if (!rlang::is_dictionaryish(props)) fail("{.arg props} must give each part a name of its own.")
  props
}
