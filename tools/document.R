# Regenerates the Rcpp glue, src/Makevars, NAMESPACE and man/ without compiling anything.
Rcpp::compileAttributes()
source("tools/makevars.R")
load_r_code <- function(path) {
  suppressWarnings(pkgload::load_all(path, compile = FALSE, quiet = TRUE, helpers = FALSE))$env
}
roxygen2::roxygenise(load_code = load_r_code)
