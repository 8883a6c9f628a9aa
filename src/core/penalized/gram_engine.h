// Dense least squares with few enough columns to hold every cross-product.
#pragma once

#include "core/parallel/executor.h"
#include "core/penalized/solver.h"

namespace honestfit::penalized {

/// Makes one pass over the rows. Every fit and every held-out loss then comes from Gram matrices.
/// The arguments must outlive the engine.
std::unique_ptr<Engine> make_gram_engine(const Columns& x, const Problem& problem,
                                         const Folds& folds, Executor& executor);
std::unique_ptr<Engine> make_gram_engine(const SparseColumns& x, const Problem& problem,
                                         const Folds& folds, Executor& executor);

}  // namespace honestfit::penalized
