# These were written by tools/fixtures.R and are never regenerated: they stand for the fits that
# users have saved. Each entry has a `fit`, `newdata` and the `predictions` of that day.
saved <- do.call(c, lapply(test_path("fixtures", sprintf("format-%d.rds", 1:2)), readRDS))

test_that("a saved fit of each learner opens whole", {
  for (entry in saved) {
    fit <- entry$fit
    expect_equal(predict(fit, entry$newdata), entry$predictions)
    expect_output(print(summary(fit)), "rows")
    expect_length(fitted(fit), nobs(fit))
    expect_true(is.finite(suppressWarnings(cross_validate(fit, folds = rep(1:2, 30)))$estimate))
  }
})

# Fits of format 1 on columns that format 2 reads in another way, with their `fitted` values.
test_that("a saved fit keeps the reading of its data", {
  for (entry in readRDS(test_path("fixtures", "format-1-data.rds"))) {
    expect_equal(fitted(entry$fit), entry$fitted)
    expect_equal(predict(entry$fit, entry$data[4:9, ]), entry$fitted[4:9])
    expect_equal(predict(slim(entry$fit), entry$data[5, ]), entry$fitted[5])
    expect_equal(assess(entry$fit, entry$data[4:9, ])$estimate[1], mean(entry$residuals[4:9]^2))
    expect_true(is.finite(cross_validate(entry$fit, folds = rep(1:2, 16))$estimate))
  }
})

test_that("a fit of a newer format is refused", {
  fit <- saved[[1]]$fit
  fit$format <- format_version + 1L
  expect_honest_error(predict(fit, saved[[1]]$newdata), "Update honestfit")
  expect_honest_error(print(fit), "Update honestfit")
})

test_that("a fit that lacks a part says that it is damaged", {
  for (entry in saved) {
    for (part in c("format", "recipe", "blueprint", "model", "tuning")) {
      fit <- entry$fit
      fit[[part]] <- NULL
      expect_honest_error(predict(fit, entry$newdata), "damaged")
    }
  }
})

# One random leaf of a nested list is dropped, cut short, retyped or filled with wild values.
damage <- function(x) {
  if (is.list(x) && length(x) > 0 && runif(1) < 0.95) {
    at <- sample(length(x), 1)
    classes <- oldClass(x)
    x <- unclass(x)
    x[at] <- list(damage(x[[at]]))
    return(`oldClass<-`(x, classes))
  }
  if (!is.atomic(x) || length(x) == 0) {
    return(NULL)
  }
  wild <- if (is.raw(x)) as.raw(255) else pick(list(NA, -1L, 0L, 10000L))
  pick(list(NULL, x[-1], c(x, x), "text", replace(unclass(x), sample(length(x), 1), wild)))
}

test_that("random damage ends in an error or a result, never in a crash", {
  withr::local_seed(1)
  withr::local_options(honestfit.max_memory = 1e8)
  # Before R 4.3, R CMD check turns these two errors into an abort.
  withr::local_envvar(`_R_CHECK_LENGTH_1_LOGIC2_` = "true", `_R_CHECK_LENGTH_1_CONDITION_` = "true")
  for (entry in saved) {
    ended <- vapply(seq_len(as.integer(Sys.getenv("HONESTFIT_DAMAGE", "6"))), function(i) {
      fit <- entry$fit
      part <- pick(c("model", "model", "blueprint", "data", "recipe", "levels", "nobs"))
      fit[part] <- list(damage(fit[[part]]))
      uses <- list(
        function() predict(fit, entry$newdata), function() summary(fit),
        function() coef(fit, lambda = 0.0123), function() refit(fit)
      )
      length(lapply(uses, function(use) try(suppressWarnings(use()), silent = TRUE)))
    }, 0L)
    expect_true(all(ended == 4))
  }
})

