#' Outcomes and their families
#'
#' The outcome decides the family, unless `family` is given.
#'
#' | Outcome | Family | Learners |
#' |---|---|---|
#' | Numbers, dates, durations | `"gaussian"` | all |
#' | A factor, text or a logical | `"binomial"` | all but subsets |
#' | The same, with three or more classes | `"multinomial"` | all but steps and subsets |
#' | Counts | `"poisson"`, if asked for | linear, penalised, steps, neighbours |
#' | `cbind(successes, failures)` | `"binomial"` | linear, penalised, steps |
#' | Proportions, with the trials as `weights` | `"binomial"`, if asked for | the same |
#' | `Surv(time, status)` | `"cox"` | linear, penalised, steps, trees, forests |
#' | `Surv(start, stop, status)`; `strata()` in the formula | `"cox"` | linear, penalised, steps |
#'
#' @section Binomial counts:
#' Estimates, deviances and likelihoods are those of [glm()]. Predictions are as for two classes,
#' named `failure` and `success`. Metrics are those of one row for each trial, but a row's trials
#' stay together in every fold and standard error.
#'
#' @section Survival times:
#' The status is logical, 0 and 1, or 1 and 2. Times start at zero. Competing risks, and left or
#' interval censoring, are errors. A formula's `Surv()` and `strata()` need no other package. Folds
#' are stratified by event, and BIC counts the events. Give `groups` if a subject has several rows.
#'
#' `predict()` has these types:
#' * `"risk"`: the hazard relative to that of the average training row. Higher is worse.
#' * `"link"`: the columns times their coefficients, plus any offset, not centred.
#' * `"survival"`: a matrix with the chance of no event by each of `times`, which by default are
#'   those of the training events. Past the last of them, a curve stays level.
#' * `"time"`: the median, or `NA` if the curve never falls to one half.
#'
#' The metrics are:
#' * `concordance`: Harrell's, within strata. In cross-validation it is computed within folds and
#'   weighted by their pairs.
#' * `brier`: Graf's score, weighted by the inverse of the training rows' censoring curve (at most
#'   by 20). It is averaged over time, up to the last event at which a tenth of the training rows
#'   are at risk. A start-stop row counts from its start.
#' * `deviance`: the partial deviance of the scored and the training rows together, less that of the
#'   training rows, for each scored row. A slim fit cannot give it.
#'
#' `fit_linear()` gives Wald errors, or with `groups` or sampling weights Lin and Wei's. [refit()]
#' widens them where events are few. [partial_dependence()] is on the scale of the log relative
#' hazard.
#'
#' @name outcomes
#' @seealso `vignette("survival")`
#' @examples
#' fit_linear(cbind(ncases, ncontrols) ~ agegp + alcgp, esoph)
#'
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   fit <- fit_linear(Surv(time, status) ~ karno + age + strata(celltype), survival::veteran)
#'   print(tidy(fit, exponentiate = TRUE))
#'   predict(fit, head(survival::veteran, 3), type = "survival", times = c(30, 180))
#' }
NULL
