#include "core/tree/ranks.h"

#include <algorithm>
#include <cmath>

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

template <class Rank>
ColumnSummary rank_column(const double* x, Index rows, int levels, RowSorter& sorter, Rank* ranks) {
  if (levels > 0) {
    for (Index i = 0; i < rows; ++i) {
      if (!(x[i] >= 1 && x[i] <= levels)) throw Error("A factor has a code that is not a level.");
      ranks[i] = static_cast<Rank>(x[i]);
    }
    return {levels, kNoMode};
  }
  const Key* sorted = sorter.sort(x, rows);
  Rank rank = 0;
  double previous = x[index_of(sorted[0])];
  for (Index i = 0; i < rows; ++i) {
    const int row = index_of(sorted[i]);
    rank += static_cast<Rank>(x[row] != previous);
    previous = x[row];
    ranks[row] = rank;
  }
  // The commonest value among evenly spaced places, if it fills a sixth of them.
  constexpr Index kPlaces = 32;
  const auto rank_at = [&](Index place) { return ranks[index_of(sorted[place * rows / kPlaces])]; };
  int mode = kNoMode;
  for (Index place = 1, run = 0, longest = 3; place < kPlaces; ++place) {
    run = rank_at(place) == rank_at(place - 1) ? run + 1 : 0;
    if (run > longest) {
      longest = run;
      mode = static_cast<int>(rank_at(place));
    }
  }
  return {static_cast<int>(rank) + 1, mode};
}

}  // namespace

Ranks::Ranks(const Predictors& predictors, Executor& executor)
    : rows_(predictors.x.rows), summaries_(predictors.x.cols()) {
  const Index cells = rows_ * predictors.x.cols();
  if (rows_ <= std::numeric_limits<std::uint16_t>::max()) {
    narrow_.reset(new std::uint16_t[cells]);
  } else {
    wide_.reset(new std::uint32_t[cells]);
  }
  std::vector<RowSorter> sorters(executor.threads());
  executor.for_each(predictors.x.cols(), 30 * static_cast<double>(cells), [&](Index j, int worker) {
    const auto rank_into = [&](auto* ranks) {
      return rank_column(predictors.x[j], rows_, predictors.levels[j], sorters[worker],
                         ranks + j * rows_);
    };
    summaries_[j] = narrow_ ? rank_into(narrow_.get()) : rank_into(wide_.get());
  });
}

}  // namespace honestfit::tree
