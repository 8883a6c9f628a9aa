# The worth of the terms `known` for one `row`, by the tree's own sample.
tree_worth <- function(tree, x, weights, leaf_values, row, known) {
  worth <- function(link, rows) {
    if (link < 0L) {
      return(leaf_values[rows[1L], ])
    }
    fields <- tree[[1L]][3L * link + 2:4]
    column <- fields[1L] %% 2^30 + 1L
    left <- goes_left(tree, link + 1L, x[[column]][rows])
    share <- sum(weights[rows[left]]) / sum(weights[rows])
    if (column %in% known) share <- goes_left(tree, link + 1L, row[[column]])
    share * worth(fields[2L], rows[left]) + (1 - share) * worth(fields[3L], rows[!left])
  }
  worth(tree[[1L]][1L], which(weights > 0))
}

# A matrix of outputs by players, from the definition.
shapley_by_definition <- function(count, worth) {
  sets <- lapply(
    seq_len(2^count) - 1L, function(set) which(bitwAnd(set, 2^(seq_len(count) - 1)) > 0)
  )
  worths <- do.call(cbind, lapply(sets, worth))
  sapply(seq_len(count), function(j) {
    without <- which(!vapply(sets, function(set) j %in% set, NA))
    weights <- 1 / (count * choose(count - 1, lengths(sets[without])))
    (worths[, without + 2^(j - 1), drop = FALSE] - worths[, without, drop = FALSE]) %*% weights
  })
}

test_that("a forest's and a tree's values are those of the definition, at every width", {
  withr::local_seed(1)
  x <- awkward_predictors(70)[c("smooth", "zeros", "huge", "group", "flag")]
  for (classes in c(0L, 3L)) {
    y <- awkward_outcome(x, classes)
    gaps <- with_gaps(x, y)
    weights <- runif(70)
    forest <- fit_forest(gaps, y, trees = 2, min_split = 4)
    tree <- fit_tree(gaps, y, cost = 0, min_split = 4, min_leaf = 1, weights = weights)
    respond <- function(fit) as.matrix(predict(fit, gaps, if (classes > 0L) "prob"))
    parts <- list(
      lapply(1:2, function(t) {
        list(forest$model$trees[[t]], gaps, tree_bag(forest, t)$draws, respond(one_tree(forest, t)))
      }),
      list(list(tree$model$trees[[1L]], gaps, weights, respond(tree)))
    )
    for (k in 1:2) {
      expected <- shapley_by_definition(5L, function(known) {
        worths <- lapply(
          parts[[k]], function(part) do.call(tree_worth, c(part, list(gaps[67, ], known)))
        )
        Reduce(`+`, worths) / length(worths)
      })
      for_each_width(function() {
        found <- contributions(list(forest, tree)[[k]], gaps)
        found <- if (classes > 0L) t(sapply(found, function(part) part[67, ])) else found[67, ]
        expect_equal(found, expected, ignore_attr = TRUE, tolerance = 1e-10)
      })
    }
  }
})

test_that("contributions add up to the prediction", {
  withr::local_seed(2)
  data <- cbind(friedman_data(300), g = gl(4, 75), w = runif(300), status = rbinom(300, 1, 0.7))
  data[c("two", "three")] <- list(cut(data$y, 2L), cut(data$y, 3L))
  new <- transform(data[1:70, ], g = replace(as.character(g), 2L, "new"))
  grow <- function(outcome, ...) {
    fit_forest(reformulate(c("poly(a, 2)", "b", "c", "g"), str2lang(outcome)), data, trees = 8, ...)
  }
  cases <- list(
    response = grow("y"), response = grow("y", weights = w), response = grow("y", max_depth = 0),
    response = grow("two", split = "entropy"), response = grow("two", class_weights = 1:2),
    prob = grow("three", weights = w, class_weights = "balanced"),
    prob = grow("three", sample_fraction = "balanced"), link = grow("Surv(exp(y), status)"),
    link = fit_linear(y ~ a * g + offset(b), data, weights = w),
    link = fit_linear(two ~ a + g, data),
    link = fit_lasso(three ~ a + b + g, data, lambda = 0.01),
    link = fit_linear(Surv(exp(y), status) ~ a + b, data)
  )
  for (i in seq_along(cases)) {
    found <- quietly(contributions(cases[[i]], new))
    total <- function(part) rowSums(part) + attr(part, "baseline")
    totals <- if (is.list(found)) sapply(found, total) else total(found)
    expect_equal(totals, quietly(predict(cases[[i]], new, names(cases)[i])), ignore_attr = TRUE)
  }
})

test_that("a linear fit's contributions are lm's centred terms", {
  formula <- mpg ~ wt + factor(cyl) + poly(hp, 2)
  expected <- predict(lm(formula, mtcars), type = "terms")
  found <- contributions(fit_linear(formula, mtcars))
  expect_equal(found[, ], expected[, ])
  expect_equal(attr(found, "baseline"), attr(expected, "constant"))
})

test_that("contributions are printed, tidied and drawn, and refused where there are none", {
  withr::local_seed(3)
  fit <- fit_forest(Ozone ~ ., airquality[!is.na(airquality$Ozone), ], trees = 10)
  found <- contributions(fit)
  expect_true(is.matrix(found))
  expect_output(print(found), "baseline of.*106 more rows")
  expect_equal(sum(tidy(found)$contribution), sum(found))
  several <- contributions(fit_tree(Species ~ ., iris, cost = 0))
  expect_identical(levels(tidy(several)$class), levels(iris$Species))
  expect_draws(autoplot(found))
  expect_draws(autoplot(found, row = 5, top = 2))
  expect_draws(autoplot(several, class = "virginica"))
  expect_honest_error(autoplot(found, row = 1000), "row")
  expect_honest_error(contributions(slim(fit), airquality), "slim")
  expect_honest_error(contributions(fit_knn(mpg ~ wt, mtcars)), "no exact")
})
