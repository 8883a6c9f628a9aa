# How often the 95% intervals of assess() cover, on test sets and from cross-validation; and its
# figures beside those of other packages. docs/judging.md has the results.
#   Rscript bench/assessment.R [test] [folds] [band] [peers] [speed]

source("bench/common.R")
options(width = 200)

# Five correlated predictors, and a mild curve that the linear models miss. Groups of five rows
# share part of their predictors and an effect on the outcome.
draw_rows <- function(n, design) {
  id <- rep(seq_len(n), each = if (design$groups) 5 else 1, length.out = n)
  shared <- function(sd) if (design$groups) stats::rnorm(n, sd = sd)[id] else 0
  x <- correlated_matrix(n, 5, 0.3) + shared(0.6)
  link <- design$signal * (x[, 1] - x[, 2] / 2 + x[, 3]^2 / 5) + shared(0.7)
  rows <- data.frame(x, id, w = if (design$weights) exp(stats::rnorm(n, x[, 1] / 3, 0.6)) else 1)
  rows$y <- outcomes[[design$outcome]](link, n)
  rows
}

outcomes <- list(
  numbers = function(link, n) link + stats::rnorm(n),
  counts = function(link, n) stats::rpois(n, exp(link / 2)),
  two = function(link, n) stats::runif(n) < stats::plogis(link - 0.5),
  rare = function(link, n) stats::runif(n) < stats::plogis(link - 3),
  three = function(link, n) cut(link + stats::rlogis(n), c(-Inf, -0.7, 1, Inf)),
  trials = function(link, n) {
    successes <- stats::rbinom(n, 6, stats::plogis(link - 0.5 + stats::rnorm(n, sd = 0.5)))
    cbind(successes, 6 - successes)
  },
  survival = function(link, n) {
    times <- stats::rexp(n, exp(link / 1.5))
    ends <- stats::rexp(n, 0.4)
    cbind(time = pmin(times, ends), status = times <= ends)
  }
)

design <- function(outcome, rows, groups = FALSE, weights = FALSE, signal = 1, learner = "linear",
                   repeats = 1) {
  name <- c(
    outcome, rows, if (groups) "groups", if (weights) "weights", if (signal == 0) "no signal",
    if (learner != "linear") learner, if (repeats > 1) paste(repeats, "repeats")
  )
  c(list(label = paste(name, collapse = ", ")), as.list(environment()))
}

fit_design <- function(design, rows) {
  arguments <- list(
    y ~ x1 + x2 + x3 + x4 + x5, rows, family = if (design$outcome == "counts") "poisson",
    groups = if (design$groups) "id", weights = if (design$weights) "w",
    trees = if (design$learner == "forest") 100
  )
  do.call(paste0("fit_", design$learner), arguments[lengths(arguments) > 0])
}

# Each of `times` calls of `run()` gives an assessment and the `truth`. The deviance of survival
# times grows with the rows scored, so it has no true value.
print_coverage <- function(design, times, run) {
  set.seed(1)
  runs <- replicate(times, suppressWarnings(run()), simplify = FALSE)
  field <- function(name) sapply(runs, `[[`, name)
  metrics <- runs[[1]]$metric
  shown <- !metrics %in% c("rmse", if (design$outcome == "survival") "deviance")
  show <- function(target, truth) {
    shares <- rowMeans(field("conf.low") <= truth & truth <= field("conf.high"), na.rm = TRUE)
    cat(design$label, target, toString(sprintf("%s %.1f", metrics, 100 * shares)[shown]), "\n")
  }
  show(":", field("truth"))
  if (!is.null(runs[[1]]$model)) show("(mean):", rowMeans(field("truth"), na.rm = TRUE))
}

# The truth is the fit's score on so many new rows that it is all but exact.
if (wanted("test")) {
  designs <- list(
    design("two", 100), design("two", 500), design("rare", 500), design("two", 300, groups = TRUE),
    design("two", 300, weights = TRUE), design("trials", 100), design("three", 200),
    design("numbers", 50), design("numbers", 300), design("numbers", 300, TRUE, TRUE),
    design("counts", 200), design("survival", 200), design("survival", 300, TRUE, TRUE)
  )
  for (one in designs) {
    set.seed(2)
    fit <- slim(fit_design(one, draw_rows(300, one)), intervals = FALSE)
    truth <- assess(fit, draw_rows(3e5, one))$estimate
    print_coverage(one, 1000, function() {
      c(assess(fit, draw_rows(one$rows, one)), list(truth = truth))
    })
  }
}

# The truth is the score, on new rows, of the fit to all the rows that were cross-validated; and
# then the mean of those scores, which is the procedure's.
if (wanted("folds")) {
  designs <- list(
    design("two", 200), design("two", 200, repeats = 3), design("rare", 500),
    design("two", 200, signal = 0), design("two", 300, TRUE, TRUE),
    design("two", 200, learner = "tree"), design("numbers", 100),
    design("numbers", 100, learner = "lasso"), design("survival", 200),
    design("two", 200, learner = "forest")
  )
  for (one in designs) {
    set.seed(2)
    population <- draw_rows(1e4, one)
    print_coverage(one, 300, function() {
      fit <- fit_design(one, draw_rows(one$rows, one))
      found <- assess(cross_validate(fit, folds = cv_folds(10, one$repeats)))
      c(found, list(truth = assess(slim(fit, intervals = FALSE), population)$estimate))
    })
  }
}

# The truth is a flexible curve through so many new rows that it is all but exact.
if (wanted("band")) {
  for (one in list(design("two", 300), design("two", 300, TRUE, TRUE))) {
    set.seed(2)
    fit <- slim(fit_design(one, draw_rows(300, one)))
    rows <- draw_rows(2e5, one)
    rows$link <- predict(fit, rows, type = "link")
    truth <- stats::glm(y ~ splines::ns(link, 7), stats::quasibinomial, rows, weights = w)
    covers <- replicate(300, {
      band <- autoplot(assess(fit, draw_rows(one$rows, one)), "calibration")$layers[[2]]$data
      true <- predict(truth, data.frame(link = stats::qlogis(band$predicted)), type = "response")
      mean(band$lower <= true & true <= band$upper)
    })
    cat(one$label, ": band", round(100 * mean(covers), 1), "\n")
  }
}

if (wanted("peers")) {
  fit <- fit_linear(type ~ ., MASS::Pima.tr)
  test <- MASS::Pima.te
  chance <- predict(fit, test, type = "response")
  event <- test$type == "Yes"
  print(assess(fit, test))
  roc <- pROC::roc(event, chance, quiet = TRUE)
  cat("pROC:", pROC::ci.auc(roc), "error", sqrt(pROC::var(roc)), "\n")
  for (formula in c(event ~ offset(stats::qlogis(chance)), event ~ stats::qlogis(chance))) {
    model <- stats::glm(formula, stats::binomial)
    cat("glm:", rev(stats::coef(model))[1], utils::tail(stats::confint.default(model), 1), "\n")
  }
}

if (wanted("speed")) {
  for (outcome in c("numbers", "two", "three", "survival")) {
    one <- design(outcome, 1e6)
    set.seed(1)
    fit <- fit_design(one, draw_rows(1000, one))
    rows <- draw_rows(one$rows, one)
    cat(one$label, ":", seconds(function() assess(fit, rows), 1), "s\n")
  }
}
