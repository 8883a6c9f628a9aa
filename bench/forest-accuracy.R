# Out-of-bag and test error against ranger on real data, and importances against ranger's and
# randomForest's. All run at their defaults, with 300 trees, on the same five splits. Errors are
# the mean squared error or the share of wrong classes; `se` is that of the paired difference.
# By default ranger splits a factor by its codes. `ordered` is its test error when it orders the
# levels by the outcome, which is nearer to what honestfit does.
source("bench/common.R")

real <- function(name, package, outcome, transform = identity, without = NULL) {
  data <- as.data.frame(get(utils::data(list = name, package = package, envir = environment())))
  kept <- data[!names(data) %in% c(outcome, without)]
  droplevels(stats::na.omit(cbind(kept, y = transform(data[[outcome]]))))
}

sets <- alist(
  boston = real("Boston", "MASS", "medv"),
  ames = real("ames", "modeldata", "Sale_Price", log),
  concrete = real("concrete", "modeldata", "compressive_strength"),
  hitters = real("Hitters", "ISLR2", "Salary", log),
  carseats = real("Carseats", "ISLR2", "Sales"),
  servo = real("Servo", "mlbench", "Class"),
  sonar = real("Sonar", "mlbench", "Class"),
  ionosphere = real("Ionosphere", "mlbench", "Class", without = "V2"),
  credit = real("credit_data", "modeldata", "Status"),
  churn = real("mlc_churn", "modeldata", "churn"),
  vehicle = real("Vehicle", "mlbench", "Class"),
  glass = real("Glass", "mlbench", "Type"),
  soybean = real("Soybean", "mlbench", "Class"),
  hpc = real("hpc_data", "modeldata", "class")
)

error_of <- function(predicted, y) mean(if (is.factor(y)) predicted != y else (predicted - y)^2)

run_ranger <- function(data, ...) {
  ranger::ranger(y ~ ., data, 300, num.threads = 1, verbose = FALSE, ...)
}

errors_on_split <- function(data, seed) {
  set.seed(seed)
  parts <- split_data(data, c(train = 0.75, test = 0.25))
  fit <- fit_forest(y ~ ., parts$train, trees = 300)
  peer <- run_ranger(parts$train)
  ordering <- run_ranger(parts$train, respect.unordered.factors = "order")
  test <- parts$test
  c(
    assess(fit)$estimate[1], peer$prediction.error,
    error_of(suppressWarnings(predict(fit, test)), test$y),
    error_of(predict(peer, test, num.threads = 1)$predictions, test$y),
    error_of(predict(ordering, test, num.threads = 1)$predictions, test$y)
  )
}

describe_pair <- function(ours, peer) {
  error <- sd(ours - peer) / sqrt(length(ours))
  sprintf("%8.4g ranger %8.4g se %7.2g", mean(ours), mean(peer), error)
}

for (name in Filter(wanted, names(sets))) {
  errors <- vapply(1:5, errors_on_split, numeric(5), data = eval(sets[[name]]))
  cat(sprintf(
    "%-11s out of bag %s | test %s | ordered %.4g\n", name, describe_pair(errors[1, ], errors[2, ]),
    describe_pair(errors[3, ], errors[4, ]), mean(errors[5, ])
  ))
}

compare_importance <- function(name, data) {
  set.seed(1)
  fit <- fit_forest(y ~ ., data, trees = 300)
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
    compare_importance(name, eval(sets[[name]]))
  }
}
