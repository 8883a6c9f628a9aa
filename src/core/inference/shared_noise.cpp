#include "core/inference/shared_noise.h"

#include <cmath>

#include "core/linalg/products.h"

namespace honestfit::inference {
namespace {

constexpr Index kFewUnits = 100;
constexpr Index kUnitsPerColumn = 5;
constexpr double kMostWork = 1e11;
constexpr double kLargestRatio = 1e6;

// out += scale * left * right'.
void add_outer(const Matrix<double>& left, const Matrix<double>& right, double scale,
               Matrix<double>& out) {
  Matrix<double> turned(right.cols(), right.rows());
  for (Index j = 0; j < right.cols(); ++j) {
    for (Index i = 0; i < right.rows(); ++i) turned(j, i) = scale * right(i, j);
  }
  add_product(left.rows(), left.columns(0, left.cols()).data(), left.cols(), turned.col(0),
              turned.stride(), turned.cols(), out.col(0), out.stride());
}

// diag(diagonal) - left * right': by unit, the products of two vectors' residuals.
Matrix<double> residual_products(const Vector& diagonal, const Matrix<double>& left,
                                 const Matrix<double>& right) {
  Matrix<double> products(length(diagonal), length(diagonal));
  for (Index g = 0; g < length(diagonal); ++g) products(g, g) = diagonal[g];
  add_outer(left, right, -1, products);
  return products;
}

// The trace, and the sum of the squared entries.
std::pair<double, double> trace_and_size(const Matrix<double>& square) {
  std::pair<double, double> sums{0, 0};
  for (Index j = 0; j < square.cols(); ++j) {
    sums.first += square(j, j);
    sums.second += dot(square.rows(), square.col(j), square.col(j));
  }
  return sums;
}

}  // namespace

Totals total_rows(const WhitenedRows& rows) {
  const Vector zeros(rows.shifts.empty() ? 0 : rows.copies.size());
  Totals totals{rows.observations, dot(rows.residuals, rows.residuals), zeros, zeros};
  for (Index i = 0; i < length(rows.shifts); ++i) {
    totals.squared_shifts.at(rows.unit[i]) += rows.shifts[i] * rows.shifts[i];
    totals.shifted_residuals[rows.unit[i]] += rows.shifts[i] * rows.residuals[i];
  }
  return totals;
}

SharedNoise::SharedNoise(const Units& units, const Totals& totals, Index contrasts)
    : units_(units) {
  const auto groups = static_cast<double>(units.count());
  const double work =
      groups * groups * static_cast<double>((units.count() + 2 * units.cols()) * contrasts);
  if (totals.squared_shifts.empty() || units.shifts.empty() || work > kMostWork ||
      units.count() > std::max(kFewUnits, kUnitsPerColumn * units.cols())) {
    return;
  }
  // With S the residual products of the shifts, the rows' variance v and the shifts' variance t,
  // the squared residuals have mean v (n - p) + t trace(S), and their squared sums by unit have
  // mean v trace(S) + t ||S||^2.
  shifted_basis_ = basis_by_unit(units, units.shifts.data());
  const auto [trace, size] =
      trace_and_size(residual_products(totals.squared_shifts, shifted_basis_, shifted_basis_));
  // The columns absorb every shift if the groups are among them.
  if (size < 1e-12 * dot(totals.squared_shifts, totals.squared_shifts)) return;
  const double by_unit = dot(totals.shifted_residuals, totals.shifted_residuals);
  const double own = size * totals.squared_residuals - trace * by_unit;
  const double shared =
      static_cast<double>(totals.rows - units.cols()) * by_unit - trace * totals.squared_residuals;
  if (shared > 0) ratio_ = shared / std::max(own, shared / kLargestRatio);
}

std::pair<double, double> SharedNoise::bias_and_df(const double* weights) const {
  if (ratio_ == 0) return {1, INFINITY};
  Vector plain(units_.rows());
  for (Index i = 0; i < units_.rows(); ++i) {
    if (units_.inflation[i] > 0) plain[i] = weights[i] / units_.inflation[i];
  }
  Vector sums(units_.count());
  sum_by_unit(units_, plain.data(), units_.shifts.data(), sums.data());
  const double truth = dot(plain, plain) + ratio_ * dot(sums, sums);

  const Matrix<double> weighted_basis = basis_by_unit(units_, weights);
  sum_by_unit(units_, weights, units_.shifts.data(), sums.data());
  const Matrix<double> with_shifts = residual_products(sums, weighted_basis, shifted_basis_);
  sum_by_unit(units_, weights, weights, sums.data());
  Matrix<double> form = residual_products(sums, weighted_basis, weighted_basis);
  add_outer(with_shifts, with_shifts, ratio_, form);
  const auto [trace, size] = trace_and_size(form);
  if (!(truth > 0 && trace > 0)) return {1, INFINITY};
  return {trace / truth, trace * trace / size};
}

}  // namespace honestfit::inference
