// Unpenalised regression in any family.
#pragma once

#include "core/linear/likelihood.h"

namespace honestfit::linear {

struct Regression {
  /// The columns that have a coefficient. 0 is the intercept, and j + 1 is column j of x.
  Indices kept;
  /// What was taken from each kept column.
  Vector centres;
  /// For each linear predictor in turn, the kept columns' coefficients on the original scale.
  Vector coefficients;
  /// The upper triangular B for which BB', times the dispersion, is the covariance of the
  /// coefficients of the centred columns.
  Matrix<double> root;
  double deviance = 0;
  double null_deviance = 0;
  bool converged = true;
  bool separated = false;
};

/// A family that compares rows takes no intercept. Its columns are centred all the same, and one is
/// aliased if it differs from a combination of earlier ones only between rows that are never
/// compared.
Regression fit_regression(const Columns& x, const loss::Outcome& outcome, bool intercept,
                          Executor& executor);

}  // namespace honestfit::linear
