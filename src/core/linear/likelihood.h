// Newton's method for any loss. Deviances and information are those of weights that sum to 1.
#pragma once

#include "core/linalg/matrix.h"
#include "core/loss/loss.h"
#include "core/parallel/executor.h"

namespace honestfit::linear {

/// A model and what it predicts. Each vector holds one run of values for each linear predictor.
struct Estimate {
  Vector coefficients;
  /// It lacks the offset.
  Vector link;
  Vector means;
  Vector residual;
  double deviance = 0;
  bool converged = false;
  /// The likelihood has no maximum: it only levels off as some coefficients grow without bound.
  bool separated = false;
};

/// An estimate, and the information there.
struct Expansion {
  Estimate estimate;
  Matrix<double> information;
};

Estimate evaluate(const Columns& x, const loss::Loss& loss, Vector coefficients,
                  Executor& executor);

/// Fills in an estimate from its coefficients, in the memory that it has.
void evaluate(const Columns& x, const loss::Loss& loss, Estimate& estimate, Executor& executor);

/// The Fisher information at the given means. Only its upper triangle is to be read.
Matrix<double> information(const Columns& x, const loss::Loss& loss, const Vector& means,
                           Executor& executor);

/// The columns of `x` must be linearly independent, and not nearly otherwise. `estimate` is the
/// start, from `evaluate()`. `last`, if given, receives the point that the last step started from.
Estimate maximize_likelihood(const Columns& x, const loss::Loss& loss, Estimate estimate,
                             Executor& executor, Expansion* last = nullptr);

/// The model of the offset and an intercept, or of the offset alone.
Estimate fit_null_model(const loss::Loss& loss, bool intercept, Executor& executor);

}  // namespace honestfit::linear
