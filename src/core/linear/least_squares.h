// Least squares with the accuracy of Householder QR, and aliased columns found as `lm` finds them.
#pragma once

#include "core/linear/centred_design.h"

namespace honestfit::linear {

struct LeastSquares {
  /// The columns that are not combinations of earlier ones. All else here refers to these.
  Indices kept;
  Vector coefficients;
  /// The upper triangular B with BB' = inverse(X'X).
  Matrix<double> root;
  double rss = 0;
};

/// A column is aliased if what other columns leave of it is no longer than this. `squares` is its
/// sum of squares about `centre`.
double negligible_length(double squares, double centre, double total_weight);

/// Regresses the design's last column on the others.
LeastSquares solve_least_squares(const CentredDesign& design, Executor& executor);

}  // namespace honestfit::linear
