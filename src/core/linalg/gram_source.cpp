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

/// The next rows of one part, centred on their own means and scaled by their weights' roots. One
/// more row holds the distance from the earlier rows' means, so that the panel's products are just
/// what these rows add to the part's moments.
struct Panel {
  Index height() const { return (count + 8) / 8 * 8; }

  void take(const Indices& part, Index most, const Vector& all_roots, Moments& moments) {
    rows = part.data() + moments.rows;
    count = std::min(most, length(part) - moments.rows);
    is_first = moments.rows == 0;
    roots.resize(count);
    for (Index i = 0; i < count; ++i) roots[i] = all_roots[rows[i]];
    weight = dot(roots, roots);
    earlier_weight = moments.weight;
    moments.rows += count;
    moments.weight += weight;
    if (count > 0) values.reserve(height(), moments.cols());
  }

  void fill(Index j, const double* x, Moments& moments) {
    if (is_first) moments.origin[j] = typical_value(x, count, rows);
    const double origin = moments.origin[j];
    double* out = values.col(j);
    for (Index i = 0; i < count; ++i) out[i] = roots[i] * (x[rows[i]] - origin);
    const double mean = dot(count, roots.data(), out) / weight;
    add_scaled(count, -mean, roots.data(), out);
    const double distance = mean - moments.offset[j];
    const double share = weight / moments.weight;
    std::fill(out + count, out + height(), 0.0);
    out[count] = std::sqrt(earlier_weight * share) * distance;
    moments.offset[j] += share * distance;
  }

  void add_products(Index first, Index width, Moments& moments) const {
    const Index below = moments.cols() - first;
    Matrix<double>& cross = moments.cross;
    // A fresh page that is read before it is written is mapped twice, which stalls every thread.
    for (Index k = 0; k < width && is_first; ++k) std::fill_n(&cross(first, first + k), below, 0.0);
    const std::vector<const double*> columns = values.columns(first, below);
    add_cross(height(), columns.data(), below, columns.data(), width, &cross(first, first),
              cross.stride());
  }

  const int* rows = nullptr;
  Index count = 0;
  bool is_first = true;
  double weight = 0;
  double earlier_weight = 0;
  Vector roots;
  Matrix<double> values;
};

class DenseSource final : public GramSource {
 public:
  DenseSource(Columns columns, Vector weights, Executor& executor)
      : columns_(std::move(columns)), roots_(std::move(weights)), executor_(executor) {
    for (double& root : roots_) root = std::sqrt(root);
  }

  Index cols() const override { return columns_.cols(); }

  // Each round copies the next rows of every part into a panel, while that stretch of the columns
  // is in cache, and then adds up the panels' products.
  std::vector<Moments> moments(const std::vector<Indices>& parts) const override {
    const Index size = cols();
    const Index count = length(parts);
    const Index depth = std::clamp<Index>(1000000 / (size * count), 256, 2048) / 128 * 128;
    std::vector<Moments> all(count);
    for (Moments& moments : all) moments = Moments(size);
    std::vector<Panel> panels(count);
    while (true) {
      double cells = 0;
      for (Index k = 0; k < count; ++k) {
        panels[k].take(parts[k], depth - 1, roots_, all[k]);
        cells += static_cast<double>(panels[k].count * size);
      }
      if (cells == 0) return all;
      executor_.for_each((size + kStrip - 1) / kStrip, 2 * cells, [&](Index strip, int) {
        for (Index j = strip * kStrip; j < std::min(size, (strip + 1) * kStrip); ++j) {
          for (Index k = 0; k < count; ++k) {
            if (panels[k].count > 0) panels[k].fill(j, columns_[j], all[k]);
          }
        }
      });
      const Index width = strip_width(size);
      const Index blocks = (size + width - 1) / width;
      const double cost = cells * static_cast<double>(size) / 16;
      executor_.for_each(count * blocks, cost, [&](Index task, int) {
        const Index k = task / blocks;
        const Index j = task % blocks * width;
        if (panels[k].count > 0) panels[k].add_products(j, std::min(width, size - j), all[k]);
      });
    }
  }

 private:
  Columns columns_;
  Vector roots_;
  Executor& executor_;
};

