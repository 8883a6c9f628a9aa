cars <- transform(mtcars, g = factor(letters[gear]), text = as.character(carb))

test_that("a row's prediction is the same alone, in any batch and in any order", {
  withr::local_seed(1)
  terms <- c(
    "scale(poly(hp, 2))", "poly(scale(hp), 2)", "relevel(factor(cyl), '8')", "as.numeric(g)",
    "as.numeric(factor(cyl))", "factor(am, labels = c('auto', 'manual'))", "scale(wt)[, 1]",
    "scale(hp, FALSE, TRUE)", "as.integer(cut(wt, 3))", "I(wt / sd(wt))", "as.numeric(text)",
    "splines::ns(log(disp), 2)", "unclass(interaction(vs, am))", "pmin(hp, quantile(hp, 0.8))",
    "as.numeric(ordered(gear))", "ifelse(g == 'c', wt, 0)", "I(tapply(wt, g, mean)[g])"
  )
  for_each_learner(function(fit) {
    for (pair in split(sample(terms), rep_len(1:8, length(terms)))) {
      model <- suppressWarnings(fit(reformulate(pair, "mpg"), cars))
      whole <- predict(model, cars)
      for (rows in list(sample(32, 1), sample(32, 3), sample(32))) {
        new <- transform(droplevels(cars[rows, ]), text = factor(text))
        expect_equal(predict(model, new), whole[rows])
      }
    }
  })
  for (term in terms) {
    formula <- reformulate(term, "mpg")
    expect_equal(
      predict(fit_linear(formula, cars), cars[3:6, ]), unname(fitted(lm(formula, cars))[3:6])
    )
  }
})

test_that("a term that looks at other rows fits, and is an error that names it on any others", {
  centre <- function(x) x - mean(x)
  capped <- function(x) pmin(x, sort(x, TRUE)[2])
  log <- function(x) x / max(x)
  terms <- c(
    "rank(hp)", "centre(hp)", "capped(hp)", "log(hp)", "cumsum(hp)", "ave(hp, cyl)", "ecdf(hp)(hp)",
    "I(hp * c(1, 2))", "c(0, diff(hp))", "duplicated(hp)"
  )
  for (term in terms) {
    formula <- reformulate(c("wt", term), "mpg")
    model <- fit_linear(formula, cars)
    expect_equal(predict(model, cars), unname(fitted(lm(formula, cars))))
    expect_equal(fitted(model), predict(model))
    for (rows in list(1, 1:5, 32:1)) {
      error <- expect_honest_error(predict(slim(model), cars[rows, ]), "other rows")
      expect_match(conditionMessage(error), term, fixed = TRUE)
    }
  }
  for_each_learner(function(fit) {
    expect_honest_error(cross_validate(fit(mpg ~ wt + centre(hp), cars), folds = 2), "centre")
  })
  expect_honest_error(fit_linear(mpg ~ jitter(hp), cars), "other values each time")
})

test_that("a dependence that only new rows bring out is caught there", {
  fill <- function(x) replace(x, is.na(x), mean(x, na.rm = TRUE))
  model <- fit_linear(mpg ~ fill(hp), cars)
  expect_equal(predict(model, cars[1:3, ]), fitted(model)[1:3])
  expect_honest_error(predict(model, data.frame(hp = c(NA, 100, 200))), "fill\\(hp\\)")
  codes <- fit_linear(mpg ~ as.numeric(factor(cyl)), cars)
  expect_honest_error(predict(codes, data.frame(cyl = 5)), "level that training lacked")
  labels <- fit_linear(mpg ~ relevel(factor(cyl), "8"), cars)
  expect_warning(average <- predict(labels, data.frame(cyl = 5)), "not seen")
  expect_equal(average, mean(cars$mpg))
})

test_that("offsets and outcomes keep their training summaries", {
  models <- list(
    fit_linear(mpg ~ wt + offset(qsec - mean(qsec)), cars),
    fit_lasso(mpg ~ wt + hp, cars, offset = qsec / max(qsec), lambda = 0.1)
  )
  for (model in models) expect_equal(predict(slim(model), cars[2:3, ]), fitted(model)[2:3])
  train <- cars[1:20, ]
  test <- cars[21:32, ]
  model <- fit_ridge(I(mpg > median(mpg)) ~ wt, train, lambda = 0.1)
  expect_equal(attr(assess(model, test), "scored")$y == "TRUE", test$mpg > median(train$mpg))
  ranks <- fit_linear(rank(mpg) ~ wt, train)
  expect_honest_error(assess(ranks, test), "rank\\(mpg\\)")
  expect_length(augment(ranks, test)$.fitted, 12)
})
