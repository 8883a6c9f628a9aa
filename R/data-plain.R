# From columns as users hold them to plain ones. Every column, outcome and role is read through
# `plain_column()`, and nothing after it knows how the values were stored.

# `as_id` keeps 64-bit integers distinct, where doubles would round some together.
plain_column <- function(column, as_id = FALSE) {
  if (!is.object(column)) {
    return(if (is.character(column)) trim_text(column) else column)
  }
  if (inherits(column, "integer64")) {
    return(read_integer64(column, as_id))
  }
  if (inherits(column, c("haven_labelled", "labelled"))) column <- drop_labels(column)
  if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
  if (is.character(column)) trim_text(column) else column
}

plain_columns <- function(columns) {
  for (j in which(!is_plain_double(columns))) columns[[j]] <- plain_column(columns[[j]])
  columns
}

# From the bits, since bit64's own methods are not there if the data was read from a saved file.
read_integer64 <- function(column, as_id) {
  bytes <- writeBin(as.vector(unclass(column)), raw(), endian = "little")
  words <- matrix(readBin(bytes, "integer", 2L * length(column), endian = "little"), 2L)
  high <- words[2L, ]
  low <- replace(words[1L, ] %% 2^32, is.na(words[1L, ]), 2^31)
  values <- if (as_id) complex(real = high, imaginary = low) else high * 2^32 + low
  dim(values) <- dim(column)
  values
}

# SPSS's codes for a missing answer become NA.
drop_labels <- function(column) {
  if (is.factor(column) || inherits(column, c("Date", "POSIXt", "difftime"))) {
    return(`oldClass<-`(column, setdiff(oldClass(column), "labelled")))
  }
  values <- as.vector(unclass(column))
  is_missing <- values %in% attr(column, "na_values")
  range <- attr(column, "na_range")
  if (!is.null(range)) is_missing <- is_missing | values >= range[1L] & values <= range[2L]
  replace(values, which(is_missing), NA)
}

# Outer spaces do not count, and a blank cell is missing.
trim_text <- function(text) {
  labels <- unique(as.vector(text))
  trimmed <- trim_labels(labels)
  trimmed[!nzchar(trimmed)] <- NA
  if (!identical(trimmed, labels)) text[] <- trimmed[match(text, labels)]
  text
}

# By bytes, so that text in a broken encoding passes through.
trim_labels <- function(labels) {
  labels <- enc2utf8(labels)
  padding <- sprintf("^%1$s+|%1$s+$", text_space)
  trimmed <- gsub(padding, "", labels, perl = TRUE, useBytes = TRUE)
  if (length(labels) > 0L) Encoding(trimmed) <- Encoding(labels)
  trimmed
}

# ASCII's spaces, and in UTF-8 the no-break, thin and narrow ones.
text_space <- "(?:[ \\t\\r\\n]|\\xC2\\xA0|\\xE2\\x80[\\x89\\xAF])"

# The position of each label among the `known` ones. An exact match comes first.
match_labels <- function(labels, known) {
  at <- match(labels, known)
  lost <- which(is.na(at) & !is.na(labels))
  if (length(lost) > 0L) at[lost] <- match(trim_labels(labels[lost]), trim_labels(known))
  at
}

# A duration as numbers in the `units` that training used. Anything else passes through.
in_units <- function(column, units) {
  if (inherits(column, "difftime")) as.double(column, units = units %||% "days") else column
}

# A copy that shares no memory with `x`. data.table changes columns in place, in data frames and in
# the vectors taken from them too. It has no such way with a matrix.
own_copy <- function(x) {
  if (is_matrix(x)) {
    return(x)
  }
  if (inherits(x, "data.table")) x <- new_frame(c(x))
  rlang::duplicate(x)
}

is_same_table <- function(a, b) {
  if (is.data.frame(a) && is.data.frame(b)) identical(c(a), c(b)) else identical(a, b)
}
