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
  knit_table(x, attr(x, "title"), x, attr(x, "notes"))
}

#' @exportS3Method knitr::knit_print
knit_print.honestfit_summary <- function(x, ...) { # nolint: object_name_linter.
  knit_table(x, x$lines, x$table, summary_notes(x))
}

# A table between lines of text, in the markup of the document. Where that is none of the three
# known here, `x` is printed as at the console.
knit_table <- function(x, above, table, below, is_right = vapply(table, is.numeric, NA)) {
  markup <- switch(knitr::opts_knit$get("out.format") %||% "markdown",
    markdown = , jekyll = markdown_markup(), html = html_markup(),
    latex = , sweave = , listings = latex_markup()
  )
  if (is.null(markup)) {
    return(knitr::normal_print(x))
  }
  escape <- function(text) markup$escape(gsub("\n", " ", text, fixed = TRUE))
  body <- NULL
  if (NROW(table) > 0L) {
    cells <- new_frame(lapply(format_table(table), escape))
    # A hyphen is no minus sign, and a browser would break a number at it.
    cells[is_right] <- lapply(cells[is_right], gsub, pattern = "-", replacement = markup$minus)
    align <- ifelse(is_right, "r", "l")
    body <- markup$table(cells, align = align, col.names = escape(names(table)))
  }
  text <- function(lines) if (length(lines) > 0L) markup$lines(escape(lines))
  knitr::asis_output(paste(c("", text(above), "", body, "", text(below), "", ""), collapse = "\n"))
}

# Numeric entities keep users' names from being read as Markdown, HTML or TeX.
as_entities <- function(text) {
  for (mark in c("&", "\\", "`", "*", "_", "[", "]", "<", ">", "|", "$", "^", "~", "@")) {
    text <- gsub(mark, sprintf("&#%d;", utf8ToInt(mark)), text, fixed = TRUE)
  }
  text
}

markdown_markup <- function() {
  list(
    escape = as_entities, minus = if (knitr::is_html_output()) "&minus;" else "-",
    table = function(...) knitr::kable(..., format = "pipe"),
    lines = function(lines) paste0(lines, "  ")
  )
}

html_markup <- function() {
  list(
    escape = as_entities, minus = "&minus;",
    table = function(...) knitr::kable(..., format = "html", escape = FALSE),
    lines = function(lines) paste0("<p>", paste(lines, collapse = "<br>\n"), "</p>")
  )
}

latex_markup <- function() {
  words <- c(
    "\\" = "\\textbackslash{}", "~" = "\\textasciitilde{}", "^" = "\\textasciicircum{}",
    "<" = "\\textless{}", ">" = "\\textgreater{}", "|" = "\\textbar{}", "[" = "{[}", "*" = "{*}"
  )
  marks <- c("&", "%", "$", "#", "_", "{", "}")
  words[marks] <- paste0("\\", marks)
  list(
    escape = function(text) {
      vapply(strsplit(text, ""), function(letters) {
        paste(ifelse(letters %in% names(words), words[letters], letters), collapse = "")
      }, "")
    },
    minus = "$-$",
    table = function(...) {
      rules <- knitr::kable(..., format = "latex", escape = FALSE, vline = "", linesep = "")
      c("\\begin{center}", trimws(rules), "\\end{center}")
    },
    lines = function(lines) paste0("\\noindent ", paste(lines, collapse = "\\newline\n"))
  )
}
