// What a penalty may ask about the columns of its training set.
#pragma once

#include "core/penalized/engines/engine.h"

namespace honestfit::penalized {

/// Some columns as the solvers see them, without those that cannot enter.
struct StandardizedColumns {
  Indices columns;
  std::vector<VariableScale> scales;
  /// Their weighted mean products, one column after another.
  Vector products;
};

class TrainingColumns {
 public:
  explicit TrainingColumns(const TrainingSet& training);
  TrainingColumns(const TrainingColumns&) = delete;
  TrainingColumns& operator=(const TrainingColumns&) = delete;

  StandardizedColumns standardize(const Indices& columns);

 private:
  const Problem& problem_;
  /// The training set's moments if the engine has them, or else its rows.
  std::optional<Moments> moments_;
  Indices rows_;
  Vector weights_;
  std::unique_ptr<Block> block_;
};

}  // namespace honestfit::penalized
