#include "core/linalg/tridiagonal.h"

#include <Eigen/Householder>

#include "core/linalg/products.h"

namespace honestfit {
namespace {

constexpr Index kPanel = 32;
// A fixed number of partial sums, so that rounding does not depend on the threads.
constexpr Index kShares = 8;

// Householder's reduction. Each reflection I - scale vv' turns A into A - vw' - wv'; one sweep down
// the columns applies the last of these and makes the next w. Column j is left holding v below the
// diagonal, and the scales are returned.
Vector reduce(Eigen::MatrixXd& a, Vector& beside, Executor& executor) {
  const Index size = a.rows();
  Vector scales(size);
  Eigen::VectorXd last_v = Eigen::VectorXd::Zero(size);
  Eigen::VectorXd last_w = last_v;
  Eigen::MatrixXd shares(size, kShares);
  const auto reflect = [&](Index k) {
    const double* both[] = {&last_v[k], &last_w[k]};
    const double factors[] = {-last_w[k], -last_v[k]};
    add_product<double>(size - k, both, 2, factors, 0, 1, &a(k, k), 0);
  };
  for (Index j = 0, left = size - 1; j < size; ++j, --left) {
    reflect(j);
    if (left == 0) break;
    auto v = a.col(j).tail(left);
    v.makeHouseholderInPlace(scales[j], beside[j + 1]);
    v[0] = 1;
    executor.for_each(kShares, 4 * static_cast<double>(left * left), [&](Index share, int) {
      shares.col(share).setZero();
      double* w = shares.col(share).data();
      // These bounds give each share the same area of the triangle.
      const auto bound = [&](Index k) {
        return size - static_cast<Index>(static_cast<double>(left) *
                                         std::sqrt(1 - static_cast<double>(k) / kShares));
      };
      for (Index k = bound(share), last = bound(share + 1); k < last; ++k) {
        reflect(k);
        w[k] += dot(size - k, &a(k, k), &a(k, j));
        add_scaled(size - k - 1, a(k, j), &a(k, k) + 1, w + k + 1);
      }
    });
    last_v.tail(left) = v;
    last_w.tail(left) = scales[j] * shares.bottomRows(left).rowwise().sum();
    last_w.tail(left) -= (scales[j] / 2 * last_w.tail(left).dot(v)) * v;
  }
  return scales;
}

}  // namespace

Tridiagonal::Tridiagonal(Eigen::MatrixXd symmetric, Executor& executor)
    : beside_(symmetric.rows()), panels_((symmetric.rows() + kPanel - 2) / kPanel) {
  const Index size = symmetric.rows();
  const Vector scales = reduce(symmetric, beside_, executor);
  for (Index j = 0; j < size; ++j) diagonal_.push_back(symmetric(j, j));

  executor.for_each(length(panels_), static_cast<double>(kPanel * size * size), [&](Index p, int) {
    const Index first = p * kPanel + 1;
    const Index rows = size - first;
    const Index count = std::min(kPanel, rows);
    const Eigen::MatrixXd v =
        symmetric.block(first, first - 1, rows, count).triangularView<Eigen::Lower>();
    Panel panel{first, Matrix<double>(rows, count), Matrix<double>(count, rows)};
    for (Index k = 0; k < count; ++k) {
      const double scale = scales[first - 1 + k];
      add_scaled(rows, scale, &v(0, k), panel.y.col(k));
      for (Index i = 0; i < k; ++i) {
        add_scaled(rows, -scale * dot(rows, &v(0, i), &v(0, k)), panel.y.col(i), panel.y.col(k));
      }
      for (Index i = 0; i < rows; ++i) panel.minus_v_transposed(k, i) = -v(i, k);
    }
    panels_[p] = std::move(panel);
  });
}

void Tridiagonal::rotate(Matrix<double>& rows) const {
  for (const auto& [first, y, v] : panels_) {
    Matrix<double> parts(rows.rows(), y.cols());
    add_product(rows.rows(), rows.columns(first, y.rows()).data(), y.rows(), y.col(0), y.stride(),
                y.cols(), parts.col(0), parts.stride());
    add_product(rows.rows(), parts.columns(0, y.cols()).data(), y.cols(), v.col(0), v.stride(),
                y.rows(), rows.col(first), rows.stride());
  }
}

}  // namespace honestfit
