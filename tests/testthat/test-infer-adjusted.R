sparse_problem <- function(n, p, seed = 1) {
  withr::local_seed(seed)
  x <- correlated_matrix(n, p)
  list(x = x, y = drop(x[, c(1, 5, 9)] %*% c(1, -1, 1)) + rnorm(n))
}

test_that("the table is the full model's, with every candidate counted as a test", {
  fit <- fit_lasso(Fertility ~ ., swiss, lambda = 3)
  result <- refit(fit, se = "classical")
  peer <- lm(Fertility ~ ., swiss)
  full <- coef(summary(peer))[-1, ]
  rows <- match(selected_terms(fit), rownames(full))
  expect_equal(tidy(result)$term, selected_terms(fit))
  expect_equal(as.matrix(tidy(result)[2:4]), full[rows, 1:3], ignore_attr = TRUE)
  expect_equal(tidy(result)$p.value, unname(p.adjust(full[, 4], "BH")[rows]))
  expect_equal(tidy(result)$p.adjusted, unname(p.adjust(full[, 4])[rows]))
  widened <- confint(peer, level = 1 - 0.05 * 4 / 5)
  expect_equal(confint(result), widened[rows + 1, ], ignore_attr = TRUE)
  expect_output(print(result), "not selected: Agriculture")
})

test_that("a kept term gets an ordinary interval, and is not counted", {
  table <- tidy(refit(fit_stepwise(Fertility ~ ., swiss, keep = "Examination"), terms = TRUE))
  robust <- tidy(fit_linear(Fertility ~ ., swiss, se = "robust"))[-1, ]
  expect_equal(table[2, names(robust)], robust[2, ], ignore_attr = TRUE)
  expect_equal(table$p.adjusted[-2], p.adjust(robust$p.value[-2]))
})

test_that("a term that an infinite penalty left out is no candidate", {
  fit <- fit_lasso(Fertility ~ ., swiss, penalty_factor = c(Education = Inf), lambda = 0.1)
  without <- fit_lasso(Fertility ~ . - Education, swiss, lambda = 0.1)
  expect_equal(tidy(refit(fit, terms = TRUE)), tidy(refit(without, terms = TRUE)))
  expect_honest_error(refit(fit, terms = "Education"), "left out")
})

test_that("a term's row is the same whichever seed or learner picked it", {
  skip_if_not_installed("ISLR2")
  skip_if_not_installed("MASS")
  births <- transform(MASS::birthwt, race = factor(race), low = low == 1, bwt = NULL)
  hitters <- na.omit(ISLR2::Hitters)
  cases <- list(
    list(log(Salary) ~ ., hitters), list(Fertility ~ ., swiss), list(medv ~ ., ISLR2::Boston),
    list(low ~ ., births)
  )
  for (case in cases) {
    all <- tidy(refit(fit_lasso(case[[1]], case[[2]]), terms = TRUE))
    for (seed in 1:6) {
      learner <- if (seed %% 2 == 0) fit_lasso else fit_stepwise
      table <- tidy(refit(withr::with_seed(seed, learner(case[[1]], case[[2]], folds = 3))))
      expect_equal(table, all[match(table$term, all$term), ], ignore_attr = TRUE)
    }
  }
  career <- tidy(refit(fit_lasso(log(Salary) ~ ., hitters)), together = TRUE)
  expect_contains <- function(terms, some) expect_true(all(some %in% terms))
  expect_contains(career$terms[[1]], c("CAtBat", "CHits", "CRuns", "CRBI"))
  size <- tidy(refit(fit_lasso(mpg ~ ., mtcars)), together = TRUE)
  expect_contains(size$terms[[1]], c("wt", "hp"))
})

