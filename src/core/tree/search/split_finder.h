// Draws a node's candidate columns, and gives each to the first search that takes it. The searches
// agree on every score, so the choice among them never changes the split.
#pragma once

#include <memory>

#include "core/tree/grower.h"
#include "core/tree/search/search.h"

namespace honestfit::tree {

class SplitFinder {
 public:
  /// Chooses the criterion for `outcome`, and its searches.
  SplitFinder(const Predictors& predictors, const Ranks& ranks, const Outcome& outcome,
              const GrowOptions& options, Executor& executor);

  Criterion& criterion() { return *criterion_; }

  /// Forgets the draws so far, which a new tree must not depend on.
  void restart();

  /// The criterion has been prepared for `node`.
  Split find(Node node, RandomStream& random);

  /// The rest of the last split found, if it is on a factor.
  LevelSet& level_set() { return level_set_; }

 private:
  static constexpr int kMaxFast = 4;
  static constexpr int kMaxSearches = kMaxFast + 2;

  // Takes a criterion, and adds the two searches that need only its contract.
  template <class Own>
  void adopt(std::unique_ptr<Own> criterion, const GrowOptions& options);

  void deal(Node node, RandomStream& random, int* counts);

  const Ranks& ranks_;
  Executor& executor_;
  bool is_random_;
  int tries_;
  // The most candidates that those can be, with their twins.
  Index room_;
  Indices columns_;
  std::unique_ptr<Criterion> criterion_;
  // The quickest first. The last but one takes any column with an order, and the last the factors.
  std::vector<std::unique_ptr<Search>> searches_;
  // Room for all the candidates, for each search.
  std::vector<Candidate> candidates_;
  LevelSet level_set_;
  Index work_ = 0;
};

}  // namespace honestfit::tree
