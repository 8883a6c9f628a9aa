// All that least squares needs of some rows: their means, and a root of their centred products.
// Summaries merge by orthogonal transformations, so they keep the accuracy of Householder QR.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit::linear {

struct Summary {
  Index cols() const { return length(origin); }

  double rows = 0;
  double weight = 0;
  /// A mean is a value near it plus an offset, which keeps its digits far from zero.
  Vector origin;
  Vector offset;
  /// R'R is the sums of weighted products about the means. R is an upper triangle, or has fewer
  /// rows than columns. A constant column has exact zeros.
  Matrix<double> root;
};

/// Of each of the `parts`, none of which is empty. The weights are positive.
std::vector<Summary> summarise(const Columns& x, const Vector& weights,
                               const std::vector<Indices>& parts, Executor& executor);

/// Makes `whole` the summary of its own rows and those of `more`.
void merge(Summary& whole, const Summary& more, Executor& executor);

/// Overwrites the leading `size` columns of a Gram matrix with its upper triangular root, unless
/// that would lose over five digits: then it returns false, and the matrix is spoilt.
bool take_sound_root(Matrix<double>& gram, Index size, Executor& executor);

}  // namespace honestfit::linear
