// Bindings for stepwise and best-subset selection.
#include <map>

#include "bridge.h"
#include "core/subset/selection.h"

using honestfit::Index;
using honestfit::Indices;
using honestfit::length;
using Rcpp::Named;
namespace bridge = honestfit::bridge;
namespace subset = honestfit::subset;

namespace {

subset::Problem as_problem(const Rcpp::List& blocks, const Rcpp::List& response,
                           const Rcpp::List& options) {
  const std::map<std::string, subset::Method> methods = {
      {"forward", subset::Method::forward},
      {"backward", subset::Method::backward},
      {"both_from_empty", subset::Method::both_from_empty},
      {"both_from_full", subset::Method::both_from_full},
      {"exhaustive", subset::Method::exhaustive}};
  subset::Problem problem;
  problem.outcome = bridge::as_response(response);
  problem.x = bridge::as_columns(blocks, problem.outcome.rows());
  const Indices assign = bridge::as_indices(options["assign"]);
  if (length(assign) != problem.x.cols()) throw honestfit::Error("A column has no term.");
  problem.terms = subset::make_terms(Rcpp::as<std::vector<Indices>>(options["variables"]), assign,
                                     bridge::as_indices(options["keep"]));
  problem.intercept = Rcpp::as<bool>(options["intercept"]);
  problem.method = methods.at(Rcpp::as<std::string>(options["method"]));
  problem.penalty = Rcpp::as<double>(options["penalty"]);
  problem.max_size = Rcpp::as<int>(options["max_size"]);
  problem.max_work = Rcpp::as<double>(options["max_work"]);
  return problem;
}

// A model's aliased columns get NA, and its terms are counted from 1, in the order of their entry.
Rcpp::List wrap_path(const subset::Path& path, const subset::Problem& problem) {
  const auto count = static_cast<int>(path.size());
  Rcpp::NumericMatrix coefficients(static_cast<int>(problem.x.cols()) + 1, count);
  Rcpp::List terms(count);
  Rcpp::IntegerVector size(count);
  Rcpp::NumericVector deviance(count);
  Rcpp::LogicalVector proven(count);
  Rcpp::LogicalVector separated(count);
  for (int k = 0; k < count; ++k) {
    const subset::Candidate& model = path[k];
    coefficients(0, k) = model.intercept;
    Indices members = model.terms;
    for (int& t : members) {
      for (const int j : problem.terms[t++].columns) coefficients(j + 1, k) = NA_REAL;
    }
    for (int i = 0; i < model.size(); ++i) coefficients(model.columns[i] + 1, k) = model.slopes[i];
    terms[k] = Rcpp::wrap(members);
    size[k] = model.size();
    deviance[k] = model.deviance;
    proven[k] = model.proven ? 1 : 0;
    separated[k] = model.separated ? 1 : 0;
  }
  return Rcpp::List::create(Named("coefficients") = coefficients, Named("terms") = terms,
                            Named("size") = size, Named("deviance") = deviance,
                            Named("proven") = proven, Named("separated") = separated);
}

}  // namespace

// The `path` of all the rows and the linear predictors of the `held_out` rows, or NULL if a search
// reached its limit. Where the family compares rows, so that held-out rows cannot be scored alone,
// `held_out_deviance` has a row for each resample and a column for each model.
// [[Rcpp::export(rng = false)]]
SEXP search_terms(const Rcpp::List& blocks, const Rcpp::List& response, const Rcpp::List& options,
                  const Rcpp::List& resamples, int threads) {
  const subset::Problem problem = as_problem(blocks, response, options);
  const honestfit::Resamples folds = bridge::as_resamples(resamples);
  honestfit::Executor executor = bridge::make_executor(threads);
  std::vector<subset::Path> paths;
  try {
    paths = subset::search_folds(problem, folds, executor);
  } catch (const subset::WorkLimit&) {
    return R_NilValue;
  }
  Index rows = 0;
  for (const honestfit::Resample& fold : folds) rows += length(fold.held_out);
  Rcpp::NumericMatrix links =
      Rcpp::no_init(static_cast<int>(rows), static_cast<int>(paths.back().size()));
  subset::predict_held_out(problem, folds, paths, links.begin(), executor);
  Rcpp::List found = Rcpp::List::create(Named("path") = wrap_path(paths.back(), problem),
                                        Named("held_out") = links);
  if (!problem.outcome.family->compares_rows()) return found;
  const auto by_fold = subset::score_held_out(problem, folds, paths, executor);
  Rcpp::NumericMatrix deviances(static_cast<int>(folds.size()), links.ncol());
  for (int fold = 0; fold < deviances.nrow(); ++fold) {
    std::copy(by_fold[fold].begin(), by_fold[fold].end(), deviances.row(fold).begin());
  }
  found["held_out_deviance"] = deviances;
  return found;
}
