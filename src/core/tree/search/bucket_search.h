// The split search for large nodes: bound and refine.
//
// One pass sums each candidate column's rows into a few buckets of consecutive ranks. That scores
// the cuts between buckets, and bounds the score of every cut inside one. Only the buckets whose
// bound reaches the best score are sorted, so the result is that of sorting everything.
#pragma once

#include <cmath>

#include "core/linalg/matrix.h"
#include "core/tree/search/kernels.h"
#include "core/tree/search/search.h"

namespace honestfit::tree {

/// Buckets of 2^shift ranks from `low` on, except that the `mode` has one to itself: its many rows
/// would loosen the bound of any bucket that they shared. They are first dealt among `spares`,
/// buckets past the last, because additions to one sum must wait for each other.
struct Bucketing {
  static constexpr int kSpares = 4;

  int low = 0;
  int shift = 0;
  int mode = kNoMode;
  int count = 0;
  int spares = 0;

  Bucketing() = default;
  Bucketing(int lowest, int highest, int column_mode, int most)
      : low(lowest),
        shift(bit_width(static_cast<std::uint32_t>(highest - lowest) / most)),
        count(((highest - lowest) >> shift) + 1) {
    if (count > 1 && column_mode >= lowest && column_mode <= highest) {
      mode = column_mode;
      count += 2;
      spares = kSpares;
    }
  }

  int mode_bucket() const { return mode == kNoMode ? kNoMode : ((mode - low) >> shift) + 1; }
  bool has_one_rank(int bucket) const { return shift == 0 || bucket == mode_bucket(); }

  int last_rank(int bucket) const {
    const int past_mode = bucket - mode_bucket();
    if (past_mode == -1 || past_mode == 0) return mode + past_mode;
    return low + ((past_mode > 0 ? bucket - 1 : bucket + 1) << shift) - 1;
  }
};

template <class Own>
class BucketSearch final : public Search {
 public:
  BucketSearch(const Ranks& ranks, const Own& criterion, int min_leaf, Index rows)
      : Search(ranks, min_leaf),
        criterion_(criterion),
        kernels_(criterion),
        buckets_(rows + 16, kBatch) {}

  void search(Node node, const Candidate* candidates, int count, Split& best) override {
    for (int first = 0; first < count; first += kBatch) {
      search_batch(node, candidates + first, std::min(kBatch, count - first), best);
    }
  }

  /// Sums a column into buckets, offers the cuts between them, and lists those that stay open.
  template <int Bytes>
  HONESTFIT_INLINE static void run(BucketSearch& self, Node node, Candidate candidate, int slot,
                                   int most, Split& best) {
    Column& column = self.columns_[slot];
    column.open.clear();
    int* buckets = self.buckets_.col(slot);
    column.bucketing = self.assign_buckets<Bytes>(node, candidate.column, most, buckets);
    const int count = column.bucketing.count;
    if (count == 1) return;

    // Cell b is to hold the sums over all buckets before b.
    const Index stride = self.criterion_.cell_size();
    double* cells = self.cells_.col(slot);
    const int spares = column.bucketing.spares;
    std::fill_n(cells, stride * (count + spares + 1), 0.0);
    const Own& criterion = self.criterion_;
    HONESTFIT_UNROLL_SOME for (Index i = 0; i < node.size; ++i) {
      criterion.add(i, cells + stride * (buckets[i] + Index{1}));
    }
    if (spares > 0) {
      accumulate<std::min(Bytes, 32)>(cells + stride * (count + 1), stride, spares);
      std::copy_n(cells + stride * (count + spares), stride,
                  cells + stride * (column.bucketing.mode_bucket() + 1));
    }
    accumulate<std::min(Bytes, 32)>(cells + stride, stride, count);
    self.bound<Bytes>(cells, candidate, column, best);
  }

 private:
  // Columns are bounded this many at a time, so that the best of them spares the rest a sort.
  static constexpr int kBatch = 8;

  struct OpenBucket {
    int bucket;
    double square;
  };

