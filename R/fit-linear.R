#' Linear, logistic, multinomial, Poisson and Cox regression
#'
#' Fits every term given, by least squares or maximum likelihood. The formula may hold
#' polynomials, splines, interactions and offsets, and factors take R's contrasts.
#'
#' Estimates, tests, \eqn{R^2}, AIC and BIC are those of [stats::lm()] and [stats::glm()]. They hold
#' for terms that were chosen without looking at the outcome; after a selection, use [refit()]. A
#' multinomial model measures each class against the first.
#'
#' The exceptions are where those tests would be wrong. With `groups`, errors are clustered. For
#' classes and counts, weights that are not whole numbers are sampling weights: errors are robust,
#' and the likelihood is scaled to the effective number of rows, so that the weights' scale changes
#' nothing. With `na = "impute"`, the tests are those of the complete rows.
#'
#' Least squares is solved on centred columns by Householder QR, or, when no column's variance is
#' inflated more than 10,000 times, by the normal equations and a step of iterative refinement. A
#' column is aliased if the columns before it explain all but 1e-7 of its spread. Its coefficient
#' is `NA`, and [summary()] names it. If the predictors separate the classes, the likelihood has no
#' maximum, and a warning names the columns involved.
#'
#' @inheritParams fit_lasso
#' @param se A string: `"robust"` for a sandwich (HC2, or CR2 for `groups`, with Bell and
#'   McCaffrey's degrees of freedom), or `"classical"` for the model's own errors. By default they
#'   are robust for groups and sampling weights only. Robust errors also suit unequal variance,
#'   overdispersed counts, and a numeric outcome with sampling weights. CR2 is widened where groups
#'   are few for the columns and their rows share noise.
#' @return A fit of class `honestfit_linear`.
#' @seealso [tidy.honestfit_linear()] for tests, [predict.honestfit_linear()] for intervals,
#'   [assumption_plots] and [collinearity()] for checks.
#' @examples
#' fit <- fit_linear(mpg ~ poly(hp, 2) + wt * factor(am), mtcars)
#' summary(fit)
#' predict(fit, head(mtcars, 3), interval = "prediction")
#' plot(fit, type = "terms")
#'
#' fit_linear(am ~ wt, mtcars, family = "binomial")
#' fit_linear(breaks ~ wool + tension, warpbreaks, family = "poisson")
#' @export
fit_linear <- function(x, y, ..., data, formula, family = NULL, weights = NULL, offset = NULL,
                       groups = NULL, na = c("omit", "impute", "fail"), threads = NULL,
                       se = NULL,
                       ties = c("efron", "breslow")) {
  check_dots(...length(), ...names())
  settings <- if (is.null(se)) list() else list(se = check_choice(se, c("robust", "classical")))
  with_linear_errors(fit_learner(
    "linear", settings, read_interface(x, y, formula, data),
    rlang::enquos(weights = weights, offset = offset, groups = groups), ties = ties,
    family = family, na = na, threads = threads
  ))
}

train_linear <- function(train, settings) {
  train <- read_weighting(train)
  intercept <- train$spec$intercept
  model <- store_of(train)$solve(train)
  warn_unless_maximum(model, train)
  model$log_lik <- store_of(train)$log_lik(model$deviance, train)
  model$grouped <- is_grouped(train)
  model$weighting <- train$weighting
  score <- deviance_scores(model$deviance / (train$total_weight %||% sum(train$weights)), train)
  list(model = model, tuning = new_tuning(list(size = model$rank - intercept), score, NULL, 1L))
}

link_count <- function(fit) {
  response_count(fit$recipe, fit$levels) - family_of(fit$recipe)$by_class
}

is_whole_linear <- function(fit) {
  model <- fit$model
  columns <- length(fit$blueprint$names)
  classes <- response_count(fit$recipe, fit$levels)
  all(
    is.double(model$coefficients), identical(dim(model$coefficients), c(columns + 1L, classes)),
    is.integer(model$kept), model$kept %in% 0:columns, identical(model$rank, length(model$kept)),
    length(model$centres) == model$rank, is.double(model$root),
    identical(dim(model$root), rep(model$rank * link_count(fit), 2L)),
    lengths(model[c("deviance", "null_deviance", "log_lik", "separated", "grouped")]) == 1L
  )
}

describe_linear <- function(fit) {
  figures <- glance_linear(fit, NULL)
  criteria <- format_number(c(figures$AIC, figures$BIC), 6L)
  figures <- lapply(figures, format_number)
  scores <- paste0(
    if (family_of(fit$recipe)$least_squares) {
      sprintf("Training R-squared %s (adjusted %s)", figures$r.squared, figures$adj.r.squared)
    } else {
      sprintf("Residual deviance %s (null %s)", figures$deviance, figures$null.deviance)
    },
    sprintf(", AIC %s, BIC %s", criteria[1L], criteria[2L])
  )
  c(scores, describe_weighting(fit$model$weighting))
}

summarise_linear <- function(fit) {
  fit <- with_linear_errors(fit)
  figures <- glance_linear(fit)
  shown <- lapply(figures, format_number)
  is_gaussian <- family_of(fit$recipe)$least_squares
  lines <- c(
    if (is_gaussian) {
      sprintf("Residual standard error %s on %d degrees of freedom", shown$sigma, residual_df(fit))
    },
    null_model_test(fit)$line
  )
  notes <- c(
    "Intervals are at 95%. Tests hold if the terms were chosen without looking at the outcome.",
    linear_error_notes(fit)
  )
  c(list(table = tidy(fit), lines = lines, notes = notes, aliased = aliased_columns(fit)), figures)
}

# Leaving out row i scales its residual by 1 / (1 - leverage). Near a leverage of 1 that has no
# digits left, and the row gets NA.
linear_leave_one_out <- function(fit) {
  train <- fit_training(fit)
  residuals <- train$y - linear_predictor(fit$model$coefficients, train$design, train$offset)
  remainder <- 1 - train$weights * link_variances(fit$model, train$design, train$threads)
  ifelse(remainder > 1e-6, train$y - residuals / remainder, NA_real_)
}

learner_linear <- function() {
  new_learner(
    encoding = "contrasts",
    train = train_linear,
    coefficients = function(fit) list(fit = fit$model$coefficients),
    selected = function(fit) unique(fit$blueprint$assign[fit$model$kept]),
    full_model = TRUE, from_moments = TRUE,
    parts = c(coefficients = "numeric", kept = "numeric", rank = "numeric", root = "numeric"),
    is_whole = is_whole_linear,
    title = function(fit) family_of(fit$recipe)$model,
    describe = describe_linear,
    summarise = summarise_linear,
    glance = glance_linear,
    plots = diagnostic_plots,
    intervals = list(confidence = mean_intervals, prediction = regression_intervals),
    noise = linear_noise(),
    calibrates = has_calibrated_intervals,
    leave_one_out = linear_leave_one_out
  )
}
