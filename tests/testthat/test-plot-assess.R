test_that("the confusion matrix counts true against predicted classes", {
  withr::local_seed(1)
  fit <- fit_forest(Species ~ Sepal.Width, iris, trees = 30)
  picture <- autoplot(assess(fit))
  expect_draws(picture)
  expect_equal(picture$data$count, as.vector(table(iris$Species, fitted(fit))))
  expect_draws(autoplot(assess(fit), "roc"))
})

test_that("the area under the drawn ROC curve is the AUC, with ties and weights", {
  withr::local_seed(1)
  fit <- fit_tree(factor(am) ~ qsec + disp, mtcars, cost = 0)
  result <- assess(fit, mtcars, weights = wt)
  curve <- autoplot(result, "roc")$data
  heights <- (curve$true_positive[-1L] + curve$true_positive[-nrow(curve)]) / 2
  expect_equal(sum(diff(curve$false_positive) * heights), result$estimate[result$metric == "auc"])
  expect_honest_error(autoplot(assess(fit, mtcars[mtcars$am == 1, ]), "roc"), "two classes")
})

test_that("calibration bins have Wilson's intervals", {
  d <- data.frame(x = rep(0:1, each = 10), y = 1:20 %in% c(1:3, 11:19))
  points <- autoplot(assess(fit_linear(y ~ x, d), d, level = 0.9), "calibration")$data
  expect_equal(points$observed, c(0.3, 0.9))
  wilson <- suppressWarnings(prop.test(3, 10, correct = FALSE, conf.level = 0.9))$conf.int
  expect_equal(c(points$lower[1L], points$upper[1L]), as.vector(wilson))
  result <- assess(fit_tree(Species ~ ., iris, cost = 0), iris)
  expect_draws(autoplot(result, "calibration", bins = 5))
})

test_that("the smooth calibration curve is a logistic regression on a natural spline", {
  skip_if_not_installed("splines")
  d <- event_data(400)
  fit <- fit_linear(y ~ a + b, d[1:100, ])
  link <- predict(fit, d, type = "link")
  smooth <- autoplot(assess(fit, d), "calibration")$layers[[2]]$data
  knots <- quantile(link, seq(0.05, 0.95, length.out = 4))
  peer <- glm(d$y ~ splines::ns(link, knots = knots[2:3], Boundary.knots = knots[-(2:3)]), binomial)
  expected <- predict(peer, data.frame(link = qlogis(smooth$predicted)), se.fit = TRUE)
  expect_equal(qlogis(smooth$observed), unname(expected$fit), tolerance = 1e-6)
  reach <- (qlogis(smooth$upper) - qlogis(smooth$lower)) / 2
  expect_equal(reach, 1.96 * unname(expected$se.fit), tolerance = 0.1)
})

test_that("net benefit and the rates are those of counting at each threshold", {
  d <- transform(event_data(), w = runif(200))
  fit <- fit_linear(y ~ round(a), d)
  p <- predict(fit, d, type = "response")
  at <- c(0.1, sort(unique(p))[3], 0.7)
  benefit <- vapply(at, function(t) weighted.mean((p > t) * ifelse(d$y, 1, -t / (1 - t)), d$w), 0)
  result <- assess(fit, d, weights = w, threshold = at)
  picture <- autoplot(result, "decision", thresholds = at)
  expect_draws(picture)
  expect_equal(picture$data$net_benefit, benefit)
  events <- weighted.mean(d$y, d$w)
  expect_equal(picture$layers[[2]]$data$net_benefit, c((events - at) / (1 - at), 0, 0, 0))
  rates <- autoplot(result, "threshold", thresholds = at)$data
  rates <- merge(rates, result, c("metric", "threshold"))
  expect_equal(nrow(rates), 12)
  expect_equal(rates$estimate.x, rates$estimate.y)
  expect_honest_error(autoplot(result), "one threshold")
  expect_equal(autoplot(result, threshold = 0.1)$data$count, as.vector(table(d$y, p > 0.1)))
})

test_that("the out-of-fold ROC curve has the area of the AUC, and repeats are not more rows", {
  d <- event_data()
  result <- assess(compare_fits(y ~ a, y ~ 1, data = d, folds = cv_folds(7, 2, strata = FALSE)))
  curves <- autoplot(result, "roc")$data
  areas <- tapply(curves$true_positive, curves$model, function(heights) mean(heights[2:501]))
  expect_equal(as.vector(areas), result$estimate[result$metric == "auc"], tolerance = 1e-3)
  expect_equal(sum(autoplot(result)$data$count), 2 * nrow(d), tolerance = 0.01)
  flat <- assess(cross_validate(y ~ 1, d[1:20, ], folds = "loo"))
  expect_draws(autoplot(flat, "calibration"))
  expect_honest_error(autoplot(flat, "roc"), "in one fold")
})

test_that("numbers are drawn against their predictions", {
  fit <- fit_tree(mpg ~ ., mtcars, cost = 0)
  picture <- autoplot(assess(fit, mtcars))
  expect_draws(picture)
  expect_equal(picture$data$predicted, predict(fit, mtcars))
})

test_that("copies of a row in one group do not narrow a calibration interval", {
  d <- transform(event_data(), a = round(a), id = 1:200)
  fit <- fit_linear(y ~ a, d, groups = id)
  points <- function(copies) autoplot(assess(fit, d[rep(1:200, copies), ]), "calibration")$data
  expect_equal(points(5), points(1))
})
