#' @importFrom generics refit
#' @export
generics::refit

#' P-values and intervals that survive selection
#'
#' Refitting selected terms on the rows that selected them gives p-values that are too small and
#' intervals that are too narrow. `refit()` accounts for the selection. It works on lasso,
#' elastic-net, stepwise and subset fits, and calling it again gives the same table.
#'
#' @section The default, `"adjusted"`:
#' It reports the fit's own terms and uses no random numbers. Each term is estimated with all the
#' other candidates held fixed, and without the interactions that contain it. The selection is paid
#' for by counting every candidate coefficient as a test.
#'
#' * **The model.** With over twice as many rows as columns, all the candidates are fitted, so a
#'   term gets the same row whichever seed or learner picked it. Otherwise each term's controls are
#'   found by double selection, which assumes that few columns matter. Classes get Firth's
#'   estimate, which is finite under separation; so do counts that are separated.
#' * **`p.value`** is Benjamini and Hochberg's: of the coefficients with one below 0.05, at most 5%
#'   are expected to have no effect.
#' * **The intervals** are widened as Benjamini and Yekutieli do, so they exclude zero just when
#'   `p.value` is below `1 - level`.
#' * **`p.adjusted`** is Holm's: there is at most a 5% chance that any coefficient with no effect
#'   has one below 0.05.
#' * **Terms in `keep`** were not selected, and get ordinary p-values and intervals. So
#'   `keep = "exposure"` gives a valid effect after the controls are selected.
#' * **Collinear terms** hide each other, so clusters of them are tested too. The smallest
#'   significant ones that hold no significant term are reported.
#'
#' @section The other methods:
#' * `"holdout"`, chosen by giving `newdata`, estimates the fit's own terms on the new rows.
#' * `"split"` runs the recipe again on half of the rows (or groups) and estimates on the rest.
#' * `"randomize"`, for Gaussian fits, splits the outcome into two independent noisy copies. It runs
#'   the recipe again on one and estimates on the other, using every row twice.
#' * `"conditional"` keeps the fit's own terms and conditions on each having been selected, tuning
#'   included. It needs a Gaussian fit with over twice as many rows as columns.
#' * `"polyhedral"` keeps the fit's own terms and conditions on the selected set and its signs. It
#'   needs a Gaussian lasso whose one `lambda` was fixed in advance, and constant noise variance.
#' * `"naive"` ignores the selection. It is there to show the problem.
#'
#' `"conditional"` estimates coefficients of the model with every term. The others estimate those of
#' the best-fitting model on the selected terms and the main effects under them. `"randomize"` and
#' `"split"` select afresh, from the fit's seed, so their terms can differ from the fit's. A
#' selection too large to estimate is cut in the order in which its terms entered.
#'
#' @section In every method:
#' A factor is kept whole, in treatment contrasts, and also gets one joint test (Bonferroni's over
#' its columns). A coefficient that cannot be tested, such as that of a level with one row, gets
#' `NA` and a reason. A value that `na = "impute"` filled in is never treated as observed: tests use
#' the complete rows, or pool the `imputations`.
#'
#' For classes and counts, whole-number weights count observations, as in [glm()]. Other weights are
#' sampling weights, whose scale does not matter.
#'
#' @param object A honestfit fit.
#' @param method A string, as listed below, or `NULL` for the default.
#' @param newdata A data frame of rows that played no part in the fit.
#' @param level A number between 0 and 1: the confidence level.
#' @param adjust A string: the adjustment behind `p.adjusted`, one of [stats::p.adjust.methods].
#' @param sigma A positive number: the noise's standard deviation at weight 1, if it is known and
#'   constant. For Gaussian fits only.
#' @param ... Not used. A misspelt argument is an error.
#' @param terms A character vector of terms to report in place of the selected ones, or `TRUE` for
#'   all. For `"adjusted"`, `"holdout"` and `"naive"`.
#' @param imputations A list of completed copies of the fit's data, or a `mids` from mice. Their
#'   estimates are pooled by Rubin's rules. For `"adjusted"`.
#' @param se A string. `"robust"` errors allow for unequal variance, overdispersion, groups and
#'   sampling weights (HC2 or CR2, with Bell and McCaffrey's degrees of freedom). `"classical"` ones
#'   are the model's own, as those of `"naive"` and `"polyhedral"` always are.
#' @param y,weights,offset As in [assess()], for `newdata`.
#' @return A `honestfit_refit`, which prints and knits as a table for a paper. See
#'   [tidy.honestfit_refit()] for its numbers and its plot.
#' @references Benjamini and Yekutieli (2005), False discovery rate-adjusted multiple confidence
#'   intervals for selected parameters; Belloni, Chernozhukov and Hansen (2014), Inference on
#'   treatment effects after selection among high-dimensional controls; Rasines and Young (2023)
#'   \doi{10.1093/biomet/asac070}; Lee, Sun, Sun and Taylor (2016) \doi{10.1214/15-AOS1371}.
#' @seealso [error_rates()], and `vignette("refitting")`.
#' @examples
#' set.seed(1)
#' result <- refit(fit_lasso(Fertility ~ ., swiss))
#' result
#' plot(result)
#'
#' # No term stands out alone, but size and power do together.
#' refit(fit_lasso(mpg ~ ., mtcars))
#'
#' # One exposure, with its controls selected.
#' refit(fit_lasso(case ~ spontaneous + induced + age + parity, infert,
#'   family = "binomial", keep = "induced"
#' ))
#' @export
refit.honestfit_fit <- function(object, method = NULL, newdata = NULL, level = 0.95,
                                adjust = "holm", sigma = NULL, ..., terms = NULL,
                                imputations = NULL, se = c("robust", "classical"), y = NULL,
                                weights = NULL, offset = NULL) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  check_selects(object)
  request <- inference_request(object, level, adjust, sigma, se)
  dataset <- fit_moments(object)
  if (is.null(imputations) && is.null(newdata)) dataset <- complete_dataset(object, dataset)
  given <- list(newdata = newdata, terms = terms, imputations = imputations)
  method <- check_refit_method(method, object, names(Filter(Negate(is.null), given)))
  request$terms <- read_reported_terms(terms, object$recipe)
  if (method == "holdout") {
    request$test <- read_test_rows(object, newdata, y, rlang::enquo(weights), rlang::enquo(offset))
    check_new_rows(request$test, object)
  }
  if (!is.null(imputations)) {
    read <- read_imputations(imputations, object)
    dataset <- read$dataset
    request$imputed <- read$imputed
  }
  result <- run_inference(method, object, dataset, request)
  naive <- if (method != "naive" && is.null(imputations)) {
    run_inference("naive", object, dataset, request)
  }
  new_refit(result, naive, object, request, left_out = if (method != "holdout") {
    object$nobs + object$dropped - data_rows(dataset) %/% max(length(request$imputed), 1L)
  })
}

