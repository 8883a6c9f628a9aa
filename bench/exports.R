# Milliseconds for every export through both interfaces, at three sizes. The last column is the
# growth from the usual size to ten times that, so much more than 10 deserves a look.
source("bench/common.R")
grDevices::pdf(NULL)

sizes <- c(100, 3000, 30000)
worlds <- lapply(sizes, function(n) {
  set.seed(n)
  x <- correlated_matrix(n, 17, 0.3)
  y <- x[, 1] - x[, 4] + sin(2 * x[, 9]) + stats::rnorm(n)
  list(x = x, y = y, frame = data.frame(x, g = sample(letters[1:6], n, TRUE), y))
})

row <- function(name, run, states = worlds) {
  if (!wanted(name)) {
    return(invisible())
  }
  times <- 1e3 * vapply(states, function(state) seconds(function() run(state), 1), 0)
  cat(
    sprintf(
      "%-36s %9.2f %9.1f %9.1f %6.1f\n", name, times[1], times[2], times[3], times[3] / times[2]
    )
  )
}

cat(sprintf("%-36s %9d %9d %9d growth\n", "rows", sizes[1], sizes[2], sizes[3]))
row("split_data", function(w) split_data(w$frame, strata = g))
row("plot_predictors", function(w) print(plot_predictors(y ~ ., w$frame)))

for (name in c("linear", "lasso", "ridge", "enet", "stepwise", "subset", "knn", "tree", "forest")) {
  learner <- get(paste0("fit_", name))
  if (name == "forest") learner <- function(...) fit_forest(..., trees = 100)
  own <- function(what, run) row(paste(name, what), run, states)
  delayedAssign("states", lapply(worlds, function(w) {
    c(w, list(fit = learner(y ~ ., w$frame), by_matrix = learner(w$x, w$y), one = w$frame[1, ]))
  }))
  own("fit, formula", function(w) learner(y ~ ., w$frame))
  own("fit, matrix", function(w) learner(w$x, w$y))
  own("predict one row, formula", function(w) predict(w$fit, w$one))
  own("predict one row, matrix", function(w) predict(w$by_matrix, w$x[1, , drop = FALSE]))
  own("predict", function(w) predict(w$fit, w$frame))
  own("print and summary", function(w) utils::capture.output(w$fit, summary(w$fit)))
  own("tidy, glance, tuning", function(w) list(tidy(w$fit), glance(w$fit), tuning(w$fit)))
  own("augment, residuals", function(w) list(augment(w$fit), residuals(w$fit)))
  own("assess", function(w) assess(w$fit, w$frame))
  own("plot", function(w) plot(w$fit))
  own("plot terms", function(w) plot(w$fit, "terms"))
  own("collinearity", function(w) collinearity(w$fit))
  own("partial_dependence", function(w) partial_dependence(w$fit, "x9"))
  own("var_importance", function(w) var_importance(w$fit, newdata = utils::head(w$frame, 1000)))
  if (name %in% c("linear", "lasso", "forest")) {
    own("cross_validate", function(w) cross_validate(w$fit))
    own("selection_frequency", function(w) selection_frequency(w$fit, 10))
    own("bias_variance", function(w) bias_variance(w$fit, w$fit, sigma = 1, times = 10))
  }
  if (name %in% c("lasso", "stepwise")) {
    for (method in c("randomize", "split", "conditional")) {
      own(paste("refit,", method), function(w) refit(w$fit, method))
    }
    own("error_rates", function(w) error_rates(w$fit, 10))
  }
}
