# The peers' numbers are from clubSandwich's coef_test(vcov = "CR2"), brglm2's mean bias reduction
# and mice's pool(), on the data of peer_data().

peer_data <- function() {
  d <- mixed_data(60)
  d$id <- rep(1:8, c(2, 3, 5, 6, 8, 10, 12, 14))
  d$separated <- ifelse(d$g == "c", 1, d$event)
  d$zeros <- ifelse(d$g == "c", 0, d$count)
  d$class <- cut(d$y + 2 * sin(1:60), c(-Inf, -0.5, 1, Inf), c("p", "q", "r"))
  d
}

all_terms <- function(formula, data, ..., options = list()) {
  fit <- suppressMessages(fit_lasso(formula, data, lambda = 0.1, ...))
  do.call(refit, c(list(fit, terms = TRUE), options))
}

expect_peer <- function(found, expected) expect_lt(max(abs(found / expected - 1)), 1e-6)

test_that("errors and degrees of freedom equal clubSandwich's", {
  d <- peer_data()
  errors <- function(...) with(all_terms(...), c(table$std.error, df))
  for_each_width(function() {
    expect_peer(errors(y ~ a + b + g, d), c(
      0.153243608, 0.0498148206, 0.33316373, 0.335831178, 17.5332323, 26.8191105, 35.7304394,
      36.3610703
    ))
    expect_peer(errors(y ~ a + b + g, d, groups = id), c(
      0.0939599092, 0.0376501621, 0.511147752, 0.387966457, 4.91161852, 4.87839402, 5.41140803,
      5.16519442
    ))
  })
  # With inverse_var = TRUE, as the weights are precisions.
  expect_peer(errors(y ~ a + b + g, d, weights = w), c(
    0.149576565, 0.0519221126, 0.342732334, 0.321952961, 15.6068906, 23.3471381, 30.5009933,
    30.4857743
  ))
  expect_peer(errors(count ~ a + b + g, d, family = "poisson"), c(
    0.0953871221, 0.0280832653, 0.236844252, 0.322027911, 17.13941, 20.5978117, 20.0822382,
    27.1516876
  ))
})

# CR2 and its degrees of freedom as they are defined, with matrices of rows by rows.
sandwich_forms <- function(x, id, j) {
  eta <- solve(crossprod(x), t(x))[j, ]
  spare <- diag(nrow(x)) - x %*% solve(crossprod(x), t(x))
  vapply(unique(id), function(group) {
    rows <- id == group
    axes <- eigen(spare[rows, rows], symmetric = TRUE)
    inverse <- ifelse(axes$values > 1e-9, 1 / sqrt(abs(axes$values)), 0)
    spare[, rows, drop = FALSE] %*% axes$vectors %*% (inverse * crossprod(axes$vectors, eta[rows]))
  }, x[, 1])
}

plain_sandwich <- function(x, y, id, j) {
  forms <- sandwich_forms(x, id, j)
  c(sqrt(sum(crossprod(forms, y)^2)), sum(forms^2)^2 / sum(crossprod(forms)^2))
}

test_that("every route to the sandwich equals its definition", {
  withr::local_seed(1)
  cases <- list(
    list(n = 90, p = 40, id = 1:90), list(n = 90, p = 3, id = 1:90),
    list(n = 90, p = 6, id = sample(25, 90, TRUE)), list(n = 90, p = 2, id = rep(1:3, 30))
  )
  for (case in cases) {
    x <- correlated_matrix(case$n, case$p)
    y <- rnorm(case$n) * exp(x[, 1])
    robust <- fit_linear(x, y, groups = case$id, se = "robust")
    table <- tidy(robust)
    for (j in 1:3) {
      expected <- plain_sandwich(cbind(1, x), y, case$id, j)
      expect_peer(table$std.error[j], expected[1])
      expect_peer(table$p.value[j], 2 * pt(-abs(table$statistic[j]), expected[2]))
    }
    expect_equal(sqrt(diag(vcov(robust))), table$std.error, ignore_attr = TRUE)
  }
})

test_that("where groups share noise and columns are many, errors and df allow for it", {
  withr::local_seed(1)
  id <- rep(1:10, 4:13 * 2)
  x <- correlated_matrix(170, 12) + correlated_matrix(10, 12)[id, ]
  y <- 2 * rnorm(10)[id] + rnorm(170)
  design <- cbind(1, x)
  eta <- solve(crossprod(design), t(design))
  spare <- diag(170) - design %*% eta
  same <- outer(id, id, `==`) + 0
  moments <- matrix(c(157, rep(sum(spare * same), 2), sum((spare %*% same) * (same %*% spare))), 2)
  r <- drop(spare %*% y)
  parts <- solve(moments, c(sum(r^2), sum(rowsum(r, id)^2)))
  noise <- diag(170) + parts[2] / parts[1] * same
  forms <- sandwich_forms(design, id, 2)
  form <- crossprod(forms, noise %*% forms)
  bias <- sum(diag(form)) / drop(eta[2, ] %*% noise %*% eta[2, ])
  expect_lt(bias, 0.8)
  result <- refit(fit_lasso(x, y, groups = id, lambda = 1), terms = "x1")
  expect_peer(result$table$std.error, sqrt(sum(crossprod(forms, y)^2) / bias))
  expect_peer(result$df, sum(diag(form))^2 / sum(form^2))
})

