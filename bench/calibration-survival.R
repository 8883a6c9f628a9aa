# The survival rows of the calibration grid.

# Exponential times, censored at random so that about this `share` of the rows is.
censored <- function(share) {
  function(link, drawn) {
    times <- stats::rexp(length(link), exp(link))
    excess <- function(rate) mean(exp(rate) / (exp(rate) + exp(link))) - share
    ends <- stats::rexp(length(link), exp(stats::uniroot(excess, c(-20, 20))$root))
    list(cbind(time = pmin(times, ends), status = times <= ends), groups = drawn$id)
  }
}

survival_design <- function(n, p, size) {
  function() {
    x <- correlated_matrix(n, p)
    list(data = x, x = x, effects = five_signals(p, size))
  }
}

survival_scenarios <- local({
  shapes <- list(c(120, 20, 0.5, 400), c(300, 20, 0.3, 300), c(200, 500, 0.6, 150))
  shares <- c(`a third` = 1 / 3, `two thirds` = 2 / 3)
  do.call(c, lapply(shapes, function(shape) {
    unname(Map(function(share, name) {
      scenario(
        sprintf("%d x %d", shape[1], shape[2]), paste("survival,", name, "censored"), shape[4],
        on_design(survival_design(shape[1], shape[2], shape[3]), censored(share))
      )
    }, shares, names(shares)))
  }))
})
