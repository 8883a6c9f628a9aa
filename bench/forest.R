# Forests against ranger and randomForest, and a pruned tree against rpart. One thread each, with
# the same trees, mtry and node size. Both sides compute the out-of-bag error.
source("bench/common.R")
source("bench/forest-sets.R")

classes <- function(n, p, count) {
  x <- correlated_matrix(n, p, 0.3)
  scores <- x[, 1:10] %*% matrix(rnorm(10 * count), 10) + rnorm(n * count)
  data.frame(x, y = factor(max.col(scores)))
}

half_zeros <- function(n, p) {
  x <- matrix(rlnorm(n * p, sdlog = 2) * rbinom(n * p, 1, 0.5), n, p)
  data.frame(x, y = drop(log1p(x[, 1:5]) %*% (5:1)) + rt(n, 3))
}

workload <- function(data, fit, importance = fit, trees = 100, mtry = NULL) {
  list(make = substitute(data), fit = fit, importance = importance, trees = trees, mtry = mtry)
}

workloads <- list(
  "friedman 20000 x 20" = workload(friedman(20000), 15, mtry = 6),
  "two classes 20000 x 50" = workload(classes(20000, 50, 2), 15, 18),
  "two classes 500 x 10000" = workload(classes(500, 10000, 2), 12),
  "7 classes 20000 x 30" = workload(classes(20000, 30, 7), 9),
  "half zeros 20000 x 20" = workload(half_zeros(20000, 20), 9),
  "letters" = workload(real("LetterRecognition", "mlbench", "lettr"), 4, 5),
  "ames" = workload(real("ames", "modeldata", "Sale_Price", log), 5, 7),
  "boston" = workload(real("Boston", "MASS", "medv"), 4, 5, trees = 500),
  # Shapes outside the table of targets.
  "other: friedman 3000 x 60" = workload(friedman(3000, 60), 4, mtry = 20),
  "other: satellite" = workload(real("Satellite", "mlbench", "classes"), 4),
  "other: dna" = workload(real("DNA", "mlbench", "Class"), 4),
  "other: iris" = workload(real("iris", "datasets", "Species"), 4, trees = 500),
  "other: attrition" = workload(real("attrition", "modeldata", "Attrition"), 4),
  "other: breast cancer" = workload(
    stats::na.omit(real("BreastCancer", "mlbench", "Mitoses"))[-1], 4
  )
)

run_ranger <- function(data, trees, mtry = NULL, ...) {
  ranger::ranger(
    x = data[names(data) != "y"], y = data$y, num.trees = trees, mtry = mtry, num.threads = 1,
    verbose = FALSE, ...
  )
}

# A slow peer is timed once, and its result is kept for the comparison of answers.
time_peer <- function(run) {
  first <- sum(system.time(result <- run())[c("user.self", "sys.self")])
  list(seconds = if (first > 2) first else seconds(run), result = result)
}

compare_fitting <- function(name, work, data) {
  x <- data[names(data) != "y"]
  mtry <- if (is.null(work$mtry)) "sqrt" else work$mtry
  ours <- function() fit_forest(y ~ ., data, trees = work$trees, mtry = mtry)
  peer <- time_peer(function() run_ranger(data, work$trees, work$mtry))
  fit <- ours()
  errors <- sprintf(
    "out of bag %.4g, ranger %.4g; size %.2f of ranger's", assess(fit)$estimate[1],
    peer$result$prediction.error,
    length(serialize(fit$model$trees, NULL)) / length(serialize(peer$result$forest, NULL))
  )
  report(name, peer$seconds, seconds(ours), work$fit, errors)
  by_xy <- seconds(function() fit_forest(x, data$y, trees = work$trees, mtry = mtry))
  report("  through x and y", peer$seconds, by_xy, work$fit)

  permuted <- time_peer(function() {
    run_ranger(data, work$trees, work$mtry, importance = "permutation")
  })
  importance <- var_importance(fit)
  agreement <- cor(importance$importance, permuted$result$variable.importance[importance$term])
  report(
    "  with permutation importance", permuted$seconds, seconds(function() var_importance(ours())),
    work$importance, sprintf("correlation %.3f", agreement)
  )
  report(
    "  prediction", seconds(function() predict(peer$result, x, num.threads = 1, verbose = FALSE)),
    seconds(function() predict(fit, x)), 6
  )
}

