# Argument checks. Each returns the value in the type that the code after it relies on.

fail_argument <- function(x, arg, wanted) {
  fail("{.arg {arg}} must be {wanted}, not {describe_value(x)}.")
}

check_flag <- function(x, arg = deparse1(substitute(x))) {
  if (!rlang::is_bool(x)) fail_argument(x, arg, "TRUE or FALSE")
  x
}

# `several` allows a vector of one or more values; `open` excludes the two limits.
check_number <- function(x, min = -Inf, max = Inf, whole = FALSE, several = FALSE, open = FALSE,
                         null = FALSE, arg = deparse1(substitute(x))) {
  if (null && is.null(x)) {
    return(NULL)
  }
  shaped <- is.numeric(x) && length(x) >= 1L && (several || length(x) == 1L)
  if (!shaped || !all(is_in_range(x, min, max, whole, open))) {
    fail_argument(x, arg, describe_range(min, max, whole, several, open))
  }
  if (whole) as.integer(x) else as.double(x)
}

is_in_range <- function(x, min, max, whole, open) {
  inside <- if (open) x > min & x < max else x >= min & x <= max
  is.finite(x) & inside & (!whole | (x == round(x) & abs(x) <= .Machine$integer.max))
}

describe_range <- function(min, max, whole, several, open) {
  noun <- paste0(if (!several) "a ", if (whole) "whole" else "finite", " number", if (several) "s")
  limits <- c(
    if (min > -Inf) paste(if (open) "above" else "of at least", format(min)),
    if (max < Inf) paste(if (open) "below" else "at most", format(max))
  )
  trimws(paste(noun, paste(limits, collapse = " and ")))
}

# The whole vector of choices, as in a default argument, means the first.
check_choice <- function(x, choices, arg = deparse1(substitute(x))) {
  if (identical(x, choices)) {
    return(choices[1L])
  }
  if (!rlang::is_string(x) || !x %in% choices) {
    fail("{.arg {arg}} must be {.or {.val {choices}}}, not {describe_value(x)}.")
  }
  x
}

check_threads <- function(threads) {
  check_number(threads %||% getOption("honestfit.threads", 2L), 1, 1024, TRUE, arg = "threads")
}

check_memory <- function(bytes, what) {
  limit <- getOption("honestfit.max_memory", 8e9)
  if (bytes > limit) {
    fail(c(
      "{what} would need {signif(bytes / 1e9, 3)} GB, and the limit is {limit / 1e9} GB.",
      i = "Make the request smaller, or raise {.code options(honestfit.max_memory)}."
    ))
  }
  if (bytes > 1e8 && !can_allocate(bytes)) {
    fail("{what} would need {signif(bytes / 1e9, 3)} GB, which is more than R can have here.")
  }
}

# Names that other packages give to this package's arguments.
argument_synonyms <- c(
  s = "lambda", newx = "newdata", new_data = "newdata", data = "newdata", newoffset = "offset",
  nfolds = "folds", foldid = "folds", type.measure = "metric", penalty = "lambda",
  mixture = "alpha", ntree = "trees", num.trees = "trees", num.threads = "threads",
  nodesize = "min_split", min.node.size = "min_split", minbucket = "min_leaf", cp = "cost",
  case.weights = "weights", classwt = "class_weights", nvmax = "max_size", force.in = "keep",
  na.action = "na", conf.level = "level", min.bucket = "min_leaf",
  standardise = "standardize", penalty.factor = "penalty_factor", max.depth = "max_depth",
  lower.limits = "lower", upper.limits = "upper", dfmax = "max_size", gamma = "relax",
  group = "sets", group.multiplier = "penalty_factor"
)

# Other packages' arguments that have no like here, and what to do instead.
argument_advice <- c(
  nlambda = "The path finds its own length. To fix it, give the values as `lambda`.",
  lambda.min.ratio = "The path finds its own end. To fix it, give the values as `lambda`.",
  thresh = "Fits are always solved to the tolerance that `?fit_lasso` gives.",
  maxit = "Fits are always solved to the tolerance that `?fit_lasso` gives.",
  type.multinomial = "For a column to enter for all classes at once, use `fit_group_lasso()`.",
  grouped = "Leave it out: the standard error always comes from the folds.",
  parallel = "Folds run on `threads`.",
  importance = "Call `var_importance()` on the fit.",
  probability = "Every classifier gives probabilities, by `predict(type = \"prob\")`.",
  threshold = "It is for two classes, in `assess()`, `augment()` and `predict(type = \"class\")`.",
  seed = "Call `set.seed()` first.",
  subset = "Give just those rows as the data."
)

# Refuses whatever `...` caught. `given` is `...names()`, and `also` are names that are allowed.
check_dots <- function(count, given, also = NULL, fn = sys.function(sys.parent())) {
  if (count == 0L) {
    return(invisible())
  }
  if (length(given) == 0L || anyNA(given) || !all(nzchar(given))) {
    fail(c("An argument was given without a name.", i = "Name it, as in {.code name = value}."))
  }
  unknown <- setdiff(given, also)
  if (length(unknown) > 0L) {
    advice <- as.list(argument_advice)[[unknown[1L]]]
    known <- c(setdiff(names(formals(fn)), "..."), also)
    hint <- if (is.null(advice)) nearest_name(unknown[1L], known)
    fail(c(
      "There is no argument named {.arg {unknown[1L]}}.",
      i = if (length(hint) > 0L) "Did you mean {.arg {hint}}?",
      i = if (!is.null(advice)) "{advice}",
      i = if (unknown[1L] == "alpha") "Of the learners, only {.fn fit_enet} takes it."
    ))
  }
}

nearest_name <- function(name, known) {
  synonym <- argument_synonyms[name]
  if (synonym %in% known) {
    return(unname(synonym))
  }
  distances <- utils::adist(name, known, ignore.case = TRUE)[1L, ]
  is_near <- distances <= max(min(2, nchar(name) - 1), nchar(name) / 4) | startsWith(known, name)
  known[is_near][which.min(distances[is_near])]
}

# The positions of `names` among a fit's terms, given with or without backticks.
match_terms <- function(names, spec, arg) {
  if (is.null(names)) {
    return(integer())
  }
  if (!is.character(names)) fail_argument(names, arg, "a character vector of terms")
  index <- match(names, spec$labels)
  if (anyNA(index)) index[is.na(index)] <- match(names[is.na(index)], formula_labels(spec))
  if (anyNA(index)) {
    unknown <- names[is.na(index)][1L]
    hint <- if (!is.na(unknown)) nearest_name(unknown, spec$labels)
    fail(c(
      "{.arg {arg}} names {.val {unknown}}, which is not a term of the model.",
      i = if (length(hint) > 0L) "Did you mean {.val {hint}}?"
    ))
  }
  index
}
