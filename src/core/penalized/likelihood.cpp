#include "core/penalized/likelihood.h"

#include <algorithm>
#include <numeric>

#include "core/linalg/elementary.h"
#include "core/linalg/elementwise.h"
#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

// The smallest probability or rate that a metric sees.
constexpr double kClip = 1e-15;
// Keeps the Hessian positive where a class is separated.
constexpr double kLeastCurvature = 1e-14;

}  // namespace

Likelihood::Likelihood(const Problem& problem, const Indices& rows, bool training)
    : family_(problem.family),
      classes_(problem.responses),
      deviances_(rows.size()),
      scratch_(rows.size()) {
  for (const int row : rows) {
    y_.push_back(problem.y[row]);
    weights_.push_back(problem.weights[row]);
    offset_.push_back(problem.offset[row]);
    total_weight_ += problem.weights[row];
  }
  for (double& weight : weights_) weight /= total_weight_;
  std::iota(classes_.begin(), classes_.end(), 0);
  if (is_quadratic()) {
    add_scaled(-1, offset_, y_);
    std::fill(offset_.begin(), offset_.end(), 0.0);
  }
  const bool centered = training && problem.intercept;
  const bool constant = std::all_of(y_.begin(), y_.end(), [&](double y) { return y == y_[0]; });

  if (is_quadratic()) {
    if (centered) center_ = constant ? y_[0] : dot(weights_, y_);
    for (double& y : y_) y -= center_;
    spread_ = std::sqrt(weighted_sums(this->rows(), weights_.data(), y_.data()).second);
  } else if (family_ == Family::poisson) {
    for (const double y : y_) saturated_.push_back(y > 0 ? y * std::log(y) - y : 0);
    spread_ = std::sqrt(weighted_sums(this->rows(), weights_.data(), y_.data()).second) + kClip;
    degenerate_ = centered && constant && y_[0] == 0;
  } else {
    degenerate_ = centered && constant;
    if (!training) largest_deviance_ = -2 * std::log(kClip);
  }

  if (family_ == Family::multinomial && centered) {
    std::vector<bool> present(classes_.size());
    for (const double y : y_) present[static_cast<int>(y)] = true;
    const auto absent = [&](int k) { return !present[k]; };
    classes_.erase(std::remove_if(classes_.begin(), classes_.end(), absent), classes_.end());
    for (double& y : y_) {
      y = static_cast<double>(std::lower_bound(classes_.begin(), classes_.end(), y) -
                              classes_.begin());
    }
  }
}

Vector Likelihood::first_intercepts() const {
  Vector intercepts(responses());
  const double mean = dot(weights_, y_);
  if (family_ == Family::binomial) {
    intercepts[0] = std::log(std::max(mean, kClip * kClip) / std::max(1 - mean, kClip * kClip)) -
                    dot(weights_, offset_);
  } else if (family_ == Family::poisson) {
    const double largest = *std::max_element(offset_.begin(), offset_.end());
    double exposure = 0;
    for (Index i = 0; i < rows(); ++i) exposure += weights_[i] * std::exp(offset_[i] - largest);
    intercepts[0] = std::log(std::max(mean, kClip) / exposure) - largest;
  } else if (family_ == Family::multinomial) {
    for (Index i = 0; i < rows(); ++i) intercepts[static_cast<int>(y_[i])] += weights_[i];
    for (double& intercept : intercepts) intercept = std::log(intercept);
  }
  return intercepts;
}

// With e = exp(-|link|), the likelier class has probability 1 / (1 + e), and nothing overflows.
void Likelihood::evaluate_binomial(double* link) {
  const Index count = rows();
  const auto minus_abs = [](auto& out, const auto& x) HONESTFIT_LAMBDA { out = x < 0.0 ? x : -x; };
  const auto deviance = [](auto& out, const auto& log, const auto& x, const auto& y)
                            HONESTFIT_LAMBDA { out = 2.0 * (log + (x > 0.0 ? x : 0.0) - y * x); };
  const auto probability = [](auto& out, const auto& x, const auto& e)
                               HONESTFIT_LAMBDA { out = (x < 0.0 ? e : 1.0) / (1.0 + e); };
  add_scaled(count, 1, offset_.data(), link);
  simd::transform(count, minus_abs, scratch_.data(), link);
  exponentiate(count, scratch_.data());
  standardize(count, scratch_.data(), -1, 1, deviances_.data());
  take_logarithms(count, deviances_.data());
  simd::transform(count, deviance, deviances_.data(), deviances_.data(), link, y_.data());
  simd::transform(count, probability, link, link, scratch_.data());
}

