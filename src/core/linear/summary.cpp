#include "core/linear/summary.h"

#include <cmath>

#include "core/linalg/gram.h"
#include "core/linalg/products.h"
#include "core/linear/triangular.h"

namespace honestfit::linear {
namespace {

// A Gram matrix serves if each column keeps this share of its squares after the earlier ones, or
// keeps nothing but rounding, as the last dummy of a factor does. What is left of the outcome,
// which comes last, always counts.
constexpr double kLeastPivot = 1e-5;
constexpr double kRounding = 1e-13;

constexpr Index kBlockRows = 512;
// The moments of this many parts are held at once.
constexpr Index kPartsAtOnce = 32;

Matrix<double> stack(const Matrix<double>& top, const Matrix<double>& bottom, Index cols) {
  Matrix<double> both(top.rows() + bottom.rows(), cols);
  for (Index j = 0; j < cols; ++j) {
    std::copy_n(bottom.col(j), bottom.rows(), std::copy_n(top.col(j), top.rows(), both.col(j)));
  }
  return both;
}

void add_rows(Matrix<double>& root, Matrix<double> block, Executor& executor) {
  const Index cols = block.cols();
  if (root.rows() < cols) {
    block = stack(root, block, cols);
    if (block.rows() < cols) {
      root = std::move(block);
      return;
    }
    root = Matrix<double>(cols, cols);
  }
  absorb_rows(root, block, block.rows(), executor);
}

Summary from_rows(const Columns& x, const Vector& weights, const Indices& rows,
                  Executor& executor) {
  const Index cols = x.cols();
  Summary summary{static_cast<double>(rows.size()), 0, Vector(cols), Vector(cols), {0, cols}};
  for (const int row : rows) summary.weight += weights[row];
  for (Index j = 0; j < cols; ++j) {
    const double origin = summary.origin[j] = typical_value(x[j], length(rows), rows.data());
    for (const int row : rows) summary.offset[j] += weights[row] * (x[j][row] - origin);
    summary.offset[j] /= summary.weight;
  }
  for (Index first = 0; first < length(rows); first += kBlockRows) {
    const Index count = std::min(kBlockRows, length(rows) - first);
    Vector scales(count);
    for (Index i = 0; i < count; ++i) scales[i] = std::sqrt(weights[rows[first + i]]);
    Matrix<double> block(count, cols);
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < count; ++i) {
        block(i, j) = (x[j][rows[first + i]] - summary.origin[j] - summary.offset[j]) * scales[i];
      }
    }
    add_rows(summary.root, std::move(block), executor);
    if (first > 0) executor.checkpoint();
  }
  return summary;
}

// Leaves the summary without rows if the moments cannot give its root.
Summary from_moments(Moments moments, Executor& executor) {
  moments.mirror();
  if (!take_sound_root(moments.cross, moments.cols(), executor)) return {};
  return {static_cast<double>(moments.rows), moments.weight, std::move(moments.origin),
          std::move(moments.offset), std::move(moments.cross)};
}

}  // namespace

std::vector<Summary> summarise(const Columns& x, const Vector& weights,
                               const std::vector<Indices>& parts, Executor& executor) {
  std::vector<Summary> summaries(parts.size());
  Indices tall;
  for (int k = 0; k < length(parts); ++k) {
    if (length(parts[k]) > 2 * x.cols()) tall.push_back(k);
  }
  const std::unique_ptr<GramSource> source = dense_source(x, weights, executor);
  for (Index first = 0; first < length(tall); first += kPartsAtOnce) {
    std::vector<Indices> batch;
    for (Index k = first; k < std::min(first + kPartsAtOnce, length(tall)); ++k) {
      batch.push_back(parts[tall[k]]);
    }
    std::vector<Moments> moments = source->moments(batch);
    for (Index k = 0; k < length(batch); ++k) {
      summaries[tall[first + k]] = from_moments(std::move(moments[k]), executor);
    }
  }
  Indices rest;
  double cost = 0;
  for (int k = 0; k < length(parts); ++k) {
    if (summaries[k].rows > 0) continue;
    rest.push_back(k);
    cost += static_cast<double>(length(parts[k]) * x.cols() * x.cols());
  }
  executor.for_each(length(rest), cost, [&](Index k, int) {
    summaries[rest[k]] = from_rows(x, weights, parts[rest[k]], executor);
  });
  return summaries;
}

// The products about the common mean are each part's own, plus dd' times w1 w2 / (w1 + w2), where d
// is the distance between their means.
void merge(Summary& whole, const Summary& more, Executor& executor) {
  const Index cols = whole.cols();
  if (more.cols() != cols) throw Error("Summaries of different columns cannot be merged.");
  const double share = more.weight / (whole.weight + more.weight);
  Matrix<double> between(1, cols);
  for (Index j = 0; j < cols; ++j) {
    const double distance = (more.origin[j] - whole.origin[j]) + (more.offset[j] - whole.offset[j]);
    between(0, j) = distance * std::sqrt(whole.weight * share);
    if (share > 0.5) {
      whole.origin[j] = more.origin[j];
      whole.offset[j] = more.offset[j] - distance * (whole.weight / (whole.weight + more.weight));
    } else {
      whole.offset[j] += distance * share;
    }
  }
  whole.rows += more.rows;
  whole.weight += more.weight;
  Matrix<double> block = stack(between, more.root, cols);
  if (whole.root.rows() == cols && more.root.rows() == cols) {
    absorb_triangle(whole.root, block, 1, executor);
  } else {
    add_rows(whole.root, std::move(block), executor);
  }
}

bool take_sound_root(Matrix<double>& gram, Index size, Executor& executor) {
  Vector squares(size);
  for (Index j = 0; j < size; ++j) squares[j] = gram(j, j);
  cholesky(gram, size, executor);
  for (Index j = 0; j < size; ++j) {
    std::fill(gram.col(j) + (squares[j] > 0 ? j + 1 : 0), gram.col(j) + size, 0.0);
    if (gram(j, j) * gram(j, j) >= kLeastPivot * squares[j]) continue;
    if (j == size - 1) return false;
    for (Index k = j; k < size; ++k) {
      if (gram(j, k) * gram(j, k) > kRounding * squares[k]) return false;
      gram(j, k) = 0;
    }
  }
  return true;
}

}  // namespace honestfit::linear
