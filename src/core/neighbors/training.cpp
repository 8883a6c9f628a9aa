#include "core/neighbors/training.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/linalg/centring.h"

namespace honestfit::neighbors {
namespace {

// A sum that loses all but this share when a row leaves is computed afresh.
constexpr double kCancellation = 1e-2;

std::uint64_t hash_step(std::uint64_t hash, double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  hash = (hash ^ bits) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 29U);
}

}  // namespace

// Measures columns over one set of rows.
class Scaling::Measurer {
 public:
  Measurer(const Vector& weights, const Indices& rows)
      : rows_(rows), shares_(rows.size()), centred_(rows.size()) {
    for (const int row : rows) weight_ += weights[row];
    for (Index i = 0; i < length(rows); ++i) shares_[i] = weights[rows[i]] / weight_;
  }

  Spread measure(const double* x) {
    centre_rows(x, rows_, shares_.data(), centred_.data());
    double variance = 0;
    for (Index i = 0; i < length(rows_); ++i) variance += shares_[i] * centred_[i] * centred_[i];
    return {weight_, x[rows_[0]], -centred_[0], weight_ * variance};
  }

 private:
  const Indices& rows_;
  double weight_ = 0;
  Vector shares_;
  Vector centred_;
};

Scaling::Scaling(const Training& training, const Indices& rows, Executor& executor)
    : training_(training) {
  Measurer measurer(training.weights, rows);
  for (Index j = 0; j < training.x.cols(); ++j) {
    if (rows.size() > 1000) executor.checkpoint();
    spreads_.push_back(measurer.measure(training.x[j]));
    scales_.push_back(scale_of(spreads_[j].squares, spreads_[j].weight));
  }
}

double Scaling::scale_of(double squares, double weight) const {
  if (!(squares > 0)) return 0;
  return training_.standardize ? std::sqrt(weight / squares) : 1;
}

double Scaling::without_row(Index column, int row) const {
  const Spread& all = spreads_[column];
  const double own = training_.weights[row];
  const double deviation = training_.x[column][row] - all.shift - all.mean;
  const double weight = all.weight - own;
  const double squares = all.squares - own * deviation * deviation * (all.weight / weight);
  if (weight > kCancellation * all.weight && squares >= kCancellation * all.squares) {
    return scale_of(squares, weight);
  }
  const Indices others = Resample{{row}, {}}.training_rows(training_.x.rows);
  const Spread rest = Measurer(training_.weights, others).measure(training_.x[column]);
  return scale_of(rest.squares, rest.weight);
}

Points merge_duplicates(const Columns& x, const Indices& rows, Executor& executor) {
  std::vector<std::uint64_t> hashes(rows.size());
  for (const double* column : x.data) {
    if (rows.size() > 1000) executor.checkpoint();
    for (Index i = 0; i < length(rows); ++i) hashes[i] = hash_step(hashes[i], column[rows[i]]);
  }
  unsigned bits = 1;
  while ((std::size_t{1} << bits) < 2 * rows.size()) ++bits;
  // Open addressing. A slot holds the position in `rows` at which a point first appeared.
  Indices slots(std::size_t{1} << bits, -1);
  Points points{{}, Indices(rows.size())};
  for (int i = 0; i < length(rows); ++i) {
    const auto is_same = [&](int other) {
      return hashes[other] == hashes[i] &&
             std::all_of(x.data.begin(), x.data.end(), [&](const double* column) {
               return column[rows[other]] == column[rows[i]];
             });
    };
    std::size_t slot = hash_step(hashes[i], 0) >> (64 - bits);
    while (slots[slot] >= 0 && !is_same(slots[slot])) slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] >= 0) {
      points.of_row[i] = points.of_row[slots[slot]];
    } else {
      slots[slot] = i;
      points.of_row[i] = static_cast<int>(points.first_rows.size());
      points.first_rows.push_back(rows[i]);
    }
  }
  return points;
}

}  // namespace honestfit::neighbors
