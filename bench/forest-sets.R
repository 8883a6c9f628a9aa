# The real data sets of the forest benchmarks, each with its outcome as `y`, and a cache for peers.

real <- function(name, package, outcome, transform = identity, without = NULL, most = Inf,
                 gaps = FALSE) {
  data <- as.data.frame(get(utils::data(list = name, package = package, envir = environment())))
  data <- cbind(data[!names(data) %in% c(outcome, without)], y = transform(data[[outcome]]))
  data <- if (gaps) data[!is.na(data$y), ] else stats::na.omit(data)
  set.seed(1)
  if (nrow(data) > most) data <- data[sample.int(nrow(data), most), ]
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
  credit = real("credit_data", "modeldata", "Status", most = 3000),
  churn = real("mlc_churn", "modeldata", "churn", most = 3000),
  vehicle = real("Vehicle", "mlbench", "Class"),
  caravan = real("Caravan", "ISLR2", "Purchase", most = 3000),
  pima = real("PimaIndiansDiabetes", "mlbench", "diabetes"),
  wage = real("Wage", "ISLR2", "logwage", without = "wage")
)

unseen_sets <- alist(
  auto = real("Auto", "ISLR2", "mpg", without = "name"),
  college = real("College", "ISLR2", "Outstate"),
  balance = real("Credit", "ISLR2", "Balance"),
  bikes = real("Bikeshare", "ISLR2", "bikers", without = c("casual", "registered"), most = 3000),
  meats = real("meats", "modeldata", "fat", without = c("water", "protein")),
  sacramento = real("Sacramento", "modeldata", "price", log),
  ozone = real("Ozone", "mlbench", "V4"),
  ionosphere = real("Ionosphere", "mlbench", "Class", without = "V2"),
  glass = real("Glass", "mlbench", "Type"),
  hpc = real("hpc_data", "modeldata", "class", most = 3000),
  cells = real("cells", "modeldata", "class", without = "case"),
  juice = real("OJ", "ISLR2", "Purchase"),
  attrition = real("attrition", "modeldata", "Attrition"),
  alzheimer = real("ad_data", "modeldata", "Class")
)

# Gaps that are informative: in every column, likelier where the outcome is high, or where the
# column itself is.
with_gaps <- function(data, by_outcome) {
  set.seed(1)
  for (name in setdiff(names(data), "y")) {
    driver <- rank(if (by_outcome) data$y else data[[name]]) / nrow(data)
    data[[name]][stats::runif(nrow(data)) < 0.5 * driver^2] <- NA
  }
  data
}

gap_sets <- alist(
  credit = real("credit_data", "modeldata", "Status", gaps = TRUE, most = 3000),
  pima = real("PimaIndiansDiabetes2", "mlbench", "diabetes", gaps = TRUE),
  ozone = real("Ozone", "mlbench", "V4", gaps = TRUE),
  votes = real("HouseVotes84", "mlbench", "Class", gaps = TRUE),
  "boston, gaps by outcome" = with_gaps(eval(seen_sets$boston), TRUE),
  "boston, gaps by value" = with_gaps(eval(seen_sets$boston), FALSE),
  "concrete, gaps by outcome" = with_gaps(eval(seen_sets$concrete), TRUE),
  "concrete, gaps by value" = with_gaps(eval(seen_sets$concrete), FALSE)
)

# These have `time` and `status` in place of `y`.
timed <- function(data, time, status, without = NULL, most = 1000) {
  outcome <- list(time = data[[time]], status = 1 * (data[[status]] == max(data[[status]])))
  data <- stats::na.omit(cbind(data[!names(data) %in% c(time, status, without)], outcome))
  set.seed(1)
  droplevels(if (nrow(data) > most) data[sample.int(nrow(data), most), ] else data)
}

