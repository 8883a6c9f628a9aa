// Exact Shapley values of trees. The players are terms. A set of them is worth the tree's expected
// prediction when splits on those terms follow the row, and any other split sends it both ways, in
// the shares of the tree's own training weight (Lundberg and others, 2020).
//
// Take a leaf with the value v, below splits on d terms. Term j's splits pass the row (s = 1) or do
// not (s = 0), and pass a share c of the weight. With f_j(t) = s_j t + c_j (1 - t), the leaf gives
// term j the value v (s_j - c_j) times the integral over (0, 1) of the product of the other terms'
// f. That is a polynomial of degree d - 1, so Gauss's rule with d / 2 points is exact, and sums
// over leaves can be passed up the tree as their values at those points.
#pragma once

#include "core/tree/forest.h"

namespace honestfit::tree {

/// What is explained: for each output, a leaf's value times its vote; and then, if the trees have
/// votes, the vote alone. Both are summed over the trees.
struct Explanation {
  /// An array of rows by terms by outputs.
  Vector values;
  /// By output, the worth of the empty set.
  Vector baselines;
};

/// `training`, `weights` (or null) and `bagging` give the shares of the splits.
Explanation explain(const Forest& forest, const Predictors& training, const double* weights,
                    const Bagging& bagging, const Predictors& predictors,
                    const Indices& term_of_column, Index terms, Executor& executor);

}  // namespace honestfit::tree
