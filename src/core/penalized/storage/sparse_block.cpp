#include "core/penalized/storage/sparse_block.h"

#include <numeric>

#include "core/linalg/products.h"
#include "core/linalg/sparse_products.h"

namespace honestfit::penalized {
namespace {

// From this many vectors on, a product is faster with one in each lane.
constexpr Index kFewestForLanes = 3;

template <class T>
Lanes<T> total_of(const Lanes<T>* lanes, Index count) {
  return simd::sweep<T>(count, [=](Index i, auto part, auto* total)
                                   HONESTFIT_LAMBDA { total[0] += part(lanes[i]); })[0];
}

/// Some columns' entries, and the constant that each has subtracted from all of its rows.
template <class T>
struct CenteredColumns {
  SparseLines<T> lines() const { return {start.data(), index.data(), value.data()}; }

  /// by_row -= the constants' part of the columns at `positions` times `values`.
  void center(const Indices& positions, const Lanes<T>* values, Lanes<T>* by_row) const {
    const T* constants = constant.data();
    const int* at = positions.data();
    const Lanes<T> shift =
        simd::sweep<T>(length(positions), [=](Index k, auto part, auto* total) HONESTFIT_LAMBDA {
          total[0] += constants[at[k]] * part(values[k]);
        })[0];
    simd::sweep<T>(rows, [=](Index i, auto part, auto* /*total*/)
                             HONESTFIT_LAMBDA { part(by_row[i]) -= part(shift); });
  }

  void add_product(const Indices& positions, const Lanes<T>* values, Lanes<T>* by_row) const {
    scatter(lines(), positions.data(), length(positions), values, by_row);
    center(positions, values, by_row);
  }

  void cross(const Indices& positions, const Lanes<T>* by_row, Lanes<T>* out) const {
    const Lanes<T> total = total_of(by_row, rows);
    gather(lines(), positions.data(), length(positions), by_row, out);
    const T* constants = constant.data();
    const int* at = positions.data();
    simd::sweep<T>(length(positions), [=](Index k, auto part, auto* /*total*/) HONESTFIT_LAMBDA {
      part(out[k]) -= constants[at[k]] * part(total);
    });
  }

  Index rows = 0;
  Indices start{0};
  Indices index;
  std::vector<T> value;
  std::vector<T> constant;
};

// Where each line starts, given their lengths, once all are padded to the kernels' stride.
Indices padded_starts(const Indices& lengths) {
  Indices start{0};
  Index total = 0;
  for (const int count : lengths) {
    total += (Index{count} + kSparseUnroll - 1) / kSparseUnroll * kSparseUnroll;
    if (total > std::numeric_limits<int>::max()) throw std::bad_alloc();
    start.push_back(static_cast<int>(total));
  }
  return start;
}

/// Holds the entries by column and by row, as reading scattered lanes is faster than adding to
/// them.
class SparseLanes final : public LaneBlock {
 public:
  explicit SparseLanes(const CenteredColumns<double>& exact)
      : positions_(sequence(0, length(exact.constant))), rows_(sequence(0, exact.rows)) {
    Indices lengths(positions_.size());
    for (const int j : positions_) lengths[j] = exact.start[j + 1] - exact.start[j];
    columns_.rows = exact.rows;
    columns_.start = padded_starts(lengths);
    columns_.index.resize(columns_.start.back());
    columns_.value.resize(columns_.start.back());
    columns_.constant.assign(exact.constant.begin(), exact.constant.end());
    lengths.assign(exact.rows, 0);
    for (const int row : exact.index) ++lengths[row];
    row_start_ = padded_starts(lengths);
    row_index_.resize(row_start_.back());
    row_value_.resize(row_start_.back());
    Indices next = row_start_;
    for (const int j : positions_) {
      for (int k = exact.start[j], to = columns_.start[j]; k < exact.start[j + 1]; ++k, ++to) {
        const int at = next[exact.index[k]]++;
        columns_.index[to] = exact.index[k];
        row_index_[at] = j;
        row_value_[at] = columns_.value[to] = static_cast<float>(exact.value[k]);
      }
    }
  }

