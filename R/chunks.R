#' Data that is read a chunk at a time
#'
#' Give the result as `data`, with a formula, to fit a linear model to more rows than memory holds.
#' The fit is exact: it is the one that the rows would give in memory on the same folds. Chunks are
#' read on your [future::plan()], and only their summaries come back. The result is the same for any
#' number of workers. `vignette("large-data")` shows files, a database and a cluster.
#'
#' | Outcome | Learners | Passes over the chunks |
#' |---|---|---|
#' | numbers | [fit_linear()], the penalised learners, steps and subsets | 1, or 2 with factors |
#' | two classes, counts | [fit_linear()] | 4 to 10; many more if the outcome is separated |
#'
#' `weights`, `offset` and `groups` must be columns, or computed from them. Rows with a missing
#' value are dropped. Every chunk needs the model's columns, each of one kind throughout; a chunk
#' with no rows, or `NULL`, is passed over. Factors may have other levels in each chunk. Those are
#' merged: in sorted order if each chunk's are sorted, and otherwise in the order that they appear.
#'
#' @section Folds:
#' A row's fold comes from a hash of the seed and its place in its chunk, or of its group, which may
#' span chunks. `folds` may be a count, [cv_folds()] with no repeats or strata, [cv_holdout()], or
#' an id for every row of every chunk. The `metric` is `"mse"`, `"rmse"`, `"rsq"` or `"deviance"`.
#'
#' @section Terms that need all rows at once:
#' The levels of factors and the constants of `poly(x, degree)` and `scale(x)` are learned exactly.
#' Any other term must give a row the same value in any company, so write its constants into it:
#' `ns(x, knots = , Boundary.knots = )`, `cut(x, breaks)`, `I(x - 40)`. Imputation is refused for
#' the same reason; fill the gaps in `read`.
#'
#' @section What the fit can do:
#' It keeps each fold's moments and the chunks' sources, and no rows. It predicts, prints, tidies
#' and plots its tuning. [collinearity()], [coef()] at any `lambda`, and nested [cross_validate()]
#' of numbers come from the moments. [refit()] and robust errors read the chunks again.
#' So do [compare_fits()], to put the fits on the same folds, and a tuned fit's prediction
#' intervals, which [slim()] keeps. [assess()] takes chunks as `newdata`, for any fit but of
#' survival times, and holds each row's outcome and prediction. What needs the training rows
#' themselves, such as [residuals()], is an error.
#'
#' @param sources A vector or a list, with an element for each chunk: a file, a query, a number.
#' @param read A function that turns one element of `sources` into a data frame. It must give the
#'   same rows in the same order each time. Workers get a copy of each object that it names, so open
#'   any connection inside it. A saved fit holds `read`, but not the global objects that it names.
#' @return An object of class `honestfit_chunks`. Nothing is read until it is used.
#' @examples
#' files <- tempfile(c("a", "b"), fileext = ".csv")
#' write.csv(mtcars[1:16, ], files[1], row.names = FALSE)
#' write.csv(mtcars[17:32, ], files[2], row.names = FALSE)
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ ., chunks(files, read.csv), folds = 5)
#' fit
#' cross_validate(fit, folds = 5)
#' unlink(files)
#' @export
chunks <- function(sources, read) {
  is_sequence <- !missing(sources) && (is.atomic(sources) || is.list(sources))
  if (!is_sequence || is.data.frame(sources) || !is.null(dim(sources))) {
    fail_argument(if (!missing(sources)) sources, "sources", "a vector or a list, one a chunk")
  }
  if (length(sources) == 0L) fail("{.arg sources} is empty, so there is nothing to read.")
  if (missing(read) || !is.function(read)) {
    fail_argument(if (!missing(read)) read, "read", "a function that gives a data frame")
  }
  structure(list(sources = sources, read = read), class = "honestfit_chunks")
}

is_chunks <- function(x) inherits(x, "honestfit_chunks")

# As a fit keeps them: a reader that was made in a function would hold all of that one's objects.
kept_chunks <- function(chunks) {
  if (!identical(environment(chunks$read), globalenv())) chunks$read <- detach_function(chunks$read)
  chunks
}

