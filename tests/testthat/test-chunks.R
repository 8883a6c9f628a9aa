# The reference is the same fit in memory, which other files hold to lm(), glm() and optimality.
frame <- chunk_frame()
rich <- y ~ a * two + poly(b, 3) + scale(c) * g + d + offset(exposure)
printed <- function(fit) capture.output(summary(fit))

test_that("every learner of numbers gives the in-memory fit on the same folds", {
  learners <- list(
    fit_lasso, fit_ridge, fit_enet, fit_group_lasso, fit_stepwise, fit_subset, fit_linear
  )
  for (learner in learners) {
    for (formula in c(y ~ a + b + c + d, rich, y ~ 0 + g + a)) {
      fits <- fit_both(learner, formula, frame, weights = w)
      for (read in list(coef, tuning, glance, printed, collinearity)) expect_same(fits, read)
      expect_same(fits, function(fit) predict(fit, frame))
    }
  }
})

test_that("the variants of the penalty and of the search give the in-memory fit", {
  formula <- y ~ a * two + g + b + c + d
  fits <- fit_both(fit_lasso, formula, frame, relax = TRUE, adaptive = TRUE, rule = "1se")
  expect_same(fits, tuning)
  expect_same(fits, function(fit) coef(fit, lambda = c(0.0123, 0), gamma = 0.5))
  variants <- list(
    fit_both(fit_enet, formula, frame, alpha = c(0.2, 0.8), lower = c(b = 0), metric = "rsq"),
    fit_both(fit_lasso, formula, frame, keep = "d", max_size = 4, standardize = FALSE),
    fit_both(fit_ridge, formula, frame, lambda = c(50, 5, 0), penalty_scale = "rss"),
    fit_both(fit_stepwise, formula, frame, direction = "backward", criterion = "bic"),
    fit_both(fit_stepwise, formula, frame, direction = "both", metric = "rmse"),
    fit_both(fit_subset, formula, frame, criterion = "aic")
  )
  for (fits in variants) for (read in list(coef, tuning)) expect_same(fits, read)
})

test_that("a column or an outcome that is offset by 1e9 loses no digits", {
  far <- transform(frame, b = b + 1e9, y = y - 1e9)
  near <- transform(far, b = b - 1e9, y = y + 1e9)
  for (learner in list(fit_lasso, fit_stepwise, fit_linear)) {
    fits <- list(
      chunks = fit_both(learner, y ~ a + b + c + g, far)$chunks,
      memory = fit_both(learner, y ~ a + b + c + g, near)$memory
    )
    expect_same(fits, function(fit) coef(fit)[-1], 1e-11)
    expect_same(fits, tuning, 1e-11)
    expect_equal(predict(fits$chunks, far) + 1e9, predict(fits$memory, near), tolerance = 1e-6)
  }
})

test_that("contributions, path plots and tests of terms come from the moments", {
  far <- transform(frame, b = b + 1e5, exposure = exposure - 1e4)
  formula <- y ~ a * two + b + g + offset(exposure)
  for (learner in list(fit_lasso, fit_group_lasso)) {
    fits <- fit_both(learner, formula, far, weights = w)
    expect_same(fits, function(fit) unclass(contributions(fit, far[1:2, ])))
    expect_same(fits, function(fit) autoplot(fit, type = "path")$data)
  }
  fits <- fit_both(fit_linear, formula, far, groups = id)
  expect_same(fits, anova, 1e-6)
  expect_error(drop1(fit_both(fit_linear, event ~ a, far)$chunks), "keeps none")
})

test_that("nearly aliased columns keep the accuracy of QR, and aliased ones are found", {
  data <- transform(frame, year = 1990 + 3 * b, copy = 2 * a - d, same = 7)
  formula <- y ~ year + I(year^2) + I(year^3) + a + d + copy + same
  fit <- suppressMessages(fit_linear(formula, in_chunks(data, 9)))
  centred <- lm(y ~ I(year - 2000) + I((year - 2000)^2) + I((year - 2000)^3) + a + d, data)
  expect_equal(unname(coef(fit)[4:8]), c(unname(coef(centred)[4:6]), NA, NA), tolerance = 1e-8)
})

