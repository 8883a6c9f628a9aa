# Every learner, with settings that are quick on small data.
quick_learners <- list(
  lasso = function(...) fit_lasso(..., folds = 3),
  ridge = function(...) fit_ridge(..., lambda = 0.1),
  relaxed = function(...) fit_lasso(..., relax = TRUE, adaptive = TRUE, folds = 3),
  group_lasso = function(...) fit_group_lasso(..., folds = 3),
  linear = fit_linear,
  stepwise = function(...) fit_stepwise(..., criterion = "aic"),
  subset = function(...) fit_subset(..., folds = 3),
  knn = function(...) fit_knn(..., k = 3),
  tree = function(...) fit_tree(..., cost = 0),
  forest = function(...) fit_forest(..., trees = 10)
)

# Runs `test(fit)` for each, where `fit()` is the learner on one seed and without messages.
for_each_learner <- function(test, names = base::names(quick_learners)) {
  for (name in names) {
    test(function(...) withr::with_seed(1, suppressMessages(quick_learners[[name]](...))))
  }
}

noise_data <- function(n = 200) {
  withr::local_seed(1)
  data.frame(id = factor(sample(n / 2, n, TRUE)), x = rnorm(n), y = rnorm(n), k = 0:1)
}
