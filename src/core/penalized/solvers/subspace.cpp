#include "core/penalized/solvers/subspace.h"

#include <algorithm>
#include <utility>

#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

constexpr Index kLargestBasis = 500;
constexpr int kMostSteps = 100;
// The goals of a batch reach down to this share of its first ridge.
constexpr double kReach = 0.45;
constexpr Index kBatch = 16;
constexpr Index kNodes = 4;

double norm(const Vector& v) { return std::sqrt(dot(v, v)); }

}  // namespace

Subspace::Subspace(WorkingSet& set, const Vector& beta, Executor& executor)
    : set_(set), executor_(executor), cells_(set.loss().rows() * set.responses()) {
  Vector start(set.size());
  Vector coordinates;
  for (int j = 0; j < set.size(); ++j) {
    const double ridge = set.scales()[j].ridge({0, 1});
    stretch_.push_back(ridge > 0 ? 1 / std::sqrt(ridge) : 1);
    start[j] = ridge > 0 ? beta[j] / stretch_[j] : 0;
    if (ridge == 0) unpenalized_.push_back(j);
  }
  for (const int j : unpenalized_) {
    Vector unit(set.size());
    unit[j] = 1;
    append(unit);
    coordinates.push_back(beta[j]);
  }
  if (const double size = orthogonalize(start); size > 0) {
    append(start);
    coordinates.push_back(size);
  }
  solved_[kInfinity] = coordinates;
}

// Leaves the part outside the basis, with length 1, and returns the length that it had.
double Subspace::orthogonalize(Vector& direction) const {
  const std::vector<const double*> columns = basis_.columns(0, size_);
  const double* target = direction.data();
  double left = norm(direction);
  for (double before = kInfinity; left > 0 && left < 0.1 * before;) {
    Vector parts(size_);
    add_cross(set_.size(), columns.data(), size_, &target, 1, parts.data(), 0);
    for (double& part : parts) part = -part;
    add_product(set_.size(), columns.data(), size_, parts.data(), 0, 1, direction.data(), 0);
    before = std::exchange(left, norm(direction));
  }
  if (left > 0) standardize(set_.size(), target, 0, 1 / left, direction.data());
  return left;
}

void Subspace::append(const Vector& direction) {
  basis_.reserve(set_.size(), size_ + 1);
  links_.reserve(cells_, size_ + 1);
  std::copy(direction.begin(), direction.end(), basis_.col(size_));
  Vector beta(direction.size());
  multiply(set_.size(), direction.data(), stretch_.data(), beta.data());
  Vector link;
  set_.multiply(beta, link);
  std::copy(link.begin(), link.end(), links_.col(size_));
  ++size_;
  if (means_.empty()) return;
  fill_hessian(size_ - 1);
  extend_factor(size_ - 1);
}

// The upper triangle's columns from `first` on.
void Subspace::fill_hessian(Index first) {
  constexpr Index width = 12;
  hessian_.reserve(size_, size_);
  Vector curved(cells_ * std::min(width, size_ - first));
  for (Index j = first; j < size_; j += width) {
    executor_.checkpoint();
    const Index count = std::min(width, size_ - j);
    std::vector<const double*> right;
    for (Index k = 0; k < count; ++k) {
      right.push_back(std::copy_n(links_.col(j + k), cells_, &curved[k * cells_]) - cells_);
      std::fill_n(hessian_.col(j + k), j + count, 0.0);
    }
    set_.loss().apply_curvature(means_, curved.data(), count);
    add_cross(cells_, links_.columns(0, j + count).data(), j + count, right.data(), count,
              hessian_.col(j), hessian_.stride());
  }
}

void Subspace::extend_factor(Index first) {
  if (first == 0) {
    factor_.clear();
    factored_.clear();
  }
  Indices added;
  Vector ridges;
  for (auto j = static_cast<int>(first); j < size_; ++j) {
    added.push_back(j);
    ridges.push_back(j < length(unpenalized_) ? 0 : factored_ridge_);
  }
  factor_.extend(hessian_, added, ridges, 0, factored_, executor_);
}

