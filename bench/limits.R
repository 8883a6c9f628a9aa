# Two threads against one, the time that Ctrl-C takes, and memory at the limits. Linux only.
source("bench/common.R")
set.seed(1)

outcome <- function(x) as.vector(x[, 1:20] %*% stats::rnorm(20)) + 3 * stats::rnorm(nrow(x))
delayedAssign("tall", correlated_matrix(200000, 500))
delayedAssign("large", correlated_matrix(8000, 2000))
delayedAssign("wide", correlated_matrix(1000, 40000))
delayedAssign("middle", correlated_matrix(30000, 150))
delayedAssign("sparse", Matrix::rsparsematrix(30000, 30000, 0.001))

jobs <- list(
  "tall lasso" = list("tall", function(x, y, ...) fit_lasso(x, y, folds = cv_folds(10, 2), ...)),
  "large lasso" = list("large", fit_lasso), "wide lasso" = list("wide", fit_lasso),
  "logistic lasso" = list("middle", function(x, y, ...) fit_lasso(x, y > 0, ...)),
  "sparse lasso" = list("sparse", fit_lasso),
  "ridge, leave-one-out" = list("large", function(x, y, ...) fit_ridge(x, y, folds = "loo", ...)),
  "logistic regression" = list("tall", function(x, y, ...) fit_linear(x, y > 0, ...)),
  "steps" = list("large", function(x, y, ...) fit_stepwise(x[, 1:800], y, ...)),
  "subsets" = list("middle", function(x, y, ...) fit_subset(x[1:200, 1:56], y[1:200], ...)),
  "neighbours" = list("middle", fit_knn), "tree" = list("middle", fit_tree),
  "forest" = list("middle", function(x, y, ...) fit_forest(x, y, trees = 100, ...))
)

# The seconds from the signal, sent a share of the way into the job, to R's having control again.
interrupt_delay <- function(run, after) {
  start <- Sys.time()
  system(sprintf("(sleep %.2f; kill -INT %d) &", after, Sys.getpid()))
  tryCatch(list(run(), Sys.sleep(after + 1)), interrupt = function(condition) NULL)
  as.double(Sys.time() - start, units = "secs") - after
}

for (name in Filter(wanted, names(jobs))) {
  x <- get(jobs[[name]][[1]])
  y <- outcome(x)
  run <- function(threads) {
    set.seed(1)
    jobs[[name]][[2]](x, y, threads = threads)
  }
  times <- vapply(1:2, function(threads) seconds(function() run(threads), 2, "elapsed"), 0)
  delays <- vapply(times[2] * c(0.15, 0.4, 0.7), interrupt_delay, 0, run = function() run(2))
  cat(sprintf(
    "%-22s 1 thread %6.2f s, 2 threads %6.2f s: %.2fx (target 1.7x); Ctrl-C in %.2f s\n",
    name, times[1], times[2], times[1] / times[2], max(delays)
  ))
}

if (wanted("sparse memory")) {
  used <- peak_memory(
    {
      x <- Matrix::rsparsematrix(1e5, 1e5, 1e-4)
      y <- as.vector(x[, 1:200] %*% stats::rnorm(200)) + stats::rnorm(1e5, sd = 0.1)
    },
    fit_lasso(x, y, threads = 2)
  )
  cat(sprintf("sparse memory, 100,000 x 100,000 at 0.01%%: %.0f MB (target 1,000 MB)\n", used))
}

# Each request is within the package's own limit, and past the 1.5 GB that its process may have.
if (wanted("memory cap")) {
  requests <- c(
    "fit_lasso(y ~ g, data.frame(g = gl(4000, 25), y = rnorm(1e5)))",
    "fit_lasso(matrix(rnorm(6e7), 12000), rnorm(12000))",
    "fit_linear(matrix(rnorm(6.4e7), 8000), rnorm(8000) > 0)",
    "fit_forest(matrix(rnorm(1e5)), rnorm(1e5), trees = 5000)"
  )
  for (request in requests) {
    code <- sprintf(paste(
      "library(honestfit); took <- system.time(ended <- tryCatch(class(%s), error = class))[[3]];",
      "cat(ended[1], 'after', took, 's')"
    ), request)
    said <- system(paste("ulimit -v 1500000; Rscript -e", shQuote(code)), intern = TRUE)
    cat(request, "\n  ", said, "\n")
  }
}