#' @export
print.honestfit_chunks <- function(x, ...) {
  labels <- unlist(lapply(seq_along(x$sources), source_label, sources = x$sources))
  write_lines(paste0(
    "Data in ", count_of(length(x$sources), "chunk"),
    if (length(labels) > 0L) paste0(": ", name_some(labels, 3L))
  ))
  invisible(x)
}

# NULL for a source that has no name and is no single value.
source_label <- function(index, sources) {
  source <- sources[[index]]
  if (rlang::have_name(sources[index])) {
    names(sources)[index]
  } else if (is.atomic(source) && length(source) == 1L) {
    format(source)
  }
}

# One pass: calls `take(task(table, chunk, shared), chunk)` for each of the `which` chunks that has
# rows, in order. `task` runs where the chunk is read. A `chunk` has its `index`, its `label` and
# its element of each list in `each`. A worker holds the results of `most` chunks at once.
pass_over <- function(chunks, label, task, shared, take, which = seq_along(chunks$sources),
                      each = list(), most = 16L) {
  items <- lapply(which, function(index) {
    c(
      list(index = index, source = chunks$sources[[index]]),
      list(label = source_label(index, chunks$sources)), lapply(each, `[[`, index)
    )
  })
  workers <- worker_count()
  read <- if (workers > 1L) detach_function(chunks$read) else chunks$read
  job <- list(read = read, task = task, shared = shared)
  walk_tasks(items, run_on_chunk, job, label, function(result, at) {
    if (!is.null(result)) take(result, items[[at]])
  }, if (workers > 1L) shrinking_batches(length(items), workers, most))
}

# Batches shrink towards the end, so that the workers finish together.
shrinking_batches <- function(count, workers, most) {
  sizes <- integer()
  while (count > 0) {
    size <- min(ceiling(count / workers / 3), most)
    sizes[length(sizes) + 1L] <- size
    count <- count - size
  }
  rep(seq_along(sizes), sizes)
}

# A reader that draws random numbers draws the same ones in every pass, wherever it runs.
run_on_chunk <- function(chunk, job) {
  table <- in_chunk(chunk, "read", {
    seed <- hash_labels(enc2utf8(chunk$label %||% ""))
    with_stream(seed, chunk$index, job$read(chunk$source))
  })
  in_chunk(chunk, "used", {
    if (is_chunks(table) || !is.null(table) && !is.list(table) && length(dim(table)) != 2L) {
      fail("{.arg read} must return a data frame, not {describe_value(table)}.")
    }
    if (NROW(table) > 0L) table <- as_frame(as_table(table, "chunk"))
    if (NROW(table) > 0L) job$task(table, chunk, job$shared) else check_mark(NULL, chunk)
  })
}

in_chunk <- function(chunk, verb, expr) {
  withCallingHandlers(expr, error = function(error) {
    fail("{name_chunk(chunk)} cannot be {verb}.", parent = error)
  })
}

name_chunk <- function(chunk) {
  paste0("Chunk ", chunk$index, if (!is.null(chunk$label)) paste0(" (", chunk$label, ")"))
}

# A chunk's mark tells it from others: its row count, and hashes of its outcome and of some rows.
# An empty chunk has the mark 0.
mark_chunk <- function(table, spec) {
  rows <- nrow(table)
  outcome <- table_columns(table, intersect(value_names(spec$outcome), names(table)), "chunk")
  read <- .subset(table, locate_columns(spec$inputs, names(table), "chunk"))
  some <- plain_columns(slice_rows(c(read, outcome), spaced_rows(rows, 32L)))
  c(rows, sum(floor(row_keys(outcome, rows) / 2^31)), hash_inputs(some))
}

spaced_rows <- function(rows, count) unique(round(seq(1, rows, length.out = min(rows, count))))

# Against the `chunk`'s mark from an earlier pass, if there was one.
check_mark <- function(mark, chunk) {
  if (!is.null(chunk$mark) && !identical(mark %||% 0, chunk$mark)) fail_changed()
}

fail_changed <- function() {
  fail(c(
    "Its rows are not those that it had when it was first read.",
    i = "{.arg read} must give the same rows in the same order: sort a query by a key. If the data
         has changed, fit again."
  ))
}
