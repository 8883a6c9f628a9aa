# The real data sets of the forest benchmarks, each with its outcome as `y`, and a cache for peers.

real <- function(name, package, outcome, transform = identity, without = NULL, most = 3000,
                 gaps = FALSE) {
  data <- as.data.frame(get(utils::data(list = name, package = package, envir = environment())))
  data <- cbind(data[!names(data) %in% c(outcome, without)], y = transform(data[[outcome]]))
  data <- if (gaps) data[!is.na(data$y), ] else stats::na.omit(data)
  if (nrow(data) > most) data <- data[withr::with_seed(1, sample.int(nrow(data), most)), ]
  names(data) <- make.names(names(data))
  droplevels(data)
}

# These were in view while the rule that tunes `mtry` was chosen.
seen_sets <- alist(
  boston = real("Boston", "MASS", "medv"),
  ames = real("ames", "modeldata", "Sale_Price", log),
  concrete = real("concrete", "modeldata", "compressive_strength"),
  hitters = real("Hitters", "ISLR2", "Salary", log),
  carseats = real("Carseats", "ISLR2", "Sales"),
  servo = real("Servo", "mlbench", "Class"),
  sonar = real("Sonar", "mlbench", "Class"),
  credit = real("credit_data", "modeldata", "Status"),
  churn = real("mlc_churn", "modeldata", "churn"),
  vehicle = real("Vehicle", "mlbench", "Class"),
  caravan = real("Caravan", "ISLR2", "Purchase"),
  pima = real("PimaIndiansDiabetes", "mlbench", "diabetes"),
  wage = real("Wage", "ISLR2", "logwage", without = "wage")
)

unseen_sets <- alist(
  auto = real("Auto", "ISLR2", "mpg", without = "name"),
  college = real("College", "ISLR2", "Outstate"),
  balance = real("Credit", "ISLR2", "Balance"),
  bikes = real("Bikeshare", "ISLR2", "bikers", without = c("casual", "registered")),
  meats = real("meats", "modeldata", "fat", without = c("water", "protein")),
  sacramento = real("Sacramento", "modeldata", "price", log),
  ozone = real("Ozone", "mlbench", "V4"),
  ionosphere = real("Ionosphere", "mlbench", "Class", without = "V2"),
  glass = real("Glass", "mlbench", "Type"),
  hpc = real("hpc_data", "modeldata", "class"),
  cells = real("cells", "modeldata", "class", without = "case"),
  juice = real("OJ", "ISLR2", "Purchase"),
  attrition = real("attrition", "modeldata", "Attrition"),
  alzheimer = real("ad_data", "modeldata", "Class")
)

# The held-out rows of each of three folds, drawn afresh three times if the rows are few.
test_rows <- function(data) {
  rows <- nrow(data)
  withr::with_seed(1, unlist(recursive = FALSE, lapply(seq_len(if (rows < 1000) 3 else 1), \(i) {
    split(seq_len(rows), sample(rep_len(1:3, rows)))
  })))
}

# The mean squared error or the Brier score, from numbers or a matrix of probabilities.
squared_error <- function(predicted, y) {
  if (!is.factor(y)) {
    return(mean((predicted - y)^2))
  }
  mean(rowSums((predicted - outer(y, colnames(predicted), `==`))^2) + !y %in% colnames(predicted)) / 2
}

processor_time <- function(expr) sum(system.time(expr, FALSE)[c("user.self", "sys.self")])

# Peers are slow, so their results are kept in the folder that BENCH_CACHE names, if it is set.
cached <- function(name, expr) {
  folder <- Sys.getenv("BENCH_CACHE")
  file <- file.path(folder, paste0(name, ".rds"))
  if (nzchar(folder) && file.exists(file)) {
    return(readRDS(file))
  }
  if (nzchar(folder)) saveRDS(expr, file)
  expr
}

# The mean test `error` and `seconds` of fitting, over the folds.
judge <- function(data, fit, predict, score = squared_error) {
  rowMeans(vapply(test_rows(data), function(rows) {
    set.seed(rows[1])
    seconds <- processor_time(model <- fit(data[-rows, ]))
    c(error = score(suppressWarnings(predict(model, data[rows, ])), data$y[rows]), seconds = seconds)
  }, c(error = 0, seconds = 0)))
}

judge_ranger <- function(data) {
  judge(
    data,
    function(train) {
      suppressWarnings(ranger::ranger(
        y ~ ., train,
        probability = is.factor(train$y), num.threads = 1, verbose = FALSE
      ))
    },
    function(model, test) predict(model, test, num.threads = 1)$predictions
  )
}

judge_forest <- function(data, ...) {
  judge(
    data, function(train) suppressMessages(fit_forest(y ~ ., train, ...)),
    function(model, test) predict(model, test, if (is.factor(test$y)) "prob")
  )
}
