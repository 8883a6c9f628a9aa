#include "core/inference/sandwich.h"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <numeric>

#include "core/linalg/products.h"
#include "core/linear/centred_design.h"

namespace honestfit::inference {
namespace {

constexpr Index kPanel = 24;
// A direction whose leverage is within this of 1 has no residual.
constexpr double kLonely = 1e-6;
constexpr double kAmpleDf = 300;
constexpr double kTightBound = 0.97;
constexpr double kCheapWork = 2e6;

// Rows that are sorted by unit and orthogonal within each, so that CR2's matrix is diagonal.
struct Units {
  Matrix<double> basis;
  Vector residuals;
  // Unit g has the rows from start[g] up to start[g + 1].
  Indices start;
  Vector copies;
  // By row, 1 - leverage for one copy; 0 for a lonely row.
  Vector spare;

  Index count() const { return length(copies); }
  Index rows() const { return basis.rows(); }
  Index cols() const { return basis.cols(); }
};

// Writes the principal axes of one unit's rows, of which there are at most as many as columns.
void rotate_unit(const WhitenedRows& rows, const Indices& members, Index first, Units& units) {
  const Index p = units.cols();
  Eigen::MatrixXd part(length(members), p);
  Eigen::VectorXd residuals(length(members));
  for (Index i = 0; i < length(members); ++i) residuals[i] = rows.residuals[members[i]];
  for (Index j = 0; j < p; ++j) {
    for (Index i = 0; i < length(members); ++i) part(i, j) = rows.basis(members[i], j);
  }
  const bool is_tall = length(members) > p;
  if (!is_tall) part.transposeInPlace();
  const Eigen::MatrixXd gram = part.transpose() * part;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(gram);
  if (is_tall) residuals = (part.transpose() * residuals).eval();
  for (Index i = 0; i < gram.rows(); ++i) {
    Eigen::VectorXd axis = solver.eigenvectors().col(i);
    double residual = axis.dot(residuals);
    if (is_tall) {
      const double size = std::sqrt(std::max(solver.eigenvalues()[i], 1e-30));
      axis *= size;
      residual /= size;
    } else {
      axis = (part * axis).eval();
    }
    units.residuals[first + i] = residual;
    for (Index j = 0; j < p; ++j) units.basis(first + i, j) = axis[j];
  }
}

Units orthogonal_units(WhitenedRows rows, Executor& executor) {
  const Index p = rows.basis.cols();
  Units units{{}, {}, Indices(rows.copies.size() + 1), std::move(rows.copies), {}};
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
    executor.for_each(units.count(), static_cast<double>(length(rows.unit) * p * p),
                      [&](Index g, int) {
                        if (!members[g].empty())
                          rotate_unit(rows, members[g], units.start[g], units);
                      });
  }
  units.spare.resize(units.rows());
  for (Index j = 0; j < p; ++j) {
    const double* column = units.basis.col(j);
    for (Index i = 0; i < units.rows(); ++i) units.spare[i] += column[i] * column[i];
  }
  for (Index g = 0; g < units.count(); ++g) {
    for (Index i = units.start[g]; i < units.start[g + 1]; ++i) {
      const double spare = 1 - units.spare[i] / units.copies[g];
      units.spare[i] = spare < kLonely ? 0 : spare;
    }
  }
  return units;
}

// Under the working model the variance estimate is a quadratic form with a matrix M of units by
// units, and the degrees of freedom are trace(M)^2 / ||M||^2.
struct Form {
  double trace = 0;
  // The diagonal's part of ||M||^2, which is a lower bound, and an upper bound.
  double diagonal = 0;
  double bound = 0;
  // What ||M||^2 has beside the squared norm of `overlap()`.
  double own = 0;
};

// Turns a contrast's weights on the rows into the adjusted ones, eta / sqrt(1 - h), in place.
Form adjust_weights(const Units& units, const Vector& inflation, double* weights, Index contrast,
                    Sandwich& result) {
  Form form;
  double variance = 0;
  double lonely = 0;
  double* scores = result.scores.col(contrast);
  for (Index g = 0; g < units.count(); ++g) {
    double plain = 0;
    double adjusted = 0;
    double score = 0;
    for (Index i = units.start[g]; i < units.start[g + 1]; ++i) {
      (inflation[i] > 0 ? plain : lonely) += weights[i] * weights[i];
      weights[i] *= inflation[i];
      adjusted += weights[i] * weights[i];
      score += weights[i] * units.residuals[i];
    }
    const double copies = units.copies[g];
    const double share = copies == 1 ? 1 : 1 / copies;
    scores[g] = copies == 1 ? score : score * std::sqrt(share);
    variance += scores[g] * scores[g];
    form.trace += plain;
    form.diagonal += share * plain * plain;
    form.bound += share * plain * adjusted;
    form.own += share * adjusted * (2 * plain - adjusted);
  }
  result.variance[contrast] = variance;
  result.lonely[contrast] = lonely;
  return form;
}

// ||U'U||^2, where a unit's row of U is its rows of the basis, summed with the adjusted weights.
double overlap(const Units& units, const double* weights, Executor& executor) {
  const Index p = units.cols();
  Vector scales(units.count());
  for (Index g = 0; g < units.count(); ++g) scales[g] = 1 / std::sqrt(units.copies[g]);
  const bool has_single_rows = units.count() == units.rows();
  Matrix<double> sums(units.count(), has_single_rows ? 0 : p);
  if (has_single_rows) multiply(units.count(), weights, scales.data(), scales.data());
  for (Index j = 0; j < sums.cols(); ++j) {
    for (Index g = 0; g < units.count(); ++g) {
      for (Index i = units.start[g]; i < units.start[g + 1]; ++i) {
        sums(g, j) += weights[i] * units.basis(i, j);
      }
    }
  }
  const Columns columns{units.count(), (has_single_rows ? units.basis : sums).columns(0, p)};
  const Matrix<double> gram = linear::cross_product({columns, Vector(p), scales.data()}, executor);
  double total = 0;
  for (Index j = 0; j < p; ++j) {
    total += 2 * dot(j, gram.col(j), gram.col(j)) + gram(j, j) * gram(j, j);
  }
  return total;
}

// The same for many contrasts of single rows: the sums of a[i] a[j] H[i, j]^2, where `a` are the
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
  executor.for_each(count, static_cast<double>(count * units.count() * p * p),
                    [&](Index k, int) { totals[k] = overlap(units, weights[k], executor); });
  return totals;
}

