# Default calls of the penalised learners against cv.glmnet's, on random workloads: the same folds,
# each package's own lambdas and stopping, one thread, AVX2 width.
#
#   Rscript bench/penalized-sweep.R SEED [PATTERN ...]
#
# If HONESTFIT_BENCH_CACHE names a folder, glmnet's results are kept there between runs.
source("bench/common.R")
invisible(honestfit:::limit_vector_width(32))

arguments <- commandArgs(trailingOnly = TRUE)
seed <- as.integer(c(arguments, 1)[1])
test_rows <- 2000

log_uniform <- function(low, high) exp(stats::runif(1, log(low), log(high)))

draw_shape <- function(shape, is_sparse) {
  size <- switch(shape,
    tall = c(log_uniform(1000, 8000), log_uniform(20, 200)),
    square = log_uniform(200, 700) * c(1, log_uniform(0.5, 2)),
    wide = c(log_uniform(60, 300), log_uniform(1000, 8000))
  )
  round(size * if (is_sparse) c(2, 1.5) else 1)
}

draw_columns <- function(n, p, columns) {
  if (columns == "AR(1)") {
    return(correlated_matrix(n, p, stats::runif(1, 0, 0.9)))
  }
  count <- sample(2:8, 1)
  shared <- matrix(stats::rnorm(n * count), n) %*% matrix(stats::rnorm(count * p), count)
  shared * log_uniform(0.5, 2) / sqrt(count) + stats::rnorm(n * p)
}

draw_outcome <- function(x, family, signal) {
  strength <- c(weak = 0.7, strong = 2, separable = 10)[[signal]]
  used <- min(ncol(x), round(log_uniform(5, 40)))
  link <- function() {
    drop(scale(as.vector(x[, sample(ncol(x), used)] %*% stats::rnorm(used)))) * strength
  }
  n <- nrow(x)
  switch(family,
    gaussian = link() + stats::rnorm(n),
    binomial = factor(stats::rbinom(n, 1, stats::plogis(link()))),
    poisson = stats::rpois(n, strength^2 * exp(pmin(link() / strength, 4) / 2)),
    multinomial = {
      links <- replicate(sample(3:5, 1), link())
      factor(max.col(links - log(stats::rexp(length(links)))))
    }
  )
}

# The last `test_rows` rows are for testing.
draw_data <- function(n, p, family, signal, columns, density = 1) {
  x <- draw_columns(n + test_rows, p, columns)
  if (density < 1) {
    x <- Matrix::Matrix(x * (stats::runif(length(x)) < density), sparse = TRUE)
  }
  y <- draw_outcome(x, family, signal)
  rows <- seq_len(n)
  list(x = x[rows, ], y = y[rows], test_x = x[-rows, ], test_y = y[-rows], family = family)
}

split_real <- function(x, y, family, test = sample(nrow(x), nrow(x) %/% 4)) {
  list(x = x[-test, ], y = y[-test], test_x = x[test, ], test_y = y[test], family = family)
}

test_deviance <- function(means, data) {
  y <- data$test_y
  means <- drop(means)
  if (data$family == "binomial" && !is.matrix(means)) means <- cbind(1 - means, means)
  mean(switch(data$family,
    gaussian = (y - means)^2,
    poisson = stats::poisson()$dev.resids(y, means, 1),
    -2 * log(pmax(means[cbind(seq_along(y), as.integer(y))], 1e-15))
  ))
}

run_peer <- function(key, data, alpha, ids) {
  folder <- Sys.getenv("HONESTFIT_BENCH_CACHE")
  file <- file.path(folder, paste0(gsub("\\W+", "-", key), ".rds"))
  if (nzchar(folder) && file.exists(file)) {
    return(readRDS(file))
  }
  run <- function() {
    suppressWarnings(
      glmnet::cv.glmnet(data$x, data$y, family = data$family, alpha = alpha, foldid = ids)
    )
  }
  time <- sum(system.time(fit <- run())[c("user.self", "sys.self")])
  means <- stats::predict(fit, data$test_x, s = "lambda.min", type = "response")
  peer <- list(time = if (time < 1) seconds(run) else time, error = test_deviance(means, data))
  if (nzchar(folder)) saveRDS(peer, file)
  peer
}

results <- NULL

