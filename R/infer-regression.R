# The unpenalised regression on some terms, which every method of `refit()` builds on.

# What a learner would be given for just these terms, in treatment contrasts.
terms_training <- function(recipe, dataset, terms) {
  spec <- recipe$spec
  spec$terms <- spec$terms[terms]
  spec$labels <- spec$labels[terms]
  if (is_matrix(dataset$x)) {
    spec$inputs <- spec$variables <- spec$labels
    spec$terms <- as.list(seq_along(terms))
    if (length(terms) < ncol(dataset$x)) dataset$x <- dataset$x[, terms, drop = FALSE]
  }
  recipe$spec <- spec
  train <- prepare_training(recipe, dataset, 0, "treatment")
  train$design$assign <- terms[train$design$assign]
  read_weighting(train)
}

# The terms that the user did not leave out of every model.
candidate_terms <- function(recipe) {
  setdiff(seq_along(recipe$spec$terms), which(recipe$settings$penalty_factor$by_term == Inf))
}

# Two functions of some terms: the interactions `above` them, and the margins `below` them.
term_hierarchy <- function(spec) {
  sizes <- lengths(spec$terms)
  variables <- unlist(spec$terms)
  owners <- rep(seq_along(sizes), sizes)
  related <- function(is_related) {
    if (all(sizes <= 1L)) {
      return(function(terms) integer())
    }
    function(terms) {
      found <- lapply(spec$terms[terms], function(term) {
        which(is_related(tabulate(owners[variables %in% term], length(sizes)), length(term)))
      })
      sort(setdiff(as.integer(unlist(found)), terms))
    }
  }
  list(
    above = related(function(shared, size) shared == size),
    below = related(function(shared, size) shared == sizes)
  )
}

# The `terms` that `selector` chose, with the main effects under its interactions, which would
# otherwise absorb them. They are cut in order of entry to at most `most` columns.
select_for_inference <- function(selector, recipe, dataset, most, terms = NULL) {
  below <- term_hierarchy(recipe$spec)$below
  with_margins <- function(terms) {
    intersect(unlist(lapply(terms, function(term) c(below(term), term))), candidate_terms(recipe))
  }
  given <- terms
  terms <- sort(as.integer(with_margins(given %||% selected_positions(selector)[[1L]])))
  train <- terms_training(recipe, dataset, terms)
  cut <- integer()
  if (length(train$design$names) > max(most, 0L)) {
    order <- with_margins(given %||% learner_of(recipe)$entry_order(selector))
    widths <- tabulate(train$design$assign, max(terms))[order]
    cut <- order[cumsum(widths) > most]
    terms <- setdiff(terms, cut)
    train <- terms_training(recipe, dataset, terms)
  }
  list(train = train, terms = terms, cut = recipe$spec$labels[cut])
}

# A valid method leaves a quarter of its rows to estimate the noise.
column_budget <- function(units, recipe, levels = NULL) {
  floor((0.75 * units - 1) / link_count(list(recipe = recipe, levels = levels)))
}

slice_training <- function(train, rows) {
  train$design <- slice_design(train$design, rows)
  fields <- c("y", "weights", "offset", "groups")
  train[fields] <- lapply(fields, function(field) slice_rows(train[[field]], rows))
  train
}

solve_training <- function(train, y = train$y, columns = seq_along(train$design$names)) {
  solved <- fit_unpenalized(
    train$design, y, train$weights, train$offset, train$family, train$spec$intercept, train$threads,
    columns
  )
  solved$coefficients <- at_origin(solved$coefficients, train$origin)
  if (!is.null(train$origin)) {
    solved$centres <- solved$centres + c(0, train$origin$x)[solved$kept + 1L]
  }
  solved
}

maximize_likelihood <- function(train, columns) solve_training(train, columns = columns)

# Fits the regression on some `columns`, by default with the family's estimator:
#   solved     as `fit_unpenalized()` gives it
#   tests      for each coefficient of the `reported` columns: `class`, `term`, `assign`, `column`,
#              `estimate`, and the `reason` why it cannot be tested, or NA
#   contrasts  a column for each of those, as a family's `errors()` takes them
regress <- function(train, columns = seq_along(train$design$names),
                    reported = seq_along(train$design$names),
                    solved = family_of(train)$estimator(train, columns)) {
  design <- train$design
  by_class <- family_of(train)$by_class
  links <- seq_len(ncol(solved$coefficients) - by_class)
  column <- rep(reported, length(links))
  link <- rep(links, each = length(reported))
  at <- match(column, solved$kept) + (link - 1L) * solved$rank
  tests <- list(
    class = if (by_class) levels(train$y)[link + 1L], term = design$names[column],
    assign = design$assign[column], column = column,
    estimate = solved$coefficients[cbind(column + 1L, link + by_class)],
    reason = rep(NA_character_, length(at))
  )
  tests <- withhold(tests, is.na(at), "constant, or aliased with other terms", TRUE)
  if (solved$separated || !solved$converged) {
    # Along a separating direction the likelihood is flat, so the variance is enormous.
    spread <- rowSums(solved$root^2)[at] * design_variances(design, train$weights)[column]
    tests <- withhold(tests, spread * mean(train$weights) > 1e3, separated_reason, TRUE)
  }
  contrasts <- matrix(0, nrow(solved$root), length(at))
  contrasts[cbind(at, seq_along(at))[!is.na(at), , drop = FALSE]] <- 1
  list(solved = solved, tests = tests, contrasts = contrasts)
}

