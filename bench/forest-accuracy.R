# Default forests against their peers' defaults on real data, on the same folds, and importances
# against ranger's and randomForest's. Errors are the mean squared error or the Brier score. The
# parts are `tuned`, `gaps` (which needs ranger 0.17), `survival`, `flattery` and `importance`.
source("bench/common.R")
source("bench/forest-sets.R")
invisible(honestfit:::limit_vector_width(32))

# The first calls load code.
invisible(judge_forest(transform(iris, y = Sepal.Width^2, Sepal.Width = NULL)))

geometric_mean <- function(x) exp(mean(log(x)))

against_ranger <- function(sets, part) {
  ratios <- vapply(names(sets), function(name) {
    data <- eval(sets[[name]])
    peer <- cached(paste0(part, "-", name), judge_ranger(data))
    ours <- judge_forest(data)
    ratios <- c(ours[["error"]] / peer[["error"]], peer[["seconds"]] / ours[["seconds"]])
    cat(sprintf(
      "| %s | %d x %d | %.3f | %.1f |\n", name, nrow(data), ncol(data) - 1, ratios[1], ratios[2]
    ))
    ratios
  }, numeric(2))
  cat(sprintf(
    "geometric means: %.3f of ranger's error, at %.2f times its speed\n",
    geometric_mean(ratios[1, ]), geometric_mean(ratios[2, ])
  ))
}

if (wanted("tuned seen")) against_ranger(seen_sets, "ranger")
if (wanted("tuned unseen")) against_ranger(unseen_sets, "ranger")
if (wanted("gaps")) against_ranger(gap_sets, "gaps")

if (wanted("survival")) {
  forest <- function(train) {
    fit <- fit_forest(Surv(time, status) ~ ., train)
    function(test, times) {
      list(risk = predict(fit, test), curves = predict(fit, test, "survival", times = times))
    }
  }
  cat("| Data | Concordance: ours, ranger, randomForestSRC | Brier score: the same |\n")
  for (name in names(survival_sets)) {
    data <- eval(survival_sets[[name]])
    scores <- cbind(judge_survival(data, forest), vapply(names(survival_peers), function(peer) {
      cached(paste0("survival-", peer, "-", name), judge_survival(data, survival_peers[[peer]]))
    }, numeric(2)))
    cells <- c(name, nrow(data), sprintf("%.3f", scores[1, ]), sprintf("%.4f", scores[2, ]))
    cat("|", paste(cells, collapse = " | "), "|\n")
  }
}

# The out-of-bag error over the test error, where every mtry is about as good as another. A choice
# that flattered would put the tuned forest's ratio below the fixed one's.
if (wanted("flattery")) {
  set.seed(1)
  ratios <- replicate(200, {
    data <- data.frame(matrix(rnorm(1150 * 15), 1150))
    data$y <- 0.5 * data$X1 + 0.3 * data$X2 + rnorm(1150)
    vapply(list(tuned = NULL, fixed = "sqrt"), function(mtry) {
      fit <- fit_forest(y ~ ., data[1:150, ], mtry = mtry, trees = 300)
      c(glance(fit)$estimate, squared_error(predict(fit, data[-(1:150), ]), data$y[-(1:150)]))
    }, numeric(2))
  })
  gaps <- (ratios[1, , ] - ratios[2, , ]) / mean(ratios[2, , ])
  cat(sprintf(
    "out of bag less test error, as a share: tuned %.4f, fixed %.4f; the difference's error %.4f\n",
    mean(gaps[1, ]), mean(gaps[2, ]), sd(gaps[1, ] - gaps[2, ]) / sqrt(ncol(gaps))
  ))
}

run_ranger <- function(data, ...) {
  ranger::ranger(y ~ ., data, 300, num.threads = 1, verbose = FALSE, ...)
}

compare_importance <- function(name, data) {
  set.seed(1)
  fit <- fit_forest(y ~ ., data, trees = 300, mtry = "sqrt")
  classic <- randomForest::randomForest(
    y ~ ., data,
    ntree = 300, mtry = glance(fit)$mtry, importance = TRUE
  )
  by_ranger <- function(type) run_ranger(data, importance = type)$variable.importance
  peers <- list(
    permutation = list(
      ranger = by_ranger("permutation"),
      randomForest = randomForest::importance(classic, type = 1, scale = FALSE)[, 1]
    ),
    impurity = list(
      ranger = by_ranger("impurity"),
      randomForest = randomForest::importance(classic, type = 2)[, 1]
    ),
    corrected = list(ranger = by_ranger("impurity_corrected"))
  )
  for (type in names(peers)) {
    ours <- var_importance(fit, type)
    agreement <- vapply(peers[[type]], function(peer) {
      ratio <- sum(ours$importance) / sum(peer)
      sprintf("correlation %.3f, ratio %.2f", cor(ours$importance, peer[ours$term]), ratio)
    }, "")
    line <- paste(names(agreement), agreement, collapse = " | ")
    cat(sprintf("%-11s %-12s %s\n", name, type, line))
  }
}

if (wanted("importance")) {
  for (name in c("boston", "concrete", "ionosphere", "vehicle")) {
    compare_importance(name, eval(c(seen_sets, unseen_sets)[[name]]))
  }
}
