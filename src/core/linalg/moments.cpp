#include "core/linalg/moments.h"

#include "core/linalg/products.h"

namespace honestfit {

Moments::Moments(Index cols, Matrix<double> spare)
    : origin(cols), offset(cols), cross(std::move(spare)) {
  cross.reserve(cols, cols);
}

void Moments::mirror() {
  constexpr Index tile = 16;
  for (Index i0 = 0; i0 < cols(); i0 += tile) {
    for (Index j0 = 0; j0 <= i0; j0 += tile) {
      for (Index i = i0; i < std::min(cols(), i0 + tile); ++i) {
        for (Index j = j0; j < std::min(i, j0 + tile); ++j) cross(j, i) = cross(i, j);
      }
    }
  }
}

// What lies below the diagonal counts twice.
Vector Moments::squares(const Matrix<double>& combinations) const {
  const Index size = cols();
  const Index count = combinations.cols();
  constexpr Index strip = 32;
  Matrix<double> lower(size, std::min(strip, size));
  Matrix<double> products(size, count);
  for (Index first = 0; first < size; first += strip) {
    const Index width = std::min(strip, size - first);
    const Index height = size - first;
    for (Index j = 0; j < width; ++j) {
      std::fill_n(lower.col(j), j, 0.0);
      std::copy_n(cross.col(first + j) + first + j, height - j, lower.col(j) + j);
      lower(j, j) /= 2;
    }
    add_product(height, lower.columns(0, width).data(), width, combinations.col(0) + first,
                combinations.stride(), count, products.col(0) + first, products.stride());
  }
  Vector sums(count);
  for (Index k = 0; k < count; ++k) {
    sums[k] = std::max(2 * dot(size, combinations.col(k), products.col(k)), 0.0);
  }
  return sums;
}

// The products about the common mean are each part's own, plus its weight times dd', where d is the
// distance of its mean from the common one.
Moments merge(const std::vector<const Moments*>& parts, Matrix<double> spare) {
  const auto is_lighter = [](const Moments* a, const Moments* b) { return a->weight < b->weight; };
  const Moments& heaviest = **std::max_element(parts.begin(), parts.end(), is_lighter);
  const Index size = heaviest.cols();
  const Index count = length(parts);
  Moments whole(size, std::move(spare));
  whole.origin = heaviest.origin;
  for (const Moments* part : parts) {
    if (part->cols() != size) throw Error("Moments of different columns cannot be merged.");
    whole.rows += part->rows;
    whole.weight += part->weight;
  }
  Matrix<double> distances(size, count);
  for (Index k = 0; k < count && whole.weight > 0; ++k) {
    for (Index j = 0; j < size; ++j) {
      distances(j, k) = (parts[k]->origin[j] - whole.origin[j]) + parts[k]->offset[j];
    }
    add_scaled(size, parts[k]->weight / whole.weight, distances.col(k), whole.offset.data());
  }
  for (Index k = 0; k < count; ++k) add_scaled(size, -1, whole.offset.data(), distances.col(k));

  std::vector<const double*> columns(2 * count);
  Vector factors(2 * count, 1);
  for (Index j = 0; j < size; ++j) {
    for (Index k = 0; k < count; ++k) {
      columns[k] = parts[k]->cross.col(j) + j;
      columns[count + k] = distances.col(k) + j;
      factors[count + k] = parts[k]->weight * distances(j, k);
    }
    double* out = whole.cross.col(j) + j;
    std::fill_n(out, size - j, 0.0);
    add_product(size - j, columns.data(), 2 * count, factors.data(), 0, 1, out, 0);
  }
  return whole;
}

}  // namespace honestfit