separated_reason <- "no finite estimate, as it separates the outcome"
lonely_reason <- "it rests on one row or group, whose noise cannot be estimated"

withhold <- function(tests, which, reason, estimate_too = FALSE) {
  which <- which(which & is.na(tests$reason))
  tests$reason[which] <- reason
  if (estimate_too) tests$estimate[which] <- NA
  tests
}

# For each of the `columns` that a regression lost and that is not constant: it, and the kept
# columns that it is a combination of. None of their coefficients means anything alone.
aliased_sets <- function(columns, solved, train) {
  kept <- setdiff(solved$kept, 0L)
  lost <- setdiff(columns, kept)
  if (length(lost) == 0L) {
    return(list())
  }
  spread <- sqrt(design_variances(train$design, train$weights))
  lapply(setdiff(lost, constant_columns(train$design)), function(column) {
    y <- dense_columns(train$design, column)[, 1L]
    slopes <- fit_unpenalized(
      train$design, y, NULL, NULL, "gaussian", has_level(train), train$threads, kept
    )$coefficients[kept + 1L, 1L]
    c(kept[which(abs(slopes) * spread[kept] > 1e-7 * spread[column])], column)
  })
}

withhold_aliased <- function(tests, sets) {
  is_aliased <- tests$column %in% unlist(sets)
  tests$reason[is_aliased] <- NA
  withhold(tests, is_aliased, "aliased with other candidate terms", TRUE)
}

# An orthonormal basis of a least-squares regression's whitened design.
whitened_basis <- function(solved, train) {
  check_memory(40 * row_count(train) * solved$rank, "Refitting these terms")
  multiply(centred_columns(solved, train) * sqrt(train$weights), solved$root)
}

# Each whitened row's weight in each reported coefficient.
contrast_weights <- function(regression, basis) {
  multiply(basis, contrast_directions(regression$solved, regression$contrasts))
}

# A known `sigma` needs no sandwich, unless rows are grouped.
wants_sandwich <- function(train, request) {
  request$se == "robust" && (is.null(request$sigma) || is_grouped(train))
}

# A regression's tests, with their `std.error` and `df`.
with_errors <- function(regression, train, request, sandwich = wants_sandwich(train, request)) {
  solved <- regression$solved
  errors <- if (length(regression$contrasts) == 0L) {
    list(variance = rep(0, ncol(regression$contrasts)), df = 1)
  } else if (sandwich || is.null(request$sigma)) {
    family_of(train)$errors(solved, train, regression$contrasts, sandwich)
  } else {
    model_errors(solved, train, regression$contrasts, request$sigma)
  }
  add_errors(withhold(regression$tests, errors$is_lonely, lonely_reason), errors)
}

add_errors <- function(tests, errors) {
  std_error <- unname(sqrt(errors$variance))
  tests <- withhold(
    tests, !is.finite(std_error) | std_error <= 0, "the residuals leave no noise to estimate"
  )
  tests$std.error <- replace(std_error, !is.na(tests$reason), NA)
  tests$df <- replace(rep_len(errors$df, length(std_error)), !is.na(tests$reason), NA)
  tests
}

# Adds the columns of a two-sided t test, and of its interval at one `level`, or one for each.
t_tests <- function(tests, level) {
  tests$statistic <- tests$estimate / tests$std.error
  tests$p.value <- 2 * stats::pt(-abs(tests$statistic), tests$df)
  margin <- stats::qt((1 - level) / 2, tests$df, lower.tail = FALSE) * tests$std.error
  tests$conf.low <- tests$estimate - margin
  tests$conf.high <- tests$estimate + margin
  tests
}

slice_tests <- function(tests, rows) lapply(tests, `[`, rows)

bind_tests <- function(parts) {
  lapply(stats::setNames(nm = names(parts[[1L]])), function(field) {
    unlist(lapply(parts, `[[`, field), use.names = FALSE)
  })
}

# Bonferroni's test for each set of coefficients that share a value of `by`. A Wald test fails with
# rare levels. A set with a separated coefficient has no test, as the others would miss its effect.
bonferroni_tests <- function(tests, by) {
  sets <- unname(split(seq_along(by), by))
  p_value <- replace(tests$p.value, is.na(tests$p.value), Inf)
  df <- vapply(sets, function(at) sum(is.finite(p_value[at])), 0L)
  least <- vapply(sets, function(at) min(p_value[at]), 0)
  is_blind <- sort(unique(by)) %in% by[tests$reason %in% separated_reason]
  list(
    id = sort(unique(by)), size = lengths(sets), df = df,
    p.value = replace(pmin(pmax(df, 1L) * least, 1), df == 0L | is_blind, NA)
  )
}
