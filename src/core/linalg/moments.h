// The means and centred products of some columns. Those of disjoint rows merge with no subtraction
// of large sums, so nothing cancels, whatever the outliers or the weights.
#pragma once

#include "core/linalg/matrix.h"

namespace honestfit {

struct Moments {
  Moments() = default;
  /// Of no rows. They take over the memory of `spare`, and its entries, which are then to be set.
  explicit Moments(Index cols, Matrix<double> spare = {});

  Index cols() const { return length(origin); }
  double mean(Index column) const { return origin[column] + offset[column]; }

  /// Copies the lower triangle of `cross` to the upper.
  void mirror();

  /// For each column v of `combinations`, the weighted sum over the rows of (v'(row - mean))^2.
  Vector squares(const Matrix<double>& combinations) const;

  Index rows = 0;
  double weight = 0;
  /// A mean is a value near it plus an offset, which keeps its digits far from zero.
  Vector origin;
  Vector offset;
  /// Sums of weighted products about the means, in the lower triangle of the leading block. A
  /// constant column has exact zeros.
  Matrix<double> cross;
};

/// The moments of all the rows of one or more `parts`, in the memory of `spare` if it is given.
Moments merge(const std::vector<const Moments*>& parts, Matrix<double> spare = {});

}  // namespace honestfit
