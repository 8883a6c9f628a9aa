noise <- noise_data()

test_that("the predictors may not read the outcome, by any route", {
  by_id <- function(id) tapply(noise$y, noise$id, mean)[id]
  formulas <- c(
    y ~ ave(y, id), y ~ x:y, log(y + 9) ~ y, y ~ x + offset(y), I(y - x) ~ x + abs(y),
    y ~ by_id(id),
    y ~ I(tapply(noise$y, noise$id, mean)[id])
  )
  for (formula in formulas) expect_honest_error(cross_validate(formula, noise), "read the outcome")
  for_each_learner(function(fit) expect_honest_error(fit(y ~ x + I(y > 0), noise), "outcome"))
  expect_honest_error(fit_lasso(y ~ x, noise, offset = y), "read the outcome")
  expect_equal(coef(fit_linear(I(y - x) ~ x, noise)), coef(lm(I(y - x) ~ x, noise)))
  expect_honest_error(cross_validate(ave(y, id) ~ id, noise), "mixes rows")
})

test_that("a formula may not reach outside the data, however deep", {
  table <- as.matrix(noise[-1])
  formulas <- c(
    factor(noise$k) ~ ., I(noise[["k"]] > 0) ~ ., factor(table[, "k"]) ~ ., y ~ log(9 + noise$x),
    y ~ I(x * noise$k), y ~ x + offset(noise$k), with(noise, k) ~ x, y ~ poly(noise[, 2], 2)
  )
  for (formula in formulas) expect_honest_error(fit_linear(formula, noise), "reaches outside")
  rate <- c(2, 5)
  outside <- noise$x
  expect_equal(
    unname(coef(fit_linear(y ~ I(rate[k + 1]) + exp(outside), noise))),
    unname(coef(lm(y ~ I(rate[k + 1]) + exp(outside), noise)))
  )
})

test_that("the outcome is not taken for one of the columns that come in unnamed", {
  copy <- noise$y
  expect_honest_error(fit_lasso(copy ~ ., noise), "y is the outcome itself")
  expect_honest_error(fit_lasso(y ~ x + copy, noise), "read the outcome")
  expect_honest_error(fit_lasso(y ~ x, noise, offset = copy), "offset is the outcome")
  classes <- noise$k
  expect_honest_error(fit_tree(factor(classes) ~ ., noise), "k is the outcome itself")
  expect_honest_error(fit_lasso(noise, noise$y), "y is the outcome itself")
  expect_honest_error(fit_lasso(as.matrix(noise[-1]), noise$k), "k is the outcome itself")
})

test_that("a saved row index is refused as an id is, unless it is named", {
  sorted <- noise[order(noise$k), c("x", "k")]
  for (name in c("X", "...1", "V1", "Unnamed: 0", "id")) {
    d <- cbind(stats::setNames(data.frame(1:200), name), sorted)[sample(200, 150), ]
    for_each_learner(function(fit) expect_honest_error(fit(k ~ ., d), "looks like an id"))
    expect_honest_error(fit_tree(d[1:2], d$k), "looks like an id")
  }
  d <- cbind(X = 1:200, sorted)
  for (formula in c(k ~ X + ., k ~ X + x)) expect_length(coef(fit_linear(formula, d)), 3)
  expect_length(coef(fit_linear(k ~ ., d[c("X", "k")])), 2)
  expect_length(coef(fit_linear(k ~ ., transform(d, X = X %% 7))), 3)
})

test_that("a function that ignores its data is refused", {
  for (learner in list(function(data) lm(y ~ x, noise), function(data) fit_tree(y ~ x, noise))) {
    expect_honest_error(cross_validate(learner, noise), "fitted to all rows")
  }
})

test_that("held-out outcomes change no held-out prediction, and noise is not predicted", {
  folds <- rep(1:4, 50)
  changed <- transform(noise, y = ifelse(folds == 1, 100 * y + 5, y))
  formula <- y ~ scale(x) + cut(x, 3) + k
  for_each_learner(function(fit) {
    run <- function(d) {
      withr::with_seed(1, cross_validate(fit(formula, d, na = "impute"), folds = folds))
    }
    result <- run(noise)
    expect_gt(result$estimate, 0.9 * var(noise$y))
    expect_equal(augment(run(changed))$.fitted[folds == 1], augment(result)$.fitted[folds == 1])
  })
})
