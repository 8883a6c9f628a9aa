// Harrell's concordance: how often a row with an event has a higher link than one that outlasts it.
#pragma once

#include "core/loss/risk_sets.h"

namespace honestfit::survival {

struct Concordance {
  /// Equal links count a half. NaN if there is no pair.
  double value = 0;
  /// The total of the pairs' weights, each the product of its rows'.
  double pairs = 0;
  /// By row, its weight times the value's derivative in that weight. Their squares sum to the
  /// value's variance.
  Vector influence;
};

/// A pair is an event, and a row of its stratum that is then at risk and has no event then.
Concordance concordance(const loss::SurvivalRows& y, const loss::EventTimes& events,
                        const double* links);

}  // namespace honestfit::survival
