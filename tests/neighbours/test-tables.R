labelled_data <- function() {
  d <- peer_data()
  attr(d$x, "label") <- "Dose"
  attr(d$g, "label") <- "Clinic"
  d
}

# The cells as they are shown.
shown <- function(model, ...) {
  as.data.frame(gtsummary::tbl_regression(model, ...), col_labels = FALSE)
}

test_that("gtsummary makes the table that it makes for the peer", {
  d <- labelled_data()
  wald <- function(x, ...) broom.helpers::tidy_parameters(x, ..., ci_method = "wald")
  formula <- y ~ x * g + h + flag + poly(z, 2)
  expect_equal(shown(fit_linear(formula, d)), shown(lm(formula, d)))
  expect_equal(shown(slim(fit_linear(y ~ z + h, d))), shown(lm(y ~ z + h, d)))
  for (case in list(c("event", "binomial"), c("cbind(wins, 6 - wins)", "binomial"),
                    c("count", "poisson"))) {
    formula <- reformulate(c("x", "g"), str2lang(case[1]))
    ours <- gtsummary::tbl_regression(fit_linear(formula, d, family = case[2]), exponentiate = TRUE)
    peer <- glm(formula, case[2], d)
    theirs <- gtsummary::tbl_regression(peer, exponentiate = TRUE, tidy_fun = wald)
    expect_equal(c(as.data.frame(ours)), c(as.data.frame(theirs)))
    expect_equal(ours$table_body$n_event, theirs$table_body$n_event)
  }
  with(cox_pair(), {
    ours <- gtsummary::tbl_regression(fit, exponentiate = TRUE)
    theirs <- gtsummary::tbl_regression(peer, exponentiate = TRUE)
    with_events <- function(table) as.data.frame(gtsummary::add_nevent(table))
    expect_equal(with_events(ours), with_events(theirs))
  })
  with(class_pair(d), expect_equal(suppressMessages(shown(fit)), suppressMessages(shown(peer))))
  global <- function(model) {
    gtsummary::add_global_p(gtsummary::tbl_regression(model))$table_body$p.value
  }
  expect_equal(global(fit_linear(y ~ x + g, d)), global(lm(y ~ x + g, d)))
})

test_that("gtsummary shows a refit's own numbers, with labels and reference levels", {
  d <- labelled_data()
  set.seed(1)
  fit <- fit_lasso(event ~ x + g + h + z, d, family = "binomial")
  result <- refit(fit, terms = c("x", "g"), level = 0.9)
  table <- gtsummary::tbl_regression(result, exponentiate = TRUE)
  body <- table$table_body
  expect_equal(unname(body$label), c("Dose", "Clinic", "a", "b", "c"))
  expect_equal(body$reference_row, c(NA, NA, TRUE, FALSE, FALSE))
  columns <- c("estimate", "conf.low", "conf.high", "p.value")
  expect_equal(
    body[c(1, 4, 5), columns], tidy(result, exponentiate = TRUE)[columns], ignore_attr = TRUE
  )
  expect_equal(table$N, 120)
  expect_match(table$table_styling$source_note$source_note, "Benjamini-Hochberg")
  expect_true(all(c("**OR**", "**90% CI**") %in% names(as.data.frame(table))))
})

test_that("gtsummary takes every kind of refit", {
  d <- labelled_data()
  set.seed(1)
  steps <- function(...) fit_stepwise(..., criterion = "aic")
  results <- list(
    refit(steps(y ~ x * g + poly(z, 2), d), terms = c("x:g", "poly(z, 2)")),
    refit(steps(y ~ x + g + h, d), "split"), refit(steps(y ~ x + g + h, d), "conditional"),
    refit(fit_lasso(class ~ x + g, d), terms = TRUE), refit(steps(Surv(time, event) ~ x + g, d)),
    refit(steps(as.matrix(d[c("x", "z")]), d$y))
  )
  for (result in results) {
    body <- suppressMessages(gtsummary::tbl_regression(result))$table_body
    expect_equal(c(na.omit(body$p.value)), tidy(result)$p.value)
  }
})

test_that("modelsummary makes the table that it makes for the peer", {
  d <- peer_data()
  cells <- function(model, ...) {
    table <- modelsummary::modelsummary(
      model, "data.frame", statistic = c("std.error", "p.value"), ...
    )
    figures <- c("Num.Obs.", "R2", "AIC", "BIC", "Log.Lik.")
    table[table$part == "estimates" | table$term %in% figures, ]
  }
  expect_cells <- function(fit, peer, ...) {
    expect_equal(cells(fit, ...), cells(peer, ...), ignore_attr = TRUE)
  }
  for (vcov in list(NULL, "HC3", sandwich::vcovHC)) {
    expect_cells(fit_linear(y ~ x * g, d), lm(y ~ x * g, d), vcov = vcov)
  }
  fit <- fit_linear(event ~ x + g, d, family = "binomial")
  peer <- glm(event ~ x + g, binomial, d)
  expect_cells(fit, peer, exponentiate = TRUE)
  expect_cells(fit, peer, vcov = ~id)
  d <- labelled_data()
  expect_cells(fit_linear(y ~ x * g, d), lm(y ~ x * g, d), coef_rename = TRUE)
})

test_that("modelsummary shows the tests of tidy(), and none for a fit that selected", {
  d <- peer_data()
  set.seed(1)
  lasso <- fit_lasso(y ~ x + g + z, d)
  columns <- c("estimate", "std.error", "p.value", "conf.low", "conf.high")
  for (model in list(refit(lasso), fit_linear(y ~ x, d, groups = id), cox_pair()$fit)) {
    found <- modelsummary::get_estimates(model)
    expect_equal(found[columns], tidy(model)[columns], ignore_attr = TRUE)
    expect_equal(modelsummary::get_gof(model)$nobs, 120)
  }
  expect_true(all(is.na(modelsummary::get_estimates(lasso)[columns[-1]])))
  expect_equal(ncol(modelsummary::modelsummary(list(lasso, refit(lasso)), "data.frame")), 5)
  classes <- modelsummary::modelsummary(class_pair()$fit, "data.frame", shape = term ~ response)
  expect_equal(sum(grepl("mid|high", names(classes))), 2)
})
