frame <- chunk_frame()
ids <- rep_len(c(1:5, 3:1), nrow(frame))

test_that("nested cross-validation from moments is that of the rows", {
  # Only one fold has this level, so the others have never seen it.
  frame$g[which(ids == 2)[1:4]] <- "lone"
  frame$b <- frame$b + 1e6
  for (learner in list(fit_lasso, fit_stepwise, fit_linear)) {
    fits <- fit_both(learner, y ~ a * g + b + two + offset(exposure), frame, weights = w)
    for (metric in c("mse", "rsq")) {
      expect_same(fits, function(fit) tidy(cross_validate(fit, folds = ids, metric = metric)))
    }
    expect_same(fits, function(fit) augment(cross_validate(fit, folds = ids)))
    assessed <- lapply(fits, function(fit) tidy(assess(cross_validate(fit, folds = ids))))
    expect_same(assessed, function(table) table[1:4])
    # The intervals measure the models' disagreement on different rows.
    expect_equal(assessed$chunks, assessed$memory, tolerance = 0.01)
  }
})

test_that("a comparison puts fits and formulas on the rows that all can use", {
  lasso <- fit_both(fit_lasso, y ~ a + b + g, frame)
  steps <- fit_both(fit_stepwise, y ~ b + c + two, frame)
  results <- Map(function(lasso, steps) {
    compare_fits(lasso, steps, plain = y ~ c, folds = ids)
  }, lasso, steps)
  expect_same(results, capture.output)
  expect_same(results, tidy)
  sampled <- suppressMessages(fit_lasso(y ~ a + b + g, frame[1:300, ]))
  expect_equal(
    cross_validate(sampled, in_chunks(frame), ids)$estimate,
    cross_validate(lasso$memory, folds = ids)$estimate
  )
  expect_error(compare_fits(lasso$chunks, steps$memory), "same `chunks")
  expect_error(compare_fits(lasso$chunks, d ~ b), "different outcomes")
  expect_error(cross_validate(lasso$chunks, folds = 2), "three folds")
  expect_error(cross_validate(lasso$chunks, metric = "mae"), "need the rows")
  expect_error(cross_validate(event ~ b, in_chunks(frame)), "only fits of numbers")
})

test_that("an update keeps the chunks and their fold ids", {
  fits <- fit_both(fit_lasso, y ~ a + b + g, frame, weights = w)
  expect_same(fits, function(fit) tuning(suppressMessages(update(fit, . ~ . - b, rule = "1se"))))
})

test_that("any fit is assessed on chunks as on their rows", {
  withr::local_seed(1)
  test <- chunk_frame(seed = 2)
  test$y[1:250] <- NA
  test$event[1200] <- "maybe"
  fits <- suppressMessages(list(
    fit_lasso(y ~ a + g, frame, weights = w, groups = id),
    fit_forest(event ~ a + b + g, frame, trees = 20), fit_linear(cbind(count, id) ~ a, frame)
  ))
  for (fit in fits) {
    results <- list(chunks = assess(fit, in_chunks(test)), memory = assess(fit, test))
    expect_same(results, tidy)
    expect_same(results, capture.output)
    expect_output(print(assess(fit, in_chunks(frame))), "^Training error")
  }
})

test_that("a fit to chunks knows the chunks that trained it", {
  data <- in_chunks(frame)
  fit <- suppressMessages(fit_lasso(y ~ a + g, chunks(data$sources[2:4], identity)))
  expect_output(print(assess(fit, data)), "^Partly training error")
  expect_output(print(assess(fit, chunks(data$sources[4:3], identity))), "^Training error")
  expect_output(print(assess(fit, chunks(data$sources[1], identity))), "^Test error.*cannot tell")
})

test_that("prediction intervals of a fit to chunks cover new rows", {
  withr::local_seed(1)
  fit <- suppressMessages(fit_lasso(y ~ a + b + g, in_chunks(frame)))
  test <- na.omit(frame)
  ends <- predict(fit, test, interval = "prediction", level = 0.8)
  expect_equal(mean(test$y > ends[, "lwr"] & test$y < ends[, "upr"]), 0.8, tolerance = 0.02)
  expect_identical(predict(slim(fit), test, interval = "prediction", level = 0.8), ends)
  grouped <- fit_both(fit_linear, y ~ a + b + g, frame, groups = id, weights = w)
  expect_same(grouped, function(fit) predict(fit, test, interval = "prediction", level = 0.8), 0.05)
})
