// Bindings for penalised paths.
#include <array>

#include "bridge.h"
#include "core/penalized/path/path.h"

namespace {

using honestfit::Index;
using honestfit::length;
using honestfit::Vector;
using honestfit::penalized::Links;
using honestfit::penalized::Method;
using honestfit::penalized::Path;
using honestfit::penalized::PathDriver;
using honestfit::penalized::Problem;
using honestfit::penalized::Solution;
using honestfit::penalized::Source;
namespace bridge = honestfit::bridge;

constexpr std::array<const char*, 2> kSources{"moments", "rows"};
constexpr std::array<const char*, 5> kMethods{"active_set", "lanczos", "newton", "lockstep",
                                              "subspace"};

template <class Choice, std::size_t N>
std::optional<Choice> find_choice(const std::array<const char*, N>& names, SEXP wanted) {
  if (Rf_isNull(wanted)) return std::nullopt;
  for (const std::string& name : Rcpp::as<std::vector<std::string>>(wanted)) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found != names.end()) return static_cast<Choice>(found - names.begin());
  }
  return std::nullopt;
}

SEXP optional_element(const Rcpp::List& list, const char* name) {
  return list.containsElementNamed(name) ? static_cast<SEXP>(list[name]) : R_NilValue;
}

// `penalty` is a list of its name, and then of named numbers. `route` names a
// source or a method to force.
Problem as_problem(const Rcpp::List& list) {
  Problem problem;
  bridge::read_outcome(list, list["responses"], problem);
  problem.penalty_factor = Rcpp::as<Vector>(list["penalty_factor"]);
  problem.standardize = list["standardize"];
  problem.intercept = list["intercept"];
  problem.rss_scale = list["rss_scale"];
  if (SEXP given = optional_element(list, "penalty"); !Rf_isNull(given)) {
    const Rcpp::List penalty(given);
    const auto names = Rcpp::as<std::vector<std::string>>(penalty.names());
    problem.penalty = Rcpp::as<std::string>(penalty.at(0));
    for (R_xlen_t k = 1; k < penalty.size(); ++k) {
      problem.penalty_settings[names[k]] = Rcpp::as<Vector>(penalty[k]);
    }
  }
  if (SEXP given = optional_element(list, "max_size"); !Rf_isNull(given)) {
    problem.max_size = Rcpp::as<double>(given);
  }
  if (SEXP given = optional_element(list, "gammas"); !Rf_isNull(given)) {
    problem.gammas = Rcpp::as<Vector>(given);
  }
  problem.forced_source = find_choice<Source>(kSources, optional_element(list, "route"));
  problem.forced_method = find_choice<Method>(kMethods, optional_element(list, "route"));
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

// A `Path` or a `RelaxedPath`.
template <class Solved>
Rcpp::List wrap_solutions(const Solved& path, int responses) {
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
  return Rcpp::List::create(_["ends"] = ends, _["variables"] = variables, _["values"] = values,
                            _["intercepts"] = intercepts, _["deviance"] = deviance,
                            _["held_out"] = held_out);
}

Rcpp::List wrap_path(const Path& path, int responses) {
  Rcpp::List relaxed(path.relaxed.size());
  for (Index k = 0; k < length(path.relaxed); ++k) {
    Rcpp::List blends = wrap_solutions(path.relaxed[k], responses);
    if (!path.relaxed[k].links.empty()) blends["links"] = stack_links(path.relaxed[k].links);
    relaxed[k] = blends;
  }
  std::vector<std::string> route{kSources[static_cast<int>(path.source)]};
  for (const Method method : path.route.methods)
    route.emplace_back(kMethods[static_cast<int>(method)]);
  using Rcpp::_;
  const Rcpp::List rest = Rcpp::List::create(
      _["lambda"] = path.lambdas, _["factors"] = path.factors, _["relaxed"] = relaxed,
      _["null_deviance"] = path.null.solution.deviance, _["largest_pull"] = path.null.largest_pull,
      _["outcome_scale"] = path.null.outcome_scale, _["route"] = route,
      _["violation"] = path.route.violation, _["unsolved"] = path.unsolved.value_or(NA_REAL));
  Rcpp::List wrapped = wrap_solutions(path, responses);
  for (const std::string& name : Rcpp::as<std::vector<std::string>>(rest.names())) {
    wrapped[name] = rest[name];
  }
  return wrapped;
}

Rcpp::List run_paths(const PathDriver& driver, int responses, const Vector& alphas,
                     const Rcpp::Nullable<Rcpp::Function>& score) {
  Rcpp::List paths(alphas.size());
  for (int a = 0; a < length(alphas); ++a) {
    honestfit::penalized::Metric metric;
    if (score.isNotNull()) {
      metric = [&](const std::vector<Links>& links) {
        return Rcpp::as<Vector>(Rcpp::Function(score.get())(stack_links(links), a + 1));
      };
    }
    paths[a] = wrap_path(driver.run(alphas[a], metric), responses);
  }
  return paths;
}

}  // namespace

// A path for each alpha. `score(links, a)`, if given, returns the losses of the a-th alpha's
// latest lambdas from their held-out linear predictors.
// [[Rcpp::export(rng = false)]]
Rcpp::List penalized_paths(SEXP x, const Rcpp::List& problem, const Rcpp::List& folds,
                           const std::vector<double>& alphas, const std::vector<double>& lambdas,
                           const Rcpp::Nullable<Rcpp::Function>& score, int threads) {
  const Problem given = as_problem(problem);
  const honestfit::Resamples resamples = bridge::as_resamples(folds);
  honestfit::Executor executor = bridge::make_executor(threads);
  const auto run = [&](const auto& columns) {
    const PathDriver driver(columns, given, resamples, executor, lambdas);
    return run_paths(driver, given.responses, alphas, score);
  };
  return Rf_isS4(x) ? run(bridge::as_sparse(x)) : run(bridge::as_columns(x, given.rows()));
}

// A path for each column of `outcomes`, which are shared out among the threads.
// [[Rcpp::export(rng = false)]]
Rcpp::List penalized_paths_by_outcome(const Rcpp::List& x, const Rcpp::List& problem,
                                      const Rcpp::NumericMatrix& outcomes, const Rcpp::List& folds,
                                      double alpha, const std::vector<double>& lambdas,
                                      int threads) {
  const Problem shared = as_problem(problem);
  const honestfit::Resamples resamples = bridge::as_resamples(folds);
  const honestfit::Columns columns = bridge::as_columns(x, shared.rows());
  const honestfit::Columns ys = bridge::as_columns(Rcpp::List::create(outcomes), columns.rows);
  honestfit::Executor executor = bridge::make_executor(threads);
  std::vector<Path> paths(ys.cols());
  executor.for_each(ys.cols(), 1e6 * static_cast<double>(ys.cols()), [&](Index k, int) {
    Problem own = shared;
    own.y.assign(ys[k], ys[k] + ys.rows);
    paths[k] = PathDriver(columns, own, resamples, executor, lambdas).run(alpha, {});
  });
  Rcpp::List wrapped(paths.size());
  for (Index k = 0; k < length(paths); ++k) wrapped[k] = wrap_path(paths[k], shared.responses);
  return wrapped;
}
