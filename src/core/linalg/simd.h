// Kernels are written once with vector extensions, compiled for each instruction set and chosen at
// run time. A kernel is a struct with
//
//   template <int Bytes> HONESTFIT_INLINE static Result run(arguments);
//
// and everything it calls on vectors must be HONESTFIT_INLINE too. Pass vectors by reference only:
// by value their calling convention depends on the instruction set. Never use Eigen in a kernel.
#pragma once

#include <cstring>
#include <utility>

#define HONESTFIT_INLINE __attribute__((always_inline)) inline

// The second is for loops whose length is not a constant, which Clang unrolls by itself.
#if defined(__clang__)
#define HONESTFIT_UNROLL _Pragma("unroll")
#define HONESTFIT_UNROLL_SOME
#else
#define HONESTFIT_UNROLL _Pragma("GCC unroll 16")
#define HONESTFIT_UNROLL_SOME _Pragma("GCC unroll 8")
#endif

// MinGW does not align its stack for 256-bit spills.
#if defined(__x86_64__) && !defined(_WIN32)
#define HONESTFIT_WIDE_VECTORS 1
#endif

namespace honestfit::simd {

template <class T, int Bytes>
struct PackOf {
  // GCC drops the attribute from a `using` alias of a dependent type.
  typedef T type __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using)
};

template <class T, int Bytes>
using Pack = typename PackOf<T, Bytes>::type;

template <class T, int Bytes>
constexpr int kLanes = Bytes / static_cast<int>(sizeof(T));

template <class V, class T>
HONESTFIT_INLINE void load(V& pack, const T* from) {
  std::memcpy(&pack, from, sizeof(V));
}

template <class V, class T>
HONESTFIT_INLINE void store(T* to, const V& pack) {
  std::memcpy(to, &pack, sizeof(V));
}

/// The sum of the lanes, by halves.
template <class T, int Bytes>
HONESTFIT_INLINE T sum(const Pack<T, Bytes>& pack) {
  if constexpr (kLanes<T, Bytes> == 2) {
    return pack[0] + pack[1];
  } else {
    Pack<T, Bytes / 2> halves[2];
    std::memcpy(halves, &pack, Bytes);
    const Pack<T, Bytes / 2> both = halves[0] + halves[1];
    return sum<T, Bytes / 2>(both);
  }
}

/// The vector width in use, in bytes: 16 (baseline), 32 (AVX2 and FMA) or 64 (AVX-512).
int width();

/// Caps the width at `bytes`, so that tests reach every path. Not to be called while work runs.
void limit_width(int bytes);

#ifdef HONESTFIT_WIDE_VECTORS
template <class Kernel, class... Args>
__attribute__((target("avx2,fma"))) auto run_avx2(Args&&... args) {
  return Kernel::template run<32>(std::forward<Args>(args)...);
}

template <class Kernel, class... Args>
__attribute__((target("avx512f,avx512vl,avx512dq,avx2,fma"))) auto run_avx512(Args&&... args) {
  return Kernel::template run<64>(std::forward<Args>(args)...);
}
#endif

/// Runs `Kernel` at the widest width that the processor has, up to `MaxBytes`.
template <class Kernel, int MaxBytes = 64, class... Args>
auto dispatch(Args&&... args) {
#ifdef HONESTFIT_WIDE_VECTORS
  const int bytes = width();
  if constexpr (MaxBytes >= 64) {
    if (bytes >= 64) return run_avx512<Kernel>(std::forward<Args>(args)...);
  }
  if (bytes >= 32) return run_avx2<Kernel>(std::forward<Args>(args)...);
#endif
  return Kernel::template run<16>(std::forward<Args>(args)...);
}

}  // namespace honestfit::simd
