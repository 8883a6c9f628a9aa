# The speed of survival forests, quantiles, missing values and Shapley values, at AVX2 width. It
# needs aorsf, treeshap and ranger 0.17. Where the peer has a fixed mtry, ours is timed both with
# that and by default, which tunes it.
source("bench/common.R")
source("bench/forest-sets.R")
invisible(honestfit:::limit_vector_width(32))

run_ranger <- function(data, ...) {
  ranger::ranger(y ~ ., data, 100, num.threads = 1, verbose = FALSE, ...)
}

report_fits <- function(name, peer, target, formula, data) {
  for (mtry in list("sqrt", NULL)) {
    ours <- seconds(function() fit_forest(formula, data, trees = 100, mtry = mtry))
    report(paste0(name, if (is.null(mtry)) ", mtry tuned"), peer, ours, target)
  }
}

set.seed(1)
data <- friedman(10000)
new <- friedman(10000)

if (wanted("survival")) {
  timed <- data[1:3000, names(data) != "y"]
  times <- rexp(3000, exp((data$y[1:3000] - 14) / 5))
  ends <- rexp(3000, 0.5)
  timed[c("time", "status")] <- list(pmin(times, ends), 1 * (times <= ends))
  peer <- cached("aorsf", seconds(function() {
    aorsf::orsf(timed, time + status ~ ., n_tree = 100, n_thread = 1)
  }))
  report_fits("survival 3000 x 20", peer, 8, Surv(time, status) ~ ., timed)
}

if (wanted("quantile")) {
  probs <- c(0.05, 0.5, 0.95)
  peer <- cached("ranger-quantile", c(
    fit = processor_time(model <- run_ranger(data, quantreg = TRUE)),
    predict = processor_time(
      predict(model, new, type = "quantiles", quantiles = probs, num.threads = 1)
    )
  ))
  report_fits("quantile 10000 x 20", peer[["fit"]], 15, y ~ ., data)
  fit <- fit_forest(y ~ ., data, trees = 100)
  bounds <- predict(fit, new, "quantile", probs = probs)
  report(
    "  prediction", peer[["predict"]],
    seconds(function() predict(fit, new, "quantile", probs = probs)),
    5, sprintf("90%% intervals cover %.3f", mean(new$y >= bounds[, 1] & new$y <= bounds[, 3]))
  )
}

if (wanted("missing")) {
  whole <- gaps <- data[1:2000, ]
  gaps[1:20] <- lapply(gaps[1:20], function(column) replace(column, runif(2000) < 0.1, NA))
  peer <- cached(
    "ranger-missing", c(processor_time(run_ranger(whole)), processor_time(run_ranger(gaps)))
  )
  ours <- vapply(list(whole, gaps), function(data) {
    seconds(function() fit_forest(y ~ ., data, trees = 100, mtry = "sqrt"))
  }, 0)
  report("complete 2000 x 20", peer[1], ours[1], 4)
  report("  with 10% missing", peer[2], ours[2], signif(0.75 * peer[1] / ours[1], 3))
}

if (wanted("shapley")) {
  train <- data[1:3000, ]
  peer <- cached("treeshap", {
    unified <- treeshap::ranger.unify(run_ranger(train), train[1:20])
    processor_time(treeshap::treeshap(unified, new[1:200, 1:20], verbose = FALSE))
  })
  fit <- fit_forest(y ~ ., train, trees = 100)
  report("shapley, 200 rows", peer, seconds(function() contributions(fit, new[1:200, ])), 10)
}
