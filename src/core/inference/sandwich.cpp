#include "core/inference/sandwich.h"

#include <cmath>
#include <optional>
#include <tuple>

#include "core/inference/shared_noise.h"
#include "core/linalg/products.h"
#include "core/linear/centred_design.h"

namespace honestfit::inference {
namespace {

constexpr Index kPanel = 48;
constexpr double kAmpleDf = 300;
constexpr double kTightBound = 0.97;
constexpr double kCheapWork = 2e6;

// Turns a contrast's weights on the rows into the adjusted ones, eta / sqrt(1 - h), in place.
// `sums` is scratch, of three columns with a row for each unit.
Form adjust_weights(const Units& units, double* weights, Index contrast, Matrix<double>& sums,
                    Sandwich& result) {
  for (const int i : units.lonely) {
    result.lonely[contrast] += weights[i] * weights[i];
    weights[i] = 0;
  }
  double* plain = sums.col(0);
  double* adjusted = sums.col(1);
  double* scores = result.scores.cols() > 0 ? result.scores.col(contrast) : sums.col(2);
  const double trace = dot(units.rows(), weights, weights);
  sum_by_unit(units, weights, weights, plain);
  multiply(units.rows(), weights, units.inflation.data(), weights);
  sum_by_unit(units, weights, weights, adjusted);
  sum_by_unit(units, weights, units.residuals.data(), scores);
  const Index count = units.count();
  result.variance[contrast] = dot(count, scores, scores);
  const double bound = dot(count, plain, adjusted);
  return {trace, dot(count, plain, plain), bound, 2 * bound - dot(count, adjusted, adjusted)};
}

// The upper triangle of U'U.
Matrix<double> overlap(const Units& units, const double* weights, Executor& executor) {
  const Index p = units.cols();
  Vector scales(units.count(), 1.0);
  const bool has_single_rows = units.count() == units.rows();
  if (has_single_rows) multiply(units.count(), weights, units.scales.data(), scales.data());
  const Matrix<double> sums = has_single_rows ? Matrix<double>() : basis_by_unit(units, weights);
  const Columns columns{units.count(), (has_single_rows ? units.basis : sums).columns(0, p)};
  return linear::cross_product({columns, Vector(p), scales.data()}, executor);
}

double squared_norm(const Matrix<double>& gram) {
  double total = 0;
  for (Index j = 0; j < gram.cols(); ++j) {
    total += 2 * dot(j, gram.col(j), gram.col(j)) + gram(j, j) * gram(j, j);
  }
  return total;
}

// ||U'U||^2 for many contrasts of single rows: the sums of a[i] a[j] H[i, j]^2, where `a` are the
// squared adjusted weights over the copies and H is the hat matrix.
Vector overlaps_by_hat(const Units& units, const std::vector<const double*>& weights,
                       Executor& executor) {
  const Index n = units.rows();
  const Index p = units.cols();
  const Index count = length(weights);
  Matrix<double> a(n, count);
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < n; ++i) a(i, k) = weights[k][i] * weights[k][i] / units.copies[i];
  }
  const auto basis = units.basis.columns(0, p);
  const auto squares = a.columns(0, count);
  Matrix<double> sums(n, count);
  const auto cost = static_cast<double>(n * n * (p + count));
  executor.for_each((n + kPanel - 1) / kPanel, cost, [&](Index panel, int) {
    const Index first = panel * kPanel;
    const Index width = std::min(kPanel, n - first);
    Matrix<double> part(p, width);
    for (Index j = 0; j < p; ++j) {
      for (Index i = 0; i < width; ++i) part(j, i) = units.basis(first + i, j);
    }
    Matrix<double> hat(n, width);
    add_product(n, basis.data(), p, part.col(0), part.stride(), width, hat.col(0), hat.stride());
    for (Index i = 0; i < width; ++i) multiply(n, hat.col(i), hat.col(i), hat.col(i));
    add_cross(n, hat.columns(0, width).data(), width, squares.data(), count, &sums(first, 0),
              sums.stride());
  });
  Vector totals(count);
  for (Index k = 0; k < count; ++k) totals[k] = dot(n, a.col(k), sums.col(k));
  return totals;
}

Vector overlaps(const Units& units, const std::vector<const double*>& weights, Executor& executor) {
  const Index count = length(weights);
  const Index p = units.cols();
  if (units.count() == units.rows() && 2 * units.rows() * (p + count) < count * p * p) {
    return overlaps_by_hat(units, weights, executor);
  }
  Vector totals(count);
  executor.for_each(count, static_cast<double>(count * units.count() * p * p), [&](Index k, int) {
    totals[k] = squared_norm(overlap(units, weights[k], executor));
  });
  return totals;
}

