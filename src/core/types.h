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

/// The rows that train one fit, and the rows that judge it. Both ascend.
struct Resample {
  Indices held_out;
  /// A row stands once for each time that it was drawn. Empty means every row that is not held
  /// out, which keeps leave-one-out linear in the rows.
  Indices training;

  bool trains_on_the_rest() const { return training.empty(); }

  Index training_count(Index rows) const {
    return trains_on_the_rest() ? rows - length(held_out) : length(training);
  }

  /// The training rows, of `rows` in all.
  Indices training_rows(Index rows) const {
    if (!trains_on_the_rest()) return training;
    Indices rest;
    rest.reserve(rows - length(held_out));
    auto next = held_out.begin();
    for (int row = 0; row < rows; ++row) {
      if (next != held_out.end() && *next == row) {
        ++next;
      } else {
        rest.push_back(row);
      }
    }
    return rest;
  }
};

/// 0, 1, ..., rows - 1.
inline Indices all_rows(Index rows) { return Resample().training_rows(rows); }

using Resamples = std::vector<Resample>;

}  // namespace honestfit
