#include "core/linalg/cholesky.h"

#include <cmath>

#include "core/linalg/products.h"
#include "core/linalg/tiles.h"

namespace honestfit {
namespace {

// A squared pivot below this share of its diagonal entry marks a dependent variable.
constexpr double kDependent = 1e-11;
constexpr double kTiniestPivot = 1e-14;
constexpr int kPanel = 8;

struct Triangle {
  const double* lower;
  Index stride;
  const double* inverse_pivots;
  Index size;

  const double* col(Index j) const { return lower + j * stride; }
};

// Solves LX = B for `count` columns, a panel of L at a time. B is zero above row `first`.
struct Forward {
  HONESTFIT_INLINE static void within_panel(const Triangle& l, Index top, double* x,
                                            double* minus) {
    double values[kPanel];
    HONESTFIT_UNROLL for (int j = 0; j < kPanel; ++j) {
      double value = x[top + j];
      HONESTFIT_UNROLL for (int i = 0; i < j; ++i) value -= l.col(top + i)[top + j] * values[i];
      values[j] = value * l.inverse_pivots[top + j];
      x[top + j] = values[j];
      minus[j] = -values[j];
    }
  }

  // One panel's part, for N columns at a time and then fewer.
  template <int Bytes, int N>
  HONESTFIT_INLINE static void eliminate(const Triangle& l, Index top, const double* const* panel,
                                         double* x, Index stride, Index count) {
    for (; count >= N; count -= N) {
      double minus[N * kPanel];
      for (Index c = 0; c < N; ++c) within_panel(l, top, x + c * stride, minus + c * kPanel);
      const simd::ProductBlock<double> block{panel, kPanel, minus, kPanel, x, stride};
      simd::product_strip < Bytes, Bytes == 64 || N<3 ? 4 : 3, N>(top + kPanel, l.size, block);
      if (count > N) x += N * stride;
    }
    if constexpr (N > 1) eliminate<Bytes, N - 1>(l, top, panel, x, stride, count);
  }

