# Double selection (Belloni, Chernozhukov and Hansen), for more columns than the full model can
# take. A term's controls are the columns that predict the outcome, and those that predict the term.
# A confounder is then missed only if it is weak in both.

# Beyond this many columns, only the reported terms' nearest are clustered.
max_clustered_columns <- 1000L

estimate_by_double_selection <- function(study, terms) {
  design <- study$whole$design
  tree <- branches_near(study, terms)
  holds_term <- which(vapply(tree$branches, function(branch) any(branch %in% terms), NA))
  questions <- c(as.list(terms), tree$branches[holds_term])
  branch <- c(integer(length(terms)), holds_term)
  components <- lapply(tree$branches[holds_term], function(branch) {
    first_component(study$whole, which(design$assign %in% branch))
  })
  progress <- start_progress("Selecting controls", length(questions) * length(study$trains))
  done <- 0L
  found <- lapply(study$trains, function(train) {
    targets <- lapply(seq_along(questions), function(k) {
      x <- dense_columns(train$design, which(design$assign %in% questions[[k]]))
      if (branch[k] == 0L) x else x %*% components[[k - length(terms)]]
    })
    controls_of <- control_selector(train, study)
    lapply(seq_along(questions), function(k) {
      on.exit(progress(done <<- done + 1L))
      controls <- controls_of(questions[[k]], targets[[k]])
      own <- if (branch[k] == 0L) which(design$assign == questions[[k]]) else NA_integer_
      found <- test_beside(train, targets[[k]], controls, study)
      found$tests[c("term", "assign", "column")] <- lapply(
        list(design$names[own], design$assign[own], own), rep_len, length(found$tests$term)
      )
      found$tests$branch <- rep(branch[k], length(found$tests$term))
      found
    })
  })
  empty <- regress(study$trains[[1L]], integer(), integer())
  empty <- with_errors(add_branches(empty, NULL, NULL, NULL), study$whole, study$request)
  tests <- lapply(found, function(own) bind_tests(c(list(empty), lapply(own, `[[`, "tests"))))
  list(
    tests = in_design_order(pool_tests(tests), study$whole), tree = tree,
    estimator = unlist(lapply(found[[1L]], `[[`, "estimator"))[1L]
  )
}

# Tests the columns of `x` in the model that also has the design's `controls`.
test_beside <- function(train, x, controls, study) {
  columns <- seq_len(length(controls) + ncol(x))
  train$design <- list(
    x = list(dense_columns(train$design, controls), x), rows = nrow(x),
    names = as.character(columns), assign = columns
  )
  regression <- regress(train, reported = length(controls) + seq_len(ncol(x)))
  own_lost <- setdiff(regression$tests$column, regression$solved$kept)
  aliased <- aliased_sets(own_lost, regression$solved, train)
  regression$tests <- withhold_aliased(regression$tests, aliased)
  list(
    tests = with_errors(regression, train, study$request, study$sandwich),
    estimator = regression$solved$estimator
  )
}

# A `function(terms, x)` that gives the control columns for some terms, whose columns are `x`.
control_selector <- function(train, study) {
  assign <- train$design$assign
  most <- min(row_count(train), observation_count(train)) %/% 4L
  lasso <- function(train, left_out, strictness) {
    plug_in_lasso(train, replace(rep(1, study$term_count), left_out, Inf), strictness, most)
  }
  outcome <- lasso(train, NULL, 0.7)
  by_term <- train
  by_term[c("family", "offset", "weights")] <- list(
    "gaussian", NULL, train$weights * pmax(outcome$working$weights, 1e-10)
  )
  by_term$spec$intercept <- has_level(train)
  function(terms, x) {
    left_out <- c(terms, study$hierarchy$above(terms))
    # Leaving out columns that a lasso never used does not change it.
    is_changed <- any(assign[outcome$entered] %in% left_out)
    for_outcome <- if (is_changed) lasso(train, left_out, 0.7) else outcome
    for_terms <- lapply(seq_len(ncol(x)), function(j) {
      by_term$y <- x[, j]
      lasso(by_term, left_out, 1)$columns
    })
    ranks <- unlist(lapply(for_terms, seq_along))
    for_terms <- utils::head(unique(as.integer(unlist(for_terms))[order(ranks)]), most)
    always <- which(assign %in% setdiff(c(study$kept, study$hierarchy$below(terms)), left_out))
    unique(c(always, for_outcome$columns, for_terms))
  }
}