test_that("with many rows, the degrees of freedom are a close lower bound", {
  withr::local_seed(1)
  x <- correlated_matrix(1200, 45)
  y <- rnorm(1200)
  basis <- qr.Q(qr(cbind(1, x)))
  eta <- solve(crossprod(cbind(1, x)), t(cbind(1, x)))[2, ]
  h <- rowSums(basis^2)
  a <- eta^2 / (1 - h)
  exact <- sum(eta^2)^2 / (sum(a^2 * (1 - 2 * h)) + sum(crossprod(basis, a * basis)^2))
  share <- refit(fit_lasso(x, y, lambda = 1), terms = "x1")$df / exact
  expect_true(share < 1 && share > 0.95)
})

test_that("Firth's estimates equal brglm2's, separated or not", {
  d <- peer_data()
  estimates <- function(...) with(all_terms(...)$table, c(estimate, std.error))
  expect_peer(estimates(event ~ a + b + g, d, family = "binomial"), c(
    0.87809696, -0.150158667, 0.429436565, 0.225282269, 0.365935579, 0.112309141, 0.702954,
    0.688447895
  ))
  expect_peer(estimates(separated ~ a + b + g, d, family = "binomial", weights = w), c(
    0.265481605, -0.0529405495, 0.779743242, 4.59273687, 0.26525067, 0.088289745, 0.452883892,
    1.44597222
  ))
  classical <- list(se = "classical")
  expect_peer(estimates(zeros ~ a + b + g, d, family = "poisson", options = classical), c(
    0.560491439, -0.164962308, 1.08815095, -4.25257617, 0.112822431, 0.0329465092, 0.190290993,
    1.41969899
  ))
  expect_peer(estimates(class ~ a + g, d), c(
    -0.115664274, -0.391071602, -0.691445017, 0.214957129, 0.942364497, -0.487230167, 0.405190034,
    0.921433781, 0.787178234, 0.376660293, 0.793024691, 0.76952905
  ))
})

test_that("a separated level's robust error is no smaller than the model's own", {
  d <- peer_data()
  expect_peer(all_terms(zeros ~ a + b + g, d, family = "poisson")$table$std.error[4], 1.41969899)
  grouped <- all_terms(separated ~ a + g, d, family = "binomial", groups = id)
  expect_gt(grouped$table$std.error[3], 1.4)
})

test_that("pooling equals mice's, and a mids is read as its completed frames", {
  d <- peer_data()[c("y", "a", "b", "g")]
  frames <- lapply(1:4, function(k) transform(d, a = replace(a, 1:15, sin(k * 1:15))))
  d$a[1:15] <- NA
  pooled <- function(imputations, na) {
    all_terms(y ~ ., d, na = na, options = list(imputations = imputations, se = "classical"))
  }
  result <- pooled(frames, "impute")
  expect_peer(c(result$table$estimate, result$table$std.error, result$df), c(
    0.325299962, -0.161195557, 0.965892541, -0.226459069, 0.197369828, 0.0523814322, 0.333851713,
    0.337871348, 23.4627481, 52.4053674, 50.6689419, 49.111846
  ))
  expect_output(print(result), "60 rows, pooling 4")
  drawn <- as.data.frame(vapply(frames, function(frame) frame$a[1:15], numeric(15)))
  mids <- structure(list(data = d, m = 4, where = is.na(d), imp = list(a = drawn)), class = "mids")
  expect_equal(tidy(pooled(mids, "omit")), tidy(result))

  expect_honest_error(pooled(frames[[1]], "omit"), "list of completed")
  expect_honest_error(pooled(frames[1], "omit"), "at least 2")
  expect_honest_error(pooled(list(frames[[1]], d), "omit"), "still lacks")
  expect_honest_error(pooled(lapply(frames, head), "omit"), "60 rows")
  expect_honest_error(pooled(lapply(frames, `[`, -2), "omit"), "lacks the column")
  expect_honest_error(pooled(list(frames[[1]], frames[[2]][60:1, ]), "omit"), "same order")
})

