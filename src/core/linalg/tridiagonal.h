// A symmetric matrix as QTQ', with T tridiagonal and Q a product of reflections.
#pragma once

#include <Eigen/Core>

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit {

class Tridiagonal {
 public:
  /// Reads the lower triangle.
  Tridiagonal(Eigen::MatrixXd symmetric, Executor& executor);

  const Vector& diagonal() const { return diagonal_; }
  /// Entry j joins j to j - 1, and the first is zero.
  const Vector& beside() const { return beside_; }

  /// Overwrites `rows` with its product with Q. Safe from any thread.
  void rotate(Matrix<double>& rows) const;

 private:
  /// The product of a run of reflections, which touch entries from `first` on, is I - YV'.
  struct Panel {
    Index first;
    Matrix<double> y;
    Matrix<double> minus_v_transposed;
  };

  Vector diagonal_;
  Vector beside_;
  std::vector<Panel> panels_;
};

}  // namespace honestfit
