// Branch and bound over terms that are single, independent columns: the hot part of best subsets.
#pragma once

#include "core/subset/projection.h"
#include "core/subset/records.h"

namespace honestfit::subset {

/// Offers `records` every model between `inner` and `outer` that could matter to it. `free` are
/// the terms by which the two differ. Each must be one column that no other is aliased with.
void search_columns(const Projection& inner, const Projection& outer, const Indices& free,
                    const Terms& terms, Records& records, Executor& executor);

}  // namespace honestfit::subset
