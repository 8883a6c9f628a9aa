#' Fit again with another formula, data or settings
#'
#' Whatever is not given is taken from the fit itself, and not from the objects that its call
#' named, which may have changed or gone. Tuning and selection are done afresh, so after the same
#' [set.seed()] the result is that of the whole call.
#'
#' @param object A honestfit fit. A [slim()] one needs `data`, or `x` and `y`.
#' @param formula A formula, in which `.` stands for that side of the fit's own, as in
#'   [update.formula()]. The outcome of a fit made from `x` and `y` is called `y`.
#' @param ... Named arguments of the function that made the fit, such as `data`, `x`, `y`, `folds`
#'   or `lambda`. `weights = NULL` removes the weights. What came as a vector with a value for each
#'   row must be given again with other rows.
#' @param evaluate `TRUE`, or `FALSE` for a call that makes the fit when it is evaluated.
#' @return A fit.
#' @examples
#' set.seed(1)
#' fit <- fit_lasso(mpg ~ wt + hp + qsec, mtcars, folds = 5)
#' update(fit, log(.) ~ . - qsec + disp)
#' update(fit, data = mtcars[1:24, ], rule = "1se")
#' @importFrom stats update
#' @export
update.honestfit_fit <- function(object, formula = NULL, ..., evaluate = TRUE) {
  fit <- as_current_fit(object)
  name <- paste0("fit_", fit$recipe$label)
  accepted <- setdiff(names(formals(name)), "...")
  check_dots(...length(), ...names(), accepted)
  changes <- as.list(rlang::enquos(...))
  formula <- check_new_formula(formula, parent.frame())
  # Only a role may name a column. The rest are evaluated here, once.
  is_value <- !names(changes) %in% c("weights", "offset", "groups")
  changes <- c(changes[!is_value], lapply(changes[is_value], rlang::eval_tidy))
  if (!check_flag(evaluate)) {
    return(as.call(list(function() rlang::exec(update, fit, formula, !!!changes))))
  }
  input <- updated_input(fit, formula, changes)
  changes <- changes[!names(changes) %in% c("x", "y", "data")]
  terms <- if (is.null(formula)) fit$recipe$spec$labels else lasting_terms(fit, input$formula)
  own <- c(
    setting_arguments(fit$recipe$settings, fit, terms, changes), recipe_arguments(fit, input),
    row_arguments(fit, input$data %||% input$x, names(changes))
  )
  own <- own[names(own) %in% setdiff(accepted, names(changes))]
  rlang::local_options(contrasts = replace(getOption("contrasts"), 1L, fit$recipe$spec$contrasts))
  # Values go in by name, so that no message or traceback spells out the data.
  values <- c(input, own, changes)
  is_role <- vapply(values, rlang::is_quosure, NA)
  arguments <- replace(values, !is_role, lapply(names(values)[!is_role], as.name))
  eval(as.call(c(as.name(name), arguments)), values[!is_role], topenv())
}

check_new_formula <- function(formula, env) {
  if (rlang::is_string(formula) && grepl("~", formula, fixed = TRUE)) {
    return(in_context(stats::as.formula(formula, env), "`formula` is not a valid formula."))
  }
  if (!is.null(formula) && !inherits(formula, "formula")) {
    fail(c(
      "{.arg formula} must be a formula, not {describe_value(formula)}.",
      i = if (!is.null(dim(formula))) "Name the data: {.code data = }."
    ))
  }
  formula
}

# The arguments `formula` and `data`, or `x` and `y`.
updated_input <- function(fit, formula, changes) {
  if (!is.null(changes[["x"]]) && !is.null(changes[["data"]])) {
    fail("Give {.arg data} or {.arg x}, not both.")
  }
  table <- changes[["x"]] %||% changes[["data"]]
  table <- table %||% fit$scan$chunks
  if (is.null(table) && is.null(fit$data)) {
    fail("This fit does not hold its training rows, so give {.arg data}, or {.arg x} and {.arg y}.")
  }
  is_plain <- is.null(fit$recipe$spec$formula) && is.null(formula) && is.null(changes[["data"]])
  if (is_plain || any(c("x", "y") %in% names(changes))) {
    return(updated_xy(fit, formula, table, changes[["y"]]))
  }
  table <- table %||% if (is.null(fit$data$given$y)) fit$data$table else fit_frame(fit)
  list(formula = updated_formula(fit, formula, table, names(changes)), data = table)
}

