// Draws a node's candidate columns, and gives each to the search that is quickest for it. The
// searches agree on every score, so the choice among them never changes the split.
#pragma once

#include <numeric>
#include <type_traits>
#include <utility>

#include "core/tree/bucket_search.h"
#include "core/tree/count_search.h"
#include "core/tree/grower.h"
#include "core/tree/lane_search.h"
#include "core/tree/level_search.h"
#include "core/tree/mask_search.h"
#include "core/tree/pair_search.h"

namespace honestfit::tree {

template <class Criterion>
class SplitFinder {
 public:
  SplitFinder(const Predictors& predictors, const Ranks& ranks, Criterion& criterion,
              const GrowOptions& options, Executor& executor)
      : ranks_(ranks),
        criterion_(criterion),
        executor_(executor),
        is_random_(options.mtry > 0),
        tries_(is_random_ ? options.mtry : static_cast<int>(predictors.x.cols())),
        largest_for_lanes_(predictors.x.rows < Lanes::kMaxRows ? Lanes::kMaxSize : 0),
        lanes_(ranks, criterion, options.min_leaf),
        buckets_(ranks, criterion, options.min_leaf, predictors.x.rows),
        masks_(ranks, criterion, options.min_leaf),
        levels_(ranks, criterion, options.min_leaf, options.charge_levels),
        own_(ranks, criterion, options.min_leaf),
        columns_(predictors.x.cols()),
        kinds_(predictors.x.cols(), kOrdered) {
    for (int column = 0; column < length(kinds_); ++column) {
      if (ranks.values(column) <= MaskSearch<Criterion>::kMaxValues) kinds_[column] = kFewValues;
      if (ranks.levels(column) > 0) kinds_[column] = kFactor;
    }
    for (std::vector<Candidate>& candidates : candidates_) candidates.resize(tries_);
  }

  /// Forgets the draws so far, which a new tree must not depend on.
  void restart() { std::iota(columns_.begin(), columns_.end(), 0); }

  /// The criterion has been prepared for `node`.
  Split find(Node node, RandomStream& random) {
    if constexpr (!kHasClasses) {
      if (own_.suits(node) && tries_ > 0) return find_by_pairs(node, random);
    }
    return find_by_kind(node, random);
  }

  /// The rest of the last split found, if it is on a factor.
  LevelSet& level_set() { return levels_.best_set(); }

 private:
  using Lanes = LaneSearch<Criterion>;

  static constexpr bool kHasClasses = std::is_same_v<Criterion, ClassCriterion>;
  static constexpr Index kWorkPerCheckpoint = 1 << 20;

  // Which search a column needs. Whether it is counted depends on the node.
  enum Kind : std::uint8_t { kOrdered, kFewValues, kFactor, kCounted, kKinds };

  Candidate draw(int order, RandomStream& random) {
    if (is_random_) {
      std::swap(columns_[order], columns_[order + random.below(length(columns_) - order)]);
    }
    return {columns_[order], order};
  }

  Split find_by_pairs(Node node, RandomStream& random) {
    Candidate* candidates = candidates_[0].data();
    for (int i = 0; i < tries_; ++i) candidates[i] = draw(i, random);
    count_work(Index{node.size} * tries_);
    return own_.search(node, candidates, tries_, levels_);
  }

  Split find_by_kind(Node node, RandomStream& random) {
    int most_counted = 0;
    if constexpr (kHasClasses) most_counted = own_.most_values(node);
    // A table, because a branch on the kind of a drawn column cannot be predicted.
    const Kind few_values = criterion_.cell_size() <= kMaxMasked ? kFewValues : kOrdered;
    const Kind searches[2][kCounted] = {{kOrdered, few_values, kFactor},
                                        {kCounted, kCounted, kFactor}};
    int counts[kKinds] = {};
    for (int i = 0; i < tries_; ++i) {
      const Candidate candidate = draw(i, random);
      const bool can_count = kHasClasses && ranks_.values(candidate.column) <= most_counted;
      const Kind kind = searches[static_cast<int>(can_count)][kinds_[candidate.column]];
      candidates_[kind][counts[kind]++] = candidate;
    }

    Split best;
    // Searches take columns in batches, between which an interrupt is answered.
    const auto run = [&](auto& search, Kind kind, int most) {
      const int batch = node.size > kWorkPerCheckpoint ? 1 : most;
      for (int i = 0; i < counts[kind]; i += batch) {
        const int count = std::min(batch, counts[kind] - i);
        search.search(node, candidates_[kind].data() + i, count, best);
        count_work(Index{node.size} * count);
      }
    };
    if constexpr (kHasClasses) run(own_, kCounted, 256);
    if (node.size <= largest_for_lanes_) {
      run(lanes_, kOrdered, 256);
    } else {
      run(buckets_, kOrdered, BucketSearch<Criterion>::kBatch);
    }
    run(masks_, kFewValues, 16);
    run(levels_, kFactor, 16);
    return best;
  }

  void count_work(Index visits) {
    work_ += visits * criterion_.cell_size();
    if (work_ < kWorkPerCheckpoint) return;
    work_ = 0;
    executor_.checkpoint();
  }

  const Ranks& ranks_;
  const Criterion& criterion_;
  Executor& executor_;
  bool is_random_;
  int tries_;
  int largest_for_lanes_;
  Lanes lanes_;
  BucketSearch<Criterion> buckets_;
  MaskSearch<Criterion> masks_;
  LevelSearch<Criterion> levels_;
  // The search that only this criterion has.
  std::conditional_t<kHasClasses, CountSearch, PairSearch> own_;
  Indices columns_;
  std::vector<Kind> kinds_;
  std::vector<Candidate> candidates_[kKinds];
  Index work_ = 0;
};

}  // namespace honestfit::tree
