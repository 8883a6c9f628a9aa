// exp() and log() over arrays, to within a few units in the last place.
#pragma once

#include "core/types.h"

namespace honestfit {

/// In place. Arguments are clamped to [-700, 700], so the results are finite and positive.
void exponentiate(Index count, double* values);

/// In place, for finite arguments of at least 1e-300.
void take_logarithms(Index count, double* values);

}  // namespace honestfit
