// Which leaf of each tree a row reaches, and the training rows that share it.
#pragma once

#include "core/tree/forest.h"

namespace honestfit::tree {

/// A tree whose walks end at the complement of a leaf's number. Leaves that predict one class share
/// a link, so the tree's own links do not tell them apart. Leaves count from 0 in their order in
/// `Tree::links`.
class NumberedTree {
 public:
  explicit NumberedTree(const TreeView& tree);

  TreeView view() const { return tree_.with_links(links_.data()); }
  Index leaves() const { return length(ends_); }

  /// The tree's own link to a leaf.
  Link end(Index leaf) const { return ends_[leaf]; }

  /// Sets `leaves[row]` to the number of the leaf that each row reaches.
  void find_leaves(const Predictors& predictors, int* leaves) const;

 private:
  TreeView tree_;
  Indices links_;
  std::vector<Link> ends_;
};

/// Fills a matrix of rows by trees with the numbers of the leaves, from 1.
void list_leaves(const Forest& forest, const Predictors& predictors, Executor& executor,
                 int* leaves);

/// Fills an array of rows by trees by outputs, which starts as zeros, with each tree's predictions.
void list_predictions(const Forest& forest, const Predictors& predictors, Executor& executor,
                      double* predictions);

/// Fills a matrix of new rows by `probs` with Meinshausen's quantiles. In each tree, a training row
/// that shares a new row's leaf counts by its weight over the number of rows in that leaf. A
/// quantile is the least outcome at which those counts reach their share.
void find_quantiles(const Forest& forest, const Predictors& training, const Outcome& outcome,
                    const Predictors& predictors, const Vector& probs, Executor& executor,
                    double* quantiles);

}  // namespace honestfit::tree
