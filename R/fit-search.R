# What stepwise and best-subset selection share. Their model is a path: one model of each size, with
# its `terms`, a column of `coefficients`, and its `deviance`.

search_settings <- function(criterion, keep, max_size) {
  if (!is.null(keep) && !is.character(keep)) {
    fail_argument(keep, "keep", "a character vector of terms")
  }
  if (identical(max_size, Inf)) max_size <- .Machine$integer.max
  list(
    criterion = check_choice(criterion, c("cv", "aic", "bic")), keep = keep,
    max_size = check_number(max_size, 0, whole = TRUE, null = TRUE)
  )
}

train_search <- function(train, settings, method) {
  train <- read_weighting(train)
  folds <- if (settings$criterion == "cv") train$folds()
  scorer <- family_of(train)$fold_scorer(train, folds)
  found <- search_path(train, settings, method, if (!is.null(folds)) scorer$asked)
  model <- c(found$path, weighting = train$weighting)
  table <- path_table(model, train, method == "exhaustive")
  scores <- NULL
  if (is.null(folds)) {
    model$chosen_by <- if (settings$criterion == "aic") "aic" else "bic"
    chosen <- which.min(table[[model$chosen_by]])
  } else {
    model$chosen_by <- "cv"
    scores <- scorer$score(found$held_out)
    chosen <- choose_candidate(scores, train$metric, train$rule)
  }
  if (model$separated[chosen]) warn_path_separation(model, chosen, train)
  list(
    model = model, tuning = new_tuning(table, path_training_scores(model, train), scores, chosen),
    resampling = if (!is.null(folds)) store_of(train)$resampling(train, folds)
  )
}

search_path <- function(train, settings, method, folds) {
  options <- search_options(train, settings, method)
  check_search_memory(train, options, folds)
  found <- run_search(train, options, folds) %||% fail_too_large(train, options)
  least <- found$path$size[1L]
  if (isTRUE(least > settings$max_size)) {
    fail("The terms in {.arg keep} have size {least}, which is above {.arg max_size}.")
  }
  if (is.null(settings$max_size) && is_wide(train)) found$path$size_cap <- options$max_size
  found$path$coefficients <- at_origin(found$path$coefficients, train$origin)
  found$path$log_lik <- store_of(train)$log_lik(found$path$deviance, train)
  found
}

is_wide <- function(train) length(train$design$names) + train$spec$intercept >= data_rows(train)

search_options <- function(train, settings, method) {
  rows <- data_rows(train)
  columns <- length(train$design$names)
  keep <- match_terms(settings$keep, train$spec, "keep")
  max_size <- settings$max_size
  if (is.null(max_size) && is_wide(train)) {
    # Among p columns of noise, each step explains about 2 log(p) / n of what is left, so that
    # beyond n / log(p) steps noise alone fits almost perfectly.
    max_size <- sum(train$design$assign %in% keep) + floor(rows / max(2, log(columns)))
  }
  list(
    variables = train$spec$terms, assign = train$design$assign, keep = keep,
    intercept = train$spec$intercept, method = method,
    penalty = c(cv = 0, aic = 2, bic = log(store_of(train)$size(train)))[[settings$criterion]],
    # The largest model leaves one residual degree of freedom.
    max_size = min(max_size, columns, rows - train$spec$intercept - 1L),
    max_work = settings$max_work %||% 0
  )
}

run_search <- function(train, options, folds = NULL) {
  response <- core_response(train$y, train$weights, train$offset, family_of(train))
  response$counts <- train$counts
  from_core(search_terms(train$design$x, response, options, as.list(folds), train$threads))
}

check_search_memory <- function(train, options, folds) {
  columns <- length(options$assign) + 1
  sizes <- options$max_size + 1
  factors <- 4 * min(train$threads, length(folds) + 1) * min(row_count(train), columns) * columns
  results <- sizes * (columns + sizes * length(folds) + 4 * sum(lengths(folds)))
  check_memory(8 * (factors + results), "This search")
}

path_table <- function(model, train, is_exhaustive) {
  rows <- data_rows(train)
  intercept <- train$spec$intercept
  rank <- model$size + intercept
  table <- c(
    model[c("size", "deviance")],
    information_criteria(model$log_lik, rank, family_of(train), store_of(train)$size(train))
  )
  if (family_of(train)$least_squares) {
    names(table)[2L] <- "rss"
    y <- train$y - (train$offset %||% 0)
    if (intercept) y <- y - sum(train$weights * y) / sum(train$weights)
    total <- sum(train$weights * y^2)
    table$adj.r.squared <- adjusted_r_squared(model$deviance, total, rows, rank, intercept)
  }
  labels <- train$spec$labels
  table$terms <- vapply(model$terms, function(terms) paste(labels[terms], collapse = " + "), "")
  if (is_exhaustive) table$proven <- model$proven
  table
}

path_training_scores <- function(model, train) {
  scores <- deviance_scores(model$deviance / sum(train$weights), train)
  if (!is.null(scores)) {
    return(scores)
  }
  scorer <- family_of(train)$fold_scorer(train, NULL)
  vapply(path_coefficients(model, seq_along(model$size)), function(coefficients) {
    scorer$score(cbind(linear_predictor(coefficients, train$design, train$offset)))$estimate
  }, 0, USE.NAMES = FALSE)
}

path_coefficients <- function(model, at) {
  stats::setNames(lapply(at, function(k) model$coefficients[, k, drop = FALSE]), model$size[at])
}

