// The independent units of a regression: its rows, or its groups of rows.
#pragma once

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit::inference {

/// Whether some rows are all of a regression's, and if not, whether their overlaps are wanted.
enum class Share { whole, part, part_with_overlaps };

struct WhitenedRows {
  /// An orthonormal basis of the whitened design.
  Matrix<double> basis;
  Vector residuals;
  /// What a shift of its unit's linear predictor by 1 does to each row; or empty.
  Vector shifts;
  /// The independent unit that each row belongs to, from 0.
  Indices unit;
  /// By unit: how many identical units it stands for. Its rows already carry the root of that.
  Vector copies;
  /// The rows of data that these stand for.
  Index observations = 0;
  Share share = Share::whole;
};

/// Rows that are sorted by unit and orthogonal within each, so that CR2's matrix is diagonal.
struct Units {
  Matrix<double> basis;
  Vector residuals;
  Vector shifts;
  /// Unit g has the rows from start[g] up to start[g + 1].
  Indices start;
  Vector copies;
  /// By row, 1 / sqrt(1 - leverage) for one copy; 0 for a lonely row.
  Vector inflation;
  Indices lonely;
  /// By unit, 1 / sqrt(copies).
  Vector scales;

  Index count() const { return length(copies); }
  Index rows() const { return basis.rows(); }
  Index cols() const { return basis.cols(); }
};

Units orthogonal_units(WhitenedRows rows, Executor& executor);

/// The sum of left * right over each unit's rows, times the unit's scale.
void sum_by_unit(const Units& units, const double* left, const double* right, double* sums);

/// For each unit, the sum of its rows of the basis times their `weights`, times its scale.
Matrix<double> basis_by_unit(const Units& units, const double* weights);

}  // namespace honestfit::inference
