// The bias-reduced sandwich (HC2 for rows, CR2 for groups) with Bell and McCaffrey's degrees of
// freedom, for any model that is written as least squares on whitened rows.
#pragma once

#include "core/inference/units.h"

namespace honestfit::inference {

/// Under the working model the variance estimate is a quadratic form with a matrix M of units by
/// units, and the degrees of freedom are trace(M)^2 / ||M||^2. Its parts are sums over
/// the units.
struct Form {
  double trace = 0;
  /// The diagonal's part of ||M||^2, which is a lower bound, and an upper bound.
  double diagonal = 0;
  double bound = 0;
  /// What ||M||^2 has beside ||U'U||^2, where a unit's row of U is its rows of the basis,
  /// summed with the contrast's adjusted weights.
  double own = 0;
};

/// Each vector has an entry for each contrast.
struct Sandwich {
  Vector variance;
  Vector df;
  /// What `df` comes from: the forms and, for `Share::part_with_overlaps`, the upper triangle of
  /// each U'U.
  std::vector<Form> forms;
  std::vector<Matrix<double>> overlaps;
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

/// From the sums of the parts' results, for so many `units` in all. With no `overlaps`, the lower
/// bound.
Vector degrees_of_freedom(const std::vector<Form>& forms,
                          const std::vector<Matrix<double>>& overlaps, double units);

}  // namespace honestfit::inference
