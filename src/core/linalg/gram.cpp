#include "core/linalg/gram.h"

#include <array>
#include <cmath>

#include "core/linalg/products.h"

namespace honestfit {
namespace {

constexpr double kMostCachedBytes = 5e8;
// A sum of squares that fell below this share of what it was subtracted from is computed afresh.
constexpr double kCancellation = 1e-2;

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

FoldGrams::FoldGrams(std::unique_ptr<GramSource> source, const Vector& weights, const Folds& folds,
                     Executor& executor)
    : source_(std::move(source)), weights_(weights), folds_(folds), executor_(executor) {
  const Index size = cols() + 1;
  std::vector<bool> covered(weights.size());
  const Index count = count_pieces(folds, size, covered);
  Indices rest;
  for (int row = 0; row < length(weights); ++row) {
    if (!covered[row]) rest.push_back(row);
  }
  std::vector<const Indices*> parts;
  for (Index fold = 0; fold < count; ++fold) parts.push_back(&folds[fold]);
  parts.push_back(&rest);

  pieces_ = source_->raw_grams(parts);
  total_ = std::move(pieces_.back());
  pieces_.pop_back();
  executor.for_each(size, 4.0 * static_cast<double>(size * size * count), [&](Index j, int) {
    if (rest.empty()) std::fill_n(total_.col(j) + j, size - j, 0.0);
    for (const Matrix<double>& piece : pieces_) {
      add_scaled(size - j, 1, piece.col(j) + j, total_.col(j) + j);
    }
  });
}

const Matrix<double>& FoldGrams::held_out_gram(Index fold, Matrix<double>& storage) const {
  if (fold < length(pieces_)) return pieces_[fold];
  storage = std::move(source_->raw_grams({&folds_[fold]}).front());
  return storage;
}

Moments FoldGrams::training(Index fold, Matrix<double> spare) const {
  Matrix<double> storage;
  return moments(total_, &held_out_gram(fold, storage), folds_[fold], std::move(spare));
}

Moments FoldGrams::moments(const Matrix<double>& total, const Matrix<double>* less,
                           const Indices& held_out, Matrix<double> spare) const {
  const Index q = cols();
  const auto raw = [&](Index i, Index j) { return total(i, j) - (less ? (*less)(i, j) : 0); };
  spare.reserve(q, q);
  Moments moments{raw(q, q), Vector(q), std::move(spare)};
  // If nearly all the weight is held out, no difference can be trusted.
  const bool light = moments.weight < kCancellation * total(q, q);
  for (Index j = 0; j < q && !light; ++j) moments.mean[j] = raw(q, j) / moments.weight;
  Indices cancelled;
  for (int j = 0; j < q; ++j) {
    double* out = moments.cross.col(j) + j;
    std::copy_n(total.col(j) + j, q - j, out);
    if (less != nullptr) add_scaled(q - j, -1, less->col(j) + j, out);
    add_scaled(q - j, -moments.weight * moments.mean[j], &moments.mean[j], out);
    if (total(j, j) > 0 && (light || *out < kCancellation * total(j, j))) cancelled.push_back(j);
  }
  mirror_lower(moments.cross, q);
  if (!light && cancelled.empty()) return moments;
  const Indices rows = training_rows(length(weights_), held_out);
  if (less != nullptr && source_->is_sparse()) {
    return this->moments(source_->raw_grams({&rows}).front(), nullptr, held_out,
                         std::move(moments.cross));
  }
  repair(moments, cancelled, rows);
  return moments;
}

// Computes the cancelled columns' moments from the training rows themselves.
void FoldGrams::repair(Moments& moments, const Indices& cancelled, const Indices& rows) const {
  const Index count = length(rows);
  moments.weight = 0;
  Vector roots;
  for (const int row : rows) {
    moments.weight += weights_[row];
    roots.push_back(std::sqrt(weights_[row]));
  }
  Vector storage;
  const auto centered = [&](Index j, double* out) {
    const double* x = source_->column(j, storage);
    double mean = 0;
    for (const int row : rows) mean += weights_[row] * (x[row] - x[rows[0]]);
    mean /= moments.weight;
    for (Index i = 0; i < count; ++i) out[i] = roots[i] * (x[rows[i]] - x[rows[0]] - mean);
    return x[rows[0]] - shift()[j] + mean;
  };

  Indices varying;
  Matrix<double> block;
  for (const int j : cancelled) {
    block.reserve(count, length(varying) + 1);
    double* column = block.col(length(varying));
    moments.mean[j] = centered(j, column);
    if (dot(count, column, column) > 0) varying.push_back(j);
    for (Index k = 0; k < cols(); ++k) moments.cross(k, j) = moments.cross(j, k) = 0;
  }
  if (varying.empty()) return;
  const std::vector<const double*> left = block.columns(0, length(varying));
  Vector column(count);
  const double* right = column.data();
  for (Index k = 0; k < cols(); ++k) {
    executor_.checkpoint();
    centered(k, column.data());
    Vector products(varying.size());
    add_cross(count, left.data(), length(left), &right, 1, products.data(), 0);
    for (Index i = 0; i < length(varying); ++i) {
      moments.cross(k, varying[i]) = moments.cross(varying[i], k) = products[i];
    }
  }
}

// What lies below the diagonal counts twice.
Vector FoldGrams::held_out_squares(Index fold, const Matrix<double>& combinations) const {
  Matrix<double> storage;
  const Matrix<double>& gram = held_out_gram(fold, storage);
  const Index size = cols() + 1;
  const Index count = combinations.cols();
  constexpr Index strip = 32;
  Vector squares(count);
  Matrix<double> lower(size, std::min(strip, size));
  Matrix<double> products(size, count);
  for (Index first = 0; first < size; first += strip) {
    const Index width = std::min(strip, size - first);
    const Index rows = size - first;
    for (Index j = 0; j < width; ++j) {
      std::fill_n(lower.col(j), j, 0.0);
      std::copy_n(gram.col(first + j) + first + j, rows - j, lower.col(j) + j);
      lower(j, j) /= 2;
    }
    add_product(rows, lower.columns(0, width).data(), width, combinations.col(0) + first,
                combinations.stride(), count, products.col(0) + first, products.stride());
  }
  for (Index k = 0; k < count; ++k)
    squares[k] = 2 * dot(size, combinations.col(k), products.col(k));
  for (double& square : squares) square = std::max(square, 0.0);
  return squares;
}

}  // namespace honestfit
