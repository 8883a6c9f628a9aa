// The decrease in the residual sum of squares. On an outcome of 0 and 1 it is half that in Gini.
//
// With W the node's weight, row i has the residual r_i = w_i W (y_i - mean). If S is their sum on
// the left, a split scores S^2 / (W_left W_right), which is W times the decrease.
#pragma once

#include <cmath>

#include "core/linalg/matrix.h"
#include "core/tree/criteria/criterion.h"

namespace honestfit::tree {

class MeanCriterion final : public Criterion {
 public:
  MeanCriterion(Index rows, SampleWeights weights) : weights_(weights), terms_(kCell * rows, 1) {}

  void summarise(Node node) override {
    if (weights_.are_draws()) {
      summarise_as<false>(node);
    } else {
      summarise_as<true>(node);
    }
  }

  bool is_pure() const override { return reach_ == 0; }

  double impurity(Node node) const override {
    double total = 0;
    for (int i = 0; i < node.size; ++i) {
      const double residual = node.samples[i].y - origin_ - sum_ / weight_;
      total += weights_(node.samples[i]) * residual * residual;
    }
    return total;
  }

  Link add_leaf(Vector& values) const override {
    values.push_back(origin_ + sum_ / weight_);
    return ~static_cast<int>(values.size() - 1);
  }

  void prepare(Node node) override {
    if (weights_.are_draws()) {
      prepare_as<false>(node);
    } else {
      prepare_as<true>(node);
    }
  }

  int cell_size() const override { return kCell; }

  HONESTFIT_INLINE void add(Index i, double* cell) const override {
    Fields addend;
    Fields sum;
    simd::load(addend, term(i));
    simd::load(sum, cell);
    sum += addend;
    simd::store(cell, sum);
  }

  double score(const double* cell) const override {
    return cell[kSum] * cell[kSum] / (cell[kWeight] * (totals_.weight - cell[kWeight]));
  }

  double decrease(double score) const override {
    return score / residual_scale_ / residual_scale_ / (totals_.weight * weight_scale_);
  }

  double perfect_score(Node node) const override {
    double total = 0;
    for (int i = 0; i < node.size; ++i) total += spread(term(i));
    return total / totals_.weight;
  }

  double spread(const double* cell) const override {
    return cell[kSum] * cell[kSum] / cell[kWeight];
  }

  void place_levels(const double* cells, int count, double* places) override {
    for (int i = 0; i < count; ++i, cells += kCell) places[i] = cells[kSum] / cells[kWeight];
  }

  bool orders_levels_exactly() const override { return true; }

 private:
  friend class Kernels<MeanCriterion>;

  // A cell also sums the residuals, and their absolute values.
  static constexpr int kSum = 2;
  static constexpr int kSize = 3;
  static constexpr int kCell = 4;

  template <bool Weighted>
  void summarise_as(Node node) {
    const double origin = node.samples[0].y;
    double weight = 0;
    double sum = 0;
    double reach = 0;
    Index draws = 0;
    for (int i = 0; i < node.size; ++i) {
      const Sample& sample = node.samples[i];
      const double w = Weighted ? weights_(sample) : sample.draws;
      if (Weighted) weight += w;
      draws += sample.draws;
      sum += w * (sample.y - origin);
      reach = std::max(reach, std::abs(sample.y - origin));
    }
    origin_ = origin;
    weight_ = Weighted ? weight : static_cast<double>(draws);
    sum_ = sum;
    reach_ = reach;
    totals_ = {weight_, static_cast<double>(draws)};
  }

  template <bool Weighted>
  void prepare_as(Node node) {
    weight_scale_ = weights_.scale(weight_);
    const double weight = weight_ * weight_scale_;
    residual_scale_ = unit_scale(2 * reach_ * weight * weight);
    const double slope = weight * residual_scale_;
    const double shift = sum_ * weight_scale_ * residual_scale_;
    const double origin = origin_;
    double exact_weight = 0;
    double remainder = 0;
    double* term = terms_.col(0);
    for (int i = 0; i < node.size; ++i, term += kCell) {
      const Sample& sample = node.samples[i];
      const double draws = sample.draws;
      const double w = Weighted ? weights_.exact(sample, weight_scale_) : draws;
      const double residual = to_grid(w * ((sample.y - origin) * slope - shift));
      term[kWeight] = w;
      term[kDraws] = draws;
      term[kSum] = residual;
      term[kSize] = std::abs(residual);
      if (Weighted) exact_weight += w;
      remainder += residual;
    }
    // One row takes up the rounding, so that the sum on the right is exactly minus the left's.
    term = terms_.col(0);
    term[kSum] -= remainder;
    term[kSize] = std::abs(term[kSum]);
    if (Weighted) totals_.weight = exact_weight;
    const double steepest = reach_ * slope + std::abs(shift);
    steepest_ = steepest * steepest;
  }

  const double* term(Index i) const { return terms_.col(0) + kCell * i; }

  SampleWeights weights_;
  Matrix<double> terms_;
  // Outcomes are measured from one of their own, which keeps a large offset out of the sums.
  double origin_ = 0;
  double weight_ = 0;
  double sum_ = 0;
  double reach_ = 0;
  double weight_scale_ = 1;
  double residual_scale_ = 1;
  double steepest_ = 0;
};

}  // namespace honestfit::tree
