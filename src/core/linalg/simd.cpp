#include "core/linalg/simd.h"

#include <algorithm>

namespace honestfit::simd {
namespace {

int widest() noexcept {
#ifdef HONESTFIT_WIDE_VECTORS
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 16;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq");
  return avx512 ? 64 : 32;
#else
  return 16;
#endif
}

int current_width = widest();

}  // namespace

int width() { return current_width; }

void limit_width(int bytes) { current_width = std::clamp(bytes, 16, widest()); }

}  // namespace honestfit::simd
