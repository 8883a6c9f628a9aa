// Trees and forests. A `problem` is the list that `tree_problem()` makes in R.
#include "bridge.h"
#include "core/tree/importance.h"
#include "core/tree/prune.h"

namespace {

using honestfit::Index;
using honestfit::Indices;
using honestfit::Vector;
namespace bridge = honestfit::bridge;
namespace tree = honestfit::tree;

tree::Predictors as_predictors(const Rcpp::List& problem) {
  tree::Predictors predictors{bridge::as_columns(problem["x"], Rcpp::as<int>(problem["rows"])),
                              Rcpp::as<Indices>(problem["levels"])};
  if (honestfit::length(predictors.levels) != predictors.x.cols()) tree::fail_damaged();
  return predictors;
}

// A vector of doubles by row, or null for NULL.
const double* by_row(const Rcpp::List& problem, const char* name) {
  SEXP values = problem[name];
  if (Rf_isNull(values)) return nullptr;
  if (TYPEOF(values) != REALSXP || Rf_xlength(values) != Rcpp::as<int>(problem["rows"])) {
    tree::fail_damaged();
  }
  return REAL_RO(values);
}

tree::Outcome as_outcome(const Rcpp::List& problem) {
  const tree::Outcome outcome{by_row(problem, "y"), by_row(problem, "weights"), problem["classes"]};
  const int rows = problem["rows"];
  const auto is_class = [&](double y) { return y >= 0 && y < outcome.classes; };
  if (outcome.y == nullptr || rows < 1 ||
      (outcome.classes != 0 && !std::all_of(outcome.y, outcome.y + rows, is_class))) {
    tree::fail_damaged();
  }
  return outcome;
}

tree::FastSearches allowed_searches;

tree::GrowOptions as_options(const Rcpp::List& settings) {
  tree::GrowOptions options;
  options.min_split = settings["min_split"];
  options.min_leaf = settings["min_leaf"];
  options.max_depth = settings["max_depth"];
  options.entropy = Rcpp::as<std::string>(settings["split"]) == "entropy";
  options.fast_searches = allowed_searches;
  if (options.min_leaf < 1) tree::fail_damaged();
  return options;
}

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
  return bagging;
}

// A tree is a list that starts with its links, thresholds and values. In a forest with weights it
// has just one part more, its votes.
constexpr int kPartsWithVotes = 4;

tree::TreeView as_view(SEXP list, int classes) {
  if (TYPEOF(list) != VECSXP || Rf_xlength(list) < 3) tree::fail_damaged();
  SEXP links = VECTOR_ELT(list, 0);
  SEXP thresholds = VECTOR_ELT(list, 1);
  SEXP values = VECTOR_ELT(list, 2);
  if (TYPEOF(links) != INTSXP || TYPEOF(thresholds) != REALSXP || TYPEOF(values) != REALSXP) {
    tree::fail_damaged();
  }
  tree::TreeView view(INTEGER_RO(links), Rf_xlength(links), REAL_RO(thresholds),
                      Rf_xlength(thresholds), REAL_RO(values), Rf_xlength(values), classes);
  if (Rf_xlength(list) == kPartsWithVotes) {
    SEXP votes = VECTOR_ELT(list, 3);
    if (TYPEOF(votes) != REALSXP) tree::fail_damaged();
    view.set_votes(REAL_RO(votes), Rf_xlength(votes));
  }
  return view;
}

tree::Forest as_forest(const Rcpp::List& trees, int classes) {
  tree::Forest forest;
  forest.reserve(trees.size());
  for (R_xlen_t t = 0; t < trees.size(); ++t) {
    forest.push_back(as_view(VECTOR_ELT(trees, t), classes));
  }
  return forest;
}

