// The split search for classes, on columns that have few values for the size of the node. It needs
// no order of the rows: one pass counts their draws by class, rank and column, and running sums
// over the ranks then give the left side of every cut.
#pragma once

#include "core/linalg/matrix.h"
#include "core/tree/search/kernels.h"
#include "core/tree/search/lanes.h"

namespace honestfit::tree {

class CountSearch final : public Search {
 public:
  CountSearch(const Ranks& ranks, const ClassCriterion& criterion, int min_leaf)
      : Search(ranks, min_leaf), criterion_(criterion), kernels_(criterion) {}

  int most_values(Node node) const override {
    if (!kernels_.sweeps_lanes()) return 0;
    // A row costs the others about as much as eight cells of the tables, and scoring a rank as much
    // as three.
    return std::min(8 * (node.size + 4), kMaxCells) / (kernels_.present() + 3);
  }

  void search(Node node, const Candidate* candidates, int count, Split& best) override {
    simd::dispatch<CountSearch>(*this, node, candidates, count, best);
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(CountSearch& self, Node node, const Candidate* candidates,
                                   int count, Split& best) {
    deal_lanes<Bytes, simd::kLanes<int, Bytes>, 2>(self, node, candidates, count, best);
  }

  /// Each class has a table of `stride` counts, in which a rank has `Lanes` in a row, one for each
  /// column. The tables are all zeros between searches.
  template <int Bytes, int Lanes>
  HONESTFIT_INLINE void search_lanes(Node node, const Candidate* candidates, int count,
                                     Split& best) {
    constexpr int widest = simd::kLanes<int, Bytes>;
    int values = 0;
    HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
      values = std::max(values, ranks_.values(column_in(lane, candidates, count)));
    }
    const int stride = (values * Lanes + widest - 1) / widest * widest;
    if (ranks_.are_narrow()) {
      tally<Lanes, std::uint16_t>(node, candidates, count, stride);
    } else {
      tally<Lanes, std::uint32_t>(node, candidates, count, stride);
    }
    accumulate<Lanes, widest>(stride);
    offer_best<Bytes, Lanes>(stride, candidates, best);
  }

 private:
  // Classes times ranks. Larger tables fall out of the cache.
  static constexpr int kMaxCells = 4096;
  static constexpr int kMaxLanes = 16;

  template <int Lanes, class Rank>
  HONESTFIT_INLINE void tally(Node node, const Candidate* candidates, int count, Index stride) {
    const LaneRanks<Lanes, Rank> ranks(ranks_, candidates, count);
    int* tables = tables_.col(0);
    const auto* terms = kernels_.terms();
    for (Index i = 0; i < node.size; ++i) {
      const Index row = node.samples[i].row;
      const int draws = terms[i].draws;
      int* table = tables + stride * terms[i].slot;
      HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
        if (lane > Lanes / 2 && lane >= count) break;
        table[Index{ranks.columns[lane][row]} * Lanes + lane] += draws;
      }
    }
  }

  template <int Lanes, int Widest>
  HONESTFIT_INLINE void accumulate(int stride) {
    int* at = tables_.col(0);
    for (int slot = kernels_.present(); slot > 0; --slot) {
      simd::Pack<int, Lanes * 4> total{};
      for (const int* end = at + stride; at < end; at += Widest) {
        HONESTFIT_UNROLL for (int k = 0; k < Widest; k += Lanes) {
          simd::Pack<int, Lanes * 4> part;
          simd::load(part, at + k);
          total += part;
          simd::store(at + k, total);
        }
      }
    }
  }

  // Scores a whole vector of places in the tables at a time, however few the lanes, and clears
  // them. A rank that the node lacks repeats the score of the one before, and so never beats it.
  template <int Bytes, int Lanes>
  HONESTFIT_INLINE void offer_best(int stride, const Candidate* candidates, Split& best) {
    using Whole = simd::Pack<int, Bytes>;
    using Half = simd::Pack<int, Bytes / 2>;
    using V = simd::Pack<double, Bytes>;
    constexpr int widest = simd::kLanes<int, Bytes>;
    const int present = kernels_.present();
    const int* totals = kernels_.draws_by_slot();
    const double total = criterion_.totals().weight;
    const V none = V{} - 1;
    // The product of the sides' weights reaches this just when both are enough for a leaf.
    const V fewest = V{} + static_cast<double>(min_leaf_) * (total - min_leaf_);
    V top[2] = {none, none};
    V top_start[2] = {};
    int* tables = tables_.col(0);
    for (int start = 0; start < stride; start += widest) {
      Whole sums[3] = {};
      int* at = tables + start;
      for (int slot = 0; slot < present; ++slot, at += stride) {
        Whole own;
        simd::load(own, at);
        simd::store(at, Whole{});
        sums[0] += own;
        sums[1] += own * own;
        sums[2] += own * totals[slot];
      }
      Half halves[3][2];
      std::memcpy(halves, sums, sizeof sums);
      HONESTFIT_UNROLL for (int half = 0; half < 2; ++half) {
        const V left = __builtin_convertvector(halves[0][half], V);
        V square;
        kernels_.expand(left, __builtin_convertvector(halves[1][half], V),
                        __builtin_convertvector(halves[2][half], V), square);
        const V sides = left * (total - left);
        const V any = square / sides;
        const V score = sides >= fewest ? any : none;
        top_start[half] = score > top[half] ? V{} + static_cast<double>(start) : top_start[half];
        top[half] = score > top[half] ? score : top[half];
      }
    }
    offer_first<Bytes, Lanes>(top, top_start, candidates, best);
  }

  // Among equal scores, the first column and then the lowest cut.
  template <int Bytes, int Lanes, class V>
  HONESTFIT_INLINE static void offer_first(const V* top, const V* top_start,
                                           const Candidate* candidates, Split& best) {
    constexpr int kPerLane = 1 << 20;
    constexpr int size = simd::kLanes<double, Bytes>;
    const double highest = greatest<Bytes>(top[0], top[1]);
    if (highest < 0) return;
    V precedence[2];
    HONESTFIT_UNROLL for (int half = 0; half < 2; ++half) {
      V offsets{};
      HONESTFIT_UNROLL for (int k = 0; k < size; ++k) {
        const int place = half * size + k;
        offsets[k] = place % Lanes * kPerLane + place;
      }
      precedence[half] = top[half] == highest ? -offsets - top_start[half] : V{} - HUGE_VAL;
    }
    const int first = -static_cast<int>(greatest<Bytes>(precedence[0], precedence[1]));
    best.offer(highest, candidates[first / kPerLane], first % kPerLane / Lanes);
  }

  template <int Bytes, class V>
  HONESTFIT_INLINE static double greatest(const V& one, const V& other) {
    const V both = one > other ? one : other;
    if constexpr (Bytes == 16) {
      return std::max(both[0], both[1]);
    } else {
      simd::Pack<double, Bytes / 2> halves[2];
      std::memcpy(halves, &both, Bytes);
      return greatest<Bytes / 2>(halves[0], halves[1]);
    }
  }

  const ClassCriterion& criterion_;
  Kernels<ClassCriterion> kernels_;
  Matrix<int> tables_{Index{kMaxCells} * kMaxLanes, 1};
};

}  // namespace honestfit::tree
