// A node has fixed columns, which are in, and m free ones. G is the free columns' Gram matrix once
// the fixed ones are projected out, and c their products with the outcome; V is the inverse of G,
// and b = Vc. Fixing a column is a rank-one update of G and c that leaves V and b as they are, and
// dropping one is the reverse.
//
// The bounds need a diagonal U for which G - U is positive semidefinite. That stays true under
// both updates. With coefficients x, the RSS exceeds the node's least by (x - b)'G(x - b). Split G
// into U and G - U, and replace the second part by its tangent at x = (1 - s) b. What is left is a
// sum over columns, so with h = c - Ub, dropping any q columns costs at least
//
//   the sum of the q least values of (u b + s h)^2 / u, less s^2 times the sum of h c / u.
//
// A small s is tight when few columns go, and a large s when few stay.
#include "core/subset/column_search.h"

#include <array>
#include <deque>

#include "core/linalg/products.h"
#include "core/linear/triangular.h"
#include "core/subset/kernels.h"

namespace honestfit::subset {
namespace {

constexpr std::array<double, 4> kTangents = {0.5, 0.25, 0.75, 0};
constexpr double kCancellation = 1e-6;
// A tighter U pays for itself after a sibling has taken this many nodes, and one for each column.
constexpr int kLargeSubtree = 64;
constexpr double kTaskWork = 2e7;
constexpr Index kRoundTasks = 64;
// The waiting tasks of a wider search would take too much memory.
constexpr Index kWidestSplit = 110;

struct Column {
  double b;
  double c;
  double v;
  double g;
  double u;
  double inverse_u;
  int term;
};

struct Node {
  Node(Index capacity, int max_size)
      : gram(capacity + kPadding, capacity),
        inverse(capacity + kPadding, capacity),
        bounds(max_size + 1) {}

  int m() const { return static_cast<int>(columns.size()); }

  std::vector<Column> columns;
  Matrix<double> gram;
  Matrix<double> inverse;
  // The RSS with every free column in.
  double rss = 0;
  int fixed = 0;
  // By size, a lower bound on the RSS. Sizes outside `first` to `last` are settled.
  Vector bounds;
  int first = 0;
  int last = 0;
  // The column to branch on.
  int pivot = 0;
};

void swap_symmetric(Matrix<double>& a, int i, int last) {
  std::swap_ranges(a.col(i), a.col(i) + last + 1, a.col(last));
  std::swap(a(i, i), a(last, i));
  std::swap(a(i, last), a(last, last));
  for (int j = 0; j < last; ++j) a(i, j) = a(j, i);
}

// A node whose subtree is still to be searched, with the terms that are fixed above it.
struct Task {
  Node node;
  Indices fixed_terms;
};

Task make_root(const Projection& inner, const Projection& outer, const Indices& free,
               const Terms& terms, int max_size) {
  const Index m = length(free);
  Node root(m, max_size);
  std::vector<const double*> residuals;
  std::vector<const double*> duals;
  for (const int t : free) {
    residuals.push_back(inner.residual(terms[t].columns[0]));
    duals.push_back(outer.dual(terms[t].columns[0]));
  }
  const Index rows = inner.residual_length();
  add_cross(rows, residuals.data(), m, residuals.data(), m, root.gram.col(0), root.gram.stride());
  add_cross(outer.rank(), duals.data(), m, duals.data(), m, root.inverse.col(0),
            root.inverse.stride());
  for (Index j = 0; j < m; ++j) {
    const double c = dot(rows, residuals[j], inner.residual(inner.outcome()));
    root.columns.push_back({outer.slope(terms[free[j]].columns[0]), c, root.inverse(j, j),
                            root.gram(j, j), 0, 0, free[j]});
  }
  root.rss = outer.rss();
  root.fixed = root.first = inner.rank();
  root.last = max_size;
  return {std::move(root), inner.members()};
}

class ColumnSearch {
 public:
  ColumnSearch(Task task, Records& records, Executor& executor)
      : records_(records),
        executor_(executor),
        fixed_terms_(std::move(task.fixed_terms)),
        width_(task.node.m()),
        scores_(width_ + 2 * kPadding),
        sorted_(width_) {
    nodes_.push_back(std::move(task.node));
  }

  // Searches until it has done about this much work. Returns what is left, the largest part first.
  std::vector<Task> run(double work) {
    pause_at_ = records_.work_done() + work;
    tighten(nodes_[0]);
    if (assess(nodes_[0])) explore(0);
    std::reverse(unfinished_.begin(), unfinished_.end());
    return std::move(unfinished_);
  }

