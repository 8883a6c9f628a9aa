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

/// Holds the entries by row. A column that is mostly zero in a part has a variance near its mean
/// square, so it is centred after its products are summed. Any other is filled in, less a value
/// near its mean.
class SparseSource final : public GramSource {
 public:
  SparseSource(const SparseColumns& x, const Vector& last, const Vector& weights,
               Executor& executor)
      : x_(x), last_(last), weights_(weights), executor_(executor), start_(x.rows + 1) {
    for (int k = 0; k < x.start[x.cols]; ++k) ++start_[x.row[k] + 1];
    std::partial_sum(start_.begin(), start_.end(), start_.begin());
    index_.resize(start_.back());
    value_.resize(start_.back());
    Indices next = start_;
    for (int j = 0; j < x.cols; ++j) {
      executor.checkpoint();
      for (int k = x.start[j]; k < x.start[j + 1]; ++k) {
        index_[next[x.row[k]]] = j;
        value_[next[x.row[k]]++] = x.value[k];
      }
    }
  }

  Index cols() const override { return x_.cols + 1; }

  std::vector<Moments> moments(const std::vector<Indices>& parts) const override {
    std::vector<Moments> all(parts.size());
    executor_.for_each(length(parts), 20 * static_cast<double>(value_.size()),
                       [&](Index k, int) { all[k] = moments_of(parts[k]); });
    return all;
  }

 private:
  double entry(int row, Index column) const {
    if (column == x_.cols) return last_[row];
    const auto end = index_.begin() + start_[row + 1];
    const auto found = std::lower_bound(index_.begin() + start_[row], end, column);
    return found != end && *found == column ? value_[found - index_.begin()] : 0;
  }

  // The entry nearest to `mean`. No entry is further from it than twice as far as from the mean.
  double nearest_entry(const Indices& rows, Index column, double mean) const {
    double nearest = HUGE_VAL;
    for (const int row : rows) {
      const double value = entry(row, column);
      if (std::abs(value - mean) < std::abs(nearest - mean)) nearest = value;
    }
    return nearest;
  }

  // The sums of the columns less their origins, and of their products. `shifted` lists the
  // predictors whose origins are not zero.
  void add_rows(const Indices& rows, const Indices& shifted, Moments& moments) const {
    Indices filled_index;
    Vector filled_value;
    for (Index i = 0; i < length(rows); ++i) {
      if (i % 1024 == 0) executor_.checkpoint();
      const int row = rows[i];
      const int* index = index_.data() + start_[row];
      const double* value = value_.data() + start_[row];
      Index count = start_[row + 1] - start_[row];
      if (!shifted.empty()) {
        filled_index.clear();
        std::set_union(index, index + count, shifted.begin(), shifted.end(),
                       std::back_inserter(filled_index));
        filled_value.clear();
        for (const int j : filled_index) {
          const bool is_stored = count > 0 && *index == j;
          filled_value.push_back((is_stored ? *value : 0) - moments.origin[j]);
          if (!is_stored) continue;
          ++index;
          ++value;
          --count;
        }
        index = filled_index.data();
        value = filled_value.data();
        count = length(filled_index);
      }
      const double weight = weights_[row];
      const double last = last_[row] - moments.origin.back();
      for (Index a = 0; a < count; ++a) {
        const double weighted = weight * value[a];
        double* out = moments.cross.col(index[a]);
        for (Index b = a; b < count; ++b) out[index[b]] += weighted * value[b];
        out[x_.cols] += weighted * last;
        moments.offset[index[a]] += weighted;
      }
      moments.cross(x_.cols, x_.cols) += weight * last * last;
      moments.offset.back() += weight * last;
      moments.weight += weight;
    }
  }

  // A second pass is needed only if centring cancelled most of some column's squares.
  Moments moments_of(const Indices& rows) const {
    Vector origin(cols());
    origin.back() = typical_value(last_.data(), length(rows), rows.data());
    for (bool is_last = false;; is_last = true) {
      Moments moments(cols());
      moments.rows = length(rows);
      moments.origin = origin;
      if (rows.empty()) return moments;
      Indices shifted;
      for (int j = 0; j < x_.cols; ++j) {
        if (origin[j] != 0) shifted.push_back(j);
      }
      add_rows(rows, shifted, moments);
      Vector& offset = moments.offset;
      for (double& sum : offset) sum /= moments.weight;
      for (Index j = 0; j < cols(); ++j) {
        const double squares = moments.cross(j, j);
        add_scaled(cols() - j, -moments.weight * offset[j], &offset[j], &moments.cross(j, j));
        if (moments.cross(j, j) < 0.01 * squares)
          origin[j] = nearest_entry(rows, j, moments.mean(j));
      }
      if (is_last || origin == moments.origin) return moments;
    }
  }

  const SparseColumns& x_;
  const Vector& last_;
  const Vector& weights_;
  Executor& executor_;
  Indices start_;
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