  void multiply(const Indices& positions, const Floats* values, Floats* by_row) override {
    if (2 * positions.size() < positions_.size()) {
      std::fill_n(by_row, rows_.size(), Floats());
      add_product(positions, values, by_row);
      return;
    }
    const bool is_whole = positions.size() == positions_.size();
    if (!is_whole) padded_.assign(positions_.size(), Floats());
    for (Index k = 0; k < length(positions) && !is_whole; ++k) padded_[positions[k]] = values[k];
    gather<float>({row_start_.data(), row_index_.data(), row_value_.data()}, rows_.data(),
                  length(rows_), is_whole ? values : padded_.data(), by_row);
    columns_.center(positions, values, by_row);
  }

  void add_product(const Indices& positions, const Floats* values, Floats* by_row) override {
    columns_.add_product(positions, values, by_row);
  }

  void cross(const Indices& positions, const Floats* by_row, Floats* out) override {
    columns_.cross(positions, by_row, out);
  }

 private:
  Indices positions_;
  Indices rows_;
  CenteredColumns<float> columns_;
  Indices row_start_;
  Indices row_index_;
  std::vector<float> row_value_;
  std::vector<Floats> padded_;
};

class SparseBlock final : public Block, private CenteredColumns<double> {
 public:
  explicit SparseBlock(SparseTraining training) : training_(std::move(training)) {
    rows = length(training_.weights);
  }

  void append_intercept() override { close_column(-1); }

  ColumnScale append(int column) override {
    const ColumnScale scale = training_.scale(column);
    if (scale.inverse == 0) return scale;
    Index count = 0;
    training_.for_each_entry(column, [&](int, double) { ++count; });
    // A column with no zero may be far from the origin, so it is centred as it is stored.
    const double removed = count == rows ? scale.center : 0;
    training_.for_each_entry(column, [&](int row, double entry) {
      index.push_back(row);
      value.push_back((entry - removed) * scale.inverse);
    });
    close_column((scale.center - removed) * scale.inverse);
    return scale;
  }

  void keep(const Indices& positions) override {
    Indices kept{0};
    for (const int position : positions) {
      int to = kept.back();
      for (int k = start[position]; k < start[position + 1]; ++k, ++to) {
        index[to] = index[k];
        value[to] = value[k];
      }
      constant[kept.size() - 1] = constant[position];
      kept.push_back(to);
    }
    start = kept;
    constant.resize(positions.size());
    index.resize(start.back());
    value.resize(start.back());
  }

  double cost() const override {
    return sparse_cost(length(value), length(constant)) + 2 * static_cast<double>(rows);
  }

  double bytes() const override { return 15 * static_cast<double>(value.size()); }

  bool gains_from_rough() const override { return false; }

  void add_product(const Indices& positions, const double* values, Index count,
                   Precision /*precision*/, double* out) const override {
    const Index size = length(positions);
    in_lanes(
        count, [&](Index c) { add_one(positions, values + c * size, out + c * rows); },
        [&](Index c, Index taken) {
          by_position_.resize(size);
          interleave(size, values + c * size, taken, by_position_.data());
          interleave(rows, out + c * rows, taken, by_row_.data());
          CenteredColumns::add_product(positions, by_position_.data(), by_row_.data());
          deinterleave(rows, by_row_.data(), taken, out + c * rows);
        });
  }

  Vector cross(const Indices& positions, const double* right, Index count,
               Precision /*precision*/) const override {
    const Index size = length(positions);
    Vector products(size * count);
    in_lanes(
        count, [&](Index c) { cross_one(positions, right + c * rows, products.data() + c * size); },
        [&](Index c, Index taken) {
          by_position_.resize(size);
          interleave(rows, right + c * rows, taken, by_row_.data());
          CenteredColumns::cross(positions, by_row_.data(), by_position_.data());
          deinterleave(size, by_position_.data(), taken, products.data() + c * size);
        });
    return products;
  }

