# Milliseconds for every export through both interfaces, at three sizes. The last column is the
# growth from the usual size to ten times that, so much more than 10 deserves a look.
source("bench/common.R")
grDevices::pdf(NULL)

sizes <- c(100, 3000, 30000)
worlds <- lapply(sizes, function(n) {
  set.seed(n)
  x <- correlated_matrix(n, 17, 0.3)
  y <- x[, 1] - x[, 4] + sin(2 * x[, 9]) + stats::rnorm(n)
  frame <- data.frame(x, g = sample(letters[1:6], n, TRUE), y)
  list(x = x, y = y, frame = frame, gaps = transform(frame, x1 = replace(x1, 1, NA)))
})

row <- function(name, run, states = worlds) {
  if (!wanted(name)) {
    return(invisible())
  }
  times <- 1e3 * vapply(states, function(state) seconds(function() run(state), 1), 0)
  cat(
    sprintf(
      "%-48s %9.2f %9.1f %9.1f %6.1f\n", name, times[1], times[2], times[3], times[3] / times[2]
    )
  )
}

other_plots <- list(
  linear = "leverage", lasso = c("path", "leverage"), stepwise = c("criteria", "path"),
  tree = c("tuning", "importance"), forest = "importance"
)

# Prints, tidies and plots the result that `make` gives, without the time to make it.
result_row <- function(name, make, states) {
  row(
    paste(name, "print, tidy, plot"),
    function(result) utils::capture.output(result, tidy(result), invisible(plot(result))),
    lapply(states, make)
  )
}

cat(sprintf("%-48s %9d %9d %9d growth\n", "rows", sizes[1], sizes[2], sizes[3]))
row("split_data", function(w) split_data(w$frame, strata = g))
row("plot_predictors", function(w) print(plot_predictors(y ~ ., w$frame)))
row("poly_formulas, compare_fits", function(w) {
  compare_fits(poly_formulas(y ~ x9, 1:5), data = w$frame)
})
row("cv_folds, cv_holdout", function(w) {
  lapply(list(cv_folds(5, 2, g), cv_holdout(0.3, g)), function(plan) {
    utils::capture.output(plan, fit_lasso(y ~ ., w$frame, folds = plan))
  })
})
in_pieces <- function(w) chunks(split(w$frame, rep_len(1:4, nrow(w$frame))), identity)
row("chunks, lasso", function(w) fit_lasso(y ~ ., in_pieces(w)))
row("chunks, logistic", function(w) suppressWarnings(fit_linear(y > 0 ~ ., in_pieces(w))))
for (reader in c("refit", "cross_validate", "collinearity", "assess")) {
  row(paste("chunks,", reader), function(w) {
    if (reader == "assess") assess(w$fit, w$fit$scan$chunks) else get(reader)(w$fit)
  }, lapply(worlds, function(w) list(fit = fit_lasso(y ~ ., in_pieces(w)))))
}
row("parsnip_engine", function(w) parsnip_engine(w$x, w$y, model = "linear_reg"))
row("parsnip_predict", function(w) {
  wrapped <- structure(list(fit = fit_linear(w$x, w$y)), class = "model_fit")
  parsnip_predict(wrapped, w$x, "pred_int")
})

