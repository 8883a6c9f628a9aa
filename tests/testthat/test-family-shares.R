counts <- transform(esoph, n = ncases + ncontrols, age = as.integer(agegp), w = rep(1:2, 44))
counts$alcgp <- factor(counts$alcgp, ordered = FALSE)
formula <- cbind(ncases, ncontrols) ~ age + alcgp

# A row for each trial.
expanded <- function(d) {
  long <- d[rep(seq_len(nrow(d)), d$n), ]
  transform(long, case = factor(sequence(d$n) <= long$ncases))
}

test_that("counts, and proportions with weights, give the fit of glm()", {
  control <- list(epsilon = 1e-13)
  pairs <- list(
    list(fit_linear(formula, counts), glm(formula, binomial, counts, control = control)),
    list(
      fit_linear(formula, counts, weights = w), glm(formula, binomial, counts, w, control = control)
    ),
    list(
      fit_linear(ncases / n ~ age + alcgp, counts, weights = n, family = binomial),
      glm(ncases / n ~ age + alcgp, binomial, counts, n, control = control)
    )
  )
  for (pair in pairs) {
    for (read in list(coef, vcov, deviance, AIC, BIC, df.residual, weights)) {
      expect_equal(read(pair[[1]]), read(pair[[2]]), ignore_attr = TRUE, tolerance = 1e-6)
    }
    for (type in c("response", "pearson", "deviance")) {
      expect_equal(residuals(pair[[1]], type), unname(residuals(pair[[2]], type)))
    }
  }
  steps <- fit_stepwise(update(formula, ~ . + w), counts, criterion = "aic")
  expect_equal(AIC(steps), AIC(step(glm(update(formula, ~ . + w), binomial, counts), trace = 0)))
})

test_that("counts are tuned, scored and refitted as a row for each trial would be", {
  long <- expanded(counts)
  ids <- rep_len(1:4, nrow(counts))
  for (metric in c("deviance", "brier", "auc", "error")) {
    run <- function(formula, d, folds) {
      fit <- fit_lasso(formula, d, lambda = c(0.1, 0.01), folds = folds, metric = metric)
      result <- cross_validate(fit, folds = folds, metric = metric)
      list(
        tuning(fit), coef(fit), assess(fit, d)$estimate,
        result[c("train", "estimate", "std.error")],
        tidy(refit(fit)), unname(predict(fit, counts, "prob"))
      )
    }
    expect_equal(
      run(formula, counts, ids), run(case ~ age + alcgp, long, rep(ids, counts$n)), tolerance = 1e-4
    )
  }
  fit <- fit_linear(formula, counts)
  expect_equal(sum(autoplot(assess(fit, counts), "confusion")$data$count), nrow(long))
  for (type in c("residuals", "leverage", "terms")) {
    expect_silent(ggplot2::ggplot_build(autoplot(fit, type)))
  }
})

test_that("a row of no trials takes no part, and bad counts name their cause", {
  empty <- transform(counts, ncases = ncases * (n > 1), ncontrols = ncontrols * (n > 1))
  fit <- fit_linear(formula, empty)
  expect_equal(coef(fit), coef(fit_linear(formula, counts[counts$n > 1, ])))
  expect_equal(fitted(fit, "response"), predict(fit, empty, "response"))
  expect_honest_error(fit_linear(cbind(ncases, ncontrols - 3) ~ age, counts), "count successes")
  expect_honest_error(fit_linear(cbind(mpg, qsec) ~ wt, mtcars), "several outcomes")
  expect_honest_error(fit_linear(ncases / n ~ age, counts, family = "binomial"), "weights")
  expect_honest_error(fit_linear(cbind(0 * ncases, n) ~ age, counts), "only failures")
  expect_honest_error(fit_forest(formula, counts), "does not support")
})
