// A symmetric tridiagonal matrix plus a multiple of the identity, as LDL'.
#pragma once

#include "core/types.h"

namespace honestfit {

struct ShiftedTridiagonal {
  /// Entry j of `beside` joins j to j - 1.
  ShiftedTridiagonal(const Vector& diagonal, const Vector& beside, double shift)
      : ratios(diagonal.size()), inverse_pivots(diagonal.size()) {
    for (Index j = 0; j < length(diagonal); ++j) {
      ratios[j] = j > 0 ? beside[j] * inverse_pivots[j - 1] : 0;
      inverse_pivots[j] = 1 / (diagonal[j] + shift - ratios[j] * beside[j]);
    }
  }

  /// Overwrites `right` with the solution.
  void solve(Vector& right) const {
    const Index size = length(ratios);
    for (Index j = 1; j < size; ++j) right[j] -= ratios[j] * right[j - 1];
    for (Index j = size - 1; j >= 0; --j) {
      right[j] = right[j] * inverse_pivots[j] - (j + 1 < size ? ratios[j + 1] * right[j + 1] : 0);
    }
  }

  /// What lies just below the diagonal of L, and the inverse of D.
  Vector ratios;
  Vector inverse_pivots;
};

}  // namespace honestfit
