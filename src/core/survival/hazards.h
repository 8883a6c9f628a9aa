// What follows from a Cox model's links: its baseline hazards and its residuals.
#pragma once

#include "core/loss/risk_sets.h"

namespace honestfit::survival {

/// At each time of an event, the cumulative hazard in its stratum of a row whose link is zero.
Vector cumulative_hazards(const loss::RiskSets& sets, const double* links);

/// By row, its events less their expected number.
Vector martingale_residuals(const loss::RiskSets& sets, const double* links);

/// One column's residuals by row, before the rows' weights.
struct ColumnResiduals {
  /// For a row with an event, its value less the mean of the rows then at risk. Otherwise zero.
  Vector schoenfeld;
  /// The row's part of the gradient of the partial log-likelihood.
  Vector score;
};

ColumnResiduals column_residuals(const loss::RiskSets& sets, const double* links, const double* x);

}  // namespace honestfit::survival
