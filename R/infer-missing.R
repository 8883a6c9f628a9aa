# No test treats a filled-in value as observed. Tests use the complete rows, or pool imputations.

# Which rows had a predictor filled in by `na = "impute"`.
filled_rows <- function(recipe, dataset) {
  x <- dataset$x
  rows <- row_count(dataset)
  if (recipe$na != "impute") {
    return(logical(rows))
  }
  gaps <- if (is_matrix(x)) has_missing(variable_flaws(x, rows)) else vapply(x, anyNA, NA)
  incomplete_rows(x, which(gaps), rows)
}

complete_dataset <- function(fit, dataset) {
  complete <- which(!filled_rows(fit$recipe, dataset))
  if (length(complete) == row_count(dataset)) {
    return(dataset)
  }
  if (length(complete) < 10L) {
    fail(c(
      "Tests cannot treat filled-in values as observed, and only {length(complete)} of the
       {row_count(dataset)} rows {cli::qty(length(complete))}{?is/are} complete.",
      i = "Give completed data sets as {.arg imputations}, or leave out the columns with most gaps."
    ))
  }
  dataset <- slice_dataset(dataset, complete)
  name <- outcome_name(fit$recipe$spec)
  dataset$y <- settle_family(dataset$y, dataset$family, name)$y
  dataset
}

# The rows of every imputation as one `dataset`, and which of them are each one's, as `imputed`.
read_imputations <- function(imputations, fit) {
  tables <- imputation_tables(imputations)
  original <- fit_dataset(fit)
  rows <- nrow(original$table)
  sizes <- vapply(tables, nrow, 0L)
  if (any(sizes != rows)) {
    fail("Each of the {.arg imputations} must have the {rows} rows of the fit's data, but one has
          {sizes[sizes != rows][1L]}.")
  }
  recipe <- fit$recipe
  recipe$na <- "impute"
  for (table in tables) check_imputation(table, recipe, original)
  recipe$na <- "omit"
  if (is.data.frame(tables[[1L]])) {
    shared <- Reduce(intersect, lapply(tables, names))
    tables <- lapply(tables, function(table) as.data.frame(table)[shared])
  }
  given <- lapply(original$given, slice_rows, rep(seq_len(rows), length(tables)))
  dataset <- quietly(build_dataset(recipe, do.call(rbind, unname(tables)), given))
  source <- (dataset$rows - 1L) %/% rows
  list(dataset = dataset, imputed = unname(split(seq_along(source), source)))
}

imputation_tables <- function(imputations) {
  if (inherits(imputations, "mids")) imputations <- completed_frames(imputations)
  is_table <- function(table) length(dim(table)) == 2L
  if (!is.list(imputations) || is_table(imputations) || !all(vapply(imputations, is_table, NA))) {
    fail_argument(imputations, "imputations", "a list of completed data frames, or mice's mids")
  }
  if (length(imputations) < 2L) {
    fail("{.arg imputations} needs at least 2 data sets, to measure how much they differ.")
  }
  lapply(imputations, as_table, "imputations")
}

# What `mice::complete()` gives.
completed_frames <- function(mids) {
  lapply(seq_len(mids$m), function(k) {
    frame <- mids$data
    for (name in names(frame)[colSums(mids$where) > 0L]) {
      frame[mids$where[, name], name] <- mids$imp[[name]][[k]]
    }
    frame
  })
}

check_imputation <- function(table, recipe, original) {
  read_inputs(recipe$spec, table, "imputations")
  rows <- read_all_rows(recipe, table, original$given)
  gaps <- sum(filled_rows(recipe, rows))
  if (gaps > 0L) fail("One of the {.arg imputations} still lacks a predictor in {gaps} row{?s}.")
  observed <- read_all_rows(recipe, original$table, original$given)
  as_labels <- function(y) as.character(as.vector(slice_rows(y, original$rows)))
  if (!identical(as_labels(rows$y), as_labels(observed$y))) {
    fail(c(
      "The outcome in one of the {.arg imputations} differs from the fit's.",
      i = "They must be the fit's own rows, in the same order."
    ))
  }
}

# Rubin's rules, with Barnard and Rubin's degrees of freedom, for the same tests on each imputation.
pool_tests <- function(imputed) {
  tests <- imputed[[1L]]
  m <- length(imputed)
  if (m == 1L) {
    return(tests)
  }
  gather <- function(field) matrix(unlist(lapply(imputed, `[[`, field)), ncol = m)
  for (other in imputed) tests$reason <- ifelse(is.na(tests$reason), other$reason, tests$reason)
  tests$estimate <- rowMeans(gather("estimate"))
  between <- (1 + 1 / m) * rowSums((gather("estimate") - tests$estimate)^2) / (m - 1)
  total <- rowMeans(gather("std.error")^2) + between
  complete <- rowMeans(gather("df"))
  observed <- (1 - 2 / (complete + 3)) * complete * (1 - between / total)
  add_errors(tests, list(variance = total, df = 1 / ((between / total)^2 / (m - 1) + 1 / observed)))
}
