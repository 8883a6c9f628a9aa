#include "core/linalg/gram.h"

#include <array>
#include <cmath>

namespace honestfit {
namespace {

constexpr Index kMostCachedBytes = 500000000;
// Up to this many resamples of a partition have a bundle each. More, as in leave-one-out, share
// them, which balances the merging against the rows that must be read again.
constexpr Index kMostSingleBundles = 32;

// The moments of every bundle but the one `left_out`, and of `more`.
Moments merge_bundles(const std::vector<Moments>& bundles, Index left_out, const Moments& more,
                      Matrix<double> spare) {
  std::vector<const Moments*> parts;
  for (Index k = 0; k < length(bundles); ++k) {
    if (k != left_out && bundles[k].rows > 0) parts.push_back(&bundles[k]);
  }
  if (more.rows > 0) parts.push_back(&more);
  if (parts.empty()) throw Error("A resample has no training rows.");
  Moments merged = merge(parts, std::move(spare));
  merged.mirror();
  return merged;
}

}  // namespace

double typical_value(const double* x, Index count, const int* rows) {
  std::array<double, 7> sample{};
  const Index size = std::min(count, length(sample));
  for (Index i = 0; i < size; ++i) {
    const Index at = (2 * i + 1) * count / (2 * size);
    sample[i] = x[rows == nullptr ? at : rows[at]];
  }
  std::nth_element(sample.begin(), sample.begin() + size / 2, sample.begin() + size);
  return sample[size / 2];
}

FoldMoments::FoldMoments(std::unique_ptr<GramSource> source, Index rows, const Resamples& resamples)
    : source_(std::move(source)),
      rows_(rows),
      resamples_(&resamples),
      partition_of_(resamples.size(), -1) {
  Index room = std::max<Index>(kMostCachedBytes / (4 * source_->cols() * source_->cols()), 1);
  Index next = 0;
  do {
    next = add_partition(next, room);
    room -= length(partitions_.back().bundles);
  } while (next < folds() && resamples[next].trains_on_the_rest() && room > 1);
}

// Takes as many resamples as it can from `first` on, and returns the next.
Index FoldMoments::add_partition(Index first, Index most_bundles) {
  std::vector<Index> holder(rows_, -1);
  const auto is_taken = [&](int row) { return holder[row] >= 0; };
  Index last = first;
  for (; last < folds() && (*resamples_)[last].trains_on_the_rest(); ++last) {
    const Indices& held_out = (*resamples_)[last].held_out;
    if (std::any_of(held_out.begin(), held_out.end(), is_taken)) break;
    for (const int row : held_out) holder[row] = last - first;
    partition_of_[last] = length(partitions_);
  }
  const Index count = last - first;
  const auto balanced = count <= kMostSingleBundles ? 1 : static_cast<Index>(std::sqrt(count));
  const Index width = std::max(balanced, (count + most_bundles - 1) / most_bundles);
  std::vector<Indices> parts((count + width - 1) / width + 1);
  for (int row = 0; row < rows_; ++row) {
    (is_taken(row) ? parts[holder[row] / width] : parts.back()).push_back(row);
  }
  partitions_.push_back({first, last, width, source_->moments(parts)});
  return last;
}

Moments FoldMoments::all(Matrix<double> spare) const {
  return merge_bundles(partitions_.front().bundles, -1, {}, std::move(spare));
}

Moments FoldMoments::training(Index fold, Matrix<double> spare) const {
  if (partition_of_[fold] < 0) {
    Moments own = std::move(source_->moments({(*resamples_)[fold].training_rows(rows_)}).front());
    own.mirror();
    return own;
  }
  const auto& [first, last, width, bundles] = partitions_[partition_of_[fold]];
  const Index bundle = (fold - first) / width;
  Indices fellows;
  for (Index k = first + bundle * width; k < std::min(last, first + (bundle + 1) * width); ++k) {
    if (k == fold) continue;
    const Indices& rows = (*resamples_)[k].held_out;
    fellows.insert(fellows.end(), rows.begin(), rows.end());
  }
  const Moments more = fellows.empty() ? Moments() : std::move(source_->moments({fellows}).front());
  return merge_bundles(bundles, bundle, more, std::move(spare));
}

const Moments* FoldMoments::held_out(Index fold) const {
  if (partition_of_[fold] < 0) return nullptr;
  const Partition& partition = partitions_[partition_of_[fold]];
  return partition.width == 1 ? &partition.bundles[fold - partition.first] : nullptr;
}

}  // namespace honestfit