test_that("a request past the memory limit is refused before it starts", {
  withr::local_options(honestfit.max_memory = 1e6)
  d <- data.frame(g = factor(1:1000), h = gl(2, 500), y = sin(1:1000))
  expect_honest_error(fit_lasso(y ~ g, d), "GB")
  expect_honest_error(fit_forest(y ~ h, d, trees = 1e6), "GB")
  large <- Matrix::sparseMatrix(1, 1, x = 1, dims = c(1e5, 1e5))
  expect_honest_error(fit_forest(large, numeric(1e5)), "does not support sparse")
  expect_honest_error(fit_lasso(V1 ~ .^3, as.data.frame(diag(200))), "too many terms")
})

test_that("an interrupt stops a long call, and the next call works", {
  skip_on_cran()
  skip_on_os("windows")
  withr::local_seed(1)
  x <- correlated_matrix(2000, 200)
  y <- rnorm(2000)
  calls <- list(
    function() fit_lasso(x, y > 0, folds = "loo"), function() fit_forest(x, y, trees = 1e5),
    function() fit_subset(x, y, max_work = Inf)
  )
  interrupt <- function(call) {
    system(sprintf("(sleep 0.5; kill -INT %d) &", Sys.getpid()))
    tryCatch(call(), interrupt = function(condition) "stopped")
  }
  # The last call would never end.
  spin <- function(start = Sys.time()) while (difftime(Sys.time(), start, units = "secs") < 5) NULL
  skip_if_not(identical(interrupt(spin), "stopped"), "R ignores interrupts, as in a background job")
  for (call in calls) expect_equal(interrupt(call), "stopped")
  expect_s3_class(fit_lasso(x, y), "honestfit_fit")
})

test_that("a knitted report has tables, keeps names as text and shows no progress", {
  skip_if_not_installed("knitr")
  z <- stats::setNames(numeric_data(), c("<b>*a*|", "b", "c", "y"))
  fit <- withr::with_seed(1, fit_lasso(y ~ ., z))
  chunk <- c("```{r}", "summary(fit)", "refit(fit)", "cross_validate(fit)", "```")
  report <- knitr::knit(text = chunk, quiet = TRUE, envir = environment())
  expect_length(gregexpr("\n[|]:-", report)[[1]], 3)
  expect_false(grepl("<b>|##", report))
})

test_that("tidy(), glance() and augment() agree with the other methods", {
  z <- transform(numeric_data(), a = replace(a, 2, NA))
  fit <- withr::with_seed(1, suppressMessages(fit_lasso(y ~ ., z)))
  expect_equal(stats::setNames(tidy(fit)$estimate, tidy(fit)$term), coef(fit)[coef(fit) != 0])
  expect_equal(glance(fit)$estimate, min(tuning(fit)$estimate))
  expect_equal(glance(fit)$train, mean(residuals(fit)^2, na.rm = TRUE))
  expect_equal(augment(fit)$.resid, z$y - predict(fit, z))
  expect_equal(augment(fit, z), augment(fit))
  expect_equal(nobs(fit), 39)
  expect_output(print(fit), "Tuning mse.*optimistic")
})

test_that("every plot of a penalised fit builds, with few columns or many", {
  withr::local_seed(1)
  for (p in c(5, 5000)) {
    x <- correlated_matrix(40, p)
    fit <- fit_enet(x, simulate_outcome(x, "gaussian"), alpha = c(0, 1), folds = 3)
    for (type in c("tuning", "path", "alpha")) {
      expect_silent(ggplot2::ggplot_build(autoplot(fit, type)))
    }
  }
  expect_honest_error(autoplot(fit, "paths"), "path")
})

test_that("equal rows get equal predictions wherever they stand, so that they tie", {
  withr::local_seed(1)
  x <- correlated_matrix(60, 6)
  fit <- fit_linear(x, rnorm(60))
  for_each_width(function() {
    counts <- vapply(1:60, function(i) length(unique(predict(fit, x[rep(i, 47), ]))), 0)
    expect_equal(counts, rep(1, 60))
  })
})
