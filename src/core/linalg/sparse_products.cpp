#include "core/linalg/sparse_products.h"

namespace honestfit {
namespace {

template <class T>
struct Gather {
  template <int Bytes>
  HONESTFIT_INLINE static void run(SparseLines<T> lines, const int* chosen, Index count,
                                   const Lanes<T>* dense, Lanes<T>* out) {
    constexpr int parts = 64 / Bytes;
    constexpr int chains = std::max(kSparseUnroll / parts, 2);
    const auto part = [](int p) { return simd::Part<T, Bytes>{p * simd::kLanes<T, Bytes>}; };
    for (Index line = 0; line < count; ++line) {
      simd::Pack<T, Bytes> sums[chains][parts] = {};
      const auto add = [&](Index k, int chain) HONESTFIT_LAMBDA {
        HONESTFIT_UNROLL for (int p = 0; p < parts; ++p) {
          sums[chain][p] += lines.value[k] * part(p)(dense[lines.index[k]]);
        }
      };
      Index k = lines.start[chosen[line]];
      const Index end = lines.start[chosen[line] + 1];
      for (; k + kSparseUnroll <= end; k += kSparseUnroll) {
        HONESTFIT_UNROLL for (int u = 0; u < kSparseUnroll; ++u) add(k + u, u % chains);
      }
      for (; k < end; ++k) add(k, 0);
      HONESTFIT_UNROLL for (int p = 0; p < parts; ++p) {
        HONESTFIT_UNROLL for (int c = 1; c < chains; ++c) sums[0][p] += sums[c][p];
        part(p)(out[line]) = sums[0][p];
      }
    }
  }
};

template <class T>
struct Scatter {
  template <int Bytes>
  HONESTFIT_INLINE static void run(SparseLines<T> lines, const int* chosen, Index count,
                                   const Lanes<T>* scales, Lanes<T>* dense) {
    for (Index line = 0; line < count; ++line) {
      const Lanes<T> scale = scales[line];
      const Index end = lines.start[chosen[line] + 1];
      for (Index k = lines.start[chosen[line]]; k < end; ++k) {
        const T value = lines.value[k];
        Lanes<T>& target = dense[lines.index[k]];
        HONESTFIT_UNROLL for (int p = 0; p < 64 / Bytes; ++p) {
          const simd::Part<T, Bytes> part{p * simd::kLanes<T, Bytes>};
          part(target) += value * part(scale);
        }
      }
    }
  }
};

}  // namespace

template <class T>
void gather(const SparseLines<T>& lines, const int* chosen, Index count, const Lanes<T>* dense,
            Lanes<T>* out) {
  simd::dispatch<Gather<T>>(lines, chosen, count, dense, out);
}

template void gather(const SparseLines<float>&, const int*, Index, const Lanes<float>*,
                     Lanes<float>*);
template void gather(const SparseLines<double>&, const int*, Index, const Lanes<double>*,
                     Lanes<double>*);

template <class T>
void scatter(const SparseLines<T>& lines, const int* chosen, Index count, const Lanes<T>* scales,
             Lanes<T>* dense) {
  simd::dispatch<Scatter<T>>(lines, chosen, count, scales, dense);
}

template void scatter(const SparseLines<float>&, const int*, Index, const Lanes<float>*,
                      Lanes<float>*);
template void scatter(const SparseLines<double>&, const int*, Index, const Lanes<double>*,
                      Lanes<double>*);

}  // namespace honestfit
