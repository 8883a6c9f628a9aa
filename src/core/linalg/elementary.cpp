#include "core/linalg/elementary.h"

#include <cstdint>
#include <type_traits>

#include "core/linalg/elementwise.h"

namespace honestfit {
namespace {

constexpr double kLog2High = 0x1.62e42fee00000p-1;
constexpr double kLog2Low = 0x1.a39ef35793c76p-33;
// Adding this to a small number rounds it, and leaves the whole number in the low bits.
constexpr double kRounder = 0x1.8p52;

// exp(x) = 2^k exp(r) with |r| <= log(2) / 2, and exp(r) by its series.
struct Exponential {
  template <class V, class Bits>
  HONESTFIT_INLINE static void apply(V& x) {
    const V rounded = x * 0x1.71547652b82fep0 + kRounder;
    const V k = rounded - kRounder;
    const V r = (x - k * kLog2High) - k * kLog2Low;
    double coefficient = 1 / 6227020800.0;
    V series = V{} + coefficient;
    HONESTFIT_UNROLL for (int power = 13; power > 0; --power) {
      coefficient *= power;
      series = series * r + (power > 2 ? coefficient : 1.0);
    }
    Bits bits;
    simd::load(bits, &rounded);
    bits = (bits + 1023U) << 52U;
    simd::load(x, &bits);
    x *= series;
  }
};

// log(x) = k log(2) + log(m) with m within a factor of sqrt(2) of 1, and log(m) = 2 atanh(s) by its
// series, where s = (m - 1) / (m + 1).
struct Logarithm {
  template <class V, class Bits>
  HONESTFIT_INLINE static void apply(V& x) {
    constexpr std::uint64_t root_half = 0x3FE6A09E667F3BCDULL;
    constexpr std::uint64_t one = 0x3FF0000000000000ULL;
    Bits bits;
    simd::load(bits, &x);
    bits += one - root_half;
    const Bits exponent = (bits >> 52U) | 0x4330000000000000ULL;
    const Bits mantissa = (bits & 0x000FFFFFFFFFFFFFULL) + root_half;
    V k;
    V m;
    simd::load(k, &exponent);
    simd::load(m, &mantissa);
    k -= 0x1p52 + 1023;
    const V s = (m - 1.0) / (m + 1.0);
    const V square = s * s;
    V series = V{} + 2.0 / 21;
    HONESTFIT_UNROLL for (int power = 19; power > 0; power -= 2) {
      series = series * square + 2.0 / power;
    }
    x = k * kLog2High + (s * series + k * kLog2Low);
  }
};

template <class Function>
void apply_in_place(Index count, double* values) {
  const auto apply = [](auto& out, const auto& x) HONESTFIT_LAMBDA {
    out = x;
    using V = std::decay_t<decltype(out)>;
    Function::template apply<V, simd::Pack<std::uint64_t, sizeof(V)>>(out);
  };
  simd::transform<64>(count, apply, values, values);
}

}  // namespace

void exponentiate(Index count, double* values) {
  const auto clamp = [](auto& out, const auto& x) HONESTFIT_LAMBDA {
    out = x < -700.0 ? -700.0 : x;
    out = out > 700.0 ? 700.0 : out;
  };
  simd::transform(count, clamp, values, values);
  apply_in_place<Exponential>(count, values);
}

void take_logarithms(Index count, double* values) { apply_in_place<Logarithm>(count, values); }

}  // namespace honestfit
