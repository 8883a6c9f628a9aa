// The cross-products of every training set and every held-out set, from one pass over the rows.
#pragma once

#include "core/linalg/gram_source.h"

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
  /// The columns are the predictors and, by convention last, the outcome. The weights are positive
  /// and the source's own. They and the folds must outlive the object.
  FoldGrams(std::unique_ptr<GramSource> source, const Vector& weights, const Folds& folds,
            Executor& executor);

  const Vector& shift() const { return source_->shift(); }

  /// The moments of all rows, and of the training rows of one fold. Safe from any thread. They
  /// take over the memory of `spare`, an earlier result's matrix, if given.
  Moments all(Matrix<double> spare = {}) const {
    return moments(total_, nullptr, {}, std::move(spare));
  }
  Moments training(Index fold, Matrix<double> spare = {}) const;

  /// For each column v of `combinations`, which has q + 1 rows, the weighted sum over the fold's
  /// held-out rows of (v[q] + sum of v[j] * (column j - shift[j]))^2.
  Vector held_out_squares(Index fold, const Matrix<double>& combinations) const;

 private:
  Index cols() const { return length(shift()); }
  const Matrix<double>& held_out_gram(Index fold, Matrix<double>& storage) const;
  Moments moments(const Matrix<double>& total, const Matrix<double>* less, const Indices& held_out,
                  Matrix<double> spare) const;
  void repair(Moments& moments, const Indices& cancelled, const Indices& rows) const;

  std::unique_ptr<GramSource> source_;
  const Vector& weights_;
  const Folds& folds_;
  Executor& executor_;
  std::vector<Matrix<double>> pieces_;
  Matrix<double> total_;
};

}  // namespace honestfit
