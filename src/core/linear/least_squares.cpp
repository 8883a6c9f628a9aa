#include "core/linear/least_squares.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "core/linalg/products.h"
#include "core/linear/triangular.h"

namespace honestfit::linear {
namespace {

// A column is aliased if earlier ones explain all but this share of its spread (`lm`'s tolerance),
// or all but the rounding in its uncentred values.
constexpr double kAliasTolerance = 1e-7;
constexpr double kRounding = 1e-13;

// The normal equations lose a digit of the standard errors for each digit of variance inflation.
constexpr double kLargestInflation = 1e4;
// Below this many rows QR costs next to nothing.
constexpr Index kFewRows = 512;

double total_weight(const CentredDesign& design) {
  return dot(design.rows(), design.row_scales, design.row_scales);
}

LeastSquares solve_by_qr(const CentredDesign& design, Executor& executor) {
  const Index p = design.cols() - 1;
  const double weight = total_weight(design);
  Matrix<double> r = compress_rows(design, executor);
  Vector negligible(p);
  for (Index j = 0; j < p; ++j) {
    negligible[j] = negligible_length(dot(r.rows(), r.col(j), r.col(j)), design.centres[j], weight);
  }
  LeastSquares fit;
  fit.kept = factor_in_order(r, negligible, executor);
  const Index rank = length(fit.kept);
  fit.coefficients.assign(r.col(p), r.col(p) + rank);
  solve_upper(r, fit.coefficients);
  fit.root = invert_upper(r, rank, executor);
  fit.rss = dot(r.rows() - rank, r.col(p) + rank, r.col(p) + rank);
  return fit;
}

// One step of iterative refinement, which wins back the digits that squaring the design lost.
void refine(const CentredDesign& design, const Matrix<double>& r, LeastSquares& fit,
            Executor& executor) {
  const Index p = design.cols() - 1;
  Vector negated = fit.coefficients;
  for (double& value : negated) value = -value;
  Matrix<double> sums(p + 1, chunk_count(design));
  for_each_block(design, static_cast<double>(design.rows() * p), executor,
                 [&](Index chunk, Index, Index count, Matrix<double>& block) {
                   const std::vector<const double*> columns = block.columns(0, p + 1);
                   add_product(count, columns.data(), p, negated.data(), 0, 1, block.col(p), 0);
                   add_cross(count, columns.data(), p + 1, &columns[p], 1, sums.col(chunk), 0);
                 });
  Vector step(p);
  for (Index chunk = 0; chunk < sums.cols(); ++chunk) {
    add_scaled(p, 1, sums.col(chunk), step.data());
    fit.rss += sums(p, chunk);
  }
  solve_transposed(r, step);
  fit.rss = std::max(fit.rss - dot(step, step), 0.0);
  solve_upper(r, step);
  add_scaled(1, step, fit.coefficients);
}

// Several times faster than QR. It declines a design that is not well conditioned.
std::optional<LeastSquares> solve_normal_equations(const CentredDesign& design,
                                                   Executor& executor) {
  const Index p = design.cols() - 1;
  const double weight = total_weight(design);
  Matrix<double> r = cross_product(design, executor);
  Vector squares(p);
  for (Index j = 0; j < p; ++j) squares[j] = r(j, j);
  cholesky(r, p, executor);
  LeastSquares fit;
  fit.root = invert_upper(r, p, executor);
  Vector variances(p);
  for (Index j = 0; j < p; ++j) {
    for (Index i = 0; i <= j; ++i) variances[i] += fit.root(i, j) * fit.root(i, j);
  }
  for (Index j = 0; j < p; ++j) {
    const bool is_sound = variances[j] * squares[j] < kLargestInflation &&
                          r(j, j) > negligible_length(squares[j], design.centres[j], weight);
    if (!is_sound || squares[j] == 0) return std::nullopt;
  }
  fit.kept.resize(p);
  std::iota(fit.kept.begin(), fit.kept.end(), 0);
  fit.coefficients.assign(r.col(p), r.col(p) + p);
  solve_transposed(r, fit.coefficients);
  solve_upper(r, fit.coefficients);
  refine(design, r, fit, executor);
  return fit;
}

}  // namespace

double negligible_length(double squares, double centre, double total_weight) {
  return std::max(kAliasTolerance * std::sqrt(squares),
                  kRounding * std::abs(centre) * std::sqrt(total_weight));
}

LeastSquares solve_least_squares(const CentredDesign& design, Executor& executor) {
  if (design.rows() > std::max(kFewRows, design.cols())) {
    if (auto fit = solve_normal_equations(design, executor)) return std::move(*fit);
  }
  return solve_by_qr(design, executor);
}

}  // namespace honestfit::linear
