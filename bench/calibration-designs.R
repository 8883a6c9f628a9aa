# The designs and errors that the calibration grids share.

# A design draws `data`, its model matrix `x`, the true `effects` of those columns and each row's
# noise `scale`.
numeric_design <- function(n, p, size) {
  function() {
    x <- correlated_matrix(n, p)
    list(data = x, x = x, effects = five_signals(p, size), scale = 1)
  }
}

five_signals <- function(p, size) replace(numeric(p), c(1, 5, 9, 13, 17), size * c(1, -1, 1, -1, 1))

true_link <- function(drawn) drop(drawn$x %*% drawn$effects)

hitters_design <- function() {
  data <- stats::na.omit(ISLR2::Hitters)[-19]
  x <- stats::model.matrix(~., data)[, -1]
  effects <- five_signals(ncol(x), 0.3) / apply(x, 2, stats::sd)
  drawn <- list(data = data, x = x, effects = effects, scale = 1)
  function() drawn
}

rare_level_design <- function(p, rare_noise) {
  sizes <- c(50, 25, 12, 5, 3, 2, 1, 1, 1)
  g <- factor(rep(letters[seq_along(sizes)], sizes))
  indicators <- stats::model.matrix(~g)[, -1]
  function() {
    x <- correlated_matrix(100, p)
    list(
      data = data.frame(x, g), x = cbind(x, indicators),
      effects = c(replace(numeric(p), c(1, 5, 9), c(0.4, -0.4, 0.4)), 1, -1, 1, 0, 1, 0, 0, 0),
      scale = ifelse(sizes[g] <= 3, rare_noise, 1), tiny = colnames(indicators)[sizes[-1] <= 3]
    )
  }
}

designs <- list(
  "A: 100 x 20" = numeric_design(100, 20, 0.4),
  "B: 200 x 50" = numeric_design(200, 50, 0.3),
  "C: 100 x 200" = numeric_design(100, 200, 0.5),
  "45 x 20" = numeric_design(45, 20, 0.6),
  "60 x 40" = numeric_design(60, 40, 0.6),
  "1000 x 20" = numeric_design(1000, 20, 0.13),
  "Hitters" = hitters_design(),
  "rare levels" = rare_level_design(10, 1),
  "noisy rare levels" = rare_level_design(10, 3),
  "noisy rare levels, 100 x 158" = rare_level_design(150, 3),
  "300 x 20" = numeric_design(300, 20, 0.3)
)

# Each draws an outcome about the link. The five kinds of noise have mean 0 and variance 1.
additive <- function(noise) function(link, drawn) link + drawn$scale * noise(length(link), drawn$x)
outcomes <- list(
  Gaussian = additive(function(n, x) stats::rnorm(n)),
  `t(3)` = additive(function(n, x) stats::rt(n, 3) / sqrt(3)),
  exponential = additive(function(n, x) stats::rexp(n) - 1),
  lognormal = additive(function(n, x) (stats::rlnorm(n) - exp(0.5)) / sqrt(exp(2) - exp(1))),
  heteroskedastic = additive(function(n, x) {
    variance <- 0.05 + rowSums(scale(x[, c(1, 3)])^4)
    stats::rnorm(n, sd = sqrt(variance / mean(variance)))
  }),
  binomial = function(link, drawn) stats::rbinom(length(link), 1, stats::plogis(link)),
  poisson = function(link, drawn) stats::rpois(length(link), exp(link))
)

# Puts `rows` into a page's table, in place of those whose first `keys` cells are the same.
update_table <- function(page, rows, keys) {
  key_of <- function(rows) {
    cells <- strsplit(rows, "|", fixed = TRUE)
    vapply(cells, function(row) toString(row[1 + seq_len(keys)]), "")
  }
  lines <- readLines(page)
  at <- match(key_of(rows), key_of(lines))
  lines[at[!is.na(at)]] <- rows[!is.na(at)]
  writeLines(c(lines, rows[is.na(at)]), page)
}
