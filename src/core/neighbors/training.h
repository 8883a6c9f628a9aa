// The training rows of a nearest-neighbour model, and the scaling that they imply.
#pragma once

#include "core/parallel/executor.h"

namespace honestfit::neighbors {

struct Training {
  Columns x;
  /// Numbers, or classes counted from 0.
  Vector y;
  Vector weights;
  /// 0 for numbers.
  int classes = 0;
  bool standardize = true;

  /// The values in one prediction.
  Index outputs() const { return classes > 0 ? classes : 1; }
};

/// What each column's differences are multiplied by: 0 for a constant, and otherwise 1 or the
/// inverse of its weighted standard deviation.
class Scaling {
 public:
  Scaling(const Training& training, const Indices& rows, Executor& executor);

  const Vector& scales() const { return scales_; }

  /// The scale of a column when one row is left out. The scaling must be that of all the rows.
  double without_row(Index column, int row) const;

 private:
  struct Spread {
    double weight = 0;
    /// The mean is shift + mean, kept apart so that it loses no digits.
    double shift = 0;
    double mean = 0;
    double squares = 0;
  };

  class Measurer;

  double scale_of(double squares, double weight) const;

  const Training& training_;
  std::vector<Spread> spreads_;
  Vector scales_;
};

/// Rows with the same predictors, as one point. Ties among them then cost nothing to search.
struct Points {
  /// A row of each point, and the point of each row given.
  Indices first_rows;
  Indices of_row;
};

Points merge_duplicates(const Columns& x, const Indices& rows, Executor& executor);

}  // namespace honestfit::neighbors
