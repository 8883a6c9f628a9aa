// A search on all the rows, and the same search again in each fold.
#pragma once

#include "core/subset/problem.h"

namespace honestfit::subset {

/// The path of each fold's training rows, and last that of all the rows. Throws WorkLimit.
std::vector<Path> search_folds(const Problem& problem, const Resamples& folds, Executor& executor);

/// Writes the linear predictors of held-out rows, fold after fold, with a column for each model of
/// the last path. A fold that has no model of that size uses its next smaller one.
void predict_held_out(const Problem& problem, const Resamples& folds,
                      const std::vector<Path>& paths, double* out, Executor& executor);

/// By fold, the held-out deviance of the same models, as `loss::HeldOutLoss` defines it.
std::vector<Vector> score_held_out(const Problem& problem, const Resamples& folds,
                                   const std::vector<Path>& paths, Executor& executor);

}  // namespace honestfit::subset
