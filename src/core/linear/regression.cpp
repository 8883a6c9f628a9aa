#include "core/linear/regression.h"

#include <cmath>
#include <numeric>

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
                       const Response& response, bool intercept, Regression& fit,
                       Executor& executor) {
  const Index rank = design.cols();
  const Matrix<double> basis = times_upper(design, root, executor);
  const Columns z{design.rows(), basis.columns(0, rank)};
  const Estimate null = fit_null_model(response, intercept, executor);
  executor.checkpoint();
  Vector start(rank * response.links);
  for (Index k = 0; k < length(null.coefficients); ++k) {
    start[k * rank] = null.coefficients[k] / root(0, 0);
  }
  const Estimate estimate =
      maximize_likelihood(z, response, evaluate(z, response, std::move(start), executor), executor);
  if (!std::isfinite(estimate.deviance)) {
    throw Error("The likelihood overflows. Is the offset on the scale of the linear predictor?");
  }
  fit.null_deviance = null.deviance;
  fit.deviance = std::max(estimate.deviance, 0.0);
  fit.converged = estimate.converged;
  fit.separated = estimate.separated;
  fit.coefficients = estimate.coefficients;
  const Index size = length(fit.coefficients);
  times_root(root, fit.coefficients.data(), size);

  Matrix<double> r = information(z, response, estimate.mean, executor);
  cholesky(r, size, executor);
  fit.root = invert_upper(r, size, executor);
  executor.for_each(size, static_cast<double>(size * size * rank),
                    [&](Index j, int) { times_root(root, fit.root.col(j), size); });
}

}  // namespace

Regression fit_regression(const Columns& x, const Response& response, bool intercept,
                          Executor& executor) {
  const Index n = x.rows;
  const Vector ones(n, 1.0);
  Vector scales = response.weights;
  for (double& scale : scales) scale = std::sqrt(scale);
  const double total_weight = dot(response.weights, ones);
  // The column of ones stays in the design, so a centre need only be near the mean.
  const auto centre_of = [&](const double* column) {
    if (!intercept) return 0.0;
    const bool is_constant =
        std::all_of(column, column + n, [column](double value) { return value == column[0]; });
    return is_constant ? column[0] : dot(n, column, response.weights.data()) / total_weight;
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
  Vector target = response.y;
  add_scaled(-1, response.offset, target);
  const double target_centre = centre_of(target.data());
  design.append(target.data(), target_centre);
  LeastSquares squares = solve_least_squares(design, executor);

  Regression fit;
  CentredDesign kept = design.select(squares.kept);
  for (const int j : squares.kept) fit.kept.push_back(positions[j]);
  fit.centres = kept.centres;
  if (response.family == Family::gaussian) {
    fit.coefficients = std::move(squares.coefficients);
    if (intercept) fit.coefficients[0] += target_centre;
    fit.root = std::move(squares.root);
    fit.deviance = squares.rss;
    for (Index i = 0; i < n; ++i) target[i] = (target[i] - target_centre) * scales[i];
    fit.null_deviance = dot(target, target);
  } else {
    kept.row_scales = ones.data();
    fit_by_likelihood(kept, squares.root, response, intercept, fit, executor);
  }
  for (Index k = 0; intercept && k < response.links; ++k) {
    double* coefficients = &fit.coefficients[k * kept.cols()];
    coefficients[0] -= dot(kept.cols(), fit.centres.data(), coefficients);
  }
  return fit;
}

}  // namespace honestfit::linear
