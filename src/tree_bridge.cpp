#include "tree_bridge.h"

namespace honestfit::bridge {

tree::Predictors as_predictors(const Rcpp::List& problem) {
  tree::Predictors predictors{as_columns(problem["x"], Rcpp::as<int>(problem["rows"])),
                              Rcpp::as<Indices>(problem["levels"]),
                              Rcpp::as<bool>(problem["has_gaps"])};
  if (length(predictors.levels) != predictors.x.cols()) tree::fail_damaged();
  return predictors;
}

const double* by_row(const Rcpp::List& problem, const char* name) {
  SEXP values = problem[name];
  if (Rf_isNull(values)) return nullptr;
  if (TYPEOF(values) != REALSXP || Rf_xlength(values) != Rcpp::as<int>(problem["rows"])) {
    tree::fail_damaged();
  }
  return REAL_RO(values);
}

tree::Outcome as_outcome(const Rcpp::List& problem) {
  const tree::Outcome outcome{by_row(problem, "y"), by_row(problem, "weights"), problem["classes"],
                              by_row(problem, "expected")};
  const int rows = problem["rows"];
  const auto is_class = [&](double y) { return y >= 0 && y < outcome.classes; };
  if (outcome.y == nullptr || rows < 1 || (outcome.expected != nullptr && outcome.classes != 0) ||
      (outcome.classes != 0 && !std::all_of(outcome.y, outcome.y + rows, is_class))) {
    tree::fail_damaged();
  }
  return outcome;
}

tree::FastSearches& allowed_searches() {
  static tree::FastSearches allowed;
  return allowed;
}

tree::GrowOptions as_options(const Rcpp::List& settings) {
  tree::GrowOptions options;
  options.min_split = settings["min_split"];
  options.min_leaf = settings["min_leaf"];
  options.max_depth = settings["max_depth"];
  options.entropy = Rcpp::as<std::string>(settings["split"]) == "entropy";
  options.fast_searches = allowed_searches();
  if (options.min_leaf < 1) tree::fail_damaged();
  return options;
}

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

}  // namespace honestfit::bridge
