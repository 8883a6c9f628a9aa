# The result of `refit()`, as a table for a paper.

#' @rdname tidy.honestfit_refit
#' @export
print.honestfit_refit <- function(x, exponentiate = NULL, ...) {
  ratio <- ratio_name(x, exponentiate)
  write_lines(c(describe_refit(x), ""))
  if (nrow(x$table) > 0L) writeLines(c(align_table(paper_table(x, ratio)), ""))
  findings <- refit_findings(x)
  write_lines(c(findings, if (length(findings) > 0L) "", refit_notes(x, ratio)))
  invisible(x)
}

#' @exportS3Method knitr::knit_print
knit_print.honestfit_refit <- function(x, ...) { # nolint: object_name_linter.
  ratio <- ratio_name(x, NULL)
  table <- paper_table(x, ratio)
  knit_table(
    x, describe_refit(x), table, c(refit_findings(x), refit_notes(x, ratio)), is_figure(table)
  )
}

# What the exponential of an estimate is called, or NULL to show it on its own scale.
ratio_name <- function(x, exponentiate) {
  name <- the$families[[x$family]]$ratio
  if (check_flag(exponentiate %||% !is.null(name), "exponentiate")) name %||% "ratio"
}

as_percent <- function(share) paste0(format_number(100 * share, 6L), "%")

is_figure <- function(table) !names(table) %in% c("Class", "Term")

align_table <- function(table) {
  columns <- Map(function(name, cells, is_right) {
    format(c(name, cells), justify = if (is_right) "right" else "left")
  }, names(table), table, is_figure(table))
  trimws(do.call(paste, c(unname(columns), sep = "  ")), "right")
}

# All text, with a row for each factor's reference level.
paper_table <- function(x, ratio) {
  table <- shape_tests(x$table, TRUE, !is.null(ratio))
  at <- match(table$term, x$columns$name)
  figures <- format_estimates(table, !is.null(ratio))
  cells <- list(
    table$class, x$columns$label[at], figures$estimate, figures$interval, format_p(table$p.value),
    format_p(table$p.adjusted)
  )
  names(cells) <- c(
    "Class", "Term", capitalise(ratio %||% "estimate"), paste(as_percent(x$level), "interval"), "p",
    adjusted_name(x$adjust)
  )
  reference <- x$columns$reference[at]
  rows <- rep(seq_along(at), 1L + !is.na(reference))
  is_reference <- duplicated(rows, fromLast = TRUE)
  cells <- lapply(cells, `[`, rows)
  cells[-1L] <- Map(
    replace, cells[-1L], list(is_reference),
    list(reference[rows[is_reference]], "reference", "", "", "")
  )
  if (!is.null(cells$Class)) cells$Class[duplicated(cells$Class)] <- ""
  new_frame(Filter(Negate(is.null), cells))
}

adjusted_name <- function(adjust) {
  name <- c(none = "Unadjusted", fdr = "BH")[adjust]
  paste(if (is.na(name)) capitalise(adjust) else name, "p")
}

# A row's three numbers share their decimals: enough for two digits of the interval's half-width.
format_estimates <- function(table, is_ratio) {
  ends <- cbind(table$estimate, table$conf.low, table$conf.high)
  reach <- pmin(abs(ends[, 1L] - ends[, 2L]), abs(ends[, 3L] - ends[, 1L]))
  if (is_ratio) reach <- pmin(ifelse(ends[, 1L] < 0.1, 1, reach), 1)
  reach <- ifelse(is.finite(reach) & reach > 0, reach, abs(ends[, 1L]) / 10)
  decimals <- pmax(1 - floor(log10(reach)), if (is_ratio) 2 else 0)
  decimals <- replace(decimals, !is.finite(decimals), 2)[row(ends)]
  text <- sprintf("%.*f", as.integer(pmin(decimals, 15)), ends)
  text <- sub("^-([0.]+)$", "\\1", text)
  is_extreme <- decimals > 7 | abs(ends) >= 1e9 | is_ratio & (ends >= 100 | ends < 0.1)
  at <- which(is_extreme)
  text[at] <- sprintf("%.*g", 3L - (is_ratio & ends[at] < 0.1), ends[at])
  is_plain <- which(is_ratio & ends >= 100 & ends < 1e6)
  text[is_plain] <- sprintf("%.0f", signif(ends[is_plain], 3L))
  dim(text) <- dim(ends)
  list(
    estimate = ifelse(is.na(ends[, 1L]), "", text[, 1L]),
    interval = ifelse(is.na(ends[, 2L]), "not tested", paste(text[, 2L], "to", text[, 3L]))
  )
}

format_p <- function(p) {
  text <- sprintf("%.*f", ifelse(p < 0.0995 & !is.na(p), 3L, 2L), p)
  # Rounding must not carry a value across the usual threshold.
  near <- which(text == "0.050" & p < 0.05)
  text[near] <- sprintf("%.4f", pmin(p[near], 0.0499))
  text[which(p < 0.001)] <- "<0.001"
  text[which(p > 0.99)] <- ">0.99"
  replace(text, is.na(p), "")
}

# As in "p = 0.02" and "p < 0.001".
state_p <- function(p, name = "p") {
  paste(name, sub("^= ([<>])", "\\1 ", sprintf("= %s", format_p(p))))
}

