# Two small data sets with a known truth.
numeric_data <- function() {
  withr::local_seed(1)
  z <- data.frame(a = rnorm(40), b = rnorm(40), c = rnorm(40))
  z$y <- 3 * z$a - z$b + rnorm(40)
  z
}

factor_data <- function() {
  withr::local_seed(1)
  g <- data.frame(g = rep(c("a", "b", "c"), 20))
  g$y <- unname(c(a = 0, b = 10, c = 20)[g$g]) + rnorm(60, sd = 0.1)
  g
}

# Gaussian columns with correlation rho^|i - j|.
correlated_matrix <- function(n, p, rho = 0.5) {
  x <- matrix(rnorm(n * p), n, p, dimnames = list(NULL, paste0("x", seq_len(p))))
  for (j in seq_len(p)[-1]) x[, j] <- rho * x[, j - 1] + sqrt(1 - rho^2) * x[, j]
  x
}

expect_honest_error <- function(object, regexp = NULL) {
  testthat::expect_error(object, regexp, class = "honestfit_error")
}

# Runs `test` once for each vector width that this processor has.
for_each_width <- function(test) {
  widest <- limit_vector_width(64L)
  on.exit(limit_vector_width(widest))
  for (bytes in c(16L, 32L, 64L)[c(16L, 32L, 64L) <= widest]) {
    limit_vector_width(bytes)
    test()
  }
}

# Seeds the caller's frame, so that its folds are the same each time too.
event_data <- function(n = 200, env = parent.frame()) {
  withr::local_seed(1, .local_envir = env)
  data <- data.frame(a = rnorm(n), b = rnorm(n))
  data$y <- runif(n) < plogis(data$a - data$b / 2 - 0.5)
  data
}
