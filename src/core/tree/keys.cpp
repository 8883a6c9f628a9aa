#include "core/tree/keys.h"

#include <algorithm>
#include <utility>

namespace honestfit::tree {
namespace {

constexpr int kMaxDigitBits = 11;
constexpr Index kFewKeys = 12;

void insertion_sort(Key* keys, Index count) {
  for (Index i = 1; i < count; ++i) {
    const Key key = keys[i];
    Index j = i;
    for (; j > 0 && keys[j - 1] > key; --j) keys[j] = keys[j - 1];
    keys[j] = key;
  }
}

}  // namespace

// A radix sort from the lowest digit, with digits no wider than the keys can fill.
void sort_keys(Key* keys, Index count, int bits, Key* spare) {
  if (count <= kFewKeys || bits == 0) {
    if (bits > 0) insertion_sort(keys, count);
    return;
  }
  const int widest = std::min(bit_width(count), kMaxDigitBits);
  const int passes = (bits + widest - 1) / widest;
  const int digit_bits = (bits + passes - 1) / passes;
  const Key mask = (Key{1} << digit_bits) - 1;
  std::uint32_t starts[1U << kMaxDigitBits];
  Key* from = keys;
  Key* to = spare;
  for (int pass = 0; pass < passes; ++pass) {
    const int shift = 32 + pass * digit_bits;
    std::fill_n(starts, mask + 1, 0);
    for (Index i = 0; i < count; ++i) ++starts[from[i] >> shift & mask];
    std::uint32_t total = 0;
    for (Key digit = 0; digit <= mask; ++digit) {
      const std::uint32_t size = starts[digit];
      starts[digit] = total;
      total += size;
    }
    for (Index i = 0; i < count; ++i) to[starts[from[i] >> shift & mask]++] = from[i];
    std::swap(from, to);
  }
  if (from != keys) std::copy_n(from, count, keys);
}

}  // namespace honestfit::tree
