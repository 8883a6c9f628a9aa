// The vocabulary that every part of the core shares.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <vector>

namespace honestfit {

using Index = std::ptrdiff_t;
using Vector = std::vector<double>;
using Indices = std::vector<int>;

/// A failure that the user can act on. Its text reaches them unchanged.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

/// A dense matrix as one pointer per column, so that a data frame is read where it lies.
struct Columns {
  Index rows = 0;
  std::vector<const double*> data;

  Index cols() const { return length(data); }
  const double* operator[](Index column) const { return data[column]; }
};

/// A matrix in compressed sparse columns. It owns nothing.
struct SparseColumns {
  Index rows = 0;
  Index cols = 0;
  const int* start = nullptr;
  const int* row = nullptr;
  const double* value = nullptr;
};

/// The held-out rows of each resample, ascending. Every other row trains.
using Folds = std::vector<Indices>;

enum class Family { gaussian, binomial, multinomial, poisson };

}  // namespace honestfit
