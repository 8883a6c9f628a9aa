// The Newton step for working sets too large to hold a Hessian, at several penalties at once.
#pragma once

#include "core/penalized/solvers/twins.h"

namespace honestfit::penalized {

/// The penalised quadratic model at a point.
struct Quadratic {
  const Point* point;
  Goal goal;
};

/// What the steps need of a working set, for as long as its columns stay the same.
struct LaneColumns {
  explicit LaneColumns(const WorkingSet& set)
      : block(set.block().lanes()), is_twin(find_twins(set)) {}

  std::unique_ptr<LaneBlock> block;
  std::vector<bool> is_twin;
  /// By response, the positions of the variables that the next step may move.
  std::vector<Indices> positions;
};

struct Steps {
  std::vector<Vector> betas;
  bool were_cut_short;
};

/// Coefficients that meet each model's goal, or come some two digits nearer to it, which single
/// precision can do. The penalties decrease, and there is a lane for each.
Steps conjugate_steps(const WorkingSet& set, const LaneColumns& columns,
                      const std::vector<Quadratic>& models, int most_iterations,
                      Executor& executor);

}  // namespace honestfit::penalized