# All that the readers need, and none of the data.
new_refit <- function(result, naive, fit, request, left_out) {
  spec <- fit$recipe$spec
  train <- result$train
  own <- request$terms %||% selected_positions(fit)[[1L]]
  named <- describe_columns(result, spec)
  if (!is.null(naive)) named <- bind_tests(list(named, describe_columns(naive, spec)))
  together <- result$together %||% list(terms = list(), p.value = double(), p.adjusted = double())
  together$terms <- lapply(together$terms, function(terms) spec$labels[terms])
  if (!is.null(result$unreported)) result$unreported <- tests_table(result$unreported)
  outline <- refit_outline(fit, train, result$terms)
  result[c("train", "tests", "basis")] <- NULL
  structure(utils::modifyList(result[names(result) != "together"], list(
    terms = spec$labels[result$terms], quoted = quoted_labels(spec, result$terms),
    own = spec$labels[own], is_given = !is.null(request$terms), naive = naive$table,
    columns = named, together = new_frame(together), rows = data_rows(train), left_out = left_out,
    imputations = length(request$imputed), weighting = train$weighting,
    errors = describe_errors(train, result$sandwich), level = request$level,
    adjust = request$adjust, family = fit$recipe$family, outcome = outcome_name(spec),
    task = family_of(train)$task(levels(train$y)), baseline = levels(train$y)[1L],
    candidates = length(candidate_terms(fit$recipe)), outline = outline
  )), class = "honestfit_refit")
}

