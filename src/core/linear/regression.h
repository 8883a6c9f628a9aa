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

Regression fit_regression(const Columns& x, const Response& response, bool intercept,
                          Executor& executor);

}  // namespace honestfit::linear
