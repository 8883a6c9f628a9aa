// Scores the lambdas of one path on held-out rows.
#pragma once

#include "core/penalized/path/leverage.h"
#include "core/penalized/path/training_fit.h"

namespace honestfit::penalized {

/// By fold, for the lambdas that it could solve.
struct Scores {
  explicit Scores(Index folds) : held_out(folds), links(folds) {}

  /// The mean deviance of the folds together, at the lambdas that all of them solved.
  Vector pooled() const;

  std::vector<HeldOut> held_out;
  /// Only where they are asked for.
  std::vector<Links> links;
};

class Scorer {
 public:
  virtual ~Scorer() = default;

  /// Scores the next `lambdas` of the path. `solutions` are those of all rows.
  virtual Scores score(const Vector& lambdas, const std::vector<Solution>& solutions) = 0;

  /// Rough held-out deviances further down the path, from a few of the folds, as multiples of
  /// theirs at the last lambda scored. They end where `stop` holds.
  virtual Vector look_ahead(const Vector& lambdas, const StopRule& stop) = 0;

  virtual Route route() const { return {}; }
};

/// Fits each fold. The arguments must outlive it.
std::unique_ptr<Scorer> make_fold_scorer(const PathContext& context, bool wants_links);

/// Leaves each row out of a ridge regression by its leverage in the fit to `all` rows.
std::unique_ptr<Scorer> make_leverage_scorer(RidgeLeverage leverage, const Rows& rows,
                                             TrainingFit& all, bool wants_links);

}  // namespace honestfit::penalized
