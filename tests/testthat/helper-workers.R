local_workers <- function(frame = parent.frame()) {
  skip_on_cran()
  skip_if_not_installed("future")
  previous <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(previous), frame)
}
