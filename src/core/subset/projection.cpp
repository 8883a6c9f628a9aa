#include "core/subset/projection.h"

#include <utility>

#include "core/linalg/products.h"
#include "core/linalg/simd.h"

namespace honestfit::subset {
namespace {

// A difference below this share of its terms has lost too many digits to use.
constexpr double kCancellation = 1e-6;
// On a smaller factor, reading the clock would cost a fair part of a step.
constexpr Index kLargeFactor = 10000;

// The share of a negligible sum of squares that is rounding.
constexpr double kRoundingShare = 1e-12;
// Dropping a column with this variance inflation leaves too few digits in the others' duals.
constexpr double kRuinousInflation = 1e8;

// x -= v * (v'x) * scale, for `count` vectors x that lie `stride` apart.
struct Deflate {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index size, const double* v, double scale, double* x,
                                   Index stride, Index count) {
    constexpr Index lanes = simd::kLanes<double, Bytes>;
    const Index whole = size / lanes * lanes;
    simd::Pack<double, Bytes> left;
    simd::Pack<double, Bytes> right;
    for (Index j = 0; j < count; ++j) {
      double* column = x + j * stride;
      simd::Pack<double, Bytes> sums = {};
      for (Index i = 0; i < whole; i += lanes) {
        simd::load(left, v + i);
        simd::load(right, column + i);
        sums += left * right;
      }
      double share = simd::sum<double, Bytes>(sums);
      for (Index i = whole; i < size; ++i) share += v[i] * column[i];
      share *= scale;
      for (Index i = 0; i < whole; i += lanes) {
        simd::load(left, v + i);
        simd::load(right, column + i);
        right -= left * share;
        simd::store(column + i, right);
      }
      for (Index i = whole; i < size; ++i) column[i] -= v[i] * share;
    }
  }
};

// The Householder reflection that turns a vector onto one of its coordinates.
class Reflection {
 public:
  Reflection(const double* x, Index size, Index axis) : v_(x, x + size) {
    const double norm = std::sqrt(dot(v_, v_));
    for (double& value : v_) value /= norm;
    v_[axis] += std::copysign(1.0, v_[axis]);
    scale_ = 1 / std::abs(v_[axis]);
  }

  void apply(double* x, Index stride, Index count) const {
    simd::dispatch<Deflate>(length(v_), v_.data(), scale_, x, stride, count);
  }

 private:
  Vector v_;
  double scale_;
};

// Vectors of one length, for modified Gram-Schmidt.
class Vectors {
 public:
  Vectors(Index size, Index count) : size_(size) { values_.reserve(size * count); }

  void append(const double* x) { values_.insert(values_.end(), x, x + size_); }
  double* operator[](Index j) { return values_.data() + j * size_; }
  double squares(Index j) { return dot(size_, (*this)[j], (*this)[j]); }

  // Takes vector j out of all later ones, unless its sum of squares is negligible.
  bool sweep(Index j, double negligible) {
    const double own = squares(j);
    if (own <= negligible) return false;
    const Index later = length(values_) / size_ - j - 1;
    simd::dispatch<Deflate>(size_, (*this)[j], 1 / own, (*this)[j + 1], size_, later);
    return true;
  }

 private:
  Index size_;
  Vector values_;
};

// `vectors` holds `columns` and then a target. Returns how many of the columns are independent.
int sweep_columns(Vectors& vectors, const Indices& columns, const Factor& factor, double strictness,
                  Indices* entering) {
  int rank = 0;
  for (Index j = 0; j < length(columns); ++j) {
    if (!vectors.sweep(j, strictness * factor.negligible[columns[j]])) continue;
    ++rank;
    if (entering != nullptr) entering->push_back(columns[j]);
  }
  return rank;
}

}  // namespace

Projection::Projection(const Factor& factor, const Terms& terms, Executor& executor)
    : factor_(&factor),
      terms_(&terms),
      executor_(&executor),
      rows_(factor.rows),
      values_(factor.values),
      slot_(factor.centres.size() - 1, -1),
      is_in_(terms.size()) {
  update_rss();
}

bool Projection::can_add(int term) const {
  const Indices& parents = (*terms_)[term].parents;
  return !has(term) && std::all_of(parents.begin(), parents.end(), [&](int t) { return has(t); });
}

bool Projection::can_drop(int term) const {
  const Term& own = (*terms_)[term];
  return has(term) && !own.kept &&
         std::none_of(own.children.begin(), own.children.end(), [&](int t) { return has(t); });
}

double Projection::slope(int j) const { return dot(rank(), dual(j), column(outcome())); }

Projection::Change Projection::if_added(int term, Indices* entering) const {
  const Indices& columns = (*terms_)[term].columns;
  const Index size = residual_length();
  if (columns.size() == 1 && entering == nullptr) {
    const double* x = residual(columns[0]);
    const double squares = dot(size, x, x);
    if (squares <= negligible(columns[0])) return {0, rss_};
    const double product = dot(size, x, residual(outcome()));
    const double rss = rss_ - product / squares * product;
    if (rss > kCancellation * rss_) return {1, std::max(rss, factor_->least_rss)};
  }
  Vectors vectors(size, length(columns) + 1);
  for (const int j : columns) vectors.append(residual(j));
  vectors.append(residual(outcome()));
  const int df = sweep_columns(vectors, columns, *factor_, strictness_, entering);
  return {df, std::max(vectors.squares(length(columns)), factor_->least_rss)};
}

