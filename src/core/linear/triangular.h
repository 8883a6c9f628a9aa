// Upper triangular factors: how they are made, and what is solved with them.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit::linear {

/// Overwrites the upper triangle of the leading `size` columns of A with R, where R'R = A. A pivot
/// that rounding has swallowed is raised to the size of that rounding, so R can always be inverted.
/// Returns whether none had to be.
bool cholesky(Matrix<double>& a, Index size, Executor& executor);

/// x = inverse(R) x, with the leading length(x) columns of R.
void solve_upper(const Matrix<double>& r, Vector& x);

/// x = inverse(R') x.
void solve_transposed(const Matrix<double>& r, Vector& x);

Matrix<double> invert_upper(const Matrix<double>& r, Index size, Executor& executor);

/// A value that is proven to be above every eigenvalue of a correlation matrix, and is near the
/// largest.
double bound_eigenvalues(const Matrix<double>& correlations, Executor& executor);

/// Makes R'R grow by B'B, where B is the first `rows` rows of `block`, by Householder reflections.
/// The block is destroyed.
void absorb_rows(Matrix<double>& r, Matrix<double>& block, Index rows, Executor& executor);

/// The same for a block whose rows after the first `full` are an upper triangle, in a third of the
/// time.
void absorb_triangle(Matrix<double>& r, Matrix<double>& block, Index full, Executor& executor);

/// Householder QR that takes the first length(negligible) columns in order, and passes over column
/// j if the part of it that earlier columns leave unexplained is no longer than negligible[j].
/// Returns the columns kept. Their R ends up in the leading columns; any columns after the first
/// length(negligible) stay where they are, multiplied by Q'.
Indices factor_in_order(Matrix<double>& a, const Vector& negligible, Executor& executor);

}  // namespace honestfit::linear
