#include "core/linalg/centring.h"

#include "core/linalg/gram.h"
#include "core/linalg/products.h"

namespace honestfit {

double centre_rows(const double* x, const Indices& rows, const double* shares, double* out) {
  const Index count = length(rows);
  for (Index i = 0; i < count; ++i) out[i] = x[rows[i]];
  const double shift = typical_value(out, count);
  standardize(count, out, shift, 1, out);
  const double mean = dot(count, shares, out);
  standardize(count, out, mean, 1, out);
  return shift + mean;
}

void centre_within(const Indices& groups, const double* weights, double* x) {
  if (groups.empty()) return;
  struct Group {
    double shift = 0;
    double weight = 0;
    double sum = 0;
  };
  std::vector<Group> totals(*std::max_element(groups.begin(), groups.end()) + 1);
  for (Index i = 0; i < length(groups); ++i) {
    Group& group = totals[groups[i]];
    if (group.weight == 0) group.shift = x[i];
    x[i] -= group.shift;
    group.weight += weights[i];
    group.sum += weights[i] * x[i];
  }
  for (Group& group : totals) group.shift = group.weight > 0 ? group.sum / group.weight : 0;
  for (Index i = 0; i < length(groups); ++i) x[i] -= totals[groups[i]].shift;
}

}  // namespace honestfit
