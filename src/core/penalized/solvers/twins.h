// Columns that are equal once standardised, as two words found only in one document are.
#pragma once

#include "core/penalized/solvers/working_set.h"

namespace honestfit::penalized {

/// By position: whether the column equals an earlier one or its negative, and has the same penalty.
std::vector<bool> find_twins(const WorkingSet& set);

}  // namespace honestfit::penalized
