# The rules for data, tried on every learner.
learners <- list(
  lasso = function(...) fit_lasso(..., lambda = 0.01),
  linear = fit_linear,
  stepwise = function(...) fit_stepwise(..., criterion = "aic"),
  subset = function(...) fit_subset(..., criterion = "aic"),
  knn = function(...) fit_knn(..., k = 3),
  tree = function(...) fit_tree(..., cost = 0),
  forest = function(...) fit_forest(..., trees = 30)
)

for (name in names(learners)) {
  fit <- function(...) withr::with_seed(1, learners[[name]](...))
  z <- numeric_data()
  g <- factor_data()

  test_that(paste(name, "gives one fit through every interface"), {
    expected <- predict(fit(y ~ ., z), z)
    x <- as.matrix(z[1:3])
    expect_equal(predict(fit(formula = y ~ a + b + c, data = z), z), expected)
    expect_equal(predict(fit(z[1:3], z$y), x), expected)
    expect_equal(predict(fit(x = x, y = z$y), z), expected)
    expect_equal(predict(fit(unname(x), z$y), unname(x)), expected)
    expect_equal(predict(fit(x, z$y), x[2, 3:1]), expected[2])
    expect_equal(predict(fit(Matrix::Matrix(x, sparse = TRUE), z$y), x), expected, tolerance = 1e-6)
  })

  test_that(paste(name, "matches columns by name and keeps every row"), {
    model <- fit(y ~ ., z, na = "omit")
    expect_equal(predict(model, cbind(z[3:1], extra = "e")), predict(model, z))
    expect_equal(is.na(predict(model, transform(z[1:5, ], a = replace(a, 2, NA)))), 1:5 == 2)
    expect_length(predict(model, z[0, ]), 0)
    expect_honest_error(predict(model, z[-2]), "lacks the column b")
    expect_honest_error(predict(model, transform(z, b = "b")), "b was numeric")
    expect_honest_error(predict(model, new_data = z), "newdata")
  })

  test_that(paste(name, "reads levels by label, and averages over them for a new one"), {
    model <- fit(y ~ g, g)
    expect_equal(predict(model, data.frame(g = "c")), 20, tolerance = 0.01)
    expect_equal(predict(model, data.frame(g = factor("c"))), 20, tolerance = 0.01)
    expect_warning(
      new <- predict(model, data.frame(g = "zz")), "g: zz", class = "honestfit_warning"
    )
    expect_equal(new, 10, tolerance = 0.01)
  })

  test_that(paste(name, "fits constant columns, odd names and many levels"), {
    constant <- fit(y ~ ., data.frame(y = z$y, one = 1, same = "s"))
    expect_equal(predict(constant, data.frame(one = 1, same = "s")), mean(z$y), tolerance = 0.5)
    expect_output(print(summary(constant)), "one, same")
    odd <- stats::setNames(z, c("a b", "1st", "gr\u00f6\u00dfe {x}", "y"))
    expect_equal(predict(fit(y ~ ., odd), odd), predict(fit(y ~ ., z), z))
    expect_true("`a b`" %in% selected_terms(fit(y ~ ., odd)))
    many <- data.frame(level = factor(rep(1:60, 12)), y = rep(1:60, 12) + sin(1:720))
    expect_gt(cor(predict(fit(y ~ ., many), many), many$y), 0.95)
  })

  test_that(paste(name, "drops or imputes missing values"), {
    gaps <- transform(z, a = replace(a, 1:3, NA), y = replace(y, 4, NA))
    expect_message(model <- fit(y ~ ., gaps, na = "omit"), "Dropped 4 of 40 rows.*y, a")
    expect_equal(fitted(model), c(rep(NA, 4), fitted(fit(y ~ ., z[-(1:4), ]))))
    filled <- transform(gaps, a = replace(a, 1:3, median(a[-4], na.rm = TRUE)))
    expect_equal(
      predict(suppressMessages(fit(y ~ ., gaps, na = "impute")), gaps),
      predict(fit(y ~ ., filled[-4, ]), filled)
    )
    expect_honest_error(fit(y ~ ., gaps, na = "fail"), "3 rows have missing values in a")
    expect_honest_error(fit(y ~ ., transform(z, a = replace(a, 1:25, NA)), na = "omit"), "impute")
  })

  test_that(paste(name, "is plain data that leaves its caller's objects behind"), {
    model <- local({
      large <- numeric(1e6)
      degree <- 2
      double <- function(x) degree * x
      fit(y ~ poly(a, degree) + double(b), z)
    })
    saved <- serialize(model, NULL)
    expect_lt(length(saved), 50000)
    expect_equal(predict(unserialize(saved), z[3, ]), predict(model, z)[3])
  })
}

