// A k-d tree in single precision, searched by a batch of queries at a time.
//
// In few dimensions the boxes rule out most leaves. In many they rule out none, and the search
// becomes a blocked scan in which each leaf is read once for the whole batch.
#pragma once

#include <array>

#include "core/linalg/matrix.h"
#include "core/neighbors/shortlist.h"
#include "core/parallel/executor.h"

namespace honestfit::neighbors {

constexpr int kLeafSize = 32;
constexpr int kBatchSize = 16;

struct Batch {
  explicit Batch(Index dimensions) : coordinates(dimensions * kBatchSize) {}

  int size = 0;
  /// Coordinate j of query q is at j * kBatchSize + q.
  std::vector<float> coordinates;
  std::array<int, kBatchSize> home_leaves{};
  std::array<Shortlist, kBatchSize> shortlists;
};

class PointTree {
 public:
  /// `coordinates` holds point after point. A tree that is not `sorted` is quicker to build, and
  /// rules out nothing.
  PointTree(const std::vector<float>& coordinates, Index count, bool sorted, Executor& executor);

  /// The point at each place. Shortlists hold places.
  const Indices& order() const { return order_; }

  int home_leaf(const float* query) const;

  /// Fills each query's shortlist, which must have been reset. Safe from any thread.
  void search(Batch& batch) const;

 private:
  struct Search;

  /// The node of the leaves from `first` to before `last`. Its left child is the next node.
  struct Node {
    int first = 0;
    int last = 0;
    int right = 0;
    int axis = 0;
    float cut = 0;

    bool is_leaf() const { return last - first == 1; }
  };

  struct Keyed {
    float key;
    int point;
  };

  int build(int first, int last, const float* coordinates, std::vector<Keyed>& points,
            Executor& executor);
  int widest_axis(const float* coordinates, const Keyed* points, Index count) const;
  void fill_leaf(int node, const float* coordinates, const std::vector<Keyed>& points);

  Index count_;
  Index dimensions_;
  bool sorted_;
  std::vector<Node> nodes_;
  Indices order_;
  /// A column for each leaf: each coordinate in turn, of all its points.
  Matrix<float> leaves_;
  /// For each node, the least and then the greatest value of each coordinate.
  std::vector<float> boxes_;
};

}  // namespace honestfit::neighbors
