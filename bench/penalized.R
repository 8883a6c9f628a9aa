# Penalised paths against glmnet, on the same lambdas and folds, one thread each.
# bench/penalized-sweep.R times the default calls.
source("bench/common.R")

simulate <- function(n, p, family = "gaussian", rho = 0.5, density = NULL, classes = 5) {
  x <- if (is.null(density)) correlated_matrix(n, p, rho) else Matrix::rsparsematrix(n, p, density)
  signal <- function() {
    link <- as.vector(x[, sample(p, 20)] %*% stats::rnorm(20))
    link / stats::sd(link)
  }
  y <- switch(family,
    gaussian = sqrt(3) * signal() + stats::rnorm(n),
    binomial = factor(stats::rbinom(n, 1, stats::plogis(sqrt(3) * signal()))),
    poisson = stats::rpois(n, exp(0.7 * signal())),
    multinomial = factor(
      max.col(sqrt(3) * replicate(classes, signal()) - log(stats::rexp(classes * n)))
    )
  )
  list(x = x, y = y, family = family)
}

real <- function(x, y) {
  y <- factor(y)
  list(x = x, y = y, family = if (nlevels(y) == 2) "binomial" else "multinomial")
}

credit <- function() {
  data <- stats::na.omit(modeldata::credit_data)
  real(stats::model.matrix(Status ~ ., data)[, -1], data$Status)
}

# Which of the words that occur twice or more each of 5,000 food reviews has.
reviews <- function(family) {
  sets <- new.env()
  utils::data("small_fine_foods", package = "modeldata", envir = sets)
  data <- rbind(sets$training_data, sets$testing_data)
  words <- lapply(strsplit(tolower(data$review), "[^a-z]+"), function(all) setdiff(all, ""))
  column <- match(unlist(words), names(which(table(unlist(words)) >= 2)))
  row <- rep(seq_along(words), lengths(words))
  x <- Matrix::sparseMatrix(row[!is.na(column)], column[!is.na(column)], x = 1)
  list(x = x, y = if (family == "gaussian") as.double(data$score) else data$score, family = family)
}

# `data` is not evaluated unless the row is wanted.
run_row <- function(name, data, cv_target, path_target = NULL, alpha = 1) {
  if (!wanted(name)) {
    return(invisible())
  }
  set.seed(1)
  x <- data$x
  y <- data$y
  ids <- sample(rep_len(1:10, nrow(x)))
  lambda <- glmnet::glmnet(x, y, data$family, alpha = alpha)$lambda
  ours <- function(...) fit_enet(..., family = data$family, alpha = alpha, lambda = lambda)
  peer <- NULL
  peer_cv <- seconds(function() {
    peer <<- suppressWarnings(
      glmnet::cv.glmnet(x, y, family = data$family, alpha = alpha, lambda = lambda, foldid = ids)
    )
  })
  gap <- max(abs(tuning(ours(x, y, folds = ids))$estimate[seq_along(peer$cvm)] / peer$cvm - 1))
  report(
    paste(name, "CV"), peer_cv, seconds(function() ours(x, y, folds = ids)), cv_target,
    sprintf("curves within %.0e", gap)
  )
  if (is.matrix(x)) {
    frame <- data.frame(x, .y = y)
    by_formula <- seconds(function() ours(.y ~ ., frame, folds = ids))
    report(paste(name, "CV, formula"), peer_cv, by_formula, cv_target)
  }
  automatic <- function() fit_enet(x, y, family = data$family, alpha = alpha, folds = ids)
  report(paste(name, "CV, own lambdas"), peer_cv, seconds(automatic), cv_target)
  if (alpha == 0) {
    report(paste(name, "leave-one-out"), peer_cv, seconds(function() ours(x, y, folds = "loo")), 1)
  }
  if (!is.null(path_target)) {
    peer_path <- seconds(function() {
      glmnet::glmnet(x, y, data$family, alpha = alpha, lambda = lambda)
    })
    report(
      paste(name, "path"), peer_path, seconds(function() ours(x, y, folds = NULL)), path_target
    )
  }
}

run_row("small 500 x 20", simulate(500, 20), 15, 2)
run_row("tall 50,000 x 200", simulate(50000, 200), 60, 8)
run_row("large 5,000 x 1,000", simulate(5000, 1000), 8, 3)
run_row("correlated 2,000 x 300", simulate(2000, 300, rho = 0.95), 12, 5)
run_row("wide 500 x 20,000", simulate(500, 20000), 8, 5)
run_row("ridge 2,000 x 500", simulate(2000, 500), 10, alpha = 0)
run_row("logistic 10,000 x 200", simulate(10000, 200, "binomial"), 5, 2)
run_row("logistic 300 x 10,000", simulate(300, 10000, "binomial"), 4, 2)
run_row("multinomial 2,000 x 100", simulate(2000, 100, "multinomial"), 3, 2)
run_row("Poisson 10,000 x 200", simulate(10000, 200, "poisson"), 3, 2)
run_row("sparse 10,000 x 20,000", simulate(10000, 20000, density = 0.002), 2, 1.5)

