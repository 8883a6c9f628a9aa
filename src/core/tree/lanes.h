// What the searches that give each candidate column a vector lane share.
#pragma once

#include <utility>

#include "core/linalg/simd.h"
#include "core/tree/ranks.h"
#include "core/tree/split.h"

namespace honestfit::tree {

/// Calls `search.search_lanes<Bytes, Lanes>()` on the candidates, at most `Most` at a time, and
/// with as few lanes as hold them, down to `Fewest`.
template <int Bytes, int Most, int Fewest, class Search, class... Others>
HONESTFIT_INLINE void deal_lanes(Search& search, Node node, const Candidate* candidates, int count,
                                 Others&... others) {
  constexpr bool can_halve = Most > Fewest;
  for (; count > (can_halve ? Most / 2 : 0); candidates += Most, count -= Most) {
    search.template search_lanes<Bytes, Most>(node, candidates, std::min(count, Most), others...);
    if (count <= Most) return;
  }
  if constexpr (can_halve) {
    deal_lanes<Bytes, Most / 2, Fewest>(search, node, candidates, count, others...);
  }
}

/// Spare lanes repeat the last candidate, and so never beat it.
HONESTFIT_INLINE int column_in(int lane, const Candidate* candidates, int count) {
  return candidates[std::min(lane, count - 1)].column;
}

/// The place of the first of the highest `scores`, and that score, with no branch on them.
template <class Scores>
HONESTFIT_INLINE std::pair<int, double> first_highest(const Scores& scores, int count) {
  int leader = 0;
  double highest = scores[0];
  HONESTFIT_UNROLL_SOME for (int i = 1; i < count; ++i) {
    const double score = scores[i];
    leader += (i - leader) * static_cast<int>(score > highest);
    highest = std::max(highest, score);
  }
  return {leader, highest};
}

/// The ranks of the column in each lane.
template <int Lanes, class Rank>
struct LaneRanks {
  const Rank* columns[Lanes];

  HONESTFIT_INLINE LaneRanks(const Ranks& ranks, const Candidate* candidates, int count) {
    HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) {
      columns[lane] = ranks.column<Rank>(column_in(lane, candidates, count));
    }
  }

  HONESTFIT_INLINE void read(int row, simd::Pack<int, Lanes * 4>& ranks) const {
    HONESTFIT_UNROLL for (int lane = 0; lane < Lanes; ++lane) ranks[lane] = columns[lane][row];
  }
};

}  // namespace honestfit::tree
