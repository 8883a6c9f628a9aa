# Each holds whole numbers another way. Where the plain column has NA, SPSS has a code.
representations <- list(
  labelled = function(x) haven::labelled(x, c(one = 1)),
  spss = function(x) haven::labelled_spss(replace(x, is.na(x), 999), na_values = 999),
  range = function(x) haven::labelled_spss(replace(x, is.na(x), -7), na_range = c(-9, -5)),
  integer64 = function(x) bit64::as.integer64(x),
  minutes = function(x) as.difftime(x, units = "mins")
)

whole_numbers <- function() {
  withr::local_seed(1)
  d <- data.frame(a = rpois(60, 20), b = rpois(60, 9), w = 1 + rpois(60, 1), id = rep(1:20, 3))
  d <- cbind(d, y = 3 * d$a + d$b + rpois(60, 30), o = rpois(60, 2))
  d[] <- Map(function(column, row) replace(as.double(column), row, NA), d, 1:6)
  d
}

test_that("a column gives the plain column's fit however it is held, in every role and reader", {
  skip_if_not_installed("haven")
  skip_if_not_installed("bit64")
  plain <- whole_numbers()
  train <- 1:45
  read <- function(model, d) {
    withr::local_seed(1)
    results <- list(
      predict(model, d), fitted(model), assess(model, d[-train, ])$estimate, weights(model),
      partial_dependence(model, "a", grid = 4)$estimate, cross_validate(model, folds = 2)$estimate,
      var_importance(model, newdata = d[-train, ], times = 2)$importance
    )
    lapply(results, as.vector)
  }
  for_each_learner(function(fit) {
    run <- function(d) {
      offset <- if (inherits(fit(y ~ a, d), c("honestfit_linear", "honestfit_penalized"))) "o"
      formula <- reformulate(c("a", "sqrt(as.numeric(b))", sprintf("offset(%s)", offset)), "y")
      read(fit(formula, d[train, ], weights = w, groups = id), d)
    }
    expected <- run(plain)
    for (convert in representations) expect_equal(run(list2DF(lapply(plain, convert))), expected)
  })
  for (convert in representations) {
    d <- lapply(plain[-(1:6), ], convert)
    by_vector <- function(d) coef(fit_linear(list2DF(d["a"]), d$y, weights = d$w, offset = d$o))
    expect_equal(by_vector(d), by_vector(plain[-(1:6), ]))
  }
})

test_that("64-bit integers are read from their bits, and large ids stay apart", {
  skip_if_not_installed("bit64")
  values <- c(0, 1, -1, 2^31, -2^31, 2^32 + 5, -2^45, NA)
  expect_identical(plain_column(bit64::as.integer64(values)), values)
  d <- numeric_data()
  d$id <- bit64::as.integer64("9007199254740992000") + rep(1:10, 4)
  expect_equal(fit_linear(y ~ a, d, groups = id)$data$groups, rep(1:10, 4))
})

test_that("a duration means the same in any units, and a time in any zone", {
  d <- transform(numeric_data(), t = as.difftime(60 * (1:40), units = "mins"))
  d <- transform(d, start = as.POSIXct("2020-01-01", "UTC") + 4000 * (1:40), wait = t * b)
  d$end <- d$start + c(30, 1e6 * runif(39))
  other <- d
  units(other$t) <- units(other$wait) <- "hours"
  attr(other$start, "tzone") <- "Asia/Tokyo"
  formulas <- c(
    y ~ t, y ~ log(as.numeric(t)), y ~ as.numeric(end - start), y ~ I(end - start),
    y ~ as.numeric(format(start, "%H")), wait ~ a + offset(t)
  )
  for (formula in formulas) {
    model <- fit_linear(formula, d)
    expect_equal(predict(model, other[-1, ]), fitted(model)[-1])
  }
  expect_equal(coef(fit_linear(wait ~ t, d)), coef(lm(as.numeric(wait) ~ t, d)))
  model <- fit_linear(wait ~ b, d[1:30, ])
  expect_output(print(model), "wait, in mins")
  expect_equal(assess(model, other[31:40, ]), assess(model, d[31:40, ]))
})

test_that("outer spaces do not count, and a blank cell is missing", {
  clean <- transform(factor_data(), class = rep(c("no", "yes", "yes", NA), 15), id = rep(1:20, 3))
  clean <- transform(clean, g = replace(g, 2, NA), id = LETTERS[id], x = sin(1:60))
  pad <- function(x) paste0(c("", " ", "\u00a0", "", ""), ifelse(is.na(x), "", x), c("", "\t"))
  padded <- transform(clean, g = pad(g), class = pad(class), id = pad(id))
  for_each_learner(function(fit) {
    takes_classes <- !inherits(fit(y ~ x, clean), "honestfit_subset")
    for (formula in c(y ~ g + x, if (takes_classes) class ~ g + x)) {
      expected <- predict(fit(formula, clean, groups = id), clean)
      expect_equal(predict(fit(formula, padded, groups = id), padded), expected)
    }
  })
  blank <- transform(clean, class = factor(ifelse(is.na(class), "", class)))
  expect_message(model <- fit_linear(class ~ x, blank), "Dropped 15 of 60")
  expect_length(predict(model) == blank$class, 60)
})

