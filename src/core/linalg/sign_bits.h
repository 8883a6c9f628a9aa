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

template <class V>
HONESTFIT_INLINE void take_magnitude(V& out, const V& x) {
  out = V(Bits<V>(x) & kMagnitude);
}

/// `magnitude` is not negative.
template <class V>
HONESTFIT_INLINE void copy_sign(V& out, const V& magnitude, const V& sign) {
  out = V(Bits<V>(magnitude) | (Bits<V>(sign) & ~kMagnitude));
}

/// x = max(x, 0).
template <class V>
HONESTFIT_INLINE void drop_negative(V& x) {
  const Bits<V> is_negative = Bits<V>(x) >> 31;
  x = V(Bits<V>(x) & ~is_negative);
}

template <class V>
HONESTFIT_INLINE void assign_where(const Bits<V>& mask, V& x, const V& value) {
  x = V((Bits<V>(value) & mask) | (Bits<V>(x) & ~mask));
}

/// x = max(x, value), where neither is negative: their bits are then in the same order.
template <class V>
HONESTFIT_INLINE void raise_to(V& x, const V& value) {
  const Bits<V> is_lower = (Bits<V>(x) - Bits<V>(value)) >> 31;
  assign_where(is_lower, x, value);
}

/// The lanes in which `x` is not zero and `other` has the other sign.
template <class V>
HONESTFIT_INLINE void find_opposite(Bits<V>& mask, const Signed<V>& x, const V& other) {
  const Bits<V> signs_differ = (x.bits ^ Bits<V>(other)) >> 31;
  mask = signs_differ & x.is_nonzero;
}

template <class Mask>
HONESTFIT_INLINE bool any(const Mask& mask) {
  std::uint64_t words[sizeof(Mask) / 8];
  std::memcpy(words, &mask, sizeof(Mask));
  std::uint64_t all = 0;
  HONESTFIT_UNROLL for (const std::uint64_t word : words) all |= word;
  return all != 0;
}

}  // namespace honestfit::simd
