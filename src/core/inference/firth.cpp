#include "core/inference/firth.h"

#include <cmath>
#include <deque>
#include <limits>

#include "core/linalg/products.h"
#include "core/linear/triangular.h"

namespace honestfit::inference {
namespace {

constexpr int kMaxIterations = 500;
constexpr int kMaxHalvings = 40;
constexpr Index kMemory = 10;
// On the squared length of a step, in standard errors.
constexpr double kTolerance = 1e-14;

struct Point {
  Vector coefficients;
  Matrix<double> means;
  // The Cholesky factor of the information.
  Matrix<double> factor;
  double objective = 0;
  Vector gradient;
};

// The objective on a basis of the design, where the design's conditioning cannot harm it.
class Objective {
 public:
  Objective(const FirthProblem& problem, const Matrix<double>& root, Executor& executor)
      : problem_(problem), executor_(executor), ones_(rows(), 1.0), weights_(rows()) {
    const double* scales = problem.design.row_scales;
    multiply(rows(), scales, scales, weights_.data());
    basis_ = linear::times_upper({problem.design.x, problem.design.centres, ones_.data()}, root,
                                 executor);
    columns_ = {rows(), basis_.columns(0, cols())};
  }

  Point evaluate(Vector coefficients) const {
    Point point{std::move(coefficients), Matrix<double>(rows(), links()), {}, 0, {}};
    add_product(rows(), columns_.data.data(), cols(), point.coefficients.data(), cols(), links(),
                point.means.col(0), point.means.stride());
    for (Index i = 0; i < rows(); ++i) point.objective += weights_[i] * to_means(point.means, i);
    if (!std::isfinite(point.objective)) {
      point.objective = -std::numeric_limits<double>::infinity();
      return point;
    }
    point.factor = information(point.means);
    if (!linear::cholesky(point.factor, size(), executor_))
      point.objective = -std::numeric_limits<double>::infinity();
    for (Index j = 0; j < size(); ++j) point.objective += std::log(point.factor(j, j));
    return point;
  }

  // The score, plus half of trace(V dI) for V the inverse of the information I.
  void differentiate(Point& point) const {
    const Matrix<double> variances = link_covariances(point);
    Matrix<double> residuals(rows(), links());
    Vector pulls(links());
    for (Index i = 0; i < rows(); ++i) {
      // With M a row's covariance of its links and p its chances, the trace for link a is
      // p[a] (M[a, a] - 2 (Mp)[a] - sum of p[b] (M[b, b] - 2 (Mp)[b])); for a count, p M.
      double average = 0;
      for (Index a = 0; a < links(); ++a) {
        pulls[a] = variances(i, a * links() + a);
        if (problem_.counts) continue;
        for (Index b = 0; b < links(); ++b) {
          pulls[a] -= 2 * variances(i, a * links() + b) * point.means(i, b);
        }
        average += point.means(i, a) * pulls[a];
      }
      for (Index a = 0; a < links(); ++a) {
        const double mean = point.means(i, a);
        residuals(i, a) = weights_[i] * (problem_.y[a][i] - mean + mean * (pulls[a] - average) / 2);
      }
    }
    point.gradient.assign(size(), 0);
    add_cross(rows(), columns_.data.data(), cols(), residuals.columns(0, links()).data(), links(),
              point.gradient.data(), cols());
  }

 private:
  Index rows() const { return problem_.design.rows(); }
  Index cols() const { return problem_.design.cols(); }
  Index links() const { return problem_.y.cols(); }
  Index size() const { return cols() * links(); }

  // Turns a row's links into its means, and returns its log-likelihood.
  double to_means(Matrix<double>& values, Index i) const {
    double observed = 0;
    double largest = 0;
    for (Index a = 0; a < links(); ++a) {
      values(i, a) += problem_.offset[i];
      observed += problem_.y[a][i] * values(i, a);
      largest = std::max(largest, values(i, a));
    }
    if (problem_.counts) return observed - (values(i, 0) = std::exp(values(i, 0)));
    double total = std::exp(-largest);
    for (Index a = 0; a < links(); ++a) total += values(i, a) = std::exp(values(i, a) - largest);
    for (Index a = 0; a < links(); ++a) values(i, a) /= total;
    return observed - largest - std::log(total);
  }

  Matrix<double> information(const Matrix<double>& means) const {
    Matrix<double> whole(size(), size());
    Vector scales(rows());
    for (Index b = 0; b < links(); ++b) {
      for (Index a = 0; a <= b; ++a) {
        for (Index i = 0; i < rows(); ++i) {
          const double other = a != b ? means(i, b) : problem_.counts ? 1 : 1 - means(i, a);
          scales[i] = std::sqrt(weights_[i] * means(i, a) * other);
        }
        const Matrix<double> part =
            linear::cross_product({columns_, Vector(cols()), scales.data()}, executor_);
        for (Index j = 0; j < cols(); ++j) {
          for (Index k = 0; k < cols(); ++k) {
            whole(a * cols() + k, b * cols() + j) =
                (a == b ? 1 : -1) * part(std::min(j, k), std::max(j, k));
          }
        }
      }
    }
    return whole;
  }

