# A family is all that differs between kinds of outcome. The code around it never asks which one it
# has. A dataset and a recipe hold its name, and registry.R lists the families.
#
# An outcome `y` has a row for each row of the data. A `link` is a linear predictor. A `response` is
# what a model expects of the outcome: a vector of means, or a matrix of class probabilities.
# `estimates` are the responses of several candidates, as resample-metrics.R describes them.

# Reading the outcome
#   alias                what the user calls it. Several families may share one.
#   rewrite(formula, table)     NULL; or the `formula` in the family's own verbs, and its `strata`,
#                        whose values `stratify(y, columns)` puts into the outcome
#   recognises(y)        whether an outcome of several columns is its own. If so, `read(y, name)`
#                        gives it as a plain matrix `y`, with any `weights` that it carries.
#   claims(y, ties)      whether it is this outcome's family, among those that the user allows
#   settle(y, name, weights)    the outcome of the rows in use, in the family's form; or an error
#   telling(y)           vectors that would give the outcome away, were they predictors
#   trials(y)            the part of each row's weight that belongs to its outcome
#   size(y)              how many observations the likelihood rests on
#   align(y, fit, name)  new outcomes in the form of a fit's, with NA where they are missing
#   strata(y)            what folds are stratified by, or NULL
#   classes              whether it predicts classes, whose names are `levels(y)`
#   averages             whether a mean of outcomes is a response, as neighbours need
#   trees                what trees make of it, as fit-tree-target.R describes; NULL if nothing
# Linear models
#   model                the name of its regression
#   link                 the name of its link in `stats::family()`, or NULL
#   core(y, settings)    the outcome for the core: the `family` that names its loss, and `y`
#   by_class             whether each class has its own linear predictor
#   offset               whether an offset has any effect
#   least_squares        whether the likelihood is Gaussian, with a variance to estimate
#   mean(link)           the response; `variance(response)` is the outcome's, over the dispersion
#   first_link(y)        NULL, or a finite link near each row's outcome, for a pass over chunks
#   log_lik(deviance, y, weights)   as `stats::logLik()` gives it
#   least_deviance(y, weights)  the mean `deviance` metric of the saturated model
#   ties                 how tied times are handled, or NULL
#   separation           what predictors do that leaves the likelihood without a maximum
#   effect, ratio        what a coefficient changes, and what its exponential is called
# Inference, which infer-errors.R describes. The defaults suit a generalised linear model.
#   estimator(train, columns)   the estimate that `refit()` tests, as `fit_unpenalized()` gives it
#   errors(solved, train, contrasts, sandwich, covariance)   variances and degrees of freedom
#   whiten(solved, train)       the model as least squares, which only the default `errors()` needs
#   working(train, link) each row's working `weights` and score `residuals`, both at weight 1
#   scores(train, link, x)      each row's scores for the coefficients of `x`, at weight 1
#   sandwich             the names of its robust errors for `rows` and for `groups`
#   free_variance        whether independent rows can be noisier than the model says
#   free_level           whether a constant in the link changes nothing, even with no intercept
#   on_means(train, response)   rows on which a regression gives what it estimates if `response`
#                        is the truth; or NULL in place of the function
# Reading a fit
#   task(levels)         the outcome, in a few words
#   reading(fit)         NULL, or a sentence on how an outcome that has another reading was read
#   types                for each `type` of prediction, a `function(response, fit)`; default first
#   makers               for each `type` that needs more than the response, a
#                        `function(fit, new, ...)` that gives a prediction for each candidate
#   reference(train, link)      what a fit keeps for those, beside its learner's model
#   spread(response)     for a number, its errors' size up to a factor; `least` is its lowest value
#   measure              what a response is, if not the outcome itself
#   residuals(y, response)      the outcome less its expected value; NULL if that needs other rows
#   residuals_of(dataset, response, type)   those of `residuals()`
#   shown(y)             the outcome as columns of a data frame
# Judging
#   judge(fit, dataset, response, metric)   the response, with whatever else the metric needs
#   fold_scorer(train, folds)   as `link_scorer()`
#   expand(scored)       the scored rows as another family's, with the `source` row of each
#   deviance(y, estimates), brier(y, estimates)   each row's, by candidate
#   assessed(fit, dataset, response, y)     NULL, or what `assess()` needs beside the response. Its
#                        `by_row` are matrices; one named for a metric is what `judge()` gives.
#   observed(y)          the outcome as a response; or NULL in place of the function
#   link_of(response)    the reverse of `mean()`, kept finite
#   calibrate(scored, x, offset)   the calibration slope of `x`, or without it the intercept
#   decide(response, threshold)    NULL, or a response that is certain of the class decided on
#   metrics, reported    the names of the metrics to tune by, and of those that `assess()` gives
#   metric(linear)       the default for a learner that is linear, or is not
#   from_deviance        for each metric whose loss is a multiple of the deviance, that multiple
#   draw(response, sd, y)       a simulated outcome like `y`
#   plots, linear_plots, assessment_plots   named lists, as `draw_type()` takes them
new_family <- function(name, claims, settle, align, model, link, core, mean, variance, separation,
                       effect, ratio, task, types, residuals, deviance, metrics, reported, metric,
                       from_deviance, draw, plots, assessment_plots, strata = function(y) NULL,
                       log_lik = function(deviance, y, weights) -deviance / 2, classes = FALSE,
                       by_class = FALSE, offset = TRUE, least_squares = FALSE,
                       estimator = maximize_likelihood, errors = whitened_errors,
                       whiten = whiten_rows, working = working_values, free_variance = TRUE,
                       free_level = FALSE, on_means = NULL, alias = name, rewrite = NULL,
                       stratify = NULL, recognises = function(y) FALSE, read = NULL,
                       telling = function(y) if (is.null(dim(y))) list(y), size = NROW,
                       trials = function(y) 1,
                       first_link = NULL, levels = base::levels, averages = TRUE, ties = NULL,
                       trees = if (averages) if (classes) class_target() else mean_target(),
                       least_deviance = function(y, weights) 0,
                       scores = residual_scores,
                       sandwich = c(rows = "HC2", groups = "CR2"), makers = NULL, reference = NULL,
                       measure = NULL, residuals_of = row_residuals, reading = function(fit) NULL,
                       spread = NULL, least = -Inf,
                       shown = function(y) list(.truth = y),
                       judge = function(fit, dataset, response, metric) response,
                       fold_scorer = link_scorer, expand = NULL, brier = brier_losses,
                       assessed = function(fit, dataset, response, y) NULL, observed = identity,
                       link_of = identity, calibrate = calibrate_mean, decide = NULL,
                       linear_plots = if (!by_class) list(leverage = plot_leverage)) {
  force(linear_plots)
  force(trees)
  family <- as.list(environment())
  lacking <- names(Filter(rlang::is_missing, family))
  if (length(lacking) > 0L) stop("The family ", name, " lacks ", toString(lacking))
  stopifnot(names(from_deviance) %in% metrics, c(metrics, reported) %in% names(the$metrics))
  family
}

