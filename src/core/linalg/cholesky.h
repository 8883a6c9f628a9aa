// The Cholesky factor of a symmetric matrix that gains and loses rows and columns.
#pragma once

#include "core/linalg/matrix.h"

namespace honestfit {

class UpdatedCholesky {
 public:
  Index size() const { return size_; }
  void clear() { size_ = 0; }

  /// Extends the matrix by `count` variables. `columns` holds, for each, its entries against the
  /// present variables and then against the new ones; it is overwritten. A variable that depends
  /// on those before it is skipped, unless it is one of the first `forced`, which get a tiny pivot.
  /// Returns the positions, among the `count`, of those that were added.
  Indices append(Matrix<double>& columns, Index count, Index forced);

  void remove(Index position);

  /// Overwrites `right` with the solution of LL'x = right.
  void solve(double* right) const;

 private:
  Index size_ = 0;
  Matrix<double> lower_;
  Vector inverse_pivots_;
  Vector scratch_;
};

}  // namespace honestfit
