# Sparse data through parsnip, which holds it as a data frame of sparse vectors.

# A formula and such data as a sparse `x` and a `y`, or NULL unless it only lists numeric columns.
sparse_input <- function(formula, data, arguments) {
  if (!inherits(formula, "formula") || !has_sparse_columns(data)) {
    return(NULL)
  }
  spec <- parse_formula(formula, names(data), character())
  is_plain <- all(
    length(c(spec$calls, spec$offsets)) == 0L, lengths(spec$terms) == 1L, spec$intercept,
    c(spec$inputs, value_names(spec$outcome)) %in% names(data)
  )
  if (!is_plain) {
    return(NULL)
  }
  roles <- unlist(Filter(rlang::is_string, arguments[c("weights", "offset", "groups")]))
  x <- data[intersect(c(spec$labels, roles), names(data))]
  if (has_only_numbers(x) && has_sparse_columns(x)) {
    y <- eval(spec$outcome, data, environment(formula))
    list(x = sparsevctrs::coerce_to_sparse_matrix(x), y = y)
  }
}

# Such columns exist only once their package is loaded.
has_sparse_columns <- function(data) {
  is.data.frame(data) && isNamespaceLoaded("sparsevctrs") && sparsevctrs::has_sparse_elements(data)
}

has_only_numbers <- function(data) {
  all(vapply(data, function(column) is.numeric(column) && is.null(dim(column)), NA))
}

# Of new data with sparse columns, those that a fit on a matrix reads; or else all, made dense.
fitting_columns <- function(fit, data) {
  spec <- fit$recipe$spec
  if (isTRUE(spec$from_matrix)) {
    read <- data[names(data) %in% c(spec$inputs, role_columns(fit$recipe$roles))]
    if (has_only_numbers(read)) {
      return(read)
    }
  }
  is_thin <- vapply(data, sparsevctrs::is_sparse_vector, NA)
  data[is_thin] <- lapply(data[is_thin], function(column) column[])
  data
}

# parsnip makes a matrix of new data that has any sparse column, and stops if another is a factor.
# So this method comes before its own, for each type of prediction.
predict_sparse_columns <- function(object, new_data, ...) {
  if (has_sparse_columns(new_data)) new_data <- fitting_columns(object$fit, new_data)
  NextMethod(new_data = new_data)
}

# parsnip does not prepare the rows for `multi_predict()`.
submodel_data <- function(fit, data) {
  if (has_sparse_columns(data)) data <- fitting_columns(fit, data)
  if (has_sparse_columns(data)) sparsevctrs::coerce_to_sparse_matrix(data) else data
}
