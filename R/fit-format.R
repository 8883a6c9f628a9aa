# Opening a fit: it may have been saved by an earlier version, or damaged since.

# The layout of a saved fit. To change it, raise this and add a step to `migrations()`.
format_version <- 2L

# The k-th takes a fit from format k to the next.
migrations <- function() list(migrate_from_1)

# Every function that is given a fit starts with `fit <- as_current_fit(fit)`.
as_current_fit <- function(fit, arg = deparse1(substitute(fit))) {
  if (!is_fit(fit) || !is.list(fit)) fail_argument(fit, arg, "a honestfit fit")
  format <- fit[["format"]]
  if (!rlang::is_scalar_integerish(format, finite = TRUE) || format < 1L) fail_damaged()
  if (format > format_version) {
    fail(c(
      "This fit was saved in format {format}, and this honestfit reads {format_version}.",
      i = "Update honestfit."
    ))
  }
  if (!has_fit_parts(fit)) fail_damaged()
  while (fit$format < format_version) {
    fit <- migrations()[[fit$format]](fit)
    fit$format <- fit$format + 1L
  }
  if (!is_whole_fit(fit)) fail_damaged()
  fit
}

is_fit <- function(x) inherits(x, "honestfit_fit")

fail_damaged <- function() {
  fail(c("This fit is damaged: parts of it are missing or do not agree.", i = "Fit it again."))
}

# Whether `x` is a list with parts of these names, each a "list" or "numeric".
has_parts <- function(x, modes) {
  if (!is.list(x)) {
    return(FALSE)
  }
  for (name in names(modes)) {
    part <- .subset2(x, name)
    if (!(if (modes[[name]] == "list") is.list(part) else is.numeric(part))) {
      return(FALSE)
    }
  }
  TRUE
}

# What every format has.
has_fit_parts <- function(fit) {
  has_parts(fit, c(recipe = "list", blueprint = "list", model = "list", tuning = "list")) &&
    has_parts(fit$recipe, c(spec = "list", settings = "list")) &&
    is_name_in(fit$recipe$family, the$families) && is_name_in(fit$recipe$learner, the$learners)
}

is_name_in <- function(name, list) is.character(name) && isTRUE(name %in% names(list))

is_whole_fit <- function(fit) {
  blueprint <- fit$blueprint
  spec <- fit$recipe$spec
  learner <- learner_of(fit$recipe)
  has_parts(fit$model, learner$parts) && isTRUE(all(
    is.data.frame(fit$tuning), is.character(blueprint$names),
    length(blueprint$names) == length(blueprint$assign),
    length(blueprint$kinds) == length(spec$inputs), length(spec$terms) == length(spec$labels),
    family_of(fit$recipe)$classes == is.character(fit$levels), learner$is_whole(fit)
  ))
}

migrate_from_1 <- function(fit) {
  # Format 1 held every penalty factor by column, which left a term's new level without one.
  settings <- fit$recipe$settings
  if (!is.null(settings$column_factors)) {
    settings$penalty_factor <- split_by_term(
      settings$column_factors, 1, fit$blueprint, fit$recipe$spec
    )
    settings$column_factors <- NULL
  }
  fit$recipe$settings <- settings
  migrate_data_from_1(fit)
}

# Format 1 read the session's contrasts each time, froze less of a call, counted durations in days,
# and took padded text and codes for missing answers as they stood.
migrate_data_from_1 <- function(fit) {
  spec <- fit$recipe$spec
  spec$sources <- vapply(spec$calls, deparse1, "", backtick = TRUE)
  is_treatment <- all(lengths(lapply(fit$blueprint$factors, `[[`, "contrasts")) == 0L)
  spec$contrasts <- if (is_treatment) "contr.treatment" else getOption("contrasts")[[1L]]
  fit$recipe$spec <- spec
  table <- fit$data$table
  if (!is.data.frame(table)) {
    return(fit)
  }
  fit$data$table[] <- lapply(table, function(column) {
    if (is.character(column) && !identical(trim_text(column), column)) {
      return(as_categories(column))
    }
    `attr<-`(`attr<-`(column, "na_values", NULL), "na_range", NULL)
  })
  # A term that gives other values each time cannot be frozen, and stays as it is.
  tryCatch(honestfit_error = function(error) NULL, {
    fit$frozen <- freeze_roles(fit$recipe, fit$data$table, fit$data$given)
    if (length(spec$calls) > 0L) fit$blueprint$calls <- fit_training(fit)$blueprint$calls
  })
  fit
}
