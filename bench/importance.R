# How often importance's p-values fall below 0.05, for terms of known roles. Every fit is a default
# forest of 200 trees, but for the last two designs. Arguments choose the designs.
source("bench/common.R")
source("bench/forest-sets.R")

near <- function(x) 0.9 * x + sqrt(0.19) * rnorm(length(x))

# A name's first word is its role.
with_bystanders <- function(n, classes = FALSE) {
  data <- data.frame(signal.1 = rnorm(n), signal.2 = rnorm(n), signal.3 = rnorm(n))
  y <- data$signal.1 + data$signal.2 + 1.5 * sin(2 * data$signal.3)
  data[c("bystander.1", "bystander.2")] <- lapply(data[1:2], near)
  data$bystander.factor <- cut(near(data$signal.1), c(-Inf, -1:1, Inf))
  data[paste0("noise.", 1:3)] <- list(rnorm(n), rexp(n), factor(sample(6, n, TRUE)))
  cbind(data, y = if (classes) factor(y + rnorm(n, sd = 0.5) > 0) else y + rnorm(n))
}

# Real predictors, and an outcome made from two of them.
on_real <- function(data, signals, n = 400) {
  data <- droplevels(data[sample.int(nrow(data), min(n, nrow(data))), names(data) != "y"])
  y <- rowSums(scale(vapply(data[signals], rank, numeric(nrow(data))))) + rnorm(nrow(data))
  role <- ifelse(vapply(data, is.factor, NA), "null_factor", "null")
  names(data) <- paste0(replace(role, names(data) %in% signals, "signal"), ".", names(data))
  cbind(data, y = y)
}

independent <- function(n, p, signal = 1) {
  x <- matrix(rnorm(n * p), n, dimnames = list(NULL, paste0("noise.", seq_len(p))))
  if (signal > 0) colnames(x)[1:2] <- c("signal.1", "signal.2")
  data.frame(x, y = signal * (x[, 1] + x[, 2]) + rnorm(n))
}

with_times <- function(data) {
  times <- rexp(nrow(data), exp(0.8 * data$y))
  ends <- rexp(nrow(data), 0.4)
  data$y <- cbind(time = pmin(times, ends), status = times <= ends)
  data
}

boston <- eval(seen_sets$boston)
credit <- eval(gap_sets$credit)
forest <- function(data) fit_forest(y ~ ., data, trees = 200)

design <- function(make, times, types = c("permutation", "conditional"), fit = forest) {
  list(make = substitute(make), times = times, types = types, fit = fit)
}

designs <- list(
  "bystanders, 500 rows" = design(with_bystanders(500), 40),
  "bystanders, two classes" = design(with_bystanders(600, TRUE), 30),
  "bystanders, survival" = design(with_times(with_bystanders(600)), 20),
  "real: boston" = design(on_real(boston, c("rm", "lstat")), 30),
  "real: credit, with gaps" = design(on_real(credit, c("Age", "Amount")), 30),
  "independent, 100 x 10" = design(independent(100, 10), 60),
  "independent, 300 x 20, no signal" = design(independent(300, 20, 0), 100, "permutation"),
  "independent, 100 x 2000" = design(independent(100, 2000, 2), 10, "permutation"),
  "independent, 100 x 2000, no signal" = design(independent(100, 2000, 0), 10, "permutation"),
  "out of fold: least squares" = design(with_bystanders(300), 20, fit = \(d) fit_linear(y ~ ., d)),
  "out of fold: neighbours" = design(
    independent(200, 10), 30, "permutation", \(d) fit_knn(y ~ ., d, k = 10)
  )
)

for (name in Filter(wanted, names(designs))) {
  own <- designs[[name]]
  tests <- do.call(rbind, lapply(seq_len(own$times), function(seed) {
    set.seed(seed)
    fit <- own$fit(eval(own$make))
    do.call(rbind, lapply(own$types, function(type) cbind(tidy(var_importance(fit, type)), type)))
  }))
  for (type in own$types) {
    part <- tests[tests$type == type, ]
    found <- split(part$p.value < 0.05, sub("[.].*", "", part$term))
    rates <- sprintf("%s %.1f%% of %d", names(found), 100 * vapply(found, mean, 0), lengths(found))
    cat(sprintf("%-36s %-12s %s\n", name, type, toString(rates)))
  }
}
