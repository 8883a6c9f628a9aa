#include "core/tree/shapley.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/simd.h"
#include "core/tree/leaves.h"

namespace honestfit::tree {
namespace {

// Gauss and Legendre's rule on (0, 1), by Newton's method on the polynomial's recurrence.
struct Quadrature {
  Vector points;
  Vector weights;

  explicit Quadrature(int count) {
    for (int i = 0; i < count; ++i) {
      double z = std::cos(std::acos(-1.0) * (i + 0.75) / (count + 0.5));
      double slope = 1;
      for (int step = 0; step < 6; ++step) {
        double value = 1;
        double previous = 0;
        for (int k = 1; k <= count; ++k) {
          const double next = ((2 * k - 1) * z * value - (k - 1) * previous) / k;
          previous = value;
          value = next;
        }
        slope = count * (z * value - previous) / (z * z - 1);
        z -= value / slope;
      }
      points.push_back((1 + z) / 2);
      weights.push_back(1 / ((1 - z * z) * slope * slope));
    }
  }
};

// The way from a split to one of its children.
struct Edge {
  Link split;
  bool right;
  int column;
  int term;
  // Of the child. The root has depth 0.
  int depth;
  // The depth of the nearest edge above on the same term, or 0.
  int earlier;
  // The share of the weight that the term's splits have passed, before this one and after it.
  double share_before;
  double share;
  // The number of the leaf that it leads to, or -1.
  int leaf;
};

// What no new row changes.
struct Plan {
  // Each comes just before those below it.
  std::vector<Edge> edges;
  int depth = 0;
  int points = 1;
  // By output and then by leaf.
  Vector leaf_values;
  Vector baselines;
};

class Planner {
 public:
  Planner(const TreeView& tree, const Predictors& training, const double* weights,
          const Indices& draws)
      : tree_(tree),
        numbered_(tree),
        view_(numbered_.view()),
        of_leaf_(numbered_.leaves()),
        of_split_(tree.splits()) {
    Indices leaves(training.x.rows);
    numbered_.find_leaves(training, leaves.data());
    for (Index row = 0; row < length(leaves); ++row) {
      of_leaf_[leaves[row]] += draws[row] * (weights == nullptr ? 1 : weights[row]);
    }
    for (auto split = static_cast<Link>(tree.splits() - 1); split >= 0; --split) {
      of_split_[split] = weight(view_.child(split, false)) + weight(view_.child(split, true));
    }
  }

  Plan plan(const Indices& term_of_column, int outputs) const {
    Plan plan;
    list_edges(term_of_column, plan);
    const Index leaves = numbered_.leaves();
    plan.leaf_values.resize(outputs * leaves);
    plan.baselines.resize(outputs);
    for (int leaf = 0; leaf < leaves; ++leaf) {
      const TreeView::Vote vote = tree_.vote(numbered_.end(leaf));
      const auto add = [&](int k, double value) {
        plan.leaf_values[k * leaves + leaf] = vote.weight * value;
        plan.baselines[k] += vote.weight * value * of_leaf_[leaf] / weight(view_.root());
      };
      tree_.read_leaf(vote.leaf, add);
      if (outputs > output_count(tree_.classes())) add(outputs - 1, 1);
    }
    return plan;
  }

 private:
  double weight(Link link) const {
    if (link >= length(of_split_)) fail_damaged();
    const double weight = link < 0 ? of_leaf_[~link] : of_split_[link];
    if (!(weight > 0)) fail_damaged();
    return weight;
  }

