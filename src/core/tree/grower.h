// Grows one tree by exact greedy splits. Forests and pruned trees share it.
#pragma once

#include <memory>

#include "core/parallel/executor.h"
#include "core/parallel/random.h"
#include "core/tree/ranks.h"
#include "core/tree/tree.h"

namespace honestfit::tree {

struct Outcome {
  /// Numbers, or classes counted from 0.
  const double* y = nullptr;
  /// Positive, or null if all are 1.
  const double* weights = nullptr;
  /// 0 if leaves hold the mean of `y`.
  int classes = 0;
  /// Null; or by row the events that it is expected to have, and then `y` is its events less
  /// those. Splits are those of a mean, and a leaf holds the log of its events over the expected.
  const double* expected = nullptr;
};

/// The fast searches that may be used. They change no tree, and only tests and benchmarks turn one
/// off. What none of them takes goes to the sorted search.
struct FastSearches {
  bool bucket = true;
  bool lane = true;
  bool count = true;
  bool mask = true;
};

/// Sizes count draws: a row that was drawn twice counts twice, whatever its weight.
struct GrowOptions {
  /// How many columns are drawn for each split. With 0, all are tried in their own order.
  int mtry = 0;
  int min_split = 2;
  int min_leaf = 1;
  int max_depth = 0;
  bool entropy = false;
  /// Whether a factor with many levels competes with its score less what they gain by chance.
  bool charge_levels = false;
  /// Whether each leaf votes with the mean weight of its draws. A leaf of one row or one class has
  /// the same value whatever the weights, so only its vote can carry them into a forest's mean.
  bool weigh_votes = false;
  /// Whether to describe every node, as pruning and printing need.
  bool describe_nodes = false;
  FastSearches fast_searches;
};

struct GrownTree {
  Tree tree;
  /// By split, the decrease in the weighted impurity.
  Vector decreases;
  /// With `describe_nodes`: the root's impurity, and for the root and then the two children of
  /// each split, the node as a leaf and its draws.
  double impurity = 0;
  std::vector<Link> as_leaf;
  Indices draws;
};

/// Holds the scratch space of one thread.
class Grower {
 public:
  virtual ~Grower() = default;

  /// `draws` says how often each row is in the sample. At least one is.
  virtual GrownTree grow(const Indices& draws, RandomStream& random) = 0;
};

std::unique_ptr<Grower> make_grower(const Predictors& predictors, const Ranks& ranks,
                                    const Outcome& outcome, const GrowOptions& options,
                                    Executor& executor);

}  // namespace honestfit::tree
