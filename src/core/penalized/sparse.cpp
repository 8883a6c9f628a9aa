// Sparse columns are never centred in memory: a column is its stored entries less a constant.
#include <numeric>

#include "core/linalg/products.h"
#include "core/linalg/simd.h"
#include "core/penalized/predictors.h"

namespace honestfit::penalized {
namespace {

// A stored entry, and a column, take as long as this many multiply-adds of a dense product.
constexpr double kEntryCost = 5;
constexpr double kColumnCost = 50;

/// For each row of the matrix, its position among `rows`, or -1.
Indices positions_of(const Indices& rows, Index total) {
  Indices positions(total, -1);
  for (int i = 0; i < length(rows); ++i) positions[rows[i]] = i;
  return positions;
}

double total_of(const double* values, Index count) { return std::reduce(values, values + count); }

HONESTFIT_INLINE double sparse_dot(const int* row, const double* value, Index count,
                                   const double* dense) {
  double even = 0;
  double odd = 0;
  Index k = 0;
  for (; k + 2 <= count; k += 2) {
    even += value[k] * dense[row[k]];
    odd += value[k + 1] * dense[row[k + 1]];
  }
  return even + odd + (k < count ? value[k] * dense[row[k]] : 0);
}

constexpr Index kResiduals = 12;

// The products of some columns with kResiduals vectors, which are stored side by side by row.
struct SparseCross {
  template <int Bytes>
  HONESTFIT_INLINE static void run(const SparseColumns& x, const Indices& columns,
                                   const double* by_row, double* out) {
    using V = simd::Pack<double, Bytes>;
    constexpr Index lanes = sizeof(V) / sizeof(double);
    for (const int j : columns) {
      V sums[kResiduals / lanes] = {};
      for (int k = x.start[j]; k < x.start[j + 1]; ++k) {
        HONESTFIT_UNROLL for (Index part = 0; part < kResiduals / lanes; ++part) {
          V values;
          simd::load(values, by_row + x.row[k] * kResiduals + part * lanes);
          sums[part] += x.value[k] * values;
        }
      }
      HONESTFIT_UNROLL for (Index part = 0; part < kResiduals / lanes; ++part) {
        simd::store(out + part * lanes, sums[part]);
      }
      out += kResiduals;
    }
  }
};

struct Training {
  const SparseColumns& x;
  const Problem& problem;
  const Vector& weights;
  Indices positions;

  template <class Visit>
  void for_each_entry(Index column, const Visit& visit) const {
    for (int k = x.start[column]; k < x.start[column + 1]; ++k) {
      if (positions[x.row[k]] >= 0 && x.value[k] != 0) visit(positions[x.row[k]], x.value[k]);
    }
  }

  ColumnScale scale(Index column) const {
    Index count = 0;
    double first = 0;
    double stored_weight = 0;
    double mean = 0;
    for_each_entry(column, [&](int row, double value) {
      if (count++ == 0) first = value;
      stored_weight += weights[row];
      mean += weights[row] * (value - first);
    });
    const double zeros_weight = count == length(weights) ? 0 : std::max(1 - stored_weight, 0.0);
    mean += first * (1 - zeros_weight);
    double variance = zeros_weight * mean * mean;
    for_each_entry(column, [&](int row, double value) {
      variance += weights[row] * (value - mean) * (value - mean);
    });
    return scale_column(problem, column, mean, variance);
  }
};

class SparseBlock final : public Block {
 public:
  explicit SparseBlock(Training training)
      : training_(std::move(training)), rows_(length(training_.weights)) {}

  void append_intercept() override { close_column(-1); }

  ColumnScale append(int column) override {
    const ColumnScale scale = training_.scale(column);
    if (scale.inverse == 0) return scale;
    Index count = 0;
    training_.for_each_entry(column, [&](int, double) { ++count; });
    // A column with no zero may be far from the origin, so it is centred as it is stored.
    const double removed = count == rows_ ? scale.center : 0;
    training_.for_each_entry(column, [&](int row, double value) {
      row_.push_back(row);
      value_.push_back((value - removed) * scale.inverse);
    });
    close_column((scale.center - removed) * scale.inverse);
    return scale;
  }

