// The two vector kernels of the column search.
#pragma once

#include <cstdint>

#include "core/linalg/matrix.h"
#include "core/linalg/simd.h"

namespace honestfit::subset {

/// The kernels run past the end of their data: by less than this for a matrix's columns, and less
/// than twice this for the values to sort.
constexpr Index kPadding = 8;

/// out = in - v v' * scale, on the leading m by m block.
struct RankOne {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index m, const Matrix<double>& in, const double* v, double scale,
                                   Matrix<double>& out) {
    simd::Pack<double, Bytes> left;
    simd::Pack<double, Bytes> entries;
    for (Index j = 0; j < m; ++j) {
      const double right = v[j] * scale;
      const double* from = in.col(j);
      double* to = out.col(j);
      for (Index i = 0; i < m; i += simd::kLanes<double, Bytes>) {
        simd::load(left, v + i);
        simd::load(entries, from + i);
        entries -= left * right;
        simd::store(to + i, entries);
      }
    }
  }
};

/// Sorts values that are not negative by counting the smaller ones, which takes no branch. Their
/// last bits are first replaced by their positions, so that no two are equal.
struct SortByCounting {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index m, double* values, double* sorted) {
    using Whole = simd::Pack<std::int64_t, Bytes>;
    constexpr Index lanes = simd::kLanes<double, Bytes>;
    Whole positions;
    for (Index lane = 0; lane < lanes; ++lane) positions[lane] = lane;
    for (Index i = 0; i < m; i += lanes) {
      Whole bits;
      simd::load(bits, values + i);
      bits = (bits & ~std::int64_t{0xFFF}) | (positions + i);
      simd::store(values + i, bits);
    }
    for (Index i = 0; i < m; i += 2 * lanes) {
      simd::Pack<double, Bytes> own[2];
      simd::load(own, values + i);
      Whole smaller[2] = {};
      for (Index j = 0; j < m; ++j) {
        smaller[0] -= own[0] > values[j];
        smaller[1] -= own[1] > values[j];
      }
      std::int64_t places[2 * lanes];
      simd::store(places, smaller);
      for (Index k = 0; k < std::min(2 * lanes, m - i); ++k) sorted[places[k]] = values[i + k];
    }
  }
};

}  // namespace honestfit::subset
