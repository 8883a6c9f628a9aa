// The Newton step for working sets too large to hold a Hessian.
#pragma once

#include "core/penalized/working_set.h"

namespace honestfit::penalized {

/// Minimises the penalised quadratic model at `point` until no violation exceeds `goal` times its
/// tolerance, using only products with the block. Returns the coefficients.
Vector conjugate_step(const WorkingSet& set, const Point& point, const Penalty& penalty,
                      const Tolerance& tolerance, double goal, Executor& executor);

}  // namespace honestfit::penalized
