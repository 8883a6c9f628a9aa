#include "core/linalg/gram.h"

#include <array>
#include <cmath>

#include "core/linalg/products.h"

namespace honestfit {
namespace {

// Columns per task. A multiple of every tile's width.
constexpr Index kStrip = 12;
constexpr Index kWideStrip = 48;
constexpr double kMostCachedBytes = 5e8;
// A sum of squares that fell below this share of what it was subtracted from is computed afresh.
constexpr double kCancellation = 1e-2;

// Wide strips reuse more of a panel that is too large for the cache, and suit a tiny Gram too.
Index strip_width(Index size) { return size > 400 || size <= 64 ? kWideStrip : kStrip; }

void mirror_lower(Matrix<double>& matrix, Index size) {
  constexpr Index tile = 16;
  for (Index i0 = 0; i0 < size; i0 += tile) {
    for (Index j0 = 0; j0 <= i0; j0 += tile) {
      for (Index i = i0; i < std::min(size, i0 + tile); ++i) {
        for (Index j = j0; j < std::min(i, j0 + tile); ++j) matrix(j, i) = matrix(i, j);
      }
    }
  }
}

// The leading folds that share no row and fit in memory. Their Grams add up to the total.
Index count_pieces(const Folds& folds, Index size, std::vector<bool>& covered) {
  const auto most = static_cast<Index>(kMostCachedBytes / (8.0 * static_cast<double>(size * size)));
  Index count = 0;
  for (; count < std::min(length(folds), most); ++count) {
    const Indices& rows = folds[count];
    if (length(rows) < 4) break;
    if (std::any_of(rows.begin(), rows.end(), [&](int row) { return covered[row]; })) break;
    for (const int row : rows) covered[row] = true;
  }
  return count;
}

}  // namespace

double typical_value(const double* x, Index rows) {
  std::array<double, 7> sample{};
  const Index count = std::min(rows, length(sample));
  for (Index i = 0; i < count; ++i) sample[i] = x[(2 * i + 1) * rows / (2 * count)];
  std::nth_element(sample.begin(), sample.begin() + count / 2, sample.begin() + count);
  return sample[count / 2];
}

Indices training_rows(Index rows, const Indices& held_out) {
  Indices training;
  training.reserve(rows - length(held_out));
  auto next = held_out.begin();
  for (int row = 0; row < rows; ++row) {
    if (next != held_out.end() && *next == row) {
      ++next;
    } else {
      training.push_back(row);
    }
  }
  return training;
}

FoldGrams::FoldGrams(const Columns& columns, const Vector& weights, const Folds& folds,
                     Executor& executor)
    : columns_(columns), weights_(weights), folds_(folds), executor_(executor), roots_(weights) {
  for (const double* x : columns.data) shift_.push_back(typical_value(x, columns.rows));
  for (double& root : roots_) root = std::sqrt(root);

  const Index size = columns.cols() + 1;
  std::vector<bool> covered(columns.rows);
  const Index count = count_pieces(folds, size, covered);
  Indices rest;
  for (int row = 0; row < columns.rows; ++row) {
    if (!covered[row]) rest.push_back(row);
  }
  std::vector<const Indices*> parts;
  for (Index fold = 0; fold < count; ++fold) parts.push_back(&folds[fold]);
  parts.push_back(&rest);

  pieces_ = raw_grams(parts);
  total_ = std::move(pieces_.back());
  pieces_.pop_back();
  executor.for_each(size, 4.0 * static_cast<double>(size * size * count), [&](Index j, int) {
    for (const Matrix<double>& piece : pieces_) {
      add_scaled(size - j, 1, piece.col(j) + j, total_.col(j) + j);
    }
  });
}

// Each round copies the next rows of every part into a panel, while that stretch of the columns is
// in cache, and then adds up the panels' products.
std::vector<Matrix<double>> FoldGrams::raw_grams(const std::vector<const Indices*>& parts) const {
  const Index size = columns_.cols() + 1;
  const Index strips = (size + kStrip - 1) / kStrip;
  const Index depth = std::clamp<Index>(1000000 / (size * length(parts)), 256, 2048) / 128 * 128;
  std::vector<Matrix<double>> grams;
  std::vector<Matrix<double>> panels;
  Index longest = 0;
  for (const Indices* part : parts) {
    grams.emplace_back(size, size);
    panels.emplace_back(std::min(depth, length(*part)) + 7, part->empty() ? 0 : size);
    longest = std::max(longest, length(*part));
  }
  for (Index first = 0; first < longest; first += depth) {
    const auto rows_of = [&](Index part) {
      return std::clamp<Index>(length(*parts[part]) - first, 0, depth);
    };
    double cells = 0;
    for (Index part = 0; part < length(parts); ++part) {
      cells += static_cast<double>(rows_of(part) * size);
    }
    executor_.for_each(strips, 2 * cells, [&](Index strip, int) {
      for (Index j = strip * kStrip; j < std::min(size, (strip + 1) * kStrip); ++j) {
        for (Index part = 0; part < length(parts); ++part) {
          const Index count = rows_of(part);
          if (count == 0) continue;
          const int* rows = parts[part]->data() + first;
          double* out = panels[part].col(j);
          if (j == size - 1) {
            for (Index i = 0; i < count; ++i) out[i] = roots_[rows[i]];
          } else {
            const double* x = columns_[j];
            const double shift = shift_[j];
            for (Index i = 0; i < count; ++i) out[i] = roots_[rows[i]] * (x[rows[i]] - shift);
          }
          std::fill(out + count, out + (count + 7) / 8 * 8, 0.0);
        }
      }
    });
    const Index width = strip_width(size);
    const Index blocks = (size + width - 1) / width;
    const double cost = cells * static_cast<double>(size) / 16;
    executor_.for_each(length(parts) * blocks, cost, [&](Index task, int) {
      const Index part = task / blocks;
      const Index j = task % blocks * width;
      if (rows_of(part) == 0) return;
      const std::vector<const double*> panel = panels[part].columns(j, size - j);
      add_cross((rows_of(part) + 7) / 8 * 8, panel.data(), size - j, panel.data(),
                std::min(width, size - j), grams[part].col(j) + j, grams[part].stride());
    });
  }
  return grams;
}

const Matrix<double>& FoldGrams::held_out_gram(Index fold, Matrix<double>& storage) const {
  if (fold < length(pieces_)) return pieces_[fold];
  storage = std::move(raw_grams({&folds_[fold]}).front());
  return storage;
}

Moments FoldGrams::training(Index fold, Matrix<double> spare) const {
  Matrix<double> storage;
  return moments(&held_out_gram(fold, storage), folds_[fold], std::move(spare));
}

Moments FoldGrams::moments(const Matrix<double>* less, const Indices& held_out,
                           Matrix<double> spare) const {
  const Index q = columns_.cols();
  const auto raw = [&](Index i, Index j) { return total_(i, j) - (less ? (*less)(i, j) : 0); };
  spare.reserve(q, q);
  Moments moments{raw(q, q), Vector(q), std::move(spare)};
  // If nearly all the weight is held out, no difference can be trusted.
  const bool light = moments.weight < kCancellation * total_(q, q);
  for (Index j = 0; j < q && !light; ++j) moments.mean[j] = raw(q, j) / moments.weight;
  Indices cancelled;
  for (int j = 0; j < q; ++j) {
    double* out = moments.cross.col(j) + j;
    std::copy_n(total_.col(j) + j, q - j, out);
    if (less != nullptr) add_scaled(q - j, -1, less->col(j) + j, out);
    add_scaled(q - j, -moments.weight * moments.mean[j], &moments.mean[j], out);
    if (total_(j, j) > 0 && (light || *out < kCancellation * total_(j, j))) cancelled.push_back(j);
  }
  mirror_lower(moments.cross, q);
  if (light || !cancelled.empty()) {
    repair(moments, cancelled, training_rows(columns_.rows, held_out));
  }
  return moments;
}

// Computes the cancelled columns' moments from the training rows themselves.
void FoldGrams::repair(Moments& moments, const Indices& cancelled, const Indices& rows) const {
  const Index count = length(rows);
  moments.weight = 0;
  for (const int row : rows) moments.weight += weights_[row];
  const auto centered = [&](Index j, double* out) {
    const double* x = columns_[j];
    double mean = 0;
    for (const int row : rows) mean += weights_[row] * (x[row] - x[rows[0]]);
    mean /= moments.weight;
    for (Index i = 0; i < count; ++i) out[i] = roots_[rows[i]] * (x[rows[i]] - x[rows[0]] - mean);
    return x[rows[0]] - shift_[j] + mean;
  };

  Indices varying;
  Matrix<double> block;
  for (const int j : cancelled) {
    block.reserve(count, length(varying) + 1);
    double* column = block.col(length(varying));
    moments.mean[j] = centered(j, column);
    if (dot(count, column, column) > 0) varying.push_back(j);
    for (Index k = 0; k < columns_.cols(); ++k) moments.cross(k, j) = moments.cross(j, k) = 0;
  }
  if (varying.empty()) return;
  const std::vector<const double*> left = block.columns(0, length(varying));
  Vector column(count);
  const double* right = column.data();
  for (Index k = 0; k < columns_.cols(); ++k) {
    executor_.checkpoint();
    centered(k, column.data());
    Vector products(varying.size());
    add_cross(count, left.data(), length(left), &right, 1, products.data(), 0);
    for (Index i = 0; i < length(varying); ++i) {
      moments.cross(k, varying[i]) = moments.cross(varying[i], k) = products[i];
    }
  }
}

// A strip's square on the diagonal is stored whole, and what lies below it counts twice.
Vector FoldGrams::held_out_squares(Index fold, const Matrix<double>& combinations) const {
  Matrix<double> storage;
  const Matrix<double>& gram = held_out_gram(fold, storage);
  const Index size = columns_.cols() + 1;
  const Index count = combinations.cols();
  Vector squares(count);
  for (Index first = 0; first < size; first += strip_width(size)) {
    const Index width = std::min(strip_width(size), size - first);
    const Index last = first + width;
    const std::vector<const double*> strip = gram.columns(first, width, first);
    Matrix<double> products(size - first, count);
    add_product(size - first, strip.data(), width, combinations.col(0) + first,
                combinations.stride(), count, products.col(0), products.stride());
    for (Index k = 0; k < count; ++k) {
      const double* v = combinations.col(k);
      squares[k] += dot(width, v + first, products.col(k)) +
                    2 * dot(size - last, v + last, products.col(k) + width);
    }
  }
  for (double& square : squares) square = std::max(square, 0.0);
  return squares;
}

}  // namespace honestfit
