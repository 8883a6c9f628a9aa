// The decrease in the residual sum of squares. On an outcome of 0 and 1 it is half that in Gini.
//
// With W the node's weight, row i has the residual r_i = w_i W (y_i - mean). If S is their sum on
// the left, a split scores S^2 / (W_left W_right), which is W times the decrease.
#pragma once

#include <cmath>

#include "core/linalg/matrix.h"
#include "core/linalg/simd.h"
#include "core/tree/split.h"

namespace honestfit::tree {

class MeanCriterion {
 public:
  MeanCriterion(Index rows, SampleWeights weights) : weights_(weights), terms_(kCell * rows, 1) {}

  /// Reads a node: enough to make it a leaf, or to tell whether it is pure.
  void summarise(Node node) {
    if (weights_.are_draws()) {
      summarise_as<false>(node);
    } else {
      summarise_as<true>(node);
    }
  }

  bool is_pure() const { return reach_ == 0; }
  const Totals& totals() const { return totals_; }

  /// The summarised node's weighted sum of squares.
  double impurity(Node node) const {
    double total = 0;
    for (int i = 0; i < node.size; ++i) {
      const double residual = node.samples[i].y - origin_ - sum_ / weight_;
      total += weights_(node.samples[i]) * residual * residual;
    }
    return total;
  }

  Link add_leaf(Vector& values) const {
    values.push_back(origin_ + sum_ / weight_);
    return ~static_cast<int>(values.size() - 1);
  }

  /// Readies the summarised node for a search. From here on, weights are in exact units.
  void prepare(Node node) {
    if (weights_.are_draws()) {
      prepare_as<false>(node);
    } else {
      prepare_as<true>(node);
    }
  }

  /// The decrease in impurity that a score stands for.
  double decrease(double score) const {
    return score / residual_scale_ / residual_scale_ / (totals_.weight * weight_scale_);
  }

  /// The score that removing all of the prepared node's impurity would have.
  double perfect_score(Node node) const {
    double total = 0;
    for (int i = 0; i < node.size; ++i) total += spread<16>(term(i));
    return total / totals_.weight;
  }

  static constexpr int cell_size() { return kCell; }

  bool is_weighted() const { return !weights_.are_draws(); }
  double weight(int i) const { return term(i)[kWeight]; }
  double residual(int i) const { return term(i)[kSum]; }

  /// Adds sample `i` to a cell.
  void add(int i, double* cell) const { add_cell<16>(term(i), cell); }

  /// Like `add()`, for hot loops. It may leave to `complete()` the fields of a cell that
  /// come before `first_summed()`.
  template <int Bytes>
  struct Adder {
    const double* terms;

    HONESTFIT_INLINE explicit Adder(const MeanCriterion& criterion) : terms(criterion.term(0)) {}
    HONESTFIT_INLINE void operator()(Index i, double* cell) const {
      add_cell<Bytes>(terms + kCell * i, cell);
    }
  };

  static constexpr int first_summed() { return 0; }

  template <int Bytes>
  static void complete(double* /*cell*/) {}

  /// What sample `i` adds to the fields of a cell from `k` on.
  template <class V>
  HONESTFIT_INLINE void read_term(int i, int k, V& part) const {
    simd::load(part, term(i) + k);
  }

  /// The score of sending the rows in `cell` left.
  double score(const double* cell) const {
    return cell[kSum] * cell[kSum] / (cell[kWeight] * (totals_.weight - cell[kWeight]));
  }

  static constexpr bool is_bounded() { return true; }

  /// The largest S^2 of any set of rows that contains `inner` and lies within `outer`.
  template <int Bytes>
  HONESTFIT_INLINE double largest_square(const double* inner, const double* outer) const {
    const double twice = std::abs(inner[kSum] + outer[kSum]) + (outer[kSize] - inner[kSize]);
    return 0.25 * twice * twice;
  }

  /// The largest S^2 of a unit of weight.
  double steepest_square() const { return steepest_; }

  /// S^2 over the weight of a cell. Summed over the parts of a node, it is W^2 times the decrease.
  template <int Bytes>
  HONESTFIT_INLINE static double spread(const double* cell) {
    return cell[kSum] * cell[kSum] / cell[kWeight];
  }

  /// Sorted by their means, the levels of a factor have the best split among their cuts.
  static constexpr bool orders_levels_exactly() { return true; }

  static void place_levels(const double* cells, int count, double* places) {
    for (int i = 0; i < count; ++i, cells += kCell) places[i] = cells[kSum] / cells[kWeight];
  }

  static constexpr bool sweeps_lanes() { return true; }

  /// The running sums of several columns, one in each lane of `V`.
  template <class V, int Lanes>
  class LaneSweep {
   public:
    HONESTFIT_INLINE explicit LaneSweep(const MeanCriterion& criterion)
        : terms_(criterion.term(0)) {}

    /// Moves a sample of each lane to the left, and gives the weights and S^2 there.
    template <class IndexOf>
    HONESTFIT_INLINE void add(const IndexOf& index_of, V& weight, V& square) {
      V w{};
      V residual{};
      HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
        const double* term = terms_ + kCell * index_of(lane);
        w[lane] = term[kWeight];
        residual[lane] = term[kSum];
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

  template <int Bytes>
  HONESTFIT_INLINE static void add_cell(const double* term, double* cell) {
    constexpr int bytes = std::min(Bytes, 32);
    HONESTFIT_UNROLL for (int at = 0; at < kCell; at += simd::kLanes<double, bytes>) {
      simd::Pack<double, bytes> addend;
      simd::Pack<double, bytes> sum;
      simd::load(addend, term + at);
      simd::load(sum, cell + at);
      sum += addend;
      simd::store(cell + at, sum);
    }
  }

  SampleWeights weights_;
  Matrix<double> terms_;
  Totals totals_;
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
