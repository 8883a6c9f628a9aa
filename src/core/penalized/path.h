// The path driver: chooses the lambdas, solves them on all rows and on every fold, and scores them.
#pragma once

#include "core/penalized/predictors.h"
#include "core/penalized/solver.h"

namespace honestfit::penalized {

/// Linear predictors without the offset: a row for each row scored, and a column for each solution
/// and response, the responses varying fastest.
using Links = Matrix<double>;

/// Gives a loss for each solution from the folds' held-out links. Called on the main thread.
using Scorer = std::function<Vector(const std::vector<Links>&)>;

struct Path {
  Vector lambdas;
  std::vector<Solution> solutions;
  /// By fold and lambda, the weighted sum of the held-out deviances. Empty if there is a scorer.
  std::vector<Vector> held_out;
  NullFit null;
  /// The first lambda that some fit could not solve to its tolerance, where the path then ends.
  std::optional<double> unsolved;
};

class PathDriver {
 public:
  /// The arguments must outlive the driver. `lambdas` decrease. With none, the driver
  /// chooses them, and extends them while the loss is lowest at their end.
  PathDriver(const Columns& x, const Problem& problem, const Folds& folds, Executor& executor,
             const Vector& lambdas);
  PathDriver(const SparseColumns& x, const Problem& problem, const Folds& folds, Executor& executor,
             const Vector& lambdas);

  /// Without a `scorer`, the loss is the held-out deviance.
  Path run(double alpha, const Scorer& scorer) const;

  /// The path, or as much of it as shows that its least deviance has a `watched` variable.
  Path run_watching(double alpha, const Indices& watched) const;

 private:
  class Run;

  PathDriver(std::unique_ptr<Predictors> predictors, const Problem& problem, const Folds& folds,
             Executor& executor, const Vector& lambdas);

  Links links(const Indices& rows, const std::vector<Solution>& solutions) const;

  const Problem& problem_;
  const Folds& folds_;
  Executor& executor_;
  const Vector& lambdas_;
  std::unique_ptr<Predictors> predictors_;
  std::unique_ptr<Engine> engine_;
  /// The predictors, if a ridge's folds can be had from its leverages.
  const Columns* leave_one_out_ = nullptr;
  bool uses_gram_ = false;
};

}  // namespace honestfit::penalized
