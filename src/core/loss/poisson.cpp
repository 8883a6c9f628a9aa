// Counts, by the log link.
#include <cmath>

#include "core/linalg/elementary.h"
#include "core/linalg/products.h"
#include "core/loss/loss.h"

namespace honestfit::loss {
namespace {

class Poisson final : public Loss {
 public:
  Poisson(const Outcome& outcome, const Indices& rows, Use use)
      : Loss(outcome, rows),
        least_link_(use == Use::score ? std::log(kClip) : -HUGE_VAL),
        bases_(rows.size()) {
    for (Index i = 0; i < length(y_); ++i) {
      bases_[i] = std::max(y_[i], 1.0);
      if (y_[i] * (1 - y_[i]) > 0) saturated_ += weights_[i] * y_[i] * std::log(y_[i]);
    }
    log_bases_ = bases_;
    take_logarithms(length(y_), log_bases_.data());
    spread_ = std::sqrt(weighted_sums(length(y_), weights_.data(), y_.data()).second) + kClip;
    is_degenerate_ = use == Use::fit_with_intercept && is_constant() && y_[0] == 0;
  }

  Vector first_intercepts() const override {
    const double largest = *std::max_element(offset_.begin(), offset_.end());
    standardize(rows(), offset_.data(), largest, 1, scratch_.data());
    exponentiate(rows(), scratch_.data());
    const double exposure = dot(weights_, scratch_);
    return {std::log(std::max(dot(weights_, y_), kClip) / exposure) - largest};
  }

  // The mean is taken as base * exp(t), so that a large count's deviance, y (exp(t) - 1 - t), keeps
  // its digits.
  double evaluate(Vector& means, Vector& residual) const override {
    const auto log_ratio = [least = least_link_](auto& t, const auto& link, const auto& offset,
                                                 const auto& log_base) HONESTFIT_LAMBDA {
      t = link + offset;
      t = (t < least ? least : t) - log_base;
    };
    const auto row_loss = [](auto& out, const auto& t, const auto& mean, const auto& y)
                              HONESTFIT_LAMBDA { out = (mean - y) - y * t; };
    const Index count = rows();
    double* t = scratch_.data();
    simd::transform(count, log_ratio, t, means.data(), offset_.data(), log_bases_.data());
    means = scratch_;
    exponentiate(count, means.data());
    multiply(count, means.data(), bases_.data(), means.data());
    simd::transform(count, row_loss, t, t, means.data(), y_.data());
    find_residuals(y_.data(), means, residual);
    return std::max(2 * (dot(weights_, scratch_) + saturated_), 0.0);
  }

  void curvature(const Vector& means, int /*first*/, int /*second*/, double* out) const override {
    multiply(rows(), weights_.data(), means.data(), out);
  }

  double divergence(const Vector& means, const double* change) const override {
    const auto by_row = [](auto& out, const auto& mean, const auto& move) HONESTFIT_LAMBDA {
      bound_divergence(out, move);
      out = move > -1.0 ? mean * out : HUGE_VAL;
    };
    simd::transform(rows(), by_row, scratch_.data(), means.data(), change);
    return dot(weights_, scratch_);
  }

 private:
  double least_link_;
  /// The counts, or 1 if that is more.
  Vector bases_;
  Vector log_bases_;
  /// The mean of y log(y / base).
  double saturated_ = 0;
};

const Family kPoisson("poisson", Family::Kind::row_sum, make<Poisson>);

}  // namespace
}  // namespace honestfit::loss
