// One cache line of numbers, each from its own problem, so that several problems share every
// instruction and every trip to memory.
#pragma once

#include <array>

#include "core/linalg/elementwise.h"

namespace honestfit {

template <class T>
struct alignas(64) Lanes {
  static constexpr int kCount = 64 / sizeof(T);

  T& operator[](Index lane) { return values[lane]; }
  T operator[](Index lane) const { return values[lane]; }

  T values[kCount] = {};
};

/// Rows that are turned at once, within the nearest cache.
constexpr Index kLaneStretch = 64;

/// Row i of `count` columns that follow one another becomes out[i]. Other lanes get zero.
template <class T>
void interleave(Index rows, const T* columns, Index count, Lanes<T>* out) {
  for (Index first = 0; first < rows; first += kLaneStretch) {
    const Index last = std::min(rows, first + kLaneStretch);
    if (count < Lanes<T>::kCount) std::fill(out + first, out + last, Lanes<T>());
    for (Index k = 0; k < count; ++k) {
      for (Index i = first; i < last; ++i) out[i][k] = columns[i + k * rows];
    }
  }
}

/// The reverse of `interleave()`.
template <class T>
void deinterleave(Index rows, const Lanes<T>* lanes, Index count, T* columns) {
  for (Index first = 0; first < rows; first += kLaneStretch) {
    const Index last = std::min(rows, first + kLaneStretch);
    for (Index k = 0; k < count; ++k) {
      for (Index i = first; i < last; ++i) columns[i + k * rows] = lanes[i][k];
    }
  }
}

namespace simd {

/// Views the lanes from `first` on as one pack.
template <class T, int Bytes>
struct Part {
  using V = Pack<T, Bytes>;

  HONESTFIT_INLINE V& operator()(Lanes<T>& lanes) const {
    return *reinterpret_cast<V*>(lanes.values + first);
  }
  HONESTFIT_INLINE const V& operator()(const Lanes<T>& lanes) const {
    return *reinterpret_cast<const V*>(lanes.values + first);
  }

  int first;
};

template <class T, int Totals>
struct Sweep {
  template <int Bytes, class Function>
  HONESTFIT_INLINE static void run(Index count, const Function& function, Lanes<T>* out) {
    constexpr int parts = 64 / Bytes;
    const Function local = function;
    Pack<T, Bytes> totals[parts][Totals] = {};
    for (Index i = 0; i < count; ++i) {
      HONESTFIT_UNROLL for (int k = 0; k < parts; ++k) {
        local(i, Part<T, Bytes>{k * kLanes<T, Bytes>}, totals[k]);
      }
    }
    HONESTFIT_UNROLL for (int k = 0; k < parts; ++k) {
      HONESTFIT_UNROLL for (int t = 0; t < Totals; ++t) {
        Part<T, Bytes>{k * kLanes<T, Bytes>}(out[t]) = totals[k][t];
      }
    }
  }
};

/// Calls `function(i, part, totals)` for each i below `count` and each part of the lanes, and
/// returns the totals, which start at zero.
template <class T, int Totals = 1, class Function>
std::array<Lanes<T>, Totals> sweep(Index count, const Function& function) {
  std::array<Lanes<T>, Totals> totals;
  dispatch<Sweep<T, Totals>>(count, function, totals.data());
  return totals;
}

}  // namespace simd
}  // namespace honestfit
