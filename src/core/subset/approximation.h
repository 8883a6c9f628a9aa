// The quadratic approximation of a likelihood about one fit, and its maximum on any set of columns.
#pragma once

#include "core/linalg/cholesky.h"
#include "core/linear/likelihood.h"

namespace honestfit::subset {

/// The models that a step compares differ by a term or two, so one Cholesky factor is carried from
/// each to the next.
class Approximation {
 public:
  /// `about` is on these `columns` of `x`, and must outlive the approximation.
  Approximation(const Matrix<double>& x, const loss::Loss& loss, const Indices& columns,
                const linear::Expansion& about, Executor& executor);

  /// The coefficients on the ascending `columns` that maximise the approximation.
  Vector maximize(const Indices& columns);

  /// A deviance that no model can be below, if its Newton step makes this `change` to the links.
  double bound(const double* change) const;

 private:
  void extend(const Indices& columns);
  void fill_information(int column, double* entries);

  const Matrix<double>& x_;
  const loss::Loss& loss_;
  Executor& executor_;
  // Each column's place in the information, or -1.
  Indices slot_;
  const linear::Expansion& about_;
  // The Hessian times the links.
  Vector curved_link_;
  // The deviance plus twice the residuals times the links.
  double level_;
  // The weighted working outcome, and its product with each column in the factor.
  Vector pull_;
  Vector pull_products_;
  UpdatedCholesky factor_;
  // The columns in the factor, in its order.
  Indices order_;
  Matrix<double> entries_;
  Vector weighted_;
  std::vector<const double*> others_;
  Vector scratch_;
};

}  // namespace honestfit::subset