test_that("random splits of random frames give lm's fit", {
  withr::local_seed(5)
  for (draw in 1:25) {
    data <- chunk_frame(1000, draw)[sample(1000, sample(c(40, 150, 1000), 1)), ]
    data <- data[order(data[[sample(c("y", "g", "b", "two"), 1)]]), ]
    data$g <- if (draw %% 2 == 0) factor(data$g) else data$g
    parts <- lapply(split(data, sort(sample(12, nrow(data), TRUE))), droplevels)
    formula <- y ~ a * g + poly(b, 2) + two + relevel(factor(id %% 3), "2")
    fit <- suppressMessages(fit_linear(formula, chunks(parts, identity), weights = w))
    used <- data[complete.cases(data) & data$w > 0, ]
    peer <- lm(formula, used, weights = w)
    expect_equal(coef(fit), coef(peer), tolerance = 1e-8)
    expect_equal(AIC(fit), AIC(peer), tolerance = 1e-10)
  }
})

test_that("classes and counts give the in-memory fit in a few passes", {
  cases <- list(
    fit_both(fit_linear, event ~ a * two + g, frame),
    fit_both(fit_linear, event ~ 0 + a + g, frame[order(frame$event), ], weights = w),
    fit_both(fit_linear, I(1 * (count > 1)) ~ a + g, frame, family = "binomial", weights = id),
    fit_both(fit_linear, count ~ a + offset(0 * b), frame[order(frame$count), ], family = poisson),
    fit_both(fit_linear, cbind(count, id) ~ a + g, frame, se = "robust"),
    fit_both(fit_linear, I(count / 40) ~ a + g, frame, family = "binomial", weights = 40 + 0 * id),
    fit_both(fit_linear, count ~ g + offset(log(exposure)), frame, family = poisson, groups = id)
  )
  for (fits in cases) {
    for (read in list(coef, tuning, function(fit) glance(fit)$AIC)) expect_same(fits, read)
    for (read in list(tidy, glance, collinearity)) expect_same(fits, read, 1e-5)
  }
  log <- withr::local_tempfile()
  counted <- chunks(1:3, function(k) {
    cat(k, "\n", file = log, append = TRUE)
    frame[seq(k, 1200, 3), ]
  })
  suppressMessages(fit_linear(event ~ a + b + two, counted))
  expect_lte(max(table(scan(log, quiet = TRUE))), 5)
})

test_that("separation on chunks is named, and leaves the other coefficients right", {
  frame$event[frame$g == "last"] <- "no"
  expect_warning(
    fit <- suppressMessages(fit_linear(event ~ a + g, in_chunks(frame))),
    class = "honestfit_separation"
  )
  peer <- glm(factor(event) ~ a + g, binomial, frame[frame$g != "last", ])
  expect_equal(coef(fit)[["a"]], coef(peer)[["a"]], tolerance = 1e-5)
})

test_that("robust errors and refits are those of memory, with groups that span chunks", {
  formula <- y ~ a * two + g + b + c
  for (fits in list(
    fit_both(fit_linear, formula, frame, weights = w, se = "robust"),
    fit_both(fit_linear, formula, frame, weights = w, groups = id)
  )) {
    for (read in list(tidy, vcov, printed)) expect_same(fits, read)
  }
  for (fits in list(
    fit_both(fit_lasso, formula, frame, weights = w),
    fit_both(fit_lasso, formula, frame, groups = id, lambda = 0.05, folds = 5)
  )) {
    expect_same(fits, function(fit) tidy(refit(fit)))
    expect_same(fits, function(fit) capture.output(refit(fit, "naive", terms = TRUE)))
    expect_error(refit(fits$chunks, "split"), "read them in chunks")
  }
})

test_that("with very many groups, clustered errors are close to CR2's", {
  data <- chunk_frame(33000)
  data$id <- rep_len(1:11000, 33000)
  data$y <- data$y + cos(data$id)
  data$rare <- c("few", "one", "most")[1 + (data$id > 6) + (data$id > 7)]
  data$rare <- relevel(factor(data$rare), "most")
  fits <- fit_both(fit_linear, y ~ a + g + rare, data, groups = id)
  tables <- lapply(fits, tidy)
  ratios <- tables$chunks$std.error / tables$memory$std.error
  expect_equal(ratios, c(rep(1, 6), NA), tolerance = 0.01)
  expect_equal(tables$chunks$conf.low, tables$memory$conf.low, tolerance = 0.01)
})

