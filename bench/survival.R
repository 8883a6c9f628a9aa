# Default calls of the Cox learners against cv.glmnet's and coxph's: the same folds and rule for
# ties (glmnet has Efron's from version 5), one thread, AVX2 width. Needs glmnet and survival.
#
# If HONESTFIT_BENCH_CACHE names a folder, glmnet's results are kept there between runs.
source("bench/common.R")
invisible(honestfit:::limit_vector_width(32))

# Twenty signals, about a third censored, and times rounded up to a hundredth of the typical one.
# The test rows number 1,000.
simulate_times <- function(n, p, density = 1) {
  set.seed(1)
  x <- correlated_matrix(n + 1000, p)
  if (density < 1) x <- Matrix::Matrix(x * (stats::runif(length(x)) < density), sparse = TRUE)
  link <- drop(scale(as.vector(x[, sample(p, 20)] %*% stats::rnorm(20))))
  event <- stats::rexp(n + 1000, exp(link))
  censoring <- stats::rexp(n + 1000, 0.4)
  y <- survival::Surv(ceiling(100 * pmin(event, censoring)), event < censoring)
  rows <- seq_len(n)
  list(
    x = x[rows, ], y = y[rows], test_x = x[-rows, ], test_y = y[-rows],
    ids = sample(rep_len(1:10, n))
  )
}

test_deviance <- function(link, data) {
  -2 * survival::coxph(data$test_y ~ offset(as.vector(link)))$loglik
}

has_efron <- "cox.ties" %in% names(formals(glmnet::glmnet))

run_glmnet <- function(name, data, alpha) {
  folder <- Sys.getenv("HONESTFIT_BENCH_CACHE")
  file <- file.path(folder, gsub("\\W+", "-", paste(name, utils::packageVersion("glmnet"))))
  if (nzchar(folder) && file.exists(file)) {
    return(readRDS(file))
  }
  arguments <- list(data$x, data$y, family = "cox", alpha = alpha, foldid = data$ids)
  if (has_efron) arguments$cox.ties <- "efron"
  time <- system.time(fit <- suppressWarnings(do.call(glmnet::cv.glmnet, arguments)))
  peer <- list(
    time = sum(time[c("user.self", "sys.self")]),
    error = test_deviance(stats::predict(fit, data$test_x, s = "lambda.min"), data)
  )
  if (nzchar(folder)) saveRDS(peer, file)
  peer
}

compare_paths <- function(name, target, data, alpha = 1) {
  if (!wanted(name)) {
    return(invisible())
  }
  peer <- run_glmnet(name, data, alpha)
  ties <- if (has_efron) "efron" else "breslow"
  run <- function() fit_enet(data$x, data$y, alpha = alpha, folds = data$ids, ties = ties)
  error <- test_deviance(stats::predict(run(), data$test_x, type = "link"), data) / peer$error
  report(name, peer$time, seconds(run), target, sprintf("test deviance %.4f of the peer's", error))
}

compare_paths("Cox lasso, tall, 5000 x 100", 6, simulate_times(5000, 100))
compare_paths("Cox lasso, wide, 250 x 8000", 20, simulate_times(250, 8000))
compare_paths("Cox ridge, 2000 x 200", 2, simulate_times(2000, 200), alpha = 0)
compare_paths("Cox lasso, sparse, 2000 x 500", 2, simulate_times(2000, 500, density = 0.05))

name <- "Cox regression, 5000 x 100"
if (wanted(name)) {
  simulated <- simulate_times(5000, 100)
  data <- data.frame(simulated$x, y = simulated$y)
  peer <- function() survival::coxph(y ~ ., data)
  ours <- function() fit_linear(y ~ ., data)
  stopifnot(
    all.equal(coef(ours()), coef(peer()), tolerance = 1e-6),
    all.equal(vcov(ours()), vcov(peer()), tolerance = 1e-6)
  )
  report(name, seconds(peer), seconds(ours), 5)
}
