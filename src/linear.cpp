// Bindings for unpenalised regression.
#include "bridge.h"
#include "core/linalg/products.h"
#include "core/linear/centred_design.h"
#include "core/linear/local_line.h"
#include "core/linear/regression.h"
#include "core/linear/triangular.h"

using honestfit::Columns;
using honestfit::Index;
using honestfit::Vector;
namespace bridge = honestfit::bridge;
namespace linear = honestfit::linear;

namespace {

Rcpp::NumericMatrix wrap_square(const honestfit::Matrix<double>& square) {
  const auto size = static_cast<int>(square.cols());
  Rcpp::NumericMatrix copy(size, size);
  for (Index j = 0; j < size; ++j) std::copy_n(square.col(j), size, copy.begin() + j * size);
  return copy;
}

}  // namespace

// `columns` are the positions of the columns to use.
// [[Rcpp::export(rng = false)]]
Rcpp::List solve_regression(const Rcpp::List& blocks, const Rcpp::IntegerVector& columns,
                            const Rcpp::List& response, bool intercept, int threads) {
  const honestfit::loss::Outcome outcome = bridge::as_response(response);
  const Columns all = bridge::as_columns(blocks, outcome.rows());
  Columns x{all.rows, {}};
  for (const int j : bridge::as_indices(columns)) x.data.push_back(all.data.at(j));
  honestfit::Executor executor = bridge::make_executor(threads);
  const linear::Regression fit = linear::fit_regression(x, outcome, intercept, executor);

  using Rcpp::Named;
  return Rcpp::List::create(Named("kept") = fit.kept, Named("centres") = fit.centres,
                            Named("coefficients") = fit.coefficients,
                            Named("root") = wrap_square(fit.root), Named("deviance") = fit.deviance,
                            Named("null_deviance") = fit.null_deviance,
                            Named("converged") = fit.converged, Named("separated") = fit.separated);
}

// rowSums((X %*% root)^2), where X has the `kept` columns (0 for ones) less their `centres`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector quadratic_forms(const Rcpp::List& blocks, int rows,
                                    const Rcpp::IntegerVector& kept,
                                    const Rcpp::NumericVector& centres,
                                    const Rcpp::NumericMatrix& root, int threads) {
  if (centres.size() != kept.size() || root.nrow() != kept.size()) {
    throw honestfit::Error("The fit is damaged: its covariance does not match its columns.");
  }
  const Columns x = bridge::as_columns(blocks, rows);
  const Vector ones(rows, 1.0);
  linear::CentredDesign design{{rows, {}}, {}, ones.data()};
  for (R_xlen_t j = 0; j < kept.size(); ++j) {
    design.append(kept[j] == 0 ? ones.data() : x.data.at(Index{kept[j]} - 1), centres[j]);
  }
  honestfit::Executor executor = bridge::make_executor(threads);
  return Rcpp::wrap(linear::squared_row_lengths(design, root.begin(), root.ncol(), executor));
}

// left %*% right, which unlike R's answers Ctrl-C and does not depend on the BLAS.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix multiply_matrices(const Rcpp::NumericMatrix& left,
                                      const Rcpp::NumericMatrix& right) {
  constexpr Index kPanel = 12;
  const Columns a = bridge::as_columns(Rcpp::List::create(left), left.nrow());
  if (a.cols() != right.nrow()) throw honestfit::Error("The matrices do not conform.");
  Rcpp::NumericMatrix product(left.nrow(), right.ncol());
  honestfit::Executor executor = bridge::make_executor(1);
  for (Index j = 0; j < right.ncol(); j += kPanel) {
    executor.checkpoint();
    honestfit::add_product(a.rows, a.data.data(), a.cols(), right.begin() + j * a.cols(), a.cols(),
                           std::min(kPanel, right.ncol() - j), product.begin() + j * a.rows,
                           a.rows);
  }
  return product;
}

// The inverse of an upper triangular matrix.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix invert_triangle(const Rcpp::NumericMatrix& upper, int threads) {
  const Index size = upper.ncol();
  if (upper.nrow() != size) throw honestfit::Error("The matrix is not square.");
  honestfit::Matrix<double> copy(size, size);
  for (Index j = 0; j < size; ++j) std::copy_n(upper.begin() + j * size, j + 1, copy.col(j));
  honestfit::Executor executor = bridge::make_executor(threads);
  return wrap_square(linear::invert_upper(copy, size, executor));
}

// [[Rcpp::export(rng = false)]]
std::vector<double> fit_local_lines(const std::vector<double>& x, const std::vector<double>& y,
                                    const std::vector<double>& weights,
                                    const std::vector<double>& grid, double nearest) {
  if (x.empty() || y.size() != x.size() || weights.size() != x.size() || !(nearest >= 1)) {
    throw honestfit::Error("There are no rows to smooth.");
  }
  return linear::local_lines(x, y, weights, grid, nearest);
}
