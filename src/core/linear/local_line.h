// Local linear regression on one predictor, for the smooth curves of plots.
#pragma once

#include "core/types.h"

namespace honestfit::linear {

/// At each point of the ascending `grid`, the weighted least-squares line through the rows, whose
/// `x` is ascending too. Tricube weights fall to zero just beyond the `nearest` rows. If there are
/// fewer rows than that, all count in full, and the curve is one straight line.
Vector local_lines(const Vector& x, const Vector& y, const Vector& weights, const Vector& grid,
                   double nearest);

}  // namespace honestfit::linear
