// The split search for means in the smallest nodes, where sorting rows and listing levels cost
// mostly mispredicted branches. Each candidate column takes a vector lane, and the left side of the
// cut after a row is summed by comparing that row with every other. In a factor's lane, rows are
// placed by the mean of their level, which is found in the same way.
#pragma once

#include "core/tree/lanes.h"
#include "core/tree/level_search.h"
#include "core/tree/mean_criterion.h"

namespace honestfit::tree {

class PairSearch {
 public:
  /// Levels with equal means are never parted here. That loses nothing while any side may be a
  /// leaf, and no weight is so small that rounding could favour such a cut.
  PairSearch(const Ranks& ranks, const MeanCriterion& criterion, int min_leaf)
      : ranks_(ranks),
        criterion_(criterion),
        largest_(min_leaf > 1 || criterion.is_weighted() ? 0
                                                         : std::min(simd::width() / 2, kMaxSize)) {}

  bool suits(Node node) const { return node.size <= largest_; }

  /// Takes all of a node's candidates, of every kind. A factor's score is taken as a bound, and one
  /// that could win is handed to `sets`.
  Split search(Node node, const Candidate* candidates, int count,
               LevelSearch<MeanCriterion>& sets) {
    double* scores = room_for(scores_, count + kMaxLanes);
    const double* cuts = room_for(cuts_, count + kMaxLanes);
    simd::dispatch<PairSearch>(*this, node, candidates, count);
    Split best;
    while (true) {
      const auto [leader, highest] = first_highest(scores, count);
      if (highest < 0 || highest < best.score) return best;
      if (ranks_.levels(candidates[leader].column) == 0) {
        best.offer(highest, candidates[leader], static_cast<int>(cuts[leader]));
        return best;
      }
      sets.search(node, candidates + leader, 1, best);
      if (best.score >= highest && best.candidate.order == leader) return best;
      scores[leader] = -1;
    }
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(PairSearch& self, Node node, const Candidate* candidates,
                                   int count) {
    deal_lanes<Bytes, simd::kLanes<double, Bytes>, 4>(self, node, candidates, count);
  }

  /// Notes each candidate's best score, and its lowest cut that has it.
  template <int Bytes, int Lanes>
  HONESTFIT_INLINE void search_lanes(Node node, const Candidate* candidates, int count) {
    using V = simd::Pack<double, Lanes * 8>;
    V places[kMaxSize + kTogether];
    if (ranks_.are_narrow()) {
      gather(node, LaneRanks<Lanes, std::uint16_t>(ranks_, candidates, count), places);
    } else {
      gather(node, LaneRanks<Lanes, std::uint32_t>(ranks_, candidates, count), places);
    }
    simd::Pack<int, Lanes * 4> levels{};
    int any_levels = 0;
    HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
      any_levels |= levels[lane] = ranks_.levels(column_in(lane, candidates, count));
    }
    const V level_counts = __builtin_convertvector(levels, V);
    V by_means[kMaxSize];
    if (any_levels != 0) place_by_means(places, node.size, level_counts, by_means);
    // Levels that all have one mean can still be parted, for no gain.
    V top = level_counts > 0 ? V{} : V{} - 1;
    V scores[kMaxSize];
    score_cuts(any_levels != 0 ? by_means : places, node.size, scores, top);

    const V never = V{} + HUGE_VAL;
    V top_cut = never;
    for (int i = 0; i < node.size; ++i) {
      const V cut = scores[i] == top ? places[i] : never;
      top_cut = cut < top_cut ? cut : top_cut;
    }
    simd::store(scores_.data() + candidates->order, top);
    simd::store(cuts_.data() + candidates->order, top_cut);
  }

 private:
  static constexpr int kMaxSize = 16;
  static constexpr int kMaxLanes = 8;
  static constexpr int kTogether = 4;

  // The last row is repeated, to fill the last group of `kTogether`.
  template <int Lanes, class Rank, class V>
  HONESTFIT_INLINE static void gather(Node node, const LaneRanks<Lanes, Rank>& ranks, V* places) {
    V place{};
    for (int i = 0; i < node.size; ++i) {
      simd::Pack<int, Lanes * 4> whole{};
      ranks.read(node.samples[i].row, whole);
      places[i] = place = __builtin_convertvector(whole, V);
    }
    HONESTFIT_UNROLL for (int k = 0; k < kTogether - 1; ++k) places[node.size + k] = place;
  }

  template <class V>
  HONESTFIT_INLINE void place_by_means(const V* places, int size, const V& level_counts,
                                       V* by_means) const {
    for (int i = 0; i < size; i += kTogether) {
      V weights[kTogether] = {};
      V sums[kTogether] = {};
      sum_rows<true>(places, size, i, weights, sums);
      HONESTFIT_UNROLL for (int k = 0; k < kTogether; ++k) {
        const V mean = sums[k] / weights[k];
        by_means[i + k] = level_counts > 0 ? mean : places[i + k];
      }
    }
  }

  template <class V>
  HONESTFIT_INLINE void score_cuts(const V* places, int size, V* scores, V& top) const {
    const double total = criterion_.totals().weight;
    for (int i = 0; i < size; i += kTogether) {
      V weights[kTogether] = {};
      V sums[kTogether] = {};
      sum_rows<false>(places, size, i, weights, sums);
      HONESTFIT_UNROLL for (int k = 0; k < kTogether; ++k) {
        // With every row on the left this is 0 / 0, which fails every comparison.
        const V score = sums[k] * sums[k] / (weights[k] * (total - weights[k]));
        scores[i + k] = score;
        top = score > top ? score : top;
      }
    }
  }

  // For `kTogether` rows from `first` on, sums over the rows at the same place, or at or before it.
  template <bool Same, class V>
  HONESTFIT_INLINE void sum_rows(const V* places, int size, int first, V* weights, V* sums) const {
    for (int j = 0; j < size; ++j) {
      const V weight = criterion_.weight(j) - V{};
      const V residual = criterion_.residual(j) - V{};
      HONESTFIT_UNROLL for (int k = 0; k < kTogether; ++k) {
        const auto counts = Same ? places[j] == places[first + k] : places[j] <= places[first + k];
        // Only the widest vectors can add under a mask. For the others, a blend is slow.
        if constexpr (sizeof(V) == 64) {
          weights[k] = counts ? weights[k] + weight : weights[k];
          sums[k] = counts ? sums[k] + residual : sums[k];
        } else {
          weights[k] += counts ? weight : V{};
          sums[k] += counts ? residual : V{};
        }
      }
    }
  }

  const Ranks& ranks_;
  const MeanCriterion& criterion_;
  int largest_;
  Vector scores_;
  Vector cuts_;
};

}  // namespace honestfit::tree
