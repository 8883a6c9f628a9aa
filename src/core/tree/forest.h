// Random forests. Tree t depends only on the seed and t, and sums over trees run in their order,
// so a forest is the same however its trees are shared among threads or machines.
#pragma once

#include <functional>

#include "core/tree/grower.h"

namespace honestfit::tree {

/// Rows go down a tree in blocks: large enough to repay loading it, and small enough for the cache.
constexpr Index kBlockRows = 32768;
constexpr double kCostOfPath = 60;

/// How each tree's sample is drawn.
struct Bagging {
  std::uint64_t seed = 0;
  Index rows = 0;
  /// By row, the unit that is drawn whole, counted from 0. Empty if each row is its own.
  Indices unit_of_row;
  int units = 0;
  /// Sets of units that are drawn from in turn, or none to draw from all of them.
  std::vector<Indices> strata;
  /// The draws in all, or from each stratum.
  int size = 0;
  bool replace = true;

  /// Fills in how often each row is drawn, and returns the tree's stream for what comes next.
  RandomStream draw(Index tree, Indices& draws) const;

  /// Fills in the rows that are never drawn, ascending, and returns the same stream.
  RandomStream leave_out(Index tree, Indices& left_out) const;
};

using Forest = std::vector<TreeView>;

/// Grows the trees from `first` on. `keep` is given each in turn, on the calling thread.
void grow_forest(const Predictors& predictors, const Outcome& outcome, const GrowOptions& options,
                 const Bagging& bagging, Index first, Index count, Executor& executor,
                 const std::function<void(const GrownTree&)>& keep);

/// Where predictions are summed. Their mean is `sums` over `votes`.
struct Tally {
  /// A matrix of rows by outputs: each prediction, times the weight of its vote.
  double* sums;
  /// By row, the total of those weights.
  double* votes;
};

void sum_predictions(const Forest& forest, const Predictors& predictors, Executor& executor,
                     Tally tally);

/// Sums each tree's predictions of the rows that it left out. `forest` holds the trees from `first`
/// on.
void sum_out_of_bag(const Forest& forest, const Predictors& predictors, const Bagging& bagging,
                    Index first, Executor& executor, Tally tally);

/// Many trees a round keep threads busy, and few keep the results in waiting small.
Index round_size(Index rows, const Executor& executor);

/// Runs `make(tree, place, worker)` on threads for a round of trees at a time, and then
/// `use(tree, place)` for each in order. `place` is below `round`, and indexes results in waiting.
void in_rounds(Index trees, Index round, double cost_per_tree, Executor& executor,
               const std::function<void(Index, Index, int)>& make,
               const std::function<void(Index, Index)>& use);

}  // namespace honestfit::tree
