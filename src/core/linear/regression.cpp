#include "core/linear/regression.h"

#include <cmath>

#include "core/linalg/centring.h"
#include "core/linalg/products.h"
#include "core/linear/least_squares.h"
#include "core/linear/triangular.h"

namespace honestfit::linear {
namespace {

// Upper triangular `root` times each run of root.rows() entries of `values`, in place.
void times_root(const Matrix<double>& root, double* values, Index count) {
  const Index rank = root.rows();
  const std::vector<const double*> columns = root.columns(0, rank);
  for (Index first = 0; first < count; first += rank) {
    const Vector run(values + first, values + first + rank);
    std::fill_n(values + first, rank, 0.0);
    add_product(rank, columns.data(), rank, run.data(), 0, 1, values + first, 0);
  }
}

// Newton's method runs on an orthonormal basis of the design, X times `root`, where the design's
// own conditioning cannot harm it.
void fit_by_likelihood(const CentredDesign& design, const Matrix<double>& root,
                       const loss::Loss& loss, bool intercept, Regression& fit,
                       Executor& executor) {
  const Index rank = design.cols();
  const Matrix<double> basis = times_upper(design, root, executor);
  const Columns z{design.rows(), basis.columns(0, rank)};
  Estimate estimate = fit_null_model(loss, intercept, executor);
  fit.null_deviance = estimate.deviance * loss.total_weight();
  executor.checkpoint();
  Vector start(rank * loss.responses());
  for (Index k = 0; k < length(estimate.coefficients); ++k) {
    start[k * rank] = estimate.coefficients[k] / root(0, 0);
  }
  estimate.coefficients = std::move(start);
  evaluate(z, loss, estimate, executor);
  estimate = maximize_likelihood(z, loss, std::move(estimate), executor);
  if (!std::isfinite(estimate.deviance)) {
    throw Error("The likelihood overflows. Is the offset on the scale of the linear predictor?");
  }
  fit.deviance = estimate.deviance * loss.total_weight();
  fit.converged = estimate.converged;
  fit.separated = estimate.separated;
  fit.coefficients = estimate.coefficients;
  const Index size = length(fit.coefficients);
  times_root(root, fit.coefficients.data(), size);

  Matrix<double> r = information(z, loss, estimate.means, executor);
  cholesky(r, size, executor);
  fit.root = invert_upper(r, size, executor);
  executor.for_each(size, static_cast<double>(size * size * rank), [&](Index j, int) {
    times_root(root, fit.root.col(j), size);
    standardize(size, fit.root.col(j), 0, 1 / std::sqrt(loss.total_weight()), fit.root.col(j));
  });
}

// A copy of the columns, centred within the groups that a loss cannot tell apart. What rounding
// leaves of a column that is constant in each is made zero. Fills in their overall `means`.
Matrix<double> centre_in_groups(const Columns& x, const loss::Loss& loss, Vector& means,
                                Executor& executor) {
  const Indices rows = all_rows(x.rows);
  const Indices groups = loss.groups();
  const double* shares = loss.weights().data();
  Matrix<double> centred(x.rows, x.cols());
  executor.for_each(x.cols(), 10 * static_cast<double>(x.rows * x.cols()), [&](Index j, int) {
    double* column = centred.col(j);
    means[j] = centre_rows(x[j], rows, shares, column);
    centre_within(groups, shares, column);
    const double squares = weighted_sums(x.rows, shares, column).second;
    if (std::sqrt(squares) <= negligible_length(0, means[j], 1)) std::fill_n(column, x.rows, 0.0);
  });
  return centred;
}

// Least squares finds the columns to keep. With a `loss`, the likelihood then takes over.
Regression fit_columns(const Columns& x, const loss::Outcome& outcome, const loss::Loss* loss,
                       bool intercept, Executor& executor) {
  const Index n = x.rows;
  const Vector ones(n, 1.0);
  Vector scales = outcome.weights;
  for (double& scale : scales) scale = std::sqrt(scale);
  const double total_weight = dot(outcome.weights, ones);
  // The column of ones stays in the design, so a centre need only be near the mean.
  const auto centre_of = [&](const double* column) {
    if (!intercept) return 0.0;
    const bool is_constant =
        std::all_of(column, column + n, [column](double value) { return value == column[0]; });
    return is_constant ? column[0] : dot(n, column, outcome.weights.data()) / total_weight;
  };

  Vector centres(x.cols());
  Indices is_zero(x.cols());
  executor.for_each(x.cols(), static_cast<double>(n * x.cols()), [&](Index j, int) {
    centres[j] = centre_of(x[j]);
    is_zero[j] = std::all_of(x[j], x[j] + n, [&](double v) { return v == centres[j]; }) ? 1 : 0;
  });
  CentredDesign design{{n, {}}, {}, scales.data()};
  Indices positions;
  for (int j = intercept ? 0 : 1; j <= x.cols(); ++j) {
    if (j > 0 && is_zero[j - 1] != 0) continue;
    design.append(j == 0 ? ones.data() : x[j - 1], j == 0 ? 0 : centres[j - 1]);
    positions.push_back(j);
  }
  Vector target = outcome.least_squares_target();
  const double target_centre = centre_of(target.data());
  design.append(target.data(), target_centre);
  LeastSquares squares = solve_least_squares(design, executor);

  Regression fit;
  CentredDesign kept = design.select(squares.kept);
  for (const int j : squares.kept) fit.kept.push_back(positions[j]);
  fit.centres = kept.centres;
  if (loss == nullptr) {
    fit.coefficients = std::move(squares.coefficients);
    if (intercept) fit.coefficients[0] += target_centre;
    fit.root = std::move(squares.root);
    fit.deviance = squares.rss;
    for (Index i = 0; i < n; ++i) target[i] = (target[i] - target_centre) * scales[i];
    fit.null_deviance = dot(target, target);
  } else {
    kept.row_scales = ones.data();
    fit_by_likelihood(kept, squares.root, *loss, intercept, fit, executor);
  }
  for (Index k = 0; intercept && k < outcome.responses; ++k) {
    double* coefficients = &fit.coefficients[k * kept.cols()];
    coefficients[0] -= dot(kept.cols(), fit.centres.data(), coefficients);
  }
  return fit;
}

}  // namespace

Regression fit_regression(const Columns& x, const loss::Outcome& outcome, bool intercept,
                          Executor& executor) {
  const loss::Family& family = *outcome.family;
  if (family.is_least_squares()) return fit_columns(x, outcome, nullptr, intercept, executor);
  const std::unique_ptr<loss::Loss> loss = outcome.loss(all_rows(x.rows), loss::Use::fit);
  if (!family.compares_rows()) return fit_columns(x, outcome, loss.get(), intercept, executor);
  Vector means(x.cols());
  const Matrix<double> centred = centre_in_groups(x, *loss, means, executor);
  Regression fit =
      fit_columns({x.rows, centred.columns(0, x.cols())}, outcome, loss.get(), false, executor);
  for (Index k = 0; k < length(fit.kept); ++k) fit.centres[k] = means[fit.kept[k] - 1];
  return fit;
}

}  // namespace honestfit::linear
