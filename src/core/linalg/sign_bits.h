// Tests on packs of floats that read their sign bits, since GCC compares 64-byte packs one lane at
// a time.
#pragma once

#include <cstdint>

#include "core/linalg/simd.h"

namespace honestfit::simd {

template <class V>
using Bits = Pack<std::int32_t, sizeof(V)>;
constexpr std::int32_t kMagnitude = 0x7fffffff;
constexpr std::int32_t kOne = 0x3f800000;

/// A pack, and a mask of its lanes that are not zero.
template <class V>
struct Signed {
  HONESTFIT_INLINE explicit Signed(const V& x)
      : bits(Bits<V>(x)),
        is_nonzero(-(bits & kMagnitude) >> 31),
        sign(V(((bits & ~kMagnitude) | kOne) & is_nonzero)) {}

  Bits<V> bits;
  Bits<V> is_nonzero;
  V sign;
};

template <class Mask>
HONESTFIT_INLINE bool any(const Mask& mask) {
  std::uint64_t words[sizeof(Mask) / 8];
  std::memcpy(words, &mask, sizeof(Mask));
  std::uint64_t all = 0;
  HONESTFIT_UNROLL for (const std::uint64_t word : words) all |= word;
  return all != 0;
}

}  // namespace honestfit::simd
