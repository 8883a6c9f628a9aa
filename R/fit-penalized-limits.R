# Limits on coefficients. A recipe holds `lower` and `upper` as it holds penalty factors.

# `side` is -1 for a lower limit and 1 for an upper one. No limit at all is NULL.
check_limit <- function(limit, side, arg) {
  if (!is.numeric(limit) || length(limit) == 0L || anyNA(limit)) {
    fail_argument(limit, arg, "one number, or numbers named by term")
  }
  if (any(side * limit < 0)) {
    fail(c(
      "{.arg {arg}} must be at {if (side < 0) 'most' else 'least'} 0, not
       {limit[side * limit < 0][1L]}: a penalised path starts with every coefficient at zero.",
      i = "To hold a coefficient away from zero, put that part of its term in {.arg offset}."
    ))
  }
  if (any(is.finite(limit))) limit
}

settle_limits <- function(settings, spec, layout) {
  for (arg in c("lower", "upper")) {
    given <- settings[[arg]]
    if (is.null(given)) next
    if (length(given) == 1L && is.null(names(given))) given <- rep(given, length(spec$terms))
    settings[[arg]] <- settle_by_term(given, c(lower = -Inf, upper = Inf)[[arg]], spec, layout, arg)
  }
  settings
}

has_limits <- function(settings) !is.null(settings$lower) || !is.null(settings$upper)

# For each column of a design or a blueprint.
column_limits <- function(settings, layout) {
  list(
    lower = by_column(settings$lower, -Inf, layout), upper = by_column(settings$upper, Inf, layout)
  )
}

limited_penalty <- function(train, settings, factors) {
  if (!has_limits(settings)) {
    return(NULL)
  }
  limits <- column_limits(settings, train$design)
  is_free <- factors == 0 | !is.null(settings$relax) | 0 %in% settings$lambda
  loose <- is_free & (is.finite(limits$lower) | is.finite(limits$upper))
  if (family_of(train)$by_class && any(loose)) {
    fail(c(
      "With several classes, {.field {train$design$names[loose][1L]}} cannot have a limit and no
       penalty: any number could be added to its coefficient in every class.",
      i = "Leave out the limit, or else {.arg relax}, {.arg keep} and a {.arg lambda} of 0."
    ))
  }
  if (0 %in% settings$alpha) {
    check_memory(16 * (length(factors) * response_count(train))^2, "A ridge with limits")
  }
  c(list(name = "limited"), limits)
}

# The core works on another scale, so a coefficient at its limit comes back a rounding away.
snap_to_limits <- function(coefficients, settings, layout) {
  if (!has_limits(settings)) {
    return(coefficients)
  }
  for (limit in column_limits(settings, layout)) {
    ends <- matrix(c(Inf, limit), nrow(coefficients), ncol(coefficients))
    at <- which(ends != 0 & coefficients / ends > 1 - 1e-12)
    coefficients[at] <- ends[at]
  }
  coefficients
}

describe_limits <- function(fit) {
  if (!has_limits(fit$recipe$settings)) {
    return(NULL)
  }
  limits <- column_limits(fit$recipe$settings, fit$blueprint)
  slopes <- chosen_coefficients(fit)[-1L, , drop = FALSE]
  held <- rowSums(slopes != 0 & (slopes == limits$lower | slopes == limits$upper)) > 0
  paste0(
    "Limits on ", count_of(sum(is.finite(limits$lower) | is.finite(limits$upper)), "column"),
    if (any(held)) paste("; held at one:", name_some(fit$blueprint$names[held]))
  )
}
