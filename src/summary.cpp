// Bindings for the summaries that stand for the rows of chunks.
#include "core/linear/summary.h"

#include "bridge.h"
#include "core/loss/loss.h"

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

// A likelihood with one link for each row, expanded at `links`, which lack the offset: its
// `deviance`, and the `weights` and `outcome` of the least-squares problem that is Newton's step.
// [[Rcpp::export(rng = false)]]
Rcpp::List expand_likelihood(const Rcpp::List& response, const Rcpp::NumericVector& links) {
  // No row's variance counts as less than rounding makes it.
  constexpr double kLeastVariance = 1e-16;
  const honestfit::loss::Outcome outcome = bridge::as_response(response);
  const Index rows = outcome.rows();
  if (links.size() != rows) throw honestfit::Error("The links do not match the rows.");
  const auto loss = outcome.loss(honestfit::all_rows(rows), honestfit::loss::Use::fit);
  const double total = loss->total_weight();
  Vector means(links.begin(), links.end());
  Vector residuals(rows);
  const double deviance = total * loss->evaluate(means, residuals);
  Rcpp::NumericVector weights = Rcpp::no_init(rows);
  Rcpp::NumericVector targets = Rcpp::no_init(rows);
  double* weight = weights.begin();
  double* target = targets.begin();
  const double* link = links.begin();
  loss->curvature(means, 0, 0, weight);
  for (Index i = 0; i < rows; ++i) {
    weight[i] = std::max(total * weight[i], kLeastVariance * outcome.weights[i]);
    target[i] = link[i] + total * residuals[i] / weight[i];
  }
  using Rcpp::_;
  return Rcpp::List::create(_["deviance"] = deviance, _["weights"] = weights,
                            _["outcome"] = targets);
}