void Subspace::evaluate(Reduced& point) const {
  const std::vector<const double*> columns = links_.columns(0, size_);
  Vector& coordinates = point.coordinates;
  coordinates.resize(size_);
  point.means.assign(cells_, 0);
  add_product(cells_, columns.data(), size_, coordinates.data(), 0, 1, point.means.data(), 0);
  point.deviance = set_.loss().evaluate(point.means, point.residual);
  const double* residual = point.residual.data();
  point.descent.assign(size_, 0);
  add_cross(cells_, columns.data(), size_, &residual, 1, point.descent.data(), 0);
  point.objective = point.deviance / 2;
  for (Index j = length(unpenalized_); j < size_; ++j) {
    point.descent[j] -= point.ridge * coordinates[j];
    point.objective += point.ridge * coordinates[j] * coordinates[j] / 2;
  }
}

// The polynomial in log(ridge) through the nearest solutions. Beyond them all it must also beat
// the last.
Subspace::Reduced Subspace::guess(double ridge) const {
  std::vector<std::pair<double, const Vector*>> nodes;
  for (const auto& [at, coordinates] : solved_) {
    if (at == kInfinity) continue;
    const double place = std::log(at / ridge);
    const bool is_crowded = !nodes.empty() && nodes.back().first > 0 &&
                            place - nodes.back().first < 0.3 * nodes.back().first;
    if (!is_crowded && length(nodes) < kNodes) nodes.emplace_back(place, &coordinates);
  }
  Reduced point;
  point.ridge = ridge;
  point.coordinates.resize(size_);
  for (const auto& [at, coordinates] : nodes) {
    double weight = 1;
    for (const auto& other : nodes) {
      if (other.second != coordinates) weight *= other.first / (other.first - at);
    }
    add_scaled(length(*coordinates), weight, coordinates->data(), point.coordinates.data());
  }
  Reduced last = point;
  evaluate(point);
  if (solved_.begin()->first < ridge) return point;
  last.coordinates = solved_.begin()->second;
  evaluate(last);
  return !nodes.empty() && point.objective < last.objective ? point : last;
}

// One step of Newton's method, with a Hessian and a ridge that may be out of date.
bool Subspace::step(Reduced& point) {
  executor_.checkpoint();
  const bool is_stale = means_.empty() || regret_ > 1 + static_cast<double>(size_) / 20;
  if (is_stale) {
    means_ = point.means;
    fill_hessian(0);
    regret_ = 0;
  }
  if (is_stale || std::abs(std::log(factored_ridge_ / point.ridge)) > (size_ > 40 ? 0.12 : 0)) {
    factored_ridge_ = point.ridge;
    extend_factor(0);
  }
  Vector move(factored_.size());
  for (Index k = 0; k < length(move); ++k) move[k] = point.descent[factored_[k]];
  factor_.solve(move.data());
  const double rounding = 1e-13 * (point.objective + set_.loss().deviance_scale());
  Reduced trial;
  trial.ridge = point.ridge;
  for (int halvings = 0; halvings < 40; ++halvings) {
    trial.coordinates = point.coordinates;
    for (Index k = 0; k < length(move); ++k) {
      trial.coordinates[factored_[k]] += std::ldexp(move[k], -halvings);
    }
    evaluate(trial);
    if (trial.objective <= point.objective + rounding) {
      // A step that leaves a share s of the gradient does 1 / -log(s) as much as one that gains a
      // factor of e.
      const double share = std::clamp(norm(trial.descent) / norm(point.descent), 1e-3, 0.9);
      regret_ += std::max(-2 / std::log(share) - 0.5, 0.0);
      point = std::move(trial);
      return true;
    }
    if (!is_stale) {
      regret_ = kInfinity;
      return step(point);
    }
  }
  return false;
}

// Spread over many variables, a gradient's largest entry is a small share of its length.
bool Subspace::descend(Reduced& point, const Goal& goal) {
  const double spread = 1 + 0.02 * static_cast<double>(set_.size());
  const double allowed = 0.3 * std::max(goal.tolerance.relative, goal.tolerance.floor);
  for (int steps = 0; steps < kMostSteps; ++steps) {
    double squares = 0;
    for (Index j = 0; j < size_; ++j) {
      squares += point.descent[j] * point.descent[j] / (j < length(unpenalized_) ? 1 : spread);
    }
    if (squares <= allowed * allowed) return true;
    if (!step(point)) return false;
  }
  return false;
}