  void keep(const Indices& positions) override {
    std::vector<Index> start{0};
    for (const int position : positions) {
      for (Index k = start_[position], to = start.back(); k < start_[position + 1]; ++k, ++to) {
        row_[to] = row_[k];
        value_[to] = value_[k];
      }
      constant_[start.size() - 1] = constant_[position];
      start.push_back(start.back() + entries(position));
    }
    start_ = start;
    constant_.resize(positions.size());
    row_.resize(start_.back());
    value_.resize(start_.back());
  }

  double cost() const override {
    return kEntryCost * static_cast<double>(value_.size()) +
           kColumnCost * static_cast<double>(constant_.size()) + 2 * static_cast<double>(rows_);
  }

  bool gains_from_rough() const override { return false; }

  void add_product(const Indices& positions, const double* values, Precision /*precision*/,
                   double* out) const override {
    double constant = 0;
    for (const int position : positions) {
      const double scale = *values++;
      constant += scale * constant_[position];
      const Index last = start_[position + 1];
      for (Index k = start_[position]; k < last; ++k) out[row_[k]] += scale * value_[k];
    }
    standardize(rows_, out, constant, 1, out);
  }

  Vector cross(Index first, const double* right, Index count,
               Precision /*precision*/) const override {
    const Index size = length(constant_) - first;
    Vector products(size * count);
    for (Index c = 0; c < count; ++c) {
      cross_one(first, first + size, right + c * rows_, products.data() + c * size);
    }
    return products;
  }

  Vector weighted_cross(const double* weights, Index first, Index last,
                        Precision /*precision*/) const override {
    Vector products(last * (last - first));
    Vector column(rows_);
    for (Index j = first; j < last; ++j) {
      standardize(rows_, weights, 0, -constant_[j], column.data());
      for (Index k = start_[j]; k < start_[j + 1]; ++k) {
        column[row_[k]] += weights[row_[k]] * value_[k];
      }
      cross_one(0, last, column.data(), &products[(j - first) * last]);
    }
    return products;
  }

  Vector weighted_squares(Index count, const double* weights) const override {
    const double total = total_of(weights, rows_);
    Vector squares(count);
    for (Index j = 0; j < count; ++j) {
      squares[j] = total * constant_[j] * constant_[j];
      for (Index k = start_[j]; k < start_[j + 1]; ++k) {
        squares[j] += weights[row_[k]] * value_[k] * (value_[k] - 2 * constant_[j]);
      }
    }
    return squares;
  }

 private:
  Index entries(Index position) const { return start_[position + 1] - start_[position]; }

  void cross_one(Index first, Index last, const double* right, double* out) const {
    const double total = total_of(right, rows_);
    for (Index j = first; j < last; ++j) {
      *out++ = sparse_dot(row_.data() + start_[j], value_.data() + start_[j], entries(j), right) -
               constant_[j] * total;
    }
  }

  void close_column(double constant) {
    start_.push_back(length(row_));
    constant_.push_back(constant);
  }

  Training training_;
  Index rows_;
  std::vector<Index> start_{0};
  Indices row_;
  Vector value_;
  Vector constant_;
};

class SparseScreen final : public Screen {
 public:
  SparseScreen(const Training& training, const Indices& rows)
      : x_(training.x), rows_(rows), multipliers_(x_.cols), centers_(x_.cols) {
    for (Index j = 0; j < x_.cols; ++j) {
      const ColumnScale scale = training.scale(j);
      multipliers_[j] = scale.inverse / std::max(scale.variable.lasso({1, 0}), 1e-150);
      centers_[j] = scale.center;
    }
  }

