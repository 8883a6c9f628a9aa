#include "core/tree/ranks.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

#include "core/linalg/simd.h"
#include "core/tree/keys.h"

namespace honestfit::tree {
namespace {

// Sorts rows by their values: a radix sort on each value's place between the least and the
// greatest, and then the same again within each run that shares a place.
class RowSorter {
 public:
  const Key* sort(const double* x, Index rows) {
    keys_.resize(rows);
    spare_.resize(rows);
    for (Index i = 0; i < rows; ++i) keys_[i] = i;
    sort_run(x, keys_.data(), rows, 0);
    return keys_.data();
  }

 private:
  static constexpr int kMaxRounds = 4;
  static constexpr Index kShortRun = 16;

  void sort_run(const double* x, Key* keys, Index count, int round) {
    const auto [low, high] = range_of(x, keys, count);
    if (low == high) return;
    const int bits = std::min(bit_width(count) + 7, count < (1 << 19) ? 22 : 30);
    const double scale = ((1 << bits) - 1) / (high - low);
    if (count <= kShortRun || round == kMaxRounds || !std::isnormal(scale)) {
      std::sort(keys, keys + count, [x](Key a, Key b) { return x[index_of(a)] < x[index_of(b)]; });
      return;
    }
    for (Index i = 0; i < count; ++i) {
      const int row = index_of(keys[i]);
      keys[i] = make_key(static_cast<int>((x[row] - low) * scale), row);
    }
    sort_keys(keys, count, bits, spare_.data());
    for (Index i = 1; i < count; ++i) {
      if (value_of(keys[i]) != value_of(keys[i - 1])) continue;
      const Index start = i - 1;
      while (i < count && value_of(keys[i]) == value_of(keys[start])) ++i;
      sort_run(x, keys + start, i - start, round + 1);
    }
  }

  // From both ends at once, which halves the chain of dependent comparisons.
  static std::pair<double, double> range_of(const double* x, const Key* keys, Index count) {
    double low = x[index_of(keys[0])];
    double high = low;
    for (Index i = 0, j = count - 1; i <= j; ++i, --j) {
      const double front = x[index_of(keys[i])];
      const double back = x[index_of(keys[j])];
      low = std::min(low, std::min(front, back));
      high = std::max(high, std::max(front, back));
    }
    return {low, high};
  }

