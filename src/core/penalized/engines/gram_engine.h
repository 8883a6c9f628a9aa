// Least squares with few enough columns to hold every cross-product.
#pragma once

#include "core/linalg/gram.h"
#include "core/penalized/engines/engine.h"

namespace honestfit::penalized {

/// Makes one pass over the rows. Every fit then comes from moments, as does every deviance that
/// they can give accurately. The arguments must outlive the engine.
std::unique_ptr<Engine> make_gram_engine(const Columns& x, const Rows& rows, Executor& executor);
std::unique_ptr<Engine> make_gram_engine(const SparseColumns& x, const Rows& rows,
                                         Executor& executor);

}  // namespace honestfit::penalized
