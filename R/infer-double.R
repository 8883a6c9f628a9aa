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
  columns <- lapply(questions, term_columns(design))
  components <- lapply(columns[branch > 0L], first_component, train = study$whole)
  progress <- start_progress("Selecting controls", length(questions) * length(study$trains))
  size <- max(1L, min(256L, 4e6 %/% max(length(design$names), design$rows)))
  batches <- split(seq_along(questions), (seq_along(questions) - 1L) %/% size)
  found <- Map(function(train, done) {
    selector <- if (length(questions) > 0L) control_selector(train, study)
    unlist(recursive = FALSE, lapply(batches, function(at) {
      on.exit(progress(done + max(at)))
      targets <- lapply(at, function(k) {
        x <- dense_columns(train$design, columns[[k]])
        if (branch[k] == 0L) x else x %*% components[[k - length(terms)]]
      })
      # A branch that is weak beside the strong columns alone has no chance, and counts as p = 1.
      found <- Map(function(k, x) {
        if (branch[k] > 0L) weak_test(train, x, setdiff(selector$strong, columns[[k]]), study)
      }, at, targets)
      open <- which(lengths(found) == 0L)
      if (length(open) > 0L) {
        controls <- selector$controls_of(questions[at[open]], targets[open])
        found[open] <- Map(test_beside, list(train), targets[open], controls, list(study))
      }
      Map(function(k, found) {
        if (family_of(train)$free_variance || questions[[k]][1L] %in% study$kept) {
          found$tests$std.error <- found$tests$std.error * chance_inflation(train)
        }
        own <- if (branch[k] == 0L) columns[[k]] else NA_integer_
        found$tests[c("term", "assign", "column", "branch")] <- lapply(
          list(design$names[own], design$assign[own], own, branch[k]), rep_len,
          length(found$tests$term)
        )
        found
      }, at, found)
    }))
  }, study$trains, length(questions) * (seq_along(study$trains) - 1L))
  empty <- regress(study$trains[[1L]], integer(), integer())
  empty <- with_errors(add_branches(empty, NULL, NULL, NULL), study$whole, study$request)
  tests <- lapply(found, function(own) bind_tests(c(list(empty), lapply(own, `[[`, "tests"))))
  list(
    tests = in_design_order(pool_tests(tests), study$whole), tree = tree,
    estimator = unlist(lapply(found[[1L]], `[[`, "estimator"))[1L]
  )
}

# A `function(terms)` that gives their columns. A term's columns stand together.
term_columns <- function(design) {
  widths <- tabulate(design$assign)
  starts <- cumsum(widths) - widths + 1L
  function(terms) {
    terms <- terms[terms <= length(widths)]
    sequence(widths[terms], starts[terms])
  }
}

# The regression that reports the columns of `x`, and also has the design's `controls`; with its own
# `train` set.
regress_beside <- function(train, x, controls) {
  columns <- seq_len(length(controls) + ncol(x))
  train$all_columns <- length(train$design$names)
  train$design <- list(
    x = list(dense_columns(train$design, controls), x), rows = nrow(x),
    names = as.character(columns), assign = columns
  )
  c(regress(train, reported = length(controls) + seq_len(ncol(x))), list(train = train))
}

test_beside <- function(train, x, controls, study) {
  regression <- regress_beside(train, x, controls)
  train <- regression$train
  own_lost <- setdiff(regression$tests$column, regression$solved$kept)
  aliased <- aliased_sets(own_lost, regression$solved, train)
  regression$tests <- withhold_aliased(regression$tests, aliased)
  list(
    tests = with_errors(regression, train, study$request, study$sandwich),
    estimator = regression$solved$estimator
  )
}

# A test that is withheld, if it is far from significant; or NULL.
weak_test <- function(train, x, controls, study) {
  found <- test_beside(train, x, controls, study)
  if (!any(abs(found$tests$estimate) > 2.5 * found$tests$std.error, na.rm = TRUE)) {
    found$tests <- withhold(found$tests, TRUE, "weak")
    found$tests$std.error[] <- NA
    found
  }
}