# The lasso at the first lambda at or below `strictness * sigma * sqrt(2 log(p) / n)`, where sigma
# is the spread of that fit's own residuals; or at the last with at most `most` columns. Returns its
# `columns` in order of entry, all that have `entered` on the way, and the family's `working` values.
plug_in_lasso <- function(train, factors, strictness, most) {
  columns <- length(train$design$names)
  rate <- strictness * sqrt(2 * log(max(columns, 2)) / observation_count(train, effective = TRUE))
  working_at <- function(coefficients) {
    link <- linear_predictor(coefficients, train$design, train$offset)
    family_of(train)$working(train, link)
  }
  spread <- function(working) {
    sqrt(sum(train$weights * working$residuals^2) / sum(train$weights) / NCOL(working$residuals))
  }
  working <- working_at(solve_training(train, columns = integer())$coefficients)
  found <- list(columns = integer(), entered = integer(), working = working)
  start <- rate * spread(working)
  if (!(start > 0) || all(is.infinite(factors[train$design$assign]))) {
    return(found)
  }
  settings <- list(
    standardize = TRUE, penalty_scale = "glmnet", penalty_factor = list(by_term = factors)
  )
  train$metric <- "deviance"
  checked <- 0L
  for (count in c(10L, 30L, 130L)) {
    path <- quietly(solve_paths(train, settings, 1, start * 0.93^(seq_len(count) - 1L)))[[1L]]
    for (k in setdiff(seq_along(path$lambda), seq_len(checked))) {
      active <- unique(path$variables[path_entries(path, k)] %/% nrow(path$intercepts) + 1L)
      found$entered <- union(found$entered, active)
      if (length(active) <= most || k == 1L) {
        found$columns <- utils::head(intersect(found$entered, active), most)
        found$working <- working_at(solution_at(path, k, columns))
      }
      if (length(active) > most || path$lambda[k] <= rate * spread(found$working)) {
        return(found)
      }
    }
    checked <- length(path$lambda)
    if (checked < count) break
  }
  found
}

# The weights on some columns that give the first principal component of their standardised values.
first_component <- function(train, columns) {
  x <- weighted_columns(train$design, columns, train$weights, TRUE)
  scales <- sqrt(colSums(x^2))
  scales[scales == 0] <- Inf
  svd(x / rep(scales, each = nrow(x)), nu = 0L, nv = 1L)$v / scales
}

# The branches of the tree. Where it is grown on a part of the terms, the adjustment counts as many
# branches as a tree of them all could have.
branches_near <- function(study, terms) {
  train <- study$whole
  assign <- train$design$assign
  if (length(assign) <= max_clustered_columns) {
    return(grow_branches(study, seq_along(assign)))
  }
  own <- which(assign %in% setdiff(terms, study$kept))
  if (length(own) == 0L) {
    return(list(branches = list(), count = 0L))
  }
  shares <- train$weights / sum(train$weights)
  x <- weighted_columns(train$design, own, shares, TRUE)
  x <- x * sqrt(shares) / rep(pmax(sqrt(colSums(x^2)), 1e-300), each = nrow(x))
  products <- abs(design_products(train$design, x))
  nearness <- products[cbind(seq_along(assign), max.col(products, "first"))] /
    pmax(sqrt(design_variances(train$design, train$weights)), 1e-300)
  near <- utils::head(order(-nearness), min(sum(nearness > 0.25), max_clustered_columns))
  tree <- grow_branches(study, sort(near))
  tree$count <- length(unique(assign)) - 1L
  tree
}

# The design's transpose times `x`.
design_products <- function(design, x) {
  if (is_sparse(design$x)) {
    return(as.matrix(Matrix::crossprod(design$x, x)))
  }
  from_core(cross_columns(design$x, x))
}
