# Whether rows that are offered as new are training rows. Equal rows prove nothing by themselves:
# data with few distinct values repeats by chance, and a fixed design repeats on purpose.

# How many rows of `test`, a result of `read_test_rows()`, trained the fit: 0 unless chance is ruled
# out, and NA for a fit that keeps no rows, and cannot tell.
training_overlap <- function(fit, test) {
  if (is.null(fit$data)) {
    return(NA_integer_)
  }
  train <- fit_dataset(fit)
  outcomes <- lapply(list(train$y, test$y), function(y) row_keys(list(y), NROW(y)))
  if (!any(outcomes[[2L]] %in% outcomes[[1L]])) {
    return(0L)
  }
  keys <- Map(function(part, y) {
    x <- row_keys(part$x, length(y))
    list(x = x, row = row_keys(list(x, y), length(y)))
  }, list(train = train, test = test), outcomes)
  shared <- sum(keys$test$row %in% keys$train$row)
  if (shared > 0L && is_beyond_chance(shared, keys, train)) {
    return(shared)
  }
  max(
    shared_by_name(keys, row_names(train$table)[train$rows], test$names),
    if (holds_all_training(keys)) row_count(train), 0L
  )
}

# A number for each row of a matrix or a list of columns, equal for rows of equal values.
row_keys <- function(x, rows) {
  if (is_sparse(x)) {
    return(hash_sparse_rows(x))
  }
  if (is.matrix(x)) x <- list(x)
  other <- !is_plain_double(x)
  x[other] <- lapply(x[other], function(column) {
    if (is.factor(column) || is.character(column)) {
      labels <- if (is.factor(column)) levels(column) else unique(column)
      codes <- if (is.factor(column)) as.integer(column) else match(column, labels)
      return(hash_labels(trim_labels(labels))[codes])
    }
    unclass(in_units(column, "secs")) + 0
  })
  hash_rows(x, rows)
}

row_names <- function(table) {
  if (is.data.frame(table)) attr(table, "row.names") else rownames(table) %||% seq_len(nrow(table))
}

tied_pairs <- function(values) sum(choose(tabulate(match(values, values)), 2))

is_beyond_chance <- function(shared, keys, train) {
  rows <- as.double(length(keys$train$row))
  crossings <- rows * length(keys$test$row)
  pairs <- choose(rows, 2)
  # The same predictors with other outcomes, more often than chance gives, are a fixed design.
  clashes <- sum(keys$test$x %in% keys$train$x) - shared
  allowed <- stats::qpois(0.999, tied_pairs(keys$train$x) * crossings / pairs) + 0.02 * shared
  if (clashes > allowed) {
    return(is_fine_grained(train$y))
  }
  # By chance, equal rows are as common within the training rows as between them and new ones.
  within <- tied_pairs(keys$train$row)
  share <- crossings / (crossings + pairs)
  if (stats::pbinom(shared - 1, shared + within, share, lower.tail = FALSE) < 1e-5) {
    return(TRUE)
  }
  # A few equal rows are enough if they agree in columns whose values seldom repeat.
  count <- if (is_matrix(train$x)) ncol(train$x) else length(train$x)
  columns <- c(list(train$y), input_columns(train$x, seq_len(min(count, 30L))))
  rates <- vapply(columns, function(column) {
    values <- row_keys(list(column), rows)
    if (2 * length(unique(values)) >= rows) (tied_pairs(values) + 1) / (pairs + 1) else 1
  }, 0)
  stats::ppois(shared - 1, crossings * prod(rates), lower.tail = FALSE) < 1e-3
}

# Numbers with so many digits that a second measurement would not give them again.
is_fine_grained <- function(y) {
  !is.factor(y) && 2 * sum(unique(y) != signif(unique(y), 5L)) > NROW(y)
}

# Rows that have the names of training rows, if every one of them has its values too. A run of equal
# rows counts once, as sorted tables would otherwise agree by chance.
shared_by_name <- function(keys, train_names, test_names) {
  at <- match(test_names, train_names)
  own <- keys$test$row[!is.na(at)]
  if (length(own) == 0L || any(own != keys$train$row[at[!is.na(at)]])) {
    return(0L)
  }
  chance <- (tied_pairs(keys$train$row) + 1) / (choose(length(train_names), 2) + 1)
  if (chance^length(rle(own)$values) < 1e-6) length(own) else 0L
}

# Whether every training row is there as often as in training, where that would be a coincidence.
holds_all_training <- function(keys) {
  kinds <- unique(keys$train$row)
  counts <- lapply(keys, function(part) tabulate(match(part$row, kinds), length(kinds)))
  if (any(counts$test < counts$train)) {
    return(FALSE)
  }
  both <- counts$train + counts$test
  rows <- lengths(lapply(keys, `[[`, "row"))
  chances <- if (rows[1L] == rows[2L]) {
    c(stats::dbinom(counts$train, both, 0.5), 1 / stats::dbinom(rows[1L], sum(rows), 0.5))
  } else {
    stats::pbinom(both %/% 2L, both, rows[1L] / sum(rows))
  }
  prod(chances) < 1e-4
}

# What the errors on `rows` rows are, if `overlap` of them trained the fit: a `kind` and a `note`.
describe_overlap <- function(overlap, rows) {
  if (is.na(overlap)) {
    return(
      list(kind = "Test", note = "A fit that keeps no rows cannot tell whether these trained it.")
    )
  }
  if (overlap == 0L) {
    return(list(kind = "Held-out"))
  }
  list(
    kind = if (overlap >= rows) "Training" else "Partly training",
    note = sprintf(
      "%s of these rows trained the fit, so the figures are optimistic. Use cross_validate().",
      if (overlap >= rows) "All" else format(overlap, big.mark = ",")
    )
  )
}