test_that("no test treats a filled-in value as observed", {
  d <- peer_data()
  d$a[1:15] <- NA
  fit <- fit_lasso(y ~ a + b + g, d, na = "impute", lambda = 0.01)
  complete <- fit_lasso(y ~ a + b + g, d[-(1:15), ], lambda = 0.01)
  for (method in c("adjusted", "naive")) {
    expect_equal(tidy(refit(fit, method)), tidy(refit(complete, method)))
  }
  expect_output(print(refit(fit)), "45 complete rows")
  expect_equal(nobs(refit(fit, "randomize")), 45)
  expect_honest_error(refit(fit, "conditional"), "filled in")
  new <- transform(mixed_data(40, 2), a = replace(a, 1:5, NA))
  expect_equal(nobs(suppressMessages(refit(fit, newdata = new))), 35)

  linear <- fit_linear(y ~ a + b + g, d, na = "impute")
  peer <- lm(y ~ a + b + g, d)
  expect_equal(confint(slim(linear)), confint(peer))
  expect_equal(vcov(linear), vcov(peer))
  expect_equal(glance(linear)$statistic, summary(peer)$fstatistic[[1]])
  expect_output(print(summary(linear)), "45 complete rows")

  d$b[16:60] <- NA
  expect_honest_error(refit(fit_lasso(y ~ a + b, d, na = "impute")), "imputations")
  expect_true(all(is.na(tidy(fit_linear(y ~ a + b, d, na = "impute"))$p.value)))
})

test_that("whole-number weights count observations", {
  d <- peer_data()
  long <- d[rep(1:60, d$w), ]
  cases <- list(binomial = event ~ a + g, poisson = count ~ a + g, multinomial = class ~ a + g)
  for (family in names(cases)) {
    formula <- cases[[family]]
    counted <- all_terms(formula, d, family = family, weights = w)
    expect_equal(tidy(counted), tidy(all_terms(formula, long, family = family)), tolerance = 1e-6)
    expect_equal(
      tidy(fit_linear(formula, d, family = family, weights = w, se = "robust")),
      tidy(fit_linear(formula, long, family = family, se = "robust")), tolerance = 1e-6
    )
  }
  expect_output(print(counted), "counts of")
})

test_that("the scale of sampling weights changes no test and no information criterion", {
  d <- peer_data()
  for (family in c("binomial", "poisson")) {
    formula <- if (family == "binomial") event ~ a + b + g else count ~ a + b + g
    results <- lapply(c(0.01, 1000), function(scale) {
      weights <- scale * d$exposure^3
      linear <- fit_linear(formula, d, family = family, weights = weights)
      steps <- fit_stepwise(formula, d, family = family, weights = weights, criterion = "aic")
      expect_output(print(steps), "sampling weights")
      list(
        tidy(linear), glance(linear), BIC(linear), tuning(steps), AIC(steps), tidy(refit(steps)),
        tidy(refit(steps, "naive"))
      )
    })
    expect_equal(results[[1]], results[[2]], tolerance = 1e-6)
  }
})

test_that("fit_linear() clusters on its groups, unless told not to", {
  d <- peer_data()
  fit <- fit_linear(y ~ a + b + g, d, groups = id)
  errors <- tidy(slim(fit))$std.error
  expect_peer(errors[-1], c(0.0939599092, 0.0376501621, 0.511147752, 0.387966457))
  expect_equal(glance(fit)$p.value, 4 * min(tidy(fit)$p.value[-1]))
  expect_output(print(summary(fit)), "clustered on 8 groups")
  ends <- predict(fit, d[1:3, ], interval = "confidence")
  x <- model.matrix(~ a + b + g, d)[1:3, ]
  ratios <- (ends[, "upr"] - ends[, "fit"]) / unname(sqrt(rowSums((x %*% vcov(fit)) * x)))
  expect_equal(ratios, rep(qt(0.975, 5), 3), tolerance = 0.05)
  expect_equal(
    confint(fit_linear(y ~ a + g, d, groups = id, se = "classical")), confint(lm(y ~ a + g, d))
  )
  within <- tidy(fit_linear(y ~ a + factor(id), d, groups = d$id))
  expected <- plain_sandwich(model.matrix(~ a + factor(id), d), d$y, d$id, 2)
  expect_peer(within$std.error[2], expected[1])
  expect_true(all(is.na(within$p.value[-2])))
  expect_honest_error(fit_linear(y ~ a, d, se = "HC3"), "robust")
})

test_that("two classes get the same sandwich from either family", {
  d <- peer_data()
  tables <- lapply(c("binomial", "multinomial"), function(family) {
    tidy(fit_linear(event ~ a + g, d, family = family, groups = id))
  })
  expect_equal(tables[[2]][-1], tables[[1]], tolerance = 1e-6)
})