updated_xy <- function(fit, formula, x, y) {
  if (!is.null(formula) || !is.null(fit$recipe$spec$formula) && (is.null(x) || is.null(y))) {
    fail("Give either a formula and {.arg data}, or {.arg x} and {.arg y}.")
  }
  y <- y %||% if (is.null(x) || has_own_rows(fit, x)) fit$data$given$y
  if (is.null(y)) fail("{.arg y} is needed, as {.arg x} is not known to have the fit's own rows.")
  list(x = x %||% fit$data$table, y = y)
}

updated_formula <- function(fit, new, table, changed) {
  old <- own_formula(fit)
  env <- environment(old)
  if (is.null(new)) {
    new <- . ~ .
  } else {
    # What the new formula names is looked up where it was written.
    known <- as.list(env, all.names = TRUE)
    home <- environment(new) %||% globalenv()
    is_named <- names(known) %in% all.names(new) & vapply(names(known), exists, NA, envir = home)
    env <- list2env(known[!is_named], parent = home)
  }
  left <- if (length(new) == 3L) new[[2L]] else quote(.)
  left <- do.call(substitute, list(left, list(. = old[[2L]])))
  right <- new[[length(new)]]
  if (!"." %in% all.names(old[[3L]]) && !identical(right, quote(.))) {
    return(stats::as.formula(call("~", left, stats::update.formula(old, new)[[3L]]), env))
  }
  # A column that the fit's dot left out does not become a predictor by losing its part.
  roles <- fit$recipe$roles
  freed <- c(
    value_names(old[[2L]]), role_columns(roles[names(roles) %in% changed]), fit$recipe$spec$added
  )
  freed <- setdiff(freed, c(value_names(left), fit$recipe$spec$inputs))
  freed <- intersect(freed, colnames(table) %||% freed)
  dot <- Reduce(function(sum, name) call("-", sum, as.name(name)), freed, quote(.))
  terms <- if (length(freed) > 0L) replace_dot(old[[3L]], dot) else old[[3L]]
  stats::as.formula(call("~", left, replace_dot(right, terms)), env)
}

# Puts `value` for each dot. Where a dot `leads` a sum or stands alone, it needs no brackets.
replace_dot <- function(expr, value, leads = TRUE) {
  if (identical(expr, quote(.))) {
    return(if (leads || !rlang::is_call(value, formula_operators)) value else call("(", value))
  }
  if (!"." %in% all.names(expr)) {
    return(expr)
  }
  leads <- leads & rlang::is_call(expr, c("+", "-"), n = 2L)
  for (i in seq_along(expr)[-1L]) expr[i] <- list(replace_dot(expr[[i]], value, leads & i == 2L))
  expr
}

formula_operators <- c("+", "-", "*", ":", "/", "^", "%in%")

# A slim fit has lost the objects that its formula took constants from, but not the constants.
own_formula <- function(fit) {
  formula <- formula(fit)
  spec <- fit$recipe$spec
  if (!is.null(fit$data %||% spec$formula_scope) || is.null(spec$formula)) {
    return(formula)
  }
  formula[[2L]] <- spec$outcome
  offsets <- spec$offsets
  settle <- function(expr) {
    if (rlang::is_call(expr, "offset") && length(offsets) > 0L) {
      expr[[2L]] <- offsets[[1L]]
      offsets <<- offsets[-1L]
    } else if (rlang::is_call(expr, c(formula_operators, "("))) {
      expr[-1L] <- lapply(expr[-1L], settle)
    } else if (is.call(expr)) {
      expr <- spec$calls[match(deparse1(expr, backtick = TRUE), spec$sources)][[1L]] %||% expr
    }
    expr
  }
  if (length(c(spec$calls, offsets)) > 0L) formula[[3L]] <- settle(formula[[3L]])
  formula
}

