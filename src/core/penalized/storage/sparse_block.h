// Sparse columns are never centred in memory: a column is its stored entries less a constant.
#pragma once

#include <utility>

#include "core/penalized/storage/predictors.h"

namespace honestfit::penalized {

/// The time of a product with a vector, in multiply-adds of a dense one.
inline double sparse_cost(Index entries, Index columns) {
  return 5 * static_cast<double>(entries) + 50 * static_cast<double>(columns);
}

/// Some rows of a sparse matrix, in any order and perhaps repeated.
class SparseRows {
 public:
  SparseRows(const SparseColumns& matrix, const Indices& rows)
      : x(matrix), first_(matrix.rows, -1), next_(rows.size()) {
    for (auto i = static_cast<int>(rows.size()) - 1; i >= 0; --i) {
      next_[i] = std::exchange(first_[rows[i]], i);
      has_repeats_ = has_repeats_ || next_[i] >= 0;
    }
  }

  /// Calls `visit(position among the rows, value)`.
  template <class Visit>
  void for_each_entry(Index column, const Visit& visit) const {
    for (int k = x.start[column]; k < x.start[column + 1]; ++k) {
      if (x.value[k] == 0) continue;
      for (int at = first_[x.row[k]]; at >= 0; at = has_repeats_ ? next_[at] : -1) {
        visit(at, x.value[k]);
      }
    }
  }

  const SparseColumns& x;

 private:
  /// By row of the matrix its first position, and by position the row's next; or -1.
  Indices first_;
  Indices next_;
  bool has_repeats_ = false;
};

/// A sparse matrix as one training set sees it.
struct SparseTraining : SparseRows {
  const Problem& problem;
  const Vector& weights;
  const Vector& factors;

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
    return scale_column(problem, factors[column], mean, variance);
  }
};

std::unique_ptr<Block> make_sparse_block(SparseTraining training);

}  // namespace honestfit::penalized