  // Column a * links + b has each row's covariance of its estimated links a and b.
  Matrix<double> link_covariances(const Point& point) const {
    const Matrix<double> root = linear::invert_upper(point.factor, size(), executor_);
    Matrix<double> covariances(rows(), links() * links());
    const linear::CentredDesign design{columns_, Vector(cols()), ones_.data()};
    const auto cost = static_cast<double>(rows() * size() * size());
    linear::for_each_block(design, cost, executor_, [&](Index, Index first, Index count, auto& x) {
      constexpr Index kPanel = 12;
      const auto block = x.columns(0, cols());
      Matrix<double> images(count, kPanel * links());
      for (Index from = 0; from < size(); from += kPanel) {
        const Index width = std::min(kPanel, size() - from);
        std::fill_n(images.col(0), images.stride() * images.cols(), 0.0);
        for (Index a = 0; a < links() && a * cols() < from + width; ++a) {
          add_product(count, block.data(), std::min(cols(), from + width - a * cols()),
                      root.col(from) + a * cols(), root.stride(), width, images.col(a * kPanel),
                      images.stride());
        }
        for (Index pair = 0; pair < covariances.cols(); ++pair) {
          double* out = covariances.col(pair) + first;
          for (Index j = 0; j < width; ++j) {
            const double* left = images.col(pair / links() * kPanel + j);
            const double* right = images.col(pair % links() * kPanel + j);
            for (Index i = 0; i < count; ++i) out[i] += left[i] * right[i];
          }
        }
      }
    });
    return covariances;
  }

  const FirthProblem& problem_;
  Executor& executor_;
  Vector ones_;
  Vector weights_;
  Matrix<double> basis_;
  Columns columns_;
};

// A step, and the fall of the gradient along it.
struct Secant {
  Vector step;
  Vector fall;
};

// L-BFGS from the inverse of the information. Scoring alone ignores the penalty's curvature, which
// in a rare level is as large as the likelihood's, and then it swings back and forth.
Vector ascent_step(const Point& point, const std::deque<Secant>& secants) {
  Vector step = point.gradient;
  Vector shares(secants.size());
  for (Index k = length(secants) - 1; k >= 0; --k) {
    shares[k] = dot(secants[k].step, step) / dot(secants[k].step, secants[k].fall);
    add_scaled(-shares[k], secants[k].fall, step);
  }
  linear::solve_transposed(point.factor, step);
  linear::solve_upper(point.factor, step);
  for (Index k = 0; k < length(secants); ++k) {
    const double back = dot(secants[k].fall, step) / dot(secants[k].step, secants[k].fall);
    add_scaled(shares[k] - back, secants[k].step, step);
  }
  return step;
}

// Climbs from `point`, and returns whether it reached the top.
bool climb(const Objective& objective, Point& point) {
  std::deque<Secant> secants;
  objective.differentiate(point);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    Vector step = ascent_step(point, secants);
    const double promise = dot(step, point.gradient);
    if (promise < kTolerance) return true;
    Point next;
    for (int halving = 0;; ++halving) {
      if (halving == kMaxHalvings) return false;
      Vector coefficients = point.coefficients;
      add_scaled(1, step, coefficients);
      next = objective.evaluate(std::move(coefficients));
      if (next.objective >= point.objective - 1e-11 * (1 + std::abs(point.objective))) break;
      for (double& value : step) value /= 2;
    }
    objective.differentiate(next);
    Secant secant{std::move(step), point.gradient};
    add_scaled(-1, next.gradient, secant.fall);
    // Over a long step the information itself changes, and what came before says little.
    if (promise > 1 || !(dot(secant.step, secant.fall) > 0)) {
      secants.clear();
    } else {
      secants.push_back(std::move(secant));
      if (length(secants) > kMemory) secants.pop_front();
    }
    point = std::move(next);
  }
  return false;
}

// Each run of upper.cols() entries of `values` is replaced by `upper` times it.
void times_each_run(const Matrix<double>& upper, double* values, Index count) {
  const Index size = upper.cols();
  for (double* run = values; run < values + count; run += size) {
    for (Index j = 0; j < size; ++j) {
      add_scaled(j, run[j], upper.col(j), run);
      run[j] *= upper(j, j);
    }
  }
}

}  // namespace

FirthEstimate maximize_firth(const FirthProblem& problem, Vector start, Executor& executor) {
  const Index size = length(start);
  Matrix<double> factor = linear::cross_product(problem.design, executor);
  linear::cholesky(factor, factor.cols(), executor);
  const Matrix<double> root = linear::invert_upper(factor, factor.cols(), executor);
  const Objective objective(problem, root, executor);
  times_each_run(factor, start.data(), size);
  Point point = objective.evaluate(std::move(start));
  if (!std::isfinite(point.objective)) point = objective.evaluate(Vector(size));
  if (point.factor.cols() < size) throw Error("The likelihood overflows.");

  FirthEstimate estimate;
  estimate.converged = std::isfinite(point.objective) && climb(objective, point);
  estimate.coefficients = std::move(point.coefficients);
  times_each_run(root, estimate.coefficients.data(), size);
  estimate.root = linear::invert_upper(point.factor, size, executor);
  for (Index j = 0; j < size; ++j) times_each_run(root, estimate.root.col(j), size);
  return estimate;
}

}  // namespace honestfit::inference