  std::vector<Key> keys_;
  std::vector<Key> spare_;
};

// The mode, from the ranks at evenly spaced places in their order: the commonest, if it fills a
// sixth of them.
template <class RankAt>
int find_mode(Index rows, const RankAt& rank_at) {
  constexpr Index kPlaces = 32;
  int mode = kNoMode;
  int previous = rank_at(0);
  for (Index place = 1, run = 0, longest = 3; place < kPlaces; ++place) {
    const int rank = rank_at(place * rows / kPlaces);
    run = rank == previous ? run + 1 : 0;
    previous = rank;
    if (run > longest) {
      longest = run;
      mode = rank;
    }
  }
  return mode;
}

// Whole numbers close to the first, such as indicators, counts and codes, are ranked by counting.
// Any other column is given up at its first other value. Few rows would not repay the table.
template <class Rank>
std::optional<ColumnSummary> rank_by_counting(const double* x, Index rows, Rank* ranks) {
  constexpr int kReach = 256;
  if (rows < kReach || !(std::abs(x[0]) < 1e15)) return std::nullopt;
  const double origin = std::floor(x[0]) - kReach;
  int table[2 * kReach] = {};
  for (Index i = 0; i < rows; ++i) {
    const double offset = x[i] - origin;
    if (!(offset >= 0 && offset < 2 * kReach)) return std::nullopt;
    const auto place = static_cast<int>(offset);
    if (origin + place != x[i]) return std::nullopt;
    ranks[i] = static_cast<Rank>(place);
    ++table[place];
  }
  int ends[2 * kReach];
  int values = 0;
  int total = 0;
  for (int& entry : table) {
    const int count = std::exchange(entry, values);
    total += count;
    ends[values] = total;
    values += static_cast<int>(count > 0);
  }
  for (Index i = 0; i < rows; ++i) ranks[i] = static_cast<Rank>(table[ranks[i]]);
  const auto rank_at = [&](Index place) {
    return static_cast<int>(std::upper_bound(ends, ends + values, place) - ends);
  };
  return ColumnSummary{values, find_mode(rows, rank_at)};
}

template <class Rank>
ColumnSummary rank_factor(const double* x, Index rows, int levels, bool has_gaps, Rank* ranks) {
  for (Index i = 0; i < rows; ++i) {
    if (x[i] < 1 || x[i] > levels) throw Error("A factor has a code that is not a level.");
    ranks[i] = std::isnan(x[i]) ? 0 : static_cast<Rank>(x[i]);
  }
  return {levels + static_cast<int>(has_gaps), kNoMode};
}

template <class Rank>
ColumnSummary rank_column(const double* x, Index rows, RowSorter& sorter, Rank* ranks) {
  if (const auto counted = rank_by_counting(x, rows, ranks)) return *counted;
  const Key* sorted = sorter.sort(x, rows);
  Rank rank = 0;
  double previous = x[index_of(sorted[0])];
  for (Index i = 0; i < rows; ++i) {
    const int row = index_of(sorted[i]);
    rank += static_cast<Rank>(x[row] != previous);
    previous = x[row];
    ranks[row] = rank;
  }
  const auto rank_at = [&](Index place) {
    return static_cast<int>(ranks[index_of(sorted[place])]);
  };
  return {static_cast<int>(rank) + 1, find_mode(rows, rank_at)};
}

// Ranks the values that are present, and puts the missing ones before them in `ranks` and after
// them in `twin`. Returns the summaries of both.
template <class Rank>
std::pair<ColumnSummary, ColumnSummary> rank_twins(const double* x, Index rows, RowSorter& sorter,
                                                   Rank* ranks, Rank* twin) {
  Vector present;
  std::copy_if(x, x + rows, std::back_inserter(present), [](double v) { return !std::isnan(v); });
  Index count = length(present);
  const auto [values, mode] =
      count > 0 ? rank_column(present.data(), count, sorter, twin) : ColumnSummary{0, kNoMode};
  for (Index i = rows - 1; i >= 0; --i) {
    const bool is_missing = std::isnan(x[i]);
    twin[i] = is_missing ? static_cast<Rank>(values) : twin[--count];
    ranks[i] = is_missing ? 0 : twin[i] + 1;
  }
  if (mode != kNoMode) return {{values + 1, mode + 1}, {values + 1, mode}};
  return {{values + 1, 0}, {values + 1, values}};
}

bool has_gaps(const double* x, Index rows) {
  int found = 0;
  HONESTFIT_UNROLL_SOME for (Index i = 0; i < rows; ++i) found |=
      static_cast<int>(std::isnan(x[i]));
  return found != 0;
}

}  // namespace

Ranks::Ranks(const Predictors& predictors, Executor& executor)
    : rows_(predictors.x.rows),
      levels_(predictors.levels),
      twins_(predictors.x.cols(), kNoTwin),
      originals_(predictors.x.cols()) {
  std::iota(originals_.begin(), originals_.end(), 0);
  for (int j = 0; j < predictors.x.cols(); ++j) {
    if (!predictors.has_gaps || levels_[j] > 0 || !has_gaps(predictors.x[j], rows_)) continue;
    twins_[j] = static_cast<int>(originals_.size());
    originals_.push_back(j);
  }
  levels_.resize(originals_.size());
  summaries_.resize(originals_.size());
  const Index cells = rows_ * length(originals_);
  if (rows_ <= std::numeric_limits<std::uint16_t>::max()) {
    narrow_.reset(new std::uint16_t[cells]);
  } else {
    wide_.reset(new std::uint32_t[cells]);
  }
  std::vector<RowSorter> sorters(executor.threads());
  const auto rank_into = [&](auto* ranks, Index j, RowSorter& sorter) {
    const double* x = predictors.x[j];
    auto* own = ranks + j * rows_;
    if (levels_[j] > 0) {
      summaries_[j] = rank_factor(x, rows_, levels_[j], has_gaps(x, rows_), own);
    } else if (twins_[j] == kNoTwin) {
      summaries_[j] = rank_column(x, rows_, sorter, own);
    } else {
      std::tie(summaries_[j], summaries_[twins_[j]]) =
          rank_twins(x, rows_, sorter, own, ranks + twins_[j] * rows_);
    }
  };
  executor.for_each(predictors.x.cols(), 30 * static_cast<double>(cells), [&](Index j, int worker) {
    if (narrow_) {
      rank_into(narrow_.get(), j, sorters[worker]);
    } else {
      rank_into(wide_.get(), j, sorters[worker]);
    }
  });
}

}  // namespace honestfit::tree
