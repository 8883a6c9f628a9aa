# The calibration grid of the methods that select afresh and test a submodel: "randomize" for
# numbers, and "split" for classes and counts. A cell that fails is run again with ten times the
# replicates. The rows that were run replace their like in docs/calibration-submodels.md.
source("bench/common.R")
source("bench/calibration-designs.R")

learners <- list(lasso = fit_lasso, enet = fit_enet, forward = fit_stepwise, subset = fit_subset)

grid <- rbind(
  expand.grid(
    learner = names(learners), errors = names(outcomes)[1:5], design = names(designs)[1:10],
    stringsAsFactors = FALSE
  ),
  data.frame(learner = "lasso", errors = c("binomial", "poisson"), design = "300 x 20")
)
columns <- vapply(designs, function(design) ncol(design()$x), 0)
grid <- grid[grid$learner != "subset" | columns[grid$design] <= 20, 3:1]

replicates <- 400

# For each tested coefficient: whether its interval holds the target, and what was rejected.
one_replicate <- function(cell, has_signal) {
  drawn <- designs[[cell$design]]()
  link <- true_link(drawn) * has_signal
  family <- if (cell$errors %in% c("binomial", "poisson")) cell$errors else "gaussian"
  y <- outcomes[[cell$errors]](link, drawn)
  fit <- learners[[cell$learner]](drawn$data, y, family = family)
  table <- tidy(refit(fit, if (family == "gaussian") "randomize" else "split"))
  target <- numeric(nrow(table))
  if (has_signal && nrow(table) > 0) {
    x <- cbind(1, drawn$x[, table$term, drop = FALSE])
    target <- switch(family,
      gaussian = qr.coef(qr(x), link),
      binomial = stats::glm.fit(
        x, stats::plogis(link), family = stats::quasibinomial()
      )$coefficients,
      poisson = stats::glm.fit(x, exp(link), family = stats::quasipoisson())$coefficients
    )[-1]
  }
  tested <- !is.na(table$p.value)
  list(
    term = table$term[tested],
    covered = (table$conf.low <= target & target <= table$conf.high)[tested],
    any = any(table$p.adjusted[tested] < 0.05),
    faults = sum(
      is.infinite(table$conf.high - table$conf.low), !tested & !table$term %in% drawn$tiny
    )
  )
}

summarise_replicates <- function(runs, has_signal) {
  covered <- lapply(runs, `[[`, "covered")
  hits <- vapply(covered, sum, 0)
  coverage <- sum(hits) / sum(lengths(covered))
  # A term that was tested only a few times has no coverage to speak of, so those are pooled.
  terms <- unlist(lapply(runs, `[[`, "term"))
  by_term <- split(unlist(covered), replace(terms, table(terms)[terms] < 100, "(rest)"))
  reach <- vapply(by_term, mean, 0) + 2 * sqrt(0.935 * 0.065 / lengths(by_term))
  familywise <- mean(vapply(runs, `[[`, NA, "any"))
  faults <- sum(vapply(runs, `[[`, 0, "faults"))
  passes <- all(reach >= 0.935) &&
    if (has_signal) coverage >= 0.935 else coverage >= 0.94 && familywise <= 0.06
  list(
    times = length(runs), coverage = coverage,
    error = sqrt(sum((hits - coverage * lengths(covered))^2)) / sum(lengths(covered)),
    familywise = familywise, worst = names(which.min(reach)),
    worst_coverage = mean(by_term[[which.min(reach)]]), faults = faults,
    passes = passes && faults == 0
  )
}

run_cell <- function(index, has_signal) {
  cell <- grid[index, ]
  for (times in c(replicates, 10 * replicates)) {
    set.seed(1e6 * has_signal + 1e3 * index + (times > replicates))
    runs <- replicate(times, one_replicate(cell, has_signal), simplify = FALSE)
    result <- summarise_replicates(runs, has_signal)
    if (result$passes) break
  }
  result
}

run_row <- function(index) {
  signal <- run_cell(index, TRUE)
  null <- run_cell(index, FALSE)
  percent <- function(share, error) sprintf("%.1f (%.1f)", 100 * share, 100 * error)
  row <- paste("|", paste(c(
    unlist(grid[index, ]), percent(signal$coverage, signal$error),
    sprintf("%s %.1f", signal$worst, 100 * signal$worst_coverage),
    percent(1 - null$coverage, null$error),
    percent(null$familywise, sqrt(null$familywise * (1 - null$familywise) / null$times)),
    signal$faults + null$faults, paste(signal$times, null$times, sep = ", "),
    if (signal$passes && null$passes) "pass" else "FAIL"
  ), collapse = " | "), "|")
  message(row)
  row
}

chosen <- which(vapply(do.call(paste, grid), wanted, NA))
rows <- unlist(parallel::mclapply(chosen, run_row, mc.preschedule = FALSE))
cat(sprintf("%d of %d rows pass\n", sum(endsWith(rows, "pass |")), length(rows)))
update_table("docs/calibration-submodels.md", rows, 3)
