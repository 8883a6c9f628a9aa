// The moments of some columns over sets of rows, whether the columns are dense or sparse.
#pragma once

#include <memory>

#include "core/linalg/moments.h"
#include "core/parallel/executor.h"

namespace honestfit {

class GramSource {
 public:
  virtual ~GramSource() = default;

  virtual Index cols() const = 0;

  /// The weighted moments of each set of rows. A row counts as often as it is listed. Safe from any
  /// thread.
  virtual std::vector<Moments> moments(const std::vector<Indices>& parts) const = 0;
};

/// The weights are positive. The arguments must outlive the result. A sparse matrix has `last` as
/// one more column.
std::unique_ptr<GramSource> dense_source(Columns columns, const Vector& weights,
                                         Executor& executor);
std::unique_ptr<GramSource> sparse_source(const SparseColumns& x, const Vector& last,
                                          const Vector& weights, Executor& executor);

}  // namespace honestfit
