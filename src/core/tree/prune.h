// Cost-complexity pruning. At a cost c, a tree is pruned to the smallest subtree that minimises
// its impurity, as a share of the root's, plus c for each leaf.
#pragma once

#include "core/tree/grower.h"

namespace honestfit::tree {

struct PrunableTree {
  GrownTree grown;
  /// By split, the least cost that prunes it. No split outlasts the one above it.
  Vector costs;
};

/// Grows a tree on the training rows of each resample. A row counts as often as it is listed.
std::vector<PrunableTree> grow_prunable(const Predictors& predictors, const Outcome& outcome,
                                        GrowOptions options, const Resamples& resamples,
                                        Executor& executor);

/// Predicts `rows` at each of `costs`, which must fall, into the array `out` of `stride` rows by
/// costs by outputs, which starts as zeros. `as_leaf` and `split_costs` are those of a
/// PrunableTree.
void predict_pruned(const TreeView& tree, const Link* as_leaf, const double* split_costs,
                    const Predictors& predictors, const Indices& rows, const Vector& costs,
                    Executor& executor, double* out, Index stride);

/// Adds the weight of each of `rows` to its class `y[row]` in every node that it passes through.
/// `tally` is a matrix of nodes, in the order of `as_leaf`, by classes.
void tally_classes(const TreeView& tree, const Predictors& predictors, const double* y,
                   const Indices& rows, const Vector& weights, Executor& executor, double* tally);

/// Adds the weighted squared error of each of `rows` to every node that it passes through, as if
/// that node were its leaf. `tally` is in the order of `as_leaf`.
void tally_squares(const TreeView& tree, const Link* as_leaf, const Predictors& predictors,
                   const double* y, const Indices& rows, const Vector& weights, Executor& executor,
                   double* tally);

}  // namespace honestfit::tree
