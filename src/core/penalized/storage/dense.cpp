#include <mutex>

#include "core/linalg/elementwise.h"
#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/penalized/storage/dense_block.h"

namespace honestfit::penalized {
namespace {

// Columns per task or per checkpoint, in passes over the whole matrix.
constexpr Index kStretch = 384;

/// Every column, shifted and scaled to length 1, in single precision: half the bytes to read.
struct RoundedCopy {
  Matrix<float> values;
  Vector lengths;
};

RoundedCopy round_columns(const Columns& x, bool shifted, Executor& executor) {
  RoundedCopy copy{Matrix<float>((x.rows + 15) / 16 * 16, x.cols()), Vector(x.cols())};
  const Index stretch = std::max<Index>(1, 200000 / x.rows);
  const auto cost = static_cast<double>(4 * x.rows * x.cols());
  executor.for_each((x.cols() + stretch - 1) / stretch, cost, [&](Index task, int) {
    Vector column(x.rows);
    for (Index j = task * stretch; j < std::min(x.cols(), (task + 1) * stretch); ++j) {
      standardize(x.rows, x[j], shifted ? typical_value(x[j], x.rows) : 0, 1, column.data());
      copy.lengths[j] = std::sqrt(dot(column, column));
      if (copy.lengths[j] == 0) continue;
      standardize(x.rows, column.data(), 0, 1 / copy.lengths[j], copy.values.col(j));
    }
  });
  return copy;
}

class DenseScreen final : public Screen {
 public:
  DenseScreen(const RoundedCopy& copy, const Problem& problem, const Sample& sample,
              Executor& executor)
      : values_(copy.values),
        lengths_(copy.lengths),
        rows_(sample.rows),
        executor_(executor),
        // No sum of products has a longer chain of roundings than this, at the narrowest width.
        error_(6e-8 * (16 + static_cast<double>(values_.rows()) / 4)),
        multipliers_(values_.cols()) {
    std::vector<float> all_weights(values_.rows());
    for (Index i = 0; i < length(rows_); ++i)
      all_weights[rows_[i]] += static_cast<float>(sample.weights[i]);
    for (Index j = 0; j < values_.cols(); ++j) {
      if (j % kStretch == 0) executor.checkpoint();
      if (copy.lengths[j] == 0 || std::isinf(sample.factors[j])) continue;
      double least_scale = 1 / copy.lengths[j];
      if (problem.standardize) {
        const Sums sums = weighted_sums(values_.rows(), all_weights.data(), values_.col(j));
        const double variance = sums.second * (1 - 3 * error_) - sums.first * sums.first;
        least_scale = std::sqrt(std::max(variance, 0.0));
      }
      multipliers_[j] = 1 / std::max(least_scale * sample.factors[j], 1e-150);
    }
  }

  Matrix<double> largest_pulls(const Indices& columns, const std::vector<const Vector*>& residuals,
                               int responses) const override {
    Matrix<double> bounds(length(columns), length(residuals));
    Vector multipliers(columns.size());
    for (Index j = 0; j < length(columns); ++j) multipliers[j] = multipliers_[columns[j]];
    const auto visit = [&](Index first, Index size, Index k, const float* products, double length) {
      double* out = bounds.col(k / responses) + first;
      const auto raise = [error = error_, length](auto& raised, const auto& old,
                                                  const auto& product,
                                                  const auto& multiplier) HONESTFIT_LAMBDA {
        const auto bound = ((product < 0.0 ? -product : product) + error) * length * multiplier;
        raised = bound > old ? bound : old;
      };
      simd::transform(size, raise, out, out, products, &multipliers[first]);
    };
    for_each_stretch(columns, residuals, responses, visit);
    return bounds;
  }

  Products products(const Indices& columns, const std::vector<const Vector*>& residuals,
                    int responses) const override {
    const Index count = length(residuals) * responses;
    Products all{Matrix<double>(length(columns), count), {}, Vector(count)};
    for (const int column : columns) all.errors.push_back(error_ * lengths_[column]);
    const auto visit = [&](Index first, Index size, Index k, const float* products, double length) {
      all.lengths[k] = length;
      for (Index j = 0; j < size; ++j) {
        all.values(first + j, k) = products[j] * length * lengths_[columns[first + j]];
      }
    };
    for_each_stretch(columns, residuals, responses, visit);
    return all;
  }