/// Holds the entries by row. A column that is zero in half of a part's weight has a variance of at
/// least half its mean square, so it is centred after its products are summed. Others are centred
/// first, and so are filled in.
class SparseSource final : public GramSource {
 public:
  SparseSource(const SparseColumns& x, const Vector& last, const Vector& weights,
               Executor& executor)
      : size_(x.cols + 1), weights_(weights), executor_(executor), start_(x.rows + 1, 1) {
    start_[0] = 0;
    for (int k = 0; k < x.start[x.cols]; ++k) ++start_[x.row[k] + 1];
    std::partial_sum(start_.begin(), start_.end(), start_.begin());
    entries_.resize(start_.back());
    std::vector<Index> next = start_;
    for (Index j = 0; j < x.cols; ++j) {
      executor.checkpoint();
      for (int k = x.start[j]; k < x.start[j + 1]; ++k) {
        entries_[next[x.row[k]]++] = {j, x.value[k]};
      }
    }
    for (Index row = 0; row < x.rows; ++row) entries_[next[row]] = {x.cols, last[row]};
  }

  Index cols() const override { return size_; }

  std::vector<Moments> moments(const std::vector<Indices>& parts) const override {
    std::vector<Moments> all(parts.size());
    executor_.for_each(length(parts), 20 * static_cast<double>(entries_.size()),
                       [&](Index k, int) { all[k] = moments_of(parts[k]); });
    return all;
  }

 private:
  struct Entry {
    Index column;
    double value;
  };

  // Sets the means, and returns the columns that are mostly filled.
  Indices find_means(const Indices& rows, Moments& moments) const {
    Vector stored_weight(size_);
    for (const int row : rows) {
      const double weight = weights_[row];
      moments.weight += weight;
      for (Index k = start_[row]; k < start_[row + 1]; ++k) {
        const auto [j, value] = entries_[k];
        if (stored_weight[j] == 0) moments.origin[j] = value;
        stored_weight[j] += weight;
        moments.offset[j] += weight * (value - moments.origin[j]);
      }
    }
    Indices filled;
    for (int j = 0; j < size_; ++j) {
      const bool is_filled = 2 * stored_weight[j] > moments.weight;
      const double moved_weight = stored_weight[j] - (is_filled ? moments.weight : 0);
      moments.offset[j] = (moments.offset[j] + moved_weight * moments.origin[j]) / moments.weight;
      if (is_filled) {
        filled.push_back(j);
      } else {
        moments.origin[j] = 0;
      }
    }
    return filled;
  }

  // A row's entries, with each of the `filled` columns present and centred.
  void read_row(int row, const Indices& filled, const Moments& moments,
                std::vector<Entry>& out) const {
    out.clear();
    const Entry* next = &entries_[start_[row]];
    const Entry* end = entries_.data() + start_[row + 1];
    for (const int j : filled) {
      for (; next->column < j; ++next) out.push_back(*next);
      const double value = next->column == j ? (next++)->value : 0;
      out.push_back({j, (value - moments.origin[j]) - moments.offset[j]});
    }
    out.insert(out.end(), next, end);
  }

  Moments moments_of(const Indices& rows) const {
    Moments moments(size_);
    moments.rows = length(rows);
    if (rows.empty()) return moments;
    const Indices filled = find_means(rows, moments);
    Vector uncentered = moments.offset;
    for (const int j : filled) uncentered[j] = 0;
    for (Index j = 0; j < size_; ++j) {
      standardize(size_ - j, &uncentered[j], 0, -moments.weight * uncentered[j],
                  &moments.cross(j, j));
    }
    std::vector<Entry> entries;
    Index work = 0;
    for (const int row : rows) {
      read_row(row, filled, moments, entries);
      for (auto a = entries.begin(); a != entries.end(); ++a) {
        const double weighted = weights_[row] * a->value;
        double* out = moments.cross.col(a->column);
        for (auto b = a; b != entries.end(); ++b) out[b->column] += weighted * b->value;
      }
      work += length(entries);
      if (work < 10000) continue;
      executor_.checkpoint();
      work = 0;
    }
    return moments;
  }

  Index size_;
  const Vector& weights_;
  Executor& executor_;
  std::vector<Index> start_;
  std::vector<Entry> entries_;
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
