// Sparse columns are never centred in memory: a column is its stored entries less a constant.
#pragma once

#include "core/penalized/predictors.h"

namespace honestfit::penalized {

/// The time of a product with a vector, in multiply-adds of a dense one.
inline double sparse_cost(Index entries, Index columns) {
  return 5 * static_cast<double>(entries) + 50 * static_cast<double>(columns);
}

/// A sparse matrix as one training set sees it.
struct SparseTraining {
  const SparseColumns& x;
  const Problem& problem;
  const Vector& weights;
  /// For each row of the matrix, its position among the training rows, or -1.
  Indices positions;

  template <class Visit>
  void for_each_entry(Index column, const Visit& visit) const {
    for (int k = x.start[column]; k < x.start[column + 1]; ++k) {
      if (positions[x.row[k]] >= 0 && x.value[k] != 0) visit(positions[x.row[k]], x.value[k]);
    }
  }

  ColumnScale scale(Index column) const {
    Index count = 0;
    double first = 0;
    double stored_weight = 0;
    double mean = 0;
    for_each_entry(column, [&](int row, double value) {
      if (count++ == 0) first = value;
      stored_weight += weights[row];
      mean += weights[row] * (value - first);
    });
    const double zeros_weight = count == length(weights) ? 0 : std::max(1 - stored_weight, 0.0);
    mean += first * (1 - zeros_weight);
    double variance = zeros_weight * mean * mean;
    for_each_entry(column, [&](int row, double value) {
      variance += weights[row] * (value - mean) * (value - mean);
    });
    return scale_column(problem, column, mean, variance);
  }
};

std::unique_ptr<Block> make_sparse_block(SparseTraining training);

}  // namespace honestfit::penalized
