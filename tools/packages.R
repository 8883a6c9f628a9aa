# Lists or installs the missing packages: Rscript tools/packages.R list|install FIELD... PACKAGE...
arguments <- commandArgs(trailingOnly = TRUE)
description <- read.dcf("DESCRIPTION")
is_field <- arguments[-1] %in% colnames(description)
entries <- c(
  unlist(strsplit(description[, arguments[-1][is_field]], ",")), arguments[-1][!is_field]
)
packages <- trimws(sub("[(].*", "", entries))
least <- ifelse(grepl(">=", entries), gsub(".*>= *|[)]", "", entries), "0.0")

find_missing <- function() {
  is_there <- function(package, version) {
    nzchar(system.file(package = package)) && utils::packageVersion(package) >= version
  }
  unique(packages[!mapply(is_there, packages, least)])
}

if (arguments[1] == "list") {
  writeLines(find_missing())
} else if (length(find_missing()) > 0) {
  repos <- replace(
    getOption("repos"), getOption("repos") == "@CRAN@", "https://cloud.r-project.org"
  )
  utils::install.packages(find_missing(), repos = repos, Ncpus = 2)
  if (length(find_missing()) > 0) stop("Could not install ", toString(find_missing()))
}
