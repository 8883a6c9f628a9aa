// A fit's own copy of the dense columns that it works with.
#pragma once

#include "core/parallel/pool.h"
#include "core/penalized/storage/predictors.h"

namespace honestfit::penalized {

/// The memory of a block's columns.
struct Slabs {
  std::vector<Matrix<double>> exact;
  std::vector<Matrix<float>> rough;
};

/// Writes a column's training rows as the solvers see them: all zeros if it cannot enter.
ColumnScale standardize_column(const Columns& x, Index column, const Problem& problem,
                               const Sample& sample, double* out);

/// The arguments must outlive the block.
std::unique_ptr<Block> make_dense_block(const Columns& x, const Problem& problem,
                                        const Sample& sample, Pool<Slabs>& pool);

}  // namespace honestfit::penalized
