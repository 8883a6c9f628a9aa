// Least squares with a ridge penalty, for a whole path from one Krylov space.
#pragma once

#include <functional>

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"
#include "core/penalized/problem.h"

namespace honestfit::penalized {

/// Overwrites its second argument with H times its first.
using HessianProduct = std::function<void(const Vector&, Vector&)>;

/// Whether `solve_ridge_path()` is accurate here: no lasso, every variable penalised, and the
/// penalties alike enough that rounding in one does not swamp another.
bool suits_ridge_path(const std::vector<VariableScale>& scales, const std::vector<Goal>& goals);

/// A column for each penalty, holding the solution of (H + ridge) b = pull.
Matrix<double> solve_ridge_path(const HessianProduct& hessian, const Vector& pull,
                                const std::vector<VariableScale>& scales,
                                const std::vector<Goal>& goals, Executor& executor);

}  // namespace honestfit::penalized