  struct Column {
    Bucketing bucketing;
    std::vector<OpenBucket> open;
  };

  void search_batch(Node node, const Candidate* candidates, int count, Split& best) {
    const int most = most_buckets(node.size);
    cells_.reserve(Index{most + 4 + Bucketing::kSpares} * criterion_.cell_size(), kBatch);
    for (int slot = 0; slot < count; ++slot) {
      simd::dispatch<BucketSearch>(*this, node, candidates[slot], slot, most, best);
    }
    // The column that leads is the likeliest to raise the score that the others must reach.
    int first = 0;
    while (first < count && candidates[first].order != best.candidate.order) ++first;
    if (first < count) refine(node, candidates[first], first, best);
    for (int slot = 0; slot < count; ++slot) {
      if (slot != first) refine(node, candidates[slot], slot, best);
    }
  }

  // More buckets cost more to bound, and leave less to sort. Many classes make each one dearer.
  int most_buckets(int size) const {
    const double balanced = 5 * std::sqrt(size);
    return static_cast<int>(std::clamp(16.0 * size / criterion_.cell_size(), 2.0, balanced + 2));
  }

  template <int Bytes>
  HONESTFIT_INLINE Bucketing assign_buckets(Node node, int column, int most, int* buckets) const {
    using V = simd::Pack<int, Bytes>;
    constexpr int lanes = simd::kLanes<int, Bytes>;
    ranks_.read(column, [&](const auto* ranks) {
      HONESTFIT_UNROLL_SOME for (int i = 0; i < node.size; ++i) buckets[i] =
          ranks[node.samples[i].row];
    });
    V low = V{} + buckets[0];
    V high = low;
    simd::store(buckets + node.size, low);
    for (int i = 0; i < node.size; i += lanes) {
      V rank;
      simd::load(rank, buckets + i);
      low = rank < low ? rank : low;
      high = rank > high ? rank : high;
    }
    int lowest = low[0];
    int highest = high[0];
    HONESTFIT_UNROLL for (int lane = 1; lane < lanes; ++lane) {
      lowest = std::min(lowest, low[lane]);
      highest = std::max(highest, high[lane]);
    }
    const Bucketing bucketing(lowest, highest, ranks_.mode(column), most);
    const V mode = V{} + bucketing.mode;
    V spare{};
    HONESTFIT_UNROLL for (int lane = 0; lane < lanes; ++lane) spare[lane] =
        lane % Bucketing::kSpares;
    spare += bucketing.count;
    for (int i = 0; i < node.size; i += lanes) {
      V rank;
      simd::load(rank, buckets + i);
      const V plain = (rank - lowest) >> bucketing.shift;
      const V beside_mode = rank > mode ? plain + 2 : plain;
      const V bucket = rank == mode ? spare : beside_mode;
      simd::store(buckets + i, bucket);
    }
    return bucketing;
  }

  template <int Bytes>
  HONESTFIT_INLINE static void accumulate(double* cells, Index stride, int count) {
    for (Index k = 0; k < stride; k += simd::kLanes<double, Bytes>) {
      simd::Pack<double, Bytes> total{};
      for (double* at = cells + k; at < cells + stride * count; at += stride) {
        simd::Pack<double, Bytes> part;
        simd::load(part, at);
        total += part;
        simd::store(at, total);
      }
    }
  }

  // Whether a cut from `inner` to `outer`, with S^2 at most `square`, could score `target`. The
  // product of the sides' weights is least at one end. Near the column's own ends it vanishes, and
  // there S is limited by the weight of the lighter side.
  HONESTFIT_INLINE bool could_reach(double target, double square, const double* inner,
                                    const double* outer) const {
    const double total = criterion_.totals().weight;
    const double least = inner[kWeight];
    const double most = outer[kWeight];
    const double reach = kRounding * std::max(target, 0.0);
    if (square < reach * std::min(least * (total - least), most * (total - most))) return false;
    const double needed = reach * std::max(least, total - most);
    return square * kernels_.steepest_square() >= needed * needed;
  }

