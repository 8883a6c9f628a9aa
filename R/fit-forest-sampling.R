# How a forest draws its rows, and weighs its classes.

check_sample_fraction <- function(fraction) {
  if (identical(fraction, "balanced")) {
    return(fraction)
  }
  if (!is.numeric(fraction) || length(fraction) != 1L || !isTRUE(fraction > 0 && fraction <= 1)) {
    fail_argument(fraction, "sample_fraction", "a number above 0 and at most 1, or \"balanced\"")
  }
  fraction
}

check_class_weights <- function(class_weights) {
  if (is.character(class_weights)) {
    return(check_choice(class_weights, "balanced"))
  }
  numbers <- check_number(class_weights, 0, several = TRUE, open = TRUE, null = TRUE)
  if (!is.null(numbers)) stats::setNames(numbers, names(class_weights))
}

# A weight for each class of the training rows, the largest being 1, or NULL.
settle_class_weights <- function(train, class_weights) {
  if (is.null(class_weights)) {
    return(NULL)
  }
  classes <- levels(train$y)
  if (is.null(classes)) fail("{.arg class_weights} is for classes, and the outcome has none.")
  by_class <- if (is.character(class_weights)) {
    1 / sum_by(train$weights, train$y, length(classes))
  } else {
    match_class_weights(class_weights, train$all_levels)[match(classes, train$all_levels)]
  }
  pmax(by_class / max(by_class), 1e-100)
}

# `classes` are those of the whole data, some of which a fold may lack.
match_class_weights <- function(class_weights, classes) {
  if (is.null(names(class_weights))) {
    if (length(class_weights) != length(classes)) {
      fail(c(
        "{.arg class_weights} has {length(class_weights)} value{?s} for {length(classes)} classes.",
        i = "Name each weight by its class."
      ))
    }
    return(class_weights)
  }
  lacking <- setdiff(classes, names(class_weights))
  if (length(lacking) > 0L) fail("{.arg class_weights} has no weight for {.val {lacking}}.")
  unname(class_weights[match(classes, names(class_weights))])
}

# The `Bagging` of src/core/tree/forest.h.
forest_bagging <- function(train, settings) {
  unit_of_row <- if (is.null(train$groups)) integer() else row_units(train)
  units <- if (is.null(train$groups)) row_count(train) else max(unit_of_row)
  fraction <- settings$sample_fraction
  strata <- list()
  if (identical(fraction, "balanced")) {
    strata <- units_by_class(train)
    fraction <- usual_fraction(settings$replace) * min(lengths(strata)) / units
  }
  list(
    seed = train$seed, unit_of_row = unit_of_row, units = units, replace = settings$replace,
    strata = strata, size = max(1L, as.integer(round(fraction * units)))
  )
}

usual_fraction <- function(replace) if (replace) 1 else 0.632

units_by_class <- function(train) {
  if (!is.factor(train$y)) {
    fail("{.code sample_fraction = \"balanced\"} is for classes, and the outcome has none.")
  }
  strata <- unname(lapply(split.default(row_units(train), train$y), unique))
  if (anyDuplicated(unlist(strata))) {
    fail(c(
      "Groups are drawn whole, so balanced sampling needs each group to have one class.",
      i = "Use {.code class_weights = \"balanced\"} instead."
    ))
  }
  strata
}

# How many rows a tree draws, on average.
drawn_rows <- function(bagging, rows) {
  rows * (bagging$size * max(length(bagging$strata), 1) / bagging$units)
}
