#include "core/tree/forest.h"

#include <algorithm>

#include "core/tree/router.h"

namespace honestfit::tree {
namespace {

// Rows go down a tree in blocks: large enough to repay loading it, and small enough for the cache.
constexpr Index kBlockRows = 32768;
constexpr double kCostOfPath = 60;

// Many trees a round keep threads busy, and few keep the results in waiting small.
Index round_size(Index rows, const Executor& executor) {
  if (executor.threads() == 1) return 1;
  return executor.threads() * std::clamp<Index>((1 << 19) / rows, 4, 256);
}

}  // namespace

RandomStream Bagging::draw(Index tree, Indices& draws) const {
  RandomStream random(seed, tree);
  draws.assign(units, 0);
  if (replace) {
    for (int i = 0; i < size; ++i) ++draws[random.below(units)];
  } else {
    for (int unit = 0, needed = size; unit < units; ++unit) {
      draws[unit] = static_cast<int>(static_cast<int>(random.below(units - unit)) < needed);
      needed -= draws[unit];
    }
  }
  if (!unit_of_row.empty()) {
    Indices by_row(rows);
    for (Index row = 0; row < rows; ++row) by_row[row] = draws[unit_of_row[row]];
    draws = std::move(by_row);
  }
  return random;
}

void in_rounds(Index trees, Index round, double cost_per_tree, Executor& executor,
               const std::function<void(Index, Index, int)>& make,
               const std::function<void(Index, Index)>& use) {
  executor.expect(trees);
  for (Index start = 0; start < trees; start += round) {
    const Index count = std::min(round, trees - start);
    executor.for_each(count, cost_per_tree * static_cast<double>(count),
                      [&](Index place, int worker) {
                        make(start + place, place, worker);
                        executor.advance();
                      });
    for (Index place = 0; place < count; ++place) {
      executor.checkpoint();
      use(start + place, place);
    }
  }
}

void grow_forest(const Predictors& predictors, const Outcome& outcome, const GrowOptions& options,
                 const Bagging& bagging, Index first, Index count, Executor& executor,
                 const std::function<void(const GrownTree&)>& keep) {
  const Ranks ranks(predictors, executor);
  const Index rows = predictors.x.rows;
  std::vector<std::unique_ptr<Grower>> growers(executor.threads());
  std::vector<Indices> draws(executor.threads());
  std::vector<GrownTree> grown(std::min(count, round_size(rows, executor)));
  in_rounds(
      count, length(grown), kCostOfPath * static_cast<double>(rows) * (options.mtry + 4), executor,
      [&](Index tree, Index place, int worker) {
        std::unique_ptr<Grower>& grower = growers[worker];
        if (!grower) grower = make_grower(predictors, ranks, outcome, options, executor);
        RandomStream random = bagging.draw(first + tree, draws[worker]);
        grown[place] = grower->grow(draws[worker], random);
      },
      [&](Index, Index place) { keep(grown[place]); });
}

void sum_predictions(const Forest& forest, const Predictors& predictors, Executor& executor,
                     double* sums) {
  const Index rows = predictors.x.rows;
  const Index per_round = kBlockRows * executor.threads();
  const Index blocks = (rows + per_round - 1) / per_round * executor.threads();
  const double cost = kCostOfPath * static_cast<double>(rows * length(forest));
  executor.expect(blocks);
  executor.for_each(blocks, cost, [&](Index block, int) {
    const auto first = static_cast<int>(rows * block / blocks);
    const auto count = static_cast<int>(rows * (block + 1) / blocks - first);
    if (count == 0) return;
    Router router(predictors);
    std::vector<Link> leaves(count);
    for (Index t = 0; t < length(forest); ++t) {
      if (count > 64 || t % 64 == 63) executor.checkpoint();
      const TreeView tree = forest[t];
      router.find_leaves(tree, first, count, leaves.data());
      for (int i = 0; i < count; ++i) {
        tree.read_leaf(leaves[i],
                       [&](int k, double value) { sums[first + i + k * rows] += value; });
      }
    }
    executor.advance();
  });
}

void sum_training_predictions(const Forest& forest, const Predictors& predictors,
                              const Bagging& bagging, Index first, Executor& executor,
                              const TrainingSums& sums) {
  const Index rows = predictors.x.rows;
  const Index round = std::min(length(forest), round_size(rows, executor));
  std::vector<Router> routers(executor.threads(), Router(predictors));
  std::vector<Indices> draws(round);
  std::vector<std::vector<Link>> leaves(round, std::vector<Link>(rows));
  double* const by_bag[2] = {sums.in_bag, sums.out_of_bag};
  in_rounds(
      length(forest), round, kCostOfPath * static_cast<double>(rows), executor,
      [&](Index tree, Index place, int worker) {
        bagging.draw(first + tree, draws[place]);
        for (Index row = 0; row < rows; row += kBlockRows) {
          executor.checkpoint();
          routers[worker].find_leaves(forest[tree], static_cast<int>(row),
                                      static_cast<int>(std::min(kBlockRows, rows - row)),
                                      leaves[place].data() + row);
        }
      },
      [&](Index t, Index place) {
        const TreeView tree = forest[t];
        for (Index row = 0; row < rows; ++row) {
          const auto is_out = static_cast<int>(draws[place][row] == 0);
          sums.times_out[row] += is_out;
          double* target = by_bag[is_out] + row;
          tree.read_leaf(leaves[place][row],
                         [&](int k, double value) { target[k * rows] += value; });
        }
      });
}

}  // namespace honestfit::tree
