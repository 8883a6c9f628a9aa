// Random streams that depend on a seed and a task's index, never on the thread that runs it.
#pragma once

#include <cstdint>

namespace honestfit {

/// SplitMix64, started from a hash of (seed, task) so that nearby seeds share no stream.
class RandomStream {
 public:
  RandomStream(std::uint64_t seed, std::uint64_t task)
      : state_(mix(mix(seed + kIncrement) ^ mix(~task * kIncrement))) {}

  std::uint64_t next() { return mix(state_ += kIncrement); }

  /// Uniform on [0, 1), with 53 bits.
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// Uniform on 0, ..., bound - 1, by Lemire's multiply-and-reject.
  std::uint32_t below(std::uint32_t bound) {
    std::uint64_t product = (next() >> 32U) * bound;
    if (static_cast<std::uint32_t>(product) < bound) {
      const std::uint32_t threshold = (0U - bound) % bound;
      while (static_cast<std::uint32_t>(product) < threshold) product = (next() >> 32U) * bound;
    }
    return static_cast<std::uint32_t>(product >> 32U);
  }

 private:
  static constexpr std::uint64_t kIncrement = 0x9E3779B97F4A7C15ULL;

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace honestfit
