// A way to find the best split of a node among some columns.
#pragma once

#include <limits>

#include "core/tree/criteria/criterion.h"
#include "core/tree/keys.h"
#include "core/tree/ranks.h"

namespace honestfit::tree {

/// A bound need only reach this share of a score, so that rounding never discards a winner.
constexpr double kRounding = 1 - 1e-9;

constexpr int kAnyValues = std::numeric_limits<int>::max();

/// Both members need a criterion that has been prepared for `node`.
class Search {
 public:
  Search(const Ranks& ranks, int min_leaf) : ranks_(ranks), min_leaf_(min_leaf) {}
  virtual ~Search() = default;

  /// It takes the columns that have at most this many distinct values.
  virtual int most_values(Node /*node*/) const { return kAnyValues; }

  /// Offers `best` every split that could beat it. The candidates are in the order of their draw.
  virtual void search(Node node, const Candidate* candidates, int count, Split& best) = 0;

 protected:
  /// Offers the cut that has the rows of `left` on its left, if each side is enough for a leaf.
  template <class Own>
  HONESTFIT_INLINE void offer_cut(const Own& criterion, const double* left, Candidate candidate,
                                  int cut, Split& best) const {
    if (criterion.totals().can_part(left, min_leaf_)) {
      best.offer(criterion.score(left), candidate, cut);
    }
  }

  /// Adds samples to `left` in the order of their keys, and offers each cut between two ranks.
  template <class Own>
  void sweep(const Own& criterion, const Key* keys, Index count, double* left, Candidate candidate,
             Split& best) const {
    for (Index i = 0; i + 1 < count; ++i) {
      criterion.add(index_of(keys[i]), left);
      const int rank = value_of(keys[i]);
      if (rank < value_of(keys[i + 1])) offer_cut(criterion, left, candidate, rank, best);
    }
  }

  const Ranks& ranks_;
  int min_leaf_;
};

}  // namespace honestfit::tree