  template <int Bytes>
  HONESTFIT_INLINE static void run(const Triangle& l, Index first, double* b, Index stride,
                                   Index count) {
    Index top = first / kPanel * kPanel;
    for (; top + kPanel <= l.size; top += kPanel) {
      const double* panel[kPanel];
      for (int j = 0; j < kPanel; ++j) panel[j] = l.col(top + j);
      eliminate<Bytes, 4>(l, top, panel, b, stride, count);
    }
    for (Index k = 0; k < count; ++k) {
      double* x = b + k * stride;
      for (Index j = top; j < l.size; ++j) {
        x[j] *= l.inverse_pivots[j];
        for (Index i = j + 1; i < l.size; ++i) x[i] -= l.col(j)[i] * x[j];
      }
    }
  }
};

// Solves L'x = b.
struct Backward {
  template <int Bytes>
  HONESTFIT_INLINE static void run(const Triangle& l, double* x) {
    Index top = l.size / kPanel * kPanel;
    for (Index j = l.size - 1; j >= top; --j) {
      double value = x[j];
      for (Index i = l.size - 1; i > j; --i) value -= l.col(j)[i] * x[i];
      x[j] = value * l.inverse_pivots[j];
    }
    for (top -= kPanel; top >= 0; top -= kPanel) {
      const double* panel[kPanel];
      for (int j = 0; j < kPanel; ++j) panel[j] = l.col(top + j);
      double values[kPanel] = {};
      const double* solved = x;
      simd::cross_tile<double, Bytes, kPanel, 1>(top + kPanel, l.size, panel, &solved, values, 0);
      HONESTFIT_UNROLL for (int j = kPanel - 1; j >= 0; --j) {
        double value = x[top + j] - values[j];
        HONESTFIT_UNROLL for (int i = kPanel - 1; i > j; --i) value -=
            panel[j][top + i] * values[i];
        values[j] = value * l.inverse_pivots[top + j];
        x[top + j] = values[j];
      }
    }
  }
};

// A Givens rotation of a column against `spare`, written to `out`.
struct Rotate {
  template <int Bytes>
  HONESTFIT_INLINE static void run(Index count, double cosine, double sine, const double* column,
                                   double* spare, double* out) {
    constexpr Index lanes = simd::kLanes<double, Bytes>;
    Index i = 0;
    for (; i + lanes <= count; i += lanes) {
      simd::Pack<double, Bytes> a;
      simd::Pack<double, Bytes> b;
      simd::load(a, column + i);
      simd::load(b, spare + i);
      const simd::Pack<double, Bytes> kept = cosine * a + sine * b;
      const simd::Pack<double, Bytes> left = cosine * b - sine * a;
      simd::store(out + i, kept);
      simd::store(spare + i, left);
    }
    for (; i < count; ++i) {
      out[i] = cosine * column[i] + sine * spare[i];
      spare[i] = cosine * spare[i] - sine * column[i];
    }
  }
};

}  // namespace

Indices UpdatedCholesky::append(Matrix<double>& columns, Index count, Index forced) {
  const Index old = size_;
  lower_.reserve(old + count, old + count);
  inverse_pivots_.resize(old + count);
  scratch_.assign(count * count, 0);
  if (old > 0) {
    const Triangle triangle{lower_.col(0), lower_.stride(), inverse_pivots_.data(), old};
    simd::dispatch<Forward>(triangle, Index{0}, columns.col(0), columns.stride(), count);
    const std::vector<const double*> rows = columns.columns(0, count);
    add_cross(old, rows.data(), count, rows.data(), count, scratch_.data(), count);
  }

  // The new rows' own corner is the factor of their Schur complement.
  Indices added;
  for (int k = 0; k < count; ++k) {
    const Index row = old + length(added);
    const double diagonal = columns(old + k, k);
    double square = diagonal - scratch_[k + k * count];
    for (Index a = 0; a < length(added); ++a) {
      double value = columns(old + added[a], k) - scratch_[added[a] + k * count];
      for (Index b = 0; b < a; ++b) value -= lower_(old + a, old + b) * lower_(row, old + b);
      value *= inverse_pivots_[old + a];
      lower_(row, old + a) = value;
      square -= value * value;
    }
    if (!(diagonal > 0) || (square <= kDependent * diagonal && k >= forced)) continue;
    lower_(row, row) = std::sqrt(std::max(square, kTiniestPivot * diagonal));
    inverse_pivots_[row] = 1 / lower_(row, row);
    added.push_back(k);
  }
  for (Index j = 0; j < old; ++j) {
    double* out = lower_.col(j) + old;
    for (const int k : added) *out++ = columns(j, k);
  }
  size_ = old + length(added);
  return added;
}

void UpdatedCholesky::extend(const Matrix<double>& symmetric, const Indices& candidates,
                             const Vector& shifts, Index forced, Indices& members,
                             Executor& executor) {
  constexpr Index width = 32;
  lower_.reserve(size_ + length(candidates), size_ + length(candidates));
  for (Index first = 0; first < length(candidates); first += width) {
    if (size_ > 256) executor.checkpoint();
    const Index count = std::min(width, length(candidates) - first);
    const int* batch = &candidates[first];
    batch_.reserve(size_ + count, count);
    for (Index k = 0; k < count; ++k) {
      const double* column = symmetric.col(batch[k]);
      double* out = batch_.col(k);
      for (Index i = 0; i < size_; ++i) out[i] = column[members[i]];
      for (Index i = 0; i <= k; ++i) out[size_ + i] = column[batch[i]];
      out[size_ + k] += shifts[first + k];
    }
    for (const int k : append(batch_, count, forced - first)) members.push_back(batch[k]);
  }
}

// Without the row, the columns after `position` reach one past the diagonal. Rotating the removed
// column into each of them in turn restores the triangle.
void UpdatedCholesky::remove(Index position) {
  scratch_.assign(lower_.col(position), lower_.col(position) + size_);
  for (Index j = 0; j < position && position + 1 < size_; ++j) {
    double* column = lower_.col(j);
    std::copy(column + position + 1, column + size_, column + position);
  }
  for (Index j = position + 1; j < size_; ++j) {
    const double pivot = lower_(j, j);
    const double inverse = 1 / std::sqrt(pivot * pivot + scratch_[j] * scratch_[j]);
    simd::dispatch<Rotate>(size_ - j, pivot * inverse, scratch_[j] * inverse, lower_.col(j) + j,
                           &scratch_[j], lower_.col(j - 1) + j - 1);
    inverse_pivots_[j - 1] = inverse;
  }
  --size_;
}

void UpdatedCholesky::solve(double* right) const {
  if (size_ == 0) return;
  const Triangle triangle{lower_.col(0), lower_.stride(), inverse_pivots_.data(), size_};
  const Index first = std::find_if(right, right + size_, [](double v) { return v != 0; }) - right;
  simd::dispatch<Forward>(triangle, first, right, Index{0}, Index{1});
  simd::dispatch<Backward>(triangle, right);
}

}  // namespace honestfit
