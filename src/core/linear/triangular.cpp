#include "core/linear/triangular.h"

#include <Eigen/Core>
#include <cmath>

#include "core/linalg/products.h"

namespace honestfit::linear {
namespace {

constexpr double kRounding = 1e-14;
// Squares below this have lost digits to underflow.
constexpr double kTiny = 1e-290;

// Eigen is given this many columns at a time, so that threads share the work and Ctrl-C is heard.
constexpr Index kPanel = 48;

// Reading the clock would cost more than a column of a small matrix does.
void checkpoint_if_large(Executor& executor, Index work) {
  if (work > 20000) executor.checkpoint();
}

using View = Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;

View view(Matrix<double>& a) { return {a.col(0), a.rows(), a.cols(), {a.stride()}}; }

auto leading_block(const Matrix<double>& r, Index size) {
  using Constant = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;
  return Constant(r.col(0), size, size, {r.stride()});
}

// One reflection of columns `first` on, each made of its entry in row `head_row` of `head` and of
// `rows` entries from row `tail_row` of `tail`. It moves all of column `first` into its head.
void reflect(Matrix<double>& head, Index head_row, Matrix<double>& tail, Index tail_row, Index rows,
             Index first) {
  const double* v = tail.col(first) + tail_row;
  const double squares = dot(rows, v, v);
  if (squares < kTiny) return;
  const double top = head(head_row, first);
  const double norm = std::copysign(std::sqrt(top * top + squares), top);
  const double v_top = top + norm;
  head(head_row, first) = -norm;
  for (Index j = first + 1; j < head.cols(); ++j) {
    double* column = tail.col(j) + tail_row;
    const double scale = -(head(head_row, j) + dot(rows, v, column) / v_top) / norm;
    head(head_row, j) += scale * v_top;
    add_scaled(rows, scale, v, column);
  }
}

}  // namespace

bool cholesky(Matrix<double>& a, Index size, Executor& executor) {
  bool is_definite = true;
  for (Index first = 0; first < size; first += kPanel) {
    checkpoint_if_large(executor, kPanel * first * first);
    const Index count = std::min(kPanel, size - first);
    auto above = view(a).block(0, first, first, count);
    auto corner = view(a).block(first, first, count, count);
    const Eigen::VectorXd diagonal = corner.diagonal();
    if (first > 0) {
      leading_block(a, first).transpose().triangularView<Eigen::Lower>().solveInPlace(above);
      corner.selfadjointView<Eigen::Upper>().rankUpdate(above.transpose(), -1);
    }
    for (Index j = 0; j < count; ++j) {
      auto column = corner.col(j).head(j);
      corner.topLeftCorner(j, j).transpose().triangularView<Eigen::Lower>().solveInPlace(column);
      const double pivot = corner(j, j) - column.squaredNorm();
      const double least = std::max(kRounding * diagonal[j], kTiny);
      is_definite = is_definite && pivot > least;
      corner(j, j) = std::sqrt(std::max(pivot, least));
    }
  }
  return is_definite;
}

// Power iteration approaches the largest eigenvalue from below. A value is above it exactly when
// value * I - C has a Cholesky factor.
double bound_eigenvalues(const Matrix<double>& correlations, Executor& executor) {
  constexpr int kIterations = 12;
  const Index m = correlations.cols();
  const std::vector<const double*> columns = correlations.columns(0, m);
  Vector x(m);
  for (Index j = 0; j < m; ++j) x[j] = dot(m, columns[j], columns[j]);
  std::copy_n(columns[std::max_element(x.begin(), x.end()) - x.begin()], m, x.begin());
  Vector product(m);
  double value = 1;
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    std::fill(product.begin(), product.end(), 0.0);
    add_product(m, columns.data(), m, x.data(), 0, 1, product.data(), 0);
    value = std::sqrt(dot(product, product) / dot(x, x));
    std::swap(x, product);
  }
  Matrix<double> shifted(m, m);
  for (value *= 1.04; value < static_cast<double>(m); value *= 1.08) {
    for (Index j = 0; j < m; ++j) {
      for (Index i = 0; i <= j; ++i) shifted(i, j) = (i == j ? value : 0) - correlations(i, j);
    }
    if (cholesky(shifted, m, executor)) return value;
  }
  // The eigenvalues sum to m.
  return static_cast<double>(m);
}

void solve_upper(const Matrix<double>& r, Vector& x) {
  Eigen::Map<Eigen::VectorXd> right(x.data(), length(x));
  leading_block(r, length(x)).triangularView<Eigen::Upper>().solveInPlace(right);
}

void solve_transposed(const Matrix<double>& r, Vector& x) {
  Eigen::Map<Eigen::VectorXd> right(x.data(), length(x));
  leading_block(r, length(x)).transpose().triangularView<Eigen::Lower>().solveInPlace(right);
}

Matrix<double> invert_upper(const Matrix<double>& r, Index size, Executor& executor) {
  Matrix<double> inverse(size, size);
  executor.for_each((size + kPanel - 1) / kPanel, std::pow(size, 3) / 6, [&](Index task, int) {
    const Index last = size - task * kPanel;
    const Index count = std::min(kPanel, last);
    auto panel = view(inverse).block(0, last - count, last, count);
    panel.bottomRows(count).setIdentity();
    leading_block(r, last).triangularView<Eigen::Upper>().solveInPlace(panel);
  });
  return inverse;
}

void absorb_triangle(Matrix<double>& r, Matrix<double>& block, Index full, Executor& executor) {
  for (Index j = 0; j < r.cols(); ++j) {
    checkpoint_if_large(executor, (full + j) * (r.cols() - j));
    reflect(r, j, block, 0, full + j + 1, j);
  }
}

void absorb_rows(Matrix<double>& r, Matrix<double>& block, Index rows, Executor& executor) {
  for (Index j = 0; j < r.cols(); ++j) {
    checkpoint_if_large(executor, rows * (r.cols() - j));
    reflect(r, j, block, 0, rows, j);
  }
}

Indices factor_in_order(Matrix<double>& a, const Vector& negligible, Executor& executor) {
  Indices kept;
  for (int j = 0; j < length(negligible) && length(kept) < a.rows(); ++j) {
    const Index rank = length(kept);
    const Index below = a.rows() - rank;
    const double* unexplained = a.col(j) + rank;
    if (std::sqrt(dot(below, unexplained, unexplained)) <= negligible[j]) continue;
    checkpoint_if_large(executor, below * (a.cols() - j));
    reflect(a, rank, a, rank + 1, below - 1, j);
    if (j > rank) std::copy_n(a.col(j), rank + 1, a.col(rank));
    kept.push_back(j);
  }
  return kept;
}

}  // namespace honestfit::linear