 private:
  // Visits the products of a stretch of the rounded columns with one response's residual, which is
  // divided by its length. Residuals sum to zero wherever there is an intercept, so a column's
  // centre does not matter.
  template <class Visit>
  void for_each_stretch(const Indices& columns, const std::vector<const Vector*>& residuals,
                        int responses, const Visit& visit) const {
    const Index count = length(residuals) * responses;
    Matrix<float> right(values_.rows(), count);
    Vector lengths(count);
    Vector by_row(values_.rows());
    for (Index k = 0; k < count; ++k) {
      const double* residual = residuals[k / responses]->data() + k % responses * length(rows_);
      std::fill(by_row.begin(), by_row.end(), 0.0);
      for (Index i = 0; i < length(rows_); ++i) by_row[rows_[i]] += residual[i];
      lengths[k] = std::sqrt(dot(by_row, by_row));
      standardize(length(by_row), by_row.data(), 0, lengths[k] > 0 ? 1 / lengths[k] : 0,
                  right.col(k));
    }
    const std::vector<const float*> right_columns = right.columns(0, count);
    std::vector<const float*> left(kStretch);
    std::vector<float> products(kStretch * count);
    for (Index first = 0; first < length(columns); first += kStretch) {
      executor_.checkpoint();
      const Index size = std::min(kStretch, length(columns) - first);
      for (Index j = 0; j < size; ++j) left[j] = values_.col(columns[first + j]);
      std::fill(products.begin(), products.end(), 0.0F);
      add_cross(values_.rows(), left.data(), size, right_columns.data(), count, products.data(),
                kStretch);
      for (Index k = 0; k < count; ++k) visit(first, size, k, &products[k * kStretch], lengths[k]);
    }
  }

  const Matrix<float>& values_;
  const Vector& lengths_;
  const Indices& rows_;
  Executor& executor_;
  double error_;
  Vector multipliers_;
};

class DensePredictors final : public Predictors {
 public:
  DensePredictors(const Columns& x, const Problem& problem, Executor& executor)
      : x_(x), problem_(problem), executor_(executor) {}

  Index cols() const override { return x_.cols(); }
  double cost() const override { return static_cast<double>(x_.rows * x_.cols()); }

  Moments moments() const override {
    const Resamples none;
    return FoldMoments(dense_source(x_, problem_.weights, executor_), x_.rows, none).all();
  }

  std::unique_ptr<Block> block(const Sample& sample) const override {
    return make_dense_block(x_, problem_, sample, slabs_);
  }

  std::unique_ptr<Screen> screen(const Sample& sample) const override {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (!copy_) {
        copy_ = std::make_unique<RoundedCopy>(round_columns(x_, problem_.centers(), executor_));
      }
    }
    return std::make_unique<DenseScreen>(*copy_, problem_, sample, executor_);
  }

  void add_links(const Indices& rows, const std::vector<Solution>& path,
                 Matrix<double>& out) const override {
    const int responses = problem_.responses;
    Indices used;
    Indices place(x_.cols(), -1);
    for (const Solution& solution : path) {
      for (const int variable : solution.variables) {
        if (place[variable / responses] >= 0) continue;
        place[variable / responses] = static_cast<int>(used.size());
        used.push_back(variable / responses);
      }
    }
    Matrix<double> slopes(length(used), out.cols());
    for (Index k = 0; k < length(path); ++k) {
      for (Index i = 0; i < length(path[k].variables); ++i) {
        const int variable = path[k].variables[i];
        slopes(place[variable / responses], k * responses + variable % responses) =
            path[k].values[i];
      }
    }
    constexpr Index width = 32;
    Matrix<double> gathered(length(rows), width);
    for (Index first = 0; first < length(used); first += width) {
      executor_.checkpoint();
      const Index size = std::min(width, length(used) - first);
      for (Index j = 0; j < size; ++j) {
        const double* x = x_[used[first + j]];
        for (Index i = 0; i < length(rows); ++i) gathered(i, j) = x[rows[i]];
      }
      add_product(length(rows), gathered.columns(0, size).data(), size, slopes.col(0) + first,
                  slopes.stride(), out.cols(), out.col(0), out.stride());
    }
  }

 private:
  const Columns& x_;
  const Problem& problem_;
  Executor& executor_;
  mutable Pool<Slabs> slabs_;
  // Made on first use: the Gram engine and ridge paths never screen.
  mutable std::mutex mutex_;
  mutable std::unique_ptr<RoundedCopy> copy_;
};

}  // namespace

std::unique_ptr<Predictors> make_predictors(const Columns& x, const Problem& problem,
                                            Executor& executor) {
  return std::make_unique<DensePredictors>(x, problem, executor);
}

}  // namespace honestfit::penalized
