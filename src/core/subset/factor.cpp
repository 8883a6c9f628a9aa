#include "core/subset/factor.h"

#include <cmath>

#include "core/linalg/centring.h"
#include "core/linalg/products.h"
#include "core/linear/least_squares.h"
#include "core/linear/summary.h"
#include "core/loss/loss.h"

namespace honestfit::subset {

Factors::Factors(const Problem& problem, const Resamples& resamples, Executor& executor)
    : problem_(problem),
      resamples_(resamples),
      executor_(executor),
      target_(problem.outcome.least_squares_target()),
      columns_(problem.x) {
  columns_.data.push_back(target_.data());
  if (columns_.rows > columns_.cols() && !problem.outcome.family->compares_rows()) {
    moments_.emplace(dense_source(columns_, problem.outcome.weights, executor), columns_.rows,
                     resamples);
  }
}

Indices Factors::rows_of(Index fold) const {
  return fold < length(resamples_) ? resamples_[fold].training_rows(columns_.rows)
                                   : all_rows(columns_.rows);
}

Factor Factors::operator[](Index fold) const {
  const bool is_fold = fold < length(resamples_);
  Factor factor;
  factor.observations = problem_.outcome.observations(is_fold ? resamples_[fold] : Resample());
  factor.centres.resize(columns_.cols());
  if (!moments_ || factor.observations <= columns_.cols() ||
      !from_moments(is_fold ? moments_->training(fold) : moments_->all(), factor)) {
    from_rows(rows_of(fold), factor);
  }
  return factor;
}

bool Factors::from_moments(Moments moments, Factor& factor) const {
  const Index q = columns_.cols();
  Matrix<double>& r = moments.cross;
  Vector mean = moments.origin;
  add_scaled(1, moments.offset, mean);
  for (Index j = 0; j < q && !problem_.intercept; ++j) {
    add_scaled(q, moments.weight * mean[j], mean.data(), r.col(j));
  }
  if (!linear::take_sound_root(r, q, executor_)) return false;
  if (problem_.intercept) factor.centres = mean;
  finish(r, moments.weight, factor);
  return true;
}

void Factors::from_rows(const Indices& rows, Factor& factor) const {
  const loss::Outcome& outcome = problem_.outcome;
  const Index n = length(rows);
  double weight = 0;
  for (const int row : rows) weight += outcome.weights[row];
  Vector shares(n);
  Vector scales(n);
  for (Index i = 0; i < n; ++i) {
    shares[i] = outcome.weights[rows[i]] / weight;
    scales[i] = std::sqrt(outcome.weights[rows[i]]);
  }
  const bool has_groups = outcome.family->compares_rows();
  const Indices groups = has_groups ? outcome.loss(rows, loss::Use::fit)->groups() : Indices();
  Matrix<double> centred(n, columns_.cols());
  linear::CentredDesign design{{n, {}}, {}, scales.data()};
  for (Index j = 0; j < columns_.cols(); ++j) {
    if (j % 64 == 63) executor_.checkpoint();
    if (problem_.intercept || has_groups) {
      factor.centres[j] = centre_rows(columns_[j], rows, shares.data(), centred.col(j));
      centre_within(groups, shares.data(), centred.col(j));
    } else {
      for (Index i = 0; i < n; ++i) centred(i, j) = columns_[j][rows[i]];
    }
    design.append(centred.col(j), 0);
  }
  finish(linear::compress_rows(design, executor_), weight, factor);
}

void Factors::finish(const Matrix<double>& matrix, double weight, Factor& factor) const {
  const Index q = columns_.cols();
  factor.rows = std::min(matrix.rows(), q);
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
