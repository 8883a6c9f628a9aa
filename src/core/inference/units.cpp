#include "core/inference/units.h"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <numeric>

#include "core/linalg/elementwise.h"

namespace honestfit::inference {
namespace {

// A direction whose leverage is within this of 1 has no residual.
constexpr double kLonely = 1e-6;

// Writes the principal axes of one unit's rows, of which there are at most as many as columns.
void rotate_unit(const WhitenedRows& rows, const Indices& members, Index first, Units& units) {
  const Index p = units.cols();
  const bool has_shifts = !rows.shifts.empty();
  Eigen::MatrixXd part(length(members), p);
  Eigen::MatrixXd carried(length(members), 2);
  for (Index i = 0; i < length(members); ++i) {
    carried.row(i) << rows.residuals[members[i]], has_shifts ? rows.shifts[members[i]] : 0;
  }
  for (Index j = 0; j < p; ++j) {
    for (Index i = 0; i < length(members); ++i) part(i, j) = rows.basis(members[i], j);
  }
  const bool is_tall = length(members) > p;
  if (!is_tall) part.transposeInPlace();
  const Eigen::MatrixXd gram = part.transpose() * part;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(gram);
  if (is_tall) carried = (part.transpose() * carried).eval();
  carried = (solver.eigenvectors().transpose() * carried).eval();
  const Eigen::MatrixXd axes =
      is_tall ? solver.eigenvectors() : Eigen::MatrixXd(part * solver.eigenvectors());
  for (Index i = 0; i < gram.rows(); ++i) {
    const double size = is_tall ? std::sqrt(std::max(solver.eigenvalues()[i], 1e-16)) : 1;
    units.residuals[first + i] = carried(i, 0) / size;
    units.shifts[first + i] = carried(i, 1) / size;
    for (Index j = 0; j < p; ++j) units.basis(first + i, j) = axes(j, i) * size;
  }
}

void measure_leverages(Units& units) {
  const auto add_square = [](auto& out, const auto& sum, const auto& x)
                              HONESTFIT_LAMBDA { out = sum + x * x; };
  Vector leverages(units.rows());
  for (Index j = 0; j < units.cols(); ++j) {
    simd::transform(units.rows(), add_square, leverages.data(), leverages.data(),
                    units.basis.col(j));
  }
  for (Index g = 0; g < units.count(); ++g) {
    units.scales.push_back(1 / std::sqrt(units.copies[g]));
    for (int i = units.start[g]; i < units.start[g + 1]; ++i) {
      const double spare = 1 - leverages[i] / units.copies[g];
      units.inflation.push_back(spare < kLonely ? 0 : 1 / std::sqrt(spare));
      if (spare < kLonely) units.lonely.push_back(i);
    }
  }
}

}  // namespace

Units orthogonal_units(WhitenedRows rows, Executor& executor) {
  const Index p = rows.basis.cols();
  Units units{{}, {}, {}, Indices(rows.copies.size() + 1), std::move(rows.copies), {}, {}, {}};
  std::iota(units.start.begin(), units.start.end(), 0);
  if (std::equal(rows.unit.begin(), rows.unit.end(), units.start.begin(), units.start.end() - 1)) {
    units.basis = std::move(rows.basis);
    units.residuals = std::move(rows.residuals);
  } else {
    std::vector<Indices> members(units.count());
    for (int i = 0; i < length(rows.unit); ++i) members.at(rows.unit[i]).push_back(i);
    for (Index g = 0; g < units.count(); ++g) {
      units.start[g + 1] = units.start[g] + static_cast<int>(std::min(length(members[g]), p));
    }
    units.basis = Matrix<double>(units.start.back(), p);
    units.residuals.resize(units.start.back());
    units.shifts.resize(units.start.back());
    executor.for_each(units.count(), static_cast<double>(length(rows.unit) * p * p),
                      [&](Index g, int) {
                        if (!members[g].empty())
                          rotate_unit(rows, members[g], units.start[g], units);
                      });
  }
  measure_leverages(units);
  return units;
}

void sum_by_unit(const Units& units, const double* left, const double* right, double* sums) {
  if (units.count() == units.rows()) {
    const auto product = [](auto& out, const auto& a, const auto& b, const auto& scale)
                             HONESTFIT_LAMBDA { out = a * b * scale; };
    simd::transform(units.rows(), product, sums, left, right, units.scales.data());
    return;
  }
  for (Index g = 0; g < units.count(); ++g) {
    const Index first = units.start[g];
    sums[g] = units.scales[g] *
              std::inner_product(left + first, left + units.start[g + 1], right + first, 0.0);
  }
}

Matrix<double> basis_by_unit(const Units& units, const double* weights) {
  Matrix<double> sums(units.count(), units.cols());
  for (Index j = 0; j < units.cols(); ++j)
    sum_by_unit(units, weights, units.basis.col(j), sums.col(j));
  return sums;
}

}  // namespace honestfit::inference
