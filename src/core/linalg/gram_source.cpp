#include "core/linalg/gram_source.h"

#include <cmath>
#include <numeric>

#include "core/linalg/gram.h"
#include "core/linalg/products.h"

namespace honestfit {
namespace {

// Columns per task. A multiple of every tile's width.
constexpr Index kStrip = 12;
constexpr Index kWideStrip = 48;

// Wide strips reuse more of a panel that is too large for the cache, and suit a tiny Gram too.
Index strip_width(Index size) { return size > 400 || size <= 64 ? kWideStrip : kStrip; }

class DenseSource final : public GramSource {
 public:
  DenseSource(Columns columns, Vector weights, Executor& executor)
      : columns_(std::move(columns)), roots_(std::move(weights)), executor_(executor) {
    for (const double* x : columns_.data) shift_.push_back(typical_value(x, columns_.rows));
    for (double& root : roots_) root = std::sqrt(root);
  }

  const Vector& shift() const override { return shift_; }
  bool is_sparse() const override { return false; }
  const double* column(Index j, Vector& /*storage*/) const override { return columns_[j]; }

  // Each round copies the next rows of every part into a panel, while that stretch of the columns
  // is in cache, and then adds up the panels' products.
  std::vector<Matrix<double>> raw_grams(const std::vector<const Indices*>& parts) const override {
    const Index size = columns_.cols() + 1;
    const Index strips = (size + kStrip - 1) / kStrip;
    const Index depth = std::clamp<Index>(1000000 / (size * length(parts)), 256, 2048) / 128 * 128;
    std::vector<Matrix<double>> grams;
    std::vector<Matrix<double>> panels;
    Index longest = 0;
    for (const Indices* part : parts) {
      grams.emplace_back(size, size);
      panels.emplace_back(std::min(depth, length(*part)) + 7, part->empty() ? 0 : size);
      longest = std::max(longest, length(*part));
    }
    for (Index first = 0; first < longest; first += depth) {
      const auto rows_of = [&](Index part) {
        return std::clamp<Index>(length(*parts[part]) - first, 0, depth);
      };
      double cells = 0;
      for (Index part = 0; part < length(parts); ++part) {
        cells += static_cast<double>(rows_of(part) * size);
      }
      executor_.for_each(strips, 2 * cells, [&](Index strip, int) {
        for (Index j = strip * kStrip; j < std::min(size, (strip + 1) * kStrip); ++j) {
          for (Index part = 0; part < length(parts); ++part) {
            const Index count = rows_of(part);
            if (count == 0) continue;
            const int* rows = parts[part]->data() + first;
            double* out = panels[part].col(j);
            if (j == size - 1) {
              for (Index i = 0; i < count; ++i) out[i] = roots_[rows[i]];
            } else {
              const double* x = columns_[j];
              const double shift = shift_[j];
              for (Index i = 0; i < count; ++i) out[i] = roots_[rows[i]] * (x[rows[i]] - shift);
            }
            std::fill(out + count, out + (count + 7) / 8 * 8, 0.0);
          }
        }
      });
      const Index width = strip_width(size);
      const Index blocks = (size + width - 1) / width;
      const double cost = cells * static_cast<double>(size) / 16;
      executor_.for_each(length(parts) * blocks, cost, [&](Index task, int) {
        const Index part = task / blocks;
        const Index j = task % blocks * width;
        if (rows_of(part) == 0) return;
        // A fresh page that is read before it is written is mapped twice, which stalls every
        // thread.
        for (Index k = j; k < std::min(size, j + width) && first == 0; ++k) {
          std::fill_n(grams[part].col(k) + j, size - j, 0.0);
        }
        const std::vector<const double*> panel = panels[part].columns(j, size - j);
        add_cross((rows_of(part) + 7) / 8 * 8, panel.data(), size - j, panel.data(),
                  std::min(width, size - j), grams[part].col(j) + j, grams[part].stride());
      });
    }
    return grams;
  }

