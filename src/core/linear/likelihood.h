// Newton's method for logistic, multinomial and Poisson regression.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit::linear {

struct Response {
  Family family = Family::gaussian;
  /// Linear predictors per row: one, or one for each class but the first.
  Index links = 1;
  /// Numbers, or classes counted from 0.
  Vector y;
  Vector weights;
  /// Zeros if there is none.
  Vector offset;

  Index rows() const { return length(y); }
  Response select(const Indices& rows) const;
};

/// A model and what it predicts. Each vector holds one run of values for each linear predictor.
struct Estimate {
  Vector coefficients;
  Vector link;
  Vector mean;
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

Estimate evaluate(const Columns& x, const Response& response, Vector coefficients,
                  Executor& executor);

/// By row, the weight times the size of the covariance of outcomes a and b, which is negative where
/// they differ.
Vector covariances(const Response& response, const Vector& mean, Index a, Index b);

/// The Fisher information at the given means. Only its upper triangle is to be read.
Matrix<double> information(const Columns& x, const Response& response, const Vector& mean,
                           Executor& executor);

/// The columns of `x` must be linearly independent, and not nearly otherwise. `estimate` is the
/// start, from `evaluate()`. `last`, if given, receives the point that the last step started from.
Estimate maximize_likelihood(const Columns& x, const Response& response, Estimate estimate,
                             Executor& executor, Expansion* last = nullptr);

/// The model of the offset and an intercept, or of the offset alone.
Estimate fit_null_model(const Response& response, bool intercept, Executor& executor);

}  // namespace honestfit::linear
