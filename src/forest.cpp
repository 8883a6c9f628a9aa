// Bindings for forests.
#include "core/tree/importance.h"
#include "core/tree/leaves.h"
#include "core/tree/shapley.h"
#include "tree_bridge.h"

namespace {

using honestfit::Index;
using honestfit::Indices;
using honestfit::Vector;
namespace bridge = honestfit::bridge;
namespace tree = honestfit::tree;

tree::Bagging as_bagging(const Rcpp::List& list, int rows) {
  tree::Bagging bagging;
  bagging.seed = bridge::as_seed(list["seed"]);
  bagging.units = list["units"];
  bagging.size = list["size"];
  bagging.replace = list["replace"];
  bagging.unit_of_row = bridge::as_indices(list["unit_of_row"]);
  bagging.rows = rows;
  const Indices& units = bagging.unit_of_row;
  const auto is_unit = [&](int unit) { return unit >= 0 && unit < bagging.units; };
  if (bagging.size < 1 || bagging.size > bagging.units ||
      (units.empty() ? bagging.units : honestfit::length(units)) != rows ||
      !std::all_of(units.begin(), units.end(), is_unit)) {
    tree::fail_damaged();
  }
  for (SEXP members : Rcpp::List(list["strata"])) {
    const Indices& stratum = bagging.strata.emplace_back(bridge::as_indices(members));
    if (honestfit::length(stratum) < bagging.size ||
        !std::all_of(stratum.begin(), stratum.end(), is_unit)) {
      tree::fail_damaged();
    }
  }
  return bagging;
}

tree::Forest as_forest(const Rcpp::List& trees, int classes) {
  tree::Forest forest;
  forest.reserve(trees.size());
  for (R_xlen_t t = 0; t < trees.size(); ++t) {
    forest.push_back(bridge::as_view(VECTOR_ELT(trees, t), classes));
  }
  return forest;
}

// Names would take more room than a small tree does, and Rcpp's protection of each part would take
// longer than growing it. Trees with no values, as when every leaf has one class, share `none`.
void store_tree(const tree::Tree& grown, SEXP none, SEXP trees, Index place) {
  SEXP parts = Rf_allocVector(VECSXP, grown.votes.empty() ? 3 : bridge::kPartsWithVotes);
  SET_VECTOR_ELT(trees, place, parts);
  SET_VECTOR_ELT(parts, 0, Rcpp::wrap(grown.links));
  SET_VECTOR_ELT(parts, 1, Rcpp::wrap(grown.thresholds));
  SET_VECTOR_ELT(parts, 2, grown.values.empty() ? none : Rcpp::wrap(grown.values));
  if (!grown.votes.empty()) SET_VECTOR_ELT(parts, 3, Rcpp::wrap(grown.votes));
}

Rcpp::List wrap_average(const tree::TreeAverage& average) {
  const Vector unknown(average.means().size(), NA_REAL);
  return Rcpp::List::create(
      Rcpp::Named("importance") = average.trees() > 0 ? average.means() : unknown,
      Rcpp::Named("mc.error") = average.trees() > 1 ? average.errors() : unknown);
}

}  // namespace

// Grows `count` trees, from tree `first` on, counted from 0.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_grow(const Rcpp::List& problem, const Rcpp::List& settings,
                       const Rcpp::List& bagging, int mtry, int first, int count, int threads) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  tree::GrowOptions options = bridge::as_options(settings);
  options.mtry = mtry;
  options.charge_levels = true;
  options.weigh_votes = bridge::by_row(problem, "weights") != nullptr;
  if (mtry < 0 || mtry > predictors.x.cols()) tree::fail_damaged();
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::List trees(count);
  Rcpp::List decreases(count);
  const Rcpp::NumericVector none(0);
  Index kept = 0;
  tree::grow_forest(predictors, bridge::as_outcome(problem), options,
                    as_bagging(bagging, problem["rows"]), first, count, executor,
                    [&](const tree::GrownTree& grown) {
                      store_tree(grown.tree, none, trees, kept);
                      SET_VECTOR_ELT(decreases, kept, Rcpp::wrap(grown.decreases));
                      ++kept;
                    });
  return Rcpp::List::create(Rcpp::Named("trees") = trees, Rcpp::Named("decreases") = decreases);
}

// This and the next return the `sums` and `votes` of a `Tally`.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_sums(const Rcpp::List& trees, const Rcpp::List& problem, int threads) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  const int classes = problem["classes"];
  const tree::Forest forest = as_forest(trees, classes);
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::NumericMatrix sums(static_cast<int>(predictors.x.rows), tree::output_count(classes));
  Rcpp::NumericVector votes(sums.nrow());
  tree::sum_predictions(forest, predictors, executor, {sums.begin(), votes.begin()});
  return Rcpp::List::create(Rcpp::Named("sums") = sums, Rcpp::Named("votes") = votes);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List forest_out_of_bag(const Rcpp::List& trees, const Rcpp::List& problem,
                             const Rcpp::List& bagging, int first, int threads) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  const int classes = problem["classes"];
  const auto rows = static_cast<int>(predictors.x.rows);
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::NumericMatrix sums(rows, tree::output_count(classes));
  Rcpp::NumericVector votes(rows);
  tree::sum_out_of_bag(as_forest(trees, classes), predictors, as_bagging(bagging, rows), first,
                       executor, {sums.begin(), votes.begin()});
  return Rcpp::List::create(Rcpp::Named("sums") = sums, Rcpp::Named("votes") = votes);
}