 private:
  Columns columns_;
  Vector roots_;
  Executor& executor_;
  Vector shift_;
};

/// Holds the shifted entries by row. Only a column that is mostly filled is shifted.
class SparseSource final : public GramSource {
 public:
  SparseSource(const SparseColumns& x, const Vector& last, const Vector& weights,
               Executor& executor)
      : x_(x),
        last_(last),
        weights_(weights),
        executor_(executor),
        shift_(x.cols + 1),
        start_(x.rows + 1) {
    Vector storage;
    for (Index j = 0; j <= x.cols; ++j) {
      if (is_filled(j)) shift_[j] = typical_value(column(j, storage), x.rows);
    }
    for_each_entry([&](Index row, Index /*j*/, double /*value*/) { ++start_[row + 1]; });
    std::partial_sum(start_.begin(), start_.end(), start_.begin());
    index_.resize(start_.back());
    value_.resize(start_.back());
    std::vector<Index> next = start_;
    for_each_entry([&](Index row, Index j, double value) {
      index_[next[row]] = static_cast<int>(j);
      value_[next[row]++] = value;
    });
  }

  const Vector& shift() const override { return shift_; }
  bool is_sparse() const override { return true; }

  const double* column(Index j, Vector& storage) const override {
    if (j == x_.cols) return last_.data();
    storage.assign(x_.rows, 0);
    for (int k = x_.start[j]; k < x_.start[j + 1]; ++k) storage[x_.row[k]] = x_.value[k];
    return storage.data();
  }

  std::vector<Matrix<double>> raw_grams(const std::vector<const Indices*>& parts) const override {
    std::vector<Matrix<double>> grams(parts.size());
    executor_.for_each(length(parts), 20 * static_cast<double>(value_.size()),
                       [&](Index part, int) {
                         const Index size = length(shift_) + 1;
                         Matrix<double> gram(size, size);
                         Index work = 0;
                         for (const int row : *parts[part]) {
                           add_row(row, gram);
                           work += start_[row + 1] - start_[row];
                           if (work < 10000) continue;
                           executor_.checkpoint();
                           work = 0;
                         }
                         grams[part] = std::move(gram);
                       });
    return grams;
  }

 private:
  bool is_filled(Index j) const {
    return j == x_.cols || 2 * Index{x_.start[j + 1] - x_.start[j]} > x_.rows;
  }

  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    Vector storage;
    for (Index j = 0; j <= x_.cols; ++j) {
      executor_.checkpoint();
      if (is_filled(j)) {
        const double* values = column(j, storage);
        for (Index row = 0; row < x_.rows; ++row) {
          if (values[row] != shift_[j]) visit(row, j, values[row] - shift_[j]);
        }
      } else {
        for (int k = x_.start[j]; k < x_.start[j + 1]; ++k) visit(x_.row[k], j, x_.value[k]);
      }
    }
  }

  void add_row(int row, Matrix<double>& gram) const {
    const Index ones = length(shift_);
    const Index end = start_[row + 1];
    for (Index a = start_[row]; a < end; ++a) {
      const double weighted = weights_[row] * value_[a];
      double* out = gram.col(index_[a]);
      for (Index b = a; b < end; ++b) out[index_[b]] += weighted * value_[b];
      out[ones] += weighted;
    }
    gram(ones, ones) += weights_[row];
  }

  const SparseColumns& x_;
  const Vector& last_;
  const Vector& weights_;
  Executor& executor_;
  Vector shift_;
  std::vector<Index> start_;
  Indices index_;
  Vector value_;
};

}  // namespace

std::unique_ptr<GramSource> dense_source(Columns columns, const Vector& weights,
                                         Executor& executor) {
  return std::make_unique<DenseSource>(std::move(columns), weights, executor);
}

std::unique_ptr<GramSource> sparse_source(const SparseColumns& x, const Vector& last,
                                          const Vector& weights, Executor& executor) {
  return std::make_unique<SparseSource>(x, last, weights, executor);
}

}  // namespace honestfit
