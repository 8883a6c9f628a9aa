# A panel for each of several predictors, and the smooth curves drawn through them.

# A local linear fit with tricube weights, on a grid. It copes with any number of ties. An infinite
# `span` gives the least-squares line.
smooth_curve <- function(x, y, weights = rep(1, length(x)), span = 2 / 3) {
  rows <- thin_rows(length(x), if (is.finite(span)) 20000L else Inf)
  rows <- rows[is.finite(x[rows] + y[rows] + weights[rows])]
  rows <- rows[order(x[rows])]
  x <- x[rows]
  grid <- unique(x)
  if (length(grid) < 2L) {
    return(new_frame(list(x = numeric(), y = numeric())))
  }
  if (length(grid) > 60L || !is.finite(span)) grid <- seq(x[1L], x[length(x)], length.out = 60L)
  nearest <- ceiling(span * length(x))
  new_frame(list(x = grid, y = fit_local_lines(x, y[rows], weights[rows], grid, nearest)))
}

# The weighted mean of y at each value of x.
level_means <- function(x, y, weights) {
  values <- sort(unique(x))
  codes <- match(x, values)
  total <- function(terms) sum_by(terms, codes, length(values))
  new_frame(list(x = values, y = total(weights * y) / total(weights)))
}

# ggplot2 gives every panel the same kind of axis. So that numbers, dates and factors can sit side
# by side, panel k takes the stretch from 2k to 2k + 1 of one axis, with breaks labelled to suit.
# Returns each variable's `positions`, and the `layers` that make the panels.
panel_axes <- function(variables) {
  facets <- spaced_facets(scales = "free_x")
  overlap <- ggplot2::guide_axis(check.overlap = TRUE)
  if (all(vapply(variables, function(x) is.numeric(x) && !is.object(x), NA))) {
    axis <- ggplot2::scale_x_continuous(n.breaks = 4L, guide = overlap)
    return(list(positions = variables, layers = list(facets, axis)))
  }
  axes <- Map(panel_axis, variables, 2 * seq_along(variables))
  gather <- function(field) unlist(lapply(axes, `[[`, field), use.names = FALSE)
  if (any(gather("crowded"))) overlap <- ggplot2::guide_axis(check.overlap = TRUE, angle = 35)
  axis <- ggplot2::scale_x_continuous(
    breaks = gather("breaks"), labels = gather("labels"), guide = overlap
  )
  list(positions = lapply(axes, `[[`, "positions"), layers = list(facets, axis))
}

spaced_facets <- function(..., by = "panel") {
  spacing <- ggplot2::theme(panel.spacing.x = ggplot2::unit(1, "lines"))
  list(ggplot2::facet_wrap(by, ...), spacing)
}

panel_axis <- function(x, start) {
  if (is.factor(x)) {
    x <- droplevels(x)
    breaks <- seq_len(nlevels(x))
    labels <- shorten(levels(x), 14L)
  } else {
    breaks <- pretty(x, 3L)
    labels <- format(breaks, trim = TRUE)
  }
  ends <- range(as.double(x), as.double(breaks), na.rm = TRUE)
  place <- function(values) start + (as.double(values) - ends[1L]) / max(diff(ends), 1e-300)
  list(
    positions = place(x), breaks = place(breaks), labels = labels,
    crowded = sum(nchar(labels)) > 24L
  )
}

# Spreads the rows of each level sideways, the same way every time.
spread_levels <- function(positions, variable) {
  if (!is.factor(variable)) {
    return(positions)
  }
  gap <- 1 / max(length(unique(positions)) - 1L, 1L)
  positions + 0.4 * gap * ((seq_along(positions) * 0.618034) %% 1 - 0.5)
}

# rbind() would spend most of its time on making row names distinct.
bind_frames <- function(frames) do.call(rbind, c(unname(frames), make.row.names = FALSE))

# One data frame from one for each panel.
bind_panels <- function(parts, names) {
  bound <- bind_frames(parts)
  bound$panel <- rep(as_labels(shorten(names, 22L)), vapply(parts, NROW, 0L))
  bound
}

# A single column as it goes on an axis: a factor, numbers or dates.
axis_variable <- function(column) {
  if (inherits(column, c("Date", "POSIXct"))) {
    return(column)
  }
  variable <- as_variable(column)
  if (is.factor(variable)) variable else as.vector(variable)
}