test_that("a branch is tested by its first component, with the other terms regressed out", {
  withr::local_seed(1)
  x <- matrix(rnorm(300), 60, dimnames = list(NULL, letters[1:5]))
  x[, 2] <- 10 * (x[, 1] + rnorm(60, sd = 0.05))
  y <- x[, 1] + rnorm(60)
  together <- tidy(refit(fit_lasso(x, y, lambda = 0.1), sigma = 1), together = TRUE)
  component <- prcomp(residuals(lm(scale(x[, 1:2]) ~ x[, 3:5])))$x[, 1]
  expect_equal(together$terms, list(c("a", "b")))
  z <- sum(component * y) / sqrt(sum(component^2))
  expect_equal(log(together$p.value), log(2 * pnorm(-abs(z))))
})

test_that("copies of a column are tested together, and not alone", {
  z <- transform(numeric_data(), copy = 2 * a)
  result <- refit(fit_lasso(y ~ ., z, lambda = 0.1), terms = TRUE)
  expect_named(result$withheld, c("a", "copy"))
  expect_equal(tidy(result, together = TRUE)$terms, list(c("a", "copy")))
})

test_that("a term is tested without the interactions that contain it", {
  d <- mixed_data(80)
  result <- refit(fit_lasso(y ~ a * g + a:b + b, d, lambda = 0.1), terms = TRUE, se = "classical")
  found <- coef(result)
  expect_equal(found["a"], coef(lm(y ~ a + g + b, d))["a"])
  expect_equal(found["gb"], coef(lm(y ~ a * b + g, d))["gb"])
  expect_equal(found["a:gb"], coef(lm(y ~ a * g + a * b, d))["a:gb"])
})

test_that("the methods that test a submodel put back the main effects under an interaction", {
  d <- transform(mixed_data(80), y = y + a * b)
  fit <- fit_lasso(y ~ a * b, d, lambda = 3, penalty_factor = c(a = 20, b = 20))
  expect_equal(selected_terms(fit), "a:b")
  for (method in c("naive", "split", "randomize")) {
    expect_equal(selected_terms(refit(fit, method)), c("a", "b", "a:b"))
  }
  expect_equal(selected_terms(refit(fit, newdata = mixed_data(40, 2))), c("a", "b", "a:b"))
  expect_honest_error(refit(fit, "polyhedral"), "main effects")
})

test_that("no joint test is blind to a separated level", {
  rates <- function(n) data.frame(g = gl(3, n), y = c(rep(1:10 <= 3, n / 5), rep(TRUE, n)))
  withr::local_seed(1)
  fit <- fit_lasso(y ~ g, rates(100))
  for (method in c("adjusted", "split", "naive")) {
    expect_lt(tidy(refit(fit, method), joint = TRUE)$p.value, 0.01)
  }
  expect_lt(tidy(refit(fit, newdata = rates(30)), joint = TRUE)$p.value, 0.01)
})

test_that("the lassos of double selection equal those on the whole design", {
  problem <- sparse_problem(60, 300)
  for (y in list(problem$y, problem$y > 0, cut(problem$y, 3))) {
    fit <- fit_lasso(problem$x, y, lambda = 1, weights = 1 + 1:60 / 60)
    train <- read_weighting(fit_training(fit))
    found <- plug_in_lassos(train, 30)(list(train$y), list(5L), 0.7)[[1]]
    whole <- fit_lasso(problem$x[, -5], y, lambda = found$lambda, weights = train$weights)
    expect_setequal(colnames(problem$x)[found$columns], selected_terms(whole))
    expect_gt(length(found$columns), 1)
    rate <- 0.7 * sqrt(2 * log(300) / observation_count(train, TRUE))
    expect_lte(found$lambda, rate * residual_spread(found$working, train))
  }
})

test_that("with more columns than rows, every interface gives one table", {
  problem <- sparse_problem(100, 1200)
  x <- problem$x * (abs(problem$x) > 0.1)
  results <- lapply(list(x, Matrix::Matrix(x, sparse = TRUE), as.data.frame(x)), function(x) {
    refit(fit_lasso(x, problem$y, lambda = 0.4))
  })
  table <- tidy(results[[1]])
  expect_equal(table$term[table$p.value < 0.05], c("x1", "x5", "x9"))
  expect_lt(max(abs(table$estimate[1:3] - c(1, -1, 1)) / table$std.error[1:3]), 2.5)
  raw <- 2 * pt(-abs(table$statistic), results[[1]]$df)
  expect_equal(table$p.value, p.adjust(raw, "BH", 1200))
  for (other in results[-1]) expect_equal(tidy(other), table)
  expect_output(print(results[[1]]), "few columns")
  expect_equal(dim(tidy(refit(fit_lasso(x, problem$y, lambda = 100)))), c(0, 8))
})

