# Any fit's predictions of chunks. Each row's outcome and prediction come back, and no predictor.

# As `predict_out_of_bag()`.
predict_test_chunks <- function(fit, chunks, y, roles) {
  if (!is.null(y)) fail("With {.fn chunks}, the outcome must be a column, and not {.arg y}.")
  if (!is.null(family_of(fit$recipe)$reference)) {
    fail("Survival times are judged against each other, so {.arg newdata} cannot be {.fn chunks}.")
  }
  shared <- list(fit = fit, roles = lapply(as.list(roles), detach_code))
  shared$fit$scan <- NULL
  parts <- list()
  rows <- 0
  take <- function(part, chunk) {
    rows <<- rows + part$mark[1L]
    check_prediction_memory(rows, max(length(fit$levels), 1L))
    if (is.null(part$response)) {
      return(NULL)
    }
    if (length(parts) > 0L) in_chunk(chunk, "used", check_same_roles(part, parts[[1L]]))
    is_trained <- any(vapply(fit$scan$marks, identical, NA, part$mark))
    if (is_trained) part$overlap <- NROW(part$response)
    parts[[length(parts) + 1L]] <<- part
  }
  warn_once(
    "honestfit_unseen_level", pass_over(chunks, "Predicting chunks", predict_chunk, shared, take)
  )
  if (length(parts) == 0L) fail("No row could be predicted, so there is nothing to assess.")
  c(bind_predictions(parts, fit), offered = rows)
}

# With what their assessment then takes.
check_prediction_memory <- function(rows, columns) {
  check_memory(rows * (210 + 40 * columns), "Holding each row's outcome and prediction")
}

bind_predictions <- function(parts, fit) {
  gather <- function(field) lapply(parts, `[[`, field)
  bind <- function(values) do.call(if (is.matrix(values[[1L]])) rbind else c, values)
  test <- list(
    y = bind(gather("y")), weights = bind(gather("weights")), groups = bind(gather("groups")),
    family = fit$recipe$family
  )
  overlaps <- bind(gather("overlap"))
  # Classes that the fit never saw come last, so each chunk may have others.
  list(
    test = test, response = bind(lapply(gather("response"), widen_classes, levels(test$y))),
    overlap = sum(overlaps, na.rm = any(overlaps > 0L, na.rm = TRUE))
  )
}

predict_chunk <- function(table, chunk, shared) {
  fit <- shared$fit
  roles <- shared$roles
  if (any(lengths(lapply(read_roles(roles, names(table)), `[[`, "values")) > 0L)) {
    fail("With {.fn chunks}, {.arg weights} and {.arg offset} must come from columns of each.")
  }
  test <- read_test_rows(fit, table, NULL, roles$weights, roles$offset, is_part = TRUE)
  part <- list(mark = mark_chunk(table, fit$recipe$spec))
  found <- if (row_count(test) > 0L) keep_predicted(fit, test)
  if (length(found$response) == 0L) {
    return(part)
  }
  c(part, found[c("response", "overlap")], list(
    y = found$test$y, weights = found$test$weights, groups = group_keys(found$test$groups)
  ))
}

check_same_roles <- function(part, first) {
  for (role in c("weights", "groups")) {
    if (is.null(part[[role]]) != is.null(first[[role]])) {
      fail("Some chunks have the column of the fit's {.arg {role}}, and some lack it.")
    }
  }
}

# Evaluates `expr`, and lets through only the first warning of a class.
warn_once <- function(class, expr) {
  has_warned <- FALSE
  withCallingHandlers(expr, warning = function(warning) {
    if (inherits(warning, class) && has_warned) invokeRestart("muffleWarning")
    has_warned <<- has_warned || inherits(warning, class)
  })
}
