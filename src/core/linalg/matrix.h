// Storage for the kernels: column-major, with every column on a cache line's boundary.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#include "core/types.h"

namespace honestfit {

/// A matrix that starts as zeros. Pages that are never written cost no memory.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols) : rows_(rows), cols_(cols), stride_(padded(rows)) {
    memory_.reset(std::calloc(stride_ * cols + kLine, sizeof(T)));
    if (!memory_) throw std::bad_alloc();
    void* start = memory_.get();
    std::size_t space = (stride_ * cols + kLine) * sizeof(T);
    data_ = static_cast<T*>(std::align(kLine * sizeof(T), 0, start, space));
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  T* col(Index j) { return data_ + j * stride_; }
  const T* col(Index j) const { return data_ + j * stride_; }
  T& operator()(Index i, Index j) { return col(j)[i]; }
  T operator()(Index i, Index j) const { return col(j)[i]; }

  /// Pointers to `count` columns from `first` on, each starting at `row`.
  std::vector<const T*> columns(Index first, Index count, Index row = 0) const {
    std::vector<const T*> pointers(count);
    for (Index j = 0; j < count; ++j) pointers[j] = col(first + j) + row;
    return pointers;
  }

  /// Makes room for at least this shape, keeping the contents.
  void reserve(Index rows, Index cols) {
    if (rows <= rows_ && cols <= cols_) return;
    const auto grown = [](Index have, Index need) {
      return need <= have ? have : std::max(need, 2 * have);
    };
    Matrix larger(grown(rows_, rows), grown(cols_, cols));
    for (Index j = 0; j < cols_; ++j) std::copy_n(col(j), rows_, larger.col(j));
    *this = std::move(larger);
  }

 private:
  static constexpr Index kLine = 64 / sizeof(T);

  // An odd number of cache lines spreads the columns over all of the cache's sets.
  static Index padded(Index rows) { return ((rows + kLine - 1) / kLine | 1) * kLine; }

  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
  std::unique_ptr<void, Free> memory_;
  T* data_ = nullptr;
};

}  // namespace honestfit
