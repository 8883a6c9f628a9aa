// What the bindings of trees and forests share. A `problem` is the list that `tree_problem()` makes
// in R.
#pragma once

#include "bridge.h"
#include "core/tree/grower.h"

namespace honestfit::bridge {

// A tree is a list that starts with its links, thresholds and values. In a forest with weights it
// has just one part more, its votes.
constexpr int kPartsWithVotes = 4;

tree::Predictors as_predictors(const Rcpp::List& problem);

/// A vector of doubles by row, or null for NULL.
const double* by_row(const Rcpp::List& problem, const char* name);

tree::Outcome as_outcome(const Rcpp::List& problem);

/// The fast searches that `as_options()` allows.
tree::FastSearches& allowed_searches();

tree::GrowOptions as_options(const Rcpp::List& settings);

tree::TreeView as_view(SEXP list, int classes);

}  // namespace honestfit::bridge