// The model loses the span of the term's duals, but for what aliased columns of other terms
// restore.
Projection::Change Projection::if_dropped(int term, Indices* entering) const {
  const Indices& columns = (*terms_)[term].columns;
  if (columns.size() == 1 && aliased_.empty()) {
    const double b = slope(columns[0]);
    return {1, rss_ + b / dot(rank(), dual(columns[0]), dual(columns[0])) * b};
  }
  Indices others;
  std::copy_if(aliased_.begin(), aliased_.end(), std::back_inserter(others),
               [&](int j) { return !std::binary_search(columns.begin(), columns.end(), j); });
  const Index count = length(others) + 1;
  const auto source = [&](Index k) { return column(k < length(others) ? others[k] : outcome()); };

  Vectors duals(rank(), length(columns));
  int lost = 0;
  for (const int j : columns) {
    if (slot_[j] < 0) continue;
    duals.append(dual(j));
    ++lost;
  }
  if (lost == 0) return {0, rss_};
  Vector coordinates(lost);
  Vector rest(rank());
  for (Index d = 0; d < lost; ++d) duals.sweep(d, 0);
  for (Index d = 0; d < lost; ++d) {
    const double norm = std::sqrt(duals.squares(d));
    for (Index i = 0; i < rank(); ++i) duals[d][i] /= norm;
  }
  Vectors parts(lost, count);
  for (Index k = 0; k < count; ++k) {
    rest.assign(source(k), source(k) + rank());
    for (Index d = 0; d < lost; ++d) {
      coordinates[d] = dot(rank(), duals[d], rest.data());
      add_scaled(rank(), -coordinates[d], duals[d], rest.data());
    }
    parts.append(coordinates.data());
  }
  const int restored = sweep_columns(parts, others, *factor_, strictness_, entering);
  return {lost - restored, rss_ + (restored < lost ? parts.squares(count - 1) : 0)};
}

void Projection::add(int term) {
  is_in_[term] = 1;
  members_.push_back(term);
  for (const int j : (*terms_)[term].columns) add_column(j);
  update_rss();
}

void Projection::drop(int term) {
  is_in_[term] = 0;
  members_.erase(std::find(members_.begin(), members_.end(), term));
  const int before = rank();
  for (const int j : (*terms_)[term].columns) {
    if (slot_[j] >= 0) {
      drop_column(j);
    } else {
      aliased_.erase(std::find(aliased_.begin(), aliased_.end(), j));
    }
  }
  if (rank() < before) {
    for (const int j : std::exchange(aliased_, {})) add_column(j);
  }
  update_rss();
}

void Projection::drop_redundant() {
  for (Index at = length(members_) - 1; at >= 0 && !aliased_.empty(); --at) {
    const int term = members_[at];
    if (can_drop(term) && if_dropped(term).df == 0) drop(term);
  }
}

Projection Projection::bound_with(const Indices& terms) const {
  Projection bound = *this;
  bound.strictness_ = kRoundingShare;
  bound.aliased_.clear();
  for (const int term : terms) bound.add(term);
  return bound;
}

bool Projection::is_nearly_aliased(int term) const {
  const Indices& columns = (*terms_)[term].columns;
  return std::any_of(columns.begin(), columns.end(), [&](int j) {
    return slot_[j] >= 0 && dot(rank(), dual(j), dual(j)) * factor_->negligible[j] >= 1;
  });
}

void Projection::add_column(int j) {
  if (dot(residual_length(), residual(j), residual(j)) <= negligible(j)) {
    aliased_.push_back(j);
  } else {
    extend_basis(j);
  }
}

void Projection::extend_basis(int j) {
  const Index k = rank();
  if (length(values_) > kLargeFactor) executor_->checkpoint();
  // A column of a triangular factor that comes in its turn is on its axis already.
  if (std::any_of(column(j) + k + 1, column(j) + rows_, [](double x) { return x != 0; })) {
    Reflection(residual(j), rows_ - k, 0).apply(column(0) + k, rows_, outcome() + 1);
  }
  const double pivot = column(j)[k];
  duals_.resize((k + 1) * rows_);
  for (Index i = 0; i < k; ++i) {
    double* other = &duals_[i * rows_];
    other[k] = -dot(k, other, column(j)) / pivot;
  }
  duals_[k * rows_ + k] = 1 / pivot;
  slot_[j] = rank();
  basis_.push_back(j);
}

// Turns the column's dual onto the last coordinate of the span, which the others then lack.
void Projection::drop_column(int j) {
  if (length(values_) > kLargeFactor) executor_->checkpoint();
  if (dot(rank(), dual(j), dual(j)) * dot(rank(), column(j), column(j)) > kRuinousInflation) {
    values_ = factor_->values;
    slot_[j] = -1;
    duals_.clear();
    for (const int other : std::exchange(basis_, {})) {
      if (other != j) extend_basis(other);
    }
    return;
  }
  const Index last = rank() - 1;
  const Reflection reflection(dual(j), rank(), last);
  if (slot_[j] < last) std::copy_n(&duals_[last * rows_], rank(), &duals_[slot_[j] * rows_]);
  basis_[slot_[j]] = basis_.back();
  slot_[basis_.back()] = slot_[j];
  slot_[j] = -1;
  basis_.pop_back();
  duals_.resize(last * rows_);
  reflection.apply(column(0), rows_, outcome() + 1);
  reflection.apply(duals_.data(), rows_, last);
  // What is left there of the basis is rounding.
  for (const int other : basis_) column(other)[last] = 0;
}

void Projection::update_rss() {
  const double* y = residual(outcome());
  rss_ = std::max(dot(residual_length(), y, y), factor_->least_rss);
}

Candidate Projection::candidate() const {
  Candidate model{members_, basis_, Vector(rank()), factor_->centres.back(), rss_};
  for (int i = 0; i < rank(); ++i) {
    model.slopes[i] = slope(basis_[i]);
    model.intercept -= model.slopes[i] * factor_->centres[basis_[i]];
  }
  return model;
}

}  // namespace honestfit::subset
