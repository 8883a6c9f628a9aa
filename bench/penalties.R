# The relaxed and group lassos, by their default calls, against glmnet, grpreg and adelie on the
# same folds. It first checks the solutions against a tightly converged grpreg. A peer that is not
# installed is skipped.
source("bench/common.R")
invisible(honestfit:::limit_vector_width(32))

has <- function(package) requireNamespace(package, quietly = TRUE)

# Five sets of four columns carry the signal. The last 2,000 rows test the chosen models.
draw <- function(n, p, family) {
  x <- correlated_matrix(n + 2000, p)
  sets <- rep(seq_len(p / 4), each = 4)
  link <- drop(x %*% (stats::rnorm(p, sd = 0.4) * sets %in% sample(p / 4, 5)))
  y <- switch(family,
    gaussian = link + stats::rnorm(n + 2000, sd = 2),
    binomial = stats::rbinom(n + 2000, 1, stats::plogis(link)),
    poisson = stats::rpois(n + 2000, exp(link / 3))
  )
  train <- seq_len(n)
  list(
    x = x[train, ], y = y[train], sets = sets, folds = sample(rep_len(1:10, n)), family = family,
    new_x = x[-train, ], new_y = y[-train]
  )
}

test_error <- function(link, d) {
  mean(if (d$family == "gaussian") (d$new_y - link)^2 else 2 * (log1p(exp(link)) - d$new_y * link))
}

# Each call returns a function that gives the chosen model's links for new rows.
calls <- list(
  relaxed = function(d) {
    fit <- fit_lasso(d$x, d$y, family = d$family, folds = d$folds, relax = TRUE)
    function(x) predict(fit, x, type = "link")
  },
  group = function(d) {
    fit <- fit_group_lasso(d$x, d$y, sets = d$sets, family = d$family, folds = d$folds)
    function(x) predict(fit, x, type = "link")
  },
  glmnet = function(d) {
    fit <- glmnet::cv.glmnet(d$x, d$y, family = d$family, foldid = d$folds, relax = TRUE)
    function(x) predict(fit, x, s = "lambda.min", gamma = "gamma.min")
  },
  grpreg = function(d) {
    fit <- grpreg::cv.grpreg(d$x, d$y, d$sets, family = d$family, fold = d$folds)
    function(x) predict(fit, x, type = "link")
  },
  adelie = function(d) {
    outcome <- if (d$family == "gaussian") adelie::glm.gaussian(d$y) else adelie::glm.binomial(d$y)
    fit <- adelie::cv.grpnet(d$x, outcome, groups = which(!duplicated(d$sets)), foldid = d$folds)
    function(x) predict(fit, x, lambda = "lambda.min")
  }
)

compare <- function(name, ours, targets, n, p, family = "gaussian") {
  if (!wanted(name)) {
    return(invisible())
  }
  d <- draw(n, p, family)
  own_seconds <- seconds(function() calls[[ours]](d), 5)
  own_error <- test_error(calls[[ours]](d)(d$new_x), d)
  for (peer in Filter(has, names(targets))) {
    predictor <- NULL
    peer_seconds <- seconds(function() predictor <<- calls[[peer]](d), 1)
    note <- sprintf("test error %.4f against %.4f", own_error, test_error(predictor(d$new_x), d))
    report(paste0(name, ", ", peer), peer_seconds, own_seconds, targets[[peer]], note)
  }
}

set.seed(as.integer(Sys.getenv("SEED", 1)))
for (family in if (has("grpreg") && wanted("agreement")) c("gaussian", "binomial", "poisson")) {
  d <- draw(300, 40, family)
  d$x[, 4] <- d$x[, 1] - d$x[, 2]
  peer <- grpreg::grpreg(
    d$x, d$y, d$sets, family = family, nlambda = 20, lambda.min = 0.01, eps = 1e-12, max.iter = 1e7
  )
  fit <- fit_group_lasso(d$x, d$y, sets = d$sets, family = family, lambda = peer$lambda)
  gap <- max(abs(predict(fit, d$x, type = "link", lambda = peer$lambda) - predict(peer, d$x)))
  cat(sprintf("agreement with grpreg, %-9s largest difference of a link %.1e\n", family, gap))
}

compare("relaxed 2,000 x 200", "relaxed", c(glmnet = 100), 2000, 200)
compare("group 2,000 x 200", "group", c(grpreg = 30, adelie = 2), 2000, 200)
compare("group 300 x 4,000", "group", c(grpreg = 10, adelie = 2), 300, 4000)
compare("group logistic 2,000 x 200", "group", c(grpreg = 8, adelie = 2), 2000, 200, "binomial")
