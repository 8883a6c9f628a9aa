// The decrease in Gini impurity or in entropy. Its members mean what MeanCriterion's do.
//
// With T_k the weight of class k in the node and L_k that on the left, let S_k = W L_k - T_k
// W_left. Under Gini a split scores sum(S_k^2) / (W_left W_right), which is W times the decrease.
// Cells hold only the classes that the node has. Its samples must come one class after another.
#pragma once

#include <cmath>

#include "core/linalg/simd.h"
#include "core/tree/split.h"

namespace honestfit::tree {

class ClassCriterion {
  static constexpr int kClasses = 4;
  static constexpr int kLaneClasses = 256;

 public:
  /// A sample. Its slot is its class's place among those of the node.
  struct Term {
    double weight;
    int draws;
    int slot;
  };

  ClassCriterion(Index rows, SampleWeights weights, int classes, bool entropy);

  void summarise(Node node);
  bool is_pure() const { return present_ == 1; }
  const Totals& totals() const { return totals_; }
  double impurity(Node node) const;
  Link add_leaf(Vector& values) const;
  void prepare(Node node);
  double decrease(double score) const;
  double perfect_score(Node node) const;

  int cell_size() const { return kClasses + padded_; }

  void add(int i, double* cell) const {
    cell[kWeight] += terms_[i].weight;
    cell[kDraws] += terms_[i].draws;
    cell[kClasses + terms_[i].slot] += terms_[i].weight;
  }

  template <int Bytes>
  struct Adder {
    const Term* terms;
    bool is_weighted;

    HONESTFIT_INLINE explicit Adder(const ClassCriterion& criterion)
        : terms(criterion.terms_.data()), is_weighted(!criterion.weights_.are_draws()) {}
    HONESTFIT_INLINE void operator()(Index i, double* cell) const {
      cell[kClasses + terms[i].slot] += terms[i].weight;
      if (!is_weighted) return;
      cell[kWeight] += terms[i].weight;
      cell[kDraws] += terms[i].draws;
    }
  };

  int first_summed() const { return weights_.are_draws() ? kClasses : 0; }

  /// For cells of up to `kMaxMasked` fields.
  template <class V>
  HONESTFIT_INLINE void read_term(int i, int k, V& part) const {
    static constexpr double kOneHot[2 * kMaxMasked] = {0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                       0, 0, 0, 0, 0, 0, 0, 1};
    const Term& term = terms_[i];
    if (k == 0) {
      part = V{term.weight, static_cast<double>(term.draws)};
    } else {
      simd::load(part, kOneHot + (kMaxMasked + k - kClasses - term.slot));
      part *= term.weight;
    }
  }

  template <int Bytes>
  HONESTFIT_INLINE void complete(double* cell) const {
    if (!weights_.are_draws()) return;
    constexpr int bytes = std::min(Bytes, 32);
    simd::Pack<double, bytes> total{};
    for (int k = 0; k < padded_; k += simd::kLanes<double, bytes>) {
      simd::Pack<double, bytes> part;
      simd::load(part, cell + kClasses + k);
      total += part;
    }
    cell[kWeight] = cell[kDraws] = simd::sum<double, bytes>(total);
  }

  /// Compiled once, for the baseline, so that no vector width fuses its products.
  __attribute__((noinline)) double score(const double* cell) const;

  bool is_bounded() const { return !entropy_; }

  template <int Bytes>
  HONESTFIT_INLINE double largest_square(const double* inner, const double* outer) const {
    constexpr int bytes = std::min(Bytes, 32);
    using V = simd::Pack<double, bytes>;
    const double both = inner[kWeight] + outer[kWeight];
    const double between = outer[kWeight] - inner[kWeight];
    V squares{};
    for (int k = 0; k < padded_; k += simd::kLanes<double, bytes>) {
      V low;
      V high;
      V total;
      simd::load(low, inner + kClasses + k);
      simd::load(high, outer + kClasses + k);
      simd::load(total, class_weights_.data() + k);
      const V centre = (low + high) * totals_.weight - total * both;
      const V travel = (high - low) * (totals_.weight - 2 * total) + total * between;
      const V twice = (centre < 0 ? -centre : centre) + travel;
      squares += twice * twice;
    }
    return 0.25 * simd::sum<double, bytes>(squares);
  }

  double steepest_square() const { return 2 * totals_.weight * totals_.weight; }

  template <int Bytes>
  HONESTFIT_INLINE double spread(const double* cell) const {
    return entropy_ ? HUGE_VAL : largest_square<Bytes>(cell, cell) / cell[kWeight];
  }

  bool orders_levels_exactly() const { return present_ == 2; }

  /// Places the levels along the first principal component of their class shares (Coppersmith,
  /// Hong and Hosking, 1999).
  void place_levels(const double* cells, int count, double* places);

  int present() const { return present_; }
  const Term* terms() const { return terms_.data(); }
  const int* draws_by_slot() const { return draws_by_slot_.data(); }

  /// Whether `expand()` is exact, as it is while weights are whole and W^4 is below 2^52.
  bool expands_exactly() const {
    return !entropy_ && weights_.are_draws() && totals_.weight < 8192 && present_ <= kLaneClasses;
  }

  /// sum(S_k^2), from W_left, sum(L_k^2) and sum(L_k T_k).
  template <class V>
  HONESTFIT_INLINE void expand(const V& left, const V& squares, const V& products,
                               V& square) const {
    const double total = totals_.weight;
    square = total * total * squares + left * (total_squares_ * left - 2 * total * products);
  }

  bool sweeps_lanes() const { return expands_exactly(); }

  template <class V, int Lanes>
  class LaneSweep {
   public:
    HONESTFIT_INLINE explicit LaneSweep(const ClassCriterion& criterion)
        : criterion_(criterion), terms_(criterion.terms()), totals_(criterion.draws_by_slot()) {
      std::fill_n(&left_[0][0], criterion.present_ * Lanes, 0);
    }

    template <class IndexOf>
    HONESTFIT_INLINE void add(const IndexOf& index_of, V& weight, V& square) {
      Whole draws{};
      Whole own{};
      Whole overlap{};
      HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
        const Term& term = terms_[index_of(lane)];
        draws[lane] = term.draws;
        overlap[lane] = totals_[term.slot];
        own[lane] = left_[term.slot][lane] += term.draws;
      }
      const V w = __builtin_convertvector(draws, V);
      weight += w;
      squares_ += w * (2 * __builtin_convertvector(own, V) - w);
      products_ += w * __builtin_convertvector(overlap, V);
      criterion_.expand(weight, squares_, products_, square);
    }

   private:
    using Whole = simd::Pack<int, Lanes * 4>;

    const ClassCriterion& criterion_;
    const Term* terms_;
    const int* totals_;
    V squares_{};
    V products_{};
    int left_[kLaneClasses][Lanes];
  };

 private:
  double x_log_x(double weight) const;

  SampleWeights weights_;
  int classes_;
  bool entropy_;
  std::vector<Term> terms_;
  Totals totals_;
  int present_ = 0;
  int padded_ = 0;
  // The rest are by slot.
  Indices class_of_slot_;
  Indices draws_by_slot_;
  // Weights as given, and then in exact units.
  double weight_ = 0;
  Vector given_weights_;
  Vector class_weights_;
  double weight_scale_ = 1;
  double total_squares_ = 0;
  double total_entropy_ = 0;
  Vector whole_x_log_x_;
  Vector direction_;
};

}  // namespace honestfit::tree
