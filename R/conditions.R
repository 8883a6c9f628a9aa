# Messages are cli templates. Users' text enters them only through `{}`, so it is never evaluated.

fail <- function(message, ..., .envir = parent.frame()) {
  cli::cli_abort(message, ..., class = "honestfit_error", call = user_call(), .envir = .envir)
}

caution <- function(message, class = NULL, .envir = parent.frame()) {
  cli::cli_warn(message, class = c(class, "honestfit_warning"), .envir = .envir)
}

notify <- function(message, .envir = parent.frame()) {
  notify_text(cli::format_inline(message, .envir = .envir))
}

# For routine messages: cli takes longer over a template than a small fit does.
notify_text <- function(text) {
  rlang::inform(wrap_text(text, getOption("width")), class = "honestfit_message")
}

# The outermost frame of this package on the stack, which is the call that the user made.
user_call <- function() {
  package <- topenv(environment())
  for (i in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(i)), package)) {
      return(sys.frame(i))
    }
  }
}

quietly <- function(expr) {
  suppressWarnings(suppressMessages(expr, classes = "honestfit_message"), "honestfit_warning")
}

# Wraps every call into C++ that can fail or run long.
from_core <- function(expr) {
  on.exit(end_core_progress())
  withCallingHandlers(expr, `C++Error` = function(error) {
    if (inherits(error, "std::bad_alloc")) {
      fail(c("There is not enough memory for this request.", i = "Use fewer rows or columns."))
    }
    fail("{conditionMessage(error)}")
  })
}

# Runs users' code, such as a term of a formula, and says what was running if it fails.
in_context <- function(expr, context) {
  withCallingHandlers(expr, error = function(error) {
    if (!inherits(error, "honestfit_error")) fail("{context}", parent = error)
  })
}

# A short description of a value, for "not ..." in a message.
describe_value <- function(x) {
  if (is.null(x)) {
    return("NULL")
  }
  if (is.atomic(x) && !is.object(x) && length(x) <= 5L && is.null(dim(x))) {
    return(deparse1(unname(x), control = NULL))
  }
  sprintf("an object of class %s and length %d", class(x)[1L], length(x))
}

# At most `most` names, then a count of the others.
name_some <- function(names, most = 8L) {
  shown <- paste(utils::head(names, most), collapse = ", ")
  if (length(names) > most) sprintf("%s and %d more", shown, length(names) - most) else shown
}

wrap_text <- function(text, width = 90L) paste(strwrap(text, width), collapse = "\n")
