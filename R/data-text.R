# Text is a factor unless it is plainly something else: numbers or dates that were misread, or ids.

# Dates that a formula computes, as with `format()`, are meant as classes. The `column` may be
# only the labels of so many `rows`.
check_text <- function(column, name, is_computed = FALSE, rows = length(column)) {
  column <- column[!is.na(column)]
  labels <- enc2utf8(unique(column))
  if (length(labels) > 10L) {
    override <- "If it really is categorical, convert it with {.fn factor}."
    spaced <- gsub(text_space, " ", labels, perl = TRUE, useBytes = TRUE)
    is_date <- looks_like_date(spaced)
    if (!is_computed && mean(is_date) >= 0.8) {
      fail(c(
        "Column {.field {name}} holds dates or times as text, such as
         {.val {labels[is_date][1L]}}.",
        i = "Convert it with {.fn as.Date} or {.fn as.POSIXct}.", i = override
      ))
    }
    if (mean(looks_like_number(spaced)) >= 0.8) {
      fail(c(
        "Column {.field {name}} holds numbers as text, such as {.val {oddest_number(labels)}}.",
        i = "Convert it to numbers.", i = override
      ))
    }
    if (length(labels) > 0.9 * rows) {
      fail(c(
        "Column {.field {name}} looks like an id: {length(labels)} values in
         {rows} rows.",
        i = "Leave it out of the model.", i = override
      ))
    }
  }
  warn_case_twins(labels, name)
}

matches <- function(pattern, labels) grepl(pattern, labels, perl = TRUE, useBytes = TRUE)

looks_like_date <- function(labels) {
  month <- "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
  days <- c(
    "\\d{4}([-/.])\\d\\d?\\g{-1}\\d\\d?", "\\d\\d?([-/.])\\d\\d?\\g{-1}(?:\\d{4}|\\d\\d)",
    "(?:19|20)\\d\\d[-/](?:0\\d|1[0-2])",
    sprintf("(?:\\d\\d?(?:st|nd|rd|th|\\.)?[- /]?)?%s[- /,]*\\d{2,4}", month),
    sprintf("%s \\d\\d?(?:st|nd|rd|th)?,? \\d{4}", month)
  )
  time <- "\\d\\d?:\\d\\d.*"
  pattern <- "^(?:(?:[A-Z][a-z]+,? )?(?:%1$s)(?:[T ,]+%2$s)?|%2$s)$"
  matches(sprintf(pattern, paste(days, collapse = "|"), time), labels)
}

# A number may have a sign, a currency and a unit. Letters straight after a whole number are a unit
# only if most labels share them: "12B" is a seat.
looks_like_number <- function(labels) {
  number <- "^(?:[^[:alnum:]]*|[A-Z]{3} (?=.*[.,]))[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?"
  unit <- sub(number, "", labels, perl = TRUE, useBytes = TRUE)
  is_word <- matches("^[^0-9]{1,12}[23]?$", unit)
  commonest <- unit[which.max(tabulate(match(unit, unit)))]
  is_measure <- mean(unit == commonest) >= 0.8 |
    length(unique(unit)) <= 4L & matches("[0-9][ .,]", labels)
  matches(number, labels) & (matches("^[^[:alnum:]]*$", unit) | is_word & is_measure)
}

oddest_number <- function(labels) labels[which.max(is.na(suppressWarnings(as.numeric(labels))))]

# They stay apart, since genotypes such as Aa and aa differ.
warn_case_twins <- function(labels, name) {
  labels <- labels[validUTF8(labels)]
  folded <- tolower(labels)
  if (anyDuplicated(folded) > 0L) {
    caution(c(
      "Column {.field {name}} has labels that differ only in case, which are kept apart:
       {.val {utils::head(labels[folded %in% folded[duplicated(folded)]], 10L)}}.",
      i = "Recode them if they are the same, or convert the column with {.fn factor} if not."
    ), "honestfit_case")
  }
}