Vector degrees_of_freedom(const Units& units, const std::vector<Form>& forms,
                          const Matrix<double>& weights, Executor& executor) {
  const bool is_cheap =
      static_cast<double>(units.count() * units.cols() * units.cols()) < kCheapWork;
  Vector df(forms.size(), 1.0);
  Indices open;
  std::vector<const double*> open_weights;
  for (int k = 0; k < length(forms); ++k) {
    const Form& form = forms[k];
    if (!(form.bound > 0)) continue;
    df[k] = form.trace * form.trace / form.bound;
    if (is_cheap || (df[k] < kAmpleDf && form.diagonal < kTightBound * form.bound)) {
      open.push_back(k);
      open_weights.push_back(weights.col(k));
    }
  }
  const Vector shared = overlaps(units, open_weights, executor);
  for (Index at = 0; at < length(open); ++at) {
    const Form& form = forms[open[at]];
    // The two parts cancel where a leverage is near 1.
    const double size = std::min(std::max(form.own + shared[at], form.diagonal), form.bound);
    df[open[at]] = form.trace * form.trace / size;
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

Sandwich sandwich(WhitenedRows rows, const Matrix<double>& directions, Executor& executor) {
  const Units units = orthogonal_units(std::move(rows), executor);
  const Index n = units.rows();
  const Index p = units.cols();
  const Index count = directions.cols();
  Vector inflation = units.spare;
  for (double& value : inflation) value = value > 0 ? 1 / std::sqrt(value) : 0;

  Sandwich result{Vector(count), {}, Vector(count), Matrix<double>(units.count(), count)};
  Matrix<double> weights(n, count);
  std::vector<Form> forms(count);
  const auto cost = static_cast<double>(n * p * count);
  executor.for_each((count + kPanel - 1) / kPanel, cost, [&](Index panel, int) {
    const Index first = panel * kPanel;
    const Index width = std::min(kPanel, count - first);
    const Index skip = leading_zeros(directions, first, width);
    add_product(n, units.basis.columns(skip, p - skip).data(), p - skip,
                directions.col(first) + skip, directions.stride(), width, weights.col(first),
                weights.stride());
    for (Index k = first; k < first + width; ++k) {
      forms[k] = adjust_weights(units, inflation, weights.col(k), k, result);
    }
  });
  result.df = degrees_of_freedom(units, forms, weights, executor);
  return result;
}

}  // namespace honestfit::inference