# `data` is not evaluated unless the row is wanted.
run_row <- function(name, data, alpha, row_seed = seed) {
  name <- paste0(name, ", alpha ", alpha)
  if (length(arguments) > 1 && !any(vapply(arguments[-1], grepl, NA, name))) {
    return(invisible())
  }
  set.seed(row_seed)
  ids <- sample(rep_len(1:10, nrow(data$x)))
  peer <- run_peer(paste(name, row_seed), data, alpha, ids)
  run <- function() fit_enet(data$x, data$y, family = data$family, alpha = alpha, folds = ids)
  time <- sum(system.time(fit <- run())[c("user.self", "sys.self")])
  if (time < 0.5) time <- seconds(run)
  type <- if (is.factor(data$y)) "prob" else "response"
  error <- test_deviance(stats::predict(fit, data$test_x, type = type), data) / peer$error
  cat(sprintf(
    "%-72s peer %7.3f s  ours %6.3f s  %5.1fx  error %.3f  lambda %d of %d\n", name, peer$time,
    time, peer$time / time, error, which(tuning(fit)$chosen), nrow(tuning(fit))
  ))
  results <<- rbind(results, data.frame(name, ratio = peer$time / time, error))
}

summarise <- function(title) {
  if (is.null(results)) {
    return(invisible())
  }
  average <- function(values) exp(mean(log(values)))
  cat(sprintf(
    "%s: %d calls, %.1fx in geometric mean (target 7x), worst %.1fx (2x); test error %.3f\n\n",
    title, nrow(results), average(results$ratio), min(results$ratio), average(results$error)
  ))
  results <<- NULL
}

invisible(loadNamespace("glmnet"))
set.seed(seed)
design <- expand.grid(
  alpha = c(0, 0.1, 0.5, 1), shape = c("tall", "square", "wide"),
  family = c("gaussian", "binomial", "poisson", "multinomial"), stringsAsFactors = FALSE
)
deal <- function(values) sample(rep_len(values, nrow(design)))
design$signal <- deal(c("weak", "strong", "separable"))
design$columns <- deal(c("AR(1)", "factors"))
design$is_sparse <- deal(c(FALSE, FALSE, TRUE))
design$seed <- sample.int(1e6, nrow(design))
for (row in split(design, seq_len(nrow(design)))) {
  set.seed(row$seed)
  size <- draw_shape(row$shape, row$is_sparse)
  density <- if (row$is_sparse) log_uniform(0.02, 0.15) else 1
  name <- sprintf(
    "%s %s %d x %d, %s, %s%s", row$family, row$shape, size[1], size[2], row$signal, row$columns,
    if (row$is_sparse) ", sparse" else ""
  )
  run_row(
    name, draw_data(size[1], size[2], row$family, row$signal, row$columns, density), row$alpha,
    row$seed
  )
}
summarise("Random workloads")

khan <- function() {
  x <- rbind(ISLR2::Khan$xtrain, ISLR2::Khan$xtest)
  split_real(x, factor(c(ISLR2::Khan$ytrain, ISLR2::Khan$ytest)), "multinomial", 64:83)
}
by_formula <- function(formula, data, family) {
  frame <- stats::model.frame(formula, data)
  split_real(stats::model.matrix(formula, frame)[, -1], frame[[1]], family)
}
for (alpha in c(1, 0.5, 0)) {
  run_row("real: Khan", khan(), alpha)
  run_row("real: Hitters", by_formula(Salary ~ ., ISLR2::Hitters, "gaussian"), alpha)
  run_row("real: credit_data", by_formula(Status ~ ., modeldata::credit_data, "binomial"), alpha)
  run_row("real: meats", by_formula(fat ~ . - water - protein, modeldata::meats, "gaussian"), alpha)
  run_row("real: Bikeshare", by_formula(
    bikers ~ mnth + hr + workingday + temp + weathersit, ISLR2::Bikeshare, "poisson"
  ), alpha)
}
summarise("Real data")

hard <- function(n, p, family) draw_data(n, p, family, "strong", "AR(1)")
run_row("hard: 200 x 10,000", hard(200, 10000, "gaussian"), 0.1)
run_row("hard: 300 x 1,500", hard(300, 1500, "gaussian"), 0.1)
run_row("hard: classes 600 x 300", hard(600, 300, "multinomial"), 0.1)
run_row("hard: classes 600 x 300", hard(600, 300, "multinomial"), 0.5)
run_row("hard: 2,000 x 3,000", hard(2000, 3000, "gaussian"), 1)
summarise("Hard workloads")
