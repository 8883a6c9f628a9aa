// A training set, reduced to what least squares on any subset of its columns needs.
#pragma once

#include <optional>

#include "core/linalg/gram.h"
#include "core/subset/problem.h"

namespace honestfit::subset {

/// A matrix with the same inner products as the centred, weighted training columns, the outcome
/// last. It has no more rows than columns.
struct Factor {
  Index rows = 0;
  Vector values;
  Vector centres;
  /// A column is aliased if the model leaves no more than this sum of squares of it.
  Vector negligible;
  /// Residual sums of squares below this are rounding, and are raised to it.
  double least_rss = 0;
  Index observations = 0;
};

/// Makes the factors of all the rows and of each resample's training rows.
class Factors {
 public:
  /// The arguments must outlive the object.
  Factors(const Problem& problem, const Resamples& resamples, Executor& executor);

  /// A resample past the last one stands for all the rows. Safe from any thread.
  Factor operator[](Index fold) const;
  Indices rows_of(Index fold) const;

 private:
  bool from_moments(Moments moments, Factor& factor) const;
  void from_rows(const Indices& rows, Factor& factor) const;
  void finish(const Matrix<double>& matrix, double weight, Factor& factor) const;

  const Problem& problem_;
  const Resamples& resamples_;
  Executor& executor_;
  Vector target_;
  /// The predictors, and then the target.
  Columns columns_;
  std::optional<FoldMoments> moments_;
};

}  // namespace honestfit::subset
