#' A tree's rules, a row for each leaf
#'
#' @param fit A fit from [fit_tree()].
#' @return A data frame, from the leftmost leaf to the rightmost: the `rule` that leads to the
#'   leaf, with thresholds rounded for reading; its training `rows`; its prediction `.fitted`; and
#'   for classes a `.prob_` column each. For survival times, `.fitted` is the relative risk and
#'   `.median` the median time.
#' @examples
#' tree_rules(fit_tree(mpg ~ ., mtcars, cost = 0.02))
#' @export
tree_rules <- function(fit) {
  fit <- as_current_fit(fit)
  if (!inherits(fit, "honestfit_tree")) fail_argument(fit, "fit", "a fit from fit_tree()")
  nodes <- tree_nodes(fit)
  rule <- nodes$condition
  is_either <- endsWith(rule, " or missing")
  rule[is_either] <- paste0("(", rule[is_either], ")")
  for (i in which(nodes$depth > 1L)) rule[i] <- paste(rule[nodes$parent[i]], "&", rule[i])
  leaves <- which(nodes$is_leaf)
  new_frame(c(
    list(rule = rule[leaves], rows = nodes$rows[leaves]),
    tree_target(fit$recipe)$columns(slice_rows(nodes$response, leaves), fit)
  ))
}

# The nodes down to `max_depth`, each before those below it and the left side first. A node's
# `condition`, a `name` and a `test`, leads to it from its `parent`. `label` is what it predicts.
tree_nodes <- function(fit, max_depth = Inf) {
  tree <- fit$model$trees[[1L]]
  fields <- split_fields(tree)
  links <- node_links(tree)
  # `at` is a node's place in `links`, and `open` holds the values that can still reach it.
  pending <- list(list(at = 1L, parent = NA_integer_, depth = 0L, name = "all", test = "rows"))
  nodes <- list()
  while (length(pending) > 0L) {
    node <- pending[[1L]]
    nodes[[length(nodes) + 1L]] <- node
    split <- links[node$at] + 1L
    children <- if (split > 0L && node$depth < max_depth) {
      column <- fields[1L, split] + 1L
      sides <- describe_split(fit, split, column, node$open)
      lapply(1:2, function(side) {
        place <- list(at = 2L * split - 1L + side, parent = length(nodes), depth = node$depth + 1L)
        c(place, name = fit$blueprint$names[column], sides[[side]])
      })
    }
    pending <- c(children, pending[-1L])
  }
  field <- function(name) unlist(lapply(nodes, `[[`, name))
  at <- field("at")
  response <- node_response(tree, at, fit$model$classes, length(fit$levels))
  list(
    at = at, parent = field("parent"), depth = field("depth"), name = field("name"),
    test = field("test"), condition = paste(field("name"), field("test")),
    is_leaf = links[at] < 0L, rows = tree$draws[at], response = response,
    label = tree_target(fit$recipe)$label(response, fit)
  )
}

# Leaves are numbered in the order of their links, and rules from left to right.
predict_rule <- function(fit, new) {
  nodes <- tree_nodes(fit)
  leaves <- predict_leaves(fit, new)[[1L]]
  list(replace(leaves, TRUE, order(nodes$at[nodes$is_leaf])[leaves]))
}

# Four digits, or more where the numbers are large beside their `spread`.
format_apart <- function(x, spread) {
  digits <- if (isTRUE(spread > 0)) 3 + ceiling(log10(max(abs(x)) / spread)) else 4
  vapply(x, format, "", digits = min(max(digits, 4), 15))
}

# The `test` and the `open` values of the left side and of the right. By column, `open` has the
# codes of a factor, or 0 for a number, that can still reach a node, and NA if missing values can.
describe_split <- function(fit, split, column, open) {
  tree <- fit$model$trees[[1L]]
  term <- fit$blueprint$assign[column]
  levels <- if (length(fit$blueprint$factors) > 0L) fit$blueprint$factors[[term]]$levels
  key <- as.character(column)
  codes <- open[[key]] %||%
    c(if (is.null(levels)) 0 else seq_along(levels), if (column %in% fit$model$incomplete) NA)
  right <- from_core(tree_sends_right(tree, split - 1L, codes, fit$model$levels[column]))
  sides <- list(codes[!right], codes[right])
  threshold <- tree$thresholds[split]
  tests <- if (!is.null(levels)) {
    lapply(sides, function(side) level_test(levels[side[!is.na(side)]]))
  } else if (is.finite(threshold)) {
    sides <- lapply(sides, union, 0)
    paste(c("<=", ">"), format_threshold(fit, threshold, term))
  } else {
    lapply(sides, function(side) if (!anyNA(side)) "is not missing")
  }
  Map(function(test, side) {
    if (anyNA(side)) test <- if (is.null(test)) "is missing" else paste(test, "or missing")
    list(test = test, open = replace(as.list(open), key, list(side)))
  }, tests, sides, USE.NAMES = FALSE)
}

level_test <- function(levels) {
  if (length(levels) > 0L) {
    sprintf(if (length(levels) == 1L) "= %s" else "in {%s}", name_some(levels, 6L))
  }
}

format_threshold <- function(fit, threshold, term) {
  spec <- fit$recipe$spec
  kind <- fit$blueprint$kinds[match(spec$variables[term], spec$inputs)]
  if (identical(kind, "date")) {
    return(format(.Date(floor(threshold))))
  }
  if (identical(kind, "date-time")) {
    return(format(.POSIXct(threshold, "UTC"), usetz = TRUE))
  }
  # A short threshold is shown whole, since rounding it could carry it past a value.
  if (isTRUE(all.equal(signif(threshold, 7L), threshold, tolerance = 1e-14))) {
    return(format(threshold, digits = 7L))
  }
  format(threshold, digits = min(max(5, 3 + log10(abs(threshold))), 15))
}

# The rules as indented lines, down to the depth that fits in `most` of them.
outline_tree <- function(fit, most = 40L) {
  nodes <- tree_nodes(fit, depth_that_fits(fit, most %/% 2L + 1L))
  is_end <- !seq_along(nodes$depth) %in% nodes$parent
  lines <- paste0(
    strrep("| ", pmax(nodes$depth - 1L, 0L)), nodes$condition, ": ", nodes$label,
    " (", vapply(nodes$rows, count_of, "", "row"), ")",
    ifelse(nodes$is_leaf, " *", ifelse(is_end, " ...", ""))
  )
  c(
    if (length(lines) > 1L) lines[-1L] else lines,
    if (any(is_end & !nodes$is_leaf)) "* is a leaf, and ... hides splits: see tree_rules()"
  )
}

# The greatest depth at which the tree, cut off there, has at most `ends` ends.
depth_that_fits <- function(fit, ends) {
  tree <- fit$model$trees[[1L]]
  below <- split_fields(tree)[-1L, , drop = FALSE]
  links <- tree$links[1L]
  count <- 1L
  depth <- 0L
  repeat {
    links <- links[links >= 0L]
    count <- count + length(links)
    if (length(links) == 0L || count > ends) {
      return(depth)
    }
    links <- as.vector(below[, links + 1L])
    depth <- depth + 1L
  }
}
