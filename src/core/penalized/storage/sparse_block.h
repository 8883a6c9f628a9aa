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
class SparseTraining : public SparseRows {
 public:
  SparseTraining(const SparseColumns& matrix, const Problem& problem, const Sample& sample)
      : SparseRows(matrix, sample.rows),
        weights(sample.weights),
        problem_(problem),
        factors_(sample.factors),
        by_row_(matrix.rows) {
    for (Index i = 0; i < length(weights); ++i) by_row_[sample.rows[i]] += weights[i];
  }

  ColumnScale scale(Index column) const {
    double mean = 0;
    double square = 0;
    for (int k = x.start[column]; k < x.start[column + 1]; ++k) {
      const double weighted = by_row_[x.row[k]] * x.value[k];
      mean += weighted;
      square += weighted * x.value[k];
    }
    if (2 * mean * mean > square) return scale_filled(column);
    return scale_column(problem_, factors_[column], mean, square - mean * mean);
  }

  const Vector& weights;

 private:
  // A mean square may cancel against the square of the mean.
  ColumnScale scale_filled(Index column) const {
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
    return scale_column(problem_, factors_[column], mean, variance);
  }

  const Problem& problem_;
  const Vector& factors_;
  /// The weight of each row of the matrix.
  Vector by_row_;
};

std::unique_ptr<Block> make_sparse_block(SparseTraining training);

}  // namespace honestfit::penalized