lasso <- function(...) fit_lasso(..., lambda = 0.05)

test_that("columns of other types fit as plain numbers and factors do", {
  z <- numeric_data()
  plain <- transform(z, flag = as.double(a > 0), count = as.double(1:40 %% 7), day = (1:40)^2)
  typed <- transform(plain, flag = a > 0, count = 1:40 %% 7L, day = as.Date("1970-01-01") + day)
  typed$both <- as.matrix(typed[c("b", "c")])
  typed[c("b", "c")] <- NULL
  expected <- fitted(lasso(y ~ ., plain))
  expect_equal(fitted(lasso(y ~ ., typed)), expected)
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  expect_equal(fitted(lasso(y ~ ., tibble::as_tibble(typed))), expected)
  expect_equal(fitted(lasso(y ~ ., data.table::as.data.table(plain))), expected)
})

test_that("a penalised fit depends on neither the reference level nor unused levels", {
  g <- transform(factor_data(), two = rep(c("u", "v"), 30), x = sin(1:60))
  other <- transform(g, g = factor(g, c("c", "none", "a", "b")), two = factor(two, c("v", "u")))
  for (formula in c(y ~ ., y ~ g + two * x)) {
    expect_equal(
      fitted(fit_enet(formula, other, lambda = 0.1)), fitted(fit_enet(formula, g, lambda = 0.1))
    )
  }
})

test_that("labels are the same in any encoding and collation", {
  labels <- c("gr\u00f6\u00dfe", "Zebra", "apple")
  g <- transform(factor_data(), g = rep(labels, 20))
  mixed <- transform(g, g = ifelse(1:60 > 30, iconv(g, "UTF-8", "latin1"), g))
  expected <- coef(lasso(y ~ g, g))
  expect_named(expected, c("(Intercept)", paste0("g", labels[c(3, 1, 2)])))
  expect_equal(withr::with_collate("C", coef(lasso(y ~ g, mixed))), expected)
})

test_that("formulas give the columns that model.matrix() gives", {
  d <- transform(numeric_data(), f = gl(4, 10), h = gl(2, 1, 40), l = c > 0)
  formulas <- c(
    y ~ a * f, y ~ f:a, y ~ f * h - f, y ~ 0 + f + h, y ~ f / a, y ~ (a + b + h)^2 - a:b,
    y ~ f:h - 1,
    y ~ . - c - l, y ~ poly(a, 2):h + log(abs(b)), y ~ l + I(a^2), y ~ . * h - f - f:h, y ~ 1
  )
  for (formula in formulas) {
    expected <- coef(lm(formula, d))
    ours <- coef(fit_linear(formula, d))
    expect_equal(ours, expected)
  }
})

test_that("transformed terms keep their training constants at any depth", {
  z <- numeric_data()
  model <- lasso(
    y ~ poly(a, b, degree = 2) + splines::ns(b, 3) + I(scale(c)^2) + I((a - mean(a))^3) + cut(c, 3),
    z
  )
  expect_equal(predict(model, z[7, ]), fitted(model)[7])
  expect_equal(predict(model, z[7:9, ]), fitted(model)[7:9])
  expect_equal(predict(model, transform(z[1:2, ], b = NA)), c(NA_real_, NA_real_))
})

