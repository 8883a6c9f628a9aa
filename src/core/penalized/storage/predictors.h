// The little that the solvers need of a matrix, so that dense and sparse ones share it.
#pragma once

#include <memory>
#include <numeric>

#include "core/linalg/lanes.h"
#include "core/linalg/moments.h"
#include "core/parallel/executor.h"
#include "core/penalized/problem.h"

namespace honestfit::penalized {

/// The numbers from `first` to before `last`.
inline Indices sequence(Index first, Index last) {
  Indices values(last - first);
  std::iota(values.begin(), values.end(), static_cast<int>(first));
  return values;
}

/// A rough product may have the relative error of single precision.
enum class Precision { exact, rough };

using Floats = Lanes<float>;

/// A copy of a block in single precision, for products with a vector in each lane.
class LaneBlock {
 public:
  virtual ~LaneBlock() = default;

  /// Says that only the first `count` lanes matter, and that the others are zero.
  virtual void use_lanes(Index /*count*/) {}

  /// by_row = block[, positions] * values. The positions ascend.
  virtual void multiply(const Indices& positions, const Floats* values, Floats* by_row) = 0;

  /// by_row += the same.
  virtual void add_product(const Indices& positions, const Floats* values, Floats* by_row) = 0;

  /// out = t(block[, positions]) * by_row.
  virtual void cross(const Indices& positions, const Floats* by_row, Floats* out) = 0;
};

/// The standardised training rows of the columns that one fit is working with.
class Block {
 public:
  virtual ~Block() = default;

  virtual void append_intercept() = 0;

  /// Appends a column of the predictors, unless its scale says that it cannot enter.
  virtual ColumnScale append(int column) = 0;

  /// Keeps only these positions, which ascend.
  virtual void keep(const Indices& positions) = 0;

  /// The time of one product with a vector, in multiply-adds of a dense one.
  virtual double cost() const = 0;

  virtual double bytes() const = 0;

  /// Whether `Precision::rough` is faster here.
  virtual bool gains_from_rough() const = 0;

  /// out += block[, positions] * values, for `count` columns of each that follow one another.
  virtual void add_product(const Indices& positions, const double* values, Index count,
                           Precision precision, double* out) const = 0;

  /// t(block[, positions]) * right, for `count` columns of `right` that follow one another.
  virtual Vector cross(const Indices& positions, const double* right, Index count,
                       Precision precision) const = 0;

  /// t(block[, left]) * diag(weights) * block[, right].
  virtual Vector weighted_cross(const double* weights, const Indices& left, const Indices& right,
                                Precision precision) const = 0;

  /// The weighted sums of squares of some columns.
  virtual Vector weighted_squares(const Indices& positions, const double* weights) const = 0;

  /// It serves until the block changes.
  virtual std::unique_ptr<LaneBlock> lanes() const = 0;
};

/// The products of some columns, centred if the fit is, with some residuals.
struct Products {
  /// A row for each column, and a column for each residual and response.
  Matrix<double> values;
  /// An entry's error is at most its row's `errors` times its column's `lengths`.
  Vector errors;
  Vector lengths;
};

/// Bounds the pull on columns that are outside one fit's block, faster than computing it.
class Screen {
 public:
  virtual ~Screen() = default;

  /// For each of `columns` (rows of the result) and each residual, a bound on the size of the pull
  /// in any response, on the scale that is penalised and over the column's factor. A residual has
  /// `responses` values for each training row.
  virtual Matrix<double> largest_pulls(const Indices& columns,
                                       const std::vector<const Vector*>& residuals,
                                       int responses) const = 0;

  /// The same pulls with their signs, on the columns' original scale.
  virtual Products products(const Indices& columns, const std::vector<const Vector*>& residuals,
                            int responses) const = 0;
};

/// One training set. What it refers to must outlive anything made from it.
struct Sample {
  const Indices& rows;
  /// By training row. They sum to 1.
  const Vector& weights;
  /// The penalty's, by column.
  const Vector& factors;
};

class Predictors {
 public:
  virtual ~Predictors() = default;

  virtual Index cols() const = 0;

  /// The time of one product with a vector, in multiply-adds of a dense one.
  virtual double cost() const = 0;

  /// Of all rows, in the leading block.
  virtual Moments moments() const = 0;

  virtual std::unique_ptr<Block> block(const Sample& sample) const = 0;
  virtual std::unique_ptr<Screen> screen(const Sample& sample) const = 0;

  /// Adds the slopes' part of the linear predictors of `rows` to `out`, which has a column for
  /// each solution and response, the responses varying fastest.
  virtual void add_links(const Indices& rows, const std::vector<Solution>& path,
                         Matrix<double>& out) const = 0;
};

/// The arguments must outlive the result.
std::unique_ptr<Predictors> make_predictors(const Columns& x, const Problem& problem,
                                            Executor& executor);
std::unique_ptr<Predictors> make_predictors(const SparseColumns& x, const Problem& problem,
                                            Executor& executor);

}  // namespace honestfit::penalized
