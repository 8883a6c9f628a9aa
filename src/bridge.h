// Views of R's memory as the core's types.
#pragma once

#include <Rcpp.h>

#include <cstdint>

#include "core/linalg/matrix.h"
#include "core/loss/outcome.h"
#include "core/parallel/executor.h"
#include "core/types.h"

namespace honestfit::bridge {

/// `blocks` is a list of double vectors and matrices with `rows` rows each: a design's `x`.
Columns as_columns(const Rcpp::List& blocks, Index rows);

SparseColumns as_sparse(const Rcpp::S4& matrix);

/// These two copy.
Matrix<double> as_matrix(const Rcpp::NumericMatrix& from);
Rcpp::NumericMatrix wrap_matrix(const Matrix<double>& from);

/// Positions counted from 1, as positions counted from 0.
Indices as_indices(const Rcpp::IntegerVector& positions);

/// `folds` is a list made by `new_folds()`, or an empty one.
Resamples as_resamples(const Rcpp::List& folds);

/// Fills `outcome` from a list with `family`, `y`, `weights`, `offset` and perhaps `counts` and
/// `ties`.
void read_outcome(const Rcpp::List& list, int responses, loss::Outcome& outcome);

/// `response` is a list made by `core_response()`, for an unpenalised model.
loss::Outcome as_response(const Rcpp::List& response);

/// A seed is a whole number below 2^53, held in a double.
inline std::uint64_t as_seed(double seed) { return static_cast<std::uint64_t>(seed); }

/// An executor that answers Ctrl-C and reports the progress of long work to R.
Executor make_executor(int threads);

}  // namespace honestfit::bridge
