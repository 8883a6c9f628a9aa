# Results are data frames with a class of their own, a `title` and `notes` that print with them.

new_result <- function(columns, class, title, notes = NULL, ...) {
  result <- new_frame(columns, c(paste0("honestfit_", class), "honestfit_result"))
  attributes(result) <- c(attributes(result), list(title = title, notes = notes, ...))
  result
}

#' @export
as.data.frame.honestfit_result <- function(x, ...) new_frame(.subset(x, seq_along(x)))

# A part of a result is a plain data frame, unless it is some of the rows with every column.
#' @export
`[.honestfit_result` <- function(x, ...) {
  part <- NextMethod()
  if (!is.data.frame(part)) {
    return(part)
  }
  if (identical(names(part), names(x)) && !is.null(attr(part, "title"))) {
    return(part)
  }
  class(part) <- "data.frame"
  part
}

#' @export
tidy.honestfit_result <- function(x, ...) as.data.frame(x)

#' @export
print.honestfit_result <- function(x, ...) {
  write_lines(attr(x, "title"))
  print_table(x)
  write_lines(attr(x, "notes"))
  invisible(x)
}

#' @exportS3Method knitr::knit_print
knit_print.honestfit_result <- function(x, ...) { # nolint: object_name_linter.
  knit_table(attr(x, "title"), x, attr(x, "notes"))
}

#' @exportS3Method knitr::knit_print
knit_print.honestfit_summary <- function(x, ...) { # nolint: object_name_linter.
  knit_table(x$lines, x$table, summary_notes(x))
}

knit_table <- function(above, table, below) {
  # Numeric entities keep users' names from being read as Markdown, HTML or TeX.
  escape <- function(text) {
    for (mark in c("&", "\\", "`", "*", "_", "[", "]", "<", ">", "|", "$", "^", "~", "@")) {
      text <- gsub(mark, sprintf("&#%d;", utf8ToInt(mark)), text, fixed = TRUE)
    }
    gsub("\n", " ", text, fixed = TRUE)
  }
  body <- NULL
  if (NROW(table) > 0L) {
    align <- ifelse(vapply(table, is.numeric, NA), "r", "l")
    cells <- new_frame(lapply(format_table(table), escape))
    if (knitr::is_html_output()) {
      # A browser would break a number at its hyphen.
      cells[align == "r"] <- lapply(
        cells[align == "r"], gsub, pattern = "-", replacement = "&minus;"
      )
    }
    body <- knitr::kable(cells, "pipe", align = align, col.names = escape(names(table)))
  }
  lines <- c("", paste0(escape(above), "  "), "", body, "", paste0(escape(below), "  "), "", "")
  knitr::asis_output(paste(lines, collapse = "\n"))
}
