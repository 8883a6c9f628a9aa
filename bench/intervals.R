# How often 90% prediction intervals hold the outcomes of test rows, on real data.
# Rscript bench/intervals.R [rows] [groups] [counts] [time]
source("bench/common.R")
source("bench/forest-sets.R")

# The group is `g`, and is no predictor.
grouped <- function(name, package, outcome, group, predictors, transform = identity, most = Inf) {
  data <- real(name, package, outcome, transform, gaps = TRUE) # nolint: object_usage_linter.
  data <- cbind(data[c("y", predictors)], g = as.character(data[[group]]))
  data[] <- lapply(data, function(column) {
    if (is.ordered(column)) factor(column, ordered = FALSE) else column
  })
  groups <- unique(data$g)
  if (length(groups) > most) data <- data[data$g %in% sample(groups, most), ]
  droplevels(stats::na.omit(data))
}

row_sets <- c(
  seen_sets[c("boston", "concrete", "hitters", "carseats", "wage")],
  unseen_sets[c("auto", "college", "balance", "bikes", "ozone")]
)

group_sets <- alist(
  maths = grouped(
    "MathAchieve", "nlme", "MathAch", "School", c("Minority", "Sex", "SES", "MEANSES"), most = 80
  ),
  language = grouped("nlschools", "MASS", "lang", "class", c("IQ", "GS", "SES", "COMB")),
  milk = grouped("Milk", "nlme", "protein", "Cow", c("Time", "Diet")),
  soybean = grouped("Soybean", "nlme", "weight", "Plot", c("Variety", "Year", "Time"), log),
  chicks = grouped("ChickWeight", "datasets", "weight", "Chick", c("Time", "Diet")),
  spruce = grouped("Sitka", "MASS", "size", "tree", c("Time", "treat")),
  pups = grouped("RatPupWeight", "nlme", "weight", "Litter", c("sex", "Lsize", "Treatment")),
  houses = grouped(
    "Sacramento", "modeldata", "price", "zip",
    c("beds", "baths", "sqft", "type", "latitude", "longitude"), log
  ),
  towns = grouped(
    "BostonHousing2", "mlbench", "cmedv", "town",
    c("crim", "zn", "indus", "nox", "rm", "age", "dis", "rad", "tax", "ptratio", "lstat")
  ),
  days = grouped(
    "Bikeshare", "ISLR2", "bikers", "day", c("hr", "season", "workingday", "temp", "hum"), sqrt, 100
  )
)

count_sets <- alist(
  absences = real("quine", "MASS", "Days"),
  bikes = real("Bikeshare", "ISLR2", "bikers", without = c("casual", "registered"), most = 1500),
  stations = real("quakes", "datasets", "stations")
)

learners <- list(
  linear = fit_linear, lasso = fit_lasso, ridge = fit_ridge,
  relaxed = function(...) fit_lasso(..., relax = TRUE),
  adaptive = function(...) fit_lasso(..., adaptive = TRUE),
  group = fit_group_lasso, steps = fit_stepwise, subset = fit_subset, knn = fit_knn,
  tree = fit_tree, forest = fit_forest
)

# Five folds of rows or of groups, drawn twice, or four times if those are few.
coverage <- function(data, learner, ...) {
  units <- if (is.null(data[["g"]])) seq_len(nrow(data)) else match(data$g, unique(data$g))
  set.seed(1)
  tests <- unlist(lapply(seq_len(if (max(units) < 500) 4 else 2), function(i) {
    split(seq_along(units), sample(rep_len(1:5, max(units)))[units])
  }), recursive = FALSE)
  100 * mean(unlist(lapply(tests, function(rows) {
    fit <- learner(y ~ ., data[-rows, ], ...)
    ends <- predict(fit, data[rows, ], interval = "prediction", level = 0.9)
    data$y[rows] >= ends[, "lwr"] & data$y[rows] <= ends[, "upr"]
  })))
}

print_row <- function(cells) cat("|", paste(cells, collapse = " | "), "|\n")

print_coverage <- function(sets, learners, ...) {
  print_row(c("Set", names(learners)))
  print_row(c("---", rep("--:", length(learners))))
  table <- vapply(names(sets), function(name) {
    data <- eval(sets[[name]])
    row <- suppressWarnings(vapply(learners, coverage, 0, data = data, ...))
    print_row(c(name, sprintf("%.1f", row)))
    row
  }, numeric(length(learners)))
  print_row(c("**mean**", sprintf("**%.1f**", rowMeans(rbind(table)))))
  cat("\n")
}

if (wanted("rows")) print_coverage(row_sets, learners)
if (wanted("groups")) print_coverage(group_sets, learners, groups = "g")
if (wanted("counts")) {
  counters <- learners[c("linear", "lasso", "steps", "knn")]
  print_coverage(count_sets, counters, family = "poisson")
}
if (wanted("time")) {
  set.seed(1)
  data <- friedman(10000)
  for (name in c("lasso", "steps", "knn", "tree", "forest")) {
    fitting <- seconds(function() fit <<- learners[[name]](y ~ ., data), 1)
    interval <- seconds(function() predict(fit, data[1:100, ], interval = "prediction"), 1)
    cat(sprintf("%-8s fit %.3f s  intervals %.3f s\n", name, fitting, interval))
  }
}
