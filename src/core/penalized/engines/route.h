// Every choice between ways of solving. They reach the same solutions, so only time depends on it.
#pragma once

#include "core/penalized/solvers/working_set.h"

namespace honestfit::penalized {

/// Whether to fit from the moments of each training set or from its rows. `solves` counts the
/// lambdas of all training sets.
Source choose_source(const Problem& problem, const Columns& x, Index solves);
Source choose_source(const Problem& problem, const SparseColumns& x, Index solves);

/// One training set at one place on its path.
struct Situation {
  const Problem& problem;
  const Penalty& penalty;
  const Variables& variables;
  Strength strength;
  /// Null where the source is moments.
  const WorkingSet* set = nullptr;
  /// The method of the last solution, and whether lockstep has given up on this path.
  std::optional<Method> last = std::nullopt;
  bool has_yielded = false;
};

Method choose_method(const Situation& situation);

/// The iterations of one step at which lockstep should give the path to Newton's method, if any.
std::optional<int> lockstep_patience(const Situation& situation);

}  // namespace honestfit::penalized
