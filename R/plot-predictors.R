#' The outcome against each predictor
#'
#' A first look at the data, with a panel for each predictor. A numeric predictor gets a smooth
#' curve and a factor gets its means. With `by`, each group gets its own straight line: lines that
#' are not parallel suggest an interaction with the grouping.
#'
#' An outcome of two classes is drawn as 0 and 1, so that the curves show the share of the second.
#' Several classes get a curve for each class's share. A row that lacks a predictor is left out of
#' that panel alone. Of more than 2,000 rows, an even sample is drawn.
#'
#' @param formula A formula. Each variable on its right gets a panel, transformed as written; one
#'   that makes several columns, such as `poly(x, 2)`, is drawn as `x`.
#' @param data A data frame.
#' @param by A bare column name or a vector that groups the rows, or `NULL`. Numbers with more than
#'   eight values are cut into thirds.
#' @param max_panels A whole number: how many predictors to draw at most, from the first on.
#' @return A ggplot.
#' @examples
#' plot_predictors(mpg ~ wt + log(hp) + factor(gear), mtcars)
#' plot_predictors(Sepal.Length ~ ., iris, by = Species)
#' @export
plot_predictors <- function(formula, data, by = NULL, max_panels = 16) {
  if (missing(data)) fail("Give a formula and {.arg data}.")
  max_panels <- check_number(max_panels, 1, 100, whole = TRUE)
  input <- read_interface(formula = formula, data = data)
  role <- read_role(rlang::enquo(by), names(input$table), "by")
  spec <- read_spec(input, role_columns(list(role)))
  name <- outcome_name(spec)
  y <- evaluate_on(spec$outcome, input$table, spec$scope)
  y <- read_outcome(y, name, nrow(input$table), attr(y, "units"))
  spec$units <- duration_units(spec, list(x = read_inputs(spec, input$table), y = y))
  variables <- predictor_variables(spec, input$table, !is.na(y))
  shown <- utils::head(variables, max_panels)
  series <- outcome_series(y, as_grouping(role_values(role, input$table, "by")), name)
  axes <- panel_axes(shown)
  panels <- Map(predictor_panel, shown, axes$positions, MoreArgs = list(series = series))
  layer <- function(part) bind_panels(lapply(panels, `[[`, part), names(shown))
  legend <- if (!is.null(role$expr)) shorten(deparse1(role$expr, backtick = FALSE))
  draw_predictors(layer("points"), layer("curves"), series, legend) +
    axes$layers +
    ggplot2::labs(
      title = paste(shorten(name, 45L), "against each predictor"), x = NULL, y = series$label,
      caption = if (length(shown) < length(variables)) {
        sprintf("The first %d of %d predictors.", length(shown), length(variables))
      }
    )
}

# The formula's variables that can go on an axis, by name.
predictor_variables <- function(spec, table, has_outcome) {
  x <- read_inputs(spec, table)
  check_column_kinds(x)
  values <- raw_variables(spec, spec$calls, x, nrow(table))
  is_wide <- vapply(values, NCOL, 0L) > 1L
  inner <- unlist(lapply(spec$calls[is_wide[spec$call_at]], value_names))
  values <- c(values, x[intersect(inner, names(x))])
  values <- values[vapply(values, NCOL, 0L) == 1L & !duplicated(names(values))]
  values <- lapply(values, function(column) {
    variable <- axis_variable(column)
    replace(variable, !has_outcome | !is.finite(unclass(variable)), NA)
  })
  values <- Filter(function(variable) !all(is.na(variable)), values)
  if (length(values) == 0L) fail("The formula has no predictor with values to plot.")
  values
}

as_grouping <- function(by) {
  if (is.null(by)) {
    return(NULL)
  }
  by <- as_variable(by)
  if (!is.factor(by) && length(unique(by)) > 8L) {
    breaks <- unique(stats::quantile(by, 0:3 / 3, na.rm = TRUE))
    by <- cut(by, breaks, include.lowest = TRUE)
  }
  by <- factor(by)
  if (nlevels(by) < 1L || nlevels(by) > 20L) {
    fail("{.arg by} must make between 1 and 20 groups, not {nlevels(by)}.")
  }
  by
}

# The curves of a panel. Each averages its `values`, which are NA off its own rows. A row's point
# is at its `height`, in the colour of its `group`.
outcome_series <- function(y, by, name) {
  if (is.factor(y)) y <- drop_unused_levels(y)
  if (nlevels(y) > 2L) {
    if (!is.null(by)) fail("{.arg by} needs a numeric outcome or two classes, not {nlevels(y)}.")
    values <- lapply(stats::setNames(nm = levels(y)), function(class) as.double(y == class))
    height <- -0.04 - 0.12 * as.integer(y) / nlevels(y)
    return(list(values = values, height = height, group = y, label = "Share of each class"))
  }
  height <- if (is.factor(y)) as.double(as.integer(y) == nlevels(y)) else y
  group <- by %||% new_factor(rep(1L, length(y)), "All")
  values_of <- function(level) ifelse(group == level, height, NA)
  list(
    values = lapply(stats::setNames(nm = levels(group)), values_of),
    height = height, group = group, straight = !is.null(by), is_share = is.factor(y),
    label = shorten(if (is.factor(y)) paste("Share of", levels(y)[nlevels(y)]) else name, 45L)
  )
}

predictor_panel <- function(variable, positions, series) {
  curves <- lapply(series$values, function(y) {
    rows <- which(!is.na(positions + y))
    predictor_curve(positions[rows], y[rows], is.factor(variable), isTRUE(series$straight))
  })
  group <- factor(rep(names(curves), vapply(curves, nrow, 0L)), names(curves))
  curves <- cbind(bind_frames(curves), group = group)
  curves$is_level <- rep(is.factor(variable), nrow(curves))
  if (!isFALSE(series$is_share)) curves$y <- pmin(pmax(curves$y, 0), 1)
  rows <- which(!is.na(positions + series$height) & !is.na(series$group))
  rows <- rows[thin_rows(length(rows), 2000L)]
  points <- list(x = spread_levels(positions, variable), y = series$height, group = series$group)
  list(points = new_frame(slice_rows(points, rows)), curves = curves)
}

predictor_curve <- function(x, y, is_level, straight) {
  if (is_level || all(x == x[1L])) {
    return(level_means(x, y, rep(1, length(x))))
  }
  smooth_curve(x, y, span = if (straight) Inf else 2 / 3)
}

draw_predictors <- function(points, curves, series, legend) {
  count <- nlevels(series$group)
  alpha <- 0.7 * point_alpha(nrow(points))
  dots <- if (count > 1L) list() else list(colour = "grey55")
  # Joined means show an interaction with a factor, but mean nothing without groups.
  lengths <- stats::ave(curves$x, curves$panel, curves$group, FUN = length)
  joined <- curves[lengths > 1L & (!curves$is_level | count > 1L), ]
  new_plot(points, ggplot2::aes(.data$x, .data$y, colour = .data$group)) +
    do.call(ggplot2::geom_point, c(dots, size = 1, alpha = alpha)) +
    ggplot2::geom_path(data = joined, linewidth = 0.8) +
    ggplot2::geom_point(data = curves[curves$is_level, ], size = 2.5) +
    discrete_colours(count, legend) +
    ggplot2::theme(legend.position = if (count > 1L) "bottom" else "none")
}
