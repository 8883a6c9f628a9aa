#include "core/penalized/storage/dense_block.h"

#include "core/linalg/centring.h"
#include "core/linalg/products.h"

namespace honestfit::penalized {
namespace {

/// Columns in slabs that never move. The place of one that leaves is used again. Any `slabs` given,
/// and those added, have room for `capacity` rows.
template <class T>
class ColumnStore {
 public:
  ColumnStore(Index rows, Index capacity, std::vector<Matrix<T>>& slabs)
      : rows_(rows), capacity_(capacity), slabs_(slabs) {}

  Index size() const { return length(columns_); }
  const T* operator[](Index position) const { return columns_[position]; }

  T* append() {
    if (spare_.empty()) {
      if (used_ == length(slabs_)) slabs_.emplace_back(capacity_, capacity_ > 100000 ? 1 : 16);
      Matrix<T>& slab = slabs_[used_++];
      for (Index j = slab.cols() - 1; j >= 0; --j) spare_.push_back(slab.col(j));
    }
    columns_.push_back(spare_.back());
    spare_.pop_back();
    return columns_.back();
  }

  void truncate(Index size) {
    spare_.insert(spare_.end(), columns_.begin() + size, columns_.end());
    columns_.resize(size);
  }

  void keep(const Indices& positions) {
    for (Index k = 0; k < length(positions); ++k) std::swap(columns_[k], columns_[positions[k]]);
    truncate(length(positions));
  }

  void add_product(const Indices& positions, const T* values, Index count, T* out) const {
    honestfit::add_product(rows_, at(positions).data(), length(positions), values,
                           length(positions), count, out, rows_);
  }

  std::vector<T> cross(const Indices& positions, const T* right, Index stride, Index count) const {
    std::vector<const T*> pointers(count);
    for (Index k = 0; k < count; ++k) pointers[k] = right + k * stride;
    std::vector<T> products(positions.size() * count);
    add_cross<T>(rows_, at(positions).data(), length(positions), pointers.data(), count,
                 products.data(), length(positions));
    return products;
  }

  std::vector<T> weighted_cross(const T* weights, const Indices& left, const Indices& right) const {
    weighted_.reserve(rows_, length(right));
    for (Index j = 0; j < length(right); ++j) {
      multiply<T>(rows_, columns_[right[j]], weights, weighted_.col(j));
    }
    return cross(left, weighted_.col(0), weighted_.stride(), length(right));
  }

 private:
  std::vector<const T*> at(const Indices& positions) const {
    std::vector<const T*> columns(positions.size());
    for (Index k = 0; k < length(positions); ++k) columns[k] = columns_[positions[k]];
    return columns;
  }

  Index rows_;
  Index capacity_;
  std::vector<Matrix<T>>& slabs_;
  Index used_ = 0;
  std::vector<T*> columns_;
  std::vector<T*> spare_;
  mutable Matrix<T> weighted_;
};

/// Values in single precision, divided by a `scale` that keeps them in its range.
struct Narrowed {
  Narrowed(const double* from, Index count)
      : scale(std::max(std::sqrt(dot(count, from, from)), 1e-150)), values(count) {
    standardize(count, from, 0, 1 / scale, values.data());
  }

  Vector widen(const std::vector<float>& products) const {
    Vector wide(products.begin(), products.end());
    standardize(length(wide), wide.data(), 0, scale, wide.data());
    return wide;
  }

  double scale;
  std::vector<float> values;
};

/// The dense kernels want each lane as a column, and turning them costs little beside a product.
class DenseLanes final : public LaneBlock {
 public:
  DenseLanes(const ColumnStore<float>& columns, Index rows) : columns_(columns), rows_(rows) {}

  void use_lanes(Index count) override { lanes_ = count < 3 ? count : (count + 3) / 4 * 4; }

  void multiply(const Indices& positions, const Floats* values, Floats* by_row) override {
    by_row_.assign(rows_ * lanes_, 0);
    finish_product(positions, values, by_row);
  }

  void add_product(const Indices& positions, const Floats* values, Floats* by_row) override {
    take_rows(by_row);
    finish_product(positions, values, by_row);
  }

  void cross(const Indices& positions, const Floats* by_row, Floats* out) override {
    take_rows(by_row);
    by_position_ = columns_.cross(positions, by_row_.data(), rows_, lanes_);
    interleave(length(positions), by_position_.data(), lanes_, out);
  }

 private:
  void take_rows(const Floats* by_row) {
    by_row_.resize(rows_ * lanes_);
    deinterleave(rows_, by_row, lanes_, by_row_.data());
  }

