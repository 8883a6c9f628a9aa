# The one map that outer folds, replicates, blocks of trees and chunks go through. It runs on the
# user's future plan if there is one. Tasks carry their own seeds, so where they run changes
# nothing.

# The number of worker processes that `map_tasks()` would use: 1 means this process.
worker_count <- function() {
  if (!isNamespaceLoaded("future") || !is.null(the$max_threads)) {
    return(1L)
  }
  if (inherits(future::plan(), "uniprocess")) 1L else max(min(future::nbrOfWorkers(), 1024), 2L)
}

# A list of `task(index, shared)`. `task` is a function of this package, and `shared` is plain data.
map_tasks <- function(count, task, shared, label) {
  results <- vector("list", count)
  workers <- if (count > 1L) worker_count() else 1L
  # A few batches for each worker balance the load and move the bar, without sending `shared` often.
  batches <- ceiling(seq_len(count) * min(count, 3L * workers) / count)
  take <- function(result, index) results[index] <<- list(result)
  walk_tasks(seq_len(count), task, shared, label, take, if (workers > 1L) batches)
  results
}

# Calls `take(task(item, shared), index)` on each of the `items` in order, so that the results need
# not be held together. `batches` numbers the future that each goes in, or is NULL for this process.
walk_tasks <- function(items, task, shared, label, take, batches) {
  progress <- start_progress(label, length(items))
  finish <- function(result, index) {
    take(result, index)
    progress(index)
  }
  if (is.null(batches)) {
    for (index in seq_along(items)) finish(task(items[[index]], shared), index)
  } else {
    walk_on_workers(items, task, shared, finish, unname(split(seq_along(items), batches)))
  }
}

walk_on_workers <- function(items, task, shared, finish, batches) {
  workers <- worker_count()
  job <- list(run = run_batch, task = task, shared = shared, options = options()[worker_options])
  rlang::local_options(future.globals.maxSize = Inf)
  futures <- vector("list", length(batches))
  on.exit(abandon_futures(futures))
  watch <- function(expr) {
    withCallingHandlers(expr, FutureError = function(error) {
      # future replaces dead workers by itself, unless their futures are cancelled.
      futures <<- list()
      fail(c(
        "A worker process stopped before it finished. It may have run out of memory.",
        i = "If the next call fails too, start fresh workers with {.fn future::plan}."
      ), parent = error)
    })
  }
  collected <- 0L
  collect_next <- function() {
    at <- collected + 1L
    collected <<- at
    results <- watch(await(futures[[at]]))
    futures[at] <<- list(NULL)
    Map(finish, results, batches[[at]])
  }
  # A slow batch holds up the later ones only once their results would pile up.
  is_due <- function(launched) {
    waiting <- launched - collected
    waiting > workers &&
      (waiting > 2L * workers || watch(future::resolved(futures[[collected + 1L]])))
  }
  for (at in seq_along(batches)) {
    futures[[at]] <- watch(future::future(
      quote(job$run(job, batch)),
      substitute = FALSE, envir = baseenv(), globals = list(job = job, batch = items[batches[[at]]])
    ))
    while (is_due(at)) collect_next()
  }
  while (collected < length(batches)) collect_next()
}

worker_options <- c("honestfit.threads", "honestfit.max_memory", "contrasts")

# Waits here and not inside future, which would take a time limit for the death of its worker.
await <- function(future) {
  pause <- 0.001
  while (!future::resolved(future)) {
    Sys.sleep(pause)
    pause <- min(1.2 * pause, 0.1)
  }
  future::value(future)
}

# Stops those of our futures that still run, and none of the user's own. Versions of future that
# cannot cancel let them finish.
abandon_futures <- function(futures) {
  if ("cancel" %in% getNamespaceExports("future")) {
    futures <- futures[lengths(futures) > 0L]
    for (future in futures) getExportedValue("future", "cancel")(future)
    # Whichever call next looked at them would warn that they were cancelled.
    if (length(futures) > 0L) Sys.sleep(0.05)
    for (future in futures) suppressWarnings(try(future::resolved(future), silent = TRUE))
  }
}

# Runs in a worker, where future has already divided the cores.
run_batch <- function(job, batch) {
  rlang::local_bindings(max_threads = as.integer(future::availableCores()), .env = the)
  rlang::local_options(!!!job$options[lengths(job$options) > 0L], honestfit.progress = FALSE)
  lapply(batch, job$task, job$shared)
}