// Names would take more room than a small tree does, and Rcpp's protection of each part would take
// longer than growing it. Trees with no values, as when every leaf has one class, share `none`.
void store_tree(const tree::Tree& grown, SEXP none, SEXP trees, Index place) {
  SEXP parts = Rf_allocVector(VECSXP, grown.votes.empty() ? 3 : kPartsWithVotes);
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

// Allows only the named fast split searches, or with NULL all of them, so that tests reach each.
// [[Rcpp::export(rng = false)]]
void limit_split_searches(const Rcpp::Nullable<Rcpp::CharacterVector>& names) {
  const auto has = [&](const char* name) {
    if (names.isNull()) return true;
    const Rcpp::CharacterVector given(names);
    return std::find(given.begin(), given.end(), name) != given.end();
  };
  allowed_searches = {has("bucket"), has("lane"), has("count"), has("mask")};
}

// Grows `count` trees, from tree `first` on, counted from 0.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_grow(const Rcpp::List& problem, const Rcpp::List& settings,
                       const Rcpp::List& bagging, int mtry, int first, int count, int threads) {
  const tree::Predictors predictors = as_predictors(problem);
  tree::GrowOptions options = as_options(settings);
  options.mtry = mtry;
  options.charge_levels = true;
  options.weigh_votes = by_row(problem, "weights") != nullptr;
  if (mtry < 0 || mtry > predictors.x.cols()) tree::fail_damaged();
  honestfit::Executor executor = bridge::make_executor(threads);
  Rcpp::List trees(count);
  Rcpp::List decreases(count);
  const Rcpp::NumericVector none(0);
  Index kept = 0;
  tree::grow_forest(predictors, as_outcome(problem), options, as_bagging(bagging, problem["rows"]),
                    first, count, executor, [&](const tree::GrownTree& grown) {
                      store_tree(grown.tree, none, trees, kept);
                      SET_VECTOR_ELT(decreases, kept, Rcpp::wrap(grown.decreases));
                      ++kept;
                    });
  return Rcpp::List::create(Rcpp::Named("trees") = trees, Rcpp::Named("decreases") = decreases);
}

// This and the next return the `sums` and `votes` of a `Tally`.
// [[Rcpp::export(rng = false)]]
Rcpp::List forest_sums(const Rcpp::List& trees, const Rcpp::List& problem, int threads) {
  const tree::Predictors predictors = as_predictors(problem);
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
  const tree::Predictors predictors = as_predictors(problem);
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

// [[Rcpp::export(rng = false)]]
Rcpp::List forest_permutation(const Rcpp::List& trees, const Rcpp::List& problem,
                              const Rcpp::List& bagging, const Rcpp::IntegerVector& assign,
                              int terms, int threads) {
  const tree::Outcome outcome = as_outcome(problem);
  honestfit::Executor executor = bridge::make_executor(threads);
  return wrap_average(tree::permutation_importance(
      as_forest(trees, outcome.classes), as_predictors(problem), outcome,
      as_bagging(bagging, problem["rows"]), bridge::as_indices(assign), terms, executor));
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

// An unpruned tree on all the rows, and then one for each of `folds`.
// [[Rcpp::export(rng = false)]]
Rcpp::List tree_grow(const Rcpp::List& problem, const Rcpp::List& settings, const Rcpp::List& folds,
                     int threads) {
  honestfit::Resamples resamples = bridge::as_resamples(folds);
  resamples.insert(resamples.begin(), honestfit::Resample());
  honestfit::Executor executor = bridge::make_executor(threads);
  const std::vector<tree::PrunableTree> grown = tree::grow_prunable(
      as_predictors(problem), as_outcome(problem), as_options(settings), resamples, executor);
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
  const tree::Predictors predictors = as_predictors(problem);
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
    tree::predict_pruned(as_view(grown, classes), as_leaf.begin(), split_costs.begin(), predictors,
                         parts[t].held_out, costs, executor, start, total);
    start += parts[t].held_out.size();
  }
  return out;
}

// The weight of `rows` in each node, by class. With no classes, their weighted squared error.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix tree_tally(const Rcpp::List& grown, const Rcpp::List& problem,
                               const Rcpp::IntegerVector& rows, const std::vector<double>& weights,
                               int class_count) {
  const tree::TreeView view = as_view(grown, 0);
  honestfit::Executor executor = bridge::make_executor(1);
  Rcpp::NumericMatrix tally(static_cast<int>(1 + 2 * view.splits()),
                            tree::output_count(class_count));
  const tree::Predictors predictors = as_predictors(problem);
  const double* y = by_row(problem, "y");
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
  const tree::TreeView view = as_view(grown, classes);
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
  const tree::TreeView view = as_view(grown, 0);
  if (split < 0 || split >= view.splits()) tree::fail_damaged();
  std::vector<bool> right;
  right.reserve(codes.size());
  for (const double code : codes) right.push_back(view.goes_right(split, code, levels));
  return right;
}
