// The products that the solvers spend their time in. A matrix argument is one pointer
// per column, so a subset of columns costs nothing; a vector is a matrix of one column.
#pragma once

#include "core/types.h"

namespace honestfit {

/// out[i + j * out_stride] += dot(a[i], b[j]) over `rows` entries: out += A'B.
template <class T>
void add_cross(Index rows, const T* const* a, Index a_count, const T* const* b, Index b_count,
               T* out, Index out_stride);

/// out[, j] += sum over k of a[k] * b[k + j * b_stride], over `rows` entries: out += AB.
template <class T>
void add_product(Index rows, const T* const* a, Index a_count, const T* b, Index b_stride,
                 Index b_count, T* out, Index out_stride);

double dot(Index count, const double* a, const double* b);

/// y += scale * x.
void add_scaled(Index count, double scale, const double* x, double* y);

/// out = a * b, entry by entry.
template <class T>
void multiply(Index count, const T* a, const T* b, T* out);

/// out = (x - center) * factor.
template <class T>
void standardize(Index count, const double* x, double center, double factor, T* out);

struct Sums {
  double first;
  double second;
};

/// The sums of weights * x and of weights * x^2.
template <class T>
Sums weighted_sums(Index count, const T* weights, const T* x);

inline double dot(const Vector& a, const Vector& b) { return dot(length(a), a.data(), b.data()); }

inline void add_scaled(double scale, const Vector& x, Vector& y) {
  add_scaled(length(x), scale, x.data(), y.data());
}

}  // namespace honestfit
