# Fits to chunks of 100,000 rows of 100 columns. Rscript bench/chunks.R [PART...]
#   biglm     a cross-validated lasso against one biglm fit on 20 million rows, reading aside
#   shapes    other calls and shapes against biglm and bigglm, reading aside
#   rows      time against the number of rows
#   workers   one process against two, on 20 million rows
#   memory    20 million rows with the address space capped at 1 GB. Linux only.
source("bench/common.R")

# Every chunk is drawn afresh, by a process that is then held to AVX2 width.
draw_chunk <- function(index, rows = 1e5, columns = 100, levels = 0) {
  honestfit:::limit_vector_width(32)
  set.seed(index)
  data <- lapply(seq_len(columns), function(j) stats::runif(rows))
  names(data) <- paste0("x", seq_len(columns))
  link <- Reduce(`+`, data[1:5]) - 2.5
  if (levels > 0) data$g <- factor(sample.int(levels, rows, TRUE), seq_len(levels))
  list2DF(c(data, list(
    y = link + stats::rnorm(rows), event = as.double(stats::runif(rows) < stats::plogis(link))
  )))
}

# Three chunks that are held in memory and dealt out in turn, so that reading costs nothing.
held_chunks <- function(count, ...) {
  held <- lapply(1:3, draw_chunk, ...)
  chunks(seq_len(count), function(index) held[[index %% 3 + 1]])
}

model_of <- function(data, outcome = "y") {
  stats::reformulate(setdiff(names(data$read(1)), c("y", "event")), outcome)
}

run_biglm <- function(data) {
  fit <- biglm::biglm(model_of(data), data$read(1))
  for (index in data$sources[-1]) fit <- stats::update(fit, data$read(index))
  stats::coef(fit)
}

run_bigglm <- function(data) {
  at <- 0
  deal <- function(reset = FALSE) {
    at <<- if (reset) 0 else at + 1
    if (at %in% data$sources) data$read(at)
  }
  stats::coef(biglm::bigglm(model_of(data, "event"), deal, stats::binomial()))
}

if (wanted("biglm")) {
  data <- held_chunks(200)
  ours <- seconds(function() fit_lasso(model_of(data), data))
  report("lasso, 20 million x 100", seconds(function() run_biglm(data), 1), ours, 5)
}

if (wanted("shapes")) {
  shapes <- list(
    "2.6 million x 14" = list(13, 2e5, 14),
    "84,000 x 330" = list(7, 12000, 330), "900,000 x 30, 25 levels" = list(15, 6e4, 30, 25),
    "400,000 x 40 in 200 chunks" = list(200, 2000, 40)
  )
  for (name in names(shapes)) {
    data <- do.call(held_chunks, shapes[[name]])
    model <- model_of(data)
    peer <- system.time(theirs <- run_biglm(data))[["user.self"]]
    stopifnot(all.equal(coef(fit_linear(model, data)), theirs, tolerance = 1e-8))
    for (learner in c("fit_lasso", "fit_stepwise", "fit_linear")) {
      report(paste(learner, name), peer, seconds(function() get(learner)(model, data)), 5)
    }
    logistic <- function() fit_linear(model_of(data, "event"), data, family = "binomial")
    report(paste("logistic", name), seconds(function() run_bigglm(data), 1), seconds(logistic), 5)
  }
}

if (wanted("rows")) {
  for (count in c(25, 50, 100, 200)) {
    data <- held_chunks(count)
    time <- seconds(function() fit_lasso(model_of(data), data))
    cat(sprintf("%4.1f million rows: %5.2f s\n", count / 10, time))
  }
}

if (wanted("workers")) {
  data <- chunks(1:200, draw_chunk)
  run <- function(workers) {
    if (workers > 1) future::plan("multisession", workers = workers)
    on.exit(future::plan("sequential"))
    set.seed(1)
    time <- system.time(fit <- fit_lasso(y ~ . - event, data))[["elapsed"]]
    list(time = time, model = fit$model)
  }
  # The workers are fresh each time, so that their loading of the package counts.
  for (pair in 1:3) {
    runs <- lapply(1:2, run)
    stopifnot(identical(runs[[1]]$model, runs[[2]]$model))
    report("two workers against one, with reading", runs[[1]]$time, runs[[2]]$time, 1.7)
  }
}

if (wanted("memory")) {
  script <- tempfile(fileext = ".R")
  dump("draw_chunk", script)
  cat(file = script, append = TRUE, sep = "\n", deparse(quote({
    print(honestfit::fit_lasso(y ~ . - event, honestfit::chunks(1:200, draw_chunk)))
    writeLines(grep("VmPeak|VmHWM", readLines("/proc/self/status"), value = TRUE))
  })))
  system(paste("ulimit -v 976562;", shQuote(file.path(R.home("bin"), "Rscript")), script))
}
