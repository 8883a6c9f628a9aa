// The decrease in Gini impurity or in entropy.
//
// With T_k the weight of class k in the node and L_k that on the left, let S_k = W L_k - T_k
// W_left. Under Gini a split scores sum(S_k^2) / (W_left W_right), which is W times the decrease.
// Cells hold only the classes that the node has. Its samples must come one class after another.
#pragma once

#include <cmath>

#include "core/tree/criteria/criterion.h"

namespace honestfit::tree {

class ClassCriterion final : public Criterion {
 public:
  ClassCriterion(Index rows, SampleWeights weights, int classes, bool entropy);

  void summarise(Node node) override;
  bool is_pure() const override { return present_ == 1; }
  double impurity(Node node) const override;
  Link add_leaf(Vector& values) const override;
  void prepare(Node node) override;
  int cell_size() const override { return kClasses + padded_; }

  HONESTFIT_INLINE void add(Index i, double* cell) const override {
    const Term term = terms_[i];
    simd::Pack<double, 16> sums;
    simd::load(sums, cell);
    sums += simd::Pack<double, 16>{term.weight, static_cast<double>(term.draws)};
    simd::store(cell, sums);
    cell[kClasses + term.slot] += term.weight;
  }

  /// Compiled once, for the baseline, so that no vector width fuses its products.
  __attribute__((noinline)) double score(const double* cell) const override;

  double decrease(double score) const override;
  double perfect_score(Node node) const override;

  HONESTFIT_INLINE double spread(const double* cell) const override {
    if (entropy_) return HUGE_VAL;
    Fields squares{};
    for (int k = 0; k < padded_; k += 4) {
      Fields own;
      Fields total;
      simd::load(own, cell + kClasses + k);
      simd::load(total, class_weights_.data() + k);
      const Fields excess = own * totals_.weight - total * cell[kWeight];
      squares += excess * excess;
    }
    return simd::sum<double, sizeof(Fields)>(squares) / cell[kWeight];
  }

  /// Along the first principal component of their class shares (Coppersmith, Hong and Hosking,
  /// 1999).
  void place_levels(const double* cells, int count, double* places) override;

  bool orders_levels_exactly() const override { return present_ == 2; }

 private:
  friend class Kernels<ClassCriterion>;

  // Where a cell's weights by slot start.
  static constexpr int kClasses = 4;

  // A sample. Its slot is its class's place among those of the node.
  struct Term {
    double weight;
    int draws;
    int slot;
  };

  double x_log_x(double weight) const;

  SampleWeights weights_;
  int classes_;
  bool entropy_;
  std::vector<Term> terms_;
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
  Vector excesses_;
};

}  // namespace honestfit::tree