for (name in Filter(wanted, names(workloads))) {
  set.seed(1)
  compare_fitting(name, workloads[[name]], eval(workloads[[name]]$make))
}

# What each fast split search is worth: the time of a default fit without it, over that with it.
if (wanted("searches")) {
  searches <- c("count", "mask", "lane", "bucket")
  sets <- list(
    satellite = real("Satellite", "mlbench", "classes"),
    "dna, two classes" = real("DNA", "mlbench", "Class", function(class) factor(class == "n")),
    vowel = real("Vowel", "mlbench", "Class"), caravan = real("Caravan", "ISLR2", "Purchase")
  )
  allowed <- c(list(searches), lapply(searches, setdiff, x = searches), list(character()))
  for (name in names(sets)) {
    times <- vapply(allowed, function(names) {
      honestfit:::limit_split_searches(names)
      on.exit(honestfit:::limit_split_searches(NULL))
      seconds(function() fit_forest(y ~ ., sets[[name]], trees = 200, mtry = "sqrt"))
    }, 0)
    ratios <- sprintf("%s %.2f", c(searches, "all"), times[-1] / times[1])
    cat(sprintf("%-20s without: %s\n", name, toString(ratios)))
  }
}

if (wanted("randomForest")) {
  set.seed(1)
  for (data in list(friedman(5000), classes(5000, 20, 2))) {
    peer <- randomForest::randomForest(y ~ ., data, ntree = 100, mtry = 6)
    fit <- fit_forest(y ~ ., data, trees = 100, mtry = 6)
    new <- data[sample.int(5000, 20000, replace = TRUE), ]
    report(
      paste("prediction against randomForest,", class(data$y)),
      seconds(function() predict(peer, new)), seconds(function() predict(fit, new)), 3
    )
  }
}

if (wanted("rpart")) {
  set.seed(1)
  for (data in list(friedman(20000), classes(20000, 20, 2))) {
    control <- rpart::rpart.control(10, 3, cp = 0, maxcompete = 0, maxsurrogate = 0, xval = 10)
    report(
      paste("pruned tree against rpart,", class(data$y)),
      seconds(function() rpart::rpart(y ~ ., data, control = control)),
      seconds(function() fit_tree(y ~ ., data)), 5
    )
  }
}

if (wanted("two threads")) {
  set.seed(1)
  data <- friedman(20000)
  on_threads <- function(threads) {
    seconds(function() fit_forest(y ~ ., data, mtry = 6, threads = threads), clock = "elapsed")
  }
  report("two threads against one", on_threads(1), on_threads(2), 1.7)
}

if (wanted("large")) {
  set.seed(1)
  data <- friedman(200000)
  file <- tempfile(fileext = ".rds")
  saveRDS(data, file, compress = FALSE)
  memory <- function(run) eval(bquote(peak_memory(data <- readRDS(.(file)), .(run))))
  peaks <- c(
    memory(quote(fit_forest(y ~ ., data, trees = 20, mtry = 6))),
    memory(quote(ranger::ranger(y ~ ., data, 20, 6, num.threads = 1, verbose = FALSE)))
  )
  report(
    "large: friedman 200000 x 20, 20 trees", time_peer(function() run_ranger(data, 20, 6))$seconds,
    seconds(function() fit_forest(y ~ ., data, trees = 20, mtry = 6)), 15,
    sprintf("peak %.0f MB, ranger %.0f MB", peaks[1], peaks[2])
  )
}
