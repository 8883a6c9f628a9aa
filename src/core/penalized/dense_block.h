// A fit's own copy of the dense columns that it works with.
#pragma once

#include "core/parallel/pool.h"
#include "core/penalized/predictors.h"

namespace honestfit::penalized {

/// The memory of a block's columns.
struct Slabs {
  std::vector<Matrix<double>> exact;
  std::vector<Matrix<float>> rough;
};

/// The arguments must outlive the block.
std::unique_ptr<Block> make_dense_block(const Columns& x, const Problem& problem,
                                        const Indices& rows, const Vector& weights,
                                        Pool<Slabs>& pool);

}  // namespace honestfit::penalized