// Sums each tree's decreases by term, and averages over trees. A column counts `factors` times.
// Also says which terms have a split.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_impurity(const Rcpp::List& trees, const Rcpp::List& decreases,
                           const Rcpp::IntegerVector& assign, const Rcpp::NumericVector& factors,
                           int terms) {
  const tree::Forest forest = as_forest(trees, 0);
  const Indices term_of_column = bridge::as_indices(assign);
  honestfit::Executor executor = bridge::make_executor(1);
  tree::TreeAverage average(terms);
  Rcpp::LogicalVector used(terms);
  Vector by_term(terms);
  for (Index t = 0; t < honestfit::length(forest); ++t) {
    SEXP of_tree = decreases[t];
    const double* by_split = REAL_RO(of_tree);
    const auto splits = static_cast<int>(Rf_xlength(of_tree));
    // For a small tree, reading the clock would take longer than the sums.
    if (splits + terms > 256 || t % 256 == 255) executor.checkpoint();
    std::fill(by_term.begin(), by_term.end(), 0.0);
    for (int split = 0; split < splits; ++split) {
      const int column = forest[t].column(split, honestfit::length(term_of_column));
      by_term[term_of_column[column]] += factors.begin()[column] * by_split[split];
      used.begin()[term_of_column[column]] = 1;
    }
    average.add(by_term);
  }
  Rcpp::List result = wrap_average(average);
  result["used"] = used;
  return result;
}

// The `importance` and `mc.error` over trees, and the `rises` and `shares` of a `Permuted`.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_permutation(const Rcpp::List& trees, const Rcpp::List& problem,
                              const Rcpp::List& bagging, const Rcpp::IntegerVector& assign,
                              int terms, int threads) {
  const tree::Outcome outcome = bridge::as_outcome(problem);
  honestfit::Executor executor = bridge::make_executor(threads);
  const int rows = problem["rows"];
  const tree::Permuted permuted = tree::permutation_importance(
      as_forest(trees, outcome.classes), bridge::as_predictors(problem), outcome,
      as_bagging(bagging, rows), bridge::as_indices(assign), terms, executor);
  Rcpp::List result = wrap_average(permuted.by_tree);
  result["rises"] = Rcpp::NumericMatrix(terms, rows, permuted.rises.begin());
  result["shares"] = permuted.shares;
  return result;
}

// The leaf that each row reaches in each tree.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerMatrix forest_leaves(const Rcpp::List& trees, const Rcpp::List& problem, int threads) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::IntegerMatrix leaves(static_cast<int>(predictors.x.rows), static_cast<int>(trees.size()));
  tree::list_leaves(as_forest(trees, 0), predictors, executor, leaves.begin());
  return leaves;
}

// Each tree's predictions, laid out as an array of rows by trees by outputs.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector forest_each_tree(const Rcpp::List& trees, const Rcpp::List& problem,
                                     int threads) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  const int classes = problem["classes"];
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::NumericVector predictions(predictors.x.rows * trees.size() * tree::output_count(classes));
  tree::list_predictions(as_forest(trees, classes), predictors, executor, predictions.begin());
  return predictions;
}

// This and the next are given the `training` problem, and the `problem` of the new rows.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix forest_quantiles(const Rcpp::List& trees, const Rcpp::List& training,
                                     const Rcpp::List& problem, const std::vector<double>& probs,
                                     int threads) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::NumericMatrix quantiles(static_cast<int>(predictors.x.rows),
                                static_cast<int>(probs.size()));
  tree::find_quantiles(as_forest(trees, 0), bridge::as_predictors(training),
                       bridge::as_outcome(training), predictors, probs, executor,
                       quantiles.begin());
  return quantiles;
}

// The `values` and `baselines` of an `Explanation`.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_shapley(const Rcpp::List& trees, const Rcpp::List& training,
                          const Rcpp::List& problem, const Rcpp::List& bagging,
                          const Rcpp::IntegerVector& assign, int terms, int threads) {
  honestfit::Executor executor = bridge::make_executor(threads);
  const tree::Explanation explained =
      tree::explain(as_forest(trees, training["classes"]), bridge::as_predictors(training),
                    bridge::by_row(training, "weights"), as_bagging(bagging, training["rows"]),
                    bridge::as_predictors(problem), bridge::as_indices(assign), terms, executor);
  return Rcpp::List::create(Rcpp::Named("values") = explained.values,
                            Rcpp::Named("baselines") = explained.baselines);
}

// A tree's draws, and its shuffled out-of-bag rows, so that tests can redo its work plainly.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_bag(const Rcpp::List& bagging, int rows, int index) {
  const tree::Bagging plan = as_bagging(bagging, rows);
  Indices draws;
  plan.draw(index, draws);
  Indices circle = tree::shuffle_out_of_bag(plan, index);
  for (int& row : circle) ++row;
  return Rcpp::List::create(Rcpp::Named("draws") = draws, Rcpp::Named("circle") = circle);
}
