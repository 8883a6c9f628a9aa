# What the benchmark scripts share. Run them from the repository's root, on an installed package.
# Arguments on the command line keep only the rows whose names match one of them.

library(honestfit)
options(honestfit.threads = 1, honestfit.progress = FALSE)

wanted <- function(name) {
  patterns <- commandArgs(trailingOnly = TRUE)
  length(patterns) == 0 || any(vapply(patterns, grepl, NA, name))
}

# The median seconds of a call: at least `times` samples, each long enough for the clock. On one
# thread the processor's time is the elapsed time of a quiet machine, and steadier.
seconds <- function(run, times = 3, clock = c("cpu", "elapsed")) {
  fields <- if (match.arg(clock) == "cpu") c("user.self", "sys.self") else "elapsed"
  sample_once <- function(calls) sum(system.time(for (i in seq_len(calls)) run())[fields]) / calls
  first <- sample_once(1)
  calls <- ceiling(0.1 / max(first, 0.002))
  if (first > 2) {
    return(stats::median(c(first, vapply(rep(1, times - 1), sample_once, 0))))
  }
  stats::median(replicate(times, sample_once(calls)))
}

report <- function(name, peer, ours, target, note = "") {
  ratio <- peer / ours
  cat(sprintf(
    "%-44s peer %9.5f s  ours %9.5f s  %6.1fx  target %4gx  %-4s %s\n",
    name, peer, ours, ratio, target, if (ratio >= target) "met" else "MISS", note
  ))
}

# The growth of peak resident memory, in MB, while `run` is evaluated after `setup` in a fresh R
# process. Linux only.
peak_memory <- function(setup, run) {
  script <- tempfile(fileext = ".R")
  on.exit(unlink(script))
  writeLines(deparse(bquote({
    source("bench/common.R")
    .(substitute(setup))
    read_kb <- function(field) {
      as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
    }
    invisible(gc())
    cat("5", file = "/proc/self/clear_refs")
    before <- read_kb("VmRSS")
    result <- .(substitute(run))
    cat((read_kb("VmHWM") - before) / 1024)
  })), script)
  as.numeric(system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE))
}

# Gaussian columns with correlation rho^|i - j|.
correlated_matrix <- function(n, p, rho = 0.5) {
  x <- stats::rnorm(n * p)
  dim(x) <- c(n, p)
  for (j in seq_len(p)[-1]) x[, j] <- rho * x[, j - 1] + sqrt(1 - rho^2) * x[, j]
  dimnames(x) <- list(NULL, paste0("x", seq_len(p)))
  x
}
