// What the searches that give each candidate column a vector lane share.
#pragma once

#include "core/tree/search/search.h"

namespace honestfit::tree {

/// Calls `search.search_lanes<Bytes, Lanes>()` on the candidates, at most `Most` at a time, and
/// with as few lanes as hold them, down to `Fewest`.
template <int Bytes, int Most, int Fewest, class Dealt>
HONESTFIT_INLINE void deal_lanes(Dealt& search, Node node, const Candidate* candidates, int count,
                                 Split& best) {
  constexpr bool can_halve = Most > Fewest;
  for (; count > (can_halve ? Most / 2 : 0); candidates += Most, count -= Most) {
    search.template search_lanes<Bytes, Most>(node, candidates, std::min(count, Most), best);
    if (count <= Most) return;
  }
  if constexpr (can_halve) {
    deal_lanes<Bytes, Most / 2, Fewest>(search, node, candidates, count, best);
  }
}

/// Spare lanes repeat the last candidate, and so never beat it.
HONESTFIT_INLINE int column_in(int lane, const Candidate* candidates, int count) {
  return candidates[std::min(lane, count - 1)].column;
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