run_row("real: Khan", real(ISLR2::Khan$xtrain, ISLR2::Khan$ytrain), 3, 2)
run_row("real: Caravan", real(as.matrix(ISLR2::Caravan[-86]), ISLR2::Caravan$Purchase), 5, 2)
run_row("real: credit_data", credit(), 5, 2)

run_row("other: 12,000 x 70", simulate(12000, 70, rho = 0.8), 15, 2)
run_row("other: 900 x 1,300", simulate(900, 1300), 8, 3)
run_row("other: 150 x 6,000", simulate(150, 6000, rho = 0.2), 8, 3)
run_row("other: enet 1,500 x 400", simulate(1500, 400), 1, 1, alpha = 0.5)
run_row("other: enet 200 x 5,000", simulate(200, 5000), 1, 1, alpha = 0.3)
run_row("other: logistic 3,000 x 60", simulate(3000, 60, "binomial"), 5, 2)
run_row("other: enet logistic", simulate(200, 5000, "binomial"), 1, 1, alpha = 0.2)
run_row("other: 20 classes", simulate(3000, 100, "multinomial", classes = 20), 3, 2)
run_row("other: sparse tall", simulate(200000, 500, density = 0.01), 2, 1.5)
run_row("other: sparse square", simulate(4000, 3000, density = 0.01), 2, 1.5)
run_row("other: sparse logistic", simulate(5000, 3000, "binomial", density = 0.01), 2, 1.5)
run_row("other: sparse classes", simulate(3000, 1500, "multinomial", density = 0.01), 2, 1.5)
run_row("real: sparse reviews", reviews("gaussian"), 2, 1.5)
run_row("real: sparse reviews, logistic", reviews("binomial"), 2, 1.5)

# How far from optimal glmnet's sparse least-squares path is, relative to lambda, and how long it
# takes, as its threshold tightens.
run_accuracy <- function(name, data) {
  if (!wanted(name)) {
    return(invisible())
  }
  set.seed(1)
  x <- data$x
  lambda <- glmnet::glmnet(x, data$y)$lambda
  ours <- seconds(function() fit_lasso(x, data$y, lambda = lambda, folds = NULL))
  sds <- sqrt(Matrix::colMeans(x^2) - Matrix::colMeans(x)^2)
  for (threshold in 10^-c(7, 10, 13, 16)) {
    control <- list(thresh = threshold, maxit = 1e8)
    peer <- function() glmnet::glmnet(x, data$y, lambda = lambda, control = control)
    fit <- peer()
    pull <- as.matrix(Matrix::crossprod(x, data$y - stats::predict(fit, x))) / nrow(x)
    pull <- pull / outer(sds, lambda)
    signs <- sign(as.matrix(fit$beta))
    worst <- max(ifelse(signs == 0, abs(pull) - 1, abs(pull - signs)))
    report(paste(name, threshold), seconds(peer, 1), ours, 1.5, sprintf("peer off by %.0e", worst))
  }
}

run_accuracy("accuracy: sparse square", simulate(4000, 3000, density = 0.01))
run_accuracy("accuracy: sparse reviews", reviews("gaussian"))

if (wanted("adelie")) {
  set.seed(1)
  wide <- simulate(500, 20000)
  lambda <- glmnet::glmnet(wide$x, wide$y)$lambda
  peer <- function() adelie::grpnet(wide$x, adelie::glm.gaussian(wide$y), lambda = lambda)
  ours <- function() fit_lasso(wide$x, wide$y, lambda = lambda, folds = NULL)
  report("wide path against adelie", seconds(peer), seconds(ours), 2)
}

if (wanted("memory")) {
  for (shape in list(c(50000, 200), c(500, 20000))) {
    measure <- function(fit) {
      eval(bquote(peak_memory(
        {
          x <- correlated_matrix(.(shape[1]), .(shape[2]))
          y <- drop(x[, 1:20] %*% stats::rnorm(20)) + 2.5 * stats::rnorm(nrow(x))
          loadNamespace("glmnet")
        },
        .(fit)(x, y)
      )))
    }
    cat(sprintf(
      "memory %d x %d: cv.glmnet %.0f MB, ours %.0f MB (target: half)\n", shape[1], shape[2],
      measure(quote(glmnet::cv.glmnet)), measure(quote(fit_lasso))
    ))
  }
}
