// The adaptive lasso's penalty factors.
#pragma once

#include "core/penalized/penalty/penalty.h"

namespace honestfit::penalized {

/// The user's factors. If the settings have a `pilot_ridge`, each is divided by the size of its
/// column's coefficients in a ridge of that strength on the standardised training rows.
Vector learn_factors(const TrainingSet& training);

}  // namespace honestfit::penalized
