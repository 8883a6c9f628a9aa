overlap <- function(train, test, formula = y ~ .) {
  fit <- suppressWarnings(fit_linear(formula, train))
  training_overlap(fit, read_test_rows(fit, test))
}

unnamed <- function(d) `rownames<-`(d, NULL)

test_that("training rows are labelled as such, and a part of them is counted", {
  withr::local_seed(1)
  d <- noise_data()[-1]
  for_each_learner(function(fit) {
    model <- fit(y ~ ., d[1:100, ])
    expect_output(print(assess(model, unnamed(d[sample(100), ]))), "Training error.*All of these")
    expect_output(print(assess(model, unnamed(d[98:150, ]))), "Partly training.*3 of these rows")
    expect_output(print(assess(model, d[101:200, ])), "Held-out error")
    expect_output(print(assess(slim(model), d)), "cannot tell")
    expect_output(print(var_importance(model, newdata = d[1:100, ], times = 1)), "in training")
  })
  x <- Matrix::rsparsematrix(200, 20, 0.3)
  model <- fit_lasso(x[1:100, ], d$y[1:100], lambda = 0.1)
  expect_output(print(assess(model, as.matrix(x[81:200, ]), y = d$y[81:200])), "20 of these")
  expect_equal(overlap(iris[1:100, ], unnamed(iris[71:140, ]), Species ~ .), 30)
})

test_that("rows that are equal by chance or by design do not count, and true repeats of them do", {
  withr::local_seed(1)
  factors <- function(n, p) {
    d <- as.data.frame(matrix(sample(c("a", "b"), n * p, TRUE), n))
    transform(d, y = runif(n) < ifelse(V1 == "a", 0.8, 0.3))
  }
  design <- function(x) data.frame(x, y = runif(length(x)) < plogis(x))
  makers <- list(
    function() factors(200, 3), function() factors(100, 8), function() factors(300, 16),
    function() design(seq(-3, 3, length.out = 100)), function() design(rep(-2:2, each = 20))
  )
  for (make in makers) {
    expect_equal(replicate(20, overlap(make(), make())), integer(20))
    train <- make()
    expect_equal(overlap(train, train[sample(nrow(train)), ]), nrow(train))
    expect_gte(overlap(train, rbind(train, make())), nrow(train))
  }
  train <- factors(200, 3)
  expect_equal(overlap(train, unnamed(train[sample(200), ])), 200)
  splits <- replicate(20, split_data(iris, 0.5, strata = Species), simplify = FALSE)
  for (parts in splits) expect_equal(overlap(parts$train, unnamed(parts$test), Species ~ .), 0)
})
