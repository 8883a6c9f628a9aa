// The bias-reduced sandwich (HC2 for rows, CR2 for groups) with Bell and McCaffrey's degrees of
// freedom, for any model that is written as least squares on whitened rows.
#pragma once

#include "core/inference/units.h"

namespace honestfit::inference {

/// Each vector has an entry for each contrast.
struct Sandwich {
  Vector variance;
  Vector df;
  /// The part of the model's own variance, over the dispersion, that lies along directions which
  /// one unit spans alone. No residual measures it, so `variance` leaves it out.
  Vector lonely;
  /// If the rows of a unit share as much noise as the residuals suggest: the mean of `variance`
  /// over the true variance, and its degrees of freedom. They are 1 and infinity if none is shared.
  Vector shared_bias;
  Vector shared_df;
  /// Units by contrasts, if asked for. Its cross-product is the contrasts' covariance.
  Matrix<double> scores;
};

/// A contrast's weights on the rows are the basis times its column of `directions`. Where the
/// degrees of freedom are dear and a lower bound is in the hundreds or nearly tight, it stands in.
Sandwich sandwich(WhitenedRows rows, const Matrix<double>& directions, bool with_scores,
                  Executor& executor);

}  // namespace honestfit::inference
