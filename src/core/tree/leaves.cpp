#include "core/tree/leaves.h"

#include <algorithm>
#include <numeric>

#include "core/tree/keys.h"
#include "core/tree/router.h"

namespace honestfit::tree {
namespace {

double cost_of_routing(const Forest& forest, Index rows) {
  return kCostOfPath * static_cast<double>(rows * length(forest));
}

// A tree's training rows, a leaf after another, each as its place in the order of the outcomes.
struct Members {
  Indices starts;
  Indices places;
};

Members list_members(const NumberedTree& tree, const Predictors& training, const Indices& order) {
  Indices leaves(order.size());
  tree.find_leaves(training, leaves.data());
  Members members{Indices(tree.leaves() + 2), Indices(order.size())};
  for (const int leaf : leaves) ++members.starts[leaf + 2];
  std::partial_sum(members.starts.begin(), members.starts.end(), members.starts.begin());
  for (int place = 0; place < length(order); ++place) {
    members.places[members.starts[leaves[order[place]] + 1]++] = place;
  }
  return members;
}

// The training rows that share leaves with one new row.
class Neighbourhood {
 public:
  Neighbourhood(const Outcome& outcome, const Indices& order)
      : outcome_(outcome), order_(order), shares_(order.size()), met_(2 * order.size() + 1) {}

  void add(const Members& members, int leaf) {
    const int start = members.starts[leaf];
    const int end = members.starts[leaf + 1];
    const double share = 1.0 / std::max(end - start, 1);
    for (int i = start; i < end; ++i) {
      const int place = members.places[i];
      met_[count_] = make_key(place, 0);
      count_ += static_cast<Index>(shares_[place] == 0);
      shares_[place] += share;
    }
  }

  // Writes a quantile every `stride` places, and forgets the rows.
  void finish(const Vector& probs, double* quantiles, Index stride) {
    if (count_ == 0) fail_damaged();
    sort_keys(met_.data(), count_, bit_width(order_.size()), met_.data() + count_);
    double* totals = room_for(totals_, count_);
    double total = 0;
    for (Index i = 0; i < count_; ++i) {
      const int place = value_of(met_[i]);
      total += shares_[place] * (outcome_.weights == nullptr ? 1 : outcome_.weights[order_[place]]);
      totals[i] = total;
      shares_[place] = 0;
    }
    for (Index k = 0; k < length(probs); ++k) {
      // A total that falls short by rounding alone has reached its share.
      const double wanted = probs[k] * total * (1 - 1e-12);
      const Index i = std::lower_bound(totals, totals + count_ - 1, wanted) - totals;
      quantiles[k * stride] = outcome_.y[order_[value_of(met_[i])]];
    }
    count_ = 0;
  }

 private:
  const Outcome& outcome_;
  const Indices& order_;
  Vector shares_;
  std::vector<Key> met_;
  Index count_ = 0;
  Vector totals_;
};

}  // namespace

NumberedTree::NumberedTree(const TreeView& tree)
    : tree_(tree), links_(tree.links(), tree.links() + 1 + kFieldsPerSplit * tree.splits()) {
  ends_.reserve(tree.splits() + 1);
  for (Index at = 0; at < length(links_); ++at) {
    const bool is_column = at % kFieldsPerSplit == 1;
    if (is_column || links_[at] >= 0) continue;
    ends_.push_back(links_[at]);
    links_[at] = ~static_cast<int>(ends_.size() - 1);
  }
}

void NumberedTree::find_leaves(const Predictors& predictors, int* leaves) const {
  const Index rows = predictors.x.rows;
  Router router(predictors);
  Indices block(std::min(rows, kBlockRows));
  for (Index start = 0; start < rows; start += kBlockRows) {
    std::iota(block.begin(), block.end(), start);
    router.find_leaves(view(), block.data(), static_cast<int>(std::min(kBlockRows, rows - start)),
                       leaves);
  }
  for (Index row = 0; row < rows; ++row) leaves[row] = ~leaves[row];
}

void list_leaves(const Forest& forest, const Predictors& predictors, Executor& executor,
                 int* leaves) {
  const Index rows = predictors.x.rows;
  executor.for_each(length(forest), cost_of_routing(forest, rows), [&](Index t, int) {
    executor.checkpoint();
    int* own = leaves + t * rows;
    NumberedTree(forest[t]).find_leaves(predictors, own);
    for (Index row = 0; row < rows; ++row) ++own[row];
  });
}

void list_predictions(const Forest& forest, const Predictors& predictors, Executor& executor,
                      double* predictions) {
  const Index rows = predictors.x.rows;
  const Index cells = rows * length(forest);
  executor.for_each(length(forest), cost_of_routing(forest, rows), [&](Index t, int) {
    executor.checkpoint();
    const NumberedTree numbered(forest[t]);
    Indices leaves(rows);
    numbered.find_leaves(predictors, leaves.data());
    for (Index row = 0; row < rows; ++row) {
      forest[t].read_leaf(forest[t].vote(numbered.end(leaves[row])).leaf, [&](int k, double value) {
        predictions[row + t * rows + k * cells] = value;
      });
    }
  });
}

void find_quantiles(const Forest& forest, const Predictors& training, const Outcome& outcome,
                    const Predictors& predictors, const Vector& probs, Executor& executor,
                    double* quantiles) {
  const Index rows = predictors.x.rows;
  Indices order = all_rows(training.x.rows);
  std::stable_sort(order.begin(), order.end(),
                   [y = outcome.y](int a, int b) { return y[a] < y[b]; });
  std::vector<Members> members(forest.size());
  Indices leaves(rows * length(forest));
  executor.for_each(length(forest), cost_of_routing(forest, rows + length(order)),
                    [&](Index t, int) {
                      executor.checkpoint();
                      const NumberedTree numbered(forest[t]);
                      members[t] = list_members(numbered, training, order);
                      numbered.find_leaves(predictors, leaves.data() + t * rows);
                    });
  constexpr Index kRowsPerTask = 64;
  std::vector<Neighbourhood> scratch(executor.threads(), Neighbourhood(outcome, order));
  const Index tasks = (rows + kRowsPerTask - 1) / kRowsPerTask;
  executor.for_each(tasks, cost_of_routing(forest, rows), [&](Index task, int worker) {
    executor.checkpoint();
    const Index end = std::min(rows, (task + 1) * kRowsPerTask);
    for (Index row = task * kRowsPerTask; row < end; ++row) {
      for (Index t = 0; t < length(forest); ++t) {
        scratch[worker].add(members[t], leaves[row + t * rows]);
      }
      scratch[worker].finish(probs, quantiles + row, rows);
    }
  });
}

}  // namespace honestfit::tree
