// How CR2 behaves if the rows of a group share noise. It is unbiased, and its degrees of freedom
// are right, for independent rows. With many columns for the groups, shared noise makes it too
// small and more variable. The working model here is Imbens and Kolesar's: a random shift for each
// group.
#pragma once

#include <utility>

#include "core/inference/units.h"

namespace honestfit::inference {

/// What is lost when rows are rotated and compressed.
struct Totals {
  Index rows = 0;
  double squared_residuals = 0;
  /// By unit, the sums of the shifts' squares and of their products with the residuals.
  Vector squared_shifts;
  Vector shifted_residuals;
};

Totals total_rows(const WhitenedRows& rows);

class SharedNoise {
 public:
  /// Estimates the shifts' variance by moments. It is taken as zero where the groups are so many
  /// that it could not matter, or that `contrasts` calls of `bias_and_df()` would take minutes.
  SharedNoise(const Units& units, const Totals& totals, Index contrasts);

  /// For a contrast with these adjusted `weights`: the mean of its estimated variance over the true
  /// one, and its degrees of freedom.
  std::pair<double, double> bias_and_df(const double* weights) const;

 private:
  const Units& units_;
  Matrix<double> shifted_basis_;
  // The shifts' variance over the rows' own.
  double ratio_ = 0;
};

}  // namespace honestfit::inference
