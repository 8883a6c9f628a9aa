// Times to an event, by Cox's partial likelihood.
#include <cmath>

#include "core/linalg/products.h"
#include "core/loss/loss.h"
#include "core/loss/risk_sets.h"

namespace honestfit::loss {
namespace {

// With this many, the hazards span a factor of some exp(4000).
constexpr Index kMostBands = 16;
// The Hessian is a difference, which this share of its diagonal keeps above its rounding.
constexpr double kRounding = 1e-14;

// A row's mean is its expected number of events. The Hessian is the diagonal of the weighted means,
// less R'CR, where R sums a change times the weighted risks at each place, and C is tridiagonal.
// After the means come, for each band, the weighted risks and the two diagonals of -C.
class Cox final : public Loss {
 public:
  Cox(const Outcome& outcome, const Indices& rows, Use use)
      : Loss(outcome, rows, 4),
        sets_({length(rows), y_.data(), weights_.data()}, outcome.ties),
        saturated_(sets_.saturated()),
        is_score_(use == Use::score) {
    is_degenerate_ = sets_.terms().empty();
  }

  Indices groups() const override { return sets_.sums().groups(); }

  double evaluate(Vector& means, Vector& residual) const override {
    const Index count = rows();
    scratch_ = offset_;
    add_scaled(count, 1, means.data(), scratch_.data());
    means.assign(count, 0);
    const double log_likelihood =
        sets_.log_likelihood(scratch_.data(), [&](const RiskSets::Band& band) {
          if (is_score_) return;
          sets_.add_expected(band, nullptr, means.data());
          if (!has_run_away(means)) append_curvature(band, means);
        });
    if (!is_score_) find_residuals(&y_[2 * count], means, residual);
    return std::max(2 * (saturated_ - log_likelihood), 0.0);
  }

  bool has_run_away(const Vector& means) const override {
    return length(means) >= rows() + kMostBands * band_size();
  }

  void curvature(const Vector& means, int /*first*/, int /*second*/, double* out) const override {
    multiply(rows(), weights_.data(), means.data(), out);
  }

  void apply_curvature(const Vector& means, double* changes, Index count) const override {
    const Index places = sets_.places();
    Vector diagonal(rows());
    curvature(means, 0, 0, diagonal.data());
    standardize(rows(), diagonal.data(), 0, 1 + kRounding, diagonal.data());
    Vector change(rows());
    Vector padded_sums(places + 2);
    double* sums = &padded_sums[1];
    Vector curved(places);
    Vector scratch;
    const auto tridiagonal =
        [](auto& out, const auto& before, const auto& at, const auto& after, const auto& lower,
           const auto& own, const auto& upper)
            HONESTFIT_LAMBDA { out = lower * before + own * at + upper * after; };
    for (double* out = changes; out != changes + count * rows(); out += rows()) {
      std::copy_n(out, rows(), change.data());
      multiply(rows(), diagonal.data(), out, out);
      for (Index at = rows(); at < length(means); at += band_size()) {
        const double* risks = &means[at];
        const double* own = risks + rows();
        const double* lower = own + places;
        sets_.sums().gather(change.data(), risks, sums, scratch);
        simd::transform(places, tridiagonal, curved.data(), sums - 1, sums, sums + 1, lower, own,
                        lower + 1);
        sets_.sums().spread(curved.data(), risks, out, scratch);
      }
    }
  }

  std::unique_ptr<LaneCurvature> lane_curvature(const LaneMeans& means) const override {
    return make_lanes_in_turn(*this, means);
  }

  // A row's chance of being a term's event moves by the share t, its change less the mean change.
  // That is at least -range, and the divergence over t^2 is largest there.
  double divergence(const Vector& means, const double* change) const override {
    const auto [least, most] = std::minmax_element(change, change + rows());
    const double range = *most - *least;
    if (!(range < 1)) return HUGE_VAL;
    if (range == 0) return 0;
    scratch_.assign(change, change + rows());
    apply_curvature(means, scratch_.data(), 1);
    double bound = 0;
    bound_divergence(bound, -range);
    return bound / (range * range) * dot(rows(), change, scratch_.data());
  }

 private:
  Index band_size() const { return rows() + 2 * sets_.places() + 1; }

  void append_curvature(const RiskSets::Band& band, Vector& means) const {
    const Index at = length(means);
    means.resize(at + band_size());
    multiply(rows(), weights_.data(), band.risks.data(), &means[at]);
    double* own = &means[at + rows()];
    double* lower = own + sets_.places();
    const double* inverse = band.inverses.data();
    for (const RiskSets::Term& term : sets_.terms()) {
      const double whole = term.share * *inverse;
      const double rest = *inverse++ - whole;
      own[term.place] -= term.weight * whole * whole;
      own[term.place + 1] -= term.weight * rest * rest;
      lower[term.place + 1] -= term.weight * whole * rest;
    }
  }

  RiskSets sets_;
  double saturated_;
  bool is_score_;
};

const Family kCox("cox", Family::Kind::comparison, make<Cox>);

}  // namespace
}  // namespace honestfit::loss