  Matrix<double> entry_bounds(const Indices& columns, const std::vector<const Vector*>& residuals,
                              int responses) const override {
    Matrix<double> bounds(length(columns), length(residuals));
    const Index count = length(residuals) * responses;
    const Index width = count == 1 ? 1 : kResiduals;
    for (Index first = 0; first < count; first += width) {
      const Index size = std::min(width, count - first);
      Vector by_row(x_.rows * width);
      double totals[kResiduals];
      double rounding[kResiduals];
      for (Index k = 0; k < size; ++k) {
        const double* residual =
            residuals[(first + k) / responses]->data() + (first + k) % responses * length(rows_);
        for (Index i = 0; i < length(rows_); ++i) by_row[rows_[i] * width + k] = residual[i];
        totals[k] = total_of(residual, length(rows_));
        rounding[k] = 1e-14 * std::sqrt(dot(length(rows_), residual, residual) *
                                        static_cast<double>(x_.rows));
      }
      Vector pulls(columns.size() * width);
      if (width > 1) simd::dispatch<SparseCross, 32>(x_, columns, by_row.data(), pulls.data());
      for (Index i = 0; i < length(columns) && width == 1; ++i) {
        const int start = x_.start[columns[i]];
        pulls[i] = sparse_dot(x_.row + start, x_.value + start, x_.start[columns[i] + 1] - start,
                              by_row.data());
      }
      for (Index k = 0; k < size; ++k) {
        double* out = bounds.col((first + k) / responses);
        for (Index i = 0; i < length(columns); ++i) {
          const double center = centers_[columns[i]];
          const double bound =
              std::abs(pulls[i * width + k] - center * totals[k]) + rounding[k] * std::abs(center);
          out[i] = std::max(out[i], bound * multipliers_[columns[i]]);
        }
      }
    }
    return bounds;
  }

 private:
  const SparseColumns& x_;
  const Indices& rows_;
  Vector multipliers_;
  Vector centers_;
};

class SparsePredictors final : public Predictors {
 public:
  SparsePredictors(const SparseColumns& x, const Problem& problem, Executor& executor)
      : x_(x), problem_(problem), executor_(executor) {}

  Index cols() const override { return x_.cols; }

  double cost() const override {
    return kEntryCost * x_.start[x_.cols] + kColumnCost * static_cast<double>(x_.cols);
  }

  std::unique_ptr<Block> block(const Indices& rows, const Vector& weights) const override {
    return std::make_unique<SparseBlock>(training(rows, weights));
  }

  std::unique_ptr<Screen> screen(const Indices& rows, const Vector& weights) const override {
    return std::make_unique<SparseScreen>(training(rows, weights), rows);
  }

  void add_links(const Indices& rows, const std::vector<Solution>& path,
                 Matrix<double>& out) const override {
    const Indices positions = positions_of(rows, x_.rows);
    Indices start{0};
    Indices row;
    Vector value;
    for (Index j = 0; j < x_.cols; ++j) {
      for (int k = x_.start[j]; k < x_.start[j + 1]; ++k) {
        if (positions[x_.row[k]] < 0) continue;
        row.push_back(positions[x_.row[k]]);
        value.push_back(x_.value[k]);
      }
      start.push_back(static_cast<int>(row.size()));
    }
    const int responses = problem_.responses;
    for (Index s = 0; s < length(path); ++s) {
      executor_.checkpoint();
      for (Index i = 0; i < length(path[s].variables); ++i) {
        const int j = path[s].variables[i] / responses;
        double* link = out.col(s * responses + path[s].variables[i] % responses);
        for (int k = start[j]; k < start[j + 1]; ++k) link[row[k]] += path[s].values[i] * value[k];
      }
    }
  }

 private:
  Training training(const Indices& rows, const Vector& weights) const {
    return {x_, problem_, weights, positions_of(rows, x_.rows)};
  }

  const SparseColumns& x_;
  const Problem& problem_;
  Executor& executor_;
};

}  // namespace

std::unique_ptr<Predictors> make_predictors(const SparseColumns& x, const Problem& problem,
                                            Executor& executor) {
  return std::make_unique<SparsePredictors>(x, problem, executor);
}

}  // namespace honestfit::penalized
