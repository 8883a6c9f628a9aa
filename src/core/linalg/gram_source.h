// The products of some columns over sets of rows, whether the columns are dense or sparse.
#pragma once

#include <memory>

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit {

class GramSource {
 public:
  virtual ~GramSource() = default;

  /// By column, a value near its middle.
  virtual const Vector& shift() const = 0;

  /// For each set of rows, the lower triangle of the weighted products of the shifted columns and a
  /// last column of ones.
  virtual std::vector<Matrix<double>> raw_grams(const std::vector<const Indices*>& parts) const = 0;

  /// Whether a raw Gram costs less than reading every column in full.
  virtual bool is_sparse() const = 0;

  /// All rows of a column, in `storage` if they lie nowhere else.
  virtual const double* column(Index j, Vector& storage) const = 0;
};

/// The arguments must outlive the result. A sparse matrix has `last` as one more column.
std::unique_ptr<GramSource> dense_source(Columns columns, const Vector& weights,
                                         Executor& executor);
std::unique_ptr<GramSource> sparse_source(const SparseColumns& x, const Vector& last,
                                          const Vector& weights, Executor& executor);

}  // namespace honestfit
