# Data with factors, a rare level that only the last rows have, weights, groups and gaps.
chunk_frame <- function(rows = 1200, seed = 1) {
  withr::local_seed(seed)
  data <- data.frame(
    a = rnorm(rows), b = runif(rows, 1, 9), c = rnorm(rows), d = rnorm(rows),
    g = sample(c("p", "q", "r"), rows, TRUE), two = runif(rows) > 0.5,
    w = rexp(rows) + 0.1, id = sample(40, rows, TRUE), exposure = runif(rows, 1, 3)
  )
  data$c <- data$c + 0.8 * data$a
  data$g[rows - 0:29] <- "last"
  link <- 0.5 * data$a - 0.1 * data$b + 0.4 * (data$g == "q") + 0.3 * data$a * data$two
  data$y <- 3 * link + rnorm(rows) * (1 + abs(data$d)) + rnorm(40)[data$id]
  data$event <- ifelse(runif(rows) < plogis(link), "yes", "no")
  data$count <- rpois(rows, data$exposure * exp(link))
  data$a[c(3, 500)] <- NA
  data$y[c(7, 900)] <- NA
  data$w[c(11, 700)] <- 0
  data
}

# Uneven pieces of a data frame, in order.
in_chunks <- function(data, count = 4) {
  ends <- round(nrow(data) * (seq_len(count) / count)^1.3)
  chunks(unname(split(data, findInterval(seq_len(nrow(data)), ends + 1))), identity)
}

# A learner's fit on chunks and its fit in memory, on the same folds.
fit_both <- function(learner, formula, data, ..., folds = rep_len(c(1:5, 3:1), nrow(data))) {
  arguments <- rlang::enexprs(...)
  if ("folds" %in% names(formals(learner))) arguments$folds <- folds
  lapply(list(chunks = in_chunks(data), memory = data), function(data) {
    suppressMessages(rlang::inject(learner(formula, data, !!!arguments)))
  })
}

expect_same <- function(fits, read, tolerance = 1e-8) {
  expect_equal(read(fits$chunks), read(fits$memory), tolerance = tolerance)
}
