// Bindings for the passes over whole columns that the R data layer makes.
#include <algorithm>
#include <cmath>

#include "bridge.h"
#include "core/linalg/gram.h"
#include "core/linalg/products.h"

using honestfit::Columns;
using honestfit::Index;

namespace {

enum Flaw : int { kMissing = 1, kInfinite = 2, kExtreme = 4 };

constexpr double kLargest = 1e100;
constexpr double kSmallest = 1e-100;

int find_flaws(const double* values, Index count) {
  // One fast product clears nearly every column.
  const double squares = honestfit::dot(count, values, values);
  if (squares < kLargest && squares > kSmallest) return 0;
  int flaws = 0;
  double largest = 0;
  for (Index i = 0; i < count; ++i) {
    if (std::isnan(values[i])) {
      flaws |= kMissing;
    } else if (std::isinf(values[i])) {
      flaws |= kInfinite;
    } else {
      largest = std::max(largest, std::abs(values[i]));
    }
  }
  if (largest > kLargest || (largest > 0 && largest < kSmallest)) flaws |= kExtreme;
  return flaws;
}

}  // namespace

// For each column, the sum of 1 (has NA), 2 (has Inf) and 4 (its largest value is out of range).
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector column_flaws(const Rcpp::List& blocks, int rows) {
  const Columns columns = honestfit::bridge::as_columns(blocks, rows);
  Rcpp::IntegerVector flaws(columns.cols());
  for (Index j = 0; j < columns.cols(); ++j) flaws[j] = find_flaws(columns[j], rows);
  return flaws;
}

// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector sparse_column_flaws(const Rcpp::S4& matrix) {
  const honestfit::SparseColumns x = honestfit::bridge::as_sparse(matrix);
  Rcpp::IntegerVector flaws(x.cols);
  for (Index j = 0; j < x.cols; ++j) {
    flaws[j] = find_flaws(x.value + x.start[j], x.start[j + 1] - x.start[j]);
  }
  return flaws;
}

// [[Rcpp::export(rng = false)]]
Rcpp::LogicalVector is_constant_column(const Rcpp::List& blocks, int rows) {
  const Columns columns = honestfit::bridge::as_columns(blocks, rows);
  Rcpp::LogicalVector constant(columns.cols());
  for (Index j = 0; j < columns.cols(); ++j) {
    const double* x = columns[j];
    const auto is_same = [x](double v) { return v == x[0] || (std::isnan(v) && std::isnan(x[0])); };
    constant[j] = std::all_of(x, x + rows, is_same) ? 1 : 0;
  }
  return constant;
}

// [[Rcpp::export(rng = false)]]
Rcpp::LogicalVector is_constant_sparse_column(const Rcpp::S4& matrix) {
  const honestfit::SparseColumns x = honestfit::bridge::as_sparse(matrix);
  Rcpp::LogicalVector constant(x.cols);
  for (Index j = 0; j < x.cols; ++j) {
    const double* first = x.value + x.start[j];
    const double* last = x.value + x.start[j + 1];
    const double common = last - first == x.rows ? *first : 0;
    constant[j] = std::all_of(first, last, [common](double v) { return v == common; }) ? 1 : 0;
  }
  return constant;
}

// Which elements of a list are double vectors with no class and no dimensions.
// [[Rcpp::export(rng = false)]]
Rcpp::LogicalVector is_plain_double(const Rcpp::List& columns) {
  Rcpp::LogicalVector plain(columns.size());
  for (R_xlen_t j = 0; j < columns.size(); ++j) {
    SEXP column = VECTOR_ELT(columns, j);
    const bool is_plain = TYPEOF(column) == REALSXP && !Rf_isObject(column) && !Rf_isArray(column);
    plain[j] = is_plain ? 1 : 0;
  }
  return plain;
}

