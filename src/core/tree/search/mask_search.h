// The split search for columns with two or three values, such as indicators and genotypes. It
// needs no order of the rows: each cut's left side is one masked sum.
#pragma once

#include "core/tree/search/kernels.h"
#include "core/tree/search/search.h"

namespace honestfit::tree {

template <class Own>
class MaskSearch final : public Search {
 public:
  MaskSearch(const Ranks& ranks, const Own& criterion, int min_leaf)
      : Search(ranks, min_leaf), criterion_(criterion), kernels_(criterion) {}

  // In the smallest nodes, a spare lane of the lane search costs less than a search of its own.
  int most_values(Node node) const override {
    return node.size > 8 && criterion_.cell_size() <= kMaxMasked ? kMaxValues : 0;
  }

  void search(Node node, const Candidate* candidates, int count, Split& best) override {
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
      const bool is_one_vector = self.criterion_.cell_size() == simd::kLanes<double, Bytes>;
      if (!self.ranks_.are_narrow()) {
        self.sum<Bytes, 1, std::uint32_t>(node, cuts, taken);
      } else if (is_one_vector) {
        self.sum<Bytes, 1, std::uint16_t>(node, cuts, taken);
      } else {
        self.sum<Bytes, 2, std::uint16_t>(node, cuts, taken);
      }
      for (int i = 0; i < taken; ++i) {
        self.offer_cut(self.criterion_, self.cells_[i], cuts[i].candidate, cuts[i].rank, best);
      }
    }
  }

 private:
  static constexpr int kMaxValues = 3;
  static constexpr int kTogether = 4;

  struct Cut {
    Candidate candidate;
    int rank;
  };

  // Each pass over the rows sums `Parts` vectors of the cells of `kTogether` cuts.
  template <int Bytes, int Parts, class Rank>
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
    constexpr int lanes = simd::kLanes<double, Bytes>;
    for (int k = 0; k < criterion_.cell_size(); k += Parts * lanes) {
      V sums[kTogether][Parts] = {};
      for (int i = 0; i < node.size; ++i) {
        const int row = node.samples[i].row;
        HONESTFIT_UNROLL for (int part = 0; part < Parts; ++part) {
          V term;
          kernels_.read_term(i, k + part * lanes, term);
          HONESTFIT_UNROLL for (int j = 0; j < kTogether; ++j) {
            sums[j][part] += term * is_left[j][columns[j][row]];
          }
        }
      }
      HONESTFIT_UNROLL for (int j = 0; j < kTogether; ++j) {
        HONESTFIT_UNROLL for (int part = 0; part < Parts; ++part)
            simd::store(&cells_[j][k + part * lanes], sums[j][part]);
      }
    }
  }

  const Own& criterion_;
  Kernels<Own> kernels_;
  std::vector<Cut> cuts_;
  alignas(32) double cells_[kTogether][kMaxMasked] = {};
};

}  // namespace honestfit::tree