test_that("hashed folds are even, follow the seed, and keep groups whole", {
  withr::local_seed(1)
  fit <- suppressMessages(fit_lasso(y ~ a + b, in_chunks(frame), groups = id))
  held_out <- augment(cross_validate(fit))
  expect_true(all(tapply(held_out$.fold, frame$id[held_out$.row], sd) == 0))
  folds <- replace(rep(1, 1200), held_out$.row, held_out$.fold)
  memory <- suppressMessages(fit_lasso(y ~ a + b, frame, folds = folds))
  expect_equal(tuning(fit), tuning(memory), tolerance = 1e-8)

  sizes <- function() fit_lasso(d ~ b + c, in_chunks(frame))$scan$tallies[, "rows"]
  expect_gt(chisq.test(sizes())$p.value, 1e-3)
  expect_false(identical(sizes(), sizes()))
  expect_output(print(fit_lasso(d ~ b + c, in_chunks(frame), folds = cv_holdout(0.3))), "of [23].%")
})

test_that("a tuned fit takes one pass, or two with factors, and nested folds take none", {
  log <- withr::local_tempfile()
  counted <- chunks(1:3, function(k) {
    cat(k, "\n", file = log, append = TRUE)
    frame[seq(k, 1200, 3), ]
  })
  reads <- function(expr) {
    file.create(log)
    suppressMessages(expr)
    tabulate(scan(log, quiet = TRUE), 3)
  }
  expect_equal(reads(fit_lasso(y ~ a + log(b), counted)), c(2, 1, 1))
  expect_equal(reads(fit <- fit_lasso(y ~ a + g + poly(b, 2), counted)), c(2, 2, 2))
  expect_equal(sum(reads(list(cross_validate(fit), collinearity(fit), coef(fit, lambda = 9)))), 0)
  expect_equal(reads(refit(fit)), c(1, 1, 1))
})

test_that("a fit keeps no rows, whatever their number, and survives saving", {
  draw <- function(k) data.frame(x = rnorm(2000), z = rnorm(2000), y = rnorm(2000))
  state <- withr::with_seed(1, list(fit_linear(y ~ ., chunks(1:2, draw)), runif(1)))
  large <- fit_linear(y ~ ., chunks(1:40, draw))
  expect_lt(length(serialize(large, NULL)), length(serialize(state[[1]], NULL)) + 3000)
  expect_identical(state[[2]], withr::with_seed(1, runif(3)[3]))
  expect_error(residuals(large), "keeps none")
  opened <- unserialize(serialize(large, NULL))
  expect_equal(cross_validate(opened)$estimate, cross_validate(large)$estimate)
  expect_null(slim(large)$scan)
  expect_equal(coef(update(opened, . ~ . - z)), coef(fit_linear(y ~ x, chunks(1:40, draw))))
})

test_that("a reader runs as it was written, and a fit holds none of the objects around it", {
  reads <- 0
  unused <- numeric(1e6)
  fit <- fit_linear(d ~ b, chunks(1:3, function(k) {
    reads <<- reads + 1
    data.frame(b = rnorm(50), d = rnorm(50))
  }))
  expect_equal(reads, 4)
  expect_lt(length(serialize(fit, NULL)), length(unused) / 10)
})

test_that("the result is identical on any number of workers", {
  run <- function() {
    withr::local_seed(3)
    fit <- suppressMessages(fit_lasso(rich, in_chunks(frame, 9), weights = w))
    logistic <- suppressMessages(fit_linear(event ~ a + g, in_chunks(frame, 9), groups = id))
    tables <- lapply(list(refit(fit), cross_validate(fit, folds = 4), logistic), tidy)
    c(tables, fit[c("model", "tuning")])
  }
  alone <- run()
  local_workers()
  expect_identical(run(), alone)
  dying <- chunks(1:4, function(k) if (k == 3) tools::pskill(Sys.getpid(), 9) else frame)
  expect_error(fit_lasso(d ~ b + c, dying), "worker process stopped")
  expect_identical(run(), alone)
})
