// Several classes, by the softmax of a link for each, or for each but a baseline.
#include <cmath>

#include "core/linalg/elementary.h"
#include "core/linalg/products.h"
#include "core/loss/loss.h"

namespace honestfit::loss {
namespace {

// A row's Hessian is the covariance of its classes, so only a link's distance from the mean of its
// row's counts. Every class must have a link.
class ClassLanes final : public VisitedCurvature<ClassLanes> {
 public:
  ClassLanes(const Loss& loss, const LaneMeans& means)
      : VisitedCurvature(loss, means), rows_(loss.rows()) {
    shares_.reserve(rows_ * loss.responses());
    for (int k = 0; k < loss.responses(); ++k) {
      const LaneRows part = in_lanes(means, rows_, [&](const Vector& at, double* out) {
        multiply(rows_, loss.weights().data(), &at[k * rows_], out);
        for (Index i = 0; i < rows_; ++i) out[i] = std::max(out[i], 1e-20 * unit());
      });
      shares_.insert(shares_.end(), part.begin(), part.end());
    }
  }

  template <class Entry, class Visit>
  Lanes<float> visit(Entry* change, const Visit& use) const {
    const Lanes<float>* shares = shares_.data();
    const Index rows = rows_;
    const Index cells = length(shares_);
    return simd::sweep<float>(rows, [=](Index i, auto part, auto* total) HONESTFIT_LAMBDA {
      typename decltype(part)::V weight = {};
      typename decltype(part)::V mean = {};
      for (Index at = i; at < cells; at += rows) {
        weight += part(shares[at]);
        mean += part(shares[at]) * part(change[at]);
      }
      mean /= weight + 1e-30F;
      for (Index at = i; at < cells; at += rows) {
        const auto distance = part(change[at]) - mean;
        const auto curved = part(shares[at]) * distance;
        total[0] += curved * distance;
        use(part(change[at]), curved);
      }
    })[0];
  }

 private:
  Index rows_;
  /// The weight times the probability.
  LaneRows shares_;
};

class Multinomial final : public Loss {
 public:
  Multinomial(const Outcome& outcome, const Indices& rows, Use use)
      : Loss(outcome, rows),
        largest_loss_(use == Use::score ? -std::log(kClip) : HUGE_VAL),
        losses_(rows.size()) {
    has_free_level_ = !outcome.has_baseline;
    is_degenerate_ = use == Use::fit_with_intercept && is_constant();
    const int skipped = outcome.has_baseline ? 1 : 0;
    std::vector<bool> is_present(classes_.size() + skipped);
    for (const double y : y_) {
      if (!(y >= 0 && y < responses() + skipped)) throw Error("An outcome is not a known class.");
      is_present[static_cast<int>(y)] = true;
      own_.push_back(static_cast<int>(y) - skipped);
    }
    if (use != Use::fit_with_intercept || outcome.has_baseline) return;
    const auto is_absent = [&](int k) { return !is_present[k]; };
    classes_.erase(std::remove_if(classes_.begin(), classes_.end(), is_absent), classes_.end());
    for (int& own : own_) {
      own = static_cast<int>(std::lower_bound(classes_.begin(), classes_.end(), own) -
                             classes_.begin());
    }
  }

  Vector first_intercepts() const override {
    Vector shares(responses());
    double baseline = has_free_level_ ? 1 : 0;
    for (Index i = 0; i < rows(); ++i) (own_[i] < 0 ? baseline : shares[own_[i]]) += weights_[i];
    for (double& share : shares) {
      share = std::log(std::max(share, kClip) / std::max(baseline, kClip));
    }
    return shares;
  }

  double evaluate(Vector& means, Vector& residual) const override {
    const Index count = rows();
    // The baseline's links, all zero, come last while the probabilities are found.
    means.resize(count * (responses() + (has_free_level_ ? 0 : 1)));
    const auto for_each_class = [&](const auto& visit) {
      for (Index at = 0; at < length(means); at += count) visit(&means[at]);
    };
    const auto larger = [](auto& out, const auto& a, const auto& b)
                            HONESTFIT_LAMBDA { out = a < b ? b : a; };
    double* common = scratch_.data();
    std::copy_n(means.data(), count, common);
    for_each_class([&](double* link) { simd::transform(count, larger, common, common, link); });
    for_each_class([&](double* link) { add_scaled(count, -1, common, link); });
    for (Index i = 0; i < count; ++i) {
      losses_[i] = -means[i + (own_[i] < 0 ? responses() : own_[i]) * count];
    }
    exponentiate(length(means), means.data());
    std::fill_n(common, count, 0.0);
    for_each_class([&](double* odds) { add_scaled(count, 1, odds, common); });
    for (double& total : scratch_) total = 1 / total;
    means.resize(count * responses());
    for_each_class([&](double* odds) { multiply(count, odds, common, odds); });
    take_logarithms(count, common);
    for (Index i = 0; i < count; ++i) losses_[i] = std::min(losses_[i] - common[i], largest_loss_);

    residual.resize(means.size());
    standardize(length(means), means.data(), 0, -1, residual.data());
    for (Index i = 0; i < count; ++i) {
      if (own_[i] >= 0) residual[i + own_[i] * count] += 1;
    }
    for (Index at = 0; at < length(means); at += count) {
      multiply(count, &residual[at], weights_.data(), &residual[at]);
    }
    return std::max(2 * dot(weights_, losses_), 0.0);
  }

  void curvature(const Vector& means, int first, int second, double* out) const override {
    const double same = first == second ? 1 : 0;
    const auto covariance = [same](auto& h, const auto& weight, const auto& p, const auto& q)
                                HONESTFIT_LAMBDA { h = weight * p * (same - q); };
    simd::transform(rows(), covariance, out, weights_.data(), &means[first * rows()],
                    &means[second * rows()]);
  }

  void apply_curvature(const Vector& means, double* changes, Index count) const override {
    const Index cells = length(means);
    for (double* change = changes; change != changes + count * cells; change += cells) {
      for (Index i = 0; i < rows(); ++i) {
        double average = 0;
        for (Index at = i; at < cells; at += rows()) average += means[at] * change[at];
        for (Index at = i; at < cells; at += rows()) {
          change[at] = weights_[i] * means[at] * (change[at] - average);
        }
      }
    }
  }

  std::unique_ptr<LaneCurvature> lane_curvature(const LaneMeans& means) const override {
    return std::make_unique<ClassLanes>(*this, means);
  }

 private:
  double largest_loss_;
  /// By row, the response of its class, or -1 for the baseline.
  Indices own_;
  mutable Vector losses_;
};

const Family kMultinomial("multinomial", Family::Kind::row_sum, make<Multinomial>);

}  // namespace
}  // namespace honestfit::loss
