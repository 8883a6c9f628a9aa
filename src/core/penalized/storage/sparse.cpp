#include <numeric>

#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/linalg/sparse_products.h"
#include "core/penalized/storage/sparse_block.h"

namespace honestfit::penalized {
namespace {

class SparseScreen final : public Screen {
 public:
  SparseScreen(const SparseTraining& training, const Indices& rows)
      : x_(training.x), rows_(rows), multipliers_(x_.cols), centers_(x_.cols) {
    for (Index j = 0; j < x_.cols; ++j) {
      const ColumnScale scale = training.scale(j);
      multipliers_[j] = scale.inverse / std::max(scale.variable.lasso({1, 0}), 1e-150);
      centers_[j] = scale.center;
    }
  }

  Matrix<double> largest_pulls(const Indices& columns, const std::vector<const Vector*>& residuals,
                               int responses) const override {
    Matrix<double> bounds(length(columns), length(residuals));
    for_each_product(columns, residuals, responses,
                     [&](Index i, Index /*k*/, Index residual, double product, const Sum& sum) {
                       bounds(i, residual) =
                           std::max(bounds(i, residual), bound(columns[i], product, sum));
                     });
    return bounds;
  }

  Products products(const Indices& columns, const std::vector<const Vector*>& residuals,
                    int responses) const override {
    const Index count = length(residuals) * responses;
    Products all{Matrix<double>(length(columns), count), {}, Vector(count)};
    for (const int column : columns) all.errors.push_back(std::abs(centers_[column]));
    for_each_product(columns, residuals, responses,
                     [&](Index i, Index k, Index /*residual*/, double product, const Sum& sum) {
                       all.values(i, k) = product - centers_[columns[i]] * sum.total;
                       all.lengths[k] = sum.rounding;
                     });
    return all;
  }

 private:
  // Visits the i-th column's uncentred product with the k-th response of all, which is of a
  // `residual`.
  template <class Visit>
  void for_each_product(const Indices& columns, const std::vector<const Vector*>& residuals,
                        int responses, const Visit& visit) const {
    const Index count = length(residuals) * responses;
    const SparseLines<double> lines{x_.start, x_.row, x_.value};
    const auto residual = [&](Index k) {
      return residuals[k / responses]->data() + k % responses * length(rows_);
    };
    if (count == 1) {
      Vector by_row(x_.rows);
      for (Index i = 0; i < length(rows_); ++i) by_row[rows_[i]] += residual(0)[i];
      const Sum sum = sum_of(residual(0));
      for (Index i = 0; i < length(columns); ++i) {
        visit(i, 0, 0, lines.dot(columns[i], by_row.data()), sum);
      }
      return;
    }
    std::vector<Lanes<double>> by_row(x_.rows);
    std::array<Lanes<double>, kStretch> pulls;
    for (Index first = 0; first < count; first += kWidth) {
      const Index width = std::min(kWidth, count - first);
      std::array<const double*, kWidth> sources{};
      std::array<Sum, kWidth> sums{};
      for (Index k = 0; k < width; ++k) {
        sources[k] = residual(first + k);
        sums[k] = sum_of(sources[k]);
      }
      if (first > 0) std::fill(by_row.begin(), by_row.end(), Lanes<double>());
      for (Index i = 0; i < length(rows_); ++i) {
        for (Index k = 0; k < width; ++k) by_row[rows_[i]][k] += sources[k][i];
      }
      for (Index at = 0; at < length(columns); at += kStretch) {
        const Index size = std::min(kStretch, length(columns) - at);
        gather(lines, &columns[at], size, by_row.data(), pulls.data());
        for (Index k = 0; k < width; ++k) {
          const Index own = (first + k) / responses;
          for (Index i = 0; i < size; ++i) visit(at + i, first + k, own, pulls[i][k], sums[k]);
        }
      }
    }
  }

  static constexpr Index kWidth = Lanes<double>::kCount;
  static constexpr Index kStretch = 128;

  /// A residual's sum, and how far rounding may have moved its product with a column of ones.
  struct Sum {
    double total;
    double rounding;
  };

  Sum sum_of(const double* residual) const {
    const Index count = length(rows_);
    return {std::reduce(residual, residual + count),
            1e-14 * std::sqrt(dot(count, residual, residual) * static_cast<double>(x_.rows))};
  }

  double bound(int column, double product, const Sum& sum) const {
    const double center = centers_[column];
    return (std::abs(product - center * sum.total) + sum.rounding * std::abs(center)) *
           multipliers_[column];
  }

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

  double cost() const override { return sparse_cost(x_.start[x_.cols], x_.cols); }

  Moments moments() const override {
    const Resamples none;
    const Vector& weights = problem_.weights;
    return FoldMoments(sparse_source(x_, weights, weights, executor_), x_.rows, none).all();
  }

  std::unique_ptr<Block> block(const Sample& sample) const override {
    return make_sparse_block(training(sample));
  }

  std::unique_ptr<Screen> screen(const Sample& sample) const override {
    return std::make_unique<SparseScreen>(training(sample), sample.rows);
  }

  void add_links(const Indices& rows, const std::vector<Solution>& path,
                 Matrix<double>& out) const override {
    const int responses = problem_.responses;
    std::vector<bool> is_used(x_.cols);
    for (const Solution& solution : path) {
      for (const int variable : solution.variables) is_used[variable / responses] = true;
    }
    const SparseRows chosen(x_, rows);
    Indices start{0};
    Indices row;
    Vector value;
    for (Index j = 0; j < x_.cols; ++j) {
      if (is_used[j]) {
        chosen.for_each_entry(j, [&](int position, double entry) {
          row.push_back(position);
          value.push_back(entry);
        });
      }
      start.push_back(static_cast<int>(row.size()));
    }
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
  SparseTraining training(const Sample& sample) const { return {x_, problem_, sample}; }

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
