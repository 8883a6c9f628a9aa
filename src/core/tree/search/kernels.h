// What the fast searches need of a criterion whose score is S^2 / (W_left W_right): bounds on S^2
// for the bucket search, terms as vectors for the mask search, and running sums for the lane
// search. A criterion without kernels still grows trees, by the sorted search.
#pragma once

#include "core/tree/criteria/class_criterion.h"
#include "core/tree/criteria/mean_criterion.h"

namespace honestfit::tree {

/// The largest cell that is summed under masks, which reads the rows once for every two vectors.
constexpr int kMaxMasked = 16;

template <>
class Kernels<MeanCriterion> {
  using Own = MeanCriterion;

 public:
  explicit Kernels(const Own& own) : own_(own) {}

  /// The largest S^2 of any set of rows that contains `inner` and lies within `outer`.
  template <int Bytes>
  HONESTFIT_INLINE double largest_square(const double* inner, const double* outer) const {
    const double twice =
        std::abs(inner[Own::kSum] + outer[Own::kSum]) + (outer[Own::kSize] - inner[Own::kSize]);
    return 0.25 * twice * twice;
  }

  /// The largest S^2 of a unit of weight.
  double steepest_square() const { return own_.steepest_; }

  /// What sample `i` adds to the fields of a cell from `k` on.
  template <class V>
  HONESTFIT_INLINE void read_term(int i, int k, V& part) const {
    simd::load(part, own_.term(i) + k);
  }

  /// Whether a `LaneSweep` gives the very scores of the criterion.
  static constexpr bool sweeps_lanes() { return true; }

  /// The running sums of several columns, one in each lane of `V`.
  template <class V, int Lanes>
  class LaneSweep {
   public:
    HONESTFIT_INLINE explicit LaneSweep(const Kernels& kernels) : terms_(kernels.own_.term(0)) {}

    /// Moves a sample of each lane to the left, and gives the weights and S^2 there.
    template <class IndexOf>
    HONESTFIT_INLINE void add(const IndexOf& index_of, V& weight, V& square) {
      V w{};
      V residual{};
      HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
        const double* term = terms_ + Own::kCell * index_of(lane);
        w[lane] = term[kWeight];
        residual[lane] = term[Own::kSum];
      }
      weight += w;
      sum_ += residual;
      square = sum_ * sum_;
    }

   private:
    const double* terms_;
    V sum_{};
  };

 private:
  const Own& own_;
};

template <>
class Kernels<ClassCriterion> {
  using Own = ClassCriterion;

  static constexpr int kLaneClasses = 256;

 public:
  using Term = Own::Term;

  explicit Kernels(const Own& own) : own_(own) {}

  template <int Bytes>
  HONESTFIT_INLINE double largest_square(const double* inner, const double* outer) const {
    if (own_.entropy_) return HUGE_VAL;
    constexpr int bytes = std::min(Bytes, 32);
    using V = simd::Pack<double, bytes>;
    const double weight = own_.totals().weight;
    const double both = inner[kWeight] + outer[kWeight];
    const double between = outer[kWeight] - inner[kWeight];
    V squares{};
    for (int k = 0; k < own_.padded_; k += simd::kLanes<double, bytes>) {
      V low;
      V high;
      V total;
      simd::load(low, inner + Own::kClasses + k);
      simd::load(high, outer + Own::kClasses + k);
      simd::load(total, own_.class_weights_.data() + k);
      const V centre = (low + high) * weight - total * both;
      const V travel = (high - low) * (weight - 2 * total) + total * between;
      const V twice = (centre < 0 ? -centre : centre) + travel;
      squares += twice * twice;
    }
    return 0.25 * simd::sum<double, bytes>(squares);
  }

  double steepest_square() const { return 2 * own_.totals().weight * own_.totals().weight; }

  template <class V>
  HONESTFIT_INLINE void read_term(int i, int k, V& part) const {
    static constexpr double kOneHot[2 * kMaxMasked] = {0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                       0, 0, 0, 0, 0, 0, 0, 1};
    const Term& term = terms()[i];
    if (k == 0) {
      part = V{term.weight, static_cast<double>(term.draws)};
    } else {
      simd::load(part, kOneHot + (kMaxMasked + k - Own::kClasses - term.slot));
      part *= term.weight;
    }
  }

  int present() const { return own_.present_; }
  const Term* terms() const { return own_.terms_.data(); }
  const int* draws_by_slot() const { return own_.draws_by_slot_.data(); }

  /// `expand()` is exact while weights are whole and W^4 is below 2^52.
  bool sweeps_lanes() const {
    return !own_.entropy_ && own_.weights_.are_draws() && own_.totals().weight < 8192 &&
           present() <= kLaneClasses;
  }

  /// sum(S_k^2), from W_left, sum(L_k^2) and sum(L_k T_k).
  template <class V>
  HONESTFIT_INLINE void expand(const V& left, const V& squares, const V& products,
                               V& square) const {
    const double total = own_.totals().weight;
    square = total * total * squares + left * (own_.total_squares_ * left - 2 * total * products);
  }

  template <class V, int Lanes>
  class LaneSweep {
   public:
    HONESTFIT_INLINE explicit LaneSweep(const Kernels& kernels)
        : kernels_(kernels), terms_(kernels.terms()), totals_(kernels.draws_by_slot()) {
      std::fill_n(&left_[0][0], kernels.present() * Lanes, 0);
    }

    template <class IndexOf>
    HONESTFIT_INLINE void add(const IndexOf& index_of, V& weight, V& square) {
      Whole draws{};
      Whole own{};
      Whole overlap{};
      HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
        const Term& term = terms_[index_of(lane)];
        left_[term.slot][lane] += term.draws;
        draws[lane] = term.draws;
        overlap[lane] = totals_[term.slot];
        own[lane] = left_[term.slot][lane];
      }
      const V w = __builtin_convertvector(draws, V);
      weight += w;
      squares_ += w * (2 * __builtin_convertvector(own, V) - w);
      products_ += w * __builtin_convertvector(overlap, V);
      kernels_.expand(weight, squares_, products_, square);
    }

   private:
    using Whole = simd::Pack<int, Lanes * 4>;

    const Kernels& kernels_;
    const Term* terms_;
    const int* totals_;
    V squares_{};
    V products_{};
    int left_[kLaneClasses][Lanes];
  };

 private:
  const Own& own_;
};

}  // namespace honestfit::tree