# For each reported column, by its name: the `label` to show, the label of its factor's `reference`
# level if this is the first after it, and its `spread`, which is 1 for a level.
describe_columns <- function(result, spec) {
  train <- result$train
  design <- train$design
  columns <- which(design$assign %in% c(result$tests$assign, result$unreported$assign))
  label <- design$names[columns]
  reference <- rep(NA_character_, length(columns))
  spread <- sqrt(design_variances(design, train$weights))[columns]
  for (term in unique(design$assign[columns])) {
    variable <- spec$terms[[term]]
    levels <- if (length(variable) == 1L && !is.null(train$blueprint$factors)) {
      train$blueprint$factors[[variable]]$levels
    }
    at <- which(design$assign[columns] == term)
    if (length(levels) < length(at)) next
    labels <- paste0(spec$labels[term], ": ", levels)
    label[at] <- utils::tail(labels, length(at))
    spread[at] <- 1
    if (length(levels) > length(at)) reference[at[1L]] <- labels[1L]
  }
  list(name = design$names[columns], label = label, reference = reference, spread = spread)
}

inference_request <- function(fit, level, adjust, sigma = NULL, se = "robust") {
  if (!is.null(sigma) && !family_of(fit$recipe)$least_squares) {
    fail("{.arg sigma} is for Gaussian fits, and this one is {fit$recipe$family}.")
  }
  list(
    level = check_number(level, 0, 1, open = TRUE),
    adjust = check_choice(adjust, stats::p.adjust.methods),
    sigma = check_number(sigma, 0, open = TRUE, null = TRUE),
    se = check_choice(se, c("robust", "classical"))
  )
}

read_reported_terms <- function(terms, recipe) {
  candidates <- candidate_terms(recipe)
  if (is.null(terms) || isTRUE(terms)) {
    return(if (isTRUE(terms)) candidates)
  }
  if (!is.character(terms)) fail_argument(terms, "terms", "a character vector of terms, or TRUE")
  positions <- unique(match_terms(terms, recipe$spec, "terms"))
  barred <- recipe$spec$labels[setdiff(positions, candidates)]
  if (length(barred) > 0L) {
    fail("{.arg terms} names {.val {barred}}, which an infinite {.arg penalty_factor} left out.")
  }
  positions
}

# A method's `infer(fit, dataset, request)` returns its `tests`, the `terms` tested, the `train` set
# that they were estimated on and whether by a `sandwich`. It `takes` some of the optional
# arguments, and `obstacle(fit)` says why it does not apply, or is NULL. A fit to chunks takes
# only the methods that work `from_moments`.
refit_methods <- function() {
  method <- function(infer, takes = NULL, obstacle = function(fit) NULL, from_moments = FALSE) {
    as.list(environment())
  }
  list(
    adjusted = method(infer_adjusted, c("terms", "imputations"), from_moments = TRUE),
    randomize = method(infer_randomized, obstacle = gaussian_obstacle),
    split = method(infer_split),
    holdout = method(infer_held_out, c("newdata", "terms")),
    conditional = method(infer_conditional, obstacle = function(fit) {
      conditioning_obstacle(fit) %||% conditional_obstacle(fit)
    }),
    polyhedral = method(infer_polyhedral, obstacle = function(fit) {
      conditioning_obstacle(fit) %||% polyhedral_obstacle(fit)
    }),
    naive = method(infer_naive, "terms", from_moments = TRUE)
  )
}

gaussian_obstacle <- function(fit) {
  if (!family_of(fit$recipe)$least_squares) {
    paste("it needs a Gaussian fit, and this one is", fit$recipe$family)
  } else if (is_grouped(fit$data)) {
    "it needs independent rows, and these are grouped"
  }
}