working_values <- function(train, link) {
  family <- family_of(train)
  response <- family$mean(link)
  variance <- family$variance(response)
  list(
    weights = if (family$by_class) rowMeans(variance) else variance,
    residuals = family$residuals(train$y, response)
  )
}

residual_scores <- function(train, link, x) {
  residuals <- as.matrix(family_of(train)$working(train, link)$residuals)
  links <- seq_len(ncol(residuals))
  if (family_of(train)$by_class) links <- links[-1L]
  do.call(cbind, lapply(links, function(j) residuals[, j] * x))
}

# `x` is anything with the name of a `family`: a recipe, a dataset, or what a learner is given.
family_of <- function(x) the$families[[x$family]]

# How many columns of coefficients a linear model has.
response_count <- function(x, levels = base::levels(x$y)) {
  if (family_of(x)$by_class) length(levels) else 1L
}

# The name of the family that a user gave, or NULL.
check_family <- function(family) {
  if (is.function(family)) family <- in_context(family(), "`family` is not a family's function.")
  if (inherits(family, "family")) {
    if (!identical(family$link, the$families[[family$family]]$link)) {
      fail("The {family$family} family with the {family$link} link is not supported.")
    }
    family <- family$family
  }
  if (!is.null(family)) check_choice(family, family_aliases(the$families))
}

family_aliases <- function(families) unique(vapply(families, `[[`, "", "alias", USE.NAMES = FALSE))

# The outcome of the rows in use, in the form that its family needs, and that family's name.
# `family` is an alias, the name that an earlier call settled on, or NULL.
settle_family <- function(y, family, name, weights = NULL, ties = NULL) {
  if (is.factor(y)) y <- drop_unused_levels(y)
  found <- claiming_family(y, family, ties)
  if (is.matrix(y) && !found$claims(y, found$ties)) {
    fail("The outcome {.field {name}} has several columns, so it cannot be {.val {family}}.")
  }
  if (!is.null(ties) && is.null(found$ties)) fail("{.arg ties} is for survival times.")
  list(y = found$settle(y, name, weights), family = found$name)
}

claiming_family <- function(y, family, ties) {
  allowed <- the$families
  if (!is.null(family)) allowed <- Filter(function(own) family %in% c(own$alias, own$name), allowed)
  Find(function(own) own$claims(y, ties), allowed) %||% allowed[[1L]]
}

# NULL where the user left the default.
check_ties <- function(ties) {
  choices <- c("efron", "breslow")
  if (!is.null(ties) && !identical(ties, choices)) check_choice(ties, choices)
}
