# Linear fits beside the lm() or glm() that each must agree with.

peer_data <- function(n = 120) {
  withr::local_seed(7)
  d <- data.frame(
    x = rnorm(n), z = runif(n, 1, 3), g = gl(3, 1, n, labels = c("a", "b", "c")),
    h = sample(c("u", "v"), n, TRUE), flag = runif(n) < 0.4, w = rpois(n, 2) + 1,
    id = rep(seq_len(n / 6), each = 6)
  )
  link <- 0.6 * d$x - 0.4 * (d$g == "b") + 0.3 * d$z
  d$y <- exp(link / 3 + rnorm(n, sd = 0.3))
  d$event <- rbinom(n, 1, plogis(link))
  d$count <- rpois(n, d$z * exp(link / 2))
  d$wins <- rbinom(n, 6, plogis(link))
  d$class <- cut(link + rlogis(n), c(-Inf, 0, 1.2, Inf), c("low", "mid", "high"))
  d$time <- round(rexp(n, exp(link)), 2) + 0.01
  d$gappy <- replace(rnorm(n), c(3, 40, 41), NA)
  d$twice <- 2 * d$x
  d
}

peer_cases <- list(
  plain = list(y ~ x + z + g),
  interactions = list(y ~ x * g + h * flag),
  reordered = list(y ~ g:x + z + x),
  curves = list(log(y) ~ poly(x, 2) + splines::ns(z, 3) + g),
  weighted = list(y ~ x + g + offset(z / 10), weights = quote(w)),
  missing = list(y ~ x + gappy + g),
  aliased = list(y ~ x + twice + g + z),
  no_intercept = list(y ~ 0 + g + x),
  logistic = list(event ~ x * g + gappy, family = "binomial"),
  counted = list(event ~ x + g, family = "binomial", weights = quote(w)),
  trials = list(cbind(wins, 6 - wins) ~ x + g, family = "binomial"),
  poisson = list(count ~ x + g + offset(log(z)), family = "poisson"),
  aliased_counts = list(count ~ 0 + x + twice + g, family = "poisson", offset = quote(log(z)))
)

# Runs `test(fit, peer)` for each case.
for_each_peer <- function(test, except = NULL) {
  for (case in peer_cases[setdiff(names(peer_cases), except)]) {
    environment(case[[1]]) <- environment()
    arguments <- c(case, data = quote(peer_data()))
    fit <- suppressMessages(do.call("fit_linear", arguments))
    peer <- if (is.null(case$family)) {
      do.call("lm", arguments)
    } else {
      do.call("glm", c(arguments, list(control = list(epsilon = 1e-11))))
    }
    withCallingHandlers(test(fit, peer), error = function(error) message(deparse1(case[[1]])))
  }
}

# The same numbers under the same names.
expect_same_table <- function(ours, theirs, tolerance = 1e-5) {
  as_numbers <- function(table) as.matrix(as.data.frame(unclass(table)))
  expect_equal(dimnames(ours), dimnames(theirs))
  expect_equal(unname(as_numbers(ours)), unname(as_numbers(theirs)), tolerance = tolerance)
}
