// The Cholesky factor of a symmetric matrix that gains and loses rows and columns.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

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

  /// The same for `candidates` of a symmetric matrix, with `shifts` added to their diagonal
  /// entries. `members` lists the present variables, and gains those that are added. An entry is
  /// read from the column of the later of its two variables.
  void extend(const Matrix<double>& symmetric, const Indices& candidates, const Vector& shifts,
              Index forced, Indices& members, Executor& executor);

  double pivot(Index position) const { return lower_(position, position); }

  void remove(Index position);

  /// Overwrites `right` with the solution of LL'x = right.
  void solve(double* right) const;

 private:
  Index size_ = 0;
  Matrix<double> lower_;
  Vector inverse_pivots_;
  Vector scratch_;
  Matrix<double> batch_;
};

}  // namespace honestfit
