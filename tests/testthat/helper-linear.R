expect_draws <- function(picture) {
  withr::local_pdf(NULL)
  testthat::expect_no_warning(testthat::expect_no_message(ggplot2::ggplotGrob(picture)))
}

# Numbers, a factor and weights, with an outcome for each family.
mixed_data <- function(n, seed = 1) {
  withr::local_seed(seed)
  d <- data.frame(
    a = rnorm(n), b = runif(n, 10, 20), g = factor(rep_len(letters[1:3], n)),
    w = sample(3, n, TRUE), exposure = runif(n, 1, 2)
  )
  link <- d$a / 2 - (d$b - 15) / 5 + (d$g == "b")
  d$y <- link + rnorm(n)
  d$event <- rbinom(n, 1, plogis(link))
  d$count <- rpois(n, d$exposure * exp(link))
  d
}

# A small selection problem with correlated columns, factors and weights, and by the seed also
# aliased columns, nested factors or interactions.
search_problem <- function(seed, n = 60) {
  withr::local_seed(seed)
  d <- as.data.frame(correlated_matrix(n, 5, runif(1, 0, 0.9)))
  d$f <- factor(sample(rep_len(1:4, n)))
  d$g <- factor(sample(rep_len(1:3, n)))
  d$w <- sample(3, n, TRUE)
  d$copy <- d$x2
  d$total <- d$x1 + d$x3
  d$coarse <- factor(c(1, 1, 2, 3)[d$f])
  d$flat <- 2
  link <- drop(as.matrix(d[1:5]) %*% (rnorm(5) * rbinom(5, 1, 0.6))) / 2 + rnorm(4, sd = 0.4)[d$f]
  d$y <- link + d$x1 * d$x2 / 3 + rnorm(n)
  d$event <- rbinom(n, 1, plogis(link))
  d$count <- rpois(n, exp(link / 2))
  terms <- list(
    c("x1", "x2", "f", "x3", "x4", "g", "x5"),
    c("x1", "copy", "x2", "x3", "total", "flat", "x4"),
    c("coarse", "x1", "x2", "f", "x4", "g"),
    c("x1", "x2", "g", "x3", "x1:x2", "x1:g", "x2:x3")
  )[[seed %% 4 + 1]]
  list(data = d, terms = terms, keep = if (seed %% 3 == 0) terms[2])
}

model_formula <- function(terms, outcome = "y") {
  reformulate(c("1", terms), outcome, env = parent.frame())
}