warn_path_separation <- function(model, chosen, train) {
  columns <- which(train$design$assign %in% model$terms[[chosen]])
  warn_unless_maximum(solve_training(train, columns = columns), train)
}

# The places on the path of the sizes asked for, or of the chosen one.
path_positions <- function(fit, size = NULL) {
  if (is.null(size)) {
    return(which(fit$tuning$chosen))
  }
  sizes <- fit$model$size
  at <- match(check_number(size, 0, whole = TRUE, several = TRUE), sizes)
  if (anyNA(at)) {
    fail(c(
      "The search has no model of {.arg size} {size[is.na(at)][1L]}.",
      i = "Its sizes are {name_some(sizes, 30L)}. A size counts coefficients, less the intercept."
    ))
  }
  unproven <- sizes[at][!fit$model$proven[at]]
  if (length(unproven) > 0L) {
    caution(c(
      "The model of size {unproven[1L]} is the best that was found, and is not proven best.",
      i = "Fit with {.code criterion = \"cv\"}, which proves every size."
    ), "honestfit_unproven")
  }
  at
}

is_whole_search <- function(fit) {
  model <- fit$model
  count <- nrow(fit$tuning)
  all(
    is.double(model$coefficients), sum(fit$tuning$chosen) == 1L, is.list(model$terms),
    identical(dim(model$coefficients), c(length(fit$blueprint$names) + 1L, count)),
    lengths(model[c("terms", "size", "log_lik", "proven")]) == count,
    unlist(model$terms) %in% seq_along(fit$recipe$spec$terms),
    isTRUE(model$chosen_by %in% c("cv", "aic", "bic"))
  )
}

describe_search <- function(fit) {
  row <- fit$tuning[fit$tuning$chosen, ]
  by <- fit$model$chosen_by
  how <- if (by == "cv") {
    paste0(fit$resampling, if (fit$recipe$rule == "1se") " and the one-standard-error rule")
  } else {
    sprintf("%s (%s)", toupper(by), format_number(row[[by]], 6L))
  }
  c(
    paste0("Size ", row$size, ", chosen by ", how),
    describe_selection(fit), describe_weighting(fit$model$weighting),
    if (isTRUE(row$size >= fit$model$size_cap)) {
      "With so few rows the search stops at this size; raise `max_size` to go on."
    }
  )
}

summarise_search <- function(fit) {
  notes <- c(
    "No p-values are shown: on terms chosen from these rows, the usual ones are too small.",
    "Use refit() for valid tests and intervals.",
    unproven_note(fit)
  )
  list(table = tidy(fit), aliased = aliased_columns(fit), notes = notes)
}

unproven_note <- function(fit) {
  if (!all(fit$model$proven)) "Only the chosen model is proven best; the others are the best found."
}

# The chosen terms in the order in which forward steps among them alone would take them.
search_entry_order <- function(fit) {
  chosen <- sort(fit$model$terms[[path_positions(fit)]])
  train <- moment_training(fit)
  options <- search_options(train, fit$recipe$settings, "forward")
  columns <- which(options$assign %in% chosen)
  train$design$x <- list(design_matrix(train$design, columns))
  options[c("variables", "assign", "keep", "penalty", "max_size")] <- list(
    options$variables[chosen], match(options$assign[columns], chosen), match(options$keep, chosen),
    0, length(columns)
  )
  steps <- run_search(train, options)$path$terms
  union(chosen[steps[[length(steps)]]], chosen)
}

# `method(settings)` names the search for the core.
search_learner <- function(train, method, title, accepts) {
  new_learner(
    encoding = "contrasts", accepts = accepts, selectors = "size", from_moments = TRUE,
    train = train, title = title,
    coefficients = function(fit, size = NULL) {
      path_coefficients(fit$model, path_positions(fit, size))
    },
    selected = function(fit, size = NULL) {
      at <- path_positions(fit, size)
      stats::setNames(lapply(fit$model$terms[at], sort.int), fit$model$size[at])
    },
    held_out = function(fit, train, folds, size = NULL) {
      search_held_out(fit, train, folds, method(fit$recipe$settings), size)
    },
    parts = c(coefficients = "numeric", terms = "list", size = "numeric"),
    is_whole = is_whole_search, describe = describe_search, summarise = summarise_search,
    plots = function(fit) c(search_plots(fit), diagnostic_plots(fit)),
    entry_order = search_entry_order
  )
}

#' Likelihood of a selected model
#'
#' That of the same terms fitted by [stats::lm()] or [stats::glm()], so that [stats::AIC()] and
#' [stats::BIC()] agree with theirs. It makes no allowance for the search.
#'
#' @param object A fit from [fit_stepwise()] or [fit_subset()].
#' @param ... Not used. A misspelt argument is an error.
#' @param size A whole number: another model than the chosen one.
#' @return An object of class `logLik`.
#' @examples
#' BIC(fit_subset(mpg ~ ., mtcars, criterion = "bic"))
#' @export
logLik.honestfit_stepwise <- function(object, ..., size = NULL) {
  object <- as_current_fit(object)
  check_dots(...length(), ...names())
  at <- path_positions(object, check_number(size, 0, whole = TRUE, null = TRUE))
  coefficients <- object$model$size[at] + object$recipe$spec$intercept
  new_log_lik(object$model$log_lik[at], coefficients, object)
}

#' @rdname logLik.honestfit_stepwise
#' @export
logLik.honestfit_subset <- logLik.honestfit_stepwise
