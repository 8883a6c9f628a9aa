# Linear models, steps, subsets and nearest neighbours against their peers. Every row is timed
# through both interfaces, and reports the slower. It stops if the answers differ.
# Needs lmSubsets, FNN and caret.
source("bench/common.R")
library(lmSubsets)

simulate <- function(n, p, rho = 0.5, signals = min(8, p), ratio = 1, seed = 1) {
  set.seed(seed)
  x <- correlated_matrix(n, p, rho)
  signal <- rowSums(x[, sample(p, signals), drop = FALSE])
  link <- signal / stats::sd(signal) * sqrt(ratio)
  list(x = x, link = link, y = link + stats::rnorm(n))
}

# `ours` is given the data as two arguments, and `agree` gets our result and the peer's.
compare <- function(name, target, x, y, ours, peer, agree) {
  if (!wanted(name)) {
    return(invisible())
  }
  data <- data.frame(x, y = y)
  stopifnot(isTRUE(agree(ours(x, y), peer(x, y, data))))
  times <- c(seconds(function() ours(x, y)), seconds(function() ours(y ~ ., data)))
  note <- sprintf("(x, y) %.4f s, formula %.4f s", times[1], times[2])
  report(name, seconds(function() peer(x, y, data)), max(times), target, note)
}

same <- function(a, b, tolerance = 1e-8) {
  all.equal(as.vector(a), as.vector(b), tolerance = tolerance)
}

for (shape in list(c(1e5, 100), c(2e4, 300), c(1e6, 10))) {
  d <- simulate(shape[1], shape[2])
  outcomes <- list(
    gaussian = d$y, binomial = stats::rbinom(shape[1], 1, stats::plogis(d$link)),
    poisson = stats::rpois(shape[1], exp(d$link / 2))
  )
  for (family in names(outcomes)) {
    compare(
      sprintf("linear, %s, %d x %d", family, shape[1], shape[2]), 3, d$x, outcomes[[family]],
      function(x, y) fit_linear(x, y, family = family),
      function(x, y, data) {
        if (family == "gaussian") stats::lm(y ~ ., data) else stats::glm(y ~ ., family, data)
      },
      function(a, b) same(coef(a), coef(b), 1e-6)
    )
  }
}

d <- simulate(1e5, 100)
d$x[, 100] <- d$x[, 1] + d$x[, 2]
compare(
  "linear, aliased, 100000 x 100", 3, d$x, d$y, fit_linear,
  function(x, y, data) stats::lm(y ~ ., data), function(a, b) same(coef(a), coef(b))
)

shapes <- list(c(500, 50, 0.5), c(500, 55, 0.5), c(500, 45, 0.9), c(80, 40, 0.5), c(2000, 50, 0))
for (shape in shapes) {
  d <- simulate(shape[1], shape[2], shape[3], seed = 4)
  compare(
    sprintf("subset, every size, %d x %d, rho %g", shape[1], shape[2], shape[3]), 3, d$x, d$y,
    function(x, y) fit_subset(x, y, folds = NULL),
    function(x, y, data) lmSubsets(x, y),
    function(a, b) same(tuning(a)$rss[-1], stats::na.omit(b$submodel$RSS))
  )
}

for (shape in list(c(500, 60, 1), c(500, 60, 2), c(500, 60, 3), c(1000, 80, 1))) {
  d <- simulate(shape[1], shape[2], seed = shape[3])
  compare(
    sprintf("subset, BIC, %d x %d, seed %d", shape[1], shape[2], shape[3]), 2, d$x, d$y,
    function(x, y) fit_subset(x, y, criterion = "bic"),
    function(x, y, data) lmSelect(x, y, penalty = "BIC"),
    function(a, b) same(stats::BIC(a), stats::BIC(b))
  )
}

cases <- list(list(2000, 60, "gaussian"), list(500, 40, "gaussian"), list(1000, 30, "binomial"))
for (case in cases) {
  d <- simulate(case[[1]], case[[2]])
  family <- case[[3]]
  compare(
    sprintf("steps, backward AIC, %s, %d x %d", family, case[[1]], case[[2]]), 200,
    d$x, if (family == "gaussian") d$y else as.numeric(d$y > 0),
    function(x, y) fit_stepwise(x, y, direction = "backward", criterion = "aic", family = family),
    function(x, y, data) {
      full <- if (family == "gaussian") stats::lm(y ~ ., data) else stats::glm(y ~ ., family, data)
      stats::step(full, direction = "backward", trace = 0)
    },
    function(a, b) setequal(selected_terms(a), names(coef(b))[-1])
  )
}

# FNN runs with whichever of its algorithms is faster on a sample of the queries.
for (shape in list(c(2e4, 5, 2), c(1e4, 50, 8), c(1e5, 2, 2), c(2e4, 12, 2), c(5000, 200, 8))) {
  name <- sprintf("knn, 5000 queries, %d x %d", shape[1], shape[2])
  if (!wanted(name)) next
  d <- simulate(shape[1], shape[2])
  new <- correlated_matrix(5000, shape[2])
  frame <- as.data.frame(new)
  algorithm <- names(which.min(vapply(c("kd_tree", "cover_tree", "brute"), function(algorithm) {
    system.time(FNN::knn.reg(d$x, new[1:500, ], d$y, 10, algorithm))[["user.self"]]
  }, 0)))
  compare(
    name, shape[3], d$x, d$y,
    function(x, y) {
      predict(fit_knn(x, y, k = 10, standardize = FALSE), if (is.matrix(x)) new else frame)
    },
    function(x, y, data) FNN::knn.reg(x, new, y, 10, algorithm)$pred, same
  )
}

# caret counts distances within 1e-4 as tied, so its errors agree only roughly.
for (shape in list(c(2000, 10), c(500, 5), c(3000, 30))) {
  d <- simulate(shape[1], shape[2])
  ids <- sample(rep_len(1:10, shape[1]))
  compare(
    sprintf("knn, tuning k, %d x %d", shape[1], shape[2]), 50, d$x, d$y,
    function(x, y) tuning(fit_knn(x, y, k = 1:50, folds = ids, metric = "mae"))$estimate,
    function(x, y, data) {
      training <- lapply(c(fold = 1:10), function(i) which(ids != i))
      control <- caret::trainControl("cv", index = training)
      caret::train(
        x, y, "knn",
        preProcess = c("center", "scale"), tuneGrid = data.frame(k = 1:50), trControl = control
      )$results$MAE
    },
    function(a, b) same(a, b, 1e-3)
  )
}
