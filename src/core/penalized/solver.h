// What a path asks of a method of solving.
#pragma once

#include <functional>
#include <memory>

#include "core/penalized/problem.h"

namespace honestfit::penalized {

/// The fold number of the fit to all rows.
constexpr Index kAllRows = -1;

/// The fit with only the intercept and the unpenalised columns.
struct NullFit {
  Solution solution;
  /// The smallest lasso penalty at which it is the solution.
  double largest_pull = 0;
  Index rows = 0;
  double weight = 0;
  /// The root mean square of a Gaussian outcome about its centre, and 1 for other families.
  double outcome_scale = 1;
  /// What the solver can reach, with `relative` as a share of lambda.
  Tolerance tolerance;
};

/// Says whether the path should end at its last solution.
using StopRule = std::function<bool(const std::vector<Solution>&)>;

/// Solves one training set's path.
class PathSolver {
 public:
  virtual ~PathSolver() = default;

  /// One of these is called, first. The second continues from another solver of the same rows.
  virtual NullFit fit_null() = 0;
  virtual void resume(const Solution& solution) = 0;

  /// A solution for each of the `goals`, until `stop` holds or one cannot be met. Their penalties
  /// decrease, and go on from those of the last call.
  virtual std::vector<Solution> solve(const std::vector<Goal>& goals, const StopRule& stop) = 0;

  /// Roughly, the memory that it holds.
  virtual double bytes() const = 0;
};

/// For each of some solutions, the weighted sum of the deviances of rows with this total weight.
struct HeldOut {
  Vector deviances;
  double weight = 0;
};

/// Holds what the training sets share. Its methods are safe from any thread.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual Index folds() const = 0;
  virtual std::unique_ptr<PathSolver> solver(Index fold) const = 0;
  virtual HeldOut held_out(Index fold, const std::vector<Solution>& path) const = 0;
};

}  // namespace honestfit::penalized