// Fills in the coefficients and their true pulls.
void Subspace::expand(const std::vector<Reduced>& reduced, std::vector<Point>& points) {
  const Index count = length(reduced);
  Vector coordinates(size_ * count);
  for (Index k = 0; k < count; ++k) {
    std::copy(reduced[k].coordinates.begin(), reduced[k].coordinates.end(),
              &coordinates[k * size_]);
  }
  betas_.assign(set_.size() * count, 0);
  add_product(set_.size(), basis_.columns(0, size_).data(), size_, coordinates.data(), size_, count,
              betas_.data(), set_.size());
  points.resize(count);
  std::vector<Point*> pointers;
  for (Index k = 0; k < count; ++k) {
    points[k].beta.resize(set_.size());
    multiply(set_.size(), &betas_[k * set_.size()], stretch_.data(), points[k].beta.data());
    points[k].residual = reduced[k].residual;
    points[k].deviance = reduced[k].deviance;
    pointers.push_back(&points[k]);
  }
  set_.find_pulls(pointers);
}

// Grows the basis until the violation is within this `share` of the tolerance. What a pull has
// inside the basis, Newton's method can mend.
bool Subspace::enrich(Reduced& reduced, const Goal& goal, double share) {
  double enough = std::max(0.02 * norm(reduced.descent), goal.tolerance.floor);
  for (int rounds = 0; rounds < kMostSteps + size_ && size_ < kLargestBasis; ++rounds) {
    for (int steps = 0; steps < kMostSteps && norm(reduced.descent) > enough; ++steps) {
      if (!step(reduced)) return false;
    }
    Vector outside;
    set_.cross(reduced.residual, outside);
    multiply(set_.size(), outside.data(), stretch_.data(), outside.data());
    const double size = orthogonalize(outside);
    double violation = 0;
    for (Index j = 0; j < set_.size(); ++j) {
      const double allowed = goal.tolerance.of(set_.scales()[j]) * stretch_[j];
      violation = std::max(violation, size * std::abs(outside[j]) / allowed);
    }
    if (violation <= share || size_ == set_.size()) return true;
    append(outside);
    reduced.coordinates.push_back(0);
    reduced.descent.push_back(size);
    enough = 0.3 * size;
  }
  return false;
}

// A batch's last goal shapes the basis. The others then mostly need only their check, which they
// share.
bool Subspace::run(const Goal* goals, Index count, const Accept& accept) {
  std::vector<Point> points;
  std::vector<Point> mended;
  for (Index first = 0, last = 0; first < count; first = last) {
    while (last < std::min(count, first + kBatch) &&
           goals[last].strength.ridge >= kReach * goals[first].strength.ridge) {
      ++last;
    }
    std::vector<Reduced> batch(last - first);
    for (Index k = 0; k < length(batch); ++k) {
      const Index at = k == 0 ? length(batch) - 1 : k - 1;
      const Goal& goal = goals[first + at];
      Reduced& point = batch[at] = guess(goal.strength.ridge);
      if (k == 0 && !enrich(point, goal, 0.3)) return false;
      if (!descend(point, goal)) return false;
      solved_[point.ridge] = point.coordinates;
    }
    expand(batch, points);
    for (Index k = 0; k < length(batch); ++k) {
      Goal goal = goals[first + k];
      double violation = set_.worst_violation(points[k], goal);
      for (int attempt = 0; violation > 1; ++attempt) {
        if (attempt == 4) return false;
        evaluate(batch[k]);
        if (!enrich(batch[k], goal, 0.2) || !descend(batch[k], goal)) return false;
        expand({batch[k]}, mended);
        points[k] = mended[0];
        violation = set_.worst_violation(points[k], goals[first + k]);
        goal.tolerance = {goal.tolerance.relative / 8, goal.tolerance.floor / 2};
      }
      if (!accept(points[k], violation)) return true;
    }
    while (length(solved_) > 3 * kBatch) solved_.erase(std::prev(solved_.end()));
  }
  return true;
}

}  // namespace honestfit::penalized