conditioning_obstacle <- function(fit) {
  gaussian_obstacle(fit) %||% if (any(filled_rows(fit$recipe, fit_dataset(fit)))) {
    "it tests on the very rows that selected the terms, and some of their values were filled in"
  }
}

# `given` names the optional arguments that the user gave.
check_refit_method <- function(method, fit, given = NULL) {
  methods <- refit_methods()
  default <- if ("newdata" %in% given) "holdout" else "adjusted"
  method <- check_choice(method %||% default, names(methods), "method")
  if (("newdata" %in% given) != (method == "holdout")) {
    fail("{.arg newdata} goes with {.code method = \"holdout\"}, and with no other method.")
  }
  for (arg in setdiff(given, methods[[method]]$takes)) {
    fail("{.arg {arg}} goes with the method {.or {.val {methods_taking(arg)}}}, and not with
          {.val {method}}.")
  }
  obstacle <- if (is.null(fit$scan) || methods[[method]]$from_moments) {
    methods[[method]]$obstacle(fit)
  } else {
    "it needs the rows, and this fit read them in chunks"
  }
  if (!is.null(obstacle)) refuse_method(method, obstacle)
  method
}

methods_taking <- function(arg) {
  names(Filter(function(method) arg %in% method$takes, refit_methods()))
}

# The default is the one method that takes every fit.
refuse_method <- function(method, obstacle) {
  fail(c(
    "{.code method = \"{method}\"} does not apply: {obstacle}.",
    i = "Use {.val adjusted}, the default, instead."
  ))
}

check_selects <- function(fit) {
  learner <- learner_of(fit$recipe)
  if (learner$full_model) {
    fail(c("{.fn fit_linear} selects nothing.", i = "Use {.fn summary} for its tests."))
  }
  if (!learner$selects(fit)) {
    fail(c(
      "This {fit$recipe$label} fit selects no terms to test.",
      i = if (learner$linear) "With {.arg alpha} at 0, the penalty keeps every term.",
      i = "Use {.fn refit} on {.fn fit_lasso}, {.fn fit_stepwise} or {.fn fit_subset}, or
           {.fn var_importance} to see what this fit relies on."
    ))
  }
  if (!any(fit$tuning$chosen)) {
    fail(c(
      "This fit chose no model, because it was made with {.code folds = NULL}.",
      i = "Fit it with {.arg folds}, or with one {.arg lambda}."
    ))
  }
}

check_new_rows <- function(test, fit) {
  shared <- training_overlap(fit, test)
  if (shared > 0L) {
    fail(c(
      "{.arg newdata} holds {shared} of the very rows that selected the terms.",
      i = "Give only rows that the fit never saw. Or leave it out, and {.fn refit} will account for
           the selection."
    ))
  }
}

# Adds to what a method returns its `table`, its `joint` tests and the reasons for those `withheld`.
run_inference <- function(method, fit, dataset, request) {
  result <- refit_methods()[[method]]$infer(fit, dataset, request)
  adjusted <- function(tests) {
    tests$p.adjusted <- tests$p.adjusted %||% stats::p.adjust(tests$p.value, request$adjust)
    tests
  }
  tests <- result$tests <- adjusted(result$tests)
  joint <- adjusted(result$joint %||% bonferroni_tests(tests, tests$assign))
  joint$term <- fit$recipe$spec$labels[joint$id]
  joint <- slice_tests(joint[c("term", "df", "p.value", "p.adjusted")], joint$size > 1L)
  result[c("method", "table", "df", "joint", "withheld")] <- list(
    method, tests_table(tests), tests$df, new_frame(joint),
    stats::setNames(tests$reason, parameter_names(tests))[!is.na(tests$reason)]
  )
  result
}

tests_table <- function(tests) {
  columns <- c(
    "term", "estimate", "std.error", "statistic", "p.value", "p.adjusted", "conf.low", "conf.high"
  )
  new_frame(tests[c(if (!is.null(tests$class)) "class", columns)])
}
