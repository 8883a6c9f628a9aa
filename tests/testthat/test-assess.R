row_of <- function(result, metric) {
  unname(unlist(as.data.frame(result)[result$metric == metric, c(
    "estimate", "std.error", "conf.low", "conf.high"
  )]))
}

# The last coefficient of a glm, and its sandwich error by groups.
last_coefficient <- function(model, groups = seq_along(model$y)) {
  scores <- rowsum(model.matrix(model) * model$weights * model$residuals, groups)
  changes <- (scores %*% summary(model)$cov.unscaled)[, ncol(scores)]
  unname(c(rev(coef(model))[1], sqrt(sum(changes^2) * nrow(scores) / (nrow(scores) - 1))))
}

test_that("calibration is the outcome's regression on the link, with weights and groups", {
  d <- transform(event_data(300), w = runif(300), id = rep(1:60, 5))
  outcomes <- list(gaussian = d$a + rnorm(300), binomial = 0 + d$y, poisson = rpois(300, exp(d$a)))
  for (family in names(outcomes)) {
    d$y <- outcomes[[family]]
    fit <- fit_linear(y ~ a + b, d[1:40, ], family = family, weights = w, groups = id)
    link <- predict(fit, d, type = "link")
    peer <- function(formula) {
      model <- suppressWarnings(glm(formula, family, d, w, control = list(epsilon = 1e-14)))
      last_coefficient(model, d$id)
    }
    result <- assess(fit, d)
    expect_equal(row_of(result, "calibration_slope")[1:2], peer(y ~ link), tolerance = 1e-6)
    expect_equal(
      row_of(result, "calibration_intercept")[1:2], peer(y ~ offset(link)), tolerance = 1e-6
    )
  }
})

test_that("the slope of survival times is Cox's", {
  skip_if_not_installed("survival")
  d <- survival::veteran
  fit <- fit_linear(Surv(time, status) ~ karno + age, d[1:60, ])
  link <- predict(fit, d, type = "link")
  peer <- survival::coxph(survival::Surv(time, status) ~ link, d, robust = TRUE)
  expect_equal(
    row_of(assess(fit, d), "calibration_slope")[1:2],
    unname(c(coef(peer), sqrt(vcov(peer) * 137 / 136))), tolerance = 1e-6
  )
})

test_that("several classes share the slope of a log-linear model", {
  fit <- fit_ridge(Species ~ Sepal.Width + Sepal.Length, iris, lambda = 0.1)
  long <- data.frame(
    row = gl(150, 1, 450), class = gl(3, 150), x = log(as.vector(predict(fit, iris, "prob")))
  )
  long$y <- as.integer(long$class) == as.integer(iris$Species)
  peer <- glm(y ~ row + class + x, poisson, long, control = list(epsilon = 1e-14))
  expect_equal(
    row_of(assess(fit, iris), "calibration_slope")[1:2], last_coefficient(peer, long$row),
    tolerance = 1e-4
  )
  apart <- iris[c(1:10, 101:103), ]
  expect_equal(row_of(assess(fit, apart), "calibration_slope"), rep(NA_real_, 4))
})

test_that("rates at a threshold are counts, with Wilson's intervals", {
  d <- event_data()
  fit <- fit_lasso(y ~ a + b, d[1:50, ], lambda = c(0.1, 0.01))
  flagged <- predict(fit, d, type = "response") > 0.3
  expect_equal(predict(fit, d, threshold = 0.3) == "TRUE", flagged)
  expect_equal(augment(fit, d, threshold = 0.3)$.fitted, predict(fit, d, threshold = 0.3))
  expect_equal(predict(fit, d, threshold = 0.5), predict(fit, d))
  linear <- fit_linear(y ~ a, d)
  expect_equal(mean(predict(linear, d, threshold = 0) == "TRUE"), 1)
  hits <- list(
    error = flagged != d$y, sensitivity = flagged[d$y], specificity = !flagged[!d$y],
    ppv = d$y[flagged], npv = !d$y[!flagged]
  )
  result <- assess(fit, d, threshold = 0.3, level = 0.9)
  for (metric in names(hits)) {
    hit <- hits[[metric]]
    wilson <- prop.test(sum(hit), length(hit), conf.level = 0.9, correct = FALSE)
    expect_equal(row_of(result, metric)[-2], c(mean(hit), wilson$conf.int))
  }
  expect_output(print(result), "The event is TRUE")
  expect_output(print(assess(fit, d, threshold = 1)), "no ppv")
  expect_honest_error(predict(fit, d, threshold = 2), "at most 1")
  expect_honest_error(predict(fit, d, "prob", threshold = 0.3), "type = \"class\"")
  expect_honest_error(assess(fit_linear(a ~ b, d), d, threshold = 0.3), "for two classes")
  expect_honest_error(augment(fit_linear(a ~ b, d), threshold = 0.3), "for two classes")
})

test_that("the AUC's interval is DeLong's on the logit scale, and has width at 1", {
  d <- event_data(1000)
  found <- row_of(assess(fit_linear(y ~ a + b, d), d), "auc")
  reach <- qnorm(c(0.025, 0.975)) * found[2] / (found[1] * (1 - found[1]))
  expect_equal(found[3:4], plogis(qlogis(found[1]) + reach), tolerance = 1e-3)
  apart <- data.frame(a = 1:20, y = 1:20 > 8)
  expect_equal(row_of(assess(fit_linear(y ~ a, d), apart), "auc"), c(1, 0, 0.025^(1 / 8), 1))
})

