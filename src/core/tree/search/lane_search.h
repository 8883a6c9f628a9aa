// The split search for small nodes. Each candidate column takes a vector lane: all are sorted by
// one network, and all cuts are then scored in one sweep.
#pragma once

#include <limits>

#include "core/tree/search/kernels.h"
#include "core/tree/search/lane_sort.h"
#include "core/tree/search/lanes.h"

namespace honestfit::tree {

template <class Own>
class LaneSearch final : public Search {
 public:
  /// A key holds a rank above the index of a sample.
  static constexpr int kIndexBits = 8;
  static constexpr int kMaxSize = 1 << kIndexBits;
  static constexpr Index kMaxRows = Index{1} << (31 - kIndexBits);

  LaneSearch(const Ranks& ranks, const Own& criterion, int min_leaf)
      : Search(ranks, min_leaf), criterion_(criterion), kernels_(criterion) {}

  int most_values(Node node) const override { return node.size <= kMaxSize ? kAnyValues : 0; }

  void search(Node node, const Candidate* candidates, int count, Split& best) override {
    simd::dispatch<LaneSearch>(*this, node, candidates, count, best);
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(LaneSearch& self, Node node, const Candidate* candidates,
                                   int count, Split& best) {
    deal_lanes<Bytes, simd::kLanes<int, Bytes>, 4>(self, node, candidates, count, best);
  }

  template <int Bytes, int Lanes>
  HONESTFIT_INLINE void search_lanes(Node node, const Candidate* candidates, int count,
                                     Split& best) {
    sort<Lanes>(node, candidates, count);
    if (!kernels_.sweeps_lanes()) {
      for (int lane = 0; lane < count; ++lane) {
        sweep_one(keys_ + lane, Lanes, node.size, candidates[lane], best);
      }
      return;
    }
    if (min_leaf_ > 1) {
      for (int lane = 0; lane < Lanes; ++lane) tie_ends(keys_ + lane, Lanes, node);
    }
    constexpr int together = std::min(Lanes, simd::kLanes<double, Bytes>);
    for (int lane = 0; lane < count; lane += together) {
      sweep_lanes<together, Lanes>(keys_ + lane, node.size, candidates + lane, best);
    }
  }

 private:
  static constexpr int kMaxLanes = 16;

  static int index_in(int key) { return key & (kMaxSize - 1); }
  static int rank_in(int key) { return key >> kIndexBits; }

  template <int Lanes>
  HONESTFIT_INLINE void sort(Node node, const Candidate* candidates, int count) {
    using Keys = simd::Pack<int, Lanes * 4>;
    constexpr int block = LaneSorter<Keys>::kBlock;
    const Keys last = Keys{} + std::numeric_limits<int>::max();
    const int blocks = (node.size + block - 1) / block;
    HONESTFIT_UNROLL for (int i = 1; i < block; ++i) {
      simd::store(keys_ + (blocks * block - i) * Index{Lanes}, last);
    }
    if (ranks_.are_narrow()) {
      gather<Lanes, std::uint16_t>(node, candidates, count);
    } else {
      gather<Lanes, std::uint32_t>(node, candidates, count);
    }
    LaneSorter<Keys>::sort(keys_, blocks);
  }

  template <int Lanes, class Rank>
  HONESTFIT_INLINE void gather(Node node, const Candidate* candidates, int count) {
    const LaneRanks<Lanes, Rank> ranks(ranks_, candidates, count);
    for (int i = 0; i < node.size; ++i) {
      simd::Pack<int, Lanes * 4> keys{};
      ranks.read(node.samples[i].row, keys);
      keys = keys << kIndexBits | i;
      simd::store(keys_ + i * Index{Lanes}, keys);
    }
  }

  // Gives the samples at each end the rank of the one that completes a leaf, so that no cut falls
  // among them.
  void tie_ends(int* keys, int stride, Node node) const {
    const auto tie = [&](int* end, int step) {
      int last = 0;
      int draws = node.samples[index_in(end[last])].draws;
      while (draws < min_leaf_) {
        last += step;
        draws += node.samples[index_in(end[last])].draws;
      }
      const int rank_bits = end[last] - index_in(end[last]);
      for (int i = 0; i != last; i += step) end[i] = rank_bits | index_in(end[i]);
    };
    tie(keys, stride);
    tie(keys + Index{node.size - 1} * stride, -stride);
  }

  template <int Together, int Stride>
  HONESTFIT_INLINE void sweep_lanes(const int* keys, int size, const Candidate* candidates,
                                    Split& best) const {
    using V = simd::Pack<double, Together * 8>;
    typename Kernels<Own>::template LaneSweep<V, Together> sums(kernels_);
    const double total = criterion_.totals().weight;
    const V none = V{} - 1;
    V top = none;
    V top_cut{};
    V left{};
    V rank;
    read_ranks<Together>(keys, rank);
    for (int i = 1; i < size; ++i, keys += Stride) {
      V square;
      V next;
      sums.add([keys](int lane) { return index_in(keys[lane]); }, left, square);
      read_ranks<Together>(keys + Stride, next);
      const V any = square / (left * (total - left));
      const V score = rank < next ? any : none;
      top_cut = score > top ? rank : top_cut;
      top = score > top ? score : top;
      rank = next;
    }
    // The first of the highest, with no branch on the scores.
    int winner = 0;
    double highest = top[0];
    HONESTFIT_UNROLL for (int lane = 1; lane < Together; ++lane) {
      const double score = top[lane];
      winner += (lane - winner) * static_cast<int>(score > highest);
      highest = std::max(highest, score);
    }
    if (highest >= 0) {
      best.offer(highest, candidates[winner], static_cast<int>(top_cut[winner]));
    }
  }

  template <int Together, class V>
  HONESTFIT_INLINE static void read_ranks(const int* keys, V& ranks) {
    simd::Pack<int, Together * 4> packed;
    simd::load(packed, keys);
    ranks = __builtin_convertvector(packed >> kIndexBits, V);
  }

  void sweep_one(const int* keys, int stride, int size, Candidate candidate, Split& best) {
    Key own[kMaxSize];
    for (int i = 0; i < size; ++i, keys += stride)
      own[i] = make_key(rank_in(*keys), index_in(*keys));
    cell_.assign(criterion_.cell_size(), 0.0);
    sweep(criterion_, own, size, cell_.data(), candidate, best);
  }

  const Own& criterion_;
  Kernels<Own> kernels_;
  Vector cell_;
  alignas(64) int keys_[kMaxSize * kMaxLanes] = {};
};

}  // namespace honestfit::tree
