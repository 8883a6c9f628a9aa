// The cross-products of every training set and every held-out set, from one pass over the rows.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"
#include "core/types.h"

namespace honestfit {

/// A value near the middle of a column, which no outlier can move far. Subtracting it first
/// keeps sums of squares from cancelling.
double typical_value(const double* x, Index rows);

/// The rows that are not in `held_out`.
Indices training_rows(Index rows, const Indices& held_out);

/// The weighted moments of q columns over some rows.
struct Moments {
  double weight = 0;
  /// The means, less `FoldGrams::shift()`.
  Vector mean;
  /// Sums of weighted products about the means, both triangles, in the leading q by q block.
  /// A column that is constant on these rows has exact zeros.
  Matrix<double> cross;
};

class FoldGrams {
 public:
  /// `columns` are the predictors and, by convention last, the outcome. All three arguments must
  /// outlive the object. Weights are positive.
  FoldGrams(const Columns& columns, const Vector& weights, const Folds& folds, Executor& executor);

  const Vector& shift() const { return shift_; }

  /// The moments of all rows, and of the training rows of one fold. Safe from any thread. They
  /// take over the memory of `spare`, an earlier result's matrix, if given.
  Moments all(Matrix<double> spare = {}) const { return moments(nullptr, {}, std::move(spare)); }
  Moments training(Index fold, Matrix<double> spare = {}) const;

  /// For each column v of `combinations`, which has q + 1 rows, the weighted sum over the fold's
  /// held-out rows of (v[q] + sum of v[j] * (column j - shift[j]))^2.
  Vector held_out_squares(Index fold, const Matrix<double>& combinations) const;

 private:
  // A raw Gram is the lower triangle of the products of the shifted columns and a column of ones.
  std::vector<Matrix<double>> raw_grams(const std::vector<const Indices*>& parts) const;
  const Matrix<double>& held_out_gram(Index fold, Matrix<double>& storage) const;
  Moments moments(const Matrix<double>* less, const Indices& held_out, Matrix<double> spare) const;
  void repair(Moments& moments, const Indices& cancelled, const Indices& rows) const;

  const Columns& columns_;
  const Vector& weights_;
  const Folds& folds_;
  Executor& executor_;
  Vector shift_;
  Vector roots_;
  std::vector<Matrix<double>> pieces_;
  Matrix<double> total_;
};

}  // namespace honestfit
