#include "core/neighbors/point_tree.h"

namespace honestfit::neighbors {
namespace {

using simd::kLanes;
using simd::Pack;

// Bit i says whether values[i] <= limits[i], over all lanes of Count packs.
template <int Bytes, int Count, class Limits>
HONESTFIT_INLINE std::uint32_t mask_within(const Pack<float, Bytes>* values, const Limits& limits) {
  using Bits = Pack<std::uint32_t, Bytes>;
  constexpr int lanes = kLanes<float, Bytes>;
  Bits bits = {};
  HONESTFIT_UNROLL for (int lane = 0; lane < lanes; ++lane) bits[lane] = 1U << lane;
  Bits mask = {};
  HONESTFIT_UNROLL for (int i = 0; i < Count; ++i) {
    if constexpr (std::is_same_v<Limits, float>) {
      mask |= values[i] <= limits ? bits << (i * lanes) : Bits{};
    } else {
      mask |= values[i] <= limits[i] ? bits << (i * lanes) : Bits{};
    }
  }
  return simd::sum<std::uint32_t, Bytes>(mask);
}

}  // namespace

struct PointTree::Search {
  const PointTree& tree;
  Batch& batch;
  std::array<float, kBatchSize> limits{};

  template <int Bytes>
  HONESTFIT_INLINE static void run(const PointTree& tree, Batch& batch) {
    Search search{tree, batch};
    std::array<const Node*, kBatchSize> homes{};
    for (int q = 0; q < batch.size; ++q) {
      search.limits[q] = INFINITY;
      homes[q] = search.home_of(q);
      for (int leaf = homes[q]->first; leaf < homes[q]->last; ++leaf) {
        search.scan<Bytes, 1>(leaf, leaf, 1U << q);
      }
      batch.shortlists[q].trim<Bytes>();
      search.limits[q] = batch.shortlists[q].limit();
    }
    search.traverse<Bytes>(homes);
    for (int q = 0; q < batch.size; ++q) batch.shortlists[q].trim<Bytes>();
  }

  // Each query starts in the smallest subtree about it that is sure to give it a useful limit.
  HONESTFIT_INLINE const Node* home_of(int q) const {
    const Node* node = tree.nodes_.data();
    while (!node->is_leaf()) {
      const Node* right = &tree.nodes_[node->right];
      const Node* child = batch.home_leaves[q] < right->first ? node + 1 : right;
      if ((child->last - child->first) * Index{kLeafSize} < 2 * batch.shortlists[q].wanted()) break;
      node = child;
    }
    return node;
  }

  template <int Bytes>
  HONESTFIT_INLINE void traverse(const std::array<const Node*, kBatchSize>& homes) {
    const std::uint32_t everyone = (1U << batch.size) - 1;
    const int centre = batch.home_leaves[batch.size / 2];
    std::array<int, 64> stack{};
    for (int depth = 1; depth > 0;) {
      const int at = stack[--depth];
      const Node& node = tree.nodes_[at];
      std::uint32_t queries = within_reach<Bytes>(at) & everyone;
      if (queries == 0) continue;
      if (!node.is_leaf()) {
        const bool left_first = centre < tree.nodes_[node.right].first;
        stack[depth++] = left_first ? node.right : at + 1;
        stack[depth++] = left_first ? at + 1 : node.right;
        continue;
      }
      for (std::uint32_t left = queries; left != 0; left &= left - 1) {
        const int q = __builtin_ctz(left);
        const bool is_home = node.first >= homes[q]->first && node.first < homes[q]->last;
        queries &= ~(static_cast<std::uint32_t>(is_home) << q);
      }
      const int outwards = node.first + (node.first < centre ? -1 : 1);
      // Eight running sums keep the arithmetic units busy.
      scan<Bytes, Bytes / 16>(node.first, std::clamp(outwards, 0, tree.nodes_[0].last - 1),
                              queries);
    }
  }

