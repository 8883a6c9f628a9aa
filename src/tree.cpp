// Bindings for single trees.
#include "core/tree/prune.h"
#include "tree_bridge.h"

using honestfit::Index;
using honestfit::Indices;
namespace bridge = honestfit::bridge;
namespace tree = honestfit::tree;

// Allows only the named fast split searches, or with NULL all of them, so that tests reach each.
// [[Rcpp::export(rng = false)]]
void limit_split_searches(const Rcpp::Nullable<Rcpp::CharacterVector>& names) {
  const auto has = [&](const char* name) {
    if (names.isNull()) return true;
    const Rcpp::CharacterVector given(names);
    return std::find(given.begin(), given.end(), name) != given.end();
  };
  bridge::allowed_searches() = {has("bucket"), has("lane"), has("count"), has("mask")};
}

// An unpruned tree on all the rows if `whole`, and then one for each of `folds`.
// [[Rcpp::export(rng = false)]]
Rcpp::List tree_grow(const Rcpp::List& problem, const Rcpp::List& settings, const Rcpp::List& folds,
                     bool whole, int threads) {
  honestfit::Resamples resamples = bridge::as_resamples(folds);
  if (whole) resamples.insert(resamples.begin(), honestfit::Resample());
  honestfit::Executor executor = bridge::make_executor(threads);
  const std::vector<tree::PrunableTree> grown =
      tree::grow_prunable(bridge::as_predictors(problem), bridge::as_outcome(problem),
                          bridge::as_options(settings), resamples, executor);
  Rcpp::List trees(grown.size());
  for (R_xlen_t t = 0; t < trees.size(); ++t) {
    const tree::GrownTree& one = grown[t].grown;
    trees[t] = Rcpp::List::create(
        Rcpp::Named("links") = one.tree.links, Rcpp::Named("thresholds") = one.tree.thresholds,
        Rcpp::Named("values") = one.tree.values, Rcpp::Named("decreases") = one.decreases,
        Rcpp::Named("costs") = grown[t].costs, Rcpp::Named("as_leaf") = one.as_leaf,
        Rcpp::Named("draws") = one.draws);
  }
  return trees;
}

// Each tree's predictions of its own `rows`, stacked: an array of rows by `costs` by outputs. The
// costs must fall.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector tree_predict(const Rcpp::List& trees, const Rcpp::List& problem,
                                 const Rcpp::List& rows, const std::vector<double>& costs) {
  const tree::Predictors predictors = bridge::as_predictors(problem);
  const int classes = problem["classes"];
  const honestfit::Resamples parts = bridge::as_resamples(rows);
  Index total = 0;
  for (const honestfit::Resample& part : parts) total += honestfit::length(part.held_out);
  honestfit::Executor executor = bridge::make_executor(1);
  Rcpp::NumericVector out(total * honestfit::length(costs) * tree::output_count(classes));
  double* start = out.begin();
  for (R_xlen_t t = 0; t < trees.size(); ++t) {
    const Rcpp::List grown = trees[t];
    const Rcpp::IntegerVector as_leaf = grown["as_leaf"];
    const Rcpp::NumericVector split_costs = grown["costs"];
    tree::predict_pruned(bridge::as_view(grown, classes), as_leaf.begin(), split_costs.begin(),
                         predictors, parts[t].held_out, costs, executor, start, total);
    start += parts[t].held_out.size();
  }
  return out;
}

// The weight of `rows` in each node, by class. With no classes, their weighted squared error.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix tree_tally(const Rcpp::List& grown, const Rcpp::List& problem,
                               const Rcpp::IntegerVector& rows, const std::vector<double>& weights,
                               int class_count) {
  const tree::TreeView view = bridge::as_view(grown, 0);
  honestfit::Executor executor = bridge::make_executor(1);
  Rcpp::NumericMatrix tally(static_cast<int>(1 + 2 * view.splits()),
                            tree::output_count(class_count));
  const tree::Predictors predictors = bridge::as_predictors(problem);
  const double* y = bridge::by_row(problem, "y");
  const Indices places = bridge::as_indices(rows);
  if (class_count > 0) {
    tree::tally_classes(view, predictors, y, places, weights, executor, tally.begin());
  } else {
    const Rcpp::IntegerVector as_leaf = grown["as_leaf"];
    tree::tally_squares(view, as_leaf.begin(), predictors, y, places, weights, executor,
                        tally.begin());
  }
  return tally;
}

// What each of `leaves` predicts, as a matrix of leaves by outputs.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix tree_leaf_values(const Rcpp::List& grown, const Rcpp::IntegerVector& leaves,
                                     int classes) {
  const tree::TreeView view = bridge::as_view(grown, classes);
  Rcpp::NumericMatrix values(static_cast<int>(leaves.size()), tree::output_count(classes));
  for (int i = 0; i < values.nrow(); ++i) {
    view.read_leaf(leaves[i], [&](int k, double value) { values(i, k) = value; });
  }
  return values;
}

// Which of `codes` go right at a split, counted from 0, on a factor with `levels` as in `problem`.
// [[Rcpp::export(rng = false)]]
std::vector<bool> tree_sends_right(const Rcpp::List& grown, int split,
                                   const std::vector<double>& codes, int levels) {
  const tree::TreeView view = bridge::as_view(grown, 0);
  if (split < 0 || split >= view.splits()) tree::fail_damaged();
  std::vector<bool> right;
  right.reserve(codes.size());
  for (const double code : codes) right.push_back(view.goes_right(split, code, levels));
  return right;
}
