# The rows of the default's calibration grid. A scenario has a `design`, an `outcome`, a number of
# `replicates`, and `draw(strength)`, where the strength is 1 for signals and 0 for none. That gives
# the `args` of `fit_lasso()`, and the `truth` of every coefficient that is not zero.

scenario <- function(design, outcome, replicates, draw, power = 0, learner = fit_lasso) {
  as.list(environment())
}

# One of the shared `designs`. `noise(link, drawn)` gives the outcome, or a list of it and other
# arguments.
on_design <- function(design, noise, ...) {
  force(design)
  force(noise)
  function(strength) {
    drawn <- design()
    drawn$effects <- stats::setNames(strength * drawn$effects, colnames(drawn$x))
    y <- noise(true_link(drawn), drawn)
    args <- c(list(drawn$data), if (is.list(y)) y else list(y), list(...))
    list(args = args, truth = drawn$effects)
  }
}

crossed <- function(design, outcomes_used, replicates, power = 0) {
  lapply(outcomes_used, function(outcome) {
    draw <- on_design(designs[[design]], outcomes[[outcome]])
    has_target <- outcome == "Gaussian" && power > 0
    scenario(design, outcome, replicates * (1 + has_target), draw, power * has_target)
  })
}

# Half of the variance of each column, and of the noise, is shared within a group.
grouped <- function(groups, p, size = 0.4) {
  function() {
    id <- sort(c(seq_len(groups), sample(groups, 300 - groups, TRUE, 1 + seq_len(groups) %% 3)))
    x <- (correlated_matrix(300, p) + correlated_matrix(groups, p)[id, ]) / sqrt(2)
    list(data = x, x = x, effects = five_signals(p, size), id = id)
  }
}

shared_noise <- function(drawn) stats::rnorm(max(drawn$id))[drawn$id]

grouped_numbers <- function(link, drawn) {
  list(link + (shared_noise(drawn) + stats::rnorm(length(link))) / sqrt(2), groups = drawn$id)
}

# The rows of a group are correlated, and each is still logistic on its own.
grouped_classes <- function(link, drawn) {
  noise <- (shared_noise(drawn) + stats::rnorm(length(link))) / sqrt(2)
  list(link > stats::qlogis(stats::pnorm(noise)), groups = drawn$id)
}

overdispersed <- function(link, drawn) stats::rnbinom(length(link), size = 1, mu = exp(1 + link))

sampled_classes <- function(link, drawn) {
  list(outcomes$binomial(link, drawn), weights = stats::rlnorm(length(link), sd = 0.7))
}

three_classes <- function(strength) {
  x <- correlated_matrix(300, 20)
  effects <- strength * cbind(b = five_signals(20, 0.6), c = replace(numeric(20), c(1, 3), 0.6))
  y <- max.col(cbind(1, exp(x %*% effects)) / stats::rexp(900))
  names <- paste(colnames(effects)[col(effects)], colnames(x), sep = ":")
  list(args = list(x, factor(letters[y])), truth = stats::setNames(as.vector(effects), names))
}

# The 300 genes of ISLR2::Khan that vary most, with five signals at random or one spread over the
# ten genes nearest to a random one.
gene_design <- function(is_spread) {
  x <- ISLR2::Khan$xtrain
  x <- scale(x[, order(-apply(x, 2, stats::var))[1:300]])
  colnames(x) <- paste0("gene", 1:300)
  function() {
    effects <- replace(numeric(300), sample(300, 5), 0.6 * c(1, -1, 1, -1, 1))
    if (is_spread) {
      r <- drop(stats::cor(x, x[, sample(300, 1)]))
      effects <- 0.15 * sign(r) * (rank(-abs(r)) <= 10)
    }
    list(data = x, x = x, effects = effects, scale = 1)
  }
}

additive_trial <- function(strength) {
  d <- data.frame(trt = rep(0:1, 100), sex = stats::rbinom(200, 1, 0.5))
  d$age <- stats::rnorm(200, 50, 10)
  truth <- strength * c(trt = 0.5, sex = 0.4, age = 0.03)
  d$y <- drop(as.matrix(d) %*% truth) + stats::rnorm(200)
  list(args = list(y ~ trt * (sex + age), d), truth = truth)
}

# An exposure that depends on the columns that drive the outcome.
with_exposure <- function(design, effect) {
  function() {
    drawn <- design()
    drivers <- scale(true_link(drawn))[, 1]
    drawn$x <- cbind(drawn$x, exposure = drivers + stats::rnorm(length(drivers)))
    drawn$data <- drawn$x
    drawn$effects <- c(drawn$effects, effect)
    drawn
  }
}

