#include "core/penalized/path/leverage.h"

#include <numeric>

#include "core/linalg/products.h"
#include "core/linalg/shifted_tridiagonal.h"
#include "core/linalg/simd.h"
#include "core/linalg/tridiagonal.h"
#include "core/penalized/storage/dense_block.h"

namespace honestfit::penalized {
namespace {

constexpr Index kLargestSide = 3000;
constexpr Index kStrip = 48;
constexpr Index kRows = 64;

// Z: the standardised columns, stretched so that all have one penalty, times the weights' roots.
Matrix<double> stretched_columns(const Columns& x, const Problem& problem, const Vector& shares,
                                 Executor& executor) {
  Matrix<double> z(x.rows, x.cols());
  const Indices rows = Resample().training_rows(x.rows);
  const Sample sample{rows, shares, problem.penalty_factor};
  Vector roots = shares;
  for (double& root : roots) root = std::sqrt(root);
  executor.for_each(x.cols(), static_cast<double>(4 * x.rows * x.cols()), [&](Index j, int) {
    double* out = z.col(j);
    const ColumnScale scale = standardize_column(x, j, problem, sample, out);
    if (scale.inverse == 0) return;
    standardize(x.rows, out, 0, 1 / std::sqrt(scale.variable.ridge({0, 1})), out);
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

bool RidgeLeverage::applies(const Rows& rows, const Penalty& penalty) {
  const auto& [predictors, problem, resamples] = rows;
  const Index side = std::min(problem.rows(), problem.cols());
  const Vector& factors = penalty.factors();
  // Factors that were learned from all the rows would leak.
  if (!penalty.is_elastic_net() || factors != problem.penalty_factor) return false;
  const auto leaves_one_out = [](const Resample& resample) {
    return resample.trains_on_the_rest() && resample.held_out.size() == 1;
  };
  return side > 0 && side <= kLargestSide && length(resamples) == problem.rows() &&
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
  std::vector<ShiftedTridiagonal> factors;
  factors.reserve(ridges.size());
  for (const double ridge : ridges) factors.emplace_back(diagonal_, beside_, ridge);
  Matrix<double> result(rows, length(ridges));
  const auto cost = static_cast<double>(rows * size * length(ridges)) / 4;
  executor_.for_each(length(rotated_), cost, [&](Index block, int) {
    const Index first = block * kRows;
    double forms[kRows];
    for (Index k = 0; k < length(ridges); ++k) {
      simd::dispatch<QuadraticForms>(rotated_[block].col(0), rotated_[block].stride(), size,
                                     factors[k].ratios.data(), factors[k].inverse_pivots.data(),
                                     &forms[0]);
      for (Index i = first; i < std::min(rows, first + kRows); ++i) {
        result(i, k) = (is_wide_ ? ridges[k] * forms[i - first] : 1 - forms[i - first]) - base_[i];
      }
    }
  });
  return result;
}

}  // namespace honestfit::penalized
