// Stepwise selection.
#pragma once

#include "core/subset/factor.h"
#include "core/subset/problem.h"

namespace honestfit::subset {

/// The best model visited at each size. With a penalty, the steps stop when none lowers the
/// criterion, as `stats::step()` does. Without one, they run through every size.
Path take_steps(const Problem& problem, const Factor& factor, const Indices& rows,
                Executor& executor);

}  // namespace honestfit::subset
