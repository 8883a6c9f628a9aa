# Saves a fit of each learner in the installed format, for the tests of later versions to open.
# Run it once for each new format version, and keep the older files.
library(honestfit)
set.seed(1)
data <- iris[c(1:20, 51:70, 101:120), ]
numbers <- Sepal.Length ~ poly(Sepal.Width, 2) + Petal.Length + Species
fits <- list(
  fit_linear(numbers, data), fit_lasso(numbers, data, weights = Petal.Width),
  fit_ridge(Species ~ ., data, lambda = c(1, 0.1)),
  fit_enet(as.matrix(data[2:4]), data$Sepal.Length > 6, lambda = c(0.1, 0.01)),
  fit_stepwise(numbers, data), fit_subset(numbers, data), fit_knn(Species ~ ., data, na = "impute"),
  fit_tree(Species ~ ., data), fit_forest(numbers, data, trees = 20),
  fit_group_lasso(numbers, data), fit_lasso(numbers, data, relax = TRUE, lower = 0),
  fit_lasso(Surv(Sepal.Length, Sepal.Width > 3) ~ Petal.Length + Petal.Width, data)
)
newdata <- iris[c(30, 80, 130), ]
entries <- lapply(fits, function(fit) {
  list(fit = fit, newdata = newdata, predictions = predict(fit, newdata))
})
file <- sprintf("tests/testthat/fixtures/format-%d.rds", fits[[1]]$format)
saveRDS(entries, file, compress = "xz")
