// Bindings for survival outcomes. `y` has the columns start, stop, status and stratum, and a link
// includes any offset.
#include "bridge.h"
#include "core/survival/concordance.h"
#include "core/survival/hazards.h"

using honestfit::Index;
using honestfit::Vector;
using honestfit::loss::RiskSets;
using honestfit::loss::SurvivalRows;
using Rcpp::Named;
namespace survival = honestfit::survival;

namespace {

// `links` is a vector, or a matrix with a column for each model.
SurvivalRows as_rows(const Rcpp::NumericMatrix& y, const Rcpp::NumericVector& weights,
                     const Rcpp::NumericVector& links) {
  if (y.nrow() == 0 || y.ncol() != 4 || weights.size() != y.nrow() || Rf_nrows(links) != y.nrow() ||
      Rf_ncols(links) == 0) {
    throw honestfit::Error("The survival times, the weights and the predictions differ in shape.");
  }
  return {y.nrow(), y.begin(), weights.begin()};
}

}  // namespace

// The partial log-likelihood `log_lik` for each column of `links`, and that of the `saturated`
// model.
// [[Rcpp::export(rng = false)]]
Rcpp::List cox_log_likelihoods(const Rcpp::NumericMatrix& y, const Rcpp::NumericVector& weights,
                               const Rcpp::NumericVector& links, const std::string& ties) {
  const RiskSets sets(as_rows(y, weights, links), ties);
  Vector values(Rf_ncols(links));
  for (Index k = 0; k < honestfit::length(values); ++k) {
    Rcpp::checkUserInterrupt();
    values[k] = sets.log_likelihood(links.begin() + k * y.nrow(), {});
  }
  return Rcpp::List::create(Named("log_lik") = values, Named("saturated") = sets.saturated());
}

// The cumulative `hazard` at a link of zero, at each `stratum` and `time` of an event, in that
// order.
// [[Rcpp::export(rng = false)]]
Rcpp::List cox_baseline(const Rcpp::NumericMatrix& y, const Rcpp::NumericVector& weights,
                        const Rcpp::NumericVector& link, const std::string& ties) {
  const RiskSets sets(as_rows(y, weights, link), ties);
  honestfit::Indices strata;
  Vector times;
  for (const auto& time : sets.events().times) {
    strata.push_back(static_cast<int>(sets.y().stratum(time.row)));
    times.push_back(sets.y().stop(time.row));
  }
  return Rcpp::List::create(Named("stratum") = strata, Named("time") = times,
                            Named("hazard") = survival::cumulative_hazards(sets, link.begin()));
}

// [[Rcpp::export(rng = false)]]
std::vector<double> cox_martingale_residuals(const Rcpp::NumericMatrix& y,
                                             const Rcpp::NumericVector& weights,
                                             const Rcpp::NumericVector& link,
                                             const std::string& ties) {
  return survival::martingale_residuals(RiskSets(as_rows(y, weights, link), ties), link.begin());
}

// The unweighted `score` and `schoenfeld` residuals, each shaped as `x`. Rows with no event have
// Schoenfeld residuals of zero.
// [[Rcpp::export(rng = false)]]
Rcpp::List cox_column_residuals(const Rcpp::NumericMatrix& y, const Rcpp::NumericVector& weights,
                                const Rcpp::NumericVector& link, const std::string& ties,
                                const Rcpp::NumericMatrix& x) {
  const RiskSets sets(as_rows(y, weights, link), ties);
  const honestfit::Columns columns = honestfit::bridge::as_columns(Rcpp::List::create(x), y.nrow());
  Rcpp::NumericMatrix score(x.nrow(), x.ncol());
  Rcpp::NumericMatrix schoenfeld(x.nrow(), x.ncol());
  for (int j = 0; j < x.ncol(); ++j) {
    Rcpp::checkUserInterrupt();
    const auto column = survival::column_residuals(sets, link.begin(), columns[j]);
    std::copy(column.score.begin(), column.score.end(), score.column(j).begin());
    std::copy(column.schoenfeld.begin(), column.schoenfeld.end(), schoenfeld.column(j).begin());
  }
  return Rcpp::List::create(Named("score") = score, Named("schoenfeld") = schoenfeld);
}

// For each column of `links`, where higher is worse, the `concordance` and a column of `influence`,
// whose squares sum to its variance. `pairs` is the weight of the pairs compared.
// [[Rcpp::export(rng = false)]]
Rcpp::List harrell_concordance(const Rcpp::NumericMatrix& y, const Rcpp::NumericVector& weights,
                               const Rcpp::NumericVector& links) {
  const SurvivalRows rows = as_rows(y, weights, links);
  const honestfit::loss::EventTimes events(rows);
  Vector values;
  Rcpp::NumericMatrix influence(y.nrow(), Rf_ncols(links));
  double pairs = 0;
  for (int k = 0; k < influence.ncol(); ++k) {
    Rcpp::checkUserInterrupt();
    const auto found = survival::concordance(rows, events, links.begin() + k * rows.rows);
    values.push_back(found.value);
    pairs = found.pairs;
    std::copy(found.influence.begin(), found.influence.end(), influence.column(k).begin());
  }
  return Rcpp::List::create(Named("concordance") = values, Named("pairs") = pairs,
                            Named("influence") = influence);
}