  // The queries whose limit reaches the node's box.
  template <int Bytes>
  HONESTFIT_INLINE std::uint32_t within_reach(int node) const {
    using Floats = Pack<float, Bytes>;
    constexpr int packs = kBatchSize / kLanes<float, Bytes>;
    const Index p = tree.dimensions_;
    const float* box = tree.boxes_.data() + 2 * p * node;
    Floats sums[packs] = {};
    for (Index j = 0; j < p; ++j) {
      HONESTFIT_UNROLL for (int i = 0; i < packs; ++i) {
        Floats query;
        simd::load(query, &batch.coordinates[j * kBatchSize + i * kLanes<float, Bytes>]);
        const Floats below = box[j] - query;
        const Floats above = query - box[p + j];
        Floats gap = below > above ? below : above;
        gap = gap > Floats{} ? gap : Floats{};
        sums[i] += gap * gap;
      }
    }
    Floats reach[packs];
    simd::load(reach, limits.data());
    return mask_within<Bytes, packs>(sums, reach);
  }

  // Measures a leaf's points from `queries`, Count at a time and then fewer. Meanwhile the leaf
  // that is likely to be `next` is fetched, or a scan in many dimensions would wait on memory.
  template <int Bytes, int Count>
  HONESTFIT_INLINE void scan(int leaf, int next, std::uint32_t queries) {
    using Floats = Pack<float, Bytes>;
    constexpr int packs = kLeafSize / kLanes<float, Bytes>;
    const Index present = std::min<Index>(kLeafSize, tree.count_ - Index{leaf} * kLeafSize);
    while (__builtin_popcount(queries) >= Count) {
      int which[Count];
      Floats sums[Count][packs];
      HONESTFIT_UNROLL for (int k = 0; k < Count; ++k) {
        which[k] = __builtin_ctz(queries);
        queries &= queries - 1;
        HONESTFIT_UNROLL for (int i = 0; i < packs; ++i) sums[k][i] = Floats{};
      }
      const float* points = tree.leaves_.col(leaf);
      const float* ahead = tree.leaves_.col(next);
      const float* coordinates = batch.coordinates.data();
      for (Index j = 0; j < tree.dimensions_; ++j, points += kLeafSize, coordinates += kBatchSize) {
        __builtin_prefetch(ahead + j * kLeafSize, 0, 2);
        __builtin_prefetch(ahead + j * kLeafSize + kLeafSize / 2, 0, 2);
        HONESTFIT_UNROLL for (int i = 0; i < packs; ++i) {
          Floats values;
          simd::load(values, points + i * kLanes<float, Bytes>);
          HONESTFIT_UNROLL for (int k = 0; k < Count; ++k) {
            const Floats difference = values - coordinates[which[k]];
            sums[k][i] += difference * difference;
          }
        }
      }
      std::uint32_t masks[Count];
      float distances[Count][kLeafSize];
      HONESTFIT_UNROLL for (int k = 0; k < Count; ++k) {
        masks[k] = mask_within<Bytes, packs>(sums[k], limits[which[k]]) & (~0U >> (32 - present));
        HONESTFIT_UNROLL for (int i = 0; i < packs; ++i) {
          simd::store(distances[k] + i * kLanes<float, Bytes>, sums[k][i]);
        }
      }
      for (int k = 0; k < Count; ++k) {
        if (masks[k] == 0) continue;
        Shortlist& shortlist = batch.shortlists[which[k]];
        shortlist.add(masks[k], distances[k], leaf * kLeafSize);
        if (!shortlist.needs_trim()) continue;
        shortlist.trim<Bytes>();
        limits[which[k]] = shortlist.limit();
      }
    }
    if constexpr (Count > 1) scan<Bytes, Count / 2>(leaf, next, queries);
  }
};

PointTree::PointTree(const std::vector<float>& coordinates, Index count, bool sorted,
                     Executor& executor)
    : count_(count),
      dimensions_(length(coordinates) / count),
      sorted_(sorted && dimensions_ > 0),
      order_(count),
      leaves_(dimensions_ * kLeafSize, (count + kLeafSize - 1) / kLeafSize),
      boxes_(4 * dimensions_ * leaves_.cols()) {
  std::vector<Keyed> points(count);
  for (int i = 0; i < count; ++i) points[i].point = i;
  build(0, static_cast<int>(leaves_.cols()), coordinates.data(), points, executor);
}

int PointTree::build(int first, int last, const float* coordinates, std::vector<Keyed>& points,
                     Executor& executor) {
  const auto at = static_cast<int>(nodes_.size());
  nodes_.push_back({first, last});
  if (last - first == 1) {
    fill_leaf(at, coordinates, points);
    return at;
  }
  if (last - first > 16) executor.checkpoint();
  const int middle = (first + last) / 2;
  if (sorted_) {
    Keyed* begin = &points[Index{first} * kLeafSize];
    Keyed* end = points.data() + std::min(count_, Index{last} * kLeafSize);
    Keyed* cut = &points[Index{middle} * kLeafSize];
    const int axis = nodes_[at].axis = widest_axis(coordinates, begin, end - begin);
    for (Keyed* one = begin; one < end; ++one) {
      one->key = coordinates[one->point * dimensions_ + axis];
    }
    std::nth_element(begin, cut, end, [](const Keyed& a, const Keyed& b) { return a.key < b.key; });
    nodes_[at].cut = cut->key;
  }
  const int left = build(first, middle, coordinates, points, executor);
  const int right = build(middle, last, coordinates, points, executor);
  nodes_[at].right = right;
  const Index size = 2 * dimensions_;
  for (Index j = 0; j < size; ++j) {
    const auto ends = std::minmax(boxes_[left * size + j], boxes_[right * size + j]);
    boxes_[at * size + j] = j < dimensions_ ? ends.first : ends.second;
  }
  return at;
}

// By the differences among a few evenly spaced points, which one outlier does not dominate.
int PointTree::widest_axis(const float* coordinates, const Keyed* points, Index count) const {
  constexpr Index kPairs = 16;
  std::vector<float> spreads(dimensions_);
  for (Index i = 0; i < kPairs; ++i) {
    const float* a = coordinates + points[i * count / (2 * kPairs)].point * dimensions_;
    const float* b = coordinates + points[(i + kPairs) * count / (2 * kPairs)].point * dimensions_;
    for (Index j = 0; j < dimensions_; ++j) spreads[j] += std::abs(a[j] - b[j]);
  }
  return static_cast<int>(std::max_element(spreads.begin(), spreads.end()) - spreads.begin());
}

void PointTree::fill_leaf(int node, const float* coordinates, const std::vector<Keyed>& points) {
  const Index first = Index{nodes_[node].first} * kLeafSize;
  float* leaf = leaves_.col(nodes_[node].first);
  float* least = boxes_.data() + 2 * dimensions_ * node;
  float* greatest = least + dimensions_;
  std::fill_n(least, dimensions_, INFINITY);
  std::fill_n(greatest, dimensions_, -INFINITY);
  for (Index i = 0; i < std::min<Index>(kLeafSize, count_ - first); ++i) {
    order_[first + i] = points[first + i].point;
    const float* point = coordinates + order_[first + i] * dimensions_;
    for (Index j = 0; j < dimensions_; ++j) {
      leaf[j * kLeafSize + i] = point[j];
      least[j] = std::min(least[j], point[j]);
      greatest[j] = std::max(greatest[j], point[j]);
    }
  }
}

int PointTree::home_leaf(const float* query) const {
  const Node* node = nodes_.data();
  while (sorted_ && !node->is_leaf()) {
    node = query[node->axis] < node->cut ? node + 1 : &nodes_[node->right];
  }
  return node->first;
}

void PointTree::search(Batch& batch) const { simd::dispatch<Search>(*this, batch); }

}  // namespace honestfit::neighbors
