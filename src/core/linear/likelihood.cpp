#include "core/linear/likelihood.h"

#include <cmath>
#include <numeric>

#include "core/linalg/elementary.h"
#include "core/linalg/elementwise.h"
#include "core/linalg/products.h"
#include "core/linear/centred_design.h"
#include "core/linear/triangular.h"

namespace honestfit::linear {
namespace {

constexpr int kMaxIterations = 200;
constexpr int kMaxHalvings = 60;
// The last step is one that promises less than this share of the deviance.
constexpr double kTolerance = 1e-10;
// A Newton step that moves no linear predictor further than this always lowers the deviance, so it
// is taken without a comparison that rounding could spoil. Under separation, some linear predictor
// moves by about 1 at every step, however little the deviance falls.
constexpr double kShortMove = 0.4;

// Each of these three fills in the means and returns the deviance.
double poisson_means(const Response& response, const Vector& link, Vector& mean) {
  const Index n = response.rows();
  const auto ratio = [](auto& out, const auto& y, const auto& mu) HONESTFIT_LAMBDA {
    out = y / mu;
    out = out > 1e-300 ? out : 1e-300;
    out = out < 1e300 ? out : 1e300;
  };
  const auto loss = [](auto& out, const auto& log_ratio, const auto& y, const auto& mu)
                        HONESTFIT_LAMBDA { out = y * log_ratio + (mu - y); };
  mean = link;
  exponentiate(n, mean.data());
  Vector losses(n);
  simd::transform(n, ratio, losses.data(), response.y.data(), mean.data());
  take_logarithms(n, losses.data());
  simd::transform(n, loss, losses.data(), losses.data(), response.y.data(), mean.data());
  return 2 * dot(response.weights, losses);
}

// Working with the odds of the less likely class, nothing overflows.
double logistic_means(const Response& response, const Vector& link, Vector& mean) {
  const Index n = response.rows();
  const auto log_odds = [](auto& out, const auto& x) HONESTFIT_LAMBDA { out = x < 0.0 ? x : -x; };
  const auto probability = [](auto& out, const auto& x, const auto& odds)
                               HONESTFIT_LAMBDA { out = (x < 0.0 ? odds : 1.0) / (1.0 + odds); };
  const auto loss = [](auto& out, const auto& least, const auto& x, const auto& y)
                        HONESTFIT_LAMBDA { out = least + ((x > 0.0 ? x : 0.0) - y * x); };
  simd::transform(n, log_odds, mean.data(), link.data());
  exponentiate(n, mean.data());
  Vector losses(n);
  standardize(n, mean.data(), -1, 1, losses.data());
  take_logarithms(n, losses.data());
  simd::transform(n, loss, losses.data(), losses.data(), link.data(), response.y.data());
  simd::transform(n, probability, mean.data(), link.data(), mean.data());
  return 2 * dot(response.weights, losses);
}

double multinomial_means(const Response& response, const Vector& link, Vector& mean) {
  const Index n = response.rows();
  double loss = 0;
  for (Index i = 0; i < n; ++i) {
    double largest = 0;
    for (Index at = i; at < length(link); at += n) largest = std::max(largest, link[at]);
    double total = std::exp(-largest);
    for (Index at = i; at < length(link); at += n) total += mean[at] = std::exp(link[at] - largest);
    for (Index at = i; at < length(link); at += n) mean[at] /= total;
    const auto own = static_cast<Index>(response.y[i]);
    const double own_link = own > 0 ? link[(own - 1) * n + i] : 0;
    loss += response.weights[i] * (std::log(total) + (largest - own_link));
  }
  return 2 * loss;
}

double observed(const Response& response, Index row, Index link) {
  if (response.family == Family::poisson) return response.y[row];
  return static_cast<Index>(response.y[row]) == link + 1 ? 1 : 0;
}

double pass_cost(const Columns& x) { return static_cast<double>(x.rows * x.cols()); }

// The gradient of the log-likelihood at the given means.
Vector score(const Columns& x, const Response& response, const Vector& mean, Executor& executor) {
  constexpr Index kPanel = 48;
  Vector residuals(mean.size());
  std::vector<const double*> runs;
  for (Index k = 0, at = 0; k < response.links; ++k) {
    runs.push_back(&residuals[at]);
    for (Index i = 0; i < x.rows; ++i, ++at) {
      residuals[at] = response.weights[i] * (observed(response, i, k) - mean[at]);
    }
  }
  Vector gradient(x.cols() * response.links);
  executor.for_each((x.cols() + kPanel - 1) / kPanel, pass_cost(x), [&](Index panel, int) {
    const Index first = panel * kPanel;
    add_cross(x.rows, &x.data[first], std::min(kPanel, x.cols() - first), runs.data(),
              response.links, &gradient[first], x.cols());
  });
  return gradient;
}

// link += X * coefficients, for each linear predictor.
void add_links(const Columns& x, const Vector& coefficients, Vector& link, Executor& executor) {
  constexpr Index kBlockRows = 8192;
  executor.for_each((x.rows + kBlockRows - 1) / kBlockRows, pass_cost(x), [&](Index block, int) {
    const Index first = block * kBlockRows;
    std::vector<const double*> columns = x.data;
    for (const double*& column : columns) column += first;
    add_product(std::min(kBlockRows, x.rows - first), columns.data(), x.cols(), coefficients.data(),
                x.cols(), length(link) / x.rows, &link[first], x.rows);
  });
}

double longest_move(const Estimate& from, const Estimate& to) {
  double longest = 0;
  for (Index i = 0; i < length(from.link); ++i) {
    const double move = std::abs(to.link[i] - from.link[i]);
    if (move <= longest) continue;
    if (!std::isfinite(move)) return INFINITY;
    longest = move;
  }
  return longest;
}

// Moves along `step`, or as much of it as lowers the deviance. Returns how far the whole step
// would move a linear predictor.
double advance(const Columns& x, const Response& response, const Vector& step, Estimate& estimate,
               Executor& executor) {
  double whole_move = 0;
  double share = 1;
  for (int halving = 0; halving < kMaxHalvings; ++halving, share /= 2) {
    Vector coefficients = estimate.coefficients;
    add_scaled(share, step, coefficients);
    Estimate trial = evaluate(x, response, std::move(coefficients), executor);
    const double move = longest_move(estimate, trial);
    if (halving == 0) whole_move = move;
    if (move <= kShortMove || (std::isfinite(move) && trial.deviance <= estimate.deviance)) {
      estimate = std::move(trial);
      break;
    }
    // Far from the optimum the curvature can vanish, and the step be astronomically long.
    if (std::isfinite(move) && move > 100) share *= 100 / move;
  }
  return whole_move;
}

}  // namespace

Response Response::select(const Indices& rows) const {
  Response part{family, links, {}, {}, {}};
  for (const int i : rows) {
    part.y.push_back(y[i]);
    part.weights.push_back(weights[i]);
    part.offset.push_back(offset[i]);
  }
  return part;
}

Estimate evaluate(const Columns& x, const Response& response, Vector coefficients,
                  Executor& executor) {
  Estimate estimate;
  estimate.coefficients = std::move(coefficients);
  estimate.link.reserve(x.rows * response.links);
  for (Index k = 0; k < response.links; ++k) {
    estimate.link.insert(estimate.link.end(), response.offset.begin(), response.offset.end());
  }
  add_links(x, estimate.coefficients, estimate.link, executor);
  estimate.mean.resize(estimate.link.size());
  const auto means = response.family == Family::poisson ? poisson_means
                     : response.links == 1              ? logistic_means
                                                        : multinomial_means;
  estimate.deviance = means(response, estimate.link, estimate.mean);
  return estimate;
}

Vector covariances(const Response& response, const Vector& mean, Index a, Index b) {
  const Index n = response.rows();
  // A count's variance is p, a class's is p (1 - p), and two classes' covariance is -pq.
  const double constant = a == b ? 1 : 0;
  const double slope = response.family == Family::poisson ? 0 : a == b ? -1 : 1;
  const auto covariance = [=](auto& out, const auto& weight, const auto& p, const auto& q)
                              HONESTFIT_LAMBDA { out = weight * p * (constant + slope * q); };
  Vector sizes(n);
  simd::transform(n, covariance, sizes.data(), response.weights.data(), &mean[a * n], &mean[b * n]);
  return sizes;
}

Matrix<double> information(const Columns& x, const Response& response, const Vector& mean,
                           Executor& executor) {
  const Index p = x.cols();
  const auto block = [&](Index a, Index b) {
    Vector scales = covariances(response, mean, a, b);
    for (Index i = 0; i < x.rows; ++i) scales[i] = std::sqrt(scales[i]);
    return cross_product({x, Vector(p), scales.data()}, executor);
  };
  if (response.links == 1) return block(0, 0);
  Matrix<double> whole(p * response.links, p * response.links);
  for (Index b = 0; b < response.links; ++b) {
    for (Index a = 0; a <= b; ++a) {
      const Matrix<double> part = block(a, b);
      for (Index j = 0; j < p; ++j) {
        for (Index i = 0; i < p; ++i) {
          whole(a * p + i, b * p + j) = (a == b ? 1 : -1) * part(std::min(i, j), std::max(i, j));
        }
      }
    }
  }
  return whole;
}

Estimate maximize_likelihood(const Columns& x, const Response& response, Estimate estimate,
                             Executor& executor, Expansion* last) {
  const double mean_weight =
      std::reduce(response.weights.begin(), response.weights.end()) / static_cast<double>(x.rows);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    Vector step = score(x, response, estimate.mean, executor);
    Matrix<double> r = information(x, response, estimate.mean, executor);
    if (last != nullptr) {
      last->estimate = estimate;
      last->information.reserve(r.rows(), r.cols());
      for (Index j = 0; j < r.cols(); ++j) std::copy_n(r.col(j), j + 1, last->information.col(j));
    }
    if (!std::isfinite(estimate.deviance)) break;
    cholesky(r, length(step), executor);
    solve_transposed(r, step);
    const bool is_last = dot(step, step) <= kTolerance * (estimate.deviance + mean_weight);
    solve_upper(r, step);
    const double move = advance(x, response, step, estimate, executor);
    if (is_last) {
      estimate.converged = true;
      estimate.separated = move > kShortMove;
      break;
    }
  }
  return estimate;
}

Estimate fit_null_model(const Response& response, bool intercept, Executor& executor) {
  const Index n = response.rows();
  if (!intercept) return evaluate({n, {}}, response, {}, executor);
  // The exact answer, but for a logistic model with an offset that varies.
  const double shift = *std::max_element(response.offset.begin(), response.offset.end());
  Vector start(response.links);
  double base = 0;
  for (Index i = 0; i < n; ++i) {
    const double weight = response.weights[i];
    for (Index k = 0; k < response.links; ++k) start[k] += weight * observed(response, i, k);
    if (response.family == Family::poisson) {
      base += weight * std::exp(response.offset[i] - shift);
    } else if (response.y[i] == 0) {
      base += weight;
    }
  }
  const double total = std::reduce(start.begin(), start.end(), base);
  for (double& value : start) {
    value = std::log((value > 0 ? value : 1e-8 * total) / (base > 0 ? base : 1e-8 * total)) - shift;
  }
  const Vector ones(n, 1.0);
  const Columns x{n, {ones.data()}};
  return maximize_likelihood(x, response, evaluate(x, response, std::move(start), executor),
                             executor);
}

}  // namespace honestfit::linear
