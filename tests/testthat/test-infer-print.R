odds_refit <- function() {
  d <- mixed_data(200)
  d$event <- d$event == 1
  names(d)[1] <- "a_1 & <b>"
  refit(fit_lasso(event ~ . - y - count - w, d, lambda = 0.001, keep = "b"))
}

test_that("the printed table has ratios, reference levels and readable p-values", {
  withr::local_options(width = 200)
  result <- odds_refit()
  lines <- capture.output(print(result))
  ratios <- tidy(result, exponentiate = TRUE)
  expect_equal(ratios$conf.low, exp(tidy(result)$conf.low))
  expect_named(tidy(result, conf.int = FALSE), names(ratios)[1:6])
  expect_match(lines, "^Term +Odds ratio +95% interval +p +Holm p$", all = FALSE)
  expect_match(lines, "^g: a +reference$", all = FALSE)
  expect_match(lines, sprintf("^g: b +%.2f ", ratios$estimate[3]), all = FALSE)
  expect_match(lines, "ordinary interval and p: b", all = FALSE)
  expect_output(print(result, exponentiate = FALSE), "log odds")
  expect_equal(
    format_p(c(2e-9, 0.0123, 0.0496, 0.456, 1, NA)),
    c("<0.001", "0.012", "0.0496", "0.46", ">0.99", "")
  )
})

test_that("a coefficient with no test prints as such", {
  d <- transform(mixed_data(60), flat = 1)
  result <- refit(fit_lasso(count ~ a + flat, d, family = "poisson", lambda = 0.1), terms = TRUE)
  expect_output(print(result), "flat +not tested")
})

test_that("the plot draws each interval where the table has it, beside the naive one", {
  result <- odds_refit()
  drawn <- ggplot2::layer_data(autoplot(result, per = "unit"), 2)
  expect_equal(drawn$xmin, c(tidy(result)$conf.low, result$naive$conf.low))
  expect_draws(autoplot(result, per = "sd", top = 2))
})

test_that("a table knits into the markup of its document", {
  skip_if_not_installed("knitr")
  withr::local_dir(withr::local_tempdir())
  result <- odds_refit()
  knit <- function(file, ...) {
    writeLines(c(...), file)
    paste(readLines(knitr::knit(file, quiet = TRUE, envir = environment())), collapse = "\n")
  }
  latex <- knit("a.Rnw", "<<echo=FALSE>>=", "result", "@")
  expect_match(latex, "\\begin{tabular}{lrrrr}", fixed = TRUE)
  expect_match(latex, "a\\_1 \\& \\textless{}b\\textgreater{} &", fixed = TRUE)
  expect_false(grepl("&#|[^\\]%", latex))
  html <- knit("a.Rhtml", "<!--begin.rcode echo=FALSE", "result", "end.rcode-->")
  expect_match(html, "<table>")
  expect_false(grepl("<b>|[|]:-", html))
  text <- knit("a.Rrst", ".. {r echo=FALSE}", "result", ".. ..")
  expect_match(text, "g: a +reference")
  expect_false(grepl("&#|[|]:-", text))
})