void Likelihood::evaluate_multinomial(double* link) {
  const Index count = rows();
  const Index cells = count * responses();
  const auto larger = [](auto& out, const auto& a, const auto& b)
                          HONESTFIT_LAMBDA { out = a < b ? b : a; };
  std::copy_n(link, count, scratch_.data());
  for (const double* column = link + count; column != link + cells; column += count) {
    simd::transform(count, larger, scratch_.data(), scratch_.data(), column);
  }
  for (double* column = link; column != link + cells; column += count) {
    add_scaled(count, -1, scratch_.data(), column);
  }
  for (Index i = 0; i < count; ++i) deviances_[i] = -2 * link[i + static_cast<int>(y_[i]) * count];
  exponentiate(cells, link);
  std::fill(scratch_.begin(), scratch_.end(), 0.0);
  for (double* column = link; column != link + cells; column += count) {
    add_scaled(count, 1, column, scratch_.data());
  }
  for (double& total : scratch_) total = 1 / total;
  for (double* column = link; column != link + cells; column += count) {
    multiply(count, column, scratch_.data(), column);
  }
  take_logarithms(count, scratch_.data());
  add_scaled(-2, scratch_, deviances_);
}

void Likelihood::evaluate_poisson(double* link) {
  const Index count = rows();
  add_scaled(count, 1, offset_.data(), link);
  const auto deviance = [](auto& out, const auto& saturated, const auto& y, const auto& x)
                            HONESTFIT_LAMBDA { out = 2.0 * (saturated - y * x); };
  simd::transform(count, deviance, deviances_.data(), saturated_.data(), y_.data(), link);
  exponentiate(count, link);
  add_scaled(count, 2, link, deviances_.data());
}

double Likelihood::evaluate(Vector& link, Vector& residual) {
  const Index count = rows();
  residual.resize(link.size());
  if (family_ == Family::multinomial) {
    evaluate_multinomial(link.data());
    standardize(length(link), link.data(), 0, -1, residual.data());
    for (Index i = 0; i < count; ++i) residual[i + static_cast<int>(y_[i]) * count] += 1;
  } else {
    if (family_ == Family::binomial) evaluate_binomial(link.data());
    if (family_ == Family::poisson) evaluate_poisson(link.data());
    residual = y_;
    add_scaled(-1, link, residual);
    if (is_quadratic()) multiply(count, residual.data(), residual.data(), deviances_.data());
  }
  for (Index k = 0; k < responses(); ++k) {
    multiply(count, &residual[k * count], weights_.data(), &residual[k * count]);
  }
  if (largest_deviance_ < kInfinity) {
    for (double& deviance : deviances_) deviance = std::min(deviance, largest_deviance_);
  }
  return std::max(dot(weights_, deviances_), 0.0);
}

void Likelihood::curvature(const Vector& means, int first, int second, double* out) const {
  const Index count = rows();
  const double* p = means.data() + first * count;
  const double* q = means.data() + second * count;
  if (is_quadratic()) {
    std::copy_n(weights_.data(), count, out);
    return;
  }
  // The variance of a count is p, and the covariance of two classes is p (same - q).
  const double same = first == second ? 1 : 0;
  const double product = family_ == Family::poisson ? 0 : 1;
  const double least = same * kLeastCurvature * spread_;
  const auto weigh = [=](auto& h, const auto& w, const auto& a, const auto& b)
                         HONESTFIT_LAMBDA { h = w * (a * (same - product * b) + least); };
  simd::transform(count, weigh, out, weights_.data(), p, q);
}

void Likelihood::apply_curvature(const Vector& means, Vector& change) const {
  const Index count = rows();
  if (is_quadratic()) {
    multiply(count, change.data(), weights_.data(), change.data());
  } else if (family_ == Family::multinomial) {
    for (Index i = 0; i < count; ++i) {
      double average = 0;
      for (Index at = i; at < length(change); at += count) average += means[at] * change[at];
      for (Index at = i; at < length(change); at += count) {
        change[at] = weights_[i] * means[at] * (change[at] - average);
      }
    }
  } else {
    Vector weights(count);
    curvature(means, 0, 0, weights.data());
    multiply(count, change.data(), weights.data(), change.data());
  }
}

}  // namespace honestfit::penalized