survival_sets <- alist(
  veteran = timed(survival::veteran, "time", "status"),
  lung = timed(survival::lung, "time", "status", c("inst", "meal.cal")),
  pbc = timed(survival::pbc, "time", "status", "id"),
  gbsg = timed(survival::gbsg, "rfstime", "status", "pid"),
  colon = timed(subset(survival::colon, etype == 2), "time", "status", c("id", "study", "etype")),
  rotterdam = timed(survival::rotterdam, "dtime", "death", c("pid", "rtime", "recur")),
  mgus2 = timed(survival::mgus2, "futime", "death", c("id", "ptime", "pstat")),
  flchain = timed(survival::flchain, "futime", "death", "chapter")
)

# The held-out rows of each of three folds, drawn afresh three times if the rows are few.
test_rows <- function(data) {
  rows <- nrow(data)
  set.seed(1)
  deal <- function(i) split(seq_len(rows), sample(rep_len(1:3, rows)))
  unlist(lapply(seq_len(if (rows < 1000) 3 else 1), deal), recursive = FALSE)
}

# The mean squared error or the Brier score, from numbers or a matrix of probabilities.
squared_error <- function(predicted, y) {
  if (!is.factor(y)) {
    return(mean((predicted - y)^2))
  }
  classes <- colnames(predicted)
  mean(rowSums((predicted - outer(y, classes, `==`))^2) + !y %in% classes) / 2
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
    c(
      error = score(suppressWarnings(predict(model, data[rows, ])), data$y[rows]), seconds = seconds
    )
  }, c(error = 0, seconds = 0)))
}

judge_ranger <- function(data) {
  loadNamespace("ranger")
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

# Harrell's concordance, and Graf's Brier score averaged over 20 quantiles of the event times, up to
# the ninth decile. `learn(train)` gives a `function(test, times)`, and that `risk` and `curves`.
judge_survival <- function(data, learn) {
  rowMeans(vapply(test_rows(data), function(rows) {
    set.seed(rows[1])
    train <- data[-rows, ]
    test <- data[rows, ]
    times <- stats::quantile(train$time[train$status == 1], 1:20 * 0.045, names = FALSE)
    predicted <- learn(train)(test, times)
    censoring <- survival::survfit(survival::Surv(time, 1 - status) ~ 1, train)
    uncensored <- stats::stepfun(censoring$time, pmax(c(1, censoring$surv), 0.05))
    is_alive <- outer(test$time, times, `>`)
    losses <- is_alive * (1 - predicted$curves)^2 / uncensored(times)[col(is_alive)] +
      (!is_alive) * test$status * predicted$curves^2 / uncensored(test$time - 1e-6)
    found <- survival::concordance(
      survival::Surv(time, status) ~ predicted$risk, test, reverse = TRUE
    )
    c(concordance = found$concordance, brier = mean(losses))
  }, c(concordance = 0, brier = 0)))
}

steps_at <- function(curves, known, times) cbind(1, curves)[, findInterval(times, known) + 1]

survival_peers <- list(
  ranger = function(train) {
    model <- ranger::ranger(
      survival::Surv(time, status) ~ ., train, num.threads = 1, oob.error = FALSE
    )
    function(test, times) {
      found <- predict(model, test, num.threads = 1)
      list(
        risk = rowSums(found$chf),
        curves = steps_at(found$survival, found$unique.death.times, times)
      )
    }
  },
  randomForestSRC = function(train) {
    options(rf.cores = 1, mc.cores = 1)
    model <- randomForestSRC::rfsrc(Surv(time, status) ~ ., train, perf.type = "none")
    function(test, times) {
      found <- predict(model, test, perf.type = "none")
      list(risk = found$predicted, curves = steps_at(found$survival, found$time.interest, times))
    }
  }
)

friedman <- function(n, p = 20) {
  x <- matrix(runif(n * p), n, p, dimnames = list(NULL, paste0("x", seq_len(p))))
  signal <- 10 * sin(pi * x[, 1] * x[, 2]) + 20 * (x[, 3] - 0.5)^2 + 10 * x[, 4] + 5 * x[, 5]
  data.frame(x, y = signal + rnorm(n))
}
