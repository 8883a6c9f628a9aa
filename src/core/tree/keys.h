// Sorting of keys that carry an index.
#pragma once

#include <cstdint>

#include "core/types.h"

namespace honestfit::tree {

/// A value to sort by in the high half, and an index in the low half.
using Key = std::uint64_t;

inline Key make_key(std::uint32_t value, std::uint32_t index) { return Key{value} << 32U | index; }
inline int value_of(Key key) { return static_cast<int>(key >> 32U); }
inline int index_of(Key key) { return static_cast<int>(key & 0xFFFFFFFFU); }

/// How many bits it takes to write `value`.
inline int bit_width(std::uint32_t value) { return value == 0 ? 0 : 32 - __builtin_clz(value); }

/// Sorts by value, given that every value is below 2^bits. `spare` has room for `count` keys.
void sort_keys(Key* keys, Index count, int bits, Key* spare);

}  // namespace honestfit::tree
