# The outcome, and the family that it implies.

families <- c("gaussian", "binomial", "multinomial", "poisson")

is_classification <- function(family) family == "binomial" || family == "multinomial"

check_family <- function(family) {
  if (is.function(family)) family <- tryCatch(family(), error = function(error) family)
  if (inherits(family, "family")) {
    links <- c(gaussian = "identity", binomial = "logit", poisson = "log")
    if (!family$link %in% links[family$family]) {
      fail("The {family$family} family with the {family$link} link is not supported.")
    }
    family <- family$family
  }
  if (!is.null(family)) check_choice(family, families)
}

# A double vector or a factor, with NA where the outcome is missing.
read_outcome <- function(y, name, rows) {
  if (is.data.frame(y) && ncol(y) == 1L) y <- y[[1L]]
  kind <- column_kind(y)
  if (!kind %in% c("numeric", "categorical", "logical", "date", "date-time", "duration")) {
    fail("The outcome {.field {name}} must be one column of numbers or classes, not: {kind}.")
  }
  if (NROW(y) != rows) {
    fail("The outcome {.field {name}} has {NROW(y)} value{?s}, but the data has {rows} row{?s}.")
  }
  if (is.character(y)) check_text(y, name)
  if (!is.factor(y)) dim(y) <- NULL
  y <- unname(as_variable(y))
  if (!is.factor(y)) check_flaws(column_flaws(list(y), rows), name)
  y
}

# The outcome of the rows in use, in the form that its family needs, and that family.
settle_family <- function(y, family, name) {
  if (!is.factor(y) && is_classification(family %||% "gaussian")) {
    y <- numbers_as_classes(y, family, name)
  }
  if (!is.factor(y)) {
    if (identical(family, "poisson")) check_counts(y, name)
    return(list(y = y, family = family %||% "gaussian"))
  }
  y <- drop_unused_levels(y)
  if (nlevels(y) < 2L) {
    fail("The outcome {.field {name}} has only one class, {.val {levels(y)}}, in the rows used.")
  }
  family <- family %||% if (nlevels(y) == 2L) "binomial" else "multinomial"
  if (!is_classification(family) || (family == "binomial" && nlevels(y) > 2L)) {
    fail("The outcome {.field {name}} has {nlevels(y)} classes, so it cannot be {.val {family}}.")
  }
  list(y = y, family = family)
}

numbers_as_classes <- function(y, family, name) {
  odd <- if (family == "binomial") y[y != 0 & y != 1] else y[y != round(y)]
  if (length(odd) > 0L) {
    fail(c(
      "The outcome {.field {name}} has the value {odd[1L]}, so it cannot be {.val {family}}.",
      i = if (family == "binomial") "Use a factor, or 0 and 1." else "Use a factor."
    ))
  }
  # factor(y) would turn every number into text.
  values <- sort(unique(y))
  new_factor(match(y, values), as.character(values))
}

check_counts <- function(y, name) {
  if (any(y < 0)) fail("A Poisson outcome cannot be negative, but {.field {name}} has {min(y)}.")
  if (all(y == 0)) fail("Every count in {.field {name}} is zero, so there is no rate to estimate.")
}

drop_unused_levels <- function(y) {
  if (all(tabulate(y, nlevels(y)) > 0L)) y else droplevels(y)
}

# New outcomes, in the terms of a fit's classes. Classes that the fit never saw come last.
align_outcome <- function(y, levels, name) {
  if (is.null(levels)) {
    if (is.factor(y) && !all(is.na(y))) {
      fail("The outcome {.field {name}} was numeric in training, but is categorical here.")
    }
    return(as.double(y))
  }
  labels <- as.character(y)
  if (!any(labels %in% levels) && !all(is.na(labels))) {
    fail("The outcome {.field {name}} has none of the fit's classes, {.val {levels}}.")
  }
  factor(labels, union(levels, labels[!is.na(labels)]))
}

inverse_link <- function(link, family) {
  switch(family,
    gaussian = link,
    poisson = exp(link),
    binomial = cbind(stats::plogis(-link), stats::plogis(link)),
    multinomial = {
      odds <- exp(link - link[cbind(seq_len(nrow(link)), max.col(link, "first"))])
      odds / rowSums(odds)
    }
  )
}
