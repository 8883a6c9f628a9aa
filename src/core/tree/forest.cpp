#include "core/tree/forest.h"

#include <algorithm>
#include <numeric>

#include "core/tree/router.h"

namespace honestfit::tree {
namespace {

// `leaves` has a place for every row of `tally`. A tree without votes gives each row a vote of 1,
// which is returned for the caller to add.
int add_leaves(const TreeView tree, const Indices& rows, const std::vector<Link>& leaves,
               Tally tally) {
  const Index stride = length(leaves);
  const auto add = [&](int row, Link leaf, double weight) __attribute__((always_inline)) {
    tree.read_leaf(leaf,
                   [=](int k, double value) { tally.sums[row + k * stride] += weight * value; });
  };
  if (!tree.has_votes()) {
    for (const int row : rows) add(row, leaves[row], 1);
    return 1;
  }
  for (const int row : rows) {
    const TreeView::Vote vote = tree.vote(leaves[row]);
    add(row, vote.leaf, vote.weight);
    tally.votes[row] += vote.weight;
  }
  return 0;
}

}  // namespace

Index round_size(Index rows, const Executor& executor) {
  if (executor.threads() == 1) return 1;
  return executor.threads() * std::clamp<Index>((1 << 19) / rows, 4, 256);
}

RandomStream Bagging::draw(Index tree, Indices& draws) const {
  RandomStream random(seed, tree);
  draws.assign(units, 0);
  const auto draw_among = [&](int count, const auto& unit_at) {
    if (replace) {
      for (int i = 0; i < size; ++i) ++draws[unit_at(random.below(count))];
      return;
    }
    for (int i = 0, needed = size; i < count; ++i) {
      const auto is_drawn = static_cast<int>(static_cast<int>(random.below(count - i)) < needed);
      draws[unit_at(i)] = is_drawn;
      needed -= is_drawn;
    }
  };
  if (strata.empty()) draw_among(units, [](Index unit) { return unit; });
  for (const Indices& stratum : strata) {
    draw_among(static_cast<int>(stratum.size()), [&](Index i) { return stratum[i]; });
  }
  if (!unit_of_row.empty()) {
    Indices by_row(rows);
    for (Index row = 0; row < rows; ++row) by_row[row] = draws[unit_of_row[row]];
    draws = std::move(by_row);
  }
  return random;
}

RandomStream Bagging::leave_out(Index tree, Indices& left_out) const {
  const RandomStream random = draw(tree, left_out);
  int count = 0;
  for (int row = 0; row < rows; ++row) {
    const auto is_out = static_cast<int>(left_out[row] == 0);
    left_out[count] = row;
    count += is_out;
  }
  left_out.resize(count);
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
      if (cost_per_tree > 1e5) executor.checkpoint();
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
                     Tally tally) {
  const Index rows = predictors.x.rows;
  const Index per_round = kBlockRows * executor.threads();
  const Index blocks = (rows + per_round - 1) / per_round * executor.threads();
  const double cost = kCostOfPath * static_cast<double>(rows * length(forest));
  std::vector<Link> leaves(rows);
  executor.expect(blocks);
  executor.for_each(blocks, cost, [&](Index block, int) {
    const Index first = rows * block / blocks;
    Indices own(rows * (block + 1) / blocks - first);
    if (own.empty()) return;
    std::iota(own.begin(), own.end(), first);
    Router router(predictors);
    int plain_votes = 0;
    for (Index t = 0; t < length(forest); ++t) {
      if (own.size() > 64 || t % 64 == 63) executor.checkpoint();
      router.find_leaves(forest[t], own.data(), static_cast<int>(own.size()), leaves.data());
      plain_votes += add_leaves(forest[t], own, leaves, tally);
    }
    for (const int row : own) tally.votes[row] += plain_votes;
    executor.advance();
  });
}

void sum_out_of_bag(const Forest& forest, const Predictors& predictors, const Bagging& bagging,
                    Index first, Executor& executor, Tally tally) {
  const Index rows = predictors.x.rows;
  const Index round = std::min(length(forest), round_size(rows, executor));
  std::vector<Router> routers(executor.threads(), Router(predictors));
  std::vector<Indices> left_out(round);
  std::vector<std::vector<Link>> leaves(round, std::vector<Link>(rows));
  in_rounds(
      length(forest), round, kCostOfPath * static_cast<double>(rows), executor,
      [&](Index tree, Index place, int worker) {
        Indices& out = left_out[place];
        bagging.leave_out(first + tree, out);
        for (Index start = 0; start < length(out); start += kBlockRows) {
          if (start > 0) executor.checkpoint();
          const auto count = static_cast<int>(std::min(kBlockRows, length(out) - start));
          routers[worker].find_leaves(forest[tree], out.data() + start, count,
                                      leaves[place].data());
        }
      },
      [&](Index tree, Index place) {
        const int plain_vote = add_leaves(forest[tree], left_out[place], leaves[place], tally);
        for (const int row : left_out[place]) tally.votes[row] += plain_vote;
      });
}

}  // namespace honestfit::tree
