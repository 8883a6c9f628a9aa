# The families of classes. The outcome is a factor, and a response has a column for each class.

family_binomial <- function() {
  class_family(
    "binomial",
    claims = function(y, ...) nlevels(y) == 2L,
    is_code = function(y) y == 0 | y == 1, most = 2L,
    advice = "Use a factor, or 0 and 1.", model = "Logistic regression", link = "logit",
    mean = function(link) cbind(stats::plogis(-link), stats::plogis(link)),
    variance = function(response) unname(response[, 1L] * response[, 2L]),
    first_link = function(y) log(3) * (2 * as.integer(y) - 3),
    effect = "log odds", ratio = "odds ratio",
    task = function(levels) sprintf("%s against %s", levels[2L], levels[1L]),
    expected = function(response) unname(response[, 2L]),
    link_of = function(response) log_positive(response[, 2L]) - log_positive(response[, 1L]),
    calibrate = calibrate_event, decide = decide_event, makers = list(class = predict_decision),
    reported = c(
      "calibration_intercept", "calibration_slope", "sensitivity", "specificity", "ppv", "npv"
    ),
    assessment_plots = list(threshold = plot_threshold, decision = plot_decision)
  )
}

family_multinomial <- function() {
  class_family(
    "multinomial",
    claims = function(y, ...) is.factor(y) && nlevels(y) != 2L,
    is_code = function(y) y == round(y), most = Inf, advice = "Use a factor.",
    model = "Multinomial regression", link = NULL,
    by_class = TRUE, offset = FALSE, whiten = whiten_classes,
    mean = function(link) {
      odds <- exp(link - link[cbind(seq_len(nrow(link)), max.col(link, "first"))])
      odds / rowSums(odds)
    },
    variance = function(response) response * (1 - response),
    effect = "log odds against the first class", ratio = "odds ratio",
    task = function(levels) sprintf("%d classes", length(levels)),
    expected = identity, link_of = log_positive, calibrate = calibrate_classes,
    reported = "calibration_slope"
  )
}

# Numbers are read as classes if all `is_code()`. There are at `most` so many classes. `expected()`
# keeps the columns of a matrix by class that the family reports. `reported` and `assessment_plots`
# add to those of all classes.
class_family <- function(family, ..., is_code, advice, most, expected, reported,
                         assessment_plots = NULL) {
  new_family(
    family, ...,
    classes = TRUE,
    settle = function(y, name, weights) {
      if (!is.factor(y)) y <- numbers_as_classes(y, y[!is_code(y)], family, name, advice)
      if (nlevels(y) < 2L || nlevels(y) > most) fail_class_count(y, name, family)
      y
    },
    align = align_classes, strata = identity, reading = describe_classes_reading,
    core = function(y, settings) list(family = family, y = as.integer(y) - 1),
    separation = "separate the classes",
    estimator = estimate_classes, free_variance = FALSE, on_means = classes_by_chance,
    types = list(
      class = likeliest_class, prob = function(response, fit) response,
      response = function(response, fit) expected(response)
    ),
    residuals = function(y, response) expected(class_indicators(y, ncol(response)) - response),
    deviance = function(y, estimates) 2 * log_losses(y, estimates),
    metrics = c("error", "log_loss", "brier", "auc", "deviance"),
    reported = c("error", "log_loss", "brier", "auc", reported), observed = class_indicators,
    metric = function(linear) if (linear) "deviance" else "brier",
    from_deviance = c(deviance = 1, log_loss = 0.5),
    draw = function(response, sd, y) {
      new_factor(max.col(response / stats::rexp(length(response)), "first"), levels(y))
    },
    plots = list(residuals = plot_binned_residuals),
    assessment_plots = c(
      confusion = plot_confusion, roc = plot_roc, calibration = plot_calibration, assessment_plots
    )
  )
}

class_indicators <- function(y, classes = nlevels(y)) {
  outer(as.integer(y), seq_len(classes), `==`)
}

describe_classes_reading <- function(fit) {
  if (isTRUE(fit$ordered)) {
    "The outcome is ordered, and was read as classes with no order. For scores, use as.integer()."
  } else if (is.null(fit$declared_levels) && identical(fit$levels, c("0", "1"))) {
    "The outcome has only 0 and 1, and was read as two classes. For numbers, leave out `family`."
  }
}

# Each row once for each class, weighted by its chance.
classes_by_chance <- function(train, response) {
  train <- slice_training(train, as.vector(row(response)))
  train$weights <- train$weights * pmax(as.vector(response), 1e-300)
  train$y <- new_factor(as.vector(col(response)), levels(train$y))
  train
}

numbers_as_classes <- function(y, odd, family, name, advice) {
  if (length(odd) > 0L) {
    fail(c(
      "The outcome {.field {name}} has the value {odd[1L]}, so it cannot be {.val {family}}.",
      i = advice
    ))
  }
  # factor(y) would turn every number into text.
  values <- sort(unique(y))
  new_factor(match(y, values), as.character(values))
}

fail_class_count <- function(y, name, family) {
  if (nlevels(y) < 2L) {
    fail("The outcome {.field {name}} has only one class, {.val {levels(y)}}, in the rows used.")
  }
  fail("The outcome {.field {name}} has {nlevels(y)} classes, so it cannot be {.val {family}}.")
}

# Classes that the fit never saw come last.
align_classes <- function(y, fit, name) {
  if (is.matrix(y)) fail("The outcome {.field {name}} had one column in training.")
  labels <- as.character(y)
  known <- fit$levels[match_labels(labels, fit$levels)]
  labels[!is.na(known)] <- known[!is.na(known)]
  if (!any(labels %in% fit$levels) && !all(is.na(labels))) {
    fail("The outcome {.field {name}} has none of the fit's classes, {.val {fit$levels}}.")
  }
  factor(labels, union(fit$levels, labels[!is.na(labels)]))
}

# With the levels of the outcome as it was given, those that no training row had included.
likeliest_class <- function(response, fit) {
  levels <- fit$declared_levels %||% fit$levels
  classes <- new_factor(match(fit$levels, levels)[max.col(response, "first")], levels)
  if (fit$ordered) class(classes) <- c("ordered", "factor")
  classes
}

# Gives classes that the model never saw a probability of zero.
widen_classes <- function(response, levels) {
  if (is.null(levels) || identical(colnames(response), levels)) {
    return(response)
  }
  wide <- matrix(0, nrow(response), length(levels), dimnames = list(NULL, levels))
  wide[, match(colnames(response), levels)] <- response
  wide
}