// Whether the degrees of freedom are worth more work than their lower bound.
bool needs_exact_df(double units, Index cols, const Form& form) {
  const double work = units * static_cast<double>(cols * cols);
  const bool is_loose =
      form.trace * form.trace < kAmpleDf * form.bound && form.diagonal < kTightBound * form.bound;
  return form.bound > 0 && (work < kCheapWork || is_loose);
}

double df_of(const Form& form, std::optional<double> overlap) {
  // The two parts cancel where a leverage is near 1.
  const double size =
      overlap ? std::min(std::max(form.own + *overlap, form.diagonal), form.bound) : form.bound;
  return size > 0 ? form.trace * form.trace / size : 1;
}

// `weights` are the adjusted ones of the contrasts that need exact values, and empty for the
// others.
Vector degrees_of_freedom(const Units& units, const std::vector<Form>& forms,
                          const std::vector<Vector>& weights, Executor& executor) {
  std::vector<const double*> exact;
  for (const Vector& own : weights) {
    if (!own.empty()) exact.push_back(own.data());
  }
  const Vector shared = overlaps(units, exact, executor);
  Vector df;
  for (Index k = 0, at = 0; k < length(forms); ++k) {
    df.push_back(df_of(forms[k], weights[k].empty() ? std::nullopt : std::optional(shared[at++])));
  }
  return df;
}

// A triangular root makes the directions start with zeros, which need no work.
Index leading_zeros(const Matrix<double>& directions, Index first, Index width) {
  Index zeros = directions.rows();
  for (Index k = first; k < first + width; ++k) {
    const double* column = directions.col(k);
    zeros = std::find_if(column, column + zeros, [](double v) { return v != 0; }) - column;
  }
  return zeros;
}

}  // namespace

Sandwich sandwich(WhitenedRows rows, const Matrix<double>& directions, bool with_scores,
                  Executor& executor) {
  const Totals totals = total_rows(rows);
  const Share share = rows.share;
  const Units units = orthogonal_units(std::move(rows), executor);
  const Index n = units.rows();
  const Index p = units.cols();
  const Index count = directions.cols();
  const SharedNoise noise(units, totals, count);
  Sandwich result;
  result.variance = result.lonely = result.shared_bias = result.shared_df = Vector(count);
  result.scores = Matrix<double>(units.count(), with_scores ? count : 0);
  result.overlaps.resize(share == Share::part_with_overlaps ? count : 0);
  std::vector<Form>& forms = result.forms;
  forms.resize(count);
  std::vector<Vector> exact(count);
  std::vector<Matrix<double>> scratch(executor.threads());
  const auto cost = static_cast<double>(n * p * count);
  executor.for_each((count + kPanel - 1) / kPanel, cost, [&](Index panel, int worker) {
    const Index first = panel * kPanel;
    const Index width = std::min(kPanel, count - first);
    const Index skip = leading_zeros(directions, first, width);
    Matrix<double>& weights = scratch[worker];
    weights.reserve(n, width);
    std::fill_n(weights.col(0), weights.stride() * width, 0.0);
    add_product(n, units.basis.columns(skip, p - skip).data(), p - skip,
                directions.col(first) + skip, directions.stride(), width, weights.col(0),
                weights.stride());
    Matrix<double> sums(units.count(), 3);
    for (Index k = first; k < first + width; ++k) {
      double* own = weights.col(k - first);
      forms[k] = adjust_weights(units, own, k, sums, result);
      if (share == Share::part_with_overlaps) result.overlaps[k] = overlap(units, own, executor);
      if (share == Share::whole &&
          needs_exact_df(static_cast<double>(units.count()), p, forms[k])) {
        exact[k].assign(own, own + n);
      }
      std::tie(result.shared_bias[k], result.shared_df[k]) = noise.bias_and_df(own);
    }
  });
  result.df = degrees_of_freedom(units, forms, exact, executor);
  return result;
}

Vector degrees_of_freedom(const std::vector<Form>& forms,
                          const std::vector<Matrix<double>>& overlaps, double units) {
  Vector df;
  for (Index k = 0; k < length(forms); ++k) {
    const bool is_exact =
        !overlaps.empty() && needs_exact_df(units, overlaps.at(k).cols(), forms[k]);
    df.push_back(
        df_of(forms[k], is_exact ? std::optional(squared_norm(overlaps[k])) : std::nullopt));
  }
  return df;
}

}  // namespace honestfit::inference
