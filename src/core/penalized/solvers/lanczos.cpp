#include "core/penalized/solvers/lanczos.h"

#include "core/linalg/products.h"
#include "core/linalg/shifted_tridiagonal.h"

namespace honestfit::penalized {
namespace {

// The share of the first residual at which only rounding is left.
constexpr double kRounding = 1e-14;
constexpr Index kBatch = 16;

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

Lanczos::Lanczos(Product hessian, const Variables& variables, Vector pull, Executor& executor)
    : hessian_(std::move(hessian)),
      executor_(executor),
      scales_(variables.scales),
      next_(std::move(pull)) {
  for (const VariableScale& scale : scales_) {
    most_root_factor_ = std::max(most_root_factor_, std::sqrt(scale.factor));
    stretch_.push_back(scale.factor > 0 ? 1 / std::sqrt(scale.ridge({0, 1})) : 0);
  }
  multiply(length(next_), next_.data(), stretch_.data(), next_.data());
  beside_.push_back(std::sqrt(dot(next_, next_)));
}

void Lanczos::extend() {
  executor_.checkpoint();
  const Index size = length(next_);
  const Index count = length(diagonal_) + 1;
  basis_.reserve(size, count);
  standardize(size, next_.data(), 0, 1 / beside_.back(), basis_.col(count - 1));
  Vector stretched(size);
  multiply(size, basis_.col(count - 1), stretch_.data(), stretched.data());
  hessian_(stretched, next_);
  multiply(size, next_.data(), stretch_.data(), next_.data());
  diagonal_.push_back(orthogonalize(basis_, count, next_));
  beside_.push_back(std::sqrt(dot(next_, next_)));
}

// What is left of the system is `next_` times the last coordinate. Returns its violation.
double Lanczos::solve(const Goal& goal, Vector& coordinates) {
  while (true) {
    coordinates.assign(diagonal_.size(), 0);
    double last = 1;
    if (!diagonal_.empty()) {
      coordinates[0] = beside_[0];
      ShiftedTridiagonal(diagonal_, beside_, goal.strength.ridge).solve(coordinates);
      last = std::abs(coordinates.back());
    }
    // No variable's violation exceeds the length of what is left, times the root of its factor.
    const double left = last * beside_.back();
    const double violation = left * most_root_factor_ / goal.tolerance.relative;
    if (violation <= 0.5 || left <= kRounding * beside_[0] || diagonal_.size() == next_.size()) {
      return std::min(violation, 1.0);
    }
    extend();
  }
}

bool Lanczos::run(const Goal* goals, Index count, const Accept& accept) {
  const Index size = length(next_);
  Vector beta(size);
  Vector pull(size);
  Matrix<double> solutions(size, std::min(kBatch, count));
  for (; count > 0; goals += kBatch, count -= kBatch) {
    const Index taken = std::min(kBatch, count);
    Vector violations(taken);
    Vector own;
    // The smallest ridge converges last, so it sets the size of the basis.
    solve(goals[taken - 1], own);
    Matrix<double> coordinates;
    for (Index k = 0; k < taken; ++k) {
      violations[k] = solve(goals[k], own);
      coordinates.reserve(length(own), taken);
      std::copy(own.begin(), own.end(), coordinates.col(k));
      std::fill_n(solutions.col(k), size, 0.0);
    }
    add_product(size, basis_.columns(0, length(own)).data(), length(own), coordinates.col(0),
                coordinates.stride(), taken, solutions.col(0), solutions.stride());
    for (Index k = 0; k < taken; ++k) {
      multiply(size, solutions.col(k), stretch_.data(), beta.data());
      for (Index j = 0; j < size; ++j) pull[j] = scales_[j].ridge(goals[k].strength) * beta[j];
      if (!accept(beta, pull, violations[k])) return false;
    }
  }
  return true;
}

}  // namespace honestfit::penalized
