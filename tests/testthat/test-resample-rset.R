skip_if_not_installed("rsample")

test_that("an rset made by group supplies the groups", {
  withr::local_seed(1)
  d <- transform(numeric_data(), g = rep(1:10, 4))
  rset <- rsample::group_vfold_cv(d, g, 5)
  for_each_learner(function(fit) {
    by_rset <- fit(y ~ ., d)$recipe$learner
    learner <- get(paste0("fit_", by_rset))
    expect_equal(learner(y ~ ., d, folds = rset)$data$groups, d$g)
    expect_equal(learner(d[1:3], d$y, folds = rset)$data$groups, d$g)
  }, c("stepwise", "knn", "tree"))
  results <- lapply(list(NULL, "g"), function(groups) {
    withr::local_seed(1)
    model <- fit_lasso(y ~ ., d, folds = rset, groups = !!groups)
    list(
      refit(model), cross_validate(model, folds = 3),
      cross_validate(fit_lasso(y ~ a + b, d), folds = rset, groups = !!groups)
    )
  })
  expect_equal(results[[1]], results[[2]])
})

test_that("an rset of other rows is refused, and one of transformed columns is not", {
  withr::local_seed(1)
  d <- numeric_data()
  rset <- rsample::vfold_cv(d, 4)
  shuffled <- d[sample(40), ]
  expect_honest_error(fit_lasso(y ~ ., shuffled, folds = rset), "other rows")
  expect_honest_error(cross_validate(y ~ ., shuffled, folds = rset), "other rows")
  expect_honest_error(
    fit_lasso(unname(as.matrix(shuffled[1:3])), shuffled$y, folds = rset), "other"
  )
  expect_honest_error(fit_lasso(y ~ ., d * rnorm(160), folds = rset), "other rows")
  expect_s3_class(
    fit_lasso(y ~ ., transform(d * 2, a = a^2, e = 1:40), folds = rset), "honestfit_fit"
  )
  expect_honest_error(fit_lasso(y ~ ., d, folds = rsample::permutations(d, y, 3)), "no rows out")
  expect_honest_error(fit_lasso(y ~ ., d, folds = rsample::apparent(d)), "own training rows")
})

test_that("each resample trains on its own rows, in tuning and in cross-validation", {
  withr::local_seed(1)
  d <- numeric_data()
  rsets <- list(
    rsample::bootstraps(d, 4), rsample::mc_cv(d, 0.7, 3),
    rsample::sliding_window(d, lookback = 14, assess_stop = 5, step = 5)
  )
  for (rset in rsets) {
    by_loop <- function(learner) {
      mean(unlist(lapply(rset$splits, function(split) {
        test <- rsample::assessment(split)
        (predict(learner(rsample::analysis(split)), test) - test$y)^2
      })))
    }
    expect_equal(cross_validate(y ~ ., d, folds = rset)$estimate, by_loop(function(d) lm(y ~ ., d)))
    tuned <- function(fit, ...) tuning(fit(y ~ ., d, ..., folds = rset))$estimate
    expect_equal(
      tuned(fit_lasso, lambda = 1:2)[2], by_loop(function(d) fit_lasso(y ~ ., d, lambda = 1))
    )
    expect_equal(tuned(fit_knn, k = 3:4)[1], by_loop(function(d) fit_knn(y ~ ., d, k = 3)))
    expect_equal(tuned(fit_stepwise)[4], by_loop(function(d) lm(y ~ ., d)))
  }
  noise <- noise_data()
  result <- cross_validate(fit_knn(y ~ x, noise), folds = rsample::bootstraps(noise, 5))
  expect_lt(abs(result$estimate / var(noise$y) - 1), 0.25)
})
