# One progress bar at a time: that of the outermost long job.

wants_progress <- function() {
  getOption("honestfit.progress", interactive() && !isTRUE(getOption("knitr.in.progress")))
}

# Returns a `function(done)`. The bar closes when the calling function returns.
start_progress <- function(label, total, frame = parent.frame()) {
  if (isTRUE(the$has_bar) || !wants_progress()) {
    return(function(done) NULL)
  }
  the$has_bar <- TRUE
  do.call(on.exit, list(quote(the$has_bar <- FALSE), add = TRUE), envir = frame)
  id <- cli::cli_progress_bar(label, total = total, auto_terminate = FALSE, .envir = frame)
  function(done) cli::cli_progress_update(set = done, id = id)
}

# Called from C++ once a job has run for a second.
report_core_progress <- function(share) {
  if (isTRUE(the$has_bar) || !wants_progress()) {
    return(invisible())
  }
  the$core_bar <- the$core_bar %||%
    cli::cli_progress_bar("Fitting", total = 100, auto_terminate = FALSE, .auto_close = FALSE)
  cli::cli_progress_update(set = floor(100 * share), id = the$core_bar, force = TRUE)
}

end_core_progress <- function() {
  if (!is.null(the$core_bar)) {
    cli::cli_progress_done(the$core_bar)
    the$core_bar <- NULL
  }
}