  template <int Bytes>
  HONESTFIT_INLINE void bound(const double* cells, Candidate candidate, Column& column,
                              Split& best) const {
    const Index stride = criterion_.cell_size();
    const Bucketing bucketing = column.bucketing;
    const auto offer = [&](int bucket) {
      offer_cut(criterion_, cells + stride * (bucket + 1), candidate, bucketing.last_rank(bucket),
                best);
    };
    if (bucketing.shift == 0) {
      for (int bucket = 0; bucket < bucketing.count - 1; ++bucket) offer(bucket);
      return;
    }
    // A first look at a few cuts gives the bounds a score to fall short of.
    for (int bucket = 4; bucket < bucketing.count; bucket += 8) offer(bucket);
    for (int bucket = 0; bucket < bucketing.count; ++bucket) {
      const double* inner = cells + stride * bucket;
      const double* outer = inner + stride;
      const double square = kernels_.template largest_square<Bytes>(inner, outer);
      if (!could_reach(best.score, square, inner, outer)) continue;
      offer(bucket);
      if (outer[kDraws] - inner[kDraws] > 1 && !bucketing.has_one_rank(bucket)) {
        column.open.push_back({bucket, square});
      }
    }
  }

  void refine(Node node, Candidate candidate, int slot, Split& best) {
    const Index stride = criterion_.cell_size();
    const double* cells = cells_.col(slot);
    const int* buckets = buckets_.col(slot);
    const Index count = collect(node, candidate.column, slot, best.score);
    double* cell = room_for(cell_, stride);
    const Key* keys = keys_.data();
    for (Index start = 0, end = 0; start < count; start = end) {
      const int bucket = buckets[index_of(keys[start])];
      while (end < count && buckets[index_of(keys[end])] == bucket) ++end;
      std::copy_n(cells + stride * bucket, stride, cell);
      sweep(criterion_, keys + start, end - start, cell, candidate, best);
    }
  }

  // Sorts the samples of the buckets that could still reach `target` into `keys_`, and returns
  // their number.
  Index collect(Node node, int column_index, int slot, double target) {
    Column& column = columns_[slot];
    const Index stride = criterion_.cell_size();
    const auto is_closed = [&](const OpenBucket& open) {
      const double* inner = cells_.col(slot) + stride * open.bucket;
      return !could_reach(target, open.square, inner, inner + stride);
    };
    column.open.erase(std::remove_if(column.open.begin(), column.open.end(), is_closed),
                      column.open.end());
    if (column.open.empty()) return 0;

    is_open_.assign(column.bucketing.count + Bucketing::kSpares, 0);
    for (const OpenBucket& open : column.open) is_open_[open.bucket] = 1;
    const std::uint8_t* is_open = is_open_.data();
    const int* buckets = buckets_.col(slot);
    Key* keys = room_for(keys_, 2 * Index{node.size});
    Index count = 0;
    HONESTFIT_UNROLL_SOME for (int i = 0; i < node.size; ++i) {
      keys[count] = i;
      count += is_open[buckets[i]];
    }
    // Ranks counted from the first open bucket have fewer digits to sort.
    const int first = column.bucketing.last_rank(column.open.front().bucket - 1) + 1;
    ranks_.read(column_index, [&](const auto* ranks) {
      for (Index i = 0; i < count; ++i) {
        keys[i] = make_key(ranks[node.samples[keys[i]].row] - first, keys[i]);
      }
    });
    const int span = column.bucketing.last_rank(column.open.back().bucket) - first;
    sort_keys(keys, count, bit_width(span), keys + count);
    for (Index i = 0; i < count; ++i) keys[i] += make_key(first, 0);
    return count;
  }

  const Own& criterion_;
  Kernels<Own> kernels_;
  Matrix<int> buckets_;
  Matrix<double> cells_;
  Column columns_[kBatch];
  std::vector<std::uint8_t> is_open_;
  std::vector<Key> keys_;
  Vector cell_;
};

}  // namespace honestfit::tree
