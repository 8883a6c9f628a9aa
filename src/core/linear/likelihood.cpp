#include "core/linear/likelihood.h"

#include <cmath>

#include "core/linalg/products.h"
#include "core/linear/centred_design.h"
#include "core/linear/triangular.h"

namespace honestfit::linear {
namespace {

using loss::Loss;

constexpr int kMaxIterations = 200;
constexpr int kMaxHalvings = 60;
// The last step is one that promises less than this share of the deviance.
constexpr double kTolerance = 1e-10;
// A Newton step that moves no linear predictor further than this always lowers the deviance, so it
// is taken without a comparison that rounding could spoil. Under separation, some linear predictor
// moves by about 1 at every step, however little the deviance falls.
constexpr double kShortMove = 0.4;

double pass_cost(const Columns& x) { return static_cast<double>(x.rows * x.cols()); }

// The gradient of the log-likelihood.
Vector score(const Columns& x, const Vector& residual, Executor& executor) {
  constexpr Index kPanel = 48;
  std::vector<const double*> runs;
  for (Index at = 0; at < length(residual); at += x.rows) runs.push_back(&residual[at]);
  Vector gradient(x.cols() * runs.size());
  executor.for_each((x.cols() + kPanel - 1) / kPanel, pass_cost(x), [&](Index panel, int) {
    const Index first = panel * kPanel;
    add_cross(x.rows, &x.data[first], std::min(kPanel, x.cols() - first), runs.data(), length(runs),
              &gradient[first], x.cols());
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
double advance(const Columns& x, const Loss& loss, const Vector& step, Estimate& estimate,
               Estimate& trial, Executor& executor) {
  double whole_move = 0;
  double share = 1;
  for (int halving = 0; halving < kMaxHalvings; ++halving, share /= 2) {
    trial.coefficients = estimate.coefficients;
    add_scaled(share, step, trial.coefficients);
    evaluate(x, loss, trial, executor);
    const double move = longest_move(estimate, trial);
    if (halving == 0) whole_move = move;
    if (move <= kShortMove || (std::isfinite(move) && trial.deviance <= estimate.deviance)) {
      std::swap(estimate, trial);
      break;
    }
    // Far from the optimum the curvature can vanish, and the step be astronomically long.
    if (std::isfinite(move) && move > 100) share *= 100 / move;
  }
  return whole_move;
}

// X'HX for a Hessian that joins rows, from its product with each column.
Matrix<double> joined_information(const Columns& x, const Loss& loss, const Vector& means,
                                  Executor& executor) {
  constexpr Index kPanel = 24;
  const Index p = x.cols();
  const Index panels = (p + kPanel - 1) / kPanel;
  Matrix<double> whole(p, p);
  std::vector<Vector> buffers(executor.threads());
  executor.for_each(panels, pass_cost(x) * (static_cast<double>(p) / 8 + 10),
                    [&](Index task, int worker) {
                      const Index first = (panels - 1 - task) * kPanel;
                      const Index count = std::min(kPanel, p - first);
                      Vector& buffer = buffers[worker];
                      buffer.resize(std::min(kPanel, p) * x.rows);
                      std::vector<const double*> curved(count);
                      for (Index k = 0; k < count; ++k) {
                        std::copy_n(x[first + k], x.rows, &buffer[k * x.rows]);
                        curved[k] = &buffer[k * x.rows];
                      }
                      loss.apply_curvature(means, buffer.data(), count);
                      add_cross(x.rows, x.data.data(), first + count, curved.data(), count,
                                whole.col(first), whole.stride());
                    });
  return whole;
}

}  // namespace

void evaluate(const Columns& x, const Loss& loss, Estimate& estimate, Executor& executor) {
  estimate.converged = estimate.separated = false;
  estimate.link.assign(x.rows * loss.responses(), 0);
  add_links(x, estimate.coefficients, estimate.link, executor);
  estimate.means = estimate.link;
  estimate.deviance = loss.evaluate(estimate.means, estimate.residual);
}

Estimate evaluate(const Columns& x, const Loss& loss, Vector coefficients, Executor& executor) {
  Estimate estimate;
  estimate.coefficients = std::move(coefficients);
  evaluate(x, loss, estimate, executor);
  return estimate;
}

Matrix<double> information(const Columns& x, const Loss& loss, const Vector& means,
                           Executor& executor) {
  if (loss.family().compares_rows()) return joined_information(x, loss, means, executor);
  const Index p = x.cols();
  // The entries for two different classes are all negative.
  const auto block = [&](int a, int b) {
    Vector scales(x.rows);
    loss.curvature(means, a, b, scales.data());
    for (double& scale : scales) scale = std::sqrt(std::abs(scale));
    return cross_product({x, Vector(p), scales.data()}, executor);
  };
  if (loss.responses() == 1) return block(0, 0);
  Matrix<double> whole(p * loss.responses(), p * loss.responses());
  for (int b = 0; b < loss.responses(); ++b) {
    for (int a = 0; a <= b; ++a) {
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

Estimate maximize_likelihood(const Columns& x, const Loss& loss, Estimate estimate,
                             Executor& executor, Expansion* last) {
  const double mean_weight = 1 / static_cast<double>(x.rows);
  Estimate trial;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    Vector step = score(x, estimate.residual, executor);
    Matrix<double> r = information(x, loss, estimate.means, executor);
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
    const double move = advance(x, loss, step, estimate, trial, executor);
    if (is_last || loss.has_run_away(estimate.means)) {
      estimate.converged = true;
      estimate.separated = move > kShortMove;
      break;
    }
  }
  return estimate;
}

Estimate fit_null_model(const Loss& loss, bool intercept, Executor& executor) {
  if (!intercept) return evaluate({loss.rows(), {}}, loss, {}, executor);
  const Vector ones(loss.rows(), 1.0);
  const Columns x{loss.rows(), {ones.data()}};
  Estimate start = evaluate(x, loss, loss.first_intercepts(), executor);
  // The first intercepts are often exact.
  const Vector gradient = score(x, start.residual, executor);
  start.converged = dot(gradient, gradient) < 1e-20 * dot(start.residual, start.residual);
  return start.converged ? std::move(start)
                         : maximize_likelihood(x, loss, std::move(start), executor);
}

}  // namespace honestfit::linear
