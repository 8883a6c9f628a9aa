#include "core/linalg/products.h"

#include <algorithm>

#include "core/linalg/simd.h"

namespace honestfit {
namespace {

using simd::kLanes;
using simd::Pack;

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
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) simd::load(right[j], b[j] + row);
    HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
      Pack<T, Bytes> left;
      simd::load(left, a[i] + row);
      HONESTFIT_UNROLL for (int j = 0; j < N; ++j) sums[i][j] += left * right[j];
    }
  }
  T totals[M][N];
  HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) totals[i][j] = simd::sum<T, Bytes>(sums[i][j]);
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

// M columns of A against every column of B, N at a time and then fewer.
template <class T, int Bytes, int M, int N>
HONESTFIT_INLINE void cross_strip(Index first, Index last, const T* const* a, const T* const* b,
                                  Index b_count, T* out, Index out_stride) {
  Index j = 0;
  for (; j + N <= b_count; j += N) {
    cross_tile<T, Bytes, M, N>(first, last, a, b + j, out + j * out_stride, out_stride);
  }
  if constexpr (N > 1) {
    cross_strip<T, Bytes, M, N / 2>(first, last, a, b + j, b_count - j, out + j * out_stride,
                                    out_stride);
  }
}

template <class T>
struct Cross {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index rows, const T* const* a, Index a_count, const T* const* b,
                                   Index b_count, T* out, Index out_stride) {
    // AVX-512 has 32 registers and the others 16.
    constexpr int n = Bytes == 64 ? 4 : 3;
    constexpr int m = Bytes == 64 ? 6 : 4;
    // A block of B, `depth` rows by `width` columns, stays in the second-level cache.
    constexpr Index width = 96;
    const Index depth = (b_count < n ? 65536 : 4096) / static_cast<Index>(sizeof(T));
    for (Index first = 0; first < rows; first += depth) {
      const Index last = std::min(rows, first + depth);
      for (Index j = 0; j < b_count; j += width) {
        const Index count = std::min(width, b_count - j);
        T* const block = out + j * out_stride;
        Index i = 0;
        for (; i + m <= a_count; i += m) {
          cross_strip<T, Bytes, m, n>(first, last, a + i, b + j, count, block + i, out_stride);
        }
        for (; i + 2 <= a_count; i += 2) {
          cross_strip<T, Bytes, 2, n>(first, last, a + i, b + j, count, block + i, out_stride);
        }
        if (i < a_count) {
          cross_strip<T, Bytes, 1, n>(first, last, a + i, b + j, count, block + i, out_stride);
        }
      }
    }
  }
};

struct ProductBlock {
  const double* const* a;
  Index a_count;
  const double* b;
  Index b_stride;
  double* out;
  Index out_stride;
};

// Rows `row` on of N output columns, M packs at a time and then in ever smaller pieces.
template <int Bytes, int M, int N>
HONESTFIT_INLINE void product_strip(Index row, Index rows, const ProductBlock& block) {
  constexpr Index lanes = kLanes<double, Bytes>;
  using V = std::conditional_t<lanes == 1, double, Pack<double, std::max(Bytes, 16)>>;
  for (; row + M * lanes <= rows; row += M * lanes) {
    V sums[M][N];
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
        simd::load(sums[i][j], block.out + j * block.out_stride + row + i * lanes);
      }
    }
    for (Index k = 0; k < block.a_count; ++k) {
      V left[M];
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) simd::load(left[i], block.a[k] + row + i * lanes);
      HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
        const double right = block.b[k + j * block.b_stride];
        HONESTFIT_UNROLL for (int i = 0; i < M; ++i) sums[i][j] += left[i] * right;
      }
    }
    HONESTFIT_UNROLL for (int j = 0; j < N; ++j) {
      HONESTFIT_UNROLL for (int i = 0; i < M; ++i) {
        simd::store(block.out + j * block.out_stride + row + i * lanes, sums[i][j]);
      }
    }
  }
  if constexpr (M > 1) {
    product_strip<Bytes, 1, N>(row, rows, block);
  } else if constexpr (lanes > 1) {
    product_strip<Bytes / 2, 1, N>(row, rows, block);
  }
}

struct Product {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index rows, const ProductBlock& whole, Index b_count) {
    constexpr int m = Bytes == 64 ? 4 : 3;
    // Few enough columns at once for the processor to prefetch each of them.
    const Index width = b_count < 4 ? 8 : 32;
    const Index depth = b_count < 4 ? 8192 : 768;
    for (Index first = 0; first < rows; first += depth) {
      const Index last = std::min(rows, first + depth);
      for (Index k = 0; k < whole.a_count; k += width) {
        ProductBlock block = whole;
        block.a += k;
        block.b += k;
        block.a_count = std::min(width, whole.a_count - k);
        for (Index left = b_count; left > 0;) {
          const Index taken = left >= 4 ? 4 : 1;
          if (taken == 4) {
            product_strip<Bytes, m, 4>(first, last, block);
          } else {
            product_strip<Bytes, 4, 1>(first, last, block);
          }
          left -= taken;
          if (left == 0) break;
          block.b += taken * block.b_stride;
          block.out += taken * block.out_stride;
        }
      }
    }
  }
};

struct Dot {
  template <int Bytes>
  HONESTFIT_INLINE static double run(Index count, const double* a, const double* b) {
    constexpr Index lanes = kLanes<double, Bytes>;
    Pack<double, Bytes> sums[4] = {};
    Index i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
      HONESTFIT_UNROLL for (int k = 0; k < 4; ++k) {
        Pack<double, Bytes> left;
        Pack<double, Bytes> right;
        simd::load(left, a + i + k * lanes);
        simd::load(right, b + i + k * lanes);
        sums[k] += left * right;
      }
    }
    const Pack<double, Bytes> all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double total = simd::sum<double, Bytes>(all);
    cross_tile<double, Bytes, 1, 1>(i, count, &a, &b, &total, 0);
    return total;
  }
};

struct AddScaled {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index count, double scale, const double* x, double* y) {
    product_strip<Bytes, 1, 1>(0, count, ProductBlock{&x, 1, &scale, 0, y, 0});
  }
};

}  // namespace

template <class T>
void add_cross(Index rows, const T* const* a, Index a_count, const T* const* b, Index b_count,
               T* out, Index out_stride) {
  simd::dispatch<Cross<T>>(rows, a, a_count, b, b_count, out, out_stride);
}

template void add_cross(Index, const double* const*, Index, const double* const*, Index, double*,
                        Index);
template void add_cross(Index, const float* const*, Index, const float* const*, Index, float*,
                        Index);

void add_product(Index rows, const double* const* a, Index a_count, const double* b,
                 Index b_stride, Index b_count, double* out, Index out_stride) {
  simd::dispatch<Product>(rows, ProductBlock{a, a_count, b, b_stride, out, out_stride}, b_count);
}

double dot(Index count, const double* a, const double* b) {
  return simd::dispatch<Dot>(count, a, b);
}

void add_scaled(Index count, double scale, const double* x, double* y) {
  simd::dispatch<AddScaled>(count, scale, x, y);
}

}  // namespace honestfit
