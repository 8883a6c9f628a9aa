draw <- function(folds, dataset) {
  read <- read_folds(folds, data.frame(y = dataset$y))
  dataset$family <- if (is.factor(dataset$y)) "multinomial" else "gaussian"
  draw_folds(read$plan, c(dataset, list(fold_ids = read$fold_ids, strata = read$strata$values)))
}

test_that("folds partition the rows evenly, spread the classes and keep groups whole", {
  withr::local_seed(1)
  for (i in 1:20) {
    n <- sample(20:60, 1)
    k <- sample(2:10, 1)
    y <- factor(sample(c("a", "b", "c"), n, TRUE, c(10, 5, 1)))
    folds <- draw(k, list(y = y))
    expect_equal(sort(unlist(folds)), seq_len(n))
    expect_lte(diff(range(lengths(folds))), 1)
    counts <- vapply(folds, function(rows) tabulate(y[rows], 3), integer(3))
    expect_lte(max(apply(counts, 1, function(count) diff(range(count)))), 1)
    groups <- sample(12, n, TRUE)
    for (plan in list(k, "loo", cv_holdout(0.3), cv_folds(3, 2))) {
      for (rows in draw(plan, list(y = y, groups = groups))) {
        expect_length(intersect(groups[rows], groups[-rows]), 0)
      }
    }
  }
})

test_that("each form of `folds` holds out what it says", {
  withr::local_seed(1)
  rows <- list(y = 1:20)
  expect_equal(lengths(draw(cv_folds(4, repeats = 2), rows)), rep(5, 8))
  expect_equal(lengths(draw(cv_holdout(0.25), rows)), 5)
  expect_equal(unlist(draw("loo", rows)), 1:20)
  expect_equal(draw(rep(c("b", "a"), 10), rows)[[1]], seq(2, 20, 2))
  half <- rep(1:2, each = 10)
  expect_true(all(vapply(draw(cv_folds(5, strata = half), rows), function(r) sum(r <= 10), 0) == 2))
  expect_honest_error(draw(rep(1:2, 10), list(y = 1:20, groups = half)), "one group")
  expect_honest_error(fit_lasso(y ~ ., numeric_data(), folds = 41), "only 40 rows")
  expect_honest_error(fit_lasso(y ~ ., numeric_data(), folds = 1:7), "covers 7 rows")
})

test_that("an rset gives its own folds", {
  skip_if_not_installed("rsample")
  withr::local_seed(1)
  z <- numeric_data()
  rset <- rsample::vfold_cv(z, 4, repeats = 2)
  expect_equal(draw(rset, z), lapply(rset$splits, rsample::complement), ignore_attr = TRUE)
})

test_that("fold ids and strata follow their rows past dropped ones", {
  z <- transform(numeric_data(), site = rep(1:2, 20))
  ids <- rep(1:4, each = 10)
  gaps <- transform(z, a = replace(a, 1:3, NA))
  expect_equal(
    tuning(suppressMessages(fit_lasso(y ~ ., gaps, folds = ids))),
    tuning(fit_lasso(y ~ ., z[-(1:3), ], folds = ids[-(1:3)]))
  )
  for (folds in list(cv_folds(4, strata = site), cv_holdout(strata = "site"))) {
    expect_named(coef(fit_lasso(y ~ ., z, folds = folds)), c("(Intercept)", "a", "b", "c", "site"))
  }
})

test_that("split_data() deals every row once, by strata and by whole groups", {
  withr::local_seed(1)
  d <- transform(iris, row = 1:150, id = rep(1:30, 5))
  parts <- split_data(d, c(0.6, 0.2, 0.2), strata = Species)
  expect_named(parts, c("train", "validation", "test"))
  expect_equal(sort(unlist(lapply(parts, `[[`, "row"), use.names = FALSE)), 1:150)
  expect_equal(as.vector(table(parts$test$Species)), c(10, 10, 10))
  parts <- split_data(d, groups = id)
  expect_length(intersect(parts$train$id, parts$test$id), 0)
  expect_honest_error(split_data(d, c(0.5, 0.6)), "sum to 1")
})
