#include "core/subset/factor.h"

#include <cmath>

#include "core/linalg/products.h"
#include "core/linear/least_squares.h"
#include "core/linear/triangular.h"

namespace honestfit::subset {
namespace {

// A Gram matrix serves if each column keeps this share of its squares after the earlier ones.
constexpr double kLeastPivot = 1e-5;

}  // namespace

Factors::Factors(const Columns& columns, const Vector& weights, bool intercept, const Folds& folds,
                 Executor& executor)
    : columns_(columns),
      weights_(weights),
      intercept_(intercept),
      folds_(folds),
      executor_(executor) {
  if (columns.rows > columns.cols()) {
    for (const Indices& held_out : folds) resamples_.push_back({held_out, {}});
    grams_ = std::make_unique<FoldMoments>(dense_source(columns, weights, executor), columns.rows,
                                           resamples_);
  }
}

Indices Factors::rows_of(Index fold) const {
  return training_rows(columns_.rows, fold < length(folds_) ? folds_[fold] : Indices());
}

Factor Factors::operator[](Index fold) const {
  const bool is_fold = fold < length(folds_);
  Factor factor;
  factor.observations = columns_.rows - (is_fold ? length(folds_[fold]) : 0);
  factor.centres.resize(columns_.cols());
  if (factor.observations <= columns_.cols() ||
      !from_moments(is_fold ? grams_->training(fold) : grams_->all(), factor)) {
    from_rows(rows_of(fold), factor);
  }
  return factor;
}

bool Factors::from_moments(Moments moments, Factor& factor) const {
  const Index q = columns_.cols();
  Matrix<double>& r = moments.cross;
  Vector mean = moments.origin;
  add_scaled(1, moments.offset, mean);
  Vector squares(q);
  for (Index j = 0; j < q; ++j) {
    if (!intercept_) add_scaled(q, moments.weight * mean[j], mean.data(), r.col(j));
    squares[j] = r(j, j);
  }
  linear::cholesky(r, q, executor_);
  for (Index j = 0; j < q; ++j) {
    if (r(j, j) * r(j, j) < kLeastPivot * squares[j]) return false;
    std::fill(r.col(j) + (squares[j] > 0 ? j + 1 : 0), r.col(j) + q, 0.0);
  }
  if (intercept_) factor.centres = mean;
  finish(r, moments.weight, factor);
  return true;
}

void Factors::from_rows(const Indices& rows, Factor& factor) const {
  const Index n = length(rows);
  Vector weights(n);
  Vector scales(n);
  for (Index i = 0; i < n; ++i) {
    weights[i] = weights_[rows[i]];
    scales[i] = std::sqrt(weights[i]);
  }
  const double weight = dot(scales, scales);
  Matrix<double> shifted(n, columns_.cols());
  linear::CentredDesign design{{n, {}}, {}, scales.data()};
  for (Index j = 0; j < columns_.cols(); ++j) {
    if (j % 64 == 63) executor_.checkpoint();
    // Centring in two steps is exact for a constant column, and for one far from zero.
    const double shift = intercept_ ? columns_[j][rows[0]] : 0;
    for (Index i = 0; i < n; ++i) shifted(i, j) = columns_[j][rows[i]] - shift;
    const double mean = intercept_ ? dot(n, shifted.col(j), weights.data()) / weight : 0;
    design.append(shifted.col(j), mean);
    factor.centres[j] = shift + mean;
  }
  finish(linear::compress_rows(design, executor_), weight, factor);
}

void Factors::finish(const Matrix<double>& matrix, double weight, Factor& factor) const {
  const Index q = columns_.cols();
  factor.rows = std::min(factor.observations, q);
  factor.values.resize(factor.rows * q);
  factor.negligible.resize(q);
  double squares = 0;
  for (Index j = 0; j < q; ++j) {
    std::copy_n(matrix.col(j), factor.rows, &factor.values[j * factor.rows]);
    squares = dot(factor.rows, matrix.col(j), matrix.col(j));
    const double least = linear::negligible_length(squares, factor.centres[j], weight);
    factor.negligible[j] = least * least;
  }
  const double centre = factor.centres[q - 1];
  factor.least_rss = std::max(1e-24 * squares + 1e-30 * weight * centre * centre, 1e-290);
}

}  // namespace honestfit::subset