  // With z a column's stored entries and c its constant, (z - c)'W(z - c) expands into terms that
  // need only the stored entries.
  Vector weighted_cross(const double* weights, const Indices& left, const Indices& right,
                        Precision /*precision*/) const override {
    constexpr Index width = Lanes<double>::kCount;
    const double total = std::reduce(weights, weights + rows);
    Vector sums(left.size());
    for (Index i = 0; i < length(left); ++i) sums[i] = lines().dot(left[i], weights);
    Vector products(left.size() * right.size());
    by_row_.assign(rows, Lanes<double>());
    by_position_.resize(left.size());
    for (Index first = 0; first < length(right); first += width) {
      const Index count = std::min(width, length(right) - first);
      const auto spread = [&](double scale) {
        for (Index lane = 0; lane < count; ++lane) {
          for (Index k = start[right[first + lane]]; k < start[right[first + lane] + 1]; ++k) {
            by_row_[index[k]][lane] = scale * weights[index[k]] * value[k];
          }
        }
      };
      spread(1);
      gather(lines(), left.data(), length(left), by_row_.data(), by_position_.data());
      spread(0);
      for (Index lane = 0; lane < count; ++lane) {
        const double shift = constant[right[first + lane]];
        const double centered = lines().dot(right[first + lane], weights) - shift * total;
        double* out = &products[(first + lane) * left.size()];
        for (Index i = 0; i < length(left); ++i) {
          out[i] = by_position_[i][lane] - shift * sums[i] - constant[left[i]] * centered;
        }
      }
    }
    return products;
  }

  Vector weighted_squares(const Indices& positions, const double* weights) const override {
    const double total = std::reduce(weights, weights + rows);
    Vector squares;
    for (const int j : positions) {
      double square = total * constant[j] * constant[j];
      for (Index k = start[j]; k < start[j + 1]; ++k) {
        square += weights[index[k]] * value[k] * (value[k] - 2 * constant[j]);
      }
      squares.push_back(square);
    }
    return squares;
  }

  std::unique_ptr<LaneBlock> lanes() const override {
    return std::make_unique<SparseLanes>(static_cast<const CenteredColumns&>(*this));
  }

 private:
  // Covers `count` vectors by calls of `several(first, taken)`, and any last few by `one(first)`.
  template <class One, class Several>
  void in_lanes(Index count, const One& one, const Several& several) const {
    Index done = 0;
    while (count - done >= kFewestForLanes) {
      const Index taken = std::min<Index>(Lanes<double>::kCount, count - done);
      by_row_.resize(rows);
      several(done, taken);
      done += taken;
    }
    for (; done < count; ++done) one(done);
  }

  void add_one(const Indices& positions, const double* values, double* out) const {
    double shift = 0;
    for (const int position : positions) {
      const double scale = *values++;
      shift += scale * constant[position];
      const Index last = start[position + 1];
      for (Index k = start[position]; k < last; ++k) out[index[k]] += scale * value[k];
    }
    standardize(rows, out, shift, 1, out);
  }

  void cross_one(const Indices& positions, const double* right, double* out) const {
    const double total = std::reduce(right, right + rows);
    for (const int j : positions) *out++ = lines().dot(j, right) - constant[j] * total;
  }

  void close_column(double shift) {
    start.push_back(static_cast<int>(index.size()));
    constant.push_back(shift);
  }

  SparseTraining training_;
  mutable std::vector<Lanes<double>> by_row_;
  mutable std::vector<Lanes<double>> by_position_;
};

}  // namespace

std::unique_ptr<Block> make_sparse_block(SparseTraining training) {
  return std::make_unique<SparseBlock>(std::move(training));
}

}  // namespace honestfit::penalized
