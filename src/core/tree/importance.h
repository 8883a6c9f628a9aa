// The importance of terms to a forest. A term is a set of columns.
#pragma once

#include "core/tree/forest.h"

namespace honestfit::tree {

/// The mean over trees of a value for each term, and its standard error, by Welford's updates.
class TreeAverage {
 public:
  explicit TreeAverage(Index terms) : means_(terms), squares_(terms) {}

  void add(const Vector& by_term);
  Index trees() const { return trees_; }
  const Vector& means() const { return means_; }
  /// These need two trees.
  Vector errors() const;

 private:
  Index trees_ = 0;
  Vector means_;
  Vector squares_;
};

/// A tree's out-of-bag rows in a random circle. Each one's donor is the next.
Indices shuffle_out_of_bag(const Bagging& bagging, Index tree);

struct Permuted {
  /// Of the rise in each tree's mean loss.
  TreeAverage by_tree;
  /// A matrix of terms by rows: the rises in a row's own loss, each over the weight that its tree
  /// leaves out, summed over the trees.
  Vector rises;
  /// By row, what those sums would be if every rise were 1.
  Vector shares;
};

/// The rise in out-of-bag loss when every row takes a term's values from its donor. The loss is the
/// squared error, for classes the Brier score, and for events Poisson's deviance.
Permuted permutation_importance(const Forest& forest, const Predictors& predictors,
                                const Outcome& outcome, const Bagging& bagging,
                                const Indices& term_of_column, Index terms, Executor& executor);

}  // namespace honestfit::tree
