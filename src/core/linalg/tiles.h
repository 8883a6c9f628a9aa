// Register tiles, for use inside kernels.
#pragma once

#include <algorithm>
#include <type_traits>

#include "core/linalg/simd.h"
#include "core/types.h"

namespace honestfit::simd {

template <class T>
inline constexpr T kLastOnes[32] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

// A tile of M by N dot products whose running sums stay in registers.
template <class T, int Bytes, int M, int N>
HONESTFIT_INLINE void cross_tile(Index first, Index last, const T* const* a, const T* const* b,
                                 T* out, Index out_stride) {
  constexpr int lanes = kLanes<T, Bytes>;
  Pack<T, Bytes> sums[M][N];
  HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) sums[i][j] = Pack<T, Bytes>{};
  }
  Index row = first;
  for (; row + lanes <= last; row += lanes) {
    Pack<T, Bytes> right[N];
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) load(right[j], b[j] + row);
    HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
      Pack<T, Bytes> left;
      load(left, a[i] + row);
      HONESTFIT_UNROLL for (int j = 0; j < N; ++j) sums[i][j] += left * right[j];
    }
  }
  // The last rows end a pack that overlaps the one before, and a mask hides the overlap.
  if (row < last && last - first >= lanes) {
    Pack<T, Bytes> mask;
    load(mask, kLastOnes<T> + 16 - lanes + (last - row));
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
      Pack<T, Bytes> right;
      load(right, b[j] + last - lanes);
      right *= mask;
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
        Pack<T, Bytes> left;
        load(left, a[i] + last - lanes);
        sums[i][j] += left * right;
      }
    }
    row = last;
  }
  T totals[M][N];
  HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) totals[i][j] = sum<T, Bytes>(sums[i][j]);
  }
  for (; row < last; ++row) {
    HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
      HONESTFIT_UNROLL for (int j = 0; j < N; ++j) totals[i][j] += a[i][row] * b[j][row];
    }
  }
  HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
    HONESTFIT_UNROLL for (int i = 0; i < M; ++i) out[i + j * out_stride] += totals[i][j];
  }
}

/// out += AB, with A as pointers to its columns.
template <class T>
struct ProductBlock {
  const T* const* a;
  Index a_count;
  const T* b;
  Index b_stride;
  T* out;
  Index out_stride;
};

// GCC stops fusing products with their sum in a loop that has only one sum, if it can see that.
// Equal rows would then differ in their last bit by where they stand, and no longer tie.
template <class V>
HONESTFIT_INLINE void keep_fused([[maybe_unused]] V& sum) {
#if defined(HONESTFIT_WIDE_VECTORS) && !defined(__clang__)
  asm("" : "+x"(sum));
#endif
}

// Rows `row` on of N output columns, M packs at a time and then in ever smaller pieces.
template <int Bytes, int M, int N, class T>
HONESTFIT_INLINE void product_strip(Index row, Index rows, const ProductBlock<T>& block) {
  constexpr Index lanes = kLanes<T, Bytes>;
  using V = std::conditional_t<lanes == 1, T, Pack<T, Bytes>>;
  for (; row + M * lanes <= rows; row += M * lanes) {
    V sums[M][N];
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
        load(sums[i][j], block.out + j * block.out_stride + row + i * lanes);
      }
    }
    for (Index k = 0; k < block.a_count; ++k) {
      V left[M];
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) load(left[i], block.a[k] + row + i * lanes);
      HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
        const T right = block.b[k + j * block.b_stride];
        HONESTFIT_UNROLL for (int i = 0; i < M; ++i) sums[i][j] += left[i] * right;
      }
      if constexpr (M * N == 1) keep_fused(sums[0][0]);
    }
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
        store(block.out + j * block.out_stride + row + i * lanes, sums[i][j]);
      }
    }
  }
  if constexpr (M > 1) {
    product_strip<Bytes, 1, N>(row, rows, block);
  } else if constexpr (lanes > 1) {
    product_strip<Bytes / 2, 1, N>(row, rows, block);
  }
}

}  // namespace honestfit::simd
