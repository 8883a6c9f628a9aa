// Bindings for robust errors and Firth's estimate.
#include "bridge.h"
#include "core/inference/firth.h"
#include "core/inference/sandwich.h"
#include "core/linalg/products.h"

using honestfit::Index;
using honestfit::Matrix;
using honestfit::Vector;
using Rcpp::Named;
namespace bridge = honestfit::bridge;
namespace inference = honestfit::inference;
namespace linear = honestfit::linear;

namespace {

// A list made by `scaled_rows()`, as a design that reads R's memory.
class ScaledRows {
 public:
  explicit ScaledRows(const Rcpp::List& rows)
      : scales_(Rcpp::as<Vector>(rows["scales"])), ones_(scales_.size(), 1.0) {
    const Index count = honestfit::length(scales_);
    const honestfit::Columns x = bridge::as_columns(rows["x"], count);
    const auto centres = Rcpp::as<Vector>(rows["centres"]);
    design_ = {{count, {}}, {}, scales_.data()};
    for (const int j : Rcpp::as<honestfit::Indices>(rows["columns"])) {
      design_.append(j == 0 ? ones_.data() : x.data.at(j - 1), centres.at(design_.cols()));
    }
    if (design_.cols() == 0) throw honestfit::Error("There is no column to work on.");
  }

  const linear::CentredDesign& design() const { return design_; }

 private:
  Vector scales_;
  Vector ones_;
  linear::CentredDesign design_;
};

inference::Share find_share(const std::string& name) {
  if (name == "whole") return inference::Share::whole;
  return name == "part" ? inference::Share::part : inference::Share::part_with_overlaps;
}

// A column for each form.
Rcpp::NumericMatrix wrap_forms(const std::vector<inference::Form>& forms) {
  Vector parts;
  for (const inference::Form& form : forms) {
    parts.insert(parts.end(), {form.trace, form.diagonal, form.bound, form.own});
  }
  return {4, static_cast<int>(forms.size()), parts.begin()};
}

Rcpp::NumericMatrix symmetric_product(const linear::CentredDesign& design,
                                      honestfit::Executor& executor) {
  Matrix<double> product = linear::cross_product(design, executor);
  for (Index j = 0; j < product.cols(); ++j) {
    for (Index i = 0; i < j; ++i) product(j, i) = product(i, j);
  }
  return bridge::wrap_matrix(product);
}

}  // namespace

// The columns' sums, weighted by the squares of the scales.
// [[Rcpp::export(rng = false)]]
std::vector<double> scaled_column_means(const Rcpp::List& rows) {
  const ScaledRows scaled(rows);
  const linear::CentredDesign& design = scaled.design();
  Vector shares(design.rows());
  honestfit::multiply(design.rows(), design.row_scales, design.row_scales, shares.data());
  Vector means;
  for (const double* column : design.x.data) {
    means.push_back(honestfit::dot(design.rows(), column, shares.data()));
  }
  return means;
}

// The transpose of a design's blocks, times `right`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cross_columns(const Rcpp::List& blocks, const Rcpp::NumericMatrix& right) {
  constexpr Index kPanel = 192;
  const honestfit::Columns a = bridge::as_columns(blocks, right.nrow());
  const honestfit::Columns b = bridge::as_columns(Rcpp::List::create(right), right.nrow());
  Rcpp::NumericMatrix product(static_cast<int>(a.cols()), right.ncol());
  honestfit::Executor executor = bridge::make_executor(1);
  for (Index j = 0; j < a.cols(); j += kPanel) {
    executor.checkpoint();
    honestfit::add_cross(a.rows, &a.data[j], std::min(kPanel, a.cols() - j), b.data.data(),
                         b.cols(), product.begin() + j, a.cols());
  }
  return product;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix scaled_cross_product(const Rcpp::List& rows, int threads) {
  honestfit::Executor executor = bridge::make_executor(threads);
  return symmetric_product(ScaledRows(rows).design(), executor);
}