# The labels of the fit's terms that the formula still has.
lasting_terms <- function(fit, formula) {
  spec <- fit$recipe$spec
  columns <- union(spec$inputs, setdiff(all.vars(formula), "."))
  intersect(spec$labels, parse_formula(formula, columns, NULL)$labels)
}

# A recipe holds most settings as they were given. These others are turned back into arguments, or
# left to their defaults. Only `terms` are named.
setting_arguments <- function(settings, fit, terms, changes) {
  labels <- fit$recipe$spec$labels
  by_name <- function(settled, default) {
    owners <- labels[fit$blueprint$assign[match(names(settled$by_column), fit$blueprint$names)]]
    values <- stats::setNames(as.double(settled$by_term), labels[seq_along(settled$by_term)])
    c(values[values != default & names(values) %in% terms], settled$by_column[owners %in% terms])
  }
  limit <- function(settled, default) {
    is_shared <- length(unique(settled$by_term)) == 1L && length(settled$by_column) == 0L
    if (is_shared) settled$by_term[1L] else by_name(settled, default)
  }
  sets <- lapply(settings$sets, function(set) intersect(labels[set], terms))
  own <- list(
    penalty_factor = by_name(settings$penalty_factor, 1),
    lower = limit(settings$lower, -Inf), upper = limit(settings$upper, Inf),
    sets = sets[lengths(sets) > 0L], keep = intersect(labels[kept_terms(fit$recipe)], terms),
    relax = settings$relax,
    start = if (identical(changes$direction %||% "both", "both")) settings$start,
    sample_fraction = setdiff(settings$sample_fraction, usual_fraction(isTRUE(settings$replace)))
  )
  c(settings[!names(settings) %in% names(own)], own[lengths(own) > 0L])
}

# A family or a metric that followed from the outcome follows from the new one.
recipe_arguments <- function(fit, input) {
  recipe <- fit$recipe
  family <- family_of(recipe)
  like_outcome <- if (is.null(fit$declared_levels)) 0 else factor(fit$levels)
  usual <- Find(function(own) own$claims(like_outcome, NULL), the$families)
  is_same <- is.null(input$formula) || identical(input$formula[[2L]], formula(fit)[[2L]])
  own <- list(
    family = if (usual$name != family$name && (is_same || is.null(family$read))) family$alias,
    metric = if (!identical(recipe$metric, family$metric(learner_of(recipe)$linear))) recipe$metric,
    na = recipe$na, rule = recipe$rule, ties = recipe$ties, threads = recipe$threads
  )
  own[lengths(own) > 0L]
}

# The roles and the folds. Those that came as vectors hold only for the fit's own rows.
row_arguments <- function(fit, table, changed) {
  recipe <- fit$recipe
  arguments <- c(
    weights = "weights", offset = "offset", groups = "groups", strata = "folds", order = "folds",
    fold_ids = "folds", draws = "folds"
  )
  vectors <- setdiff(arguments[intersect(recipe$given, names(arguments))], changed)
  if (length(vectors) > 0L && !has_own_rows(fit, table)) {
    fail(c(
      "The fit's {.arg {vectors}} came with a value for each row, and these are other rows.",
      i = "Give {.arg {vectors}} again."
    ))
  }
  roles <- c(recipe$roles, fit$data$given)
  quosures <- lapply(roles[names(roles) %in% c("weights", "offset", "groups")], function(role) {
    env <- if (is.null(role$scope)) baseenv() else scope_env(role$scope)
    rlang::new_quosure(role$expr %||% role$values, env)
  })
  c(quosures, list(folds = given_plan(fit)))
}

# Whether a table has the rows of the fit's own, in their order, whatever columns came or went.
has_own_rows <- function(fit, table) {
  if (is_chunks(table)) {
    return(identical(table$sources, fit$scan$chunks$sources))
  }
  own <- fit$data$table
  if (is.null(own) || !identical(nrow(table), nrow(own))) {
    return(FALSE)
  }
  verdicts <- compare_tables(own, as_table(table, "data"))
  identical(table, own) || "same" %in% verdicts && !"shuffled" %in% verdicts
}
