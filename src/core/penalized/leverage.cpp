#include "core/penalized/leverage.h"

#include <Eigen/Householder>
#include <numeric>

#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/linalg/simd.h"

namespace honestfit::penalized {
namespace {

constexpr Index kLargestSide = 3000;
constexpr Index kStrip = 48;
constexpr Index kRows = 32;

// Z: the standardised columns, stretched so that all have one penalty, times the weights' roots.
Matrix<double> stretched_columns(const Columns& x, const Problem& problem, const Vector& shares) {
  Matrix<double> z(x.rows + kRows, x.cols());
  Vector roots = shares;
  for (double& root : roots) root = std::sqrt(root);
  for (Index j = 0; j < x.cols(); ++j) {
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
  }
  return z;
}

// Householder's reduction of a lower triangle, a column at a time so that it can be interrupted.
// The reflections are left below the subdiagonal, and their scales are returned.
Eigen::VectorXd tridiagonalize(Eigen::MatrixXd& a, Executor& executor) {
  Eigen::VectorXd scales = Eigen::VectorXd::Zero(a.rows());
  for (Index j = 0, left = a.rows() - 1; left > 0; ++j, --left) {
    executor.checkpoint();
    double beside = 0;
    auto v = a.col(j).tail(left);
    v.makeHouseholderInPlace(scales[j], beside);
    v[0] = 1;
    // With HAH = A - vw' - wv', one sweep down the columns makes w and another applies it.
    Eigen::VectorXd w = Eigen::VectorXd::Zero(left);
    for (Index k = 0; k < left; ++k) {
      const double* column = &a(j + 1 + k, j + 1 + k);
      w[k] += dot(left - k, column, &v[k]);
      add_scaled(left - k - 1, v[k], column + 1, w.data() + k + 1);
    }
    w *= scales[j];
    w -= (scales[j] / 2 * w.dot(v)) * v;
    for (Index k = 0; k < left; ++k) {
      const double* both[] = {&v[k], &w[k]};
      const double factors[] = {-w[k], -v[k]};
      add_product<double>(left - k, both, 2, factors, 0, 1, &a(j + 1 + k, j + 1 + k), 0);
    }
    v[0] = beside;
  }
  return scales;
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

bool RidgeLeverage::applies(const Columns& x, const Problem& problem, const Folds& folds) {
  const Index side = std::min(x.rows, x.cols());
  const Vector& factors = problem.penalty_factor;
  return problem.family == Family::gaussian && side > 0 && side <= kLargestSide &&
         length(folds) == x.rows && std::count(factors.begin(), factors.end(), 0.0) == 0 &&
         std::all_of(folds.begin(), folds.end(), [](const Indices& f) { return f.size() == 1; });
}

RidgeLeverage::RidgeLeverage(const Columns& x, const Problem& problem, Executor& executor)
    : executor_(executor), is_wide_(x.cols() >= x.rows), base_(problem.weights) {
  const double total = std::reduce(base_.begin(), base_.end());
  for (double& share : base_) share /= total;
  const Matrix<double> z = stretched_columns(x, problem, base_);
  if (!problem.intercept) std::fill(base_.begin(), base_.end(), 0.0);

  const Index size = std::min(x.rows, x.cols());
  const Index strips = (size + kStrip - 1) / kStrip;
  const auto cost = static_cast<double>(x.rows * x.cols() * size) / 16;
  const std::vector<const double*> columns = z.columns(0, x.cols());
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(size, size);
  executor.for_each(strips, cost, [&](Index strip, int) {
    const Index first = strip * kStrip;
    const Index count = std::min(kStrip, size - first);
    if (!is_wide_) {
      add_cross(x.rows, &columns[first], size - first, &columns[first], count, &gram(first, first),
                size);
      return;
    }
    Matrix<double> rows(x.cols(), count);
    for (Index j = 0; j < x.cols(); ++j) {
      for (Index i = 0; i < count; ++i) rows(j, i) = z(first + i, j);
    }
    add_product(size - first, z.columns(0, x.cols(), first).data(), x.cols(), rows.col(0),
                rows.stride(), count, &gram(first, first), size);
  });

  const Eigen::VectorXd scales = tridiagonalize(gram, executor);
  for (Index j = 0; j < size; ++j) {
    diagonal_.push_back(gram(j, j));
    beside_.push_back(j > 0 ? gram(j, j - 1) : 0);
  }
  rotated_ = Matrix<double>(x.rows + kRows, size);
  executor.for_each(strips, cost, [&](Index strip, int) {
    const Index first = strip * kStrip;
    const Index count = std::min(kStrip, size - first);
    // A reflection from past the strip's last column leaves that strip of the identity alone.
    Eigen::MatrixXd q = Eigen::MatrixXd::Identity(size, size).middleCols(first, count);
    Eigen::VectorXd workspace(count);
    for (Index j = std::min(first + count, size - 1) - 1; j >= 0; --j) {
      q.bottomRows(size - j - 1)
          .applyHouseholderOnTheLeft(gram.col(j).tail(size - j - 2), scales[j], workspace.data());
    }
    for (Index j = 0; j < count && is_wide_; ++j)
      std::copy_n(&q(0, j), size, rotated_.col(first + j));
    if (is_wide_) return;
    add_product(x.rows, columns.data(), size, q.data(), size, count, rotated_.col(first),
                rotated_.stride());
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
  executor_.for_each((rows + kRows - 1) / kRows, cost, [&](Index block, int) {
    const Index first = block * kRows;
    double forms[kRows];
    for (Index k = 0; k < length(ridges); ++k) {
      simd::dispatch<QuadraticForms>(rotated_.col(0) + first, rotated_.stride(), size,
                                     ratios.col(k), inverse_pivots.col(k), &forms[0]);
      for (Index i = first; i < std::min(rows, first + kRows); ++i) {
        result(i, k) = (is_wide_ ? ridges[k] * forms[i - first] : 1 - forms[i - first]) - base_[i];
      }
    }
  });
  return result;
}

}  // namespace honestfit::penalized
