#include "core/penalized/solvers/twins.h"

#include "core/parallel/random.h"

namespace honestfit::penalized {

// Only twins agree, to the last few digits, in their products with two random vectors.
std::vector<bool> find_twins(const WorkingSet& set) {
  const Index rows = length(set.rows());
  const Index count = set.positions();
  RandomStream random(0, 0);
  Vector probes(2 * rows);
  for (double& probe : probes) probe = random.uniform() - 0.5;
  Vector prints = set.block().cross(sequence(0, count), probes.data(), 2, Precision::exact);
  for (double& print : prints) print = std::abs(print);

  Indices order = sequence(0, count);
  std::sort(order.begin(), order.end(), [&](int a, int b) { return prints[a] < prints[b]; });
  const double rounding = 1e-13 * std::sqrt(static_cast<double>(rows));
  const auto strength = [&](Index position) {
    return set.scales()[position * set.responses()].lasso({1, 0});
  };
  std::vector<bool> is_twin(count);
  for (Index k = 1, first = 0; k < count; ++k) {
    const int a = order[first];
    const int b = order[k];
    if (prints[b] - prints[a] > rounding) {
      first = k;
    } else if (std::abs(prints[count + b] - prints[count + a]) <= rounding &&
               std::abs(strength(b) - strength(a)) <= 1e-13 * strength(a)) {
      is_twin[std::max(a, b)] = true;
      if (b < a) first = k;
    }
  }
  return is_twin;
}

}  // namespace honestfit::penalized
