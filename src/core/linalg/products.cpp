#include "core/linalg/products.h"

#include <algorithm>

#include "core/linalg/elementwise.h"
#include "core/linalg/tiles.h"

namespace honestfit {
namespace {

using simd::cross_tile;
using simd::kLanes;
using simd::Pack;
using simd::product_strip;
using simd::ProductBlock;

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

template <class T>
struct Product {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index rows, const ProductBlock<T>& whole, Index b_count) {
    constexpr int m = Bytes == 64 ? 4 : 3;
    // Few enough columns at once for the processor to prefetch each of them.
    const Index width = b_count < 4 ? 8 : 32;
    const Index depth = b_count < 4 ? 8192 : 768;
    for (Index first = 0; first < rows; first += depth) {
      const Index last = std::min(rows, first + depth);
      for (Index k = 0; k < whole.a_count; k += width) {
        ProductBlock<T> block = whole;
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
    product_strip<Bytes, 1, 1>(0, count, ProductBlock<double>{&x, 1, &scale, 0, y, 0});
  }
};

template <class T>
struct WeightedSums {
  template <int Bytes>
  HONESTFIT_INLINE static Sums run(Index count, const T* weights, const T* x) {
    constexpr Index lanes = kLanes<T, Bytes>;
    Pack<T, Bytes> first = {};
    Pack<T, Bytes> second = {};
    Index i = 0;
    for (; i + lanes <= count; i += lanes) {
      Pack<T, Bytes> weight;
      Pack<T, Bytes> value;
      simd::load(weight, weights + i);
      simd::load(value, x + i);
      first += weight * value;
      second += weight * value * value;
    }
    Sums sums{simd::sum<T, Bytes>(first), simd::sum<T, Bytes>(second)};
    for (; i < count; ++i) {
      sums.first += weights[i] * x[i];
      sums.second += weights[i] * x[i] * x[i];
    }
    return sums;
  }
};

template <class T>
struct Standardize {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index count, const double* x, double center, double factor,
                                   T* out) {
    constexpr Index lanes = kLanes<double, Bytes>;
    using Narrow = Pack<T, lanes * sizeof(T)>;
    Index i = 0;
    for (; i + lanes <= count; i += lanes) {
      Pack<double, Bytes> value;
      simd::load(value, x + i);
      const Narrow result = __builtin_convertvector((value - center) * factor, Narrow);
      simd::store(out + i, result);
    }
    for (; i < count; ++i) out[i] = static_cast<T>((x[i] - center) * factor);
  }
};

}  // namespace

template <class T>
Sums weighted_sums(Index count, const T* weights, const T* x) {
  return simd::dispatch<WeightedSums<T>>(count, weights, x);
}

template Sums weighted_sums(Index, const double*, const double*);
template Sums weighted_sums(Index, const float*, const float*);

template <class T>
void standardize(Index count, const double* x, double center, double factor, T* out) {
  simd::dispatch<Standardize<T>>(count, x, center, factor, out);
}

template void standardize(Index, const double*, double, double, double*);
template void standardize(Index, const double*, double, double, float*);

template <class T>
void multiply(Index count, const T* a, const T* b, T* out) {
  const auto times = [](auto& product, const auto& x, const auto& y)
                         HONESTFIT_LAMBDA { product = x * y; };
  simd::transform<64>(count, times, out, a, b);
}

template void multiply(Index, const double*, const double*, double*);
template void multiply(Index, const float*, const float*, float*);

template <class T>
void add_cross(Index rows, const T* const* a, Index a_count, const T* const* b, Index b_count,
               T* out, Index out_stride) {
  simd::dispatch<Cross<T>>(rows, a, a_count, b, b_count, out, out_stride);
}

template void add_cross(Index, const double* const*, Index, const double* const*, Index, double*,
                        Index);
template void add_cross(Index, const float* const*, Index, const float* const*, Index, float*,
                        Index);

template <class T>
void add_product(Index rows, const T* const* a, Index a_count, const T* b, Index b_stride,
                 Index b_count, T* out, Index out_stride) {
  const ProductBlock<T> whole{a, a_count, b, b_stride, out, out_stride};
  simd::dispatch<Product<T>>(rows, whole, b_count);
}

template void add_product(Index, const double* const*, Index, const double*, Index, Index, double*,
                          Index);
template void add_product(Index, const float* const*, Index, const float*, Index, Index, float*,
                          Index);

double dot(Index count, const double* a, const double* b) {
  return simd::dispatch<Dot>(count, a, b);
}

void add_scaled(Index count, double scale, const double* x, double* y) {
  simd::dispatch<AddScaled>(count, scale, x, y);
}

}  // namespace honestfit
