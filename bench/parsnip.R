# tune_grid() over 50 penalties and five folds, with this engine and with glmnet's.
# Rscript bench/parsnip.R [pattern]
source("bench/common.R")
source("bench/forest-sets.R")
suppressMessages(library(parsnip))

simulated <- function(n, p, classes = FALSE, density = NULL) {
  set.seed(1)
  x <- if (is.null(density)) {
    correlated_matrix(n, p) # nolint: object_usage_linter.
  } else {
    Matrix::rsparsematrix(n, p, density)
  }
  colnames(x) <- paste0("x", seq_len(p))
  signal <- if (is.null(density)) 10 else 200
  link <- as.vector(x[, seq_len(signal)] %*% rep_len(c(1, 0.5), signal))
  data <- if (is.null(density)) as.data.frame(x) else sparsevctrs::coerce_to_sparse_tibble(x)
  data$y <- if (classes) factor(link / 2 + rlogis(n) > 0) else link + rnorm(n, sd = 2)
  data
}

cases <- alist(
  "small, 200 x 20" = simulated(200, 20),
  "tall, 20,000 x 100" = simulated(20000, 100),
  "wide, 200 x 2,000" = simulated(200, 2000),
  "two classes, 5,000 x 100" = simulated(5000, 100, classes = TRUE),
  "two classes, wide, 200 x 2,000" = simulated(200, 2000, classes = TRUE),
  "sparse, 5,000 x 1,000 at 1%" = simulated(5000, 1000, density = 0.01),
  "two classes, sparse" = simulated(5000, 1000, classes = TRUE, density = 0.01),
  "ames, a recipe of dummies" = real("ames", "modeldata", "Sale_Price", log),
  "cells, two classes" = real("cells", "modeldata", "class", without = "case")
)

# The second is dials' default, most of which lies below the end of glmnet's path.
grids <- list("1e-3" = 10^seq(-3, 0, length.out = 50), "1e-10" = 10^seq(-10, 0, length.out = 50))

tuning_flow <- function(data, engine) {
  model <- if (is.factor(data$y)) logistic_reg else linear_reg
  flow <- workflows::workflow(spec = set_engine(model(penalty = tune(), mixture = 1), engine))
  predictors <- setdiff(names(data), "y")
  if (any(vapply(data[predictors], is.factor, NA))) {
    recipe <- recipes::step_dummy(recipes::recipe(y ~ ., data), recipes::all_nominal_predictors())
    return(workflows::add_recipe(flow, recipe))
  }
  workflows::add_variables(flow, "y", !!predictors)
}

# Most of the time is tune's own, so the engines take turns, and each has the median of five runs.
race <- function(data, penalties) {
  folds <- rsample::vfold_cv(data, 5)
  metric <- if (is.factor(data$y)) "brier_class" else "rmse"
  runs <- replicate(5, vapply(c("glmnet", "honestfit"), function(engine) {
    flow <- tuning_flow(data, engine)
    time <- system.time(tuned <- suppressMessages(
      tune::tune_grid(flow, folds, grid = data.frame(penalty = penalties))
    ))
    c(sum(time[1:2]), tune::show_best(tuned, metric = metric, n = 1)$mean)
  }, numeric(2)))
  apply(runs, 1:2, stats::median)
}

# The part of one fold that is the engine's: its fit, and its predictions of each type.
engine_seconds <- function(engine, data, penalties) {
  split <- rsample::vfold_cv(data, 5)$splits[[1]]
  flow <- tune::finalize_workflow(tuning_flow(data, engine), list(penalty = max(penalties)))
  flow <- fit(flow, rsample::analysis(split))
  mold <- workflows::extract_mold(flow)
  new <- hardhat::forge(rsample::assessment(split), mold$blueprint)$predictors
  types <- if (is.factor(data$y)) c("class", "prob") else "numeric"
  seconds(function() { # nolint: object_usage_linter.
    fitted <- fit_xy(workflows::extract_spec_parsnip(flow), mold$predictors, mold$outcomes$y)
    for (type in types) multi_predict(fitted, new, type = type, penalty = penalties)
  }, 7)
}

for (name in names(cases)) {
  for (least in names(grids)) {
    label <- paste0(name, "; from ", least, c("; whole", "; engine"))
    if (wanted(label[1])) {
      found <- race(eval(cases[[name]]), grids[[least]])
      errors <- sprintf("best error %.4f, ours %.4f", found[2, 1], found[2, 2])
      report(label[1], found[1, 1], found[1, 2], 1, errors)
    }
    if (wanted(label[2])) {
      data <- eval(cases[[name]])
      own <- vapply(c("glmnet", "honestfit"), engine_seconds, 0, data, grids[[least]])
      report(label[2], own[1], own[2], 1)
    }
  }
}
