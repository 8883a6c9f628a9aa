#' Print and summarise a fit
#'
#' Every error figure says what it is: training, out of bag, or tuning. A tuning error is
#' optimistic, because the best candidate was picked; [cross_validate()] gives an honest one.
#'
#' @param x,object A honestfit fit.
#' @param ... Not used.
#' @return `print()` returns the fit invisibly. `summary()` returns a `honestfit_summary`: a list
#'   with the `lines` that describe the fit, a `table` of its coefficients or terms, the names of
#'   its `constant` and `aliased` columns, and `notes`.
#' @examples
#' set.seed(1)
#' summary(fit_lasso(mpg ~ ., mtcars))
#' @export
print.honestfit_fit <- function(x, ...) {
  x <- as_current_fit(x)
  write_lines(describe_fit(x))
  invisible(x)
}

# Long lines wrap under their own start.
write_lines <- function(lines) {
  writeLines(strwrap(lines, getOption("width"), exdent = 2L))
}

format_number <- function(x, digits = 4L) {
  x <- signif(as.double(x), digits)
  sprintf(c("%g", "%.12g")[1L + (abs(x) < 1e9 & !is.na(x))], x)
}

count_of <- function(count, noun) {
  paste0(format(count, big.mark = ",", scientific = FALSE), " ", noun, if (count != 1L) "s")
}

describe_fit <- function(fit) {
  learner <- learner_of(fit$recipe)
  spec <- fit$recipe$spec
  c(
    sprintf(
      "%s for %s (%s)", learner$title(fit),
      paste(c(outcome_name(spec), spec$outcome_units), collapse = ", in "),
      family_of(fit$recipe)$task(fit$levels)
    ),
    paste0(
      count_of(fit$nobs, "row"), if (fit$dropped > 0L) sprintf(" (%.0f dropped)", fit$dropped),
      ", ", count_of(length(spec$terms), "candidate term")
    ),
    describe_reading(fit),
    learner$describe(fit),
    describe_error(fit),
    if (length(fit$constant) > 0L) {
      paste("Constant, so not used:", name_some(fit$blueprint$names[fit$constant]))
    }
  )
}

# How an outcome that could be read in two ways was read. A slim fit keeps the sentence.
describe_reading <- function(fit) fit[["reading"]] %||% family_of(fit$recipe)$reading(fit)

describe_selection <- function(fit) {
  terms <- fit$recipe$spec$labels[selected_positions(fit)[[1L]]]
  if (length(terms) == 0L) {
    "Selected no term"
  } else {
    paste0("Selected ", count_of(length(terms), "term"), ": ", name_some(terms))
  }
}

describe_error <- function(fit) {
  row <- fit$tuning[fit$tuning$chosen, , drop = FALSE]
  metric <- metric_label(fit$recipe$metric)
  if (nrow(row) == 0L) {
    return(NULL)
  }
  training <- if (!is.na(row$train)) sprintf("Training %s: %s", metric, format_number(row$train))
  if (is.na(row$estimate)) {
    return(training)
  }
  tuned <- nrow(fit$tuning) > 1L
  bagged <- identical(fit$resampling, "out-of-bag rows")
  c(training, paste0(
    if (bagged) "Out-of-bag " else if (tuned) "Tuning " else "Held-out ", metric, ": ",
    format_number(row$estimate),
    if (!is.na(row$std.error)) sprintf(" (standard error %s)", format_number(row$std.error, 2L)),
    if (!bagged) paste(", by", fit$resampling),
    if (tuned) "; optimistic, as the best candidate was picked"
  ))
}

#' @rdname print.honestfit_fit
#' @export
summary.honestfit_fit <- function(object, ...) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  own <- learner_of(object$recipe)$summarise(object)
  own$lines <- c(describe_fit(object), own$lines)
  own$constant <- object$blueprint$names[object$constant]
  structure(own, class = "honestfit_summary")
}

#' @export
print.honestfit_summary <- function(x, ...) {
  write_lines(x$lines)
  if (NROW(x$table) > 0L) {
    cat("\n")
    print_table(x$table)
  }
  notes <- summary_notes(x)
  if (length(notes) > 0L) write_lines(c("", notes))
  invisible(x)
}

summary_notes <- function(x) {
  aliased <- name_some(x$aliased, 50L)
  c(if (length(x$aliased) > 0L) paste("Aliased with other columns:", aliased), x$notes)
}

print_table <- function(table, most = 60L) {
  shown <- format_table(utils::head(table, most))
  print(shown, row.names = FALSE)
  if (nrow(table) > most) cat("... and ", count_of(nrow(table) - most, "more row"), "\n", sep = "")
}

format_table <- function(table) {
  new_frame(lapply(table, function(column) {
    if (is.double(column)) format_number(column) else as.character(column)
  }))
}

capitalise <- function(text) paste0(toupper(substr(text, 1L, 1L)), substring(text, 2L))

lower_first <- function(text) paste0(tolower(substr(text, 1L, 1L)), substring(text, 2L))
