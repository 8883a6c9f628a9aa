#include "core/subset/approximation.h"

#include <cmath>

#include "core/linalg/products.h"

namespace honestfit::subset {
namespace {

// Columns join the factor this many at a time.
constexpr Index kPanel = 8;
// Under separation a column can lose all its curvature, and the factor must still take it.
constexpr double kLeastCurvature = 1e-290;

}  // namespace

Approximation::Approximation(const Matrix<double>& x, const loss::Loss& loss,
                             const Indices& columns, const linear::Expansion& about,
                             Executor& executor)
    : x_(x),
      loss_(loss),
      executor_(executor),
      slot_(x.cols(), -1),
      about_(about),
      curved_link_(about.estimate.link),
      level_(about.estimate.deviance + 2 * dot(about.estimate.residual, about.estimate.link)),
      pull_(about.estimate.residual),
      pull_products_(x.cols()) {
  for (int k = 0; k < length(columns); ++k) slot_[columns[k]] = k;
  loss.apply_curvature(about.estimate.means, curved_link_.data(), 1);
  add_scaled(1, curved_link_, pull_);
}

// The means that one Newton step predicts, to first order, satisfy the new model's score equations.
// If they are possible means, duality makes them a bound on its deviance: the current deviance,
// less twice their divergence from the current means, plus twice their residuals times the current
// links. "Current" can be any point.
double Approximation::bound(const double* change) const {
  const double gain =
      loss_.divergence(about_.estimate.means, change) + dot(x_.rows(), change, curved_link_.data());
  return std::isfinite(gain) ? level_ - 2 * gain : -HUGE_VAL;
}

Vector Approximation::maximize(const Indices& columns) {
  std::vector<bool> is_in(columns.size());
  for (Index k = length(order_) - 1; k >= 0; --k) {
    const auto at = std::lower_bound(columns.begin(), columns.end(), order_[k]);
    if (at != columns.end() && *at == order_[k]) {
      is_in[at - columns.begin()] = true;
      continue;
    }
    if (factor_.size() > 200) executor_.checkpoint();
    factor_.remove(k);
    order_.erase(order_.begin() + k);
  }
  Indices joining;
  for (Index k = 0; k < length(columns); ++k) {
    if (!is_in[k]) joining.push_back(columns[k]);
    if (length(joining) < kPanel && k + 1 < length(columns)) continue;
    extend(joining);
    joining.clear();
  }
  scratch_.resize(order_.size());
  for (Index k = 0; k < length(order_); ++k) scratch_[k] = pull_products_[order_[k]];
  factor_.solve(scratch_.data());
  Vector coefficients(columns.size());
  for (Index k = 0; k < length(order_); ++k) {
    const auto at = std::lower_bound(columns.begin(), columns.end(), order_[k]);
    coefficients[at - columns.begin()] = scratch_[k];
  }
  return coefficients;
}

void Approximation::extend(const Indices& columns) {
  if (columns.empty()) return;
  if (factor_.size() > 200 || x_.rows() > 10000) executor_.checkpoint();
  order_.insert(order_.end(), columns.begin(), columns.end());
  entries_.reserve(length(order_), kPanel);
  for (Index k = 0; k < length(columns); ++k) {
    fill_information(columns[k], entries_.col(k));
    double& diagonal = entries_(factor_.size() + k, k);
    diagonal = diagonal > kLeastCurvature ? diagonal : kLeastCurvature;
    pull_products_[columns[k]] = dot(x_.rows(), x_.col(columns[k]), pull_.data());
  }
  factor_.append(entries_, length(columns), length(columns));
}

// The entries of `column` against `order_`. Only those that the fit did not have take a pass.
void Approximation::fill_information(int column, double* entries) {
  others_.clear();
  for (int k = 0; k < length(order_); ++k) {
    const auto [low, high] = std::minmax(slot_[column], slot_[order_[k]]);
    if (low >= 0) {
      entries[k] = about_.information(low, high);
    } else {
      others_.push_back(x_.col(order_[k]));
    }
  }
  if (others_.empty()) return;
  weighted_.assign(x_.col(column), x_.col(column) + x_.rows());
  loss_.apply_curvature(about_.estimate.means, weighted_.data(), 1);
  const double* right = weighted_.data();
  scratch_.assign(others_.size(), 0);
  add_cross(x_.rows(), others_.data(), length(others_), &right, 1, scratch_.data(), 0);
  for (Index k = 0, at = 0; k < length(order_); ++k) {
    if (slot_[column] < 0 || slot_[order_[k]] < 0) entries[k] = scratch_[at++];
  }
}

}  // namespace honestfit::subset
