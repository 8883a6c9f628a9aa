// One training set's path, in the user's lambdas.
#pragma once

#include <set>

#include "core/penalized/engines/engine.h"

namespace honestfit::penalized {

/// No finite lambda makes a ridge null, so its path is placed as if alpha were this.
constexpr double kLeastAlpha = 1e-3;
/// In multiples of the natural lambda, where the null model solves any penalty to its tolerance.
constexpr double kNullLambda = 1e9;

/// How some solutions were found.
struct Route {
  void add(const Route& other) {
    methods.insert(other.methods.begin(), other.methods.end());
    violation = std::max(violation, other.violation);
  }

  std::set<Method> methods;
  /// The worst violation of optimality, over lambda or over what rounding allows if that is more.
  double violation = 0;
};

/// What the training sets of one path share. What it refers to must outlive them.
struct PathContext {
  const Engine& engine;
  const Problem& problem;
  double alpha;
  Executor& executor;
  /// The most memory that a training set keeps between stretches of the path.
  double kept_bytes;
  /// If it is set, it is given a training set's solutions as the path gains them, from any thread.
  std::function<void(Index fold, const NullFit&, const std::vector<Solution>&)> follow = {};

  /// Whether the whole path comes from one decomposition, with no need of warm starts.
  bool is_direct() const { return alpha == 0 && problem.family->is_least_squares(); }
};

class TrainingFit {
 public:
  /// Fits the null model.
  TrainingFit(const PathContext& context, Index fold);

  const NullFit& null() const { return null_; }
  const Route& route() const { return route_; }
  const Penalty& penalty() const { return *penalty_; }
  Strength strength_at(double lambda) const;

  /// The lambda at which the penalty starts to matter: where a lasso is null.
  double natural_lambda() const;

  /// Whether the next stretch would go on from the solver's present state, and not rebuild it.
  bool keeps_solver() const { return solver_ && solver_->bytes() <= context_.kept_bytes; }

  /// Goes on down the path, until `stop` holds or a lambda cannot be solved.
  std::vector<Solution> solve(const Vector& lambdas, const StopRule& stop);

  /// Solves roughly, in strides of any length, and leaves the path where it was.
  std::vector<Solution> look_ahead(const Vector& lambdas, const StopRule& stop);

 private:
  Index count_nulls(const Vector& lambdas) const;
  Goal goal_at(double lambda, double tolerance) const;
  PathSolver& solver();

  const PathContext& context_;
  Index fold_;
  std::unique_ptr<Penalty> penalty_;
  std::unique_ptr<PathSolver> solver_;
  NullFit null_;
  Route route_;
  /// The last solution, and its lambda.
  Solution last_;
  double lambda_;
};

}  // namespace honestfit::penalized
