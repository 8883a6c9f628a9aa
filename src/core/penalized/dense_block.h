// A fit's own copy of the dense columns that it works with.
#pragma once

#include "core/penalized/predictors.h"

namespace honestfit::penalized {

/// The arguments must outlive the block.
std::unique_ptr<Block> make_dense_block(const Columns& x, const Problem& problem,
                                        const Indices& rows, const Vector& weights);

}  // namespace honestfit::penalized
