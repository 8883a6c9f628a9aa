#include "core/linear/local_line.h"

#include <algorithm>
#include <cmath>

namespace honestfit::linear {
namespace {

// The distance from `at` within which `count` rows lie. `first` is where those rows start, and
// only moves up as `at` does.
double distance_to_hold(const Vector& x, double at, Index count, Index& first) {
  while (first + count < length(x) && x[first + count] - at <= at - x[first]) ++first;
  return std::max(at - x[first], x[first + count - 1] - at);
}

}  // namespace

Vector local_lines(const Vector& x, const Vector& y, const Vector& weights, const Vector& grid,
                   double nearest) {
  const double unit = std::max(std::abs(x.front()), std::abs(x.back()));
  Vector curve;
  Vector local(x.size());
  Index window = 0;
  for (const double at : grid) {
    double reach = INFINITY;
    if (nearest <= static_cast<double>(x.size())) {
      reach = std::max(1.05 * distance_to_hold(x, at, static_cast<Index>(nearest), window),
                       1e-9 * std::max(at - x.front(), x.back() - at));
    }
    const Index first = std::lower_bound(x.begin(), x.end(), at - reach) - x.begin();
    const Index last = std::upper_bound(x.begin(), x.end(), at + reach) - x.begin();
    double total = 0;
    double centre = 0;
    double mean = 0;
    for (Index i = first; i < last; ++i) {
      const double distance = std::min(std::abs(x[i] - at) / reach, 1.0);
      const double closeness = 1 - distance * distance * distance;
      local[i] = weights[i] * closeness * closeness * closeness;
      total += local[i];
      centre += local[i] * ((x[i] - at) / unit);
      mean += local[i] * y[i];
    }
    centre /= total;
    mean /= total;
    double squares = 0;
    double products = 0;
    for (Index i = first; i < last; ++i) {
      const double deviation = (x[i] - at) / unit - centre;
      squares += local[i] * deviation * deviation;
      products += local[i] * deviation * (y[i] - mean);
    }
    const double rounding = 1e-12 * (std::abs(centre) + std::abs(at) / unit);
    const bool has_spread = squares / total > rounding * rounding;
    curve.push_back(has_spread ? mean - centre * (products / squares) : mean);
  }
  return curve;
}

}  // namespace honestfit::linear
