// Taking the weighted mean from a column. It goes in two steps, a value of the column first, which
// is exact for a constant column and keeps the digits of one far from zero.
#pragma once

#include "core/types.h"

namespace honestfit {

/// Writes these `rows` of `x` to `out`, less their mean, and returns that. `shares` are the weights
/// of the `rows`, and sum to 1.
double centre_rows(const double* x, const Indices& rows, const double* shares, double* out);

/// Takes from each entry the mean of its group. Groups are numbered from 0, and with none nothing
/// changes.
void centre_within(const Indices& groups, const double* weights, double* x);

}  // namespace honestfit
