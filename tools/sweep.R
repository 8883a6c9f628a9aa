# The long sweep of random data frames, on the installed package.
# Rscript tools/sweep.R [LAST [FIRST]]
library(honestfit)
limits <- c(as.integer(commandArgs(trailingOnly = TRUE)), NA, NA)
seeds <- seq(if (is.na(limits[2])) 1 else limits[2], if (is.na(limits[1])) 10000 else limits[1])
helpers <- new.env(parent = asNamespace("honestfit"))
sys.source("tests/testthat/helper-sweep.R", helpers)
grDevices::pdf(NULL)

# A child that crashes or hangs leaves no result for its seeds.
blocks <- split(seeds, seq_along(seeds) %/% 100)
faults <- parallel::mclapply(blocks, mc.preschedule = FALSE, function(block) {
  setTimeLimit(elapsed = 600)
  c("", unlist(lapply(block, helpers$sweep_faults)))
})
lost <- !vapply(faults, function(found) identical(found[1], ""), NA)
faults <- c(
  sprintf("no result from seed %d on", vapply(blocks[lost], min, 0)),
  setdiff(unlist(faults[!lost]), "")
)
writeLines(c(faults, sprintf("%d frames, %d faults", length(seeds), length(faults))))
quit(status = length(faults) > 0)
