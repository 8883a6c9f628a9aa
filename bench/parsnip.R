# tune_grid() over 50 penalties and five folds, with this engine and with glmnet's.
# Rscript bench/parsnip.R [pattern]
source("bench/common.R")
suppressMessages(library(parsnip))

simulated <- function(n, p, classes = FALSE, density = NULL) {
  set.seed(1)
  x <- if (is.null(density)) correlated_matrix(n, p) else Matrix::rsparsematrix(n, p, density)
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
  "sparse, 5,000 x 1,000 at 1%" = simulated(5000, 1000, density = 0.01)
)

# The second is dials' default, most of which lies below the end of glmnet's path.
grids <- list("1e-3 to 1" = 10^seq(-3, 0, length.out = 50), "1e-10 to 1" = 10^seq(-10, 0, length.out = 50))

for (name in names(cases)) {
  for (range in names(grids)[vapply(paste0(name, "; ", names(grids)), wanted, NA)]) {
    data <- eval(cases[[name]])
    folds <- rsample::vfold_cv(data, 5)
    model <- if (is.factor(data$y)) logistic_reg else linear_reg
    best <- list()
    times <- vapply(c("glmnet", "honestfit"), function(engine) {
      flow <- workflows::add_variables(workflows::workflow(), y, tidyselect::starts_with("x"))
      flow <- workflows::add_model(flow, set_engine(model(penalty = tune(), mixture = 1), engine))
      seconds(function() {
        tuned <- tune::tune_grid(flow, folds, grid = data.frame(penalty = grids[[range]]))
        metric <- if (is.factor(data$y)) "brier_class" else "rmse"
        best[[engine]] <<- tune::show_best(tuned, metric = metric, n = 1)$mean
      })
    }, 0)
    note <- sprintf("best error %.4f, ours %.4f", best$glmnet, best$honestfit)
    report(paste0(name, "; ", range), times[[1]], times[[2]], 1, note)
  }
}