  void list_edges(const Indices& term_of_column, Plan& plan) const {
    struct Step {
      Link split;
      bool right;
      int depth;
    };
    std::vector<Step> pending;
    const auto descend = [&](Link link, int depth) {
      if (link >= 0) pending.insert(pending.end(), {{link, true, depth}, {link, false, depth}});
    };
    // By depth, the term and the share of the edge on the present path, and the terms down to it.
    struct Above {
      int term;
      double share;
      int terms;
    };
    std::vector<Above> path{{-1, 1, 0}};
    for (descend(view_.root(), 1); !pending.empty();) {
      const auto [split, right, depth] = pending.back();
      pending.pop_back();
      if (length(plan.edges) >= 2 * view_.splits()) fail_damaged();
      const int column = view_.column(split, length(term_of_column));
      const int term = term_of_column[column];
      const Link child = view_.child(split, right);
      int earlier = depth - 1;
      while (earlier > 0 && path[earlier].term != term) --earlier;
      const double before = path[earlier].share;
      const double share = before * (weight(child) / weight(split));
      path.resize(depth);
      path.push_back({term, share, path.back().terms + static_cast<int>(earlier == 0)});
      plan.edges.push_back(
          {split, right, column, term, depth, earlier, before, share, child < 0 ? ~child : -1});
      plan.depth = std::max(plan.depth, depth);
      plan.points = std::max(plan.points, (path.back().terms + 1) / 2);
      descend(child, depth + 1);
    }
  }

  TreeView tree_;
  NumberedTree numbered_;
  TreeView view_;
  Vector of_leaf_;
  Vector of_split_;
};

// Walks a tree for a block of rows, one in each vector lane.
class Walker {
 public:
  static constexpr Index kRows = 64;

  Walker(const Predictors& predictors, Index terms)
      : predictors_(predictors), sums_(terms * kRows) {}

