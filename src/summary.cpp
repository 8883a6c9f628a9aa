// Bindings for the summaries that stand for the rows of chunks.
#include "core/linear/summary.h"

#include "bridge.h"

namespace {

using honestfit::Index;
using honestfit::length;
using honestfit::Vector;
using honestfit::linear::Summary;
namespace bridge = honestfit::bridge;

Summary as_summary(const Rcpp::List& list) {
  Summary summary{list["rows"], list["weight"], Rcpp::as<Vector>(list["origin"]),
                  Rcpp::as<Vector>(list["offset"]), bridge::as_matrix(list["root"])};
  const Index cols = summary.cols();
  if (length(summary.offset) != cols || summary.root.cols() != cols || summary.root.rows() > cols) {
    throw honestfit::Error("The fit is damaged: the parts of a summary do not conform.");
  }
  return summary;
}

Rcpp::List wrap_summary(const Summary& summary) {
  using Rcpp::_;
  return Rcpp::List::create(_["rows"] = summary.rows, _["weight"] = summary.weight,
                            _["origin"] = summary.origin, _["offset"] = summary.offset,
                            _["root"] = bridge::wrap_matrix(summary.root));
}

}  // namespace

// A summary of each of the `parts` of the rows, none of which is empty.
// [[Rcpp::export(rng = false)]]
Rcpp::List summarise_rows(const Rcpp::List& blocks, const std::vector<double>& weights,
                          const Rcpp::List& parts, int threads) {
  honestfit::Executor executor = bridge::make_executor(threads);
  std::vector<honestfit::Indices> rows;
  for (const Rcpp::IntegerVector part : parts) rows.push_back(bridge::as_indices(part));
  const std::vector<Summary> summaries = honestfit::linear::summarise(
      bridge::as_columns(blocks, length(weights)), weights, rows, executor);
  Rcpp::List wrapped(summaries.size());
  std::transform(summaries.begin(), summaries.end(), wrapped.begin(), wrap_summary);
  return wrapped;
}

// Two lists of summaries, merged place by place. NULL stands for no rows.
// [[Rcpp::export(rng = false)]]
Rcpp::List merge_summaries(const Rcpp::List& left, const Rcpp::List& right) {
  honestfit::Executor executor = bridge::make_executor(1);
  Rcpp::List merged(left.size());
  for (R_xlen_t k = 0; k < left.size(); ++k) {
    SEXP first = left.at(k);
    SEXP second = right.at(k);
    if (Rf_isNull(first) || Rf_isNull(second)) {
      merged[k] = Rf_isNull(first) ? second : first;
      continue;
    }
    Summary whole = as_summary(first);
    merge(whole, as_summary(second), executor);
    merged[k] = wrap_summary(whole);
  }
  return merged;
}
