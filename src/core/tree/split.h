// What the split searches and the criteria share.
//
// A criterion scores the ways to part a node's rows. It keeps sums over rows in a *cell*, an array
// of doubles that starts with their weight and their draws. Every term is first rounded to a grid
// on which addition is exact, so a sum does not depend on the order of its terms: all searches, at
// every vector width, give a split the very same score.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cstdint>

#include "core/tree/tree.h"

namespace honestfit::tree {

/// A distinct row of a tree's sample. For classes, `y` is the class, counted from 0.
struct Sample {
  int row;
  int draws;
  double y;
};

/// The samples that reach a node.
struct Node {
  const Sample* samples;
  int size;
};

/// A column to try. `order` is its place in the node's draw of columns.
struct Candidate {
  int column;
  int order;
};

constexpr int kWeight = 0;
constexpr int kDraws = 1;

/// The largest cell that is summed under masks, which reads the rows once for every vector of it.
constexpr int kMaxMasked = 16;

/// A bound need only reach this share of a score, so that rounding never discards a winner.
constexpr double kRounding = 1 - 1e-9;

/// The best split found so far. Ranks up to `cut` go left.
struct Split {
  double score = -1;
  Candidate candidate{-1, -1};
  int cut = 0;

  bool found() const { return candidate.column >= 0; }

  /// The one tie-break: the higher score, then the column drawn first, then the lower cut.
  bool offer(double new_score, Candidate new_candidate, int new_cut) {
    if (new_score < score) return false;
    if (new_score == score && (new_candidate.order > candidate.order ||
                               (new_candidate.order == candidate.order && new_cut >= cut))) {
      return false;
    }
    *this = {new_score, new_candidate, new_cut};
    return true;
  }
};

/// The weight and draws of a whole node.
struct Totals {
  double weight = 0;
  double draws = 0;

  /// Whether the rows in `cell`, and the others, are each enough for a leaf.
  bool can_part(const double* cell, double min_leaf) const {
    return cell[kDraws] >= min_leaf && draws - cell[kDraws] >= min_leaf;
  }
};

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
