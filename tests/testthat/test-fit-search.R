test_that("cross-validation equals rerunning the search in each fold", {
  d <- mixed_data(80)
  d$rare <- as.numeric(1:80 == 5)
  ids <- rep_len(1:4, 80)
  cases <- list(
    list(fit_subset, y ~ a + b + exposure + count + offset(b / 9)),
    list(fit_stepwise, y ~ a + b + exposure + rare, direction = "backward"),
    list(fit_stepwise, event ~ a * b + exposure, direction = "both", family = "binomial"),
    list(fit_stepwise, count ~ a + b + offset(log(exposure)), family = "poisson")
  )
  for (case in cases) {
    run <- function(rows, folds) {
      do.call(case[[1]], c(case[2], list(d[rows, ], weights = "w", folds = folds), case[-(1:2)]))
    }
    table <- tuning(run(1:80, ids))
    y <- d[[all.vars(case[[2]])[1]]]
    family <- get(case$family %||% "gaussian")()
    losses <- vapply(1:4, function(fold) {
      fit <- run(ids != fold, NULL)
      out <- ids == fold
      sizes <- pmin(table$size, max(tuning(fit)$size))
      means <- predict(fit, d[out, ], type = "response", size = sizes)
      apply(means, 2, function(mean) sum(family$dev.resids(y[out], mean, d$w[out])))
    }, table$train)
    expect_equal(table$estimate, unname(rowSums(losses)) / sum(d$w))
    expect_identical(which(table$chosen), which.min(table$estimate))
  }
})

test_that("results do not depend on the threads", {
  withr::local_seed(1)
  x <- correlated_matrix(100, 36)
  y <- x[, 1] + rnorm(100)
  for (learner in list(fit_subset, fit_stepwise)) {
    fits <- lapply(1:2, function(threads) withr::with_seed(1, learner(x, y, threads = threads)))
    expect_identical(fits[[1]][c("model", "tuning")], fits[[2]][c("model", "tuning")])
  }
})

test_that("every size can be read, within max_size, and no p-value is shown", {
  z <- numeric_data()
  for (direction in c("forward", "backward")) {
    fit <- fit_stepwise(y ~ ., z, direction = direction, max_size = 2, metric = "mae")
    expect_identical(tuning(fit)$size, 0:2)
    expect_equal(tuning(fit)$train[2], mean(abs(residuals(lm(y ~ a, z)))))
    expect_equal(predict(slim(fit), z, size = 1), unname(fitted(lm(y ~ a, z))))
    expect_honest_error(coef(fit, size = 3), "0, 1, 2")
  }
  expect_named(summary(fit)$table, c("term", "estimate"))
  expect_output(print(summary(fit)), "refit")
  fit$model$coefficients <- fit$model$coefficients[-1, ]
  expect_honest_error(predict(fit, z), "damaged")
})

test_that("models without an intercept, without terms, or with a constant outcome fit", {
  z <- numeric_data()
  for (learner in list(fit_subset, fit_stepwise)) {
    fit <- learner(I(y + 1) ~ 0 + a + b + c, z)
    expect_equal(coef(fit, size = 3)[-1], coef(lm(I(y + 1) ~ 0 + a + b + c, z)))
    expect_equal(unname(coef(learner(y ~ 1, z))), mean(z$y))
    expect_equal(unname(coef(learner(y ~ ., transform(z, y = 2)))), c(2, 0, 0, 0))
  }
})

test_that("the entry order puts kept terms and parents first, then the strongest", {
  d <- transform(numeric_data(), y = y + 9 * b * a)
  fit <- fit_subset(y ~ b * a + c, d, keep = "c", criterion = "bic")
  order <- fit$recipe$spec$labels[learner_subset()$entry_order(fit)]
  expect_identical(order[c(1, 4)], c("c", "b:a"))
  fit <- fit_subset(y ~ b + a, numeric_data(), criterion = "bic")
  expect_identical(learner_subset()$entry_order(fit), 2:1)
})

test_that("the plots draw, and the path shows each size's terms", {
  withr::local_seed(1)
  for (fit in list(fit_subset(mpg ~ ., mtcars), fit_stepwise(mpg ~ ., mtcars, criterion = "aic"))) {
    for (type in c("tuning", "criteria", "path", "leverage")) expect_draws(autoplot(fit, type))
    tiles <- autoplot(fit, "path")$data
    expect_setequal(as.character(tiles$term[tiles$size == 2]), selected_terms(fit, size = 2))
  }
})