describe_refit <- function(x) {
  how <- c(
    adjusted = sprintf(
      "%s %d of the %s. Each is adjusted for %s.",
      if (x$is_given) "These are" else "The fit chose", length(x$terms),
      count_of(x$candidates, "candidate term"),
      if (isTRUE(x$is_full)) {
        "all the others"
      } else {
        "the others by double selection, which assumes that few columns matter"
      }
    ),
    randomize = paste(
      "The outcome was split into two independent noisy copies. The terms were selected afresh on",
      "one, and estimated on the other."
    ),
    split = "The terms were selected afresh on half of the data, and estimated on the other half.",
    holdout = "The terms were estimated on rows that played no part in selecting them.",
    conditional = "The fit's own terms were tested, each given that it was selected.",
    polyhedral = "The fit's own terms were tested, given that they were selected with these signs.",
    naive = paste(
      "NOT VALID: these terms were selected and tested on the same rows, so the p-values are too",
      "small and the intervals too narrow."
    )
  )
  c(
    sprintf(
      "Refit for %s%s, by method \"%s\", on %s", x$outcome,
      if (is.null(x$baseline)) "" else sprintf(" (%s)", x$task), x$method, describe_rows(x)
    ),
    if (length(x$terms) > 0L) how[[x$method]] else "No term was selected.",
    describe_differences(x)
  )
}

describe_rows <- function(x) {
  if (x$imputations > 0L) {
    sprintf("%s, pooling %d imputations by Rubin's rules", count_of(x$rows, "row"), x$imputations)
  } else if (isTRUE(x$left_out > 0L)) {
    sprintf("%s (%d left out)", count_of(x$rows, "complete row"), x$left_out)
  } else {
    count_of(x$rows, "row")
  }
}

describe_differences <- function(x) {
  dropped <- setdiff(x$own, c(x$terms, x$cut))
  added <- setdiff(x$terms, x$own)
  is_afresh <- x$method %in% c("randomize", "split")
  c(
    if (length(dropped) > 0L) paste("In the fit, but dropped here:", name_some(dropped, 30L)),
    if (length(added) > 0L) {
      paste(
        if (is_afresh) "Not in the fit, but added here:" else "Added under their interactions:",
        name_some(added, 30L)
      )
    },
    if (is_afresh && length(dropped) + length(added) > 0L) {
      "To test the fit's own terms, use method = \"adjusted\"."
    },
    if (length(x$cut) > 0L) {
      paste("Too many terms to estimate, so the last to enter were cut:", name_some(x$cut, 30L))
    }
  )
}

coefficient_labels <- function(table, x) {
  labels <- x$columns$label[match(table$term, x$columns$name)]
  if (is.null(table$class)) labels else sprintf("%s for %s", labels, table$class)
}

# What was found beside the table's rows.
refit_findings <- function(x) {
  reasons <- split(names(x$withheld), x$withheld)
  joint <- x$joint[!is.na(x$joint$p.value), ]
  with_p <- function(names, p) name_some(sprintf("%s (%s)", names, state_p(p)), 30L)
  c(
    sprintf(
      "Significant together, though none is alone: %s (%s)",
      vapply(x$together$terms, name_some, "", 15L),
      state_p(x$together$p.adjusted, adjusted_name(x$adjust))
    ),
    if (NROW(x$unreported) > 0L) {
      paste(
        if (x$is_given) "Significant, but not shown:" else "Significant, but not selected:",
        with_p(coefficient_labels(x$unreported, x), x$unreported$p.value)
      )
    },
    if (nrow(joint) > 0L) paste("Joint test of a whole term:", with_p(joint$term, joint$p.value)),
    sprintf("Not tested (%s): %s", names(reasons), vapply(reasons, name_some, ""))
  )
}

refit_notes <- function(x, ratio) {
  if (nrow(x$table) == 0L) {
    return(describe_weighting(x$weighting))
  }
  family <- the$families[[x$family]]
  is_whole <- x$method %in% c("adjusted", "conditional")
  c(
    paste0(
      capitalise(ratio %||% "estimate"), ": ",
      if (is.null(ratio)) sprintf("the change in the outcome's %s ", family$effect),
      if (!is.null(ratio) && family$by_class) sprintf("against the class %s, ", x$baseline),
      "per unit of the term, with the other ", if (is_whole) "candidates" else "terms shown",
      " held fixed",
      if (isTRUE(x$has_margins)) ", and without the interactions that contain it", "."
    ),
    if (x$method != "naive") refit_guarantees(x),
    paste(c(
      if (!is.null(x$estimator)) sprintf("Estimates are %s.", x$estimator), x$errors,
      describe_weighting(x$weighting)
    ), collapse = " ")
  )
}

refit_guarantees <- function(x) {
  alpha <- format_number(1 - x$level, 6L)
  share <- as_percent(1 - x$level)
  controls_family <- x$adjust %in% c("holm", "hochberg", "hommel", "bonferroni")
  adjusted <- if (controls_family) {
    sprintf(
      "%s: there is at most a %s chance that any term with no effect falls below %s.",
      adjusted_name(x$adjust), share, alpha
    )
  } else {
    sprintf("%s: by the method \"%s\" of p.adjust().", adjusted_name(x$adjust), x$adjust)
  }
  if (x$method != "adjusted") {
    return(c(
      sprintf("Interval: it misses its true value %s of the time, despite the selection.", share),
      sprintf(
        "p: a selected term with no effect falls below %s at most %s of the time.", alpha, share
      ),
      adjusted
    ))
  }
  c(
    if (length(x$kept) < length(x$terms)) {
      c(
        sprintf(
          "Interval: widened to %s%% for the selection, so that on average at most %s of the %s",
          format_number(100 - signif(100 * (1 - x$interval_level), 2L), 10L), share,
          "significant terms' intervals miss."
        ),
        sprintf(
          "p: of the terms below %s, at most %s are expected to have no effect (%s, over %s).",
          alpha, share, "Benjamini-Hochberg", count_of(x$count, "coefficient")
        ),
        adjusted
      )
    },
    if (length(x$kept) > 0L) {
      paste("Kept in every model, so with an ordinary interval and p:", name_some(x$kept, 30L))
    }
  )
}
