# The one map that outer folds, replicates and blocks of trees go through. It runs on the user's
# future plan if there is one. Tasks carry their own seeds, so where they run changes nothing.

# The number of worker processes that `map_tasks()` would use: 1 means this process.
worker_count <- function() {
  if (!isNamespaceLoaded("future") || !is.null(the$max_threads)) {
    return(1L)
  }
  if (inherits(future::plan(), "uniprocess")) 1L else max(min(future::nbrOfWorkers(), 1024), 2L)
}

# A list of `task(index, shared)`. `task` is a function of this package, and `shared` is plain data.
map_tasks <- function(count, task, shared, label) {
  progress <- start_progress(label, count)
  if (count > 1L && worker_count() > 1L) {
    return(map_on_workers(count, task, shared, progress))
  }
  lapply(seq_len(count), function(index) {
    on.exit(progress(index))
    task(index, shared)
  })
}

# A few chunks for each worker balance the load and move the bar, without sending `shared` often.
map_on_workers <- function(count, task, shared, progress) {
  workers <- worker_count()
  chunks <- split(seq_len(count), ceiling(seq_len(count) * min(count, 3L * workers) / count))
  job <- list(run = run_chunk, task = task, shared = shared, options = options()[worker_options])
  rlang::local_options(future.globals.maxSize = Inf)
  futures <- results <- vector("list", length(chunks))
  on.exit(abandon_futures(futures))
  collect <- function(at) {
    results[[at]] <<- withCallingHandlers(await(futures[[at]]), FutureError = function(error) {
      # future replaces dead workers by itself, unless their futures are cancelled.
      futures <<- list()
      fail(c(
        "A worker process stopped before it finished. It may have run out of memory.",
        i = "If the next call fails too, start fresh workers with {.fn future::plan}."
      ), parent = error)
    })
    futures[at] <<- list(NULL)
    progress(max(chunks[[at]]))
  }
  for (at in seq_along(chunks)) {
    futures[[at]] <- future::future(
      quote(job$run(job, chunk)),
      substitute = FALSE, envir = baseenv(), globals = list(job = job, chunk = chunks[[at]])
    )
    if (at > workers) collect(at - workers)
  }
  for (at in utils::tail(seq_along(chunks), workers)) collect(at)
  unlist(results, recursive = FALSE)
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
    for (future in futures[lengths(futures) > 0L]) getExportedValue("future", "cancel")(future)
  }
}

# Runs in a worker, where future has already divided the cores.
run_chunk <- function(job, chunk) {
  rlang::local_bindings(max_threads = as.integer(future::availableCores()), .env = the)
  rlang::local_options(!!!job$options[lengths(job$options) > 0L], honestfit.progress = FALSE)
  lapply(chunk, job$task, job$shared)
}
