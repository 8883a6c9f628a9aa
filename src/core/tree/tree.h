// A grown tree, and how it is read.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/types.h"

namespace honestfit::tree {

/// Predictors as numbers. A factor's values are its codes, from 1. A missing value is NaN.
struct Predictors {
  Columns x;
  /// By column, the number of levels if it is split into sets of levels, and otherwise 0.
  Indices levels;
  /// Whether any value may be missing.
  bool has_gaps = true;
};

/// A link names a node: a split by its position, or a leaf by the complement of its code.
///
/// A leaf of means keeps its value at `values[code]`. In a tree of K classes, a code below K is a
/// leaf of that one class, and any other is the list at `values[code - K]`: its length, then pairs
/// of a class and its share.
///
/// A tree may have `votes`: for each leaf, its weight in the forest's mean and then its link as
/// above. The links from its splits then have the leaf's place in `votes` as their code.
using Link = int;

constexpr int kFieldsPerSplit = 3;

/// Added to a split's column if missing values go right.
constexpr int kMissingRight = 1 << 30;

/// Up to this many levels, the set that goes left is a mask in the threshold's low bits. With
/// more, the threshold is the place in `values` of a list: its length, then the levels in order.
constexpr int kMaskLevels = 51;
constexpr double kMaskBase = 0x1p52;

struct Tree {
  /// The root's link, then for each split its column, left link and right link. A split comes
  /// before the splits below it.
  Indices links;
  /// By split. A value at or below the threshold goes left. An infinite one parts the missing
  /// values from all the rest.
  Vector thresholds;
  Vector values;
  Vector votes;
};

inline int output_count(int classes) { return classes == 0 ? 1 : classes; }

inline std::uint64_t bits_of(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// Makes scratch space at least `size` long, and returns its start.
template <class T>
T* room_for(std::vector<T>& scratch, Index size) {
  if (length(scratch) < size) scratch.resize(size);
  return scratch.data();
}

[[noreturn]] void fail_damaged();

/// Reads a tree that may have been damaged since it was saved. Each access is checked as it is
/// made, so predicting one row costs one path and not a pass over the tree.
class TreeView {
 public:
  TreeView(const int* links, Index link_count, const double* thresholds, Index splits,
           const double* values, Index value_count, int classes);

  void set_votes(const double* votes, Index count) {
    votes_ = votes;
    vote_count_ = count;
  }

  /// The same splits, with as many other links.
  TreeView with_links(const int* links) const {
    TreeView view = *this;
    view.links_ = links;
    return view;
  }

  const int* links() const { return links_; }
  Link root() const { return links_[0]; }
  Index splits() const { return splits_; }
  int classes() const { return classes_; }

  /// Starts loading the whole tree into the cache, in order, which is far quicker than missing it
  /// a line at a time.
  void prefetch() const;

  /// The column that `split` reads. The other accessors rely on its check of `split`.
  int column(Link split, Index columns) const {
    if (split >= splits_) fail_damaged();
    const int column = fields(split)[0] & ~kMissingRight;
    if (static_cast<std::uint32_t>(column) >= columns) fail_damaged();
    return column;
  }

  Link child(Link split, bool right) const {
    const Link link = fields(split)[1 + static_cast<int>(right)];
    // Links only lead forwards, so every walk ends. As unsigned numbers, leaves come last.
    if (static_cast<std::uint32_t>(link) <= static_cast<std::uint32_t>(split)) fail_damaged();
    return link;
  }

  bool sends_missing_right(Link split) const { return (fields(split)[0] & kMissingRight) != 0; }

  /// For a number that is not missing.
  bool goes_right(Link split, double value) const { return value > thresholds_[split]; }

  bool goes_right(Link split, double value, int levels) const {
    if (std::isnan(value)) return sends_missing_right(split);
    if (levels > kMaskLevels) return !lists_level(thresholds_[split], value);
    // Both answers are computed: which kind of column comes next cannot be predicted.
    const std::uint64_t by_mask = lacks_level(bits_of(thresholds_[split]), value);
    const auto is_factor = static_cast<std::uint64_t>(levels > 0);
    const auto by_value = static_cast<std::uint64_t>(value > thresholds_[split]);
    return ((by_mask & is_factor) | (by_value & ~is_factor)) != 0;
  }

  /// Calls `use` with `goes_right()` as a function of the value alone, for a loop over many.
  template <class Use>
  void read_rule(Link split, int levels, const Use& use) const {
    const double threshold = thresholds_[split];
    const bool missing_right = sends_missing_right(split);
    if (levels > kMaskLevels) {
      use([this, split, levels](double value) { return goes_right(split, value, levels); });
    } else if (levels > 0) {
      use([mask = bits_of(threshold), missing_right](double value) {
        return std::isnan(value) ? missing_right : lacks_level(mask, value) != 0;
      });
    } else if (missing_right) {
      use([threshold](double value) { return !(value <= threshold); });
    } else {
      use([threshold](double value) { return value > threshold; });
    }
  }

  bool has_votes() const { return vote_count_ > 0; }

  struct Vote {
    double weight;
    Link leaf;
  };

  /// What a walk that ends at `end` has reached. The accessors below take its `leaf`.
  Vote vote(Link end) const {
    if (!has_votes()) return {1, end};
    if (end >= 0 || ~end >= vote_count_ - 1) fail_damaged();
    const double weight = votes_[~end];
    const double leaf = votes_[~end + 1];
    if (!(weight > 0 && leaf < 0 && leaf >= std::numeric_limits<Link>::min())) fail_damaged();
    return {weight, static_cast<Link>(leaf)};
  }

  double mean(Link leaf) const {
    if (leaf >= 0 || ~leaf >= value_count_) fail_damaged();
    return values_[~leaf];
  }

  bool is_one_class(Link leaf) const { return leaf < 0 && ~leaf < classes_; }

  /// Calls `use(output, value)` for a leaf's mean, or for each class that has a share in it.
  template <class Use>
  void read_leaf(Link leaf, const Use& use) const {
    if (classes_ == 0) {
      use(0, mean(leaf));
    } else if (is_one_class(leaf)) {
      use(~leaf, 1.0);
    } else {
      const List list = list_at(static_cast<double>(~leaf) - classes_);
      for (const double* pair = list.begin; pair + 1 < list.end; pair += 2) {
        if (!(pair[0] >= 0 && pair[0] < classes_)) fail_damaged();
        use(static_cast<int>(pair[0]), pair[1]);
      }
    }
  }

 private:
  struct List {
    const double* begin;
    const double* end;
  };

  static std::uint64_t lacks_level(std::uint64_t mask, double level) {
    return ~mask >> (bits_of(level + kMaskBase) & 63U) & 1U;
  }

  const int* fields(Link split) const { return links_ + 1 + Index{kFieldsPerSplit} * split; }
  List list_at(double place) const;
  bool lists_level(double place, double level) const;

  const int* links_;
  const double* thresholds_;
  const double* values_;
  Index splits_;
  Index value_count_;
  int classes_;
  const double* votes_ = nullptr;
  Index vote_count_ = 0;
};

}  // namespace honestfit::tree
