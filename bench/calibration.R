# The calibration grid of refit()'s default. A cell that fails is run again with ten times the
# replicates, unless ONE_PASS is set. The rows that were run replace their like in the table of
# the page docs/calibration-grid.md.
source("bench/common.R")
source("bench/calibration-designs.R")
source("bench/calibration-scenarios.R")
source("bench/calibration-survival.R")
scenarios <- c(scenarios, survival_scenarios)

# Everything that the print calls significant counts, whether or not the fit selected it.
one_replicate <- function(scenario, strength) {
  drawn <- scenario$draw(strength)
  fit <- suppressWarnings(do.call(scenario$learner, drawn$args))
  result <- if (inherits(fit, "honestfit_linear")) list(table = tidy(fit)) else refit(fit)
  claims <- rbind(result$table, result$unreported)
  claims$is_reported <- seq_len(nrow(claims)) <= nrow(result$table)
  claims <- claims[!is.na(claims$p.value), ]
  names <- if (is.null(claims$class)) claims$term else paste(claims$class, claims$term, sep = ":")
  truth <- replace(drawn$truth[names], !names %in% names(drawn$truth), 0)
  covered <- claims$conf.low <= truth & truth <= claims$conf.high
  is_exposure <- claims$term == "exposure"
  chosen <- !is_exposure & !is.null(claims$p.adjusted)
  found <- chosen & claims$p.value < 0.05
  sure <- chosen & c(claims$p.adjusted, rep(1, sum(!chosen)))[seq_along(chosen)] < 0.05
  reported <- chosen & claims$is_reported
  signals <- sub("^[bc]:", "", names(drawn$truth)[drawn$truth != 0])
  # A factor's columns are its name and a level.
  branches <- vapply(result$together$terms, function(terms) {
    any(c(signals, sub(".$", "", grep("\\D$", signals, value = TRUE))) %in% terms)
  }, NA)
  lengths <- (claims$conf.high - claims$conf.low)[claims$is_reported]
  list(counts = c(
    fdr = sum(found & truth == 0) / max(sum(found), 1), familywise = any(sure & truth == 0),
    false_branch = !all(branches), true_branch = any(branches), covered = sum(covered[reported]),
    reported = sum(reported), exposure = if (any(is_exposure)) covered[is_exposure][[1]] else NA,
    found = sum(found & reported & truth != 0), sure = sum(sure & reported & truth != 0),
    signals = length(signals), infinite = sum(!is.finite(lengths))
  ), lengths = lengths)
}

summarise_replicates <- function(runs, scenario, strength) {
  mean_of <- as.list(rowMeans(sapply(runs, `[[`, "counts")))
  result <- c(mean_of, list(
    times = length(runs), coverage = mean_of$covered / mean_of$reported,
    power = mean_of$found / mean_of$signals, holm_power = mean_of$sure / mean_of$signals,
    length = stats::median(unlist(lapply(runs, `[[`, "lengths")))
  ))
  # With no signal, the mean share of a table's intervals that miss is at most the `fdr`.
  result$passes <- all(
    unlist(result[c("fdr", "familywise", "false_branch")]) <= 0.06, result$exposure >= 0.93,
    result$infinite == 0, strength == 0 || result$coverage >= 0.93,
    strength == 0 || result$holm_power >= scenario$power, na.rm = TRUE
  )
  result
}

run_cell <- function(scenario, index, strength) {
  for (times in scenario$replicates * c(1, 10)) {
    set.seed(1e6 * strength + 1e3 * index + (times > scenario$replicates))
    runs <- replicate(times, one_replicate(scenario, strength), simplify = FALSE)
    result <- summarise_replicates(runs, scenario, strength)
    if (result$passes || nzchar(Sys.getenv("ONE_PASS"))) break
  }
  result
}

run_row <- function(scenario, index) {
  signal <- run_cell(scenario, index, 1)
  null <- run_cell(scenario, index, 0)
  percent <- function(shares) if (anyNA(shares)) "" else toString(sprintf("%.1f", 100 * shares))
  both <- function(field) percent(c(signal[[field]], null[[field]]))
  cells <- c(
    vapply(c("fdr", "familywise", "false_branch"), both, ""), percent(signal$coverage),
    both("exposure"), vapply(signal[c("power", "holm_power", "true_branch")], percent, ""),
    sprintf("%.2g", signal$length)
  )
  if (identical(scenario$learner, fit_linear)) cells[-5] <- ""
  row <- paste("|", paste(c(
    scenario$design, scenario$outcome, cells, paste(signal$times, null$times, sep = ", "),
    if (signal$passes && null$passes) "pass" else "FAIL"
  ), collapse = " | "), "|")
  message(row, sprintf(" %.0f s", sum(proc.time()[1:2])))
  update_table("docs/calibration-grid.md", row, 2)
  row
}

names <- vapply(scenarios, function(scenario) paste(scenario$design, scenario$outcome), "")
chosen <- which(vapply(names, wanted, NA))
rows <- mapply(run_row, scenarios[chosen], chosen)
cat(sprintf("%d of %d rows pass\n", sum(endsWith(rows, "pass |")), length(rows)))
