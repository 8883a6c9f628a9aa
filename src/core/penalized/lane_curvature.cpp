#include "core/penalized/lane_curvature.h"

#include <numeric>

#include "core/linalg/products.h"

namespace honestfit::penalized {

LaneCurvature::LaneCurvature(const Likelihood& likelihood, const std::vector<const Vector*>& means)
    : rows_(likelihood.rows()), responses_(likelihood.responses()) {
  Vector weights(rows_);
  for (int k = 0; k < responses_; ++k) {
    likelihood.curvature(*means.back(), k, k, weights.data());
    unit_ += std::reduce(weights.begin(), weights.end()) / responses_;
  }
  if (likelihood.is_quadratic()) {
    weights_.assign(weights.begin(), weights.end());
    return;
  }
  diagonal_.resize(rows_ * responses_);
  std::vector<float> columns(rows_ * means.size());
  for (int k = 0; k < responses_; ++k) {
    for (Index lane = 0; lane < length(means); ++lane) {
      if (responses_ == 1) {
        likelihood.curvature(*means[lane], 0, 0, weights.data());
      } else {
        multiply(rows_, likelihood.weights().data(), &(*means[lane])[k * rows_], weights.data());
        for (double& weight : weights) weight = std::max(weight, 1e-20 * unit_);
      }
      standardize(rows_, weights.data(), 0, 1 / unit_, &columns[lane * rows_]);
    }
    interleave(rows_, columns.data(), length(means), &diagonal_[k * rows_]);
  }
}

// Calls `use(entry of change, its entry of H change)`, and returns change' H change. For classes,
// H is the covariance, so only a link's distance from the mean of its row's counts.
template <class Entry, class Use>
Floats LaneCurvature::visit(Entry* change, const Use& use) const {
  const Floats* diagonal = diagonal_.data();
  if (diagonal_.empty()) {
    const float* weights = weights_.data();
    return simd::sweep<float>(rows_, [=](Index i, auto part, auto* total) HONESTFIT_LAMBDA {
      const auto curved = weights[i] * part(change[i]);
      total[0] += curved * part(change[i]);
      use(part(change[i]), curved);
    })[0];
  }
  if (responses_ == 1) {
    return simd::sweep<float>(rows_, [=](Index i, auto part, auto* total) HONESTFIT_LAMBDA {
      const auto curved = part(diagonal[i]) * part(change[i]);
      total[0] += curved * part(change[i]);
      use(part(change[i]), curved);
    })[0];
  }
  const Index rows = rows_;
  const Index cells = length(diagonal_);
  return simd::sweep<float>(rows, [=](Index i, auto part, auto* total) HONESTFIT_LAMBDA {
    typename decltype(part)::V weight = {};
    typename decltype(part)::V mean = {};
    for (Index at = i; at < cells; at += rows) {
      weight += part(diagonal[at]);
      mean += part(diagonal[at]) * part(change[at]);
    }
    mean /= weight + 1e-30F;
    for (Index at = i; at < cells; at += rows) {
      const auto distance = part(change[at]) - mean;
      const auto curved = part(diagonal[at]) * distance;
      total[0] += curved * distance;
      use(part(change[at]), curved);
    }
  })[0];
}

Floats LaneCurvature::form(const std::vector<Floats>& change) const {
  return visit(change.data(), [](auto&, const auto&) HONESTFIT_LAMBDA {});
}

Floats LaneCurvature::apply(std::vector<Floats>& change) const {
  return visit(change.data(), [](auto& out, const auto& curved) HONESTFIT_LAMBDA { out = curved; });
}

}  // namespace honestfit::penalized