test_that("labels that differ only in case stay apart, with a warning that names them", {
  d <- transform(numeric_data(), sex = c("male", "Male", "female", "female"))
  expect_warning(model <- fit_linear(y ~ sex, d), "male.*Male", class = "honestfit_case")
  expect_length(coef(model), 3)
  expect_no_warning(fit_linear(y ~ factor(sex), d))
})

test_that("numbers with units and dates, as text, are refused, and codes are not", {
  z <- numeric_data()
  with_text <- function(text) fit_lasso(y ~ ., transform(z, t = text), lambda = 0.1)
  numbers <- list(
    paste(1:20 / 2, "cm"), paste0(1:20, "kg"), paste0(1:20, "\u00a0000"),
    paste0(1:20, "\u202f500,5"),
    paste(1:20, c("g", "kg")), sprintf("EUR %d.50", 1:20), paste0(1:20, " \u00b0C"),
    paste(1:20, "m2")
  )
  for (text in numbers) expect_honest_error(with_text(text), "t holds numbers as text")
  days <- as.POSIXct("2020-03-01 10:00", "UTC") + 87000 * (1:20)
  formats <- c("%F", "%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%FT%TZ", "%d-%b-%y", "%H:%M")
  for (text in withr::with_locale(c(LC_TIME = "C"), lapply(formats, format, x = days))) {
    expect_honest_error(with_text(text), "t holds dates or times as text")
    expect_honest_error(fit_tree(z, rep(text, 2)), "dates or times")
  }
  codes <- list(paste0("site", 1:20), paste0(1:4, LETTERS[1:20]), paste0(1:20, "-", 2:21, " y"))
  for (text in codes) {
    expect_length(coef(with_text(text)), 24)
  }
})

test_that("names and levels come back as the user holds them", {
  d <- transform(numeric_data(), q = gl(2, 20), q2 = sin(1:40))
  expect_equal(coef(fit_linear(y ~ q + q2, d))[["q2"]], unname(coef(lm(y ~ q + q2, d))[3]))
  x <- cbind(`HLA-A` = d$a, `1 b` = d$b)
  expect_equal(x[, selected_terms(fit_lasso(x, d$y, lambda = 0.1))], x)
  two <- iris[1:100, ]
  for_each_learner(function(fit) {
    model <- fit(Species ~ Sepal.Length, two)
    expect_gt(mean(predict(model, two) == two$Species), 0.8)
    expect_equal(levels(augment(model)$.fitted), levels(iris$Species))
  }, setdiff(names(quick_learners), "subset"))
})

test_that("no later change to the user's objects alters a fit", {
  skip_if_not_installed("data.table")
  for_each_learner(function(fit) {
    table <- data.table::as.data.table(transform(numeric_data(), w = 1:40 / 8, g = gl(4, 10)))
    frame <- as.data.frame(table)
    shifted <- function(x) x - table$w[1]
    models <- list(
      fit(y ~ . + shifted(a), table), fit(frame[c("a", "b")], table$y, weights = table$w),
      fit(y ~ a + g, frame)
    )
    before <- serialize(lapply(models, function(model) list(model$data, predict(model))), NULL)
    for (held in list(table, frame, augment(models[[1]]))) {
      data.table::setorder(held, b)
      data.table::set(held, 1L, "a", 100)
      data.table::setnames(held, "c", "other")
    }
    withr::local_options(contrasts = c("contr.sum", "contr.poly"))
    after <- serialize(lapply(models, function(model) list(model$data, predict(model))), NULL)
    expect_identical(after, before)
    expect_identical(fit_training(models[[3]])$blueprint, models[[3]]$blueprint)
  })
})

test_that("a slim fit holds nothing that prediction does not need", {
  d <- transform(numeric_data(), secret = paste0("SECRET", 1:40))
  rownames(d) <- d$secret
  d$m <- as.matrix(d[c("b", "c")])
  centred <- function(x) x - mean(d[["a"]])
  formulas <- c(
    y ~ splines::ns(a, knots = quantile(d$a, 0.5)), y ~ centred(a) + m, y ~ I(a - mean(d[, "a"])),
    I(y - median(d$y)) ~ . - secret, y ~ sapply(a, function(v) v^2)
  )
  for_each_learner(function(fit) {
    models <- c(lapply(formulas, fit, d), list(fit(d$m, stats::setNames(d$y, d$secret))))
    for (model in models) {
      saved <- serialize(slim(model), NULL)
      expect_length(grepRaw("SECRET", saved, fixed = TRUE), 0)
      new <- if (is.null(model$recipe$spec$formula)) d$m else d
      expect_equal(predict(unserialize(saved), new), predict(model, new))
    }
  })
  model <- fit_linear(formulas[[1]], d)
  expect_equal(coef(fit_linear(formula(model), d)), coef(model))
  expect_equal(selected_terms(model), deparse1(formulas[[1]][[3]]))
})

test_that("model.frame() and weights() are those of lm()", {
  d <- transform(mtcars, wt = replace(wt, 3, NA))
  formula <- log(mpg) ~ wt * factor(cyl) + offset(qsec)
  peer <- lm(formula, d, weights = carb)
  model <- suppressMessages(fit_lasso(formula, d, weights = carb, lambda = 0.1))
  expect_equal(c(model.frame(model)), c(model.frame(peer)))
  expect_equal(model.response(model.frame(model)), model.response(model.frame(peer)))
  expect_equal(weights(model), weights(peer))
  expect_equal(c(model.frame(fit_knn(as.matrix(d[3:4]), d$mpg, k = 1))), c(list(y = d$mpg), d[3:4]))
})
