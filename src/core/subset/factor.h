// A training set, reduced to what least squares on any subset of its columns needs.
#pragma once

#include "core/linalg/gram.h"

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

/// Makes the factors of all the rows and of each fold's training rows.
class Factors {
 public:
  /// `columns` are the predictors and then the outcome. The arguments must outlive the object.
  Factors(const Columns& columns, const Vector& weights, bool intercept, const Folds& folds,
          Executor& executor);

  /// A fold past the last one stands for all the rows. Safe from any thread.
  Factor operator[](Index fold) const;
  Indices rows_of(Index fold) const;

 private:
  bool from_moments(Moments moments, Factor& factor) const;
  void from_rows(const Indices& rows, Factor& factor) const;
  void finish(const Matrix<double>& matrix, double weight, Factor& factor) const;

  const Columns& columns_;
  const Vector& weights_;
  bool intercept_;
  const Folds& folds_;
  Executor& executor_;
  Resamples resamples_;
  std::unique_ptr<FoldMoments> grams_;
};

}  // namespace honestfit::subset
