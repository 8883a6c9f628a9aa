#include "bridge.h"

#include <chrono>
#include <cstdlib>
#include <limits>

#include "core/linalg/simd.h"
#include "core/parallel/random.h"

namespace honestfit::bridge {

Columns as_columns(const Rcpp::List& blocks, Index rows) {
  Columns columns{rows, {}};
  for (R_xlen_t b = 0; b < blocks.size(); ++b) {
    SEXP block = VECTOR_ELT(blocks, b);
    const Index count = Rf_isMatrix(block) ? Rf_ncols(block) : 1;
    if (TYPEOF(block) != REALSXP || Rf_xlength(block) != rows * count) {
      throw Error("A column of the design has the wrong type or length.");
    }
    for (Index j = 0; j < count; ++j) columns.data.push_back(REAL_RO(block) + j * rows);
  }
  return columns;
}

SparseColumns as_sparse(const Rcpp::S4& matrix) {
  const Rcpp::IntegerVector shape = matrix.slot("Dim");
  return {shape[0], shape[1], INTEGER_RO(matrix.slot("p")), INTEGER_RO(matrix.slot("i")),
          REAL_RO(matrix.slot("x"))};
}

Matrix<double> as_matrix(const Rcpp::NumericMatrix& from) {
  Matrix<double> copy(from.nrow(), from.ncol());
  for (Index j = 0; j < copy.cols(); ++j) {
    std::copy_n(from.begin() + j * copy.rows(), copy.rows(), copy.col(j));
  }
  return copy;
}

Rcpp::NumericMatrix wrap_matrix(const Matrix<double>& from) {
  Rcpp::NumericMatrix copy(static_cast<int>(from.rows()), static_cast<int>(from.cols()));
  for (Index j = 0; j < from.cols(); ++j) {
    std::copy_n(from.col(j), from.rows(), copy.begin() + j * from.rows());
  }
  return copy;
}

Indices as_indices(const Rcpp::IntegerVector& positions) {
  Indices indices(positions.begin(), positions.end());
  for (int& index : indices) --index;
  return indices;
}

Resamples as_resamples(const Rcpp::List& folds) {
  Resamples resamples;
  for (const Rcpp::IntegerVector rows : folds) resamples.push_back({as_indices(rows), {}});
  if (folds.hasAttribute("training")) {
    const Rcpp::List training = folds.attr("training");
    for (R_xlen_t k = 0; k < folds.size(); ++k) resamples[k].training = as_indices(training.at(k));
  }
  return resamples;
}

void read_outcome(const Rcpp::List& list, int responses, loss::Outcome& outcome) {
  outcome.family = &loss::Family::named(Rcpp::as<std::string>(list["family"]));
  const Rcpp::NumericVector y = list["y"];
  outcome.y.assign(y.begin(), y.end());
  outcome.weights = Rcpp::as<Vector>(list["weights"]);
  outcome.offset = Rcpp::as<Vector>(list["offset"]);
  outcome.responses = responses;
  if (list.containsElementNamed("ties") && !Rf_isNull(list["ties"])) {
    outcome.ties = Rcpp::as<std::string>(list["ties"]);
  }
  if (list.containsElementNamed("counts") && !Rf_isNull(list["counts"])) {
    outcome.counts = Rcpp::as<Vector>(list["counts"]);
  }
  if (y.size() == 0 || outcome.rows() != Rf_nrows(y) || length(outcome.offset) != Rf_nrows(y)) {
    throw Error("The outcome, the weights and the offset differ in length.");
  }
}

loss::Outcome as_response(const Rcpp::List& response) {
  loss::Outcome outcome;
  read_outcome(response, response["links"], outcome);
  outcome.has_baseline = true;
  return outcome;
}

Executor make_executor(int threads) {
  const auto start = std::chrono::steady_clock::now();
  return Executor(threads, [start](double done) {
    Rcpp::checkUserInterrupt();
    if (std::chrono::steady_clock::now() - start < std::chrono::seconds(1)) return;
    const Rcpp::Function report("report_core_progress",
                                Rcpp::Environment::namespace_env("honestfit"));
    report(done);
  });
}

}  // namespace honestfit::bridge

// The seed of task `index`: a whole number below 2^53.
// [[Rcpp::export(rng = false)]]
double derive_seed(double seed, int index) {
  honestfit::RandomStream stream(honestfit::bridge::as_seed(seed), index);
  return static_cast<double>(stream.next() >> 11U);
}

// Whether the system would grant this much memory. The pages are never touched, so it costs
// nothing.
// [[Rcpp::export(rng = false)]]
bool can_allocate(double bytes) {
  if (bytes >= static_cast<double>(std::numeric_limits<std::ptrdiff_t>::max())) return false;
  void* volatile memory = std::malloc(static_cast<std::size_t>(bytes));
  const bool granted = memory != nullptr;
  std::free(memory);
  return granted;
}

// Caps the kernels' vector width and returns the width that was in use.
// [[Rcpp::export(rng = false)]]
int limit_vector_width(int bytes) {
  const int previous = honestfit::simd::width();
  honestfit::simd::limit_width(bytes);
  return previous;
}
