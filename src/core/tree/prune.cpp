#include "core/tree/prune.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "core/tree/router.h"

namespace honestfit::tree {
namespace {

// Splits that are pruned together, at the cost of their mean decrease.
struct Branch {
  double decrease;
  double splits;

  double cost() const { return decrease / splits; }
  bool operator<(const Branch& other) const { return cost() < other.cost(); }
};

// The costs of weakest-link pruning, from the leaves up. A split takes in the branches below it
// that are worth more than it is, because they can only be kept together with it.
Vector pruning_costs(const GrownTree& grown) {
  const Index splits = length(grown.decreases);
  const auto children = [&](Index split) {
    const int* fields = grown.tree.links.data() + 1 + kFieldsPerSplit * split;
    return std::array<Link, 2>{fields[1], fields[2]};
  };
  Vector costs(splits);
  std::vector<std::priority_queue<Branch>> below(splits);
  for (Index split = splits - 1; split >= 0; --split) {
    std::priority_queue<Branch>& branches = below[split];
    for (const Link child : children(split)) {
      if (child < 0) continue;
      std::priority_queue<Branch> others = std::move(below[child]);
      if (others.size() > branches.size()) std::swap(others, branches);
      for (; !others.empty(); others.pop()) branches.push(others.top());
    }
    Branch own{grown.decreases[split], 1};
    for (; !branches.empty() && own < branches.top(); branches.pop()) {
      own = {own.decrease + branches.top().decrease, own.splits + branches.top().splits};
    }
    branches.push(own);
    costs[split] = grown.impurity > 0 ? std::min(own.cost() / grown.impurity, 1.0) : 0;
  }
  for (Index split = 0; split < splits; ++split) {
    for (const Link child : children(split)) {
      if (child >= 0) costs[child] = std::min(costs[child], costs[split]);
    }
  }
  return costs;
}

// Moves `link` from a split to the row's child, and returns that child's place among the nodes.
Index step_down(const TreeView& tree, const Predictors& predictors, int row, Link& link) {
  const int column = tree.column(link, predictors.x.cols());
  const bool right = tree.goes_right(link, predictors.x[column][row], predictors.levels[column]);
  const Index place = 1 + 2 * Index{link} + static_cast<int>(right);
  link = tree.child(link, right);
  return place;
}

// Calls `visit(i, place)` for every node that `rows[i]` passes through.
template <class Visit>
void visit_paths(const TreeView& tree, const Predictors& predictors, const Indices& rows,
                 Executor& executor, const Visit& visit) {
  constexpr Index kBatch = 1024;
  Router router(predictors);
  Link links[kBatch];
  for (Index start = 0; start < length(rows); start += kBatch) {
    executor.checkpoint();
    const auto count = static_cast<int>(std::min(kBatch, length(rows) - start));
    std::fill_n(links, count, tree.root());
    for (int i = 0; i < count; ++i) visit(start + i, 0);
    router.descend(tree, links, count, [&](int i, int /*column*/, const auto& /*next*/) {
      Link link = links[i];
      visit(start + i, step_down(tree, predictors, rows[start + i], link));
      return link;
    });
  }
}

}  // namespace

std::vector<PrunableTree> grow_prunable(const Predictors& predictors, const Outcome& outcome,
                                        GrowOptions options, const Resamples& resamples,
                                        Executor& executor) {
  options.mtry = 0;
  options.describe_nodes = true;
  const Ranks ranks(predictors, executor);
  std::vector<std::unique_ptr<Grower>> growers(executor.threads());
  std::vector<PrunableTree> trees(resamples.size());
  const double cost = 60 * static_cast<double>(predictors.x.rows * predictors.x.cols()) *
                      static_cast<double>(resamples.size());
  executor.expect(length(resamples));
  executor.for_each(length(resamples), cost, [&](Index fold, int worker) {
    std::unique_ptr<Grower>& grower = growers[worker];
    if (!grower) grower = make_grower(predictors, ranks, outcome, options, executor);
    Indices draws(predictors.x.rows);
    for (const int row : resamples[fold].training_rows(predictors.x.rows)) ++draws[row];
    RandomStream unused(0, 0);
    trees[fold].grown = grower->grow(draws, unused);
    trees[fold].costs = pruning_costs(trees[fold].grown);
    executor.advance();
  });
  return trees;
}

void predict_pruned(const TreeView& tree, const Link* as_leaf, const double* split_costs,
                    const Predictors& predictors, const Indices& rows, const Vector& costs,
                    Executor& executor, double* out, Index stride) {
  const Index cells = stride * length(costs);
  // Each row goes on from where the last cost left it.
  std::vector<Link> links(rows.size(), tree.root());
  std::vector<Link> leaves(rows.size(), as_leaf[0]);
  for (const double cost : costs) {
    executor.checkpoint();
    for (Index i = 0; i < length(rows); ++i) {
      Link& link = links[i];
      while (link >= 0 && link < tree.splits() && split_costs[link] > cost) {
        leaves[i] = as_leaf[step_down(tree, predictors, rows[i], link)];
      }
      tree.read_leaf(leaves[i], [&](int k, double value) { out[i + k * cells] = value; });
    }
    out += stride;
  }
}

void tally_classes(const TreeView& tree, const Predictors& predictors, const double* y,
                   const Indices& rows, const Vector& weights, Executor& executor, double* tally) {
  const Index nodes = 1 + 2 * tree.splits();
  visit_paths(tree, predictors, rows, executor, [&](Index i, Index place) {
    tally[static_cast<Index>(y[rows[i]]) * nodes + place] += weights[i];
  });
}

void tally_squares(const TreeView& tree, const Link* as_leaf, const Predictors& predictors,
                   const double* y, const Indices& rows, const Vector& weights, Executor& executor,
                   double* tally) {
  visit_paths(tree, predictors, rows, executor, [&](Index i, Index place) {
    const double error = tree.mean(as_leaf[place]) - y[rows[i]];
    tally[place] += error * error * weights[i];
  });
}

}  // namespace honestfit::tree
