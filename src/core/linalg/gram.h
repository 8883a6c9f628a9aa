// The moments of every training set and every held-out set, from few passes over the rows.
#pragma once

#include "core/linalg/gram_source.h"

namespace honestfit {

/// A value near the middle of a column, or of these `rows` of it, which no outlier can move far.
/// Subtracting it first keeps sums of squares from cancelling.
double typical_value(const double* x, Index count, const int* rows = nullptr);

class FoldMoments {
 public:
  /// The resamples, which are of the source's `rows`, must outlive the object.
  FoldMoments(std::unique_ptr<GramSource> source, Index rows, const Resamples& resamples);

  Index folds() const { return length(partition_of_); }
  Index cols() const { return partitions_.front().bundles.back().cols(); }

  /// The moments of all rows, and of the training rows of one resample, in both triangles. Safe
  /// from any thread. They take over the memory of `spare`, an earlier result's matrix, if given.
  Moments all(Matrix<double> spare = {}) const;
  Moments training(Index fold, Matrix<double> spare = {}) const;

  /// Null unless they are at hand.
  const Moments* held_out(Index fold) const;

 private:
  /// The resamples from `first` to before `last` hold out disjoint rows, and train on the rest. A
  /// bundle has the rows that `width` of them hold out, and the last one those that none does.
  struct Partition {
    Index first;
    Index last;
    Index width;
    std::vector<Moments> bundles;
  };

  Index add_partition(Index first, Index most_bundles);

  std::unique_ptr<GramSource> source_;
  Index rows_ = 0;
  const Resamples* resamples_ = nullptr;
  std::vector<Partition> partitions_;
  /// By resample, or -1 for one that is computed from its rows.
  std::vector<Index> partition_of_;
};

}  // namespace honestfit
