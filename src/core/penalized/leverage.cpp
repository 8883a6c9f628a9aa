#include "core/penalized/leverage.h"

#include <numeric>

#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/linalg/simd.h"
#include "core/linalg/tridiagonal.h"

namespace honestfit::penalized {
namespace {

constexpr Index kLargestSide = 3000;
constexpr Index kStrip = 48;
constexpr Index kRows = 64;

// Z: the standardised columns, stretched so that all have one penalty, times the weights' roots.
Matrix<double> stretched_columns(const Columns& x, const Problem& problem, const Vector& shares,
                                 Executor& executor) {
  Matrix<double> z(x.rows, x.cols());
  Vector roots = shares;
  for (double& root : roots) root = std::sqrt(root);
  executor.for_each(x.cols(), static_cast<double>(4 * x.rows * x.cols()), [&](Index j, int) {
    double* out = z.col(j);
    const double shift = typical_value(x[j], x.rows);
    standardize(x.rows, x[j], shift, 1, out);
    const Sums sums = weighted_sums(x.rows, shares.data(), out);
    const ColumnScale scale =
        scale_column(problem, j, shift + sums.first, sums.second - sums.first * sums.first);
    const double factor =
        scale.inverse == 0 ? 0 : scale.inverse / std::sqrt(scale.variable.ridge({0, 1}));
    standardize(x.rows, x[j], scale.center, factor, out);
    multiply(x.rows, out, roots.data(), out);
  });
  return z;
}

// The lower triangle of Z'Z, or of ZZ' if that is no larger.
Eigen::MatrixXd smaller_gram(const Matrix<double>& z, Executor& executor) {
  const Index size = std::min(z.rows(), z.cols());
  const auto cost = static_cast<double>(z.rows() * z.cols() * size) / 16;
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(size, size);
  executor.for_each((size + kStrip - 1) / kStrip, cost, [&](Index strip, int) {
    const Index first = strip * kStrip;
    const Index count = std::min(kStrip, size - first);
    if (z.rows() > z.cols()) {
      const std::vector<const double*> columns = z.columns(first, size - first);
      add_cross(z.rows(), columns.data(), size - first, columns.data(), count, &gram(first, first),
                size);
      return;
    }
    Matrix<double> rows(z.cols(), count);
    for (Index j = 0; j < z.cols(); ++j) {
      for (Index i = 0; i < count; ++i) rows(j, i) = z(first + i, j);
    }
    add_product(size - first, z.columns(0, z.cols(), first).data(), z.cols(), rows.col(0),
                rows.stride(), count, &gram(first, first), size);
  });
  return gram;
}

// For kRows rows u of a matrix, u'(T + ridge)^-1 u, given T + ridge = LDL'.
struct QuadraticForms {
  template <int Bytes>
  HONESTFIT_INLINE static void run(const double* u, Index stride, Index size, const double* ratios,
                                   const double* inverse_pivots, double* out) {
    using V = simd::Pack<double, Bytes>;
    constexpr Index lanes = simd::kLanes<double, Bytes>;
    for (Index row = 0; row < kRows; row += 4 * lanes) {
      V solved[4] = {};
      V sums[4] = {};
      for (Index j = 0; j < size; ++j) {
        HONESTFIT_UNROLL for (int k = 0; k < 4; ++k) {
          V value;
          simd::load(value, u + j * stride + row + k * lanes);
          solved[k] = value - ratios[j] * solved[k];
          sums[k] += solved[k] * solved[k] * inverse_pivots[j];
        }
      }
      for (int k = 0; k < 4; ++k) simd::store(out + row + k * lanes, sums[k]);
    }
  }
};

}  // namespace

bool RidgeLeverage::applies(const Columns& x, const Problem& problem, const Resamples& resamples) {
  const Index side = std::min(x.rows, x.cols());
  const Vector& factors = problem.penalty_factor;
  const auto leaves_one_out = [](const Resample& resample) {
    return resample.trains_on_the_rest() && resample.held_out.size() == 1;
  };
  return side > 0 && side <= kLargestSide && length(resamples) == x.rows &&
         std::count(factors.begin(), factors.end(), 0.0) == 0 &&
         std::all_of(resamples.begin(), resamples.end(), leaves_one_out);
}

RidgeLeverage::RidgeLeverage(const Columns& x, const Problem& problem, Executor& executor)
    : executor_(executor), is_wide_(x.cols() >= x.rows), base_(problem.weights) {
  const double total = std::reduce(base_.begin(), base_.end());
  for (double& share : base_) share /= total;
  const Matrix<double> z = stretched_columns(x, problem, base_, executor);
  if (!problem.intercept) std::fill(base_.begin(), base_.end(), 0.0);

  const Tridiagonal reduced(smaller_gram(z, executor), executor);
  diagonal_ = reduced.diagonal();
  beside_ = reduced.beside();
  const Index size = length(diagonal_);
  rotated_.resize((x.rows + kRows - 1) / kRows);
  const auto cost = static_cast<double>(x.rows * size * size) / 8;
  executor.for_each(length(rotated_), cost, [&](Index block, int) {
    const Index first = block * kRows;
    const Index count = std::min(kRows, x.rows - first);
    Matrix<double> rows(kRows, size);
    if (is_wide_) {
      for (Index i = 0; i < count; ++i) rows(i, first + i) = 1;
    } else {
      for (Index j = 0; j < size; ++j) std::copy_n(z.col(j) + first, count, rows.col(j));
    }
    reduced.rotate(rows);
    rotated_[block] = std::move(rows);
  });
}

// The hat matrix is Z(Z'Z + ridge)^-1 Z', and also I - ridge (ZZ' + ridge)^-1.
Matrix<double> RidgeLeverage::complements(const Vector& ridges) const {
  const Index size = length(diagonal_);
  const Index rows = length(base_);
  Matrix<double> ratios(size, length(ridges));
  Matrix<double> inverse_pivots(size, length(ridges));
  for (Index k = 0; k < length(ridges); ++k) {
    for (Index j = 0; j < size; ++j) {
      ratios(j, k) = j > 0 ? beside_[j] * inverse_pivots(j - 1, k) : 0;
      inverse_pivots(j, k) = 1 / (diagonal_[j] + ridges[k] - ratios(j, k) * beside_[j]);
    }
  }
  Matrix<double> result(rows, length(ridges));
  const auto cost = static_cast<double>(rows * size * length(ridges)) / 4;
  executor_.for_each(length(rotated_), cost, [&](Index block, int) {
    const Index first = block * kRows;
    double forms[kRows];
    for (Index k = 0; k < length(ridges); ++k) {
      simd::dispatch<QuadraticForms>(rotated_[block].col(0), rotated_[block].stride(), size,
                                     ratios.col(k), inverse_pivots.col(k), &forms[0]);
      for (Index i = first; i < std::min(rows, first + kRows); ++i) {
        result(i, k) = (is_wide_ ? ridges[k] * forms[i - first] : 1 - forms[i - first]) - base_[i];
      }
    }
  });
  return result;
}

}  // namespace honestfit::penalized
