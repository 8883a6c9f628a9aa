// In variables that are all penalised alike, the system is (A + ridge I) z = c, and Lanczos's basis
// for A and c serves every ridge. With the basis kept orthogonal it ends within rank(A) steps.
#include "core/penalized/ridge.h"

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

constexpr double kResidual = 1e-13;

struct Tridiagonal {
  Vector diagonal;
  /// `beside[i]` joins basis vectors i and i + 1.
  Vector beside;

  /// Solves (T + shift I) y = first * e1.
  void solve(double shift, double first, double* y) const {
    const Index size = length(diagonal);
    Vector pivots(size);
    pivots[0] = diagonal[0] + shift;
    y[0] = first;
    for (Index i = 1; i < size; ++i) {
      const double ratio = beside[i - 1] / pivots[i - 1];
      pivots[i] = diagonal[i] + shift - ratio * beside[i - 1];
      y[i] = -ratio * y[i - 1];
    }
    y[size - 1] /= pivots[size - 1];
    for (Index i = size - 2; i >= 0; --i) y[i] = (y[i] - beside[i] * y[i + 1]) / pivots[i];
  }
};

// Removes from `v` its parts along the first `count` basis vectors, and returns the last of them.
double orthogonalize(const Matrix<double>& basis, Index count, Vector& v) {
  const std::vector<const double*> columns = basis.columns(0, count);
  const double* target = v.data();
  double last = 0;
  // The two latest vectors hold all but rounding, so they go first and one full pass suffices.
  for (const Index first : {std::max<Index>(count - 2, 0), Index{0}}) {
    Vector parts(count - first);
    add_cross(length(v), &columns[first], length(parts), &target, 1, parts.data(), 0);
    last += parts.back();
    for (double& part : parts) part = -part;
    add_product(length(v), &columns[first], length(parts), parts.data(), 0, 1, v.data(), 0);
  }
  return last;
}

}  // namespace

bool suits_ridge_path(const std::vector<VariableScale>& scales, const std::vector<Goal>& goals) {
  double least = kInfinity;
  double most = 0;
  for (const VariableScale& scale : scales) {
    least = std::min(least, scale.ridge({0, 1}));
    most = std::max(most, scale.ridge({0, 1}));
  }
  const auto is_ridge = [&](const Goal& goal) {
    return goal.penalty.lasso == 0 && goal.penalty.ridge * least > 1e-9;
  };
  return !scales.empty() && most <= 1e4 * least &&
         std::all_of(goals.begin(), goals.end(), is_ridge);
}

Matrix<double> solve_ridge_path(const HessianProduct& hessian, const Vector& pull,
                                const std::vector<VariableScale>& scales,
                                const std::vector<Goal>& goals, Executor& executor) {
  const Index size = length(pull);
  Vector stretch(size);
  for (Index j = 0; j < size; ++j) stretch[j] = 1 / std::sqrt(scales[j].ridge({0, 1}));
  Vector next(size);
  multiply(size, pull.data(), stretch.data(), next.data());
  const double norm = std::sqrt(dot(next, next));
  Matrix<double> solutions(size, length(goals));
  if (norm == 0) return solutions;

  Matrix<double> basis;
  Tridiagonal projected;
  Vector stretched(size);
  Vector y;
  for (double left = norm; length(y) < size;) {
    executor.checkpoint();
    const Index count = length(y) + 1;
    basis.reserve(size, count);
    standardize(size, next.data(), 0, 1 / left, basis.col(count - 1));
    multiply(size, basis.col(count - 1), stretch.data(), stretched.data());
    hessian(stretched, next);
    multiply(size, next.data(), stretch.data(), next.data());
    projected.diagonal.push_back(orthogonalize(basis, count, next));
    left = std::sqrt(dot(next, next));
    projected.beside.push_back(left);
    // The smallest ridge, which is the last, converges last.
    y.resize(count);
    projected.solve(goals.back().penalty.ridge, norm, y.data());
    if (left * std::abs(y.back()) <= kResidual * norm) break;
  }

  const Index count = length(y);
  y.resize(count * length(goals));
  for (Index k = 0; k < length(goals); ++k) {
    projected.solve(goals[k].penalty.ridge, norm, &y[k * count]);
  }
  add_product(size, basis.columns(0, count).data(), count, y.data(), count, length(goals),
              solutions.col(0), solutions.stride());
  for (Index k = 0; k < length(goals); ++k) {
    multiply(size, solutions.col(k), stretch.data(), solutions.col(k));
  }
  return solutions;
}

}  // namespace honestfit::penalized