// `rows` also has the fields of `WhitenedRows`, but for the basis: the
// rows times the upper triangular `root` are orthonormal.
// [[Rcpp::export(rng = false)]]
Rcpp::List sandwich_variances(const Rcpp::List& rows, const Rcpp::NumericMatrix& root,
                              const Rcpp::NumericMatrix& directions, bool covariance, int threads) {
  const ScaledRows scaled(rows);
  const linear::CentredDesign& design = scaled.design();
  inference::WhitenedRows whitened{{},
                                   Rcpp::as<Vector>(rows["residuals"]),
                                   Rcpp::as<Vector>(rows["shifts"]),
                                   bridge::as_indices(rows["unit"]),
                                   Rcpp::as<Vector>(rows["copies"]),
                                   Rcpp::as<Index>(rows["observations"]),
                                   find_share(rows["share"])};
  if (root.nrow() != design.cols() || root.ncol() != design.cols() ||
      directions.nrow() != design.cols() || honestfit::length(whitened.unit) != design.rows() ||
      whitened.residuals.size() != whitened.unit.size() ||
      whitened.shifts.size() > whitened.unit.size()) {
    throw honestfit::Error("The parts of the sandwich do not conform.");
  }
  honestfit::Executor executor = bridge::make_executor(threads);
  whitened.basis = linear::times_upper(design, bridge::as_matrix(root), executor);
  const inference::Sandwich result =
      inference::sandwich(std::move(whitened), bridge::as_matrix(directions), covariance, executor);
  const Index count = result.scores.cols();
  const Vector ones(result.scores.rows(), 1.0);
  const linear::CentredDesign scores{
      {result.scores.rows(), result.scores.columns(0, count)}, Vector(count), ones.data()};
  Rcpp::List overlaps(result.overlaps.size());
  std::transform(result.overlaps.begin(), result.overlaps.end(), overlaps.begin(),
                 bridge::wrap_matrix);
  return Rcpp::List::create(Named("variance") = result.variance, Named("df") = result.df,
                            Named("forms") = wrap_forms(result.forms), Named("overlaps") = overlaps,
                            Named("lonely") = result.lonely,
                            Named("shared_bias") = result.shared_bias,
                            Named("shared_df") = result.shared_df,
                            Named("covariance") = symmetric_product(scores, executor));
}

// From the sums of what `sandwich_variances()` gave for the parts of a regression.
// [[Rcpp::export(rng = false)]]
std::vector<double> summed_degrees_of_freedom(const Rcpp::NumericMatrix& forms,
                                              const Rcpp::List& overlaps, double units) {
  std::vector<inference::Form> all;
  all.reserve(forms.ncol());
  for (int k = 0; k < forms.ncol(); ++k) {
    all.push_back({forms.at(0, k), forms.at(1, k), forms.at(2, k), forms.at(3, k)});
  }
  std::vector<Matrix<double>> grams;
  for (const Rcpp::NumericMatrix gram : overlaps) grams.push_back(bridge::as_matrix(gram));
  return inference::degrees_of_freedom(all, grams, units);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List solve_firth(const Rcpp::List& rows, const Rcpp::NumericMatrix& y,
                       const std::vector<double>& offset, bool counts,
                       const std::vector<double>& start, int threads) {
  const ScaledRows scaled(rows);
  const linear::CentredDesign& design = scaled.design();
  const inference::FirthProblem problem{
      design, bridge::as_columns(Rcpp::List::create(y), design.rows()), offset, counts};
  if (honestfit::length(offset) != design.rows() ||
      honestfit::length(start) != design.cols() * y.ncol()) {
    throw honestfit::Error("The parts of the likelihood do not conform.");
  }
  honestfit::Executor executor = bridge::make_executor(threads);
  const inference::FirthEstimate estimate = inference::maximize_firth(problem, start, executor);
  return Rcpp::List::create(Named("coefficients") = estimate.coefficients,
                            Named("root") = bridge::wrap_matrix(estimate.root),
                            Named("converged") = estimate.converged);
}
