# Regenerates the Rcpp glue, NAMESPACE and man/ without compiling anything.
Rcpp::compileAttributes()
load_r_code <- function(path) {
  suppressWarnings(pkgload::load_all(path, compile = FALSE, quiet = TRUE, helpers = FALSE))$env
}
roxygen2::roxygenise(load_code = load_r_code)
