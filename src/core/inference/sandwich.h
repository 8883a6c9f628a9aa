// The bias-reduced sandwich (HC2 for rows, CR2 for groups) with Bell and McCaffrey's degrees of
// freedom, for any model that is written as least squares on whitened rows.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit::inference {

struct WhitenedRows {
  /// An orthonormal basis of the whitened design.
  Matrix<double> basis;
  Vector residuals;
  /// The independent unit that each row belongs to, from 0.
  Indices unit;
  /// By unit: how many identical units it stands for. Its rows already carry the root of that.
  Vector copies;
};

/// Each vector has an entry for each contrast.
struct Sandwich {
  Vector variance;
  Vector df;
  /// The part of the model's own variance, over the dispersion, that lies along directions which
  /// one unit spans alone. No residual measures it, so `variance` leaves it out.
  Vector lonely;
  /// Units by contrasts, if asked for. Its cross-product is the contrasts' covariance.
  Matrix<double> scores;
};

/// A contrast's weights on the rows are the basis times its column of `directions`. Where the
/// degrees of freedom are dear and a lower bound is in the hundreds or nearly tight, it stands in.
Sandwich sandwich(WhitenedRows rows, const Matrix<double>& directions, bool with_scores,
                  Executor& executor);

}  // namespace honestfit::inference
