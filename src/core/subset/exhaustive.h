// Best subsets.
#pragma once

#include "core/subset/factor.h"
#include "core/subset/problem.h"

namespace honestfit::subset {

/// The least-squares best model of every size. With a penalty, only the model that is best by that
/// criterion is sure to be proven. Throws WorkLimit.
Path find_best_subsets(const Problem& problem, const Factor& factor, Executor& executor);

}  // namespace honestfit::subset