test_that("the error of R squared is the jackknife's", {
  d <- transform(event_data(500), y = a + rnorm(500))
  fit <- fit_linear(y ~ a, d[1:20, ])
  errors <- (d$y - predict(fit, d))^2
  without <- vapply(1:500, function(i) sum(errors[-i]) / (498 * var(d$y[-i])), 0)
  jackknife <- sqrt(499^2 / 500 * var(without))
  expect_equal(row_of(assess(fit, d), "rsq")[2] / jackknife, 1, tolerance = 0.02)
})

test_that("whole weights count observations, and the scale of others changes nothing", {
  d <- transform(event_data(80), w = rpois(80, 2) + 1)
  fit <- fit_linear(y ~ a + b, event_data(30))
  figures <- function(...) as.data.frame(assess(fit, ...))
  expect_equal(figures(d, weights = w), figures(d[rep(1:80, d$w), ]), tolerance = 1e-6)
  expect_equal(figures(d, weights = w / 7), figures(d, weights = w * pi * 1e6), tolerance = 1e-6)
})

test_that("copies within a group add no certainty", {
  d <- transform(event_data(), id = 1:200)
  fit <- fit_linear(y ~ a + b, d[1:30, ], groups = id)
  expect_equal(
    as.data.frame(assess(fit, d[rep(1:200, 4), ])), as.data.frame(assess(fit, d)), tolerance = 0.01
  )
})

test_that("out-of-fold metrics are the comparison's own, for every family and plan", {
  d <- transform(
    event_data(150),
    w = runif(150), id = rep(1:50, 3), count = rpois(150, exp(a)), time = rexp(150, exp(a)),
    status = rbinom(150, 1, 0.8), class = cut(a + rnorm(150), c(-Inf, -0.5, 0.5, Inf))
  )
  cases <- list(
    list(fit_linear(y ~ a + b, d, weights = w), cv_folds(3, 2)),
    list(fit_linear(time ~ a + b, d, groups = id), 4),
    list(fit_linear(count ~ a + b, d, family = "poisson"), cv_holdout(0.4)),
    list(fit_linear(class ~ a + b, d), cv_time(id, 2)),
    list(fit_linear(cbind(count, id %% 3) ~ a + b, d), cv_folds(3, 2)),
    list(fit_linear(Surv(time, status) ~ a + b, d, weights = w), cv_folds(3, 2)),
    list(fit_tree(Surv(time, status) ~ a + b, d, cost = 0.02), 3)
  )
  for (case in cases) {
    fit <- case[[1]]
    compare <- function(metric) {
      withr::with_seed(1, compare_fits(fit, update(fit, ~a), folds = case[[2]], metric = metric))
    }
    result <- assess(compare(NULL))
    expect_false(anyNA(result))
    expect_true(holds_estimates(result))
    for (metric in intersect(family_of(fit$recipe)$metrics, result$metric)) {
      columns <- c("model", "estimate", "std.error")
      expect_equal(
        as.list(result[result$metric == metric, columns]), as.list(compare(metric)[columns]),
        ignore_attr = TRUE
      )
    }
    for (type in names(family_of(fit$recipe)$assessment_plots)) expect_draws(autoplot(result, type))
  }
  largest <- function(truth, estimate, weights) max(abs(truth - estimate))
  folded <- cross_validate(time ~ a, d, metric = largest)
  expect_equal(row_of(assess(folded), "custom")[1], folded$estimate)
  expect_honest_error(assess(folded, d), "`newdata` cannot go")
})

test_that("folds' own levels do not pass for discrimination or a slope", {
  d <- event_data()
  flat <- assess(cross_validate(y ~ 1, d, folds = cv_folds(10, strata = FALSE)))
  expect_equal(c(row_of(flat, "auc")[1], row_of(flat, "calibration_slope")[1]), c(0.5, NA))
  folded <- cross_validate(a ~ b, d, folds = "loo")
  others <- (sum(d$a) - d$a) / 199
  peer <- lm(d$a - others ~ I(augment(folded)$.fitted - others))
  expect_equal(row_of(assess(folded), "calibration_slope")[1], unname(coef(peer)[2]))
  expect_output(print(assess(cross_validate(y ~ a, d[1:30, ], folds = "loo"))), "within folds")
})

test_that("the share of noise in the predictions is that of least-squares theory", {
  d <- transform(event_data(400), y = a / 4 + rnorm(400), c = rnorm(400))
  fit <- lm(y ~ a + b + c, d)
  expected <- 3 * sigma(fit)^2 / (400 * var(fitted(fit)))
  noise <- function(learner, folds) attr(cross_validate(learner, d, folds), "noise")[[1]]
  expect_equal(noise(y ~ a + b + c, "loo") / expected, 1, tolerance = 0.2)
  expect_equal(noise(y ~ a + b + c, cv_folds(5, 20)) / expected, 1, tolerance = 0.3)
  expect_equal(c(noise(y ~ 1, 5), noise(y ~ a, cv_time(c)), noise(y ~ 1, "loo")), c(0, 0, 0))
})

test_that("neither repeats nor strata narrow what the rows allow", {
  d <- event_data()
  widths <- function(repeats) {
    result <- assess(cross_validate(y ~ a + b, d, folds = cv_folds(5, repeats)))
    result$conf.high - result$conf.low
  }
  expect_true(all(widths(10) > 0.7 * widths(1)))
  share <- mean(d$y)
  expect_equal(
    cross_validate(y ~ 1, d)$std.error / (sd((d$y - share)^2) / sqrt(200)), 1, tolerance = 0.02
  )
})
