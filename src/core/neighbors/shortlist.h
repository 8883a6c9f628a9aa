// The points that may yet prove to be among a query's nearest.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/linalg/simd.h"
#include "core/types.h"

namespace honestfit::neighbors {

/// Distances here are squared and approximate. If `wanted` points lie within a length t, then no
/// point beyond stretch * (t + slack) + slack can be among the true nearest, or tie with them.
class Shortlist {
 public:
  void reset(Index wanted, double stretch, double slack) {
    wanted_ = wanted;
    next_trim_ = wanted;
    stretch_ = stretch;
    slack_ = slack;
    size_ = 0;
    limit_ = INFINITY;
  }

  Index wanted() const { return wanted_; }
  Index size() const { return size_; }
  int point(Index i) const { return points_[i]; }
  float limit() const { return limit_; }

  /// Takes distances[i] as that of point `first + i`, for each bit i of `mask`.
  HONESTFIT_INLINE void add(std::uint32_t mask, const float* distances, int first) {
    if (size_ + kRoom > length(points_)) grow();
    for (; mask != 0; mask &= mask - 1) {
      const int i = __builtin_ctz(mask);
      std::memcpy(&keys_[size_], distances + i, sizeof(float));
      points_[size_++] = first + i;
    }
  }

  bool needs_trim() const { return size_ >= next_trim_; }

  /// Lowers the limit, and drops the points beyond it. Any distance with `wanted` points within it
  /// will do, so bisection finds one: counting takes no branch, as selection would.
  template <int Bytes>
  HONESTFIT_INLINE void trim() {
    if (size_ < wanted_) return;
    std::int32_t low = keys_[0];
    std::int32_t high = low;
    for (Index i = 1; i < size_; ++i) {
      low = std::min(low, keys_[i]);
      high = std::max(high, keys_[i]);
    }
    const simd::Pack<std::int32_t, Bytes> beyond = simd::Pack<std::int32_t, Bytes>{} + INT32_MAX;
    simd::store(&keys_[size_], beyond);
    for (Index within = size_; within > wanted_ + wanted_ / 8 + 1 && high - low > kResolution;) {
      const std::int32_t middle = low + (high - low) / 2;
      const Index count = count_within<Bytes>(middle);
      const bool is_enough = count >= wanted_;
      within = is_enough ? count : within;
      high = is_enough ? middle : high;
      low = is_enough ? low : middle;
    }
    keep_near(high);
  }

 private:
  // For one call of add(), and a pack of padding.
  static constexpr Index kRoom = 48;
  // Distances this many floats apart differ by about a ten-thousandth.
  static constexpr std::int32_t kResolution = 1024;

  template <int Bytes>
  HONESTFIT_INLINE Index count_within(std::int32_t key) const {
    simd::Pack<std::int32_t, Bytes> counts = {};
    for (Index i = 0; i < size_; i += simd::kLanes<std::int32_t, Bytes>) {
      simd::Pack<std::int32_t, Bytes> keys;
      simd::load(keys, &keys_[i]);
      counts -= keys <= key;
    }
    return simd::sum<std::int32_t, Bytes>(counts);
  }

  HONESTFIT_INLINE void keep_near(std::int32_t key) {
    float distance = 0;
    std::memcpy(&distance, &key, sizeof(key));
    const double reach = stretch_ * (std::sqrt(distance) + slack_) + slack_;
    if (reach < 1e19) limit_ = std::min(limit_, static_cast<float>(reach * reach));
    std::memcpy(&key, &limit_, sizeof(key));
    Index kept = 0;
    for (Index i = 0; i < size_; ++i) {
      const std::int32_t own = keys_[i];
      keys_[kept] = own;
      points_[kept] = points_[i];
      kept += own <= key ? 1 : 0;
    }
    size_ = kept;
    next_trim_ = kept + kept / 2 + 4;
  }

  void grow() {
    keys_.resize(2 * (size_ + kRoom));
    points_.resize(keys_.size());
  }

  // The bits of the distances, which sort as the distances do.
  std::vector<std::int32_t> keys_;
  Indices points_;
  Index size_ = 0;
  Index wanted_ = 0;
  Index next_trim_ = 0;
  double stretch_ = 1;
  double slack_ = 0;
  float limit_ = INFINITY;
};

}  // namespace honestfit::neighbors
