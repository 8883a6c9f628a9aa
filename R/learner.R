# A learner is all that differs between ways of fitting. A recipe holds its name, and registry.R
# lists the learners.

# Fitting
#   encoding               "onehot", "contrasts", or "native" for factors as codes
#   train(train, settings) the `model`, its `tuning` (from `new_tuning()`) and its `resampling`
#   accepts(family)        whether it takes that family
#   sparse                 whether it takes large sparse matrices
#   keeps_missing          whether it takes NA in its designs, and so `na = "keep"`
#   settle(settings, recipe, dataset)   the user's settings in a form that suits any other rows
# Predicting: a linear learner has `coefficients`, and any other `predict` and `selected`
#   coefficients(fit, ...) a matrix for each candidate asked for
#   predict(fit, design, ...), selected(fit, ...)   responses, and the positions of the terms in use
#   selectors              the arguments that pick another candidate, such as `lambda`
#   makers                 its own types of prediction, in the form of a family's
#   out_of_bag(fit)        a `function(design)`: the out-of-bag responses if the training rows had
#                          that design. Its model has their own as `out_of_bag`.
#   contributions(fit, new)   as `linear_contributions()`
#   intervals              for each kind of `interval`, a function like `prediction_intervals()`
#   held_out, noise        the errors behind prediction intervals, and their scale by row, as
#                          interval-held-out.R and interval-noise.R describe. `calibrates(fit)` says
#                          whether this fit's intervals need them.
# Reading
#   is_whole(fit)          whether a saved model is sound, given that it has its `parts`
#   parts                  by name, the mode of each part that its model always has
#   slim(model)            the model without what prediction does not need
#   title, describe, summarise, plots   what `print()`, `summary()` and `plot()` show
#   fitted, diagnostic_fitted, tuning, glance, importance   its own versions of these
# What it opts in to
#   full_model             its model is `fit_unpenalized()` on every term
#   from_moments           its least-squares fits need only each fold's moments, so it takes chunks.
#                          It counts rows with `data_rows()`, and adds the `origin` to intercepts.
#   entry_order(fit)       its terms, first to enter first; `selects(fit)` says whether this fit
#                          chose among them. Both are needed by `refit()`.
#   fixed_lasso(fit)       by column, whether a plain lasso at a fixed lambda leaves it unpenalised;
#                          NULL for any other fit
#   leave_one_out, select_many, ridge_penalty   shortcuts for cross-validation, conditional
#                          refits and variance inflation factors
new_learner <- function(encoding, train, parts, is_whole, title, describe, summarise, plots,
                        coefficients = NULL, predict = NULL, selected = NULL,
                        accepts = function(family) !is.null(coefficients) || family$averages,
                        sparse = FALSE, settle = function(settings, recipe, dataset) settings,
                        selectors = NULL, slim = identity, fitted = NULL, diagnostic_fitted = NULL,
                        tuning = NULL, glance = NULL, importance = NULL, full_model = FALSE,
                        entry_order = NULL, selects = function(fit) !is.null(entry_order),
                        fixed_lasso = function(fit) NULL, leave_one_out = NULL, select_many = NULL,
                        ridge_penalty = NULL, keeps_missing = FALSE, makers = NULL,
                        out_of_bag = NULL, contributions = NULL, held_out = refitted_held_out,
                        noise = NULL, calibrates = function(fit) TRUE, from_moments = FALSE,
                        intervals = list(prediction = prediction_intervals)) {
  linear <- !is.null(coefficients)
  stopifnot(
    encoding %in% c("onehot", "contrasts", "native"), rlang::is_named(parts),
    vapply(list(train, is_whole, title, describe, summarise, plots), is.function, NA),
    linear == is.null(predict), linear || is.function(selected), linear || is.null(entry_order)
  )
  as.list(environment())
}

learner_of <- function(recipe) the$learners[[recipe$learner]]

# The positions of the terms that the user put in every model.
kept_terms <- function(recipe) match_terms(recipe$settings$keep, recipe$spec, "keep")
