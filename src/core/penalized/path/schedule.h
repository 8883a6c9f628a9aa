// Which lambdas a path has, and where it ends.
#pragma once

#include "core/penalized/path/relaxation.h"

namespace honestfit::penalized {

/// The steps of an automatic path's main grid.
constexpr Index kPathLength = 100;

struct Path {
  Vector lambdas;
  /// On all rows.
  std::vector<Solution> solutions;
  /// By fold and lambda, the weighted sum of the held-out deviances.
  std::vector<Vector> held_out;
  /// By lambda, if there are folds: the mean held-out deviance, and the loss that chooses.
  Vector deviances;
  Vector losses;
  NullFit null;
  /// The penalty factors of all rows.
  Vector factors;
  /// One for each of the problem's gammas.
  std::vector<RelaxedPath> relaxed;
  Source source = Source::rows;
  Route route;
  /// The first lambda that some fit could not solve to its tolerance, where the path then ends.
  std::optional<double> unsolved;
};

/// Deals out lambdas a stretch at a time, and reads the path between stretches.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// The next stretch, or none if the path is complete.
  virtual Vector next() = 0;

  /// Whether to end the stretch at the last of these solutions of it on all rows.
  virtual bool pauses(const std::vector<Solution>& stretch) const = 0;
};

/// The user's `lambdas`, or with none an automatic path. `scorer` is null if there are no folds.
/// The arguments must outlive the result.
std::unique_ptr<Schedule> make_schedule(const Vector& lambdas, const PathContext& context,
                                        const Path& path, TrainingFit& all, Scorer* scorer);

}  // namespace honestfit::penalized
