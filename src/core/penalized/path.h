// The path driver: a schedule deals out lambdas, all rows are fitted at them, and a scorer judges
// them on the folds.
#pragma once

#include "core/linalg/gram.h"
#include "core/penalized/schedule.h"

namespace honestfit::penalized {

/// Gives a loss for each solution from the folds' held-out links. Called on the main thread.
using Metric = std::function<Vector(const std::vector<Links>&)>;

class PathDriver {
 public:
  /// The arguments must outlive the driver. `lambdas` decrease. With none, the driver chooses them.
  PathDriver(const Columns& x, const Problem& problem, const Resamples& resamples,
             Executor& executor, const Vector& lambdas);
  PathDriver(const SparseColumns& x, const Problem& problem, const Resamples& resamples,
             Executor& executor, const Vector& lambdas);

  /// Least squares from the moments of the columns and, last, the outcome. The problem needs no
  /// rows, and there can be no metric.
  PathDriver(FoldMoments moments, const Problem& problem, Executor& executor,
             const Vector& lambdas);

  /// Without a `metric`, the loss is the held-out deviance.
  Path run(double alpha, const Metric& metric) const;

 private:
  PathDriver(std::unique_ptr<Predictors> predictors, const Problem& problem,
             const Resamples& resamples, Executor& executor, const Vector& lambdas);

  std::unique_ptr<Scorer> make_scorer(const PathContext& context, TrainingFit& all,
                                      bool wants_links) const;

  const Problem& problem_;
  Executor& executor_;
  const Vector& lambdas_;
  std::unique_ptr<Predictors> predictors_;
  std::optional<Rows> rows_;
  std::unique_ptr<Engine> engine_;
  /// The predictors, if a ridge's folds can be had from its leverages.
  const Columns* leave_one_out_ = nullptr;
};

}  // namespace honestfit::penalized
