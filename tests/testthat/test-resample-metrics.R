test_that("assess() gives the textbook figures for numbers", {
  z <- transform(numeric_data(), w = rep(1:2, 20))
  test <- z[21:40, ]
  fit <- fit_lasso(y ~ a + b, z[1:20, ], lambda = 0.1)
  error <- test$y - predict(fit, test)
  result <- assess(fit, test)
  expect_equal(result$metric[1:4], c("mse", "rmse", "mae", "rsq"))
  mse <- mean(error^2)
  expect_equal(
    result$estimate[1:4],
    c(mse, sqrt(mse), mean(abs(error)), 1 - mse / mean((test$y - mean(test$y))^2))
  )
  expect_equal(result$std.error[1], sd(error^2) / sqrt(20))
  expect_equal(assess(fit, test, weights = w)$estimate[1], weighted.mean(error^2, test$w))
  expect_honest_error(assess(fit), "cross_validate")
})

test_that("assess() gives the textbook figures for two classes, with DeLong's error", {
  z <- transform(numeric_data(), y = y + 3 * sin(1:40) > 0, a = round(a))
  fit <- fit_lasso(y ~ a, z, lambda = 0.01)
  p <- predict(fit, z, type = "response")
  wins <- (sign(outer(p[z$y], p[!z$y], "-")) + 1) / 2
  result <- assess(fit, z)
  expect_equal(result$estimate[1:4], c(
    mean((p > 0.5) != z$y), -mean(log(ifelse(z$y, p, 1 - p))), mean((p - z$y)^2), mean(wins)
  ))
  delong <- var(rowMeans(wins)) / nrow(wins) + var(colMeans(wins)) / ncol(wins)
  expect_equal(result$std.error[4], sqrt(delong))
})

test_that("the AUC of several classes is Hand and Till's", {
  fit <- fit_lasso(Species ~ Sepal.Width, iris, lambda = 0.01)
  p <- predict(fit, iris, type = "prob")
  pairs <- subset(expand.grid(i = 1:3, j = 1:3), i != j)
  class <- as.integer(iris$Species)
  areas <- mapply(function(i, j) {
    mean((sign(outer(p[class == i, i], p[class == j, i], "-")) + 1) / 2)
  }, pairs$i, pairs$j)
  expect_equal(assess(fit, iris)$estimate[4], mean(areas))
})

test_that("a constant model has a cross-validated AUC of one half", {
  withr::local_seed(1)
  z <- transform(numeric_data(), y = y > 0.5)
  expect_equal(tuning(fit_lasso(y ~ ., z, lambda = c(100, 0.1), metric = "auc"))$estimate[1], 0.5)
  expect_honest_error(fit_lasso(y ~ ., z, metric = "auc", folds = "loo"), "within folds")
})