test_that("double selection finds the confounder that the outcome's lasso drops", {
  withr::local_seed(1)
  covered <- replicate(40, {
    x <- correlated_matrix(80, 100)
    x <- cbind(x, exposure = x[, 1] + rnorm(80, sd = 0.5))
    fit <- fit_lasso(x, x[, 1] + rnorm(80), keep = "exposure", lambda = 0.3)
    holds_zero <- function(method) prod(confint(refit(fit, method), "exposure")) < 0
    vapply(c("adjusted", "naive"), holds_zero, NA)
  })
  expect_gt(mean(covered["adjusted", ]), 0.85)
  expect_lt(mean(covered["naive", ]), 0.2)
})

test_that("the default holds its error rates, and finds signals", {
  withr::local_seed(1)
  runs <- replicate(150, {
    x <- correlated_matrix(100, 20)
    truth <- replace(numeric(20), c(1, 5, 9, 13, 17), 0.4 * c(1, -1, 1, -1, 1))
    y <- drop(x %*% truth) + rnorm(100) * sqrt(0.5 + x[, 3]^2 / 2)
    table <- tidy(refit(fit_lasso(x, y, lambda = 0.1), terms = TRUE))
    found <- table$p.value < 0.05
    c(
      fdr = sum(found & truth == 0) / max(sum(found), 1),
      familywise = any(table$p.adjusted[truth == 0] < 0.05),
      power = mean(table$p.adjusted[truth != 0] < 0.05),
      coverage = mean(table$conf.low < truth & truth < table$conf.high)
    )
  })
  rates <- rowMeans(runs)
  expect_true(all(rates[c("fdr", "familywise")] < 0.07))
  expect_gt(rates[["power"]], 0.3)
  expect_gt(rates[["coverage"]], 0.95)
})

test_that("error_rates() scores the default against the true coefficients", {
  withr::local_seed(1)
  d <- mixed_data(100)
  fits <- list(fit_lasso(y ~ a * g + b, d, lambda = 0.1), fit_lasso(g ~ a + y, d, lambda = 0.02))
  for (fit in fits) {
    rates <- error_rates(fit, 40, "fit", "adjusted")
    expect_gt(rates$coverage, 0.93)
    expect_lt(rates$fdr, 0.1)
  }
})

test_that("what does not apply is refused, and the advice applies", {
  z <- transform(numeric_data(), id = rep(1:2, 20))
  fit <- fit_lasso(y ~ a + b, z, groups = id, lambda = 0.1)
  expect_honest_error(refit(fit, "randomize"), "adjusted")
  expect_s3_class(refit(fit, "adjusted"), "honestfit_refit")
  expect_honest_error(refit(fit, "split", terms = "a"), "goes with")
  expect_honest_error(refit(fit, terms = "aa"), "Did you mean")
  expect_honest_error(refit(fit, terms = 1), "character vector")
  expect_honest_error(refit(fit_enet(y ~ ., z, alpha = 0)), "keeps every term")
  expect_honest_error(refit(fit_lasso(y ~ ., z, folds = NULL)), "chose no model")
  expect_honest_error(tidy(refit(fit, "naive"), together = TRUE), "adjusted")
  expect_honest_error(tidy(refit(fit), conf.level = 0.9), "give `level`")
})

test_that("more rows than an integer can square are refitted", {
  withr::local_seed(1)
  data <- data.frame(a = rnorm(50000), b = rnorm(50000))
  data$y <- data$a + rnorm(50000)
  table <- tidy(refit(fit_lasso(y ~ ., data, lambda = 0.1), terms = TRUE))
  expect_equal(table$estimate, unname(coef(lm(y ~ ., data))[-1]))
})
