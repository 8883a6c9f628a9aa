// A sorting network on vectors: each lane is sorted by itself, with no branch on the data.
#pragma once

#include "core/linalg/simd.h"
#include "core/types.h"

namespace honestfit::tree {

/// Sorts the lanes of `blocks` blocks of eight vectors, by Batcher's bitonic merges. Every
/// comparison puts the lesser value first, so those past the end can be left out.
template <class V>
class LaneSorter {
 public:
  static constexpr int kBlock = 8;

  HONESTFIT_INLINE static void sort(int* keys, int blocks) {
    for (int block = 0; block < blocks; ++block) sort_block(keys + block * kStride);
    for (int half = 1; half < blocks; half *= 2) {
      for (int block = half; block < blocks; block = (block + 1) | half) {
        order_blocks<true>(keys + (block ^ (2 * half - 1)) * kStride, keys + block * kStride);
      }
      for (int gap = half / 2; gap > 0; gap /= 2) {
        for (int block = gap; block < blocks; block = (block + 1) | gap) {
          order_blocks<false>(keys + (block - gap) * kStride, keys + block * kStride);
        }
      }
      for (int block = 0; block < blocks; ++block) merge_block(keys + block * kStride);
    }
  }

 private:
  static constexpr Index kLanes = sizeof(V) / sizeof(int);
  static constexpr Index kStride = kBlock * kLanes;

  HONESTFIT_INLINE static void order(V& low, V& high) {
    const V a = low;
    const V b = high;
    low = a < b ? a : b;
    high = a < b ? b : a;
  }

  template <int Count>
  HONESTFIT_INLINE static void apply(const int (&pairs)[Count][2], int* block) {
    V rows[kBlock];
    HONESTFIT_UNROLL for (int i = 0; i < kBlock; ++i) simd::load(rows[i], block + i * kLanes);
    HONESTFIT_UNROLL for (int i = 0; i < Count; ++i) order(rows[pairs[i][0]], rows[pairs[i][1]]);
    HONESTFIT_UNROLL for (int i = 0; i < kBlock; ++i) simd::store(block + i * kLanes, rows[i]);
  }

  static constexpr int kSortHalves[10][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2},
                                             {1, 3}, {4, 6}, {5, 7}, {1, 2}, {5, 6}};
  static constexpr int kMergeHalves[9][2] = {{0, 4}, {1, 5}, {2, 6}, {3, 7}, {2, 4},
                                             {3, 5}, {1, 2}, {3, 4}, {5, 6}};
  static constexpr int kMergeBitonic[12][2] = {{0, 4}, {1, 5}, {2, 6}, {3, 7}, {0, 2}, {1, 3},
                                               {4, 6}, {5, 7}, {0, 1}, {2, 3}, {4, 5}, {6, 7}};

  HONESTFIT_INLINE static void sort_block(int* block) {
    apply(kSortHalves, block);
    apply(kMergeHalves, block);
  }

  HONESTFIT_INLINE static void merge_block(int* block) { apply(kMergeBitonic, block); }

  template <bool Mirrored>
  HONESTFIT_INLINE static void order_blocks(int* first, int* second) {
    HONESTFIT_UNROLL for (int i = 0; i < kBlock; ++i) {
      int* partner = second + (Mirrored ? kBlock - 1 - i : i) * kLanes;
      V low;
      V high;
      simd::load(low, first + i * kLanes);
      simd::load(high, partner);
      order(low, high);
      simd::store(first + i * kLanes, low);
      simd::store(partner, high);
    }
  }
};

}  // namespace honestfit::tree
