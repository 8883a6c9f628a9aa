// Firth's estimate for classes or counts: the maximum of the log-likelihood plus half the log of
// the information's determinant. It is finite even where the predictors separate the outcome.
#pragma once

#include "core/linear/centred_design.h"

namespace honestfit::inference {

struct FirthProblem {
  /// Linearly independent columns, whose row scales are the roots of the weights.
  linear::CentredDesign design;
  /// For each linear predictor: the counts, or the share of each row that is in its class. The
  /// first class has none.
  Columns y;
  Vector offset;
  bool counts = false;
};

struct FirthEstimate {
  /// Of the centred columns, for each linear predictor in turn.
  Vector coefficients;
  /// The upper triangular B for which BB' is the inverse of the information.
  Matrix<double> root;
  bool converged = false;
};

FirthEstimate maximize_firth(const FirthProblem& problem, Vector start, Executor& executor);

}  // namespace honestfit::inference
