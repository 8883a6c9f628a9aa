// Products of a sparse matrix with one vector, or with a vector in each lane for little more.
#pragma once

#include "core/linalg/lanes.h"

namespace honestfit {

/// The columns, or the rows, of a sparse matrix. It owns nothing.
template <class T>
struct SparseLines {
  const int* start;
  const int* index;
  const T* value;

  T dot(Index line, const T* dense) const {
    T even = 0;
    T odd = 0;
    Index k = start[line];
    const Index end = start[line + 1];
    for (; k + 2 <= end; k += 2) {
      even += value[k] * dense[index[k]];
      odd += value[k + 1] * dense[index[k + 1]];
    }
    return even + odd + (k < end ? value[k] * dense[index[k]] : 0);
  }
};

/// Lines whose lengths are multiples of this are fastest.
constexpr int kSparseUnroll = 4;

/// out[k] = the product of line `chosen[k]` with `dense`.
template <class T>
void gather(const SparseLines<T>& lines, const int* chosen, Index count, const Lanes<T>* dense,
            Lanes<T>* out);

/// dense += the sum over k of line `chosen[k]` times `scales[k]`.
template <class T>
void scatter(const SparseLines<T>& lines, const int* chosen, Index count, const Lanes<T>* scales,
             Lanes<T>* dense);

}  // namespace honestfit
