# Nested cross-validation and comparison, against a loop over cv.glmnet and against caret.
source("bench/common.R")

if (wanted("nested")) {
  set.seed(1)
  hitters <- stats::na.omit(ISLR2::Hitters)
  x <- stats::model.matrix(Salary ~ ., hitters)[, -1]
  y <- log(hitters$Salary)
  ids <- sample(rep_len(1:10, nrow(x)))
  loop <- function() {
    mean(unlist(lapply(1:10, function(k) {
      fit <- glmnet::cv.glmnet(x[ids != k, ], y[ids != k])
      (y[ids == k] - predict(fit, x[ids == k, ], s = "lambda.min"))^2
    })))
  }
  fit <- fit_lasso(log(Salary) ~ ., hitters)
  ours <- function() cross_validate(fit, folds = ids)$estimate
  report(
    "nested 10 x 10 lasso, Hitters", seconds(loop), seconds(ours), 10,
    sprintf("MSE %.3f and %.3f", loop(), ours())
  )
}

if (wanted("overhead")) {
  set.seed(1)
  d <- data.frame(correlated_matrix(100, 10), g = gl(4, 25), y = stats::rnorm(100))
  fits <- list(
    linear = fit_linear(y ~ ., d), lasso = fit_lasso(y ~ ., d, lambda = 0.1),
    `tuned lasso` = fit_lasso(y ~ ., d), knn = fit_knn(y ~ ., d, k = 5)
  )
  for (name in names(fits)) {
    each <- seconds(function() cross_validate(fits[[name]], folds = cv_folds(10, 10))) / 100
    cat(
      sprintf(
        "one refit and prediction on 100 rows, %-12s %.2f ms (target 2 ms)\n", name, 1e3 * each
      )
    )
  }
}

# Both sides tune over the same grids by inner folds, and grow the same forest. caret has no nested
# cross-validation, so the outer folds are a loop.
if (wanted("ames")) {
  set.seed(1)
  suppressMessages(library(caret))
  ames <- as.data.frame(modeldata::ames)
  ames$Sale_Price <- log10(ames$Sale_Price)
  ids <- sample(rep_len(1:5, nrow(ames)))
  lambda <- 10^seq(-1, -4, length.out = 50)
  k <- c(3, 5, 7, 10, 15)
  ours <- function() {
    compare_fits(
      lasso = fit_lasso(Sale_Price ~ ., ames, lambda = lambda, folds = 5),
      ridge = fit_ridge(Sale_Price ~ ., ames, lambda = 10 * lambda, folds = 5),
      knn = fit_knn(Sale_Price ~ ., ames, k = k, folds = 5),
      forest = fit_forest(Sale_Price ~ ., ames, mtry = 8),
      folds = ids
    )$estimate
  }
  predictors <- ames[names(ames) != "Sale_Price"]
  indicators <- predict(caret::dummyVars(~., predictors), predictors)
  held_out <- function(x, method, grid, ..., resampling = "cv") {
    mean(unlist(lapply(1:5, function(fold) {
      fit <- suppressWarnings(caret::train(
        x[ids != fold, ], ames$Sale_Price[ids != fold], method,
        tuneGrid = grid, trControl = caret::trainControl(resampling, 5), ...
      ))
      (ames$Sale_Price[ids == fold] - predict(fit, x[ids == fold, ]))^2
    })))
  }
  peer_time <- system.time(theirs <- c(
    held_out(indicators, "glmnet", data.frame(alpha = 1, lambda = lambda)),
    held_out(indicators, "glmnet", data.frame(alpha = 0, lambda = 10 * lambda)),
    held_out(indicators, "knn", data.frame(k = k), preProcess = c("zv", "center", "scale")),
    held_out(
      predictors, "ranger", data.frame(mtry = 8, splitrule = "variance", min.node.size = 5),
      num.threads = 1, respect.unordered.factors = "order", resampling = "none"
    )
  ))[["user.self"]]
  report("four learners on ames", peer_time, seconds(ours), 10)
  print(rbind(caret = theirs, honestfit = ours()), digits = 3)
}