// x %*% slopes, where a zero slope ignores its column and so its missing values.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix multiply_columns(const Rcpp::List& blocks, int rows,
                                     const Rcpp::NumericMatrix& slopes) {
  const Columns columns = honestfit::bridge::as_columns(blocks, rows);
  if (columns.cols() != slopes.nrow()) {
    throw honestfit::Error("The fit is damaged: its coefficients do not match its columns.");
  }
  Rcpp::NumericMatrix product(rows, slopes.ncol());
  std::vector<const double*> used;
  honestfit::Vector weights;
  for (int k = 0; k < slopes.ncol(); ++k) {
    used.clear();
    weights.clear();
    for (int j = 0; j < slopes.nrow(); ++j) {
      if (slopes(j, k) == 0) continue;
      used.push_back(columns[j]);
      weights.push_back(slopes(j, k));
    }
    honestfit::add_product(rows, used.data(), honestfit::length(used), weights.data(), 0, 1,
                           product.begin() + Index{rows} * k, 0);
  }
  return product;
}

// The median of each column's present values, or 0 where there is none.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector column_medians(const Rcpp::List& blocks, int rows) {
  const Columns columns = honestfit::bridge::as_columns(blocks, rows);
  Rcpp::NumericVector medians(columns.cols());
  honestfit::Vector present;
  for (Index j = 0; j < columns.cols(); ++j) {
    present.clear();
    std::remove_copy_if(columns[j], columns[j] + rows, std::back_inserter(present),
                        [](double value) { return std::isnan(value); });
    if (present.empty()) continue;
    const auto upper = present.begin() + honestfit::length(present) / 2;
    std::nth_element(present.begin(), upper, present.end());
    const double lower =
        present.size() % 2 == 1 ? *upper : *std::max_element(present.begin(), upper);
    medians[j] = lower / 2 + *upper / 2;
  }
  return medians;
}

// The sum of `values` for each of the codes 1, ..., count. Other codes are passed over.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector sum_by(const Rcpp::NumericVector& values, const Rcpp::IntegerVector& codes,
                           int count) {
  Rcpp::NumericVector sums(count);
  const R_xlen_t rows = std::min(values.size(), codes.size());
  for (R_xlen_t i = 0; i < rows; ++i) {
    if (codes[i] >= 1 && codes[i] <= count) sums[codes[i] - 1] += values[i];
  }
  return sums;
}

// A column for each level, or for each but the first. A code past the levels gets their `shares`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix indicator_columns(const Rcpp::IntegerVector& codes,
                                      const Rcpp::NumericVector& shares, bool drop_first) {
  const int first = drop_first ? 1 : 0;
  const auto levels = static_cast<int>(shares.size());
  const auto rows = static_cast<int>(codes.size());
  Rcpp::NumericMatrix columns(rows, std::max(levels - first, 0));
  for (int i = 0; i < rows; ++i) {
    const int code = codes[i];
    if (code >= 1 && code <= levels) {
      if (code > first) columns(i, code - 1 - first) = 1;
      continue;
    }
    for (int j = first; j < levels; ++j) {
      columns(i, j - first) = code == NA_INTEGER ? NA_REAL : shares[j];
    }
  }
  return columns;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix bind_columns(const Rcpp::List& blocks, int rows,
                                 const Rcpp::IntegerVector& which) {
  const Columns columns = honestfit::bridge::as_columns(blocks, rows);
  Rcpp::NumericMatrix bound = Rcpp::no_init(rows, static_cast<int>(which.size()));
  double* out = bound.begin();
  for (const int j : honestfit::bridge::as_indices(which)) {
    out = std::copy_n(columns.data.at(j), rows, out);
  }
  return bound;
}

// Weighted variances with divisor sum(weights).
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector column_variances(const Rcpp::List& blocks, const Rcpp::NumericVector& weights) {
  const Index rows = weights.size();
  const Columns columns = honestfit::bridge::as_columns(blocks, rows);
  const double total = Rcpp::sum(weights);
  Rcpp::NumericVector variances(columns.cols());
  honestfit::Vector shifted(rows);
  for (Index j = 0; j < columns.cols(); ++j) {
    honestfit::standardize(rows, columns[j], honestfit::typical_value(columns[j], rows), 1,
                           shifted.data());
    const honestfit::Sums sums = honestfit::weighted_sums(rows, weights.begin(), shifted.data());
    variances[j] = std::max(sums.second / total - std::pow(sums.first / total, 2), 0.0);
  }
  return variances;
}