 private:
  // Fixes the pivot in a child, then drops it here, until nothing is left to settle. Matrices are
  // updated only for a node that its vectors fail to settle.
  void explore(Index depth) {
    Node& node = nodes_[depth];
    if (depth + 1 == length(nodes_)) {
      nodes_.emplace_back(width_ - depth - 1, records_.max_size());
    }
    Node& child = nodes_[depth + 1];
    while (records_.work_done() < pause_at_) {
      const int m = node.m() - 1;
      std::swap(node.columns[node.pivot], node.columns[m]);
      swap_symmetric(node.gram, node.pivot, m);
      swap_symmetric(node.inverse, node.pivot, m);
      const Column pivot = node.columns[m];
      node.columns.pop_back();

      const Index before = assessed_;
      fixed_terms_.push_back(pivot.term);
      fix(node, pivot, child);
      if (assess(child)) {
        simd::dispatch<RankOne>(m, node.gram, node.gram.col(m), 1 / pivot.g, child.gram);
        simd::dispatch<RankOne>(m, node.inverse, node.inverse.col(m), 0.0, child.inverse);
        explore(depth + 1);
      }
      fixed_terms_.pop_back();

      drop(node, pivot);
      if (!assess(node)) return;
      simd::dispatch<RankOne>(m, node.inverse, node.inverse.col(m), 1 / pivot.v, node.inverse);
      if (assessed_ - before > std::max(kLargeSubtree, m)) tighten(node);
    }
    unfinished_.push_back({std::move(node), fixed_terms_});
  }

  static void fix(const Node& node, const Column& pivot, Node& child) {
    child.columns = node.columns;
    const double* products = node.gram.col(node.m());
    const double scale = 1 / pivot.g;
    for (int j = 0; j < node.m(); ++j) {
      child.columns[j].c -= products[j] * scale * pivot.c;
      child.columns[j].g -= products[j] * scale * products[j];
    }
    child.rss = node.rss;
    child.fixed = node.fixed + 1;
    child.first = node.first;
    child.last = node.last;
    std::copy(&node.bounds[node.first], &node.bounds[node.last] + 1, &child.bounds[node.first]);
  }

  static void drop(Node& node, const Column& pivot) {
    const double* products = node.inverse.col(node.m());
    const double scale = 1 / pivot.v;
    for (int j = 0; j < node.m(); ++j) {
      node.columns[j].b -= products[j] * scale * pivot.b;
      node.columns[j].v -= products[j] * scale * products[j];
    }
    node.rss += pivot.b * scale * pivot.b;
  }

  // Settles the sizes at either end exactly, and bounds the rest. Returns whether any stays open.
  bool assess(Node& node) {
    const int m = node.m();
    const int full = node.fixed + m;
    ++assessed_;
    records_.spend(m * m + 200);
    double explained = 0;
    int cheapest = 0;
    int strongest = 0;
    double least_cost = INFINITY;
    double most_gain = -1;
    double most_of_both = -1;
    for (int j = 0; j < m; ++j) {
      const Column& column = node.columns[j];
      const double cost = scores_[j] = std::abs(column.b / column.v * column.b);
      const double gain = column.c / column.g * column.c;
      explained += column.b * column.c;
      cheapest = cost < least_cost ? j : cheapest;
      least_cost = std::min(least_cost, cost);
      strongest = gain > most_gain ? j : strongest;
      most_gain = std::max(most_gain, gain);
      node.pivot = j == 0 || cost + gain > most_of_both ? j : node.pivot;
      most_of_both = std::max(most_of_both, cost + gain);
    }
    const double empty_rss = node.rss + std::max(explained, 0.0);
    offer(node, full, node.rss, [](int) { return true; });
    if (m == 0) return false;
    offer(node, node.fixed, empty_rss, [](int) { return false; });
    offer(node, full - 1, node.rss + least_cost, [&](int j) { return j != cheapest; });
    const bool is_accurate = empty_rss - most_gain > kCancellation * empty_rss;
    if (is_accurate) {
      const double rss = std::max(empty_rss - most_gain, node.rss);
      offer(node, node.fixed + 1, rss, [&](int j) { return j == strongest; });
    }
    node.first = std::max(node.first, node.fixed + (is_accurate ? 2 : 1));
    node.last = std::min(node.last, full - 2);
    return raise_bounds(node, [&](int) { return node.rss; }) && apply_bounds(node);
  }

