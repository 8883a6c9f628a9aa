// What the path driver asks of a method of solving.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/penalized/problem.h"

namespace honestfit::penalized {

/// The fold number of the fit to all rows.
constexpr Index kAllRows = -1;

/// The fit with only the intercept and the unpenalised columns.
struct NullFit {
  Solution solution;
  /// The smallest lasso penalty at which it is the solution.
  double largest_pull = 0;
  double weight = 0;
  /// The root mean square of a Gaussian outcome about its centre, and 1 for other families.
  double outcome_scale = 1;
};

/// Says whether the path should end at its last solution.
using StopRule = std::function<bool(const std::vector<Solution>&)>;

/// Solves one training set's path.
class PathSolver {
 public:
  virtual ~PathSolver() = default;

  /// Called once, first.
  virtual NullFit fit_null() = 0;

  /// Continues from a solution that another solver found on the same rows.
  virtual void resume(const Solution& solution) = 0;

  /// A solution for each of the decreasing `penalties`, until `stop` holds or one cannot be solved
  /// to its tolerance.
  virtual std::vector<Solution> solve(const std::vector<Penalty>& penalties,
                                      const StopRule& stop) = 0;
};

/// Holds what the training sets share. Its methods are safe from any thread.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::unique_ptr<PathSolver> solver(Index fold) const = 0;

  /// The weighted sums of a fold's held-out deviances, if they can be had without the rows.
  virtual std::optional<Vector> held_out_deviance(Index /*fold*/,
                                                  const std::vector<Solution>& /*path*/) const {
    return std::nullopt;
  }
};

/// The scale that a violation is measured against: lambda, or the null fit's pull if that is less.
inline double tolerance_scale(const Penalty& penalty, const NullFit& null) {
  return std::min(penalty.lasso + penalty.ridge * null.outcome_scale, null.largest_pull);
}

}  // namespace honestfit::penalized