for (name in c(
  "linear", "lasso", "ridge", "enet", "group_lasso", "stepwise", "subset", "knn", "tree", "forest"
)) {
  learner <- get(paste0("fit_", name))
  if (name == "forest") learner <- function(...) fit_forest(..., trees = 100)
  own <- function(what, run) row(paste(name, what), run, states)
  delayedAssign("states", lapply(worlds, function(w) {
    c(w, list(fit = learner(y ~ ., w$frame), by_matrix = learner(w$x, w$y), one = w$frame[1, ]))
  }))
  own("fit, formula", function(w) learner(y ~ ., w$frame))
  own("fit, matrix", function(w) learner(w$x, w$y))
  own("fit, a row dropped", function(w) suppressMessages(learner(y ~ ., w$gaps)))
  if (name != "subset") own("fit, two classes", function(w) suppressWarnings(learner(w$x, w$y > 0)))
  own("predict one row, formula", function(w) predict(w$fit, w$one))
  own("predict one row, matrix", function(w) predict(w$by_matrix, w$x[1, , drop = FALSE]))
  own("predict, formula", function(w) predict(w$fit, w$frame))
  own("predict, matrix", function(w) predict(w$by_matrix, w$x))
  own("predict with intervals", function(w) predict(w$fit, w$frame, interval = "prediction"))
  own("selected_terms, slim, formula", function(w) {
    list(selected_terms(w$fit), slim(w$fit), formula(w$fit), nobs(w$fit))
  })
  own("print and summary", function(w) utils::capture.output(w$fit, summary(w$fit)))
  own("tidy, glance, tuning", function(w) list(tidy(w$fit), glance(w$fit), tuning(w$fit)))
  own("update", function(w) update(w$fit))
  own("augment", function(w) augment(w$fit))
  own("fitted, residuals", function(w) list(fitted(w$fit), residuals(w$fit)))
  own("plot", function(w) plot(w$fit))
  for (type in c("residuals", "qq", "scale", "terms", other_plots[[name]])) {
    own(paste("plot", type), function(w) plot(w$fit, type))
  }
  result <- function(what, make) {
    own(what, make)
    if (name == "lasso") result_row(paste0(name, " ", what, ":"), make, states)
  }
  result("assess", function(w) assess(w$fit, w$frame))
  result("collinearity", function(w) collinearity(w$fit))
  result("partial_dependence", function(w) partial_dependence(w$fit, "x9"))
  result("var_importance", function(w) var_importance(w$fit, newdata = utils::head(w$frame, 1000)))
  if (name == "linear") {
    own("anova, drop1", function(w) list(anova(w$fit), drop1(w$fit, test = "F")))
    own("terms, model.frame, model.matrix", function(w) {
      list(terms(w$fit), model.frame(w$fit), model.matrix(w$fit), weights(w$fit))
    })
    own("hatvalues, cooks.distance", function(w) list(hatvalues(w$fit), cooks.distance(w$fit)))
    own("coef, vcov, logLik and the like", function(w) {
      lapply(c(coef, confint, vcov, logLik, deviance, df.residual, sigma), function(f) f(w$fit))
    })
  }
  if (name == "tree") own("tree_rules", function(w) tree_rules(w$fit))
  if (name %in% c("linear", "lasso", "forest")) {
    result("cross_validate", function(w) cross_validate(w$fit))
    own("cross_validate by time", function(w) cross_validate(w$fit, folds = cv_time(x1)))
    result("assess by folds", function(w) assess(cross_validate(w$fit)))
    own("compare_fits, augment", function(w) augment(compare_fits(w$fit, y ~ x1)))
    result("selection_frequency", function(w) selection_frequency(w$fit, 10))
    result("bias_variance", function(w) bias_variance(w$fit, w$fit, sigma = 1, times = 10))
  }
  if (name %in% c("lasso", "stepwise")) {
    for (method in c("adjusted", "randomize", "split", "conditional")) {
      result(paste("refit,", method), function(w) refit(w$fit, method))
    }
    result("error_rates", function(w) error_rates(w$fit, 10))
  }
}

fits_of <- function(learner, ...) {
  lapply(worlds, function(w) c(w, list(fit = learner(y ~ ., w$frame, ...))))
}
delayedAssign("forests", fits_of(fit_forest, trees = 100))
row("forest quantiles", function(w) predict(w$fit, w$frame, "quantile"), forests)
row("forest conditional importance", function(w) var_importance(w$fit, "conditional"), forests)
explain <- function(w) contributions(w$fit, w$frame[1:100, ])
row("forest contributions", explain, forests)
row("tree contributions", explain, fits_of(fit_tree))
row("lasso contributions", explain, fits_of(fit_lasso))
result_row("lasso contributions:", explain, fits_of(fit_lasso))
for (name in c("linear", "lasso", "stepwise", "tree", "forest")) {
  row(paste(name, "fit, survival"), function(w) {
    get(paste0("fit_", name))(w$x, cbind(time = exp(w$y), status = w$x[, 2] < 1))
  })
}

if (wanted("against lm")) {
  for (world in worlds[c(1, 3)]) {
    for (formula in c(y ~ x1 + x2, y ~ poly(x1, 3) + x2 * g)) {
      name <- sprintf("%d rows, %s", nrow(world$frame), deparse(formula))
      peer <- function() stats::lm(formula, world$frame)
      ours <- function() fit_linear(formula, world$frame)
      report(name, seconds(peer), seconds(ours), 1)
      fits <- list(peer(), ours())
      times <- vapply(fits, function(fit) seconds(function() summary(fit)), 0)
      report("  its summary", times[1], times[2], 1)
    }
  }
}