  void finish_product(const Indices& positions, const Floats* values, Floats* by_row) {
    by_position_.resize(positions.size() * lanes_);
    deinterleave(length(positions), values, lanes_, by_position_.data());
    columns_.add_product(positions, by_position_.data(), lanes_, by_row_.data());
    interleave(rows_, by_row_.data(), lanes_, by_row);
  }

  const ColumnStore<float>& columns_;
  Index rows_;
  Index lanes_ = Floats::kCount;
  std::vector<float> by_position_;
  std::vector<float> by_row_;
};

class DenseBlock final : public Block {
 public:
  DenseBlock(const Columns& x, const Problem& problem, const Sample& sample, Pool<Slabs>& pool)
      : x_(x),
        problem_(problem),
        sample_(sample),
        count_(length(sample.rows)),
        slabs_(pool),
        exact_(count_, x.rows, slabs_->exact),
        rough_(count_, x.rows, slabs_->rough) {}

  void append_intercept() override { std::fill_n(exact_.append(), count_, 1.0); }

  ColumnScale append(int column) override {
    const ColumnScale scale = standardize_column(x_, column, problem_, sample_, exact_.append());
    if (scale.inverse == 0) exact_.truncate(exact_.size() - 1);
    return scale;
  }

  void keep(const Indices& positions) override {
    exact_.keep(positions);
    rough_.keep(
        {positions.begin(), std::lower_bound(positions.begin(), positions.end(), rough_.size())});
  }

  double cost() const override { return static_cast<double>(count_ * exact_.size()); }

  double bytes() const override {
    return static_cast<double>(count_ * (8 * exact_.size() + 4 * rough_.size()));
  }

  // Least squares makes one pass for each penalty, and a small block stays in the cache anyway.
  bool gains_from_rough() const override {
    return !problem_.family->is_least_squares() && count_ >= 1000 && count_ * x_.cols() >= 150000;
  }

  void add_product(const Indices& positions, const double* values, Index count, Precision precision,
                   double* out) const override {
    if (precision == Precision::exact) {
      exact_.add_product(positions, values, count, out);
      return;
    }
    const Narrowed narrow(values, length(positions) * count);
    std::vector<float> product(count_ * count);
    rough().add_product(positions, narrow.values.data(), count, product.data());
    const auto add = [scale = narrow.scale](auto& sum, const auto& old, const auto& part)
                         HONESTFIT_LAMBDA { sum = old + scale * part; };
    simd::transform<64>(length(product), add, out, out, product.data());
  }

  Vector cross(const Indices& positions, const double* right, Index count,
               Precision precision) const override {
    if (precision == Precision::exact) return exact_.cross(positions, right, count_, count);
    const Narrowed narrow(right, count_ * count);
    return narrow.widen(rough().cross(positions, narrow.values.data(), count_, count));
  }

  Vector weighted_cross(const double* weights, const Indices& left, const Indices& right,
                        Precision precision) const override {
    if (precision == Precision::exact) return exact_.weighted_cross(weights, left, right);
    const Narrowed narrow(weights, count_);
    return narrow.widen(rough().weighted_cross(narrow.values.data(), left, right));
  }

  Vector weighted_squares(const Indices& positions, const double* weights) const override {
    Vector squares;
    for (const int k : positions)
      squares.push_back(weighted_sums(count_, weights, exact_[k]).second);
    return squares;
  }

  std::unique_ptr<LaneBlock> lanes() const override {
    return std::make_unique<DenseLanes>(rough(), count_);
  }

 private:
  // The copy in single precision is made as it is needed.
  const ColumnStore<float>& rough() const {
    for (Index j = rough_.size(); j < exact_.size(); ++j) {
      standardize(count_, exact_[j], 0, 1, rough_.append());
    }
    return rough_;
  }

  const Columns& x_;
  const Problem& problem_;
  Sample sample_;
  Index count_;
  Pool<Slabs>::Lease slabs_;
  ColumnStore<double> exact_;
  mutable ColumnStore<float> rough_;
};

}  // namespace

ColumnScale standardize_column(const Columns& x, Index column, const Problem& problem,
                               const Sample& sample, double* out) {
  const Index count = length(sample.rows);
  const double mean = centre_rows(x[column], sample.rows, sample.weights.data(), out);
  const double variance = weighted_sums(count, sample.weights.data(), out).second;
  const ColumnScale scale = scale_column(problem, sample.factors[column], mean, variance);
  standardize(count, out, problem.centers() ? 0 : -mean, scale.inverse, out);
  return scale;
}

std::unique_ptr<Block> make_dense_block(const Columns& x, const Problem& problem,
                                        const Sample& sample, Pool<Slabs>& pool) {
  return std::make_unique<DenseBlock>(x, problem, sample, pool);
}

}  // namespace honestfit::penalized
