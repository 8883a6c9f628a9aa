#include "core/tree/search/split_finder.h"

#include <numeric>
#include <type_traits>
#include <utility>

#include "core/tree/search/bucket_search.h"
#include "core/tree/search/count_search.h"
#include "core/tree/search/lane_search.h"
#include "core/tree/search/level_search.h"
#include "core/tree/search/mask_search.h"
#include "core/tree/search/sorted_search.h"

namespace honestfit::tree {
namespace {

constexpr Index kWorkPerCheckpoint = 1 << 20;

// Searches take columns in batches, between which an interrupt is answered.
int batch_size(Node node) {
  if (node.size > 1 << 19) return 1;
  return node.size > 256 ? 16 : 256;
}

template <class Own>
std::vector<std::unique_ptr<Search>> fast_searches(const Ranks& ranks, const Own& own, Index rows,
                                                   const GrowOptions& options) {
  const FastSearches& uses = options.fast_searches;
  const int min_leaf = options.min_leaf;
  std::vector<std::unique_ptr<Search>> all;
  if constexpr (std::is_same_v<Own, ClassCriterion>) {
    if (uses.count) all.push_back(std::make_unique<CountSearch>(ranks, own, min_leaf));
  }
  if (uses.mask) all.push_back(std::make_unique<MaskSearch<Own>>(ranks, own, min_leaf));
  if (uses.lane && rows < LaneSearch<Own>::kMaxRows) {
    all.push_back(std::make_unique<LaneSearch<Own>>(ranks, own, min_leaf));
  }
  if (uses.bucket) all.push_back(std::make_unique<BucketSearch<Own>>(ranks, own, min_leaf, rows));
  return all;
}

}  // namespace

SplitFinder::SplitFinder(const Predictors& predictors, const Ranks& ranks, const Outcome& outcome,
                         const GrowOptions& options, Executor& executor)
    : ranks_(ranks),
      executor_(executor),
      is_random_(options.mtry > 0),
      tries_(is_random_ ? options.mtry : static_cast<int>(predictors.x.cols())),
      room_(Index{tries_} * (ranks.has_twins() ? 2 : 1)),
      columns_(predictors.x.cols()),
      candidates_(kMaxSearches * room_) {
  const Index rows = predictors.x.rows;
  const SampleWeights weights(outcome.weights);
  if (outcome.classes == 0) {
    auto means = std::make_unique<MeanCriterion>(rows, weights);
    searches_ = fast_searches(ranks, *means, rows, options);
    adopt(std::move(means), options);
  } else {
    auto shares = std::make_unique<ClassCriterion>(rows, weights, outcome.classes, options.entropy);
    searches_ = fast_searches(ranks, *shares, rows, options);
    adopt(std::move(shares), options);
  }
}

template <class Own>
void SplitFinder::adopt(std::unique_ptr<Own> criterion, const GrowOptions& options) {
  searches_.push_back(std::make_unique<SortedSearch>(ranks_, *criterion, options.min_leaf));
  searches_.push_back(std::make_unique<LevelSearch<Own>>(ranks_, *criterion, options.min_leaf,
                                                         options.charge_levels, level_set_));
  criterion_ = std::move(criterion);
}

void SplitFinder::restart() { std::iota(columns_.begin(), columns_.end(), 0); }

// Draws the candidates, and lists each for its search. That search's place is a count of limits
// passed, because a branch on the kind of a drawn column cannot be predicted.
HONESTFIT_INLINE void SplitFinder::deal(Node node, RandomStream& random, int* counts) {
  int limits[kMaxFast];
  int most = 0;
  HONESTFIT_UNROLL for (int s = 0; s < kMaxFast; ++s) {
    if (most < kAnyValues) most = std::max(most, searches_[s]->most_values(node));
    limits[s] = most;
  }
  const int for_factors = static_cast<int>(searches_.size()) - 1;
  const int tries = tries_;
  const Index room = room_;
  const bool has_twins = ranks_.has_twins();
  for (int order = 0; order < tries; ++order) {
    if (is_random_) {
      std::swap(columns_[order], columns_[order + random.below(length(columns_) - order)]);
    }
    const int column = columns_[order];
    int place = 0;
    HONESTFIT_UNROLL for (const int limit : limits) place +=
        static_cast<int>(ranks_.values(column) > limit);
    place = std::max(place, for_factors * static_cast<int>(ranks_.levels(column) > 0));
    Candidate* listed = candidates_.data() + place * room;
    listed[counts[place]++] = {column, 2 * order};
    // Without a missing value in the node, a twin has only the same cuts.
    if (has_twins && ranks_.twin(column) != kNoTwin && ranks_.has_missing(node, column)) {
      listed[counts[place]++] = {ranks_.twin(column), 2 * order + 1};
    }
  }
}

Split SplitFinder::find(Node node, RandomStream& random) {
  int counts[kMaxSearches] = {};
  deal(node, random, counts);
  Split best;
  const int batch = batch_size(node);
  const Index work_per_column = Index{node.size} * criterion_->cell_size();
  HONESTFIT_UNROLL for (Index s = 0; s < kMaxSearches; ++s) {
    for (int i = 0; i < counts[s]; i += batch) {
      const int count = std::min(batch, counts[s] - i);
      searches_[s]->search(node, &candidates_[s * room_ + i], count, best);
      work_ += work_per_column * count;
      if (work_ >= kWorkPerCheckpoint) {
        work_ = 0;
        executor_.checkpoint();
      }
    }
  }
  return best;
}

}  // namespace honestfit::tree