test_that("a column that is named as a role stays out of the dot and is read at prediction", {
  d <- transform(numeric_data(), w = rep(1:2, 20), base = sin(1:40), id = rep(1:10, 4))
  model <- lasso(y ~ ., d, weights = w, offset = base, groups = "id")
  expect_named(coef(model), c("(Intercept)", "a", "b", "c"))
  by_value <- lasso(y ~ a + b + c, d, weights = d$w, offset = d$base)
  expect_equal(predict(by_value, d, offset = d$base), predict(model, d))
  expect_equal(predict(lasso(y ~ a + b + c + offset(base), d, weights = w), d), predict(model, d))
  expect_equal(coef(lasso(y ~ a + b + c, d[rep(1:40, d$w), ], offset = base)), coef(model))
  expect_honest_error(predict(by_value, d), "offset")
})

test_that("a dot covers 20,000 columns", {
  withr::local_seed(1)
  wide <- as.data.frame(matrix(rnorm(10 * 20001), 10))
  expect_length(coef(fit_lasso(V1 ~ . - V2, wide)), 20000)
})

test_that("text that is really numbers or ids is refused, unless it is a factor", {
  z <- numeric_data()
  for (text in list(paste0(1:40, ",5"), paste0(1:20, "%"), c("n/a", 1:19))) {
    expect_honest_error(lasso(y ~ ., transform(z, t = text)), "t holds numbers as text")
  }
  ids <- transform(z, t = paste0("id", 1:40))
  expect_honest_error(lasso(y ~ ., ids), "t looks like an id")
  expect_length(coef(lasso(y ~ factor(t), ids)), 41)
  expect_length(coef(lasso(y ~ t, transform(z, t = c("1", "2", "3+", "1")))), 4)
})

test_that("bad input names its cause and leaves the generator alone", {
  z <- numeric_data()
  withr::local_seed(1)
  state <- .Random.seed
  listed <- z
  listed$l <- as.list(1:40)
  expect_honest_error(lasso(y ~ ., listed), "l is of an unusable type: list")
  expect_honest_error(lasso(y ~ ., stats::setNames(z, c("a", "a", "c", "y"))), "duplicate")
  expect_honest_error(lasso(y ~ ., z[0, ]), "no rows")
  expect_honest_error(lasso(y ~ ., transform(z, y = "k")), "only one class")
  expect_honest_error(lasso(y ~ ., z, weights = a), "negative")
  expect_honest_error(lasso(y ~ ., transform(z, b = 1 / (b > 0))), "Inf.* in b")
  expect_honest_error(lasso(y ~ a + nope, z), "nope")
  expect_honest_error(lasso(y ~ . - nope, z), "nope")
  expect_honest_error(lasso(y ~ a + (1 | b), z), "random effects")
  expect_honest_error(lasso(z$y ~ z$a), "outside")
  expect_honest_error(lasso(y ~ ., z, keep = "{stop()}"), "stop\\(\\)")
  expect_honest_error(fit_enet(y ~ ., z, aplha = 0), "alpha")
  expect_identical(.Random.seed, state)
  expect_honest_error(coef(lasso(y ~ ., z), s = 0.1), "lambda")
})

test_that("trees take the main effects of an interaction, and say so once", {
  expect_message(fit <- fit_forest(mpg ~ wt:hp, mtcars, trees = 5), "main effects")
  expect_no_message(cross_validate(fit, folds = 2))
})

test_that("a penalty factor for a term holds for a level that only other rows have", {
  g <- transform(factor_data(), x = sin(1:60))
  for (factors in list(c(g = Inf), c(Inf, 1))) {
    fit <- fit_lasso(y ~ g + x, g[g$g != "c", ], penalty_factor = factors)
    expect_gt(cross_validate(fit, g, folds = 3)$estimate, 0.9 * var(g$y))
  }
})

test_that("other packages' habits get advice that leads somewhere", {
  z <- numeric_data()
  expect_honest_error(fit_lasso("y ~ .", z), "is a string")
  expect_honest_error(cross_validate("y ~ .", z), "is a string")
  for (name in c("nlambda", "thresh", "grouped")) {
    error <- expect_honest_error(
      do.call(fit_lasso, c(list(y ~ ., z), stats::setNames(list(1), name)))
    )
    expect_false(grepl("Did you mean", conditionMessage(error)))
  }
})
