// What a path asks of a method of solving.
#pragma once

#include "core/penalized/penalty/penalty.h"
#include "core/penalized/storage/rows.h"

namespace honestfit::penalized {

/// A sum of squares below this share of the squares of its terms has too few digits left.
constexpr double kCancelled = 1e-7;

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

/// The strength at which the first penalised variable enters, ignoring pulls up to `rounding`.
inline double first_entry(const Penalty& penalty, const Variables& variables, Vector pull,
                          double rounding) {
  for (double& value : pull) value = std::abs(value) > rounding ? value : 0;
  double largest = 0;
  for (const double entry : penalty.entries(variables, pull)) {
    if (entry < kInfinity) largest = std::max(largest, entry);
  }
  return largest;
}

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

/// Holds what the training sets share. Its methods are safe from any thread.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual const Rows& rows() const = 0;
  virtual Index folds() const = 0;
  virtual Source source() const = 0;

  /// Of all rows, with the predictors first.
  virtual Moments moments() const = 0;

  /// The same of one training set, if it holds them and need not read the rows.
  virtual std::optional<Moments> held_moments(Index /*fold*/) const { return std::nullopt; }

  /// The penalty must outlive the solver.
  virtual std::unique_ptr<PathSolver> solver(Index fold, const Penalty& penalty) const = 0;

  /// As `Rows::held_out()`.
  virtual HeldOut held_out(Index fold, const std::vector<Solution>& path) const = 0;
};

}  // namespace honestfit::penalized
