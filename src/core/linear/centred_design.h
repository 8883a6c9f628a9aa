// A design that is centred and weighted a block of rows at a time, so that it is never copied.
#pragma once

#include <algorithm>
#include <vector>

#include "core/linalg/matrix.h"
#include "core/parallel/executor.h"

namespace honestfit::linear {

/// Entry (i, j) is row_scales[i] * (x[j][i] - centres[j]).
struct CentredDesign {
  Columns x;
  Vector centres;
  const double* row_scales = nullptr;

  Index rows() const { return x.rows; }
  Index cols() const { return x.cols(); }

  void append(const double* column, double centre) {
    x.data.push_back(column);
    centres.push_back(centre);
  }

  CentredDesign select(const Indices& columns) const;

  /// Writes `count` rows from `first` on to the top of `block`.
  void load(Index first, Index count, Matrix<double>& block) const;
};

/// Rows are split into chunks by the design's shape alone, so sums do not depend on the threads.
Index chunk_count(const CentredDesign& design);

/// Calls `visit(chunk, first, count, block)` on every block of rows, in order within each chunk.
template <class Visit>
void for_each_block(const CentredDesign& design, double cost, Executor& executor, Visit visit) {
  constexpr Index kBlockRows = 512;
  const Index chunks = chunk_count(design);
  executor.for_each(chunks, cost, [&](Index chunk, int) {
    const Index last = design.rows() * (chunk + 1) / chunks;
    Matrix<double> block(std::min(kBlockRows, design.rows()), design.cols());
    for (Index first = design.rows() * chunk / chunks; first < last; first += kBlockRows) {
      const Index count = std::min(kBlockRows, last - first);
      design.load(first, count, block);
      visit(chunk, first, count, block);
      if (first + count < last) executor.checkpoint();
    }
  });
}

/// X'X. Only its upper triangle is to be read.
Matrix<double> cross_product(const CentredDesign& design, Executor& executor);

/// A matrix M with M'M = X'X and no more rows than columns, by orthogonal transformations alone.
Matrix<double> compress_rows(const CentredDesign& design, Executor& executor);

/// X times an upper triangular matrix.
Matrix<double> times_upper(const CentredDesign& design, const Matrix<double>& upper,
                           Executor& executor);

/// The squared length of each row of X B, where B is a column-major matrix of `b_count` columns.
Vector squared_row_lengths(const CentredDesign& design, const double* b, Index b_count,
                           Executor& executor);

}  // namespace honestfit::linear
