// What a tree minimises. A criterion scores the ways to part a node's rows.
//
// It keeps sums over rows in a *cell*, an array of doubles that starts with their weight and their
// draws. Every term is first rounded to a grid on which addition is exact, so a sum does not depend
// on the order of its terms: all searches, at every vector width, give a split the very same score.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cstdint>

#include "core/linalg/simd.h"
#include "core/tree/split.h"

namespace honestfit::tree {

constexpr int kWeight = 0;
constexpr int kDraws = 1;

/// Four fields of a cell.
using Fields = simd::Pack<double, 32>;

/// The weight and draws of a whole node.
struct Totals {
  double weight = 0;
  double draws = 0;

  /// Whether the rows in `cell`, and the others, are each enough for a leaf.
  bool can_part(const double* cell, double min_leaf) const {
    return cell[kDraws] >= min_leaf && draws - cell[kDraws] >= min_leaf;
  }
};

/// The contract. It is all that the grower, the sorted search and the search for factors use. A
/// criterion is `final`, so that a search compiled for it makes no virtual call in its loops.
class Criterion {
 public:
  virtual ~Criterion() = default;

  // Any node. `summarise()` comes first, and the rest describe the node that it last read.

  virtual void summarise(Node node) = 0;
  const Totals& totals() const { return totals_; }
  virtual bool is_pure() const = 0;
  /// Weighted, and in the outcome's own units.
  virtual double impurity(Node node) const = 0;
  /// Appends what the node predicts to `values`, as tree.h lays it out.
  virtual Link add_leaf(Vector& values) const = 0;

  // A node to be split. `prepare()` comes first, and puts the weight of `totals()` in exact units.

  virtual void prepare(Node node) = 0;
  /// A multiple of four. Cells start as zeros, and are added and subtracted field by field.
  virtual int cell_size() const = 0;
  /// Adds the node's sample `i` to a cell.
  virtual void add(Index i, double* cell) const = 0;
  /// The score of sending the rows in `cell` left: at least 0, and proportional to the decrease.
  virtual double score(const double* cell) const = 0;
  /// The decrease in impurity that a score stands for.
  virtual double decrease(double score) const = 0;

  // Factors, in a prepared node.

  /// The score that removing all of the impurity would have.
  virtual double perfect_score(Node node) const = 0;
  /// Summed over the cells of a partition, at least the node's weight times the score of any union
  /// of them. Infinity is always right, and only slower.
  virtual double spread(const double* cell) const = 0;
  /// Gives a place on a line to each of `count` cells. Their sets are tried as cuts of that line.
  virtual void place_levels(const double* cells, int count, double* places) = 0;
  /// Whether one of those cuts is sure to be the best of all sets.
  virtual bool orders_levels_exactly() const = 0;

 protected:
  Totals totals_;
};

/// What the fast searches need of a criterion beyond the contract. See search/kernels.h.
template <class Own>
class Kernels;

/// The power of two that takes `value` to below 1 and, unless it is tiny, to at least 1/2.
inline double unit_scale(double value) {
  const std::uint64_t exponent = bits_of(std::clamp(value, DBL_MIN, 0x1p1000)) >> 52U;
  const std::uint64_t bits = (2045 - exponent) << 52U;
  double scale = 0;
  std::memcpy(&scale, &bits, sizeof scale);
  return scale;
}

/// Rounds a number below 1 in size to a multiple of 2^-50. Sums of these are exact up to 8.
inline double to_grid(double value) { return (value + 6.0) - 6.0; }

/// The weights of samples: their draws, times their rows' own weights if there are any.
class SampleWeights {
 public:
  explicit SampleWeights(const double* by_row) : by_row_(by_row) {}

  bool are_draws() const { return by_row_ == nullptr; }

  double operator()(const Sample& sample) const {
    return are_draws() ? sample.draws : sample.draws * by_row_[sample.row];
  }

  /// Multiplies the weights of a node into units whose sums are exact.
  double scale(double total) const { return are_draws() ? 1 : unit_scale(total); }

  double exact(const Sample& sample, double scale) const {
    return are_draws() ? sample.draws : std::max(to_grid((*this)(sample)*scale), 0x1p-50);
  }

 private:
  const double* by_row_;
};

}  // namespace honestfit::tree
