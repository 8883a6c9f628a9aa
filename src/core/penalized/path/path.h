// The path driver: a schedule deals out lambdas, all rows are fitted at them, and a scorer judges
// them on the folds.
#pragma once

#include "core/penalized/path/schedule.h"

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

  /// Without a `metric`, the loss is the held-out deviance.
  Path run(double alpha, const Metric& metric) const;

 private:
  template <class X>
  void start_engine(const X& x, const Resamples& resamples, double tolerance);
  Index expected_length() const { return lambdas_.empty() ? kPathLength : length(lambdas_); }
  std::unique_ptr<Scorer> make_scorer(const PathContext& context, TrainingFit& all,
                                      bool wants_links) const;

  const Problem& problem_;
  Executor& executor_;
  const Vector& lambdas_;
  std::unique_ptr<Predictors> predictors_;
  std::optional<Rows> rows_;
  std::unique_ptr<Engine> engine_;
  /// The predictors, if they are dense.
  const Columns* dense_ = nullptr;
};

}  // namespace honestfit::penalized
