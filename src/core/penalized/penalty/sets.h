// Sets of columns, each with an orthonormal basis on one training set.
#pragma once

#include "core/penalized/penalty/training_columns.h"

namespace honestfit::penalized {

/// A set's coefficients b, in a solver's units, have the coordinates z = root' b, whose length is
/// the root mean square of the set's part of the links. Of all the b with the coordinates z, the
/// shortest is inverse z. Both matrices have a row for each column, and `rank` columns.
struct Basis {
  /// That of the intercept.
  Basis() = default;
  Basis(const StandardizedColumns& set, double factor);

  Index size() const { return length(columns); }

  Indices columns{Variables::kIntercept};
  /// By column, `VariableScale::slope`.
  Vector slopes{1};
  Index rank = 1;
  Vector root{1};
  Vector inverse{1};
  /// What multiplies the length of z in the penalty.
  double weight = 0;
  /// The square of how much `inverse` can magnify a rounding error.
  double growth = 1;
};

/// A set among a solver's variables. Its coordinates have the responses varying fastest.
struct PlacedSet {
  Index coordinates() const { return basis->rank * responses; }

  /// z, from the coefficients of all variables.
  void coordinates_of(const double* beta, double* z) const { project(basis->root, beta, z); }
  /// The pull on z, from that on all variables.
  void pull_of(const double* pull, double* out) const { project(basis->inverse, pull, out); }
  /// Sets its own coefficients among those of all variables.
  void expand(const double* z, double* beta) const;

  /// The violation of optimality that it is allowed.
  double allowed(const Tolerance& tolerance) const {
    return std::max(tolerance.relative, tolerance.floor * basis->growth);
  }

  const Basis* basis;
  int responses;
  /// By column of the basis, its variable for the first response.
  Indices variables;

 private:
  /// Past this size the vector kernels pay.
  static constexpr Index kLongSet = 16;

  void project_long(const Vector& matrix, const double* values, double* out) const;
  void project(const Vector& matrix, const double* values, double* out) const {
    const Index size = basis->size();
    if (size > kLongSet) return project_long(matrix, values, out);
    const double* column = matrix.data();
    for (Index c = 0; c < basis->rank; ++c, column += size) {
      for (int k = 0; k < responses; ++k) {
        double total = 0;
        for (Index i = 0; i < size; ++i) total += column[i] * values[variables[i] + k];
        *out++ = total;
      }
    }
  }
};

class Sets {
 public:
  /// `labels` gives each column's set, counting from 0. A set's columns share one penalty factor.
  Sets(const TrainingSet& training, const Vector& labels);

  /// Null for a column that cannot enter.
  const Basis* of(int column) const {
    return set_of_[column] < 0 ? nullptr : &bases_[set_of_[column]];
  }

  double largest_growth() const;

  /// The sets of these columns, each once, in the order in which they first appear.
  std::vector<const Basis*> touched_by(const Indices& columns) const;

  /// The sets among these variables, in the same order. Each must be there whole.
  std::vector<PlacedSet> place(const Variables& variables) const;

 private:
  Basis intercept_;
  std::vector<Basis> bases_;
  Indices set_of_;
  /// Scratch, by set and by column.
  mutable std::vector<char> is_seen_;
  mutable Indices position_;
};

/// Most sets are short, so these loops beat a call to the vector kernels.
inline double inner(Index count, const double* a, const double* b) {
  double total = 0;
  for (Index i = 0; i < count; ++i) total += a[i] * b[i];
  return total;
}

inline double norm(Index count, const double* a) { return std::sqrt(inner(count, a, a)); }

/// Overwrites a set's `pull` with the part that its penalty does not hold back at `z`, and returns
/// the length of that. Away from zero the penalty is owed its whole `strength` along z, and at zero
/// it holds any pull up to that.
inline double unmet_pull(Index count, const double* z, double strength, double* pull) {
  const double size = norm(count, z);
  const double* along = size > 0 ? z : pull;
  const double share = strength == 0 ? 0
                       : size > 0    ? strength / size
                                     : strength / std::max(norm(count, pull), strength);
  for (Index i = 0; i < count; ++i) pull[i] -= share * along[i];
  return norm(count, pull);
}

}  // namespace honestfit::penalized
