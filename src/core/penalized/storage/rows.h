// The rows of a problem, and what solutions predict for them.
#pragma once

#include "core/penalized/storage/predictors.h"

namespace honestfit::penalized {

/// The fold number of the fit to all rows.
constexpr Index kAllRows = -1;

/// For each of some solutions, the weighted sum of the deviances of rows with this total weight.
struct HeldOut {
  Vector deviances;
  double weight = 0;
};

/// Linear predictors without the offset: a row for each row scored, and a column for each solution
/// and response, the responses varying fastest.
using Links = Matrix<double>;

/// What it refers to must outlive it. Its methods are safe from any thread.
struct Rows {
  const Predictors& predictors;
  const Problem& problem;
  const Resamples& resamples;

  /// The training rows of a fold, or of `kAllRows`, and how many rows of data they are.
  Indices training(Index fold) const;
  Index observations(Index fold) const;

  Links links(const Indices& rows, const std::vector<Solution>& path) const;
  HeldOut held_out(const Resample& resample, const std::vector<Solution>& path) const;

  /// A fold's scores or, for `kAllRows`, the training deviances.
  HeldOut held_out(Index fold, const std::vector<Solution>& path) const;
};

}  // namespace honestfit::penalized
