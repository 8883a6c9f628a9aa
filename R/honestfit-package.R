#' @section Options:
#' * `honestfit.threads`: the default number of threads (2).
#' * `honestfit.max_memory`: the largest single allocation that a request may need, in bytes
#'   (8e9). A larger request is refused before it starts.
#' * `honestfit.progress`: whether long work draws a progress bar. By default it does so at the
#'   console, and never while a document is knitted.
#' @keywords internal
#' @useDynLib honestfit, .registration = TRUE
#' @importFrom Rcpp sourceCpp
#' @importFrom rlang %||% .data
#' @importFrom stats coef confint fitted formula nobs predict residuals
"_PACKAGE"

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' @importFrom ggplot2 autoplot
#' @export
ggplot2::autoplot

# State that lasts for the R session.
the <- new.env(parent = emptyenv())
