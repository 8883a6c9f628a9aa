# The look that every plot shares. The colours are Okabe and Ito's, which colour-blind readers can
# tell apart.

palette <- c(
  blue = "#0072B2", vermilion = "#D55E00", green = "#009E73", orange = "#E69F00",
  purple = "#CC79A7", sky = "#56B4E9", black = "#000000", grey = "#999999"
)

colour_of <- function(name) palette[[name]]

new_plot <- function(data, mapping) {
  ggplot2::ggplot(data, mapping) +
    ggplot2::theme_minimal(base_size = 11) +
    ggplot2::theme(
      panel.grid.minor = ggplot2::element_blank(), legend.position = "bottom",
      plot.title.position = "plot", plot.caption.position = "plot",
      plot.title = ggplot2::element_text(face = "bold", size = 12),
      plot.subtitle = ggplot2::element_text(colour = "grey30"),
      plot.caption = ggplot2::element_text(colour = "grey30", hjust = 0),
      strip.text = ggplot2::element_text(face = "bold"),
      plot.background = ggplot2::element_rect(fill = "white", colour = NA)
    )
}

# A discrete colour and fill scale. Past the palette's size it turns to viridis.
discrete_colours <- function(count, name = NULL) {
  aesthetics <- c("colour", "fill")
  if (count > length(palette)) {
    return(ggplot2::scale_colour_viridis_d(name = name, aesthetics = aesthetics, end = 0.9))
  }
  ggplot2::scale_colour_manual(name = name, values = unname(palette), aesthetics = aesthetics)
}

# Long names lose their middle, where they differ least. Distinct names stay distinct.
shorten <- function(names, width = 30L) {
  distinct <- unique(names)
  size <- nchar(distinct)
  half <- (width - 3L) %/% 2L
  cut <- paste0(substr(distinct, 1L, half + 1L), "...", substring(distinct, size - half + 1L))
  make.unique(replace(distinct, size > width, cut[size > width]), " ")[match(names, distinct)]
}

# Names as a factor that keeps their order: down a vertical axis if `reverse`.
as_labels <- function(names, reverse = FALSE) {
  names <- shorten(names)
  factor(names, if (reverse) rev(unique(names)) else unique(names))
}

# At most `most` evenly spaced rows, for layers that draw a point per row.
thin_rows <- function(rows, most = 5000L) {
  if (rows <= most) seq_len(rows) else round(seq(1, rows, length.out = most))
}

point_alpha <- function(rows) max(0.15, min(0.8, 12 / sqrt(rows)))

# Whole-number breaks, for counts such as a size or k.
whole_breaks <- function(limits) unique(round(pretty(limits)))