  // Adds to `values`, a matrix of all the rows by terms.
  void add(const TreeView& tree, const Plan& plan, const double* leaf_values, Index first,
           double* values) {
    const Index rows = predictors_.x.rows;
    first_ = first;
    count_ = std::min(kRows, rows - first);
    if (length(rule_.points) != plan.points) rule_ = Quadrature(plan.points);
    room_for(levels_, (plan.depth + 1) * level_size());
    std::fill_n(levels_.begin(), level_size(), 1.0);
    simd::dispatch<Walker>(*this, tree, plan, leaf_values);
    for (const int term : met_) {
      double* sums = sums_.data() + term * kRows;
      for (Index i = 0; i < count_; ++i) values[term * rows + first + i] += sums[i];
      std::fill_n(sums, kRows, 0.0);
    }
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(Walker& self, const TreeView& tree, const Plan& plan,
                                   const double* leaf_values) {
    self.met_.clear();
    for (const Edge& edge : plan.edges) {
      while (length(self.path_) >= edge.depth) self.leave<Bytes>();
      self.enter<Bytes>(tree, edge, edge.leaf < 0 ? 0 : leaf_values[edge.leaf]);
    }
    while (!self.path_.empty()) self.leave<Bytes>();
    std::sort(self.met_.begin(), self.met_.end());
    self.met_.erase(std::unique(self.met_.begin(), self.met_.end()), self.met_.end());
  }

 private:
  // For each depth of the present path and each row: s; and at each point, the product of every
  // term's f, and the sum over the leaves below of their value times that product.
  Index level_size() const { return kRows * (1 + 2 * length(rule_.points)); }
  double* passes(int depth) { return levels_.data() + depth * level_size(); }
  double* products(int depth, Index point) { return passes(depth) + kRows * (1 + 2 * point); }
  double* below(int depth, Index point) { return products(depth, point) + kRows; }

  template <int Bytes>
  HONESTFIT_INLINE void enter(const TreeView& tree, const Edge& edge, double leaf_value) {
    using V = simd::Pack<double, Bytes>;
    path_.push_back(&edge);
    if (edge.earlier == 0 && !edge.right) met_.push_back(edge.term);
    const double* passed = passes(edge.earlier);
    double* passing = passes(edge.depth);
    const double* x = predictors_.x[edge.column] + first_;
    const Index count = count_;
    tree.read_rule(edge.split, predictors_.levels[edge.column], [&](const auto& goes_right) {
      for (Index i = 0; i < count; ++i) {
        passing[i] = passed[i] * static_cast<int>(goes_right(x[i]) == edge.right);
      }
    });
    const double if_stopped = edge.share / edge.share_before;
    for (Index point = 0; point < length(rule_.points); ++point) {
      // The term's f is replaced: by one factor if the row still passes, by another if it stops
      // here, and by a third if it had stopped.
      const double t = rule_.points[point];
      const double over_before = 1 / (t + edge.share_before * (1 - t));
      const double if_passes = (t + edge.share * (1 - t)) * over_before;
      const double if_stops = edge.share * (1 - t) * over_before;
      const double* above = products(edge.depth - 1, point);
      double* own = products(edge.depth, point);
      for (Index i = 0; i < count; i += simd::kLanes<double, Bytes>) {
        V was;
        V is;
        V product;
        simd::load(was, passed + i);
        simd::load(is, passing + i);
        simd::load(product, above + i);
        product *= is * if_passes + (was - is) * if_stops + (1 - was) * if_stopped;
        const V sum = product * leaf_value;
        simd::store(own + i, product);
        simd::store(own + kRows + i, sum);
      }
    }
  }

  // Credits the term with (s - c) / f after the edge, less the same before it. Along a path these
  // cancel, but for the term's last edge.
  template <int Bytes>
  HONESTFIT_INLINE void leave() {
    using V = simd::Pack<double, Bytes>;
    const Edge& edge = *path_.back();
    path_.pop_back();
    const double* passed = passes(edge.earlier);
    const double* passing = passes(edge.depth);
    double* sums = sums_.data() + edge.term * kRows;
    const Index count = count_;
    for (Index point = 0; point < length(rule_.points); ++point) {
      const double t = rule_.points[point];
      const auto credit = [t](double share) { return (1 - share) / (t + share * (1 - t)); };
      const double before = credit(edge.share_before);
      const double if_passes = rule_.weights[point] * (credit(edge.share) - before);
      const double if_stops = rule_.weights[point] * (-1 / (1 - t) - before);
      const double* own = below(edge.depth, point);
      double* above = below(edge.depth - 1, point);
      for (Index i = 0; i < count; i += simd::kLanes<double, Bytes>) {
        V was;
        V is;
        V leaves;
        V total;
        simd::load(was, passed + i);
        simd::load(is, passing + i);
        simd::load(leaves, own + i);
        simd::load(total, sums + i);
        total += leaves * (is * if_passes + (was - is) * if_stops);
        simd::store(sums + i, total);
        simd::load(total, above + i);
        total += leaves;
        simd::store(above + i, total);
      }
    }
  }

  const Predictors& predictors_;
  Index first_ = 0;
  Index count_ = 0;
  Quadrature rule_{1};
  Vector levels_;
  std::vector<const Edge*> path_;
  // By term and row of the block, and the terms that have any.
  Vector sums_;
  Indices met_;
};

}  // namespace

Explanation explain(const Forest& forest, const Predictors& training, const double* weights,
                    const Bagging& bagging, const Predictors& predictors,
                    const Indices& term_of_column, Index terms, Executor& executor) {
  const Index rows = predictors.x.rows;
  const int outputs = output_count(forest[0].classes()) + static_cast<int>(forest[0].has_votes());
  Explanation total{Vector(rows * terms * outputs), Vector(outputs)};
  std::vector<Walker> walkers(executor.threads(), Walker(predictors, terms));
  const Index blocks = (rows + Walker::kRows - 1) / Walker::kRows;
  Indices draws;
  executor.expect(length(forest));
  for (Index t = 0; t < length(forest); ++t) {
    bagging.draw(t, draws);
    const Plan plan = Planner(forest[t], training, weights, draws).plan(term_of_column, outputs);
    const Index leaves = length(plan.leaf_values) / outputs;
    const auto cost = static_cast<double>(rows * outputs * length(plan.edges) * plan.points);
    executor.for_each(blocks * outputs, cost, [&](Index task, int worker) {
      executor.checkpoint();
      const Index k = task / blocks;
      walkers[worker].add(forest[t], plan, plan.leaf_values.data() + k * leaves,
                          task % blocks * Walker::kRows, total.values.data() + k * rows * terms);
    });
    for (int k = 0; k < outputs; ++k) total.baselines[k] += plan.baselines[k];
    executor.advance();
  }
  return total;
}

}  // namespace honestfit::tree
