// Loops over arrays, written once for a pack of any width.
#pragma once

#include <algorithm>

#include "core/linalg/simd.h"
#include "core/types.h"

/// Marks the lambda given to `simd::transform()`.
#define HONESTFIT_LAMBDA __attribute__((always_inline))

namespace honestfit::simd {

struct Transform {
  template <class V, class Input>
  HONESTFIT_INLINE static void read(V& pack, const Input* from) {
    Pack<Input, sizeof(V) / sizeof(pack[0]) * sizeof(Input)> stored;
    load(stored, from);
    pack = __builtin_convertvector(stored, V);
  }

  template <class V, class Function, class T, class... Inputs, std::size_t... I>
  HONESTFIT_INLINE static void apply(std::index_sequence<I...> /*positions*/, Index at, Index count,
                                     const Function& function, T* out, const Inputs*... inputs) {
    constexpr Index lanes = sizeof(V) / sizeof(T);
    V packs[sizeof...(I)];
    V result;
    for (; at + lanes <= count; at += lanes) {
      (read(packs[I], inputs + at), ...);
      function(result, packs[I]...);
      store(out + at, result);
    }
    if (at == count) return;
    for (Index k = 0; k < lanes; ++k) ((packs[I][k] = inputs[std::min(at + k, count - 1)]), ...);
    function(result, packs[I]...);
    for (Index k = 0; at + k < count; ++k) out[at + k] = result[k];
  }

  template <int Bytes, class Function, class T, class... Inputs>
  HONESTFIT_INLINE static void run(Index count, const Function& function, T* out,
                                   const Inputs*... inputs) {
    apply<Pack<T, Bytes>>(std::index_sequence_for<Inputs...>(), 0, count, function, out, inputs...);
  }
};

/// Calls `function(result, packs of the inputs...)` along the arrays, in the type of `out`, which
/// may be an input. GCC compares 64-byte packs one lane at a time here, so a function that compares
/// takes 32.
template <int MaxBytes = 32, class Function, class T, class... Inputs>
void transform(Index count, const Function& function, T* out, const Inputs*... inputs) {
  dispatch<Transform, MaxBytes>(count, function, out, inputs...);
}

}  // namespace honestfit::simd
