// Sparse columns are never centred in memory: a column is its stored entries less a constant.
#include <numeric>

#include "core/linalg/products.h"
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

double sparse_dot(const int* row, const double* value, Index count, const double* dense) {
  double even = 0;
  double odd = 0;
  Index k = 0;
  for (; k + 2 <= count; k += 2) {
    even += value[k] * dense[row[k]];
    odd += value[k + 1] * dense[row[k + 1]];
  }
  return even + odd + (k < count ? value[k] * dense[row[k]] : 0);
}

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

  void add_product(const Indices& positions, const double* values, Index count,
                   double* out) const override {
    for (Index c = 0; c < count; ++c, out += rows_) {
      double constant = 0;
      for (const int position : positions) {
        const double scale = *values++;
        constant += scale * constant_[position];
        const Index last = start_[position + 1];
        for (Index k = start_[position]; k < last; ++k) out[row_[k]] += scale * value_[k];
      }
      standardize(rows_, out, constant, 1, out);
    }
  }

  void add_cross(Index first, Index last, const double* const* right, Index count,
                 double* out) const override {
    for (Index c = 0; c < count; ++c) {
      const double total = total_of(right[c], rows_);
      for (Index j = first; j < last; ++j) {
        *out++ += sparse_dot(row_.data() + start_[j], value_.data() + start_[j], entries(j), right[c]) -
                  constant_[j] * total;
      }
    }
  }

  void weighted_column(Index position, const double* weights, double* out) const override {
    standardize(rows_, weights, 0, -constant_[position], out);
    for (Index k = start_[position]; k < start_[position + 1]; ++k) {
      out[row_[k]] += weights[row_[k]] * value_[k];
    }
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
    Vector dense(x_.rows);
    for (Index k = 0; k < length(residuals) * responses; ++k) {
      const double* residual = residuals[k / responses]->data() + k % responses * length(rows_);
      for (Index i = 0; i < length(rows_); ++i) dense[rows_[i]] = residual[i];
      const double total = total_of(residual, length(rows_));
      const double rounding = 1e-14 * std::sqrt(dot(dense, dense) * static_cast<double>(x_.rows));
      double* out = bounds.col(k / responses);
      for (const int j : columns) {
        const int start = x_.start[j];
        const double pull =
            sparse_dot(x_.row + start, x_.value + start, x_.start[j + 1] - start, dense.data());
        const double bound = std::abs(pull - centers_[j] * total) + rounding * std::abs(centers_[j]);
        *out = std::max(*out, bound * multipliers_[j]);
        ++out;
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
