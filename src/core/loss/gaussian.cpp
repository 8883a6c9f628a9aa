// Numbers, by squared error.
#include <cmath>

#include "core/linalg/products.h"
#include "core/loss/loss.h"

namespace honestfit::loss {
namespace {

// Every lane has the same weights.
class WeightLanes final : public VisitedCurvature<WeightLanes> {
 public:
  WeightLanes(const Loss& loss, const LaneMeans& means)
      : VisitedCurvature(loss, means), weights_(loss.weights().begin(), loss.weights().end()) {}

  template <class Entry, class Visit>
  Lanes<float> visit(Entry* change, const Visit& use) const {
    const float* weights = weights_.data();
    return simd::sweep<float>(length(weights_),
                              [=](Index i, auto part, auto* total) HONESTFIT_LAMBDA {
                                const auto curved = weights[i] * part(change[i]);
                                total[0] += curved * part(change[i]);
                                use(part(change[i]), curved);
                              })[0];
  }

 private:
  std::vector<float> weights_;
};

// The offset and the centre are taken from the outcome, so the means lack both.
class Gaussian final : public Loss {
 public:
  Gaussian(const Outcome& outcome, const Indices& rows, Use use) : Loss(outcome, rows) {
    add_scaled(-1, offset_, y_);
    if (use == Use::fit_with_intercept) center_ = is_constant() ? y_[0] : dot(weights_, y_);
    for (double& y : y_) y -= center_;
    spread_ = std::sqrt(weighted_sums(length(y_), weights_.data(), y_.data()).second);
  }

  double link_scale() const override { return spread_; }
  double deviance_scale() const override { return spread_ * spread_; }

  double evaluate(Vector& means, Vector& residual) const override {
    scratch_ = y_;
    add_scaled(-1, means, scratch_);
    find_residuals(y_.data(), means, residual);
    return dot(residual, scratch_);
  }

  void curvature(const Vector& /*means*/, int /*first*/, int /*second*/,
                 double* out) const override {
    std::copy(weights_.begin(), weights_.end(), out);
  }

  std::unique_ptr<LaneCurvature> lane_curvature(const LaneMeans& means) const override {
    return std::make_unique<WeightLanes>(*this, means);
  }
};

const Family kGaussian("gaussian", Family::Kind::squares, make<Gaussian>);

}  // namespace
}  // namespace honestfit::loss