boston_design <- function() {
  x <- scale(as.matrix(ISLR2::Boston[-13]))
  function() list(x = x, effects = rep(c(0.15, 0), c(8, 4)), scale = 1)
}

# The confounder is missing more often where the exposure is high.
with_gaps <- function(...) {
  function(strength) {
    x <- correlated_matrix(300, 6)
    x <- cbind(x, exposure = x[, 1] + stats::rnorm(300))
    y <- strength * x[, 1] + stats::rnorm(300)
    x[stats::runif(300) < stats::plogis(x[, "exposure"] / 2 - 0.95), 1] <- NA
    list(args = list(x, y, na = "impute", ...), truth = c(x1 = strength))
  }
}

kept <- function(design, effect = 0, noise = outcomes$Gaussian, ...) {
  on_design(with_exposure(design, effect), noise, keep = "exposure", ...)
}

logistic <- function(design, noise = outcomes$binomial) {
  on_design(design, noise, family = "binomial")
}
counts <- function(design, noise) on_design(design, noise, family = "poisson")

numbers <- function(design, noise = outcomes$Gaussian) on_design(design, noise)
wide <- designs[["C: 100 x 200"]]
hard <- c("lognormal", "heteroskedastic")

scenarios <- c(
  crossed("A: 100 x 20", names(outcomes)[1:5], 300, 0.32),
  crossed("B: 200 x 50", c("Gaussian", hard), 250, 0.27),
  crossed("C: 100 x 200", c("Gaussian", hard), 100, 0.19),
  crossed("45 x 20", c("Gaussian", hard), 250),
  crossed("60 x 40", c("Gaussian", hard), 100),
  crossed("1000 x 20", hard, 250),
  crossed("Hitters", c("Gaussian", hard), 250),
  crossed("rare levels", hard, 250),
  crossed("noisy rare levels", c("Gaussian", hard), 250),
  crossed("noisy rare levels, 100 x 158", "Gaussian", 100),
  list(
    scenario("300 x 20, size 0.6", "logistic", 400, logistic(numeric_design(300, 20, 0.6)), 0.48),
    scenario("150 x 20, size 1", "logistic", 200, logistic(numeric_design(150, 20, 1))),
    scenario("300 x 500, size 0.8", "logistic", 50, logistic(numeric_design(300, 500, 0.8))),
    scenario(
      "300 x 20, sampling weights", "logistic", 200,
      logistic(numeric_design(300, 20, 0.6), sampled_classes)
    ),
    scenario("300 x 20, size 0.6", "three classes", 150, three_classes),
    scenario("300 x 20", "Poisson", 200, counts(designs[["300 x 20"]], outcomes$poisson)),
    scenario("300 x 20", "overdispersed", 250, counts(designs[["300 x 20"]], overdispersed)),
    scenario(
      "200 x 300", "overdispersed", 50, counts(numeric_design(200, 300, 0.4), overdispersed)
    ),
    scenario("10 groups, 300 x 20", "Gaussian", 300, numbers(grouped(10, 20), grouped_numbers)),
    scenario("40 groups, 300 x 20", "Gaussian", 300, numbers(grouped(40, 20), grouped_numbers)),
    scenario("40 groups, 300 x 200", "Gaussian", 50, numbers(grouped(40, 200), grouped_numbers)),
    scenario(
      "40 groups, 300 x 20", "logistic", 150, logistic(grouped(40, 20, 0.8), grouped_classes)
    ),
    scenario("genes, 63 x 300", "Gaussian", 100, numbers(gene_design(FALSE))),
    scenario("genes, one spread signal", "Gaussian", 50, numbers(gene_design(TRUE))),
    scenario("additive trial", "Gaussian", 400, additive_trial),
    scenario("exposure, Boston", "Gaussian", 400, kept(boston_design(), rule = "1se")),
    scenario("exposure, 100 x 200", "Gaussian", 300, kept(wide, rule = "1se")),
    scenario("exposure of size 1, 100 x 200", "Gaussian", 300, kept(wide, 1, rule = "1se")),
    scenario(
      "exposure, 200 x 300", "logistic", 100,
      kept(numeric_design(200, 300, 0.6), 0, outcomes$binomial, family = "binomial", lambda = 0.1)
    ),
    scenario("exposure, confounder 30% missing", "Gaussian", 400, with_gaps(keep = "exposure")),
    scenario("fit_linear(), confounder 30% missing", "Gaussian", 800, with_gaps(), 0, fit_linear),
    scenario(
      "fit_linear(), 10 groups", "Gaussian", 800,
      numbers(with_exposure(grouped(10, 20), 0), grouped_numbers), 0, fit_linear
    )
  )
)
