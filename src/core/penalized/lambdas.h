// The user's lambdas: what penalty each stands for, and which ones an automatic path has.
#pragma once

#include "core/penalized/solver.h"

namespace honestfit::penalized {

constexpr Index kPathLength = 100;
/// No finite lambda makes a ridge null, so its path is placed as if alpha were this.
constexpr double kLeastAlpha = 1e-3;
/// In multiples of the natural lambda: where the null model solves any penalty to within the
/// tolerance, and the floor of an extended path.
constexpr double kNullLambda = 1e9;
constexpr double kFloor = 1e-6;

Penalty penalty_at(const Problem& problem, const NullFit& null, double alpha, double lambda);

/// The lambda at which the penalty starts to matter: where a lasso is null.
double natural_lambda(const Problem& problem, const NullFit& null, double alpha);

/// They fall evenly on the log scale from the null model.
Vector automatic_lambdas(const Problem& problem, const NullFit& null, double alpha);

/// Up to `most` that go on from `last` at the same rate, as far as the floor.
Vector lambdas_below(const Problem& problem, const NullFit& null, double alpha, double last,
                     Index most = std::numeric_limits<Index>::max());

}  // namespace honestfit::penalized
