// Bindings for penalised paths.
#include "bridge.h"
#include "core/linalg/gram.h"
#include "core/penalized/path.h"

namespace {

using honestfit::Index;
using honestfit::length;
using honestfit::Vector;
using honestfit::penalized::Links;
using honestfit::penalized::Path;
using honestfit::penalized::PathDriver;
using honestfit::penalized::Problem;
using honestfit::penalized::Solution;
namespace bridge = honestfit::bridge;

Problem as_problem(const Rcpp::List& list) {
  Problem problem;
  bridge::read_outcome(list, list["responses"], problem);
  problem.penalty_factor = Rcpp::as<Vector>(list["penalty_factor"]);
  problem.standardize = list["standardize"];
  problem.intercept = list["intercept"];
  problem.rss_scale = list["rss_scale"];
  return problem;
}

// The parts one below another.
Rcpp::NumericMatrix stack_links(const std::vector<Links>& parts) {
  Index rows = 0;
  for (const Links& part : parts) rows += part.rows();
  Rcpp::NumericMatrix stacked(static_cast<int>(rows), static_cast<int>(parts.front().cols()));
  double* out = stacked.begin();
  for (Index j = 0; j < parts.front().cols(); ++j) {
    for (const Links& part : parts) out = std::copy_n(part.col(j), part.rows(), out);
  }
  return stacked;
}

Rcpp::List wrap_path(const Path& path, int responses) {
  const auto count = static_cast<int>(path.solutions.size());
  Rcpp::NumericVector ends(count);
  Rcpp::NumericVector deviance(count);
  Rcpp::NumericMatrix intercepts(responses, count);
  R_xlen_t total = 0;
  for (int k = 0; k < count; ++k) {
    const Solution& solution = path.solutions[k];
    total += length(solution.values);
    ends[k] = static_cast<double>(total);
    deviance[k] = solution.deviance;
    std::copy_n(solution.intercepts.begin(), responses, intercepts.column(k).begin());
  }
  Rcpp::IntegerVector variables = Rcpp::no_init(total);
  Rcpp::NumericVector values = Rcpp::no_init(total);
  int* next_variable = variables.begin();
  double* next_value = values.begin();
  for (const Solution& solution : path.solutions) {
    next_variable = std::copy(solution.variables.begin(), solution.variables.end(), next_variable);
    next_value = std::copy(solution.values.begin(), solution.values.end(), next_value);
  }
  Rcpp::NumericMatrix held_out(static_cast<int>(path.held_out.size()), count);
  for (int fold = 0; fold < held_out.nrow(); ++fold) {
    for (int k = 0; k < count; ++k) held_out(fold, k) = path.held_out[fold][k];
  }
  using Rcpp::_;
  return Rcpp::List::create(
      _["lambda"] = path.lambdas, _["ends"] = ends, _["variables"] = variables,
      _["values"] = values, _["intercepts"] = intercepts, _["deviance"] = deviance,
      _["held_out"] = held_out, _["null_deviance"] = path.null.solution.deviance,
      _["largest_pull"] = path.null.largest_pull, _["outcome_scale"] = path.null.outcome_scale,
      _["unsolved"] = path.unsolved.value_or(NA_REAL));
}

template <class X>
Rcpp::List run_paths(const X& x, const Problem& problem, const honestfit::Folds& folds,
                     const Vector& alphas, const Vector& lambdas,
                     const Rcpp::Nullable<Rcpp::Function>& score, int threads) {
  honestfit::Executor executor = bridge::make_executor(threads);
  const PathDriver driver(x, problem, folds, executor, lambdas);
  Rcpp::List paths(alphas.size());
  for (int a = 0; a < length(alphas); ++a) {
    honestfit::penalized::Scorer scorer;
    if (score.isNotNull()) {
      scorer = [&](const std::vector<Links>& links) {
        return Rcpp::as<Vector>(Rcpp::Function(score.get())(stack_links(links), a + 1));
      };
    }
    paths[a] = wrap_path(driver.run(alphas[a], scorer), problem.responses);
  }
  return paths;
}

}  // namespace

// A path for each alpha. `score(links, a)`, if given, returns the losses of the a-th alpha's
// latest lambdas from their held-out linear predictors.
// [[Rcpp::export(rng = false)]]
Rcpp::List penalized_paths(SEXP x, const Rcpp::List& problem, const Rcpp::List& held_out,
                           const std::vector<double>& alphas, const std::vector<double>& lambdas,
                           const Rcpp::Nullable<Rcpp::Function>& score, int threads) {
  const Problem given = as_problem(problem);
  const honestfit::Folds folds = bridge::as_folds(held_out);
  if (Rf_isS4(x)) {
    return run_paths(bridge::as_sparse(x), given, folds, alphas, lambdas, score, threads);
  }
  return run_paths(bridge::as_columns(x, given.rows()), given, folds, alphas, lambdas, score,
                   threads);
}

// A path for each column of `outcomes`, which are shared out among the threads. Each ends once its
// least loss is sure to have one of its `watched` columns, numbered from zero.
// [[Rcpp::export(rng = false)]]
Rcpp::List penalized_paths_by_outcome(const Rcpp::List& x, const Rcpp::List& problem,
                                      const Rcpp::NumericMatrix& outcomes,
                                      const Rcpp::List& watched, const Rcpp::List& held_out,
                                      double alpha, const std::vector<double>& lambdas,
                                      int threads) {
  const Problem shared = as_problem(problem);
  const honestfit::Folds folds = bridge::as_folds(held_out);
  const honestfit::Columns columns = bridge::as_columns(x, shared.rows());
  const honestfit::Columns ys = bridge::as_columns(Rcpp::List::create(outcomes), columns.rows);
  honestfit::Executor executor = bridge::make_executor(threads);
  const auto columns_of = Rcpp::as<std::vector<honestfit::Indices>>(watched);
  std::vector<Path> paths(ys.cols());
  executor.for_each(ys.cols(), 1e6 * static_cast<double>(ys.cols()), [&](Index k, int) {
    Problem own = shared;
    own.y.assign(ys[k], ys[k] + ys.rows);
    paths[k] =
        PathDriver(columns, own, folds, executor, lambdas).run_watching(alpha, columns_of.at(k));
  });
  Rcpp::List wrapped(paths.size());
  for (Index k = 0; k < length(paths); ++k) wrapped[k] = wrap_path(paths[k], shared.responses);
  return wrapped;
}
