# Reading the result of `refit()`.

#' @export
tidy.honestfit_refit <- function(x, joint = FALSE, ...) {
  check_dots(...length(), ...names())
  if (check_flag(joint)) x$joint else x$table
}

#' @export
glance.honestfit_refit <- function(x, ...) {
  new_frame(list(
    method = x$method, terms = length(x$terms), level = x$level, adjust = x$adjust, nobs = x$rows
  ))
}

#' @export
coef.honestfit_refit <- function(object, ...) {
  check_dots(...length(), ...names())
  stats::setNames(object$table$estimate, parameter_names(object$table))
}

#' @export
confint.honestfit_refit <- function(object, parm = NULL, level = object$level, ...) {
  check_dots(...length(), ...names())
  if (!isTRUE(all.equal(level, object$level))) {
    fail(
      "The intervals are at level {object$level}. For another, give {.arg level} to {.fn refit}."
    )
  }
  interval_matrix(object$table, parm, level)
}

#' @export
selected_terms.honestfit_refit <- function(fit, ...) { # nolint: object_name_linter.
  check_dots(...length(), ...names())
  fit$quoted
}

#' @export
nobs.honestfit_refit <- function(object, ...) object$rows

#' @export
summary.honestfit_refit <- function(object, ...) object

#' @export
print.honestfit_refit <- function(x, ...) {
  write_lines(c(describe_refit(x), ""))
  if (nrow(x$table) > 0L) {
    print_table(readable_tests(x$table), Inf)
    cat("\n")
  }
  write_lines(refit_notes(x))
  invisible(x)
}

#' @exportS3Method knitr::knit_print
knit_print.honestfit_refit <- function(x, ...) { # nolint: object_name_linter.
  knit_table(describe_refit(x), readable_tests(x$table), refit_notes(x))
}

readable_tests <- function(table) {
  table$statistic <- NULL
  numbers <- vapply(table, is.double, NA)
  table[numbers] <- lapply(table[numbers], signif, 3L)
  table
}

describe_refit <- function(x) {
  how <- c(
    randomize = paste(
      "The outcome was split into two independent noisy copies. The terms were selected afresh on",
      "one, and estimated on the other."
    ),
    split = "The terms were selected afresh on half of the data, and estimated on the other half.",
    holdout = "The fit's own terms were estimated on rows that played no part in selecting them.",
    conditional = "The fit's own terms were tested, each given that it was selected.",
    polyhedral = "The fit's own terms were tested, given that they were selected with these signs.",
    naive = paste(
      "NOT VALID: these terms were selected and tested on the same rows, so the p-values are too",
      "small and the intervals too narrow."
    )
  )
  c(
    sprintf(
      "Refit for %s after selection, by method \"%s\", on %s", x$outcome, x$method,
      count_of(x$rows, "row")
    ),
    how[[x$method]],
    if (length(x$terms) == 0L) {
      "No term was selected, so there is nothing to test."
    } else {
      paste("Kept:", name_some(x$terms, 30L))
    },
    describe_differences(x)
  )
}

describe_differences <- function(x) {
  dropped <- setdiff(x$own, c(x$terms, x$cut))
  added <- setdiff(x$terms, x$own)
  c(
    if (length(dropped) > 0L) paste("In the fit, but dropped here:", name_some(dropped, 30L)),
    if (length(added) > 0L) paste("Not in the fit, but added here:", name_some(added, 30L)),
    if (length(dropped) + length(added) > 0L) {
      "To test the fit's own terms, use method = \"conditional\", or held-out rows as newdata."
    },
    if (length(x$cut) > 0L) {
      paste("Too many terms to estimate, so the last to enter were cut:", name_some(x$cut, 30L))
    }
  )
}

refit_notes <- function(x) {
  if (nrow(x$table) == 0L) {
    return(NULL)
  }
  scale <- c(
    gaussian = "mean", poisson = "log mean", binomial = "log odds",
    multinomial = "log odds against the first class"
  )
  others <- if (x$method == "conditional") "every other candidate term" else "the other kept terms"
  reasons <- split(names(x$withheld), x$withheld)
  c(
    sprintf("Joint test of %s: p = %s", x$joint$term, format_number(x$joint$p.value, 3L)),
    sprintf("Not tested (%s): %s", names(reasons), vapply(reasons, name_some, "")),
    sprintf(
      "An estimate is the change in the outcome's %s per unit of its column, with %s held fixed.",
      scale[[x$family]], others
    ),
    sprintf(
      "Intervals are at %s%%, and p.adjusted is by the method \"%s\".", format(100 * x$level),
      x$adjust
    ),
    if (!x$method %in% c("naive", "holdout")) {
      paste(
        "The intervals are wider than an ordinary refit's, because the information that was used",
        "to select the terms cannot be used again to test them."
      )
    }
  )
}
