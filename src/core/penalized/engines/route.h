// Every choice between ways of solving. They reach the same solutions, so only time depends on it.
#pragma once

#include <set>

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
  /// The non-zero slopes of the last solution.
  Index used = 0;
  /// The method of the last solution, and those that have given up on this path.
  std::optional<Method> last = std::nullopt;
  std::set<Method> yielded = {};
};

Method choose_method(const Situation& situation);

/// The iterations of one step at which lockstep should give the path to Newton's method, if any.
std::optional<int> lockstep_patience(const Situation& situation);

}  // namespace honestfit::penalized
