// Leave-one-out predictions of a ridge regression, for every penalty from one decomposition.
#pragma once

#include "core/penalized/engines/engine.h"

namespace honestfit::penalized {

/// The centres, scales and penalty of the fit to all rows are held fixed as a row is left out.
class RidgeLeverage {
 public:
  /// For a Gaussian problem.
  static bool applies(const Rows& rows, const Penalty& penalty);

  RidgeLeverage(const Columns& x, const Problem& problem, Executor& executor);

  /// One less the leverage, for each row and each of the positive `ridges`.
  Matrix<double> complements(const Vector& ridges) const;

 private:
  Executor& executor_;
  bool is_wide_;
  /// The intercept's part of each leverage.
  Vector base_;
  // The smaller of Z'Z and ZZ' is QTQ' with T tridiagonal. `rotated_` is ZQ or Q, in blocks
  // of rows.
  std::vector<Matrix<double>> rotated_;
  Vector diagonal_;
  Vector beside_;
};

}  // namespace honestfit::penalized
