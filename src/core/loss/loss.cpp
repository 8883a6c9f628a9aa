#include "core/loss/loss.h"

#include <cmath>
#include <numeric>

#include "core/linalg/products.h"

namespace honestfit::loss {
namespace {

constexpr double kLeastCurvature = 1e-14;

// The families form a list, which is complete once the library has loaded.
const Family*& last_family() noexcept {
  static const Family* last = nullptr;
  return last;
}

void check_columns(const Outcome& outcome, Index columns) {
  if (length(outcome.y) != columns * outcome.rows()) {
    throw Error("The outcome has the wrong number of columns for its family.");
  }
}

}  // namespace

Family::Family(std::string_view name, Kind kind, Make make) noexcept
    : name_(name), kind_(kind), make_(make), next_(std::exchange(last_family(), this)) {}

const Family& Family::named(std::string_view name) {
  for (const Family* family = last_family(); family != nullptr; family = family->next_) {
    if (family->name_ == name) return *family;
  }
  throw Error("Unknown family.");
}

Index Outcome::observations(const Resample& resample) const {
  if (counts.empty()) return resample.training_count(rows());
  double total = 0;
  for (const int row : resample.training_rows(rows())) total += counts.at(row);
  return std::llround(total);
}

Vector Outcome::least_squares_target() const {
  if (!family->is_least_squares()) return Vector(rows());
  check_columns(*this, 1);
  Vector target = y;
  add_scaled(-1, offset, target);
  return target;
}

std::unique_ptr<Loss> Outcome::loss(const Indices& rows, Use use) const {
  return family->make_(*this, rows, use);
}

Loss::Loss(const Outcome& outcome, const Indices& rows, Index columns)
    : family_(*outcome.family),
      y_(rows.size() * columns),
      weights_(rows.size()),
      offset_(rows.size()),
      classes_(outcome.responses),
      scratch_(rows.size()) {
  check_columns(outcome, columns);
  const auto select = [&](const double* from, double* to) {
    for (const int row : rows) *to++ = from[row];
  };
  for (Index j = 0; j < columns; ++j) {
    select(outcome.y.data() + j * outcome.rows(), y_.data() + j * length(rows));
  }
  select(outcome.weights.data(), weights_.data());
  select(outcome.offset.data(), offset_.data());
  total_weight_ = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  for (double& weight : weights_) weight /= total_weight_;
  std::iota(classes_.begin(), classes_.end(), 0);
}

bool Loss::is_constant() const {
  return std::all_of(y_.begin(), y_.end(), [&](double y) { return y == y_[0]; });
}

void Loss::find_residuals(const double* y, const Vector& means, Vector& residual) const {
  const auto weigh = [](auto& out, const auto& weight, const auto& seen, const auto& mean)
                         HONESTFIT_LAMBDA { out = weight * (seen - mean); };
  residual.resize(rows());
  simd::transform<64>(rows(), weigh, residual.data(), weights_.data(), y, means.data());
}

void Loss::positive_curvature(const Vector& means, int first, int second, double* out) const {
  curvature(means, first, second, out);
  if (first != second || has_constant_curvature()) return;
  add_scaled(rows(), kLeastCurvature * spread_, weights_.data(), out);
}

void Loss::apply_curvature(const Vector& means, double* changes, Index count) const {
  Vector diagonal(rows());
  curvature(means, 0, 0, diagonal.data());
  for (Index k = 0; k < count; ++k, changes += rows()) {
    multiply(rows(), changes, diagonal.data(), changes);
  }
}

std::unique_ptr<LaneCurvature> Loss::lane_curvature(const LaneMeans& means) const {
  return make_diagonal_lanes(*this, means);
}

double Loss::divergence(const Vector& /*means*/, const double* /*change*/) const {
  return HUGE_VAL;
}

HeldOutLoss::HeldOutLoss(const Outcome& outcome, const Resample& resample) {
  if (outcome.family->compares_rows()) {
    rows_ = resample.training_rows(outcome.rows());
    training_ = outcome.loss(rows_, Use::score);
  }
  rows_.insert(rows_.end(), resample.held_out.begin(), resample.held_out.end());
  all_ = outcome.loss(rows_, Use::score);
}

double HeldOutLoss::deviance(const double* links, Index stride) {
  return total(*all_, links, stride) - (training_ ? total(*training_, links, stride) : 0);
}

double HeldOutLoss::total(const Loss& loss, const double* links, Index stride) {
  means_.clear();
  for (int k = 0; k < loss.responses(); ++k, links += stride) {
    means_.insert(means_.end(), links, links + loss.rows());
  }
  return loss.evaluate(means_, residual_) * loss.total_weight();
}

}  // namespace honestfit::loss
