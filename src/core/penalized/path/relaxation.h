// The relaxed lasso: blends of each solution with the unpenalised refit of its columns.
#pragma once

#include "core/penalized/path/scorer.h"

namespace honestfit::penalized {

/// One gamma's blends, at those first lambdas of a path where every training set has a refit.
struct RelaxedPath {
  /// On all rows.
  std::vector<Solution> solutions;
  /// By fold, as for the path itself. The links are there only if they were asked for.
  std::vector<Vector> held_out;
  std::vector<Links> links;
};

/// A training set's refits end at the first that would interpolate its rows, or whose likelihood
/// has no maximum.
class Relaxation {
 public:
  /// The arguments must outlive it.
  Relaxation(const Engine& engine, const Problem& problem, bool wants_links);

  /// Refits and scores the next solutions of one training set. All rows go first, and then the
  /// folds may be on different threads.
  void extend(Index fold, const NullFit& null, const std::vector<Solution>& stretch);

  /// A path for each of the problem's gammas, of at most `count` lambdas.
  std::vector<RelaxedPath> finish(Index count);

 private:
  /// What one training set has so far.
  struct Progress {
    Index count = 0;
    bool has_ended = false;
    /// By gamma: the deviances, and the links one column after another.
    std::vector<Vector> deviances;
    std::vector<Vector> links;
  };

  std::vector<Solution> refit(Index fold, const NullFit& null, const Solution* stretch,
                              Index count) const;

  const Engine& engine_;
  const Problem& problem_;
  bool wants_links_;
  /// That of all rows, and then each fold's.
  std::vector<Progress> progress_;
  /// By gamma, on all rows.
  std::vector<std::vector<Solution>> blends_;
};

}  // namespace honestfit::penalized