# The `strong` columns, which are among every term's controls, and `controls_of(questions,
# targets)`, which gives all the controls for each of several sets of terms. Each set's matrix in
# `targets` holds the columns that will be tested.
control_selector <- function(train, study) {
  columns_of <- term_columns(train$design)
  kept <- columns_of(study$kept)
  most <- min(row_count(train), informative_count(train)) %/% 4L
  for_outcome <- plug_in_lassos(train, most, kept)
  outcome <- for_outcome(list(train$y), list(integer()), 0.7)[[1L]]
  strong <- prune_controls(train, outcome$columns, kept, study)
  by_term <- train
  by_term[c("family", "offset", "weights")] <- list(
    "gaussian", NULL, train$weights * pmax(outcome$working$weights, 1e-10)
  )
  by_term$spec$intercept <- has_level(train)
  for_term <- plug_in_lassos(by_term, most, kept, observation_count(train, effective = TRUE))
  controls_of <- function(questions, targets) {
    left_out <- lapply(questions, function(terms) {
      columns_of(c(terms, study$hierarchy$above(terms)))
    })
    # A strong column may only be standing in for another, which shows once it is left out.
    changed <- which(vapply(left_out, function(columns) any(columns %in% strong), NA))
    rivals <- vector("list", length(questions))
    rivals[changed] <- Map(function(lasso, left_out) {
      prune_controls(train, lasso$columns, setdiff(c(kept, strong), left_out), study)
    }, for_outcome(rep(list(train$y), length(changed)), left_out[changed], 0.7), left_out[changed])
    owner <- rep(seq_along(targets), vapply(targets, ncol, 0L))
    x <- do.call(cbind, targets)
    # A kept term's ordinary interval has no slack for a missed confounder, so it takes more.
    strictness <- ifelse(vapply(questions, `[`, 0L, 1L) %in% study$kept, 0.5, 0.8)[owner]
    found <- for_term(lapply(seq_along(owner), function(j) x[, j]), left_out[owner], strictness)
    lapply(seq_along(questions), function(k) {
      own <- lapply(found[owner == k], `[[`, "columns")
      by_entry <- unique(as.integer(unlist(own))[order(sequence(lengths(own)))])
      margins <- columns_of(study$hierarchy$below(questions[[k]]))
      for_y <- utils::head(union(strong, rivals[[k]]), most)
      setdiff(c(kept, margins, for_y, utils::head(by_entry, most)), left_out[[k]])
    })
  }
  list(strong = union(kept, strong), controls_of = controls_of)
}

# Those of the `columns` that stand out of the noise in an unpenalised fit beside the `fixed` ones.
# The outcome's lasso also takes columns that fit the noise, or a tested term's own effect, by
# chance. As controls, those would pull its estimate towards zero.
prune_controls <- function(train, columns, fixed, study) {
  least <- pruning_threshold(train)
  columns <- setdiff(columns, fixed)
  while (length(columns) > 0L) {
    x <- dense_columns(train$design, columns)
    regression <- regress_beside(train, x, fixed)
    tests <- with_errors(regression, regression$train, study$request, study$sandwich)
    statistics <- abs(matrix(tests$estimate / tests$std.error, length(columns)))
    # A column with no error, such as a level of one row, is kept if it has an estimate.
    statistics[is.na(statistics)] <- ifelse(is.na(tests$estimate), 0, Inf)[is.na(statistics)]
    sizes <- statistics[cbind(seq_along(columns), max.col(statistics, "first"))]
    if (all(sizes >= least)) break
    columns <- columns[-order(sizes)[seq_len(ceiling(sum(sizes < least) / 3))]]
  }
  columns
}

pruning_threshold <- function(train) 0.9 * sqrt(2 * log(max(length(train$design$names), 2)))

# Columns of noise that pass the threshold t each take about (t^2 + 2) / n of the residual variance.
# This factor on an error puts back their expected total. Errors that come from residuals need it,
# and so does an ordinary interval.
chance_inflation <- function(train) {
  least <- pruning_threshold(train)
  passing <- 2 * length(train$design$names) * stats::pnorm(-least)
  sqrt(1 + passing * (least^2 + 2) / observation_count(train))
}

# The weights on some columns that give the first principal component of their standardised values.
first_component <- function(columns, train) {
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
