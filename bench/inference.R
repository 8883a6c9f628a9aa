# refit(): the length of its intervals, and its time against selectiveInference's and the fit's own.
source("bench/common.R")
source("bench/calibration-designs.R")

# The peer takes centred and scaled columns, and a lambda on the scale of the RSS.
peer <- function(x, y) {
  x <- scale(x) * sqrt(nrow(x) / (nrow(x) - 1))
  tuned <- glmnet::cv.glmnet(x, y, standardize = FALSE)
  beta <- as.vector(stats::coef(tuned, s = "lambda.min"))[-1]
  if (any(beta != 0)) {
    utils::capture.output(result <- suppressWarnings(
      selectiveInference::fixedLassoInf(
        x, y, beta, tuned$lambda.min * nrow(x), sigma = 1, alpha = 0.05
      )
    ))
    abs(result$ci[, 2] - result$ci[, 1])
  }
}

interval_lengths <- function(fit, method) as.vector(confint(refit(fit, method)) %*% c(-1, 1))

draw <- function(name) {
  drawn <- designs[[name]]()
  list(x = drawn$data, y = outcomes$Gaussian(true_link(drawn), drawn))
}

for (name in names(designs)[1:6]) {
  if (!wanted(paste("length", name))) next
  set.seed(1)
  runs <- replicate(200, simplify = FALSE, {
    d <- draw(name)
    fit <- fit_lasso(d$x, d$y)
    list(
      naive = interval_lengths(fit, "naive"), adjusted = interval_lengths(fit, "adjusted"),
      randomize = interval_lengths(fit, "randomize"), split = interval_lengths(fit, "split"),
      peer = if (grepl(":", name)) peer(d$x, d$y) else NA
    )
  })
  medians <- vapply(names(runs[[1]]), function(method) {
    stats::median(unlist(lapply(runs, `[[`, method)), na.rm = TRUE)
  }, 0)
  cat(sprintf("median length, %-13s", name), sprintf("%s %.2f ", names(medians), medians), "\n")
}

for (name in names(designs)[1:3]) {
  if (!wanted(paste("time", name))) next
  set.seed(2)
  sets <- replicate(10, draw(name), simplify = FALSE)
  report(
    paste("lasso and refit,", name), seconds(function() for (d in sets) peer(d$x, d$y)) / 10,
    seconds(function() for (d in sets) refit(fit_lasso(d$x, d$y))) / 10, 5
  )
}

for (shape in list(c(10000, 200, 5), c(200, 5000, 10))) {
  name <- sprintf("refit over its fit, %d x %d", shape[1], shape[2])
  if (!wanted(name)) next
  set.seed(4)
  times <- replicate(5, {
    drawn <- numeric_design(shape[1], shape[2], 0.5)()
    y <- outcomes$Gaussian(true_link(drawn), drawn)
    fit <- fit_lasso(drawn$x, y)
    c(seconds(function() fit_lasso(drawn$x, y)), seconds(function() refit(fit)))
  })
  cat(sprintf(
    "%-36s fit %.4f s  refit %.4f s  %.1f times as long (target at most %d)\n", name,
    mean(times[1, ]), mean(times[2, ]), sum(times[2, ]) / sum(times[1, ]), shape[3]
  ))
}

if (wanted("conditional")) {
  for (threads in 1:2) {
    set.seed(3)
    times <- replicate(15, {
      d <- draw("B: 200 x 50")
      fit <- fit_lasso(d$x, d$y, threads = threads)
      system.time(refit(fit, "conditional"))[["elapsed"]]
    })
    cat(sprintf(
      "conditional on design B, %d thread(s): median %.2f s, longest %.2f s (target 0.5 s)\n",
      threads, stats::median(times), max(times)
    ))
  }
}
