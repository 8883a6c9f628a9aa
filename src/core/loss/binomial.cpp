// Two classes, or the proportion of successes in as many trials as the weight, by the logit link.
#include <cmath>

#include "core/linalg/elementary.h"
#include "core/linalg/products.h"
#include "core/loss/loss.h"

namespace honestfit::loss {
namespace {

// A fit's deviance is that of `glm()`, which is zero where every proportion is met. A score is that
// of the trials one by one.
class Binomial final : public Loss {
 public:
  Binomial(const Outcome& outcome, const Indices& rows, Use use)
      : Loss(outcome, rows),
        largest_loss_(use == Use::score ? -std::log(kClip) : HUGE_VAL),
        losses_(rows.size()) {
    is_degenerate_ = use == Use::fit_with_intercept && is_constant() && y_[0] * (1 - y_[0]) == 0;
    for (Index i = 0; i < length(y_) && use != Use::score; ++i) {
      const double y = y_[i];
      if (y * (1 - y) > 0) entropy_ -= weights_[i] * (y * std::log(y) + (1 - y) * std::log1p(-y));
    }
  }

  Vector first_intercepts() const override {
    double successes = 0;
    double failures = 0;
    for (Index i = 0; i < rows(); ++i) {
      successes += weights_[i] * y_[i];
      failures += weights_[i] * (1 - y_[i]);
    }
    const double odds = std::max(successes, kClip) / std::max(failures, kClip);
    return {std::log(odds) - dot(weights_, offset_)};
  }

  // With e = exp(-|link|), the likelier class has probability 1 / (1 + e), and nothing overflows.
  double evaluate(Vector& means, Vector& residual) const override {
    const auto minus_abs = [](auto& out, const auto& x)
                               HONESTFIT_LAMBDA { out = x < 0.0 ? x : -x; };
    const auto row_loss = [largest = largest_loss_](auto& out, const auto& least, const auto& x,
                                                    const auto& y) HONESTFIT_LAMBDA {
      const auto success = least - (x > 0.0 ? 0.0 : x);
      const auto failure = least + (x > 0.0 ? x : 0.0);
      out = y * (success > largest ? largest : success) +
            (1.0 - y) * (failure > largest ? largest : failure);
    };
    const auto probability = [](auto& out, const auto& x, const auto& e)
                                 HONESTFIT_LAMBDA { out = (x < 0.0 ? e : 1.0) / (1.0 + e); };
    const Index count = rows();
    double* link = means.data();
    add_scaled(1, offset_, means);
    simd::transform(count, minus_abs, scratch_.data(), link);
    exponentiate(count, scratch_.data());
    standardize(count, scratch_.data(), -1, 1, losses_.data());
    take_logarithms(count, losses_.data());
    simd::transform(count, row_loss, losses_.data(), losses_.data(), link, y_.data());
    simd::transform(count, probability, link, link, scratch_.data());
    find_residuals(y_.data(), means, residual);
    return std::max(2 * (dot(weights_, losses_) - entropy_), 0.0);
  }

  void curvature(const Vector& means, int /*first*/, int /*second*/, double* out) const override {
    const auto variance = [](auto& h, const auto& weight, const auto& p)
                              HONESTFIT_LAMBDA { h = weight * p * (1.0 - p); };
    simd::transform(rows(), variance, out, weights_.data(), means.data());
  }

  // The probabilities of success and failure move by the shares `up` and `down`.
  double divergence(const Vector& means, const double* change) const override {
    const auto by_row = [](auto& out, const auto& p, const auto& move) HONESTFIT_LAMBDA {
      const auto up = (1.0 - p) * move;
      auto down = -p * move;
      const auto is_possible = (up < down ? up : down) > -1.0;
      bound_divergence(out, up);
      bound_divergence(down, down);
      out = is_possible ? p * out + (1.0 - p) * down : HUGE_VAL;
    };
    simd::transform(rows(), by_row, scratch_.data(), means.data(), change);
    return dot(weights_, scratch_);
  }

 private:
  double largest_loss_;
  double entropy_ = 0;
  mutable Vector losses_;
};

const Family kBinomial("binomial", Family::Kind::row_sum, make<Binomial>);

}  // namespace
}  // namespace honestfit::loss
