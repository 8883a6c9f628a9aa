library(honestfit)
set.seed(1)
parts <- split_data(ISLR2::Hitters, c(train = 0.8, test = 0.2))
lasso <- fit_lasso(log(Salary) ~ ., parts$train)
forest <- fit_forest(log(Salary) ~ ., parts$train)
comparison <- compare_fits(lasso, forest, subset = fit_subset(log(Salary) ~ ., parts$train))
inference <- refit(lasso)

for (result in list(summary(lasso), comparison, assess(forest, parts$test), inference)) {
  print(result)
  cat("\n")
}

plots <- list(
  tuning = autoplot(lasso), path = autoplot(lasso, "path"),
  importance = autoplot(var_importance(forest)), comparison = autoplot(comparison),
  intervals = autoplot(inference)
)
dir.create("example-output", showWarnings = FALSE)
files <- file.path("example-output", paste0(names(plots), ".png"))
for (i in seq_along(plots)) {
  ggplot2::ggsave(files[i], plots[[i]], width = 7, height = 4.2, dpi = 110)
}
cat("Wrote", files, sep = "\n")
