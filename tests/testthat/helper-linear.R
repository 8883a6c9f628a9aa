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