  // `scores_` holds the cost of dropping each column alone.
  bool apply_bounds(Node& node) {
    const int m = node.m();
    simd::dispatch<SortByCounting>(m, scores_.data(), sorted_.data());
    if (!raise_bounds(node, [&](int q) { return node.rss + sorted_[q - 1]; })) return false;
    double slack = 0;
    for (const Column& column : node.columns) {
      const double scaled = column.c * column.inverse_u;
      // The small excess covers the rounding in this sum and in those it is taken from.
      slack += (scaled * (1 + 1e-11) - column.b) * column.c;
    }
    for (const double s : kTangents) {
      for (int j = 0; j < m; ++j) {
        const Column& column = node.columns[j];
        const double blend = (1 - s) * column.u * column.b + s * column.c;
        scores_[j] = blend * column.inverse_u * blend;
      }
      simd::dispatch<SortByCounting>(m, scores_.data(), sorted_.data());
      double sum = node.rss - s * s * slack;
      for (int q = 0; q < node.fixed + m - node.first; ++q) sorted_[q] = sum += sorted_[q];
      if (!raise_bounds(node, [&](int q) { return sorted_[q - 1]; })) return false;
    }
    return true;
  }

  // `bound(q)` holds for dropping q columns. Returns whether any size stays open.
  template <class Bound>
  bool raise_bounds(Node& node, Bound bound) const {
    for (int size = node.first; size <= node.last; ++size) {
      node.bounds[size] = std::max(node.bounds[size], bound(node.fixed + node.m() - size));
    }
    const auto is_settled = [&](int size) { return node.bounds[size] >= records_.ceiling(size); };
    while (node.first <= node.last && is_settled(node.first)) ++node.first;
    while (node.first <= node.last && is_settled(node.last)) --node.last;
    return node.first <= node.last;
  }

  template <class IsIn>
  void offer(const Node& node, int size, double rss, IsIn is_in) {
    records_.offer(size, rss, [&] {
      Indices terms = fixed_terms_;
      for (int j = 0; j < node.m(); ++j) {
        if (is_in(j)) terms.push_back(node.columns[j].term);
      }
      return terms;
    });
  }

  // U is the inverse of V's diagonal, over the largest eigenvalue of V's correlation matrix.
  void tighten(Node& node) {
    const int m = node.m();
    records_.spend(std::pow(m, 3) / 2);
    Matrix<double> correlations(m, m);
    Vector scales(m);
    for (int j = 0; j < m; ++j) scales[j] = 1 / std::sqrt(node.inverse(j, j));
    for (int j = 0; j < m; ++j) {
      for (int i = 0; i < m; ++i) correlations(i, j) = node.inverse(i, j) * scales[i] * scales[j];
    }
    const double eigenvalue = linear::bound_eigenvalues(correlations, executor_);
    for (Column& column : node.columns) {
      column.inverse_u = eigenvalue * column.v;
      column.u = 1 / column.inverse_u;
    }
  }

  Records& records_;
  Executor& executor_;
  Indices fixed_terms_;
  // One node for each depth, which stays where it is as deeper ones are added.
  std::deque<Node> nodes_;
  Index width_;
  Vector scores_;
  Vector sorted_;
  Index assessed_ = 0;
  double pause_at_ = 0;
  std::vector<Task> unfinished_;
};

}  // namespace

// A long search goes in rounds. Each task of a round starts from the same records and runs for a
// set amount of work, so that nothing depends on which thread runs it, or when.
void search_columns(const Projection& inner, const Projection& outer, const Indices& free,
                    const Terms& terms, Records& records, Executor& executor) {
  // The sort has twelve bits for a position.
  if (free.size() > 0xFFF) throw WorkLimit();
  records.spend(std::pow(length(free), 2) * outer.rank());
  Task root = make_root(inner, outer, free, terms, records.max_size());
  std::vector<Task> pending = ColumnSearch(std::move(root), records, executor)
                                  .run(length(free) <= kWidestSplit ? kTaskWork : INFINITY);
  while (!pending.empty()) {
    const Index count = std::min(length(pending), kRoundTasks);
    const Index first = length(pending) - count;
    const double work_before = records.work_done();
    std::vector<Records> copies(count, records);
    std::vector<std::vector<Task>> rest(count);
    executor.for_each(count, kTaskWork, [&](Index i, int) {
      rest[i] = ColumnSearch(std::move(pending[first + i]), copies[i], executor).run(kTaskWork);
    });
    pending.erase(pending.begin() + first, pending.end());
    for (Index i = 0; i < count; ++i) {
      records.absorb(copies[i]);
      records.spend(copies[i].work_done() - work_before);
      std::move(rest[i].begin(), rest[i].end(), std::back_inserter(pending));
    }
  }
}

}  // namespace honestfit::subset
