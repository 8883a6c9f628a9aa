// The split search for columns with two or three values, such as indicators and genotypes. It
// needs no order of the rows: each cut's left side is one masked sum.
#pragma once

#include "core/linalg/simd.h"
#include "core/tree/ranks.h"
#include "core/tree/split.h"

namespace honestfit::tree {

template <class Criterion>
class MaskSearch {
 public:
  static constexpr int kMaxValues = 3;

  MaskSearch(const Ranks& ranks, const Criterion& criterion, int min_leaf)
      : ranks_(ranks), criterion_(criterion), min_leaf_(min_leaf) {}

  void search(Node node, const Candidate* candidates, int count, Split& best) {
    Cut* cuts = room_for(cuts_, Index{count} * kMaxValues);
    int total = 0;
    for (int i = 0; i < count; ++i) {
      for (int rank = 0; rank < kMaxValues - 1; ++rank) cuts[total + rank] = {candidates[i], rank};
      total += ranks_.values(candidates[i].column) - 1;
    }
    if (total > 0) simd::dispatch<MaskSearch, 32>(*this, node, total, best);
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(MaskSearch& self, Node node, int count, Split& best) {
    for (int first = 0; first < count; first += kTogether) {
      const Cut* cuts = self.cuts_.data() + first;
      const int taken = std::min(kTogether, count - first);
      if (self.ranks_.are_narrow()) {
        self.sum<Bytes, std::uint16_t>(node, cuts, taken);
      } else {
        self.sum<Bytes, std::uint32_t>(node, cuts, taken);
      }
      for (int i = 0; i < taken; ++i) {
        double* cell = self.cells_[i];
        self.criterion_.template complete<Bytes>(cell);
        if (self.criterion_.totals().can_part(cell, self.min_leaf_)) {
          best.offer(self.criterion_.score(cell), cuts[i].candidate, cuts[i].rank);
        }
      }
    }
  }

 private:
  static constexpr int kTogether = 4;

  struct Cut {
    Candidate candidate;
    int rank;
  };

  template <int Bytes, class Rank>
  HONESTFIT_INLINE void sum(Node node, const Cut* cuts, int count) {
    using V = simd::Pack<double, Bytes>;
    // From the place for a cut, this holds by rank 1 on the left and 0 on the right.
    static constexpr double kIsLeft[2 * kMaxValues - 2] = {1, 1, 0, 0};
    const Rank* columns[kTogether];
    const double* is_left[kTogether];
    HONESTFIT_UNROLL for (int j = 0; j < kTogether; ++j) {
      const Cut& cut = cuts[std::min(j, count - 1)];
      columns[j] = ranks_.column<Rank>(cut.candidate.column);
      is_left[j] = kIsLeft + (kMaxValues - 2 - cut.rank);
    }
    for (int k = criterion_.first_summed(); k < criterion_.cell_size();
         k += simd::kLanes<double, Bytes>) {
      V sums[kTogether] = {};
      for (int i = 0; i < node.size; ++i) {
        const int row = node.samples[i].row;
        V term;
        criterion_.read_term(i, k, term);
        HONESTFIT_UNROLL for (int j = 0; j < kTogether; ++j) {
          sums[j] += term * is_left[j][columns[j][row]];
        }
      }
      HONESTFIT_UNROLL for (int j = 0; j < kTogether; ++j) simd::store(cells_[j] + k, sums[j]);
    }
  }

  const Ranks& ranks_;
  const Criterion& criterion_;
  int min_leaf_;
  std::vector<Cut> cuts_;
  alignas(32) double cells_[kTogether][kMaxMasked] = {};
};

}  // namespace honestfit::tree
