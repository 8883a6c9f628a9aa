// Predictors as ranks. A split depends only on the order of a column's values, and ranks are small
// enough to stay in the cache and to share a sort key with an index.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>

#include "core/parallel/executor.h"
#include "core/tree/split.h"

namespace honestfit::tree {

constexpr int kNoMode = std::numeric_limits<int>::max();

constexpr int kNoTwin = -1;

struct ColumnSummary {
  int values;
  int mode;
};

/// Equal values share a rank, and ranks count up from 0 without gaps. A factor's are its codes.
///
/// Missing values have the rank 0, which for a factor is one more level. A column with an order and
/// missing values also has a *twin*, after the predictors' own columns, that ranks them last. The
/// cuts of the two are all the ways to part it, so no search needs to know of missing values.
class Ranks {
 public:
  Ranks(const Predictors& predictors, Executor& executor);

  /// Whether ranks have 16 bits, and not 32.
  bool are_narrow() const { return narrow_ != nullptr; }

  template <class Rank>
  const Rank* column(int column) const {
    if constexpr (sizeof(Rank) == 2) {
      return narrow_.get() + column * rows_;
    } else {
      return wide_.get() + column * rows_;
    }
  }

  /// Calls `use` with a pointer to the column's ranks, of whichever width they have.
  template <class Use>
  void read(int at, const Use& use) const {
    if (are_narrow()) {
      use(column<std::uint16_t>(at));
    } else {
      use(column<std::uint32_t>(at));
    }
  }

  /// The rank of a value that a large share of the rows have, or `kNoMode`.
  int mode(int column) const { return summaries_[column].mode; }

  /// How many distinct values the column has, or for a factor its levels.
  int values(int column) const { return summaries_[column].values; }

  /// As in `Predictors`.
  int levels(int column) const { return levels_[column]; }

  bool has_twins() const { return length(originals_) > length(twins_); }

  /// The twin of a predictor's column, or `kNoTwin`.
  int twin(int column) const { return twins_[column]; }

  /// Whether any of a node's rows lacks a value, in a predictor's column that has a twin.
  bool has_missing(Node node, int column) const {
    bool found = false;
    read(column, [&](const auto* ranks) {
      found = std::any_of(node.samples, node.samples + node.size,
                          [ranks](const Sample& sample) { return ranks[sample.row] == 0; });
    });
    return found;
  }

  /// The predictor's column that any column ranks.
  int original(int column) const { return originals_[column]; }

 private:
  Index rows_;
  Indices levels_;
  Indices twins_;
  Indices originals_;
  std::unique_ptr<std::uint16_t[]> narrow_;
  std::unique_ptr<std::uint32_t[]> wide_;
  std::vector<ColumnSummary> summaries_;
};

}  // namespace honestfit::tree
